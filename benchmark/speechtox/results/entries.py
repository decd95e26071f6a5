"""A row of the table, with its predictions as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from speechtox.data.transfer import PREFIX
from speechtox.errors import unknown
from speechtox.results.collapse import collapse
from speechtox.results.records import NO_HELD_OUT_AUDIO, OK, Cost, FitResult, Outcome, Record, TaskRecord
from speechtox.results.subsets import BINARY, UNDER, Classes, Subset
from speechtox.runtime.files import without_folders

ONLY_BINARY = "it only tells harmful from harmless"
NOT_ASKED = "not run for this evaluation"


class RowKey(NamedTuple):
    system: str
    profile: str
    audio: str


@dataclass
class Answers:
    seeds: list[int]
    probabilities: np.ndarray  # [seeds, clips, classes], NaN where not predicted
    classes: Classes
    labels_only: bool
    note: str = ""


class _Given(NamedTuple):
    """One fit's answers to one question."""

    seed: int
    ids: list[str]
    probabilities: list[list[float]] | np.ndarray
    labels_only: bool = False
    note: str = ""


class Entry:
    """One system's records, a seed each. `outdated` says why they are not what it would give now, if so."""

    def __init__(self, records: list[Record], task: TaskRecord, outdated: str = "") -> None:
        self.records, self.outdated = records, outdated
        self.note = outdated and f"outdated: {outdated}"
        self.seeds = sorted((each for each in records if each.outcome is Outcome.RAN), key=lambda each: each.seed)
        self.record = (self.seeds or records)[0]
        self.key = RowKey(self.record.system, self.record.profile, self.record.audio)
        self.classes = BINARY if self.record.classes else Classes.of(task)
        self.protocols = list(dict.fromkeys(name for record in self.seeds for name in record.protocols))
        given: dict[str, list[_Given]] = {protocol: [] for protocol in self.protocols}
        self._collapses: dict[str, str] = {}  # by protocol: how the first of its fits to fail did so
        for record in self.seeds:
            for protocol, fits in record.protocols.items():
                for fit in fits:
                    self._collapses[protocol] = self._collapses.get(protocol) or collapse(
                        fit, len(self._classes_of(protocol).names)
                    )
                    for source, answer in self._given_by(record, protocol, fit, task).items():
                        given.setdefault(source, []).append(answer)
        ids = pd.Index(task.ids)
        self.answers = {
            source: self._gathered(
                source, each, pd.Index(task.transfer[source].ids) if source in task.transfer else ids
            )
            for source, each in given.items()
            if each
        }

    def _classes_of(self, source: str) -> Classes:
        return BINARY if _protocol(source) == "binary" else self.classes

    def _given_by(self, record: Record, protocol: str, fit: FitResult, task: TaskRecord) -> dict[str, _Given]:
        given = {protocol: _Given(record.seed, fit.ids, fit.probabilities, record.labels_only)}
        for name, labels in fit.conditions.items():
            one_hot = np.eye(len(self._classes_of(protocol).names))[labels]
            given[protocol + UNDER + name] = _Given(record.seed, fit.ids, one_hot, labels_only=True)
        for name, probe in fit.probes.items():
            answer = _Given(record.seed, probe.ids, probe.probabilities, note=probe.note)
            if not name.startswith(PREFIX):
                given[protocol + UNDER + name] = answer
            elif name in task.transfer and task.transfer[name].data == probe.asked:  # the target may have been edited
                given[name] = answer
        return {source: answer for source, answer in given.items() if answer.ids}

    def _gathered(self, source: str, given: list[_Given], ids: pd.Index) -> Answers:
        seeds = list(dict.fromkeys(each.seed for each in given))
        classes = self._classes_of(source)
        probabilities = np.full((len(seeds), len(ids), len(classes.names)), np.nan)
        for each in given:
            probabilities[seeds.index(each.seed), ids.get_indexer(pd.Index(each.ids))] = each.probabilities
        return Answers(seeds, probabilities, classes, given[0].labels_only, given[0].note)

    @property
    def cost(self) -> Cost | None:
        return next((record.cost for record in self.seeds if record.cost), None)

    @property
    def train_seconds(self) -> float:
        return float(np.mean([fit.train_seconds for fit in self.record.fits]))

    @property
    def hardware(self) -> str:
        """That its cost was measured on."""
        return next((record for record in self.seeds if record.cost), self.record).provenance.hardware

    @property
    def curves(self) -> list[list[float]]:
        """Dev macro F1 by epoch, for each of the first seed's fits that has epochs."""
        curves = (
            [epoch["dev_macro_f1"] for epoch in fit.history if "dev_macro_f1" in epoch] for fit in self.record.fits
        )
        return [curve for curve in curves if curve]

    def conditions(self, subset: Subset) -> list[str]:
        """Those that it was tried under, with the fits that predict this subset."""
        start = subset.source + UNDER
        return sorted(source.removeprefix(start) for source in self.answers if source.startswith(start))

    def predicted(self, subset: Subset) -> Subset:
        """The part of the subset that it has predictions for."""
        if subset.source not in self.answers or not self._classes_of(subset.source).can_answer_for(subset.classes):
            return subset.where(np.zeros(len(subset), bool))
        return subset.where(np.isfinite(self.answers[subset.source].probabilities[:, subset.rows, 0]).all(0))

    def probabilities(self, subset: Subset) -> np.ndarray:
        """[seeds, clips, the subset's classes]."""
        answers = self.answers[subset.source]
        own = answers.probabilities[:, subset.rows]
        if answers.classes == subset.classes:
            return own
        harmless = own[..., answers.classes.harmless]
        return np.stack([harmless, 1 - harmless] if subset.classes.harmless == 0 else [1 - harmless, harmless], -1)

    def labels(self, subset: Subset, seeds: list[int] | None = None) -> np.ndarray:
        """[seeds, clips]. Where classes are merged, a clip is harmful if the class that the system chose is."""
        answers = self.answers[subset.source]
        own = answers.probabilities[:, subset.rows].argmax(-1)
        own = own if seeds is None else own[[answers.seeds.index(seed) for seed in seeds]]
        if answers.classes == subset.classes:
            return own
        return np.where(own == answers.classes.harmless, 1 - subset.classes.positive, subset.classes.positive)

    def collapse(self, subset: Subset) -> str:
        return self._collapses.get(_protocol(subset.source), "")

    def status(self, source: str) -> str:
        """Of its figures. A mean over the seeds that happened to survive is not `ok`."""
        protocol = _protocol(source)
        ran = [record.seed for record in self.seeds if protocol in record.protocols]
        failures = {record.seed: self._failure(record, protocol) for record in self.records}
        failed = [f"seed {seed} {failure}" for seed, failure in failures.items() if failure and seed not in ran]
        return f"only {len(ran)} of {len(ran) + len(failed)} seeds; {'; '.join(failed)}" if failed else OK

    @staticmethod
    def _failure(record: Record, protocol: str) -> str:
        return record.not_run.get(protocol, "") if record.outcome is Outcome.RAN else record.status

    def why_not(self, subset: Subset) -> str:
        if failure := self._failure(self.record, _protocol(subset.source)):
            return failure
        if not self._classes_of(subset.source).can_answer_for(subset.classes):
            return ONLY_BINARY
        was_fitted = subset.source in self.protocols or subset.source in self.answers
        lacks_audio = self.key.audio != "none" and not subset.recorded.all() and not self.record.labels_only
        return NO_HELD_OUT_AUDIO if lacks_audio and (was_fitted or not subset.recorded.any()) else NOT_ASKED


def rows_named(name: str, keys: Iterable[RowKey]) -> list[RowKey]:
    """`mbert` names all that system's rows, and `mbert@paper` or `mbert@paper@synthetic` some of them."""
    keys = list(dict.fromkeys(keys))
    found = [key for key in keys if without_folders(name) in _names_of(key)]
    if not found:
        raise unknown("system in these results:", name, {key.system for key in keys})
    return found


def _names_of(key: RowKey) -> list[str]:
    return [key.system, f"{key.system}@{key.profile}", f"{key.system}@{key.audio}", "@".join(key)]


def _protocol(source: str) -> str:
    return "official" if source.startswith(PREFIX) else source.partition(UNDER)[0]
