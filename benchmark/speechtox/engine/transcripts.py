"""Loading a task with the transcripts that its table lacks."""

from pathlib import Path

import pandas as pd

from speechtox.data.card import Card
from speechtox.data.loading import load_task
from speechtox.data.task import Task


def transcribed_task(
    task: str | Path | Card, data: str | Path | None = None, language: str | None = None, for_testing: bool = False
) -> Task:
    return load_task(task, data, language=language, transcribe=transcribe, for_testing=for_testing)


def transcribe(card: Card, clips: pd.DataFrame) -> list[str]:
    from speechtox.features.transcriber import Transcriber

    return Transcriber(card.transcriber, card.language).transcribe(clips)
