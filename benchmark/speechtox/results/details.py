"""The figures behind the headline: by class, by slice, under conditions, and the paired tests."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from speechtox.results import metrics
from speechtox.results.comparison import Comparison
from speechtox.results.entries import Entry, Subset
from speechtox.results.figures import Figure
from speechtox.results.statistics import MIN_GROUPS, p_against_best

P_AGAINST_BEST = "p_vs_best"
Score = Callable[[Subset, np.ndarray], np.ndarray]  # from [seeds, clips] labels to [seeds, draws]


class Details:
    """`figures` is details.csv."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.figures: list[Figure] = []
        for subset in comparison.subsets:
            self.figures += self._of_evaluation(subset)
        for column, cells in comparison.task.breakdowns.items():
            self.figures += self._by_value(column, cells, "macro_f1", self._macro_f1, lambda targets: targets)
        for column, cells in comparison.task.harm_within.items():
            if comparison.harmless is not None:
                self.figures += self._by_value(column, cells, "harm_macro_f1", self._harm_f1, self._is_harmful)
        for entry in comparison.entries:
            self.figures += self._diagnostics(entry)

    def _macro_f1(self, subset: Subset, labels: np.ndarray) -> np.ndarray:
        return metrics.macro_f1(self.comparison.counts(subset, labels))

    def _is_harmful(self, labels: np.ndarray) -> np.ndarray:
        return (labels != self.comparison.harmless).astype(int)

    def _harm_f1(self, subset: Subset, labels: np.ndarray) -> np.ndarray:
        bootstrap, truth = self.comparison.bootstrap(subset), self._is_harmful(subset.targets)
        return metrics.macro_f1(np.stack([bootstrap.confusions(truth, self._is_harmful(each), 2) for each in labels]))

    def _of_evaluation(self, whole: Subset) -> Iterator[Figure]:
        comparison, contenders = self.comparison, {}
        for entry in comparison.entries:
            subset = entry.predicted(whole)
            draws = comparison.label_draws(subset, entry.labels(subset)) if subset else {}
            if whole.metric not in draws:
                continue
            seeds = draws[whole.metric][:, 0]
            if len(seeds) > 1:
                yield comparison.figure(entry, subset, f"{whole.metric}_seed_sd", seeds.std(ddof=1))
            if "macro_f1" in draws:
                yield from self._by_class(entry, subset)
                yield from self._under_conditions(entry, subset, draws["macro_f1"])
                yield from self._planned_test(entry, subset, "macro_f1", self._macro_f1)
                if len(subset) == len(whole):
                    contenders[entry] = draws[whole.metric].mean(0)
        groups = comparison.bootstrap(whole).groups
        if len(contenders) > 1 and groups >= MIN_GROUPS:
            values = p_against_best(np.stack(list(contenders.values())), groups)
            for entry, value in zip(contenders, values, strict=True):
                yield comparison.figure(entry, whole, P_AGAINST_BEST, value)

    def _by_class(self, entry: Entry, subset: Subset) -> Iterator[Figure]:
        for metric, draws in metrics.per_class(self.comparison.counts(subset, entry.labels(subset))).items():
            for target in np.unique(subset.targets):  # a class with no clip has no recall
                name = f"{metric}:{self.comparison.classes[target]}"
                yield self.comparison.figure(entry, subset, name, draws[..., target])

    def _under_conditions(self, entry: Entry, subset: Subset, macro_f1: np.ndarray) -> Iterator[Figure]:
        for condition, labels in sorted(entry.under[subset.protocol].items()):
            drop = macro_f1 - self._macro_f1(subset, labels[:, subset.rows])
            yield self.comparison.figure(entry, subset, f"drop_{condition}", drop)

    def _planned_test(self, entry: Entry, subset: Subset, metric: str, score: Score) -> Iterator[Figure]:
        """The paired test that a recipe asks for with `compare_with`."""
        for other in self.comparison.entries:
            if (other.key.system, other.key.profile) != (entry.record.compare_with, entry.key.profile):
                continue
            shared = other.predicted(subset)
            same_audio = "none" in (other.key.audio, entry.key.audio) or other.key.audio == entry.key.audio
            if not (shared and same_audio):
                continue
            pair = np.stack([score(shared, each.labels(shared)).mean(0) for each in (entry, other)])
            yield self.comparison.figure(entry, shared, f"{metric}_gain_over:{other.key.system}", pair[:1] - pair[1:])
            groups = self.comparison.bootstrap(shared).groups
            if groups >= MIN_GROUPS:
                value = p_against_best(pair, groups).min()
                yield self.comparison.figure(entry, shared, f"{metric}_p_vs:{other.key.system}", value)

    def _by_value(
        self,
        column: str,
        cells: list[object],
        metric: str,
        score: Score,
        classes_of: Callable[[np.ndarray], np.ndarray],
    ) -> Iterator[Figure]:
        """The first evaluation, by each value of a column. A slice of one class has its accuracy alone."""
        comparison = self.comparison
        primary = replace(comparison.primary, name=comparison.primary.evaluation)
        values = np.array(cells, str)[primary.rows]
        for value in np.unique(values[values != ""]):
            whole = primary.where(values == value, f"/{column}={value}")
            for entry in comparison.entries:
                subset = entry.predicted(whole)
                if not subset:
                    continue
                labels = entry.labels(subset)
                if len(np.unique(classes_of(subset.targets))) > 1:
                    yield comparison.figure(entry, subset, metric, score(subset, labels))
                    yield from self._planned_test(entry, subset, metric, score)
                accuracy = metrics.label_metrics(comparison.counts(subset, labels))["accuracy"]
                yield comparison.figure(entry, subset, "accuracy", accuracy)

    def _diagnostics(self, entry: Entry) -> Iterator[Figure]:
        for protocol, fits in entry.record.protocols.items():
            for name in fits[0].diagnostics if fits else ():
                errors, total = np.sum([fit.diagnostics[name] for fit in fits], axis=0)
                clips = sum(len(fit.ids) for fit in fits)
                yield Figure(*entry.key, protocol, name, errors / max(total, 1), n=clips, note=entry.note)
