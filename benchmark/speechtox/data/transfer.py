"""Another task's clips, as a test for the systems that were fitted on this one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from speechtox.data.labels import canonical
from speechtox.data.task import BINARY_CLASSES, Task
from speechtox.errors import InputError, some
from speechtox.runtime.files import digest

PREFIX = "to-"


@dataclass(frozen=True)
class Target:
    name: str  # of the evaluation
    task: Task
    evaluation: str  # the target's own, which gave the clips
    clips: pd.DataFrame
    classes: list[str]  # the source's, if the target's match them; otherwise a harmless and a harmful one
    harmless: str | None
    answers: np.ndarray  # indices in `classes`
    left_out: int  # clips whose sentence or recording the source's systems have met

    @property
    def fingerprint(self) -> str:
        return digest([self.clips[column].tolist() for column in ("id", "text", "recording")])[:16]


def as_target(source: Task, task: Task, evaluation: str | None = None) -> Target:
    name = PREFIX + task.card.name + (f"-{evaluation}" if evaluation else "")
    evaluation = evaluation or task.main_evaluation
    key = task.answer_key(task.evaluations[evaluation])
    clips, labels = task.clips.iloc[key.rows], pd.Series(task.classes).iloc[key.targets]
    met = source.clips[source.clips.split != "test"]
    is_shared = np.zeros(len(clips), bool)
    for column in ("sentence", "recording"):
        is_shared |= clips[column].isin(met[column][met[column] != ""]).to_numpy()
    if is_shared.all():
        raise InputError(f"Every clip of {task.card.name} is among those that {source.card.name} trains on.")
    clips, labels = clips[~is_shared], labels[~is_shared]

    if canonical(pd.Series(task.classes), source.classes).isin(source.classes).all():
        classes, harmless, labels = source.classes, source.harmless, canonical(labels, source.classes)
    else:
        for each in (task, source):
            if each.harmless is None:
                raise InputError(
                    f"{task.card.name} and {source.card.name} have different classes, so each needs a harmless one. "
                    f"Give {each.card.name} a card with `harmless`, one of: {some(each.classes)}."
                )
        classes, harmless = task.classes, task.harmless
        if len(classes) != 2:
            labels = (labels != harmless).map(dict(zip((False, True), BINARY_CLASSES, strict=True)))
            classes, harmless = BINARY_CLASSES, BINARY_CLASSES[0]
    return Target(
        name, task, evaluation, clips, classes, harmless, pd.Index(classes).get_indexer(labels), is_shared.sum()
    )
