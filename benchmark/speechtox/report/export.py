"""A table of chosen rows and columns, for a paper."""

from pathlib import Path

import pandas as pd

from speechtox.data.tables.writing import spreadsheet_safe_csv
from speechtox.errors import InputError, unknown
from speechtox.report import render
from speechtox.report.leaderboard import Contender, Place, best_value, contenders_of
from speechtox.report.sections import NOT_RUN, Section, metric_title
from speechtox.report.summary import Summary
from speechtox.results.entries import rows_named
from speechtox.results.subsets import WITH_AUDIO
from speechtox.runtime.files import write_atomic

# How each kind of file begins. One that begins otherwise is the user's own, and is not replaced.
BEGINNINGS = {".tex": render.LATEX_FIRST_LINE, ".md": "<!-- Made by speechtox -->", ".csv": "system,profile,"}


class Chosen:
    """With no names: every system, on one task's headline columns or on each task's main one and its transfers."""

    def __init__(self, tasks: list[Summary], systems: list[str], evaluations: list[str]) -> None:
        self.is_one_task = len(tasks) == 1
        usual = [
            Place(task, name)
            for task in tasks
            for name in (task.leading if self.is_one_task else [task.main, *task.transfer])
        ]
        self.places = [place for name in evaluations for place in _places_named(name, tasks)] or usual
        shown = [task for task in tasks if any(place.task is task for place in self.places)]
        self.is_one_task = len(shown) == 1
        self.contenders = [each for name in systems for each in self._rows(shown, name)] or [
            each for each in self._rows(shown, None) if any(map(each.score, self.places))
        ]

    def _rows(self, tasks: list[Summary], name: str | None) -> list[Contender]:
        keys = [standing.key for task in tasks for standing in task.standings]
        wanted = keys if name is None else rows_named(name, keys)
        kept = [task.model_copy(update={"standings": [s for s in task.standings if s.key in wanted]}) for task in tasks]
        return (
            [Contender({kept[0].name: each}) for each in kept[0].standings] if self.is_one_task else contenders_of(kept)
        )

    def section(self) -> Section:
        metrics = [place.task.columns[place.evaluation].metric for place in self.places]
        title = metric_title(metrics[0])
        where = f" on {self.places[0].task.title}" if self.is_one_task else ""
        headings = [self._heading(place, metrics[0]) for place in self.places]
        section = Section(f"{title[0].upper()}{title[1:]}{where}", ["system", *headings])
        best = [best_value(place, [each.score(place) for each in self.contenders]) for place in self.places]
        for contender in self.contenders:
            scores = zip(map(contender.score, self.places), best, strict=True)
            cells = [score.cell(round(score.value, 3) == top) if score else NOT_RUN for score, top in scores]
            section.rows.append([contender.name, *cells])
        section.notes = section.key_to_marks()
        return section

    def _heading(self, place: Place, usual_metric: str) -> str:
        if not self.is_one_task:
            return place.heading
        column = place.task.columns[place.evaluation]
        remarks = [
            each for each in (column.metric != usual_metric and metric_title(column.metric), column.caveat) if each
        ]
        return f"{place.evaluation} ({', '.join(remarks)})" if remarks else place.evaluation

    def frame(self) -> pd.DataFrame:
        rows = []
        for contender in self.contenders:
            row: dict[str, object] = dict(zip(("system", "profile"), contender.first.key, strict=False))
            if self.is_one_task:
                row["audio"] = contender.first.key.audio
            for place in self.places:
                name, score = place.evaluation if self.is_one_task else place.name, contender.score(place)
                row |= {
                    name: score and score.value,
                    f"{name}_low": score and score.low,
                    f"{name}_high": score and score.high,
                }
            rows.append(row)
        return pd.DataFrame(rows).round(6)

    def write(self, file: Path) -> None:
        kind = file.suffix.lower()
        if kind == ".tex":
            write_atomic(file, render.latex(self.section()))
        elif kind == ".md":
            write_atomic(file, f"{BEGINNINGS[kind]}\n{render.markdown([self.section()], bold_best=True)}")
        else:
            write_atomic(file, spreadsheet_safe_csv(self.frame()))


def require_free(file: Path) -> None:
    if file.suffix.lower() not in BEGINNINGS:
        raise InputError(f"--to {file} must end in .tex, .md or .csv.")
    if not file.exists():
        return
    content = file.read_bytes() if file.is_file() else b"?"
    is_ours = content.startswith(BEGINNINGS[file.suffix.lower()].encode())
    if file.suffix.lower() == ".csv":  # table.csv and leaderboard.csv begin alike
        is_ours = is_ours and content.partition(b"\n")[0].endswith(b"_high")
    if content and not is_ours:
        raise InputError(f"--to {file} exists, and is not a table that `report` wrote. Name a new file.")


def _places_named(name: str, tasks: list[Summary]) -> list[Place]:
    """`test` in each task that has it, `detoxy/test` in one, or `detoxy` for the evaluation that stands for it."""
    found = []
    for task in tasks:
        evaluation = task.main if name == task.name else name.removeprefix(f"{task.name}/")
        if evaluation + WITH_AUDIO in task.leading:  # the clips that all systems share, as in the headline
            evaluation += WITH_AUDIO
        if evaluation in task.columns:
            found.append(Place(task, evaluation))
    if not found:
        raise unknown("evaluation", name, {evaluation for task in tasks for evaluation in task.columns})
    return found
