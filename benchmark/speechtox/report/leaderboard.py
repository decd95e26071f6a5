"""One table over all the tasks of a results folder."""

import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import pandas as pd

from speechtox.data.transfer import PREFIX
from speechtox.errors import some
from speechtox.report.sections import NOT_RUN, OUTDATED, OUTSIDE, SEEDS_LOST, Cell, Section, metric_title
from speechtox.report.summary import Score, Standing, Summary

AUDIO_BY_PREFERENCE = ("real", "none", "synthetic")


@dataclass(frozen=True, eq=False)
class Place:
    """A column: one task's evaluation."""

    task: Summary
    evaluation: str

    @property
    def name(self) -> str:
        return f"{self.task.name}/{self.evaluation}"

    @property
    def heading(self) -> str:
        column = self.task.columns[self.evaluation]
        remarks = [] if column.metric == "macro_f1" else [metric_title(column.metric)]
        remarks += [column.caveat] if column.caveat else []
        if self.evaluation in self.task.transfer:
            name = f"{self.task.name} → {self.evaluation.removeprefix(PREFIX)}"
        else:
            name, remarks = self.task.name, [self.evaluation, *remarks]
        return f"{name} ({', '.join(remarks)})" if remarks else name


@dataclass
class Contender:
    """A system in one profile, over the tasks."""

    standings: dict[str, Standing] = field(default_factory=dict)  # by task
    mean: float | None = None
    rank: int | None = None

    @property
    def first(self) -> Standing:
        return next(iter(self.standings.values()))

    @property
    def name(self) -> str:
        """With the marks that it has on any task."""
        names = [each.name for each in self.standings.values()]
        system = self.first.key.system
        marks = "".join(mark for mark in (OUTSIDE, OUTDATED) if any(mark in name for name in names))
        return system + marks + self.first.name.removeprefix(system).lstrip(OUTSIDE + OUTDATED)

    def score(self, place: Place) -> Score | None:
        standing = self.standings.get(place.task.name)
        return standing.scores.get(place.evaluation) if standing else None

    def worst_drop(self) -> tuple[str, Score] | None:
        """With its condition and task."""
        drops = [
            (f"{name}, {task}", drop) for task, each in self.standings.items() for name, drop in each.drops.items()
        ]
        return max(drops, key=lambda pair: pair[1].value, default=None)


def contenders_of(tasks: list[Summary]) -> list[Contender]:
    """Where a system has several rows on a task, the one with real recordings stands for it."""
    found: dict[tuple[str, str], Contender] = {}
    for task in tasks:
        for standing in sorted(task.standings, key=lambda each: AUDIO_BY_PREFERENCE.index(each.key.audio)):
            if standing.scores:
                found.setdefault(standing.key[:2], Contender()).standings.setdefault(task.name, standing)
    return list(found.values())


class Leaderboard:
    def __init__(self, tasks: list[Summary]) -> None:
        self.tasks = tasks
        self.own = [Place(task, task.main) for task in tasks]
        trained = [place for place in self.own if not place.task.test_only] or self.own
        comparable = [place for place in trained if place.task.columns[place.evaluation].higher_is_better]
        real = [place for place in comparable if not place.task.synthetic]
        self.averaged = real if len(real) > 1 else comparable
        transfers = [Place(task, name) for task in tasks for name in task.transfer]
        self.places = [*self.averaged, *transfers, *(place for place in self.own if place not in self.averaged)]
        self.contenders = [each for each in contenders_of(tasks) if any(map(each.score, self.places))]
        for contender in self.contenders:
            contender.mean = self._mean(contender)
        means = [round(each.mean, 6) for each in self.contenders if each.mean is not None]
        for contender in self.contenders:
            if contender.mean is not None:
                contender.rank = 1 + sum(mean > round(contender.mean, 6) for mean in means)
        self.contenders.sort(key=self._order)

    def _mean(self, contender: Contender) -> float | None:
        """Only of a system with a current figure for all the clips and seeds of every task."""
        values = []
        for place in self.averaged:
            score = contender.score(place)
            if not (score and score.has_all_clips) or SEEDS_LOST in score.marks:
                return None
            if contender.standings[place.task.name].is_outdated:
                return None
            values.append(score.value)
        return fmean(values) if values else None

    def _order(self, contender: Contender) -> tuple[float, ...]:
        scores = [score.value for place in self.averaged if (score := contender.score(place))]
        is_outdated = any(each.is_outdated for each in contender.standings.values())
        return contender.rank or math.inf, is_outdated, -len(scores), -fmean(scores or [0])

    def _timed(self, contender: Contender) -> tuple[str, Standing] | None:
        """Its cost on the first task that has it: speed depends on the clips' length."""
        by_weight = [place.task.name for place in (*self.averaged, *self.own)]
        found = ((task, contender.standings.get(task)) for task in by_weight)
        return next(((task, each) for task, each in found if each and each.clips_per_second), None)

    def section(self) -> Section:
        header = ["system", "rank", "mean", *(place.heading for place in self.places)]
        section = Section("Leaderboard: macro F1", [*header, "worst condition (macro F1 lost)", "clips a second"])
        section.lower_is_better = [1, len(header)]
        best = [best_value(place, [each.score(place) for each in self.contenders]) for place in self.places]
        for contender in self.contenders:
            row: list[Cell | str] = [contender.name, str(contender.rank or "")]
            row.append("" if contender.mean is None else Cell(f"{contender.mean:.3f}", is_best=contender.rank == 1))
            for place, top in zip(self.places, best, strict=True):
                score = contender.score(place)
                row.append(score.cell(round(score.value, 3) == top) if score else NOT_RUN)
            worst, timed = contender.worst_drop(), self._timed(contender)
            row.append(Cell(f"{worst[1].value:.3f}", f" {worst[0]}", marks=worst[1].marks) if worst else "")
            row.append(Cell(f"{timed[1].clips_per_second:,.1f}", f" on {timed[0]}") if timed else "")
            section.rows.append(row)
        section.notes = [self._note_on_mean(), "A → B: fitted on A and scored on B.", *section.key_to_marks()]
        section.notes.append(
            "The highest figure in each column is bold. Each task's report has the tests, and the hardware."
        )
        return section

    def _note_on_mean(self) -> str:
        tasks = some(place.task.name for place in self.averaged)
        if any(each.rank for each in self.contenders):
            return f"The mean is over {tasks}. Only systems with a current figure for each of those are ranked."
        return f"There is no mean, as no system has a current figure for each of {tasks}."

    def frame(self) -> pd.DataFrame:
        rows = []
        for contender in self.contenders:
            key, worst, timed = contender.first.key, contender.worst_drop(), self._timed(contender)
            row: dict[str, Any] = {"system": key.system, "profile": key.profile}
            row |= {"rank": contender.rank, "mean": contender.mean}
            row |= {place.name: score.value if (score := contender.score(place)) else None for place in self.places}
            row |= {"worst_condition": worst and worst[0], "worst_drop": worst and worst[1].value}
            row |= {"clips_per_second": timed and timed[1].clips_per_second, "timed_on": timed and timed[0]}
            row["hardware"] = timed and timed[1].hardware
            row["outdated_on"] = " ".join(task for task, each in contender.standings.items() if each.is_outdated)
            spoken = (task for task, each in contender.standings.items() if each.key.audio == "synthetic")
            rows.append(row | {"synthetic_on": " ".join(spoken)})
        frame = pd.DataFrame(rows, columns=None if rows else ["system", "profile", "rank", "mean"])
        return frame.astype({"rank": "Int64"}).round(6)


def best_value(place: Place, scores: list[Score | None]) -> float | None:
    """As it is printed, among rows that have all the clips."""
    choose = max if place.task.columns[place.evaluation].higher_is_better else min
    return choose((round(score.value, 3) for score in scores if score and score.has_all_clips), default=None)
