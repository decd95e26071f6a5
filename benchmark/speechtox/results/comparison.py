"""The headline figures that follow from a task's records."""

from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from itertools import groupby

import numpy as np
import pandas as pd

from speechtox.results import metrics
from speechtox.results.entries import Entry
from speechtox.results.figures import PUBLISHED, Figure
from speechtox.results.records import Record, TaskRecord
from speechtox.results.statistics import MIN_GROUPS, Bootstrap, Difference, interval, paired_difference
from speechtox.results.subsets import WITH_AUDIO, Subset, own_subsets, transfer_subsets

NEARLY_ALL = 0.95  # of an evaluation's clips
LABEL_METRICS = ("macro_f1", "precision", "recall", "accuracy")
RANKING_METRICS = ("pr_auc", "recall_at_1pct_fpr", "roc_auc")

Draws = dict[str, np.ndarray]  # by metric: [seeds, draws]


class Comparison:
    """`outdated` has, by `Record.row`, why a row is not what its system would give now."""

    def __init__(self, task: TaskRecord, records: list[Record], outdated: Mapping[str, str] | None = None) -> None:
        self.task = task
        by_row = groupby(records, key=lambda record: record.row)
        self.entries = [Entry(list(seeds), task, (outdated or {}).get(row, "")) for row, seeds in by_row]
        self._resamples = lru_cache(maxsize=2)(lambda groups: Bootstrap(np.frombuffer(groups, int)))
        self.whole = self._evaluations(records)
        partly_recorded = [each for each in self.whole if 0 < each.recorded.sum() < len(each)]
        self.with_audio = [each.where(each.recorded, WITH_AUDIO) for each in partly_recorded]
        self.transfer = [each for each in transfer_subsets(task) if any(e.predicted(each) for e in self.entries)]
        self.subsets = self.whole + self.with_audio + self.transfer
        self.leading = [self._like_with_like(each) for each in self.whole] + self.transfer  # the headline's columns
        self.primary = self.leading[0]
        self.main = next((each for each in self.leading if each.evaluation == task.main_evaluation), self.primary)

    def _evaluations(self, records: list[Record]) -> list[Subset]:
        tried = {protocol for record in records for protocol in (*record.protocols, *record.not_run)}
        first, *others = own_subsets(self.task)
        shown = [each for each in others if each.source in tried or not self.task.evaluations[each.name].on_request]
        has_binary = any(len(each.classes.names) == 2 for each in (first, *shown))
        if not has_binary and any(entry.classes != first.classes for entry in self.entries):
            shown.insert(0, first.as_binary("-binary"))  # or that system would have no figure at all
        return [first, *shown]

    def _like_with_like(self, whole: Subset) -> Subset:
        """The clips that all systems share, if a few missing recordings would otherwise keep some from being ranked."""
        some_lack_clips = any(0 < len(entry.predicted(whole)) < len(whole) for entry in self.entries)
        if some_lack_clips and NEARLY_ALL <= whole.recorded.mean() < 1:
            return next(each for each in self.with_audio if each.evaluation == whole.name)
        return whole

    @cached_property
    def conditioned(self) -> list[Subset]:
        """Each evaluation under each condition, on the clips that some system was asked about."""
        subsets = []
        for whole in self.whole:
            for condition in sorted({name for entry in self.entries for name in entry.conditions(whole)}):
                under = whole.under(condition)
                asked = np.concatenate([entry.predicted(under).rows for entry in self.entries])
                if len(asked):
                    subsets.append(under.where(np.isin(under.rows, asked)).led_by(whole.metric))
        return subsets

    def from_text_alone(self, entry: Entry, subset: Subset) -> int:
        """How many of these clips a system that listens had to predict with no recording."""
        is_heard = entry.key.audio == "real" or (entry.key.audio == "synthetic" and subset.source in self.task.transfer)
        return int((~subset.recorded).sum()) if is_heard else 0

    def bootstrap(self, subset: Subset) -> Bootstrap:
        return self._resamples(subset.clips.clusters[subset.rows].tobytes())

    def counts(self, subset: Subset, labels: np.ndarray) -> np.ndarray:
        """[seeds, draws, classes, classes]."""
        bootstrap, classes = self.bootstrap(subset), len(subset.classes.names)
        return np.stack([bootstrap.confusions(subset.targets, each, classes) for each in labels])

    def label_draws(self, subset: Subset, labels: np.ndarray) -> Draws:
        return metrics.of_evaluation(subset.metric, self.counts(subset, labels), subset.classes.harmless)

    def _probability_draws(self, entry: Entry, subset: Subset) -> Draws:
        bootstrap, seeds, classes = self.bootstrap(subset), entry.probabilities(subset), subset.classes
        draws = {
            "calibration_error": np.stack([metrics.calibration_error(p, subset.targets, bootstrap) for p in seeds])
        }
        if len(classes.names) == 2:
            scores, is_positive = seeds[..., classes.positive], subset.targets == classes.positive
            ranked = [metrics.ranking_metrics(each, is_positive, bootstrap) for each in scores]
            draws |= {name: np.stack([each[name] for each in ranked]) for name in ranked[0]}
        elif classes.harmless is not None:
            scores, is_positive = 1 - seeds[..., classes.harmless], subset.targets != classes.harmless
        else:
            return draws
        return draws | {"roc_auc": np.stack([metrics.roc_auc(each, is_positive, bootstrap) for each in scores])}

    def difference(self, first: Entry, second: Entry, subset: Subset) -> Difference | None:
        """In the subset's metric, on clips that both predicted. None if those allow no such figure."""
        draws = [self.label_draws(subset, entry.labels(subset)).get(subset.metric) for entry in (first, second)]
        if draws[0] is None or draws[1] is None:
            return None
        return paired_difference(draws[0].mean(0), draws[1].mean(0), self.bootstrap(subset).groups)

    def figure(self, entry: Entry, subset: Subset, metric: str, draws: np.ndarray | float) -> Figure:
        """From [seeds, draws], or from a number that has no interval."""
        notes = [entry.note] if entry.note else []
        if entry.collapse(subset):
            notes.append(f"collapsed: {entry.collapse(subset)}")
        answers = entry.answers[subset.source]
        if answers.note:
            notes.append(answers.note)
        if subset.source not in entry.protocols and len(answers.seeds) < len(entry.seeds):
            notes.append(f"from {len(answers.seeds)} of its {len(entry.seeds)} seeds")
        if unheard := self.from_text_alone(entry, subset):
            notes.append(f"from text alone for {unheard} of {len(subset)} clips")
        groups = self.bootstrap(subset).groups
        if isinstance(draws, np.ndarray) and groups < MIN_GROUPS:
            notes.append(f"no interval, as its clips form only {groups} of the {MIN_GROUPS} groups needed")
        if metric in RANKING_METRICS and subset.classes.harmless is None:
            notes.append(f"for the class {subset.classes.names[subset.classes.positive]}")
        value, low, high = interval(np.atleast_2d(draws).mean(0), groups)
        status = entry.status(subset.source)
        return Figure(*entry.key, subset.name, metric, value, low, high, len(subset), status, "; ".join(notes))

    def figures_on(self, whole: Subset, entry: Entry, headline_only: bool = False) -> Iterator[Figure]:
        subset = entry.predicted(whole)
        if not subset:
            yield Figure(*entry.key, whole.name, whole.metric, n=0, status=entry.why_not(whole))
            return
        draws = self.label_draws(subset, entry.labels(subset))
        if "macro_f1" in draws and not (headline_only or entry.answers[subset.source].labels_only):
            draws |= self._probability_draws(entry, subset)
        elif "macro_f1" not in draws and "accuracy" in draws:
            status = f"not defined: every clip is {subset.classes.names[subset.targets[0]]}"
            metric = "macro_f1" if whole.metric == "accuracy" else whole.metric
            yield Figure(*entry.key, whole.name, metric, n=len(subset), status=status)
        yield from (self.figure(entry, subset, metric, each) for metric, each in draws.items())

    @cached_property
    def figures(self) -> list[Figure]:
        """table.csv: our runs, then the published figures."""
        ours = [each for subset in self.subsets for entry in self.entries for each in self.figures_on(subset, entry)]
        for subset in self.conditioned:
            ours += [
                each for entry in self.entries if entry.predicted(subset) for each in self.figures_on(subset, entry)
            ]
        published = [
            Figure(f"{row.system} ({PUBLISHED})", PUBLISHED, row.audio, row.evaluation, metric, getattr(row, metric))
            for row in self.task.published
            for metric in LABEL_METRICS
            if getattr(row, metric) is not None
        ]
        return ours + published

    @cached_property
    def ranked(self) -> list[Entry]:
        """Entries that ran, best first by the first evaluation."""
        name, metric = self.primary.name, self.primary.metric
        sign = -1 if self.primary.higher_is_better else 1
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
                "parameters": entry.cost.parameters,
                "train_seconds": round(entry.train_seconds, 2),
                "clips_per_second": round(entry.cost.clips_per_second, 1),
                "seeds": len(entry.seeds),
                "hardware": entry.hardware,
                "code_version": entry.record.code_version,
                "note": entry.note,
            }
            for entry in self.entries
            if entry.cost
        ]
        return pd.DataFrame(rows, columns=None if rows else ["system", "profile", "audio", "clips_per_second"])

    def confusion(self, entry: Entry, whole: Subset) -> np.ndarray:
        """Of the entry's first seed."""
        subset = entry.predicted(whole)
        return metrics.confusion(subset.targets, entry.labels(subset)[0], len(subset.classes.names))
