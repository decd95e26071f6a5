"""Sets of clips that are scored together."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from speechtox.data.task import BINARY_CLASSES
from speechtox.results import metrics
from speechtox.results.records import ClipsRecord, TaskRecord

WITH_AUDIO = "+audio"  # ends the name of an evaluation that is cut down to the clips with a recording
UNDER = "@"  # stands between an evaluation, or a protocol, and a condition


class Classes(NamedTuple):
    names: tuple[str, ...]
    harmless: int | None

    @classmethod
    def of(cls, record: ClipsRecord) -> Classes:
        return cls(tuple(record.classes), record.classes.index(record.harmless) if record.harmless else None)

    @property
    def positive(self) -> int:
        """Of two classes, the one that ranking metrics are for."""
        return 0 if self.harmless == 1 else 1

    def can_answer_for(self, asked: Classes) -> bool:
        return self == asked or (len(asked.names) == 2 and None not in (self.harmless, asked.harmless))


BINARY = Classes(tuple(BINARY_CLASSES), 0)


class Clips:
    """The table that a subset's rows count in: the task's, or a transfer target's."""

    def __init__(self, record: ClipsRecord) -> None:
        self.record = record
        self.clusters, self.recorded = np.array(record.clusters), np.array(record.recorded, bool)

    @cached_property
    def ids(self) -> pd.Index:
        return pd.Index(self.record.ids)


@dataclass(frozen=True, eq=False)
class Subset:
    """An evaluation's clips, or some of those."""

    name: str
    source: str  # of the answers: a protocol, `<protocol>@<condition>` or `to-<task>`
    metric: str  # its headline figure
    rows: np.ndarray
    targets: np.ndarray
    classes: Classes
    clips: Clips

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def evaluation(self) -> str:
        return self.name.removesuffix(WITH_AUDIO)

    @property
    def higher_is_better(self) -> bool:
        return self.metric not in metrics.LOWER_IS_BETTER

    @property
    def recorded(self) -> np.ndarray:
        return self.clips.recorded[self.rows]

    def where(self, keep: np.ndarray, suffix: str = "") -> Subset:
        return replace(self, name=self.name + suffix, rows=self.rows[keep], targets=self.targets[keep])

    def under(self, condition: str) -> Subset:
        return replace(self, name=self.evaluation + UNDER + condition, source=self.source + UNDER + condition)

    def as_binary(self, suffix: str = "") -> Subset:
        targets = (self.targets != self.classes.harmless).astype(int)
        return replace(self, name=self.name + suffix, targets=targets, classes=BINARY).led_by(self.metric)

    def led_by(self, metric: str) -> Subset:
        return replace(self, metric=metrics.headline_for(metric, self.targets))


def own_subsets(task: TaskRecord) -> list[Subset]:
    subsets, clips = [], Clips(task)
    for name, each in task.evaluations.items():
        subset = Subset(
            name, each.protocol, each.metric, np.array(each.rows), np.array(each.targets), Classes.of(task), clips
        )
        subsets.append(subset.as_binary() if each.protocol == "binary" else subset.led_by(each.metric))
    return subsets


def transfer_subsets(task: TaskRecord) -> list[Subset]:
    return [
        Subset(name, name, "", np.arange(len(each.ids)), np.array(each.targets), Classes.of(each), Clips(each)).led_by(
            "macro_f1"
        )
        for name, each in task.transfer.items()
    ]
