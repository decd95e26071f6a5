"""The figures behind the headline: by class, by slice, under conditions, and the paired tests."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from speechtox.data.conditions import CONDITIONS, SHUFFLES
from speechtox.results import metrics
from speechtox.results.comparison import Comparison
from speechtox.results.entries import Entry
from speechtox.results.figures import Figure
from speechtox.results.records import OUTSIDE_PROFILE
from speechtox.results.statistics import MIN_GROUPS, Difference, behind_best, paired_difference
from speechtox.results.subsets import UNDER, Subset

# Names of metrics in details.csv, or their parts.
P_AGAINST_BEST, BEHIND_BEST = "p_vs_best", "behind_best"
GAIN_OVER, P_AGAINST = "_gain_over:", "_p_vs:"
DROP = "drop_"


class Details:
    """`figures` is details.csv."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.figures: list[Figure] = []
        for subset in comparison.subsets:
            self.figures += self._of_evaluation(subset)
        for subset in comparison.conditioned:
            for entry in comparison.entries:
                self.figures += self._planned_test(entry, entry.predicted(subset))
        primary = replace(comparison.primary, name=comparison.primary.evaluation)
        for subset in (primary, *comparison.transfer):
            for column, cells in subset.clips.record.breakdowns.items():
                self.figures += self._by_value(subset, column, cells)
        for column, cells in comparison.task.harm_within.items():
            if primary.classes.harmless is not None:
                self.figures += self._by_value(primary, column, cells, binary=True)
        for entry in comparison.entries:
            self.figures += self._diagnostics(entry)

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
                yield from self._under_conditions(entry, subset)
                yield from self._planned_test(entry, subset)
                if len(subset) == len(whole):
                    contenders[entry] = draws[whole.metric].mean(0)
        groups = comparison.bootstrap(whole).groups
        if len(contenders) > 1 and groups >= MIN_GROUPS:
            for entry, gap in zip(contenders, behind_best(np.stack(list(contenders.values())), groups), strict=True):
                yield from self._tested(entry, whole, gap, BEHIND_BEST, P_AGAINST_BEST)

    def _tested(self, entry: Entry, subset: Subset, gap: Difference, name: str, p_name: str) -> Iterator[Figure]:
        yield replace(self.comparison.figure(entry, subset, name, gap.value), low=gap.low, high=gap.high)
        if not np.isnan(gap.p):
            yield self.comparison.figure(entry, subset, p_name, gap.p)

    def _by_class(self, entry: Entry, subset: Subset) -> Iterator[Figure]:
        for metric, draws in metrics.per_class(self.comparison.counts(subset, entry.labels(subset))).items():
            for target in np.unique(subset.targets):  # a class with no clip has no recall
                name = f"{metric}:{subset.classes.names[target]}"
                yield self.comparison.figure(entry, subset, name, draws[..., target])

    def _macro_f1(self, subset: Subset, labels: np.ndarray) -> np.ndarray:
        """[draws], the mean over seeds."""
        return metrics.macro_f1(self.comparison.counts(subset, labels)).mean(0)

    def _under_conditions(self, entry: Entry, whole: Subset) -> Iterator[Figure]:
        """On the same clips, with the same fits."""
        for condition in entry.conditions(whole):
            changed = replace(entry.predicted(whole.under(condition)), name=whole.name)
            if len(np.unique(changed.targets)) < 2:
                continue
            as_they_were = entry.labels(replace(changed, source=whole.source), entry.answers[changed.source].seeds)
            before, after = (self._macro_f1(changed, labels) for labels in (as_they_were, entry.labels(changed)))
            drop = paired_difference(before, after, self.comparison.bootstrap(changed).groups)
            yield from self._tested(entry, changed, drop, DROP + condition, f"p_{DROP}{condition}")

    def _planned_test(self, entry: Entry, subset: Subset, metric: str = "macro_f1") -> Iterator[Figure]:
        """The paired test that a recipe asks for with `compare_with`."""
        rival = self._rival(entry)
        if rival is None:
            return
        # A rival that a condition does not touch answers as it did without it.
        source = subset.source if subset.source in rival.answers else self._unchanged_source(rival, subset)
        theirs = rival.predicted(replace(subset, source=source))
        ours = replace(theirs, source=subset.source)
        if len(np.unique(ours.targets)) > 1:
            scores = self._macro_f1(ours, entry.labels(ours)), self._macro_f1(theirs, rival.labels(theirs))
            gain = paired_difference(*scores, self.comparison.bootstrap(ours).groups)
            name = rival.key.system
            yield from self._tested(entry, ours, gain, metric + GAIN_OVER + name, metric + P_AGAINST + name)

    @staticmethod
    def _unchanged_source(rival: Entry, subset: Subset) -> str:
        protocol, _, condition = subset.source.partition(UNDER)
        is_untouched = condition in CONDITIONS and CONDITIONS[condition].needs_listening and rival.key.audio == "none"
        return protocol if is_untouched and condition not in SHUFFLES else subset.source

    def _rival(self, entry: Entry) -> Entry | None:
        """Of the rows with that name, the one that is most like this one."""
        named = [other for other in self.comparison.entries if other.key.system == entry.record.compare_with]
        usable = [
            other
            for other in named
            if other.seeds
            and other.key.profile in (entry.key.profile, OUTSIDE_PROFILE)
            and (other.key.audio == entry.key.audio or "none" in (other.key.audio, entry.key.audio))
        ]
        return min(usable, key=lambda other: other.key.audio == "synthetic", default=None)

    def _by_value(self, evaluation: Subset, column: str, cells: list[object], binary: bool = False) -> Iterator[Figure]:
        """By each value of a column. A slice of one class has its accuracy alone."""
        comparison, metric = self.comparison, "harm_macro_f1" if binary else "macro_f1"
        values = np.array(cells, str)[evaluation.rows]
        for value in np.unique(values[values != ""]):
            whole = evaluation.where(values == value, f"/{column}={value}")
            for entry in comparison.entries:
                subset = entry.predicted(whole.as_binary() if binary else whole)
                if subset and len(np.unique(subset.targets)) > 1:
                    macro_f1 = metrics.macro_f1(comparison.counts(subset, entry.labels(subset)))
                    yield comparison.figure(entry, subset, metric, macro_f1)
                    yield from self._planned_test(entry, subset, metric)
                if subset := entry.predicted(whole):
                    accuracy = metrics.label_metrics(comparison.counts(subset, entry.labels(subset)))["accuracy"]
                    yield comparison.figure(entry, subset, "accuracy", accuracy)

    def _diagnostics(self, entry: Entry) -> Iterator[Figure]:
        for protocol, fits in entry.record.protocols.items():
            for name in fits[0].diagnostics if fits else ():
                errors, total = np.sum([fit.diagnostics[name] for fit in fits], axis=0)
                clips = sum(len(fit.ids) for fit in fits)
                yield Figure(*entry.key, protocol, name, errors / max(total, 1), n=clips, note=entry.note)
