"""Speech recognition, then a text system (Ghosh et al. 2022)."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from speechtox.data.text import sentence_key, share_in_script_of
from speechtox.errors import UnavailableError
from speechtox.features.transcriber import Transcriber
from speechtox.systems.base import Context, System

CHECKED_CLIPS = 16
WRITTEN_SHARE = 0.5


class TwoStep(System):
    """The text system is trained on the dataset's transcripts and predicts from Whisper's."""

    VERSION = 1

    def __init__(self, audio: Transcriber, system: System) -> None:
        if system.listens:
            raise ValueError("`system` must be one that only reads, such as flagship-text.")
        self.transcriber, self.system = audio, system
        self.trains, self.stops_early, self.binary = system.trains, system.stops_early, system.binary

    def start(self, context: Context) -> None:
        super().start(context)
        self.transcriber.language = context.language
        self.system.start(context)

    def prepare(self, clips: pd.DataFrame) -> None:
        """Refuses a recogniser that writes another script: the text system would know none of its words."""
        known = clips[(clips.recording != "") & (clips.text != "")]
        sample = known.iloc[:: max(len(known) // CHECKED_CLIPS, 1)][:CHECKED_CLIPS]
        share = share_in_script_of(self.transcriber.transcribe(sample), sample.text) if len(sample) else 1
        if share < WRITTEN_SHARE:
            raise UnavailableError(
                f"{self.transcriber.source.name} cannot write this language: {share:.0%} of what it wrote for "
                f"{len(sample)} clips is in the transcripts' script. Give audio.checkpoint a recogniser that can"
            )

    def fit(self, train: pd.DataFrame, dev: pd.DataFrame, context: Context) -> None:
        self.prepare(train)
        self.system.fit(train, dev, context)

    def predict(self, clips: pd.DataFrame) -> np.ndarray:
        heard = self.transcriber.transcribe(clips)
        return self.system.predict(clips.assign(text=heard, sentence=[sentence_key(text) for text in heard]))

    def diagnostics(self, clips: pd.DataFrame) -> dict[str, list[float]]:
        from torchmetrics.text import WordErrorRate
        from whisper.normalizers import EnglishTextNormalizer

        # Whisper's normaliser for other languages deletes vowel signs.
        normalise = EnglishTextNormalizer() if self.transcriber.language == "en" else sentence_key
        rate = WordErrorRate()
        rate.update(
            [normalise(text) for text in self.transcriber.transcribe(clips)], [normalise(t) for t in clips.text]
        )
        return {"word_error_rate": [float(rate.errors), float(rate.total)]}

    def parameters(self) -> int:
        return self.transcriber.frozen_parameters() + self.system.parameters()

    def history(self) -> list[dict[str, Any]]:
        return self.system.history()

    def best_epoch(self) -> int | None:
        return self.system.best_epoch()

    def save(self, folder: Path) -> None:
        self.system.save(folder)

    def load(self, folder: Path, context: Context) -> None:
        self.system.load(folder, context)
