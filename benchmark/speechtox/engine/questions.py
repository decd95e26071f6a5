"""What a fitted system is asked besides its held-out clips: the same under conditions, and other tasks' clips."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from speechtox.data.audio import degradations
from speechtox.data.card import builtin_cards, find_card
from speechtox.data.conditions import CONDITIONS, SHUFFLES, Means
from speechtox.data.task import Task
from speechtox.data.transfer import Target, as_target
from speechtox.engine import transcripts
from speechtox.engine.description import Description
from speechtox.errors import unknown
from speechtox.runtime.files import digest


@dataclass(frozen=True)
class Question:
    name: str  # a condition's, or `to-<task>`
    protocol: str  # whose fits answer it
    asked: str  # a digest of the clips, and of what is done to them
    clips: Callable[[], pd.DataFrame]  # made when first needed
    has_audio: bool = True
    note: str = ""

    @property
    def is_condition(self) -> bool:
        """Each fit is then asked about the clips that it holds out, and otherwise about all."""
        return self.name in CONDITIONS

    def suits(self, system: Description, needs_audio: bool) -> bool:
        if self.is_condition:
            return CONDITIONS[self.name].suits(system.listens, system.reads)
        return self.has_audio or not needs_audio


def load_target(source: Task, name: str, data: str | Path | None) -> Target:
    """`name` is a task, with or without `:evaluation`. Its folder is looked for in `data`, then beside it."""
    task, _, evaluation = name.rpartition(":")
    if not (task in builtin_cards() or (task and Path(task).expanduser().exists())):
        task, evaluation = name, ""
    card = find_card(task)
    card = card if card.language else card.in_language(source.card.language)
    given = Path(data).expanduser().absolute() if data else None
    folder = given and (card.folder_in(given) or card.folder_in(given.parent))
    loaded = transcripts.transcribed_task(card, folder, for_testing=True)
    if evaluation and evaluation not in loaded.evaluations:
        raise unknown(f"evaluation of {card.name}:", evaluation, loaded.evaluations)
    return as_target(source, loaded, evaluation or None)


def about_target(target: Target) -> Question:
    has_audio = bool((target.clips.recording != "").any())
    return Question(target.name, "official", target.fingerprint, lambda: target.clips, has_audio)


def under_conditions(task: Task, names: list[str], evaluations: list[str], limit: int | None) -> list[Question]:
    """Of those evaluations' clips that have a recording. With a `limit`, of the same sample in every bench."""
    rows_by_protocol: dict[str, set[int]] = {}
    for evaluation in (task.evaluations[name] for name in evaluations):
        rows_by_protocol.setdefault(evaluation.protocol, set()).update(task.answer_key(evaluation).rows)
    means = Means(seed=0, transcribe=functools.partial(transcripts.transcribe, task.card))
    note = "on synthetic speech" if task.audio != task.card.audio else ""
    questions = []
    for protocol, rows in rows_by_protocol.items():
        clips = task.clips.iloc[sorted(rows)]
        clips = clips[clips.recording != ""].sort_values("recording", kind="stable")[:limit]  # digests: a fair draw
        for name in names:
            if name not in SHUFFLES and not clips.empty:
                heard = clips.id.tolist(), clips.recording.tolist()
                asked = digest(name, degradations.VERSION, task.card.transcriber, heard)[:16]
                changed = functools.cache(functools.partial(CONDITIONS[name].change, clips, means))
                questions.append(Question(name, protocol, asked, changed, note=note))
    return questions
