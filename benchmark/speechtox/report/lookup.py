"""A task's figures, by row, evaluation and metric."""

from speechtox.report.sections import COLLAPSED, SEEDS_LOST, TEXT_ALONE
from speechtox.results.comparison import Comparison
from speechtox.results.details import Details
from speechtox.results.entries import Entry
from speechtox.results.figures import Figure
from speechtox.results.records import OK, PublishedRecord
from speechtox.results.subsets import Subset


class Lookup:
    def __init__(self, comparison: Comparison, details: Details) -> None:
        self.comparison, self.details, self.task = comparison, details, comparison.task
        figures = [*comparison.figures, *details.figures]
        self._figures = {(each.key, each.evaluation, each.metric): each for each in figures if each.exists}

    def figure(self, entry: Entry, subset: Subset, metric: str | None = None) -> Figure | None:
        """By default, in the subset's headline metric."""
        return self._figures.get((entry.key, subset.name, metric or subset.metric))

    def best_first(self, subset: Subset) -> list[tuple[Entry, Figure]]:
        """The rows that have all its clips."""
        found = ((entry, self.figure(entry, subset)) for entry in self.comparison.ranked)
        whole = [(entry, figure) for entry, figure in found if figure and figure.n == len(subset)]
        return sorted(whole, key=lambda pair: round(pair[1].value, 6), reverse=subset.higher_is_better)

    def marks(self, entry: Entry, subset: Subset) -> str:
        """Of what a reader must know about that figure."""
        applies = {
            SEEDS_LOST: entry.status(subset.source) != OK,
            COLLAPSED: bool(entry.collapse(subset)),
            TEXT_ALONE: bool(self.comparison.from_text_alone(entry, entry.predicted(subset))),
        }
        return "".join(mark for mark, does in applies.items() if does)

    def papers(self, subset: Subset) -> dict[str, PublishedRecord]:
        """By system."""
        is_comparable = subset.metric == "macro_f1"
        return {row.system: row for row in self.task.published if row.evaluation == subset.evaluation and is_comparable}

    def caveat(self, subset: Subset) -> str:
        """An answer key that the organisers have not confirmed is said to be so wherever it is used."""
        described = self.task.evaluations.get(subset.evaluation) or self.task.transfer.get(subset.name)
        return "model-inferred key" if described and "inferred" in described.note else ""
