"""What the terminal, the leaderboard and an exported table need of a task. It is kept, to save the bootstrap."""

import math

from pydantic import BaseModel

from speechtox.data.conditions import CONDITIONS, SHUFFLES
from speechtox.report.answers import Answer, answers
from speechtox.report.headline import did_not_run, headline
from speechtox.report.lookup import Lookup
from speechtox.report.sections import SPOKEN, Cell, Section, row_name
from speechtox.results.details import DROP
from speechtox.results.entries import Entry, RowKey
from speechtox.results.figures import Figure


class Score(BaseModel):
    value: float
    low: float | None
    high: float | None
    marks: str = ""
    has_all_clips: bool = True

    @classmethod
    def of(cls, figure: Figure, marks: str = "", has_all_clips: bool = True) -> Score:
        low, high = (None if math.isnan(end) else end for end in (figure.low, figure.high))
        return cls(value=figure.value, low=low, high=high, marks=marks, has_all_clips=has_all_clips)

    def cell(self, is_best: bool = False) -> Cell:
        interval = "" if self.low is None else f" [{self.low:.3f}, {self.high:.3f}]"
        return Cell(
            f"{self.value:.3f}", interval + ("" if self.has_all_clips else " on some clips"), is_best, self.marks
        )


class Standing(BaseModel):
    key: RowKey
    name: str
    is_control: bool
    is_outdated: bool
    scores: dict[str, Score]  # by evaluation, in its headline metric
    drops: dict[str, Score]  # by condition, shuffles aside, on the evaluation that stands for the task
    clips_per_second: float | None
    hardware: str


class Column(BaseModel):
    metric: str
    higher_is_better: bool
    caveat: str


class Summary(BaseModel):
    name: str  # of its folder
    title: str
    test_only: bool
    synthetic: bool
    main: str  # the evaluation that stands for it
    leading: list[str]
    transfer: list[str]
    columns: dict[str, Column]  # by evaluation
    standings: list[Standing]
    answers: list[Answer]
    headline: Section
    did_not_run: Section


def summary_of(lookup: Lookup, name: str) -> Summary:
    comparison, task = lookup.comparison, lookup.task
    columns = {
        each.name: Column(metric=each.metric, higher_is_better=each.higher_is_better, caveat=lookup.caveat(each))
        for each in (*comparison.subsets, *comparison.conditioned)
    }
    return Summary(
        name=name,
        title=task.title,
        test_only=task.test_only,
        synthetic=task.synthetic,
        main=comparison.main.name,
        leading=[each.name for each in comparison.leading],
        transfer=[each.name for each in comparison.transfer],
        columns=columns,
        standings=[_standing(lookup, entry) for entry in comparison.ranked],
        answers=answers(lookup),
        headline=headline(lookup),
        did_not_run=did_not_run(lookup),
    )


def _standing(lookup: Lookup, entry: Entry) -> Standing:
    comparison, spoken = lookup.comparison, SPOKEN if entry.key.audio == "synthetic" else ""
    figures = {subset: lookup.figure(entry, subset) for subset in (*comparison.subsets, *comparison.conditioned)}
    drops = {name: lookup.figure(entry, comparison.main, DROP + name) for name in CONDITIONS if name not in SHUFFLES}
    return Standing(
        key=entry.key,
        name=row_name(entry),
        is_control=entry.record.control,
        is_outdated=bool(entry.outdated),
        scores={
            subset.name: Score.of(figure, lookup.marks(entry, subset) + spoken, figure.n == len(subset))
            for subset, figure in figures.items()
            if figure
        },
        drops={name: Score.of(figure, spoken) for name, figure in drops.items() if figure},
        clips_per_second=entry.cost.clips_per_second if entry.cost else None,
        hardware=entry.hardware,
    )
