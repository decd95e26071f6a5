"""Titled tables of text, which the terminal, Markdown, LaTeX and the page all show."""

import math
from dataclasses import dataclass, field

import pandas as pd

from speechtox.data.audit import Finding
from speechtox.results.entries import Entry
from speechtox.results.figures import Figure
from speechtox.results.records import TaskRecord
from speechtox.results.subsets import Subset
from speechtox.runtime.files import without_folders

KEY = ["system", "audio"]
TIED, OUTSIDE, OUTDATED, SEEDS_LOST, NOT_RUN = "*", "†", "‡", "!", "–"
TEXT_ALONE, COLLAPSED, SPOKEN = "§", "¶", "°"
MEANINGS = {
    TIED: "best, or not to be told apart from it (paired test at 5%, corrected for all pairs in the column)",
    OUTSIDE: "uses a model that was trained on outside toxicity labels",
    OUTDATED: "outdated: a bench would run it again",
    SEEDS_LOST: "some seeds failed, and the figure is of the others",
    TEXT_ALONE: "from the transcript alone where clips have no recording",
    COLLAPSED: "training collapsed, so the figure understates the system",
    SPOKEN: "on synthetic speech, which says nothing about real recordings",
    NOT_RUN: "not run (table.csv says why)",
}
METRIC_TITLES = {
    "macro_f1": "macro F1",
    "harm_macro_f1": "macro F1 of harmful against harmless",
    "false_positive_rate": "false-positive rate",
    "calibration_error": "calibration error",
    "pr_auc": "PR AUC",
    "roc_auc": "ROC AUC",
    "recall_at_1pct_fpr": "recall at 1% false positives",
}


@dataclass(frozen=True)
class Cell:
    """A figure. The page sets `detail` and `published` in small type below it, and highlights the best."""

    value: str
    detail: str = ""
    is_best: bool = False
    marks: str = ""
    published: str = ""

    def __str__(self) -> str:
        return self.value + self.marks + self.detail + (self.published and f" (published {self.published})")


@dataclass
class Section:
    title: str
    header: list[str] = field(default_factory=list)
    rows: list[list[Cell | str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    lower_is_better: list[int] = field(default_factory=list)  # columns

    def texts(self) -> list[list[str]]:
        return [[str(cell) for cell in row] for row in self.rows]

    def first_rows(self, count: int) -> list[int]:
        """Those to show if there is room for only so many: outdated ones give way."""
        return sorted(sorted(range(len(self.rows)), key=lambda number: OUTDATED in str(self.rows[number][0]))[:count])

    def key_to_marks(self) -> list[str]:
        """Of those that it has."""
        used = {mark for row in self.rows for cell in row if isinstance(cell, Cell) for mark in cell.marks}
        used |= {cell for row in self.rows for cell in row if cell == NOT_RUN}
        names = [cell for row in self.rows for cell in row if isinstance(cell, str)]
        used |= {mark for mark in (OUTSIDE, OUTDATED) if any(mark in name for name in names)}
        return [f"{mark} {meaning}" for mark, meaning in MEANINGS.items() if mark in used]


def metric_title(metric: str) -> str:
    return METRIC_TITLES.get(metric, metric)


def p_text(value: float) -> str:
    """Rounded up, so that one above 0.05 never reads as 0.05."""
    return f"{math.ceil(value * 1000 - 1e-9) / 1000:.3f}"


def signed(figure: Figure) -> Cell:
    """A difference."""
    interval = "" if math.isnan(figure.low) else f" [{figure.low:+.3f}, {figure.high:+.3f}]"
    return Cell(f"{figure.value:+.3f}", interval)


def row_name(entry: Entry) -> str:
    """With the marks that hold for the whole row, and its profile unless that is the usual one."""
    name = without_folders(entry.record.system)
    if entry.record.outside_labels:
        name += OUTSIDE
    if entry.outdated:
        name += OUTDATED
    if entry.key.profile != "quick":
        name += f" ({entry.key.profile})"
    return f"{name} (control)" if entry.record.control else name


def full_name(entry: Entry) -> str:
    """For a place with no audio column."""
    return f"{row_name(entry)} (synthetic)" if entry.key.audio == "synthetic" else row_name(entry)


def label(entry: Entry) -> list[str]:
    return [row_name(entry), entry.key.audio]


def class_titles(task: TaskRecord, subset: Subset) -> list[str]:
    return [task.class_titles.get(name, name) for name in subset.classes.names]


def outdated_notes(entries: list[Entry]) -> list[str]:
    reasons = dict.fromkeys(entry.outdated for entry in entries if entry.outdated)
    if not reasons:
        return []
    return [f"{OUTDATED} Outdated, and a bench of that system would run it again: {'; or '.join(reasons)}."]


def audit_section(findings: list[Finding]) -> Section:
    section = Section("Audit", ["check", "clips", "for example"])
    for finding in findings:
        examples = ", ".join(without_folders(finding.examples))
        section.rows.append([finding.check, f"{finding.clips} of {finding.of}", examples])
    return section


def frame_section(title: str, frame: pd.DataFrame) -> Section:
    return Section(title, [str(name) for name in frame.columns], frame.astype(str).fillna("").to_numpy().tolist())
