"""A row of the table, with its predictions as arrays, and the sets of clips that it is scored on."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from speechtox.results.collapse import collapse
from speechtox.results.records import NO_HELD_OUT_AUDIO, OK, Outcome, Record, TaskRecord

WITH_AUDIO = "+audio"  # ends the name of an evaluation that is cut down to the clips with a recording


@dataclass(frozen=True, eq=False)
class Subset:
    """Clips that are scored together: an evaluation's, or some of those."""

    name: str
    protocol: str
    metric: str  # its headline figure
    rows: np.ndarray
    targets: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def evaluation(self) -> str:
        return self.name.removesuffix(WITH_AUDIO)

    def where(self, keep: np.ndarray, suffix: str = "") -> "Subset":
        return replace(self, name=self.name + suffix, rows=self.rows[keep], targets=self.targets[keep])


class RowKey(NamedTuple):
    system: str
    profile: str
    audio: str


class Entry:
    """One system's records, a seed each. `outdated` says why they are not what it would give now, if so."""

    def __init__(self, records: list[Record], task: TaskRecord, outdated: str = "") -> None:
        self.records, self.outdated = records, outdated
        self.note = outdated and f"outdated: {outdated}"
        self.seeds = [record for record in records if record.outcome is Outcome.RAN]
        self.record = (self.seeds or records)[0]
        self.key = RowKey(self.record.system, self.record.profile, self.record.audio)
        self.probabilities: dict[str, np.ndarray] = {}  # by protocol: [seeds, clips, classes], NaN where not predicted
        self.under: dict[str, dict[str, np.ndarray]] = {}  # by protocol, then condition: [seeds, clips] labels
        self.collapses: dict[str, str] = {}  # by protocol: how the first of its fits to fail did so
        for protocol in dict.fromkeys(name for record in self.seeds for name in record.protocols):
            self._gather(protocol, task)

    def _gather(self, protocol: str, task: TaskRecord) -> None:
        index = pd.Index(task.ids)
        seeds = [record.protocols[protocol] for record in self.seeds if protocol in record.protocols]
        placed = [(seed, index.get_indexer(fit.ids), fit) for seed, fits in enumerate(seeds) for fit in fits]
        probabilities = np.full((len(seeds), len(task.ids), len(task.classes)), np.nan)
        for seed, rows, fit in placed:
            probabilities[seed, rows] = fit.probabilities
        under: dict[str, np.ndarray] = {}
        for seed, rows, fit in placed:
            for condition, labels in fit.conditions.items():
                if condition not in under:
                    under[condition] = probabilities.argmax(-1)  # a fit that it did not apply to is unchanged
                under[condition][seed, rows] = labels
        self.probabilities[protocol], self.under[protocol] = probabilities, under
        failures = (collapse(fit, len(task.classes)) for _, _, fit in placed)
        self.collapses[protocol] = next(filter(None, failures), "")

    @property
    def curves(self) -> list[list[float]]:
        """Dev macro F1 by epoch, for each of the first seed's fits that has epochs."""
        curves = (
            [epoch["dev_macro_f1"] for epoch in fit.history if "dev_macro_f1" in epoch] for fit in self.record.fits
        )
        return [curve for curve in curves if curve]

    def predicted(self, subset: Subset) -> Subset:
        """The part of the subset that it has predictions for."""
        if subset.protocol not in self.probabilities:
            return subset.where(np.zeros(len(subset), bool))
        return subset.where(np.isfinite(self.probabilities[subset.protocol][:, subset.rows, 0]).all(0))

    def labels(self, subset: Subset) -> np.ndarray:
        """[seeds, clips]."""
        return self.probabilities[subset.protocol][:, subset.rows].argmax(-1)

    def status(self, protocol: str) -> str:
        """Of its figures. A mean over the seeds that happened to survive is not `ok`."""
        ran = [record.seed for record in self.seeds if protocol in record.protocols]
        failures = {record.seed: self._failure(record, protocol) for record in self.records}
        failed = [f"seed {seed} {failure}" for seed, failure in failures.items() if failure and seed not in ran]
        return f"only {len(ran)} of {len(ran) + len(failed)} seeds; {'; '.join(failed)}" if failed else OK

    @staticmethod
    def _failure(record: Record, protocol: str) -> str:
        return record.not_run.get(protocol, "") if record.outcome is Outcome.RAN else record.status

    def why_not(self, subset: Subset) -> str:
        if subset.protocol in self.probabilities:
            return NO_HELD_OUT_AUDIO
        return self._failure(self.record, subset.protocol) or "not run for this evaluation"
