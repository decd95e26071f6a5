"""The headline figures that follow from a task's records."""

from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from itertools import groupby

import numpy as np
import pandas as pd

from speechtox.results import metrics
from speechtox.results.entries import WITH_AUDIO, Entry, Subset
from speechtox.results.figures import PUBLISHED, Figure
from speechtox.results.records import Record, TaskRecord
from speechtox.results.statistics import MIN_GROUPS, Bootstrap, interval

NEARLY_ALL = 0.95  # of an evaluation's clips
LABEL_METRICS = ("macro_f1", "precision", "recall", "accuracy")
RANKING_METRICS = ("pr_auc", "recall_at_1pct_fpr")

Draws = dict[str, np.ndarray]  # by metric: [seeds, draws]


class Comparison:
    """`outdated` has, by `Record.row`, why a row is not what its system would give now."""

    def __init__(self, task: TaskRecord, records: list[Record], outdated: Mapping[str, str] | None = None) -> None:
        self.task, self.classes = task, task.classes
        self.harmless = task.classes.index(task.harmless) if task.harmless else None
        self.positive = 0 if self.harmless == 1 else 1  # of two classes, the one that ranking metrics are for
        by_row = groupby(records, key=lambda record: record.row)
        self.entries = [Entry(list(seeds), task, (outdated or {}).get(row, "")) for row, seeds in by_row]
        clusters, self.recorded = np.array(task.clusters), np.array(task.recorded, bool)
        self._resamples = lru_cache(maxsize=3)(lambda rows: Bootstrap(clusters[np.frombuffer(rows, int)]))
        self.whole = []
        tried = {protocol for record in records for protocol in (*record.protocols, *record.not_run)}
        for number, (name, evaluation) in enumerate(task.evaluations.items()):
            if evaluation.on_request and evaluation.protocol not in tried and number > 0:
                continue
            rows, targets = np.array(evaluation.rows), np.array(evaluation.targets)
            metric = metrics.headline_for(evaluation.metric, targets)
            self.whole.append(Subset(name, evaluation.protocol, metric, rows, targets))
        partly_recorded = [each for each in self.whole if 0 < self.recorded[each.rows].sum() < len(each)]
        self.with_audio = [each.where(self.recorded[each.rows], WITH_AUDIO) for each in partly_recorded]
        self.subsets = self.whole + self.with_audio
        self.leading = [self._like_with_like(each) for each in self.whole]  # the headline's columns
        self.primary = self.leading[0]

    def _like_with_like(self, whole: Subset) -> Subset:
        """The clips that all systems share, if a few missing recordings would otherwise keep some from being ranked."""
        recorded = self.recorded[whole.rows]
        some_lack_clips = any(0 < len(entry.predicted(whole)) < len(whole) for entry in self.entries)
        if some_lack_clips and NEARLY_ALL <= recorded.mean() < 1:
            return next(each for each in self.with_audio if each.evaluation == whole.name)
        return whole

    def from_text_alone(self, entry: Entry, subset: Subset) -> int:
        """How many of these clips a system that listens had to predict with no recording."""
        return int((~self.recorded[subset.rows]).sum()) if entry.key.audio == "real" else 0

    def bootstrap(self, subset: Subset) -> Bootstrap:
        return self._resamples(subset.rows.tobytes())

    def counts(self, subset: Subset, labels: np.ndarray) -> np.ndarray:
        """[seeds, draws, classes, classes]."""
        bootstrap = self.bootstrap(subset)
        return np.stack([bootstrap.confusions(subset.targets, each, len(self.classes)) for each in labels])

    def label_draws(self, subset: Subset, labels: np.ndarray) -> Draws:
        return metrics.of_evaluation(subset.metric, self.counts(subset, labels), self.harmless)

    def _probability_draws(self, entry: Entry, subset: Subset) -> Draws:
        bootstrap, seeds = self.bootstrap(subset), entry.probabilities[subset.protocol][:, subset.rows]
        draws = {
            "calibration_error": np.stack([metrics.calibration_error(p, subset.targets, bootstrap) for p in seeds])
        }
        if len(self.classes) == 2:
            is_positive = subset.targets == self.positive
            ranked = [metrics.ranking_metrics(each[:, self.positive], is_positive, bootstrap) for each in seeds]
            draws |= {name: np.stack([each[name] for each in ranked]) for name in RANKING_METRICS}
        return draws

    def figure(self, entry: Entry, subset: Subset, metric: str, draws: np.ndarray | float) -> Figure:
        """From [seeds, draws], or from a number that has no interval."""
        notes = [entry.note] if entry.note else []
        if entry.collapses[subset.protocol]:
            notes.append(f"collapsed: {entry.collapses[subset.protocol]}")
        if unheard := self.from_text_alone(entry, subset):
            notes.append(f"from text alone for {unheard} of {len(subset)} clips")
        groups = self.bootstrap(subset).groups
        if isinstance(draws, np.ndarray) and groups < MIN_GROUPS:
            notes.append(f"no interval, as its clips form only {groups} of the {MIN_GROUPS} groups needed")
        if metric in RANKING_METRICS and self.harmless is None:
            notes.append(f"for the class {self.classes[self.positive]}")
        value, low, high = interval(np.atleast_2d(draws).mean(0), groups)
        status = entry.status(subset.protocol)
        return Figure(*entry.key, subset.name, metric, value, low, high, len(subset), status, "; ".join(notes))

    def figures_on(self, whole: Subset, entry: Entry, headline_only: bool = False) -> Iterator[Figure]:
        subset = entry.predicted(whole)
        if not subset:
            yield Figure(*entry.key, whole.name, whole.metric, n=0, status=entry.why_not(whole))
            return
        draws = self.label_draws(subset, entry.labels(subset))
        if "macro_f1" in draws and not headline_only:
            draws |= self._probability_draws(entry, subset)
        elif "macro_f1" not in draws and "accuracy" in draws:
            status = f"not defined: every clip is {self.classes[subset.targets[0]]}"
            metric = "macro_f1" if whole.metric == "accuracy" else whole.metric
            yield Figure(*entry.key, whole.name, metric, n=len(subset), status=status)
        yield from (self.figure(entry, subset, metric, each) for metric, each in draws.items())

    @cached_property
    def figures(self) -> list[Figure]:
        """table.csv: our runs, then the published figures."""
        ours = [each for subset in self.subsets for entry in self.entries for each in self.figures_on(subset, entry)]
        published = [
            Figure(f"{row.system} ({PUBLISHED})", PUBLISHED, row.audio, row.evaluation, metric, getattr(row, metric))
            for row in self.task.published
            for metric in LABEL_METRICS
            if getattr(row, metric) is not None
        ]
        return ours + published

    def scores(self, evaluation: str, metric: str) -> dict[Entry, Figure]:
        """Of the entries that have that figure, in the order of `ranked`."""
        found = {f.key: f for f in self.figures if (f.evaluation, f.metric) == (evaluation, metric) and f.exists}
        return {entry: found[entry.key] for entry in self.ranked if entry.key in found}

    @cached_property
    def ranked(self) -> list[Entry]:
        """Entries that ran, best first by the first evaluation."""
        name, metric = self.primary.name, self.primary.metric
        sign = 1 if metric in metrics.LOWER_IS_BETTER else -1
        values = {
            f.key: round(f.value, 6) for f in self.figures if (f.evaluation, f.metric) == (name, metric) and f.exists
        }
        ran = [entry for entry in self.entries if entry.seeds]
        return sorted(ran, key=lambda entry: sign * values[entry.key] if entry.key in values else np.inf)

    @cached_property
    def cost(self) -> pd.DataFrame:
        rows = [
            {
                **entry.key._asdict(),
                "parameters": entry.record.cost.parameters,
                "train_seconds": round(np.mean([fit.train_seconds for fit in entry.record.fits]), 2),
                "clips_per_second": round(entry.record.cost.clips_per_second, 1),
                "seeds": len(entry.seeds),
                "hardware": entry.record.provenance.hardware,
                "code_version": entry.record.code_version,
                "note": entry.note,
            }
            for entry in self.entries
            if entry.seeds and entry.record.cost
        ]
        return pd.DataFrame(rows, columns=None if rows else ["system", "profile", "audio", "clips_per_second"])

    def confusion(self, entry: Entry, whole: Subset) -> np.ndarray:
        """Of the entry's first seed."""
        subset = entry.predicted(whole)
        return metrics.confusion(subset.targets, entry.labels(subset)[0], len(self.classes))
