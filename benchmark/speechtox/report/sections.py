"""Titled tables of text, which the terminal, Markdown, LaTeX and the page all show."""

from dataclasses import dataclass, field

import pandas as pd

from speechtox.data.audit import Finding
from speechtox.results.entries import Entry
from speechtox.runtime.files import without_folders

KEY = ["system", "profile", "audio"]
TIED, OUTSIDE, OUTDATED, SEEDS_LOST, NOT_RUN = "*", "†", "‡", "!", "–"
TEXT_ALONE, COLLAPSED = "§", "¶"
METRIC_TITLES = {"macro_f1": "macro F1", "false_positive_rate": "false-positive rate"}


@dataclass(frozen=True)
class Cell:
    """A figure. The page sets `detail` in small type, and highlights the best."""

    value: str
    detail: str = ""
    is_best: bool = False

    def __str__(self) -> str:
        return self.value + self.detail


@dataclass
class Section:
    title: str
    header: list[str] = field(default_factory=list)
    rows: list[list[Cell | str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def texts(self) -> list[list[str]]:
        return [[str(cell) for cell in row] for row in self.rows]


def metric_title(metric: str) -> str:
    return METRIC_TITLES.get(metric, metric)


def system_name(entry: Entry) -> str:
    """With the marks that hold for the whole row."""
    name = without_folders(entry.record.system)
    if entry.record.outside_labels:
        name += OUTSIDE
    if entry.outdated:
        name += OUTDATED
    return name


def label(entry: Entry) -> list[str]:
    name = f"{system_name(entry)} (control)" if entry.record.control else system_name(entry)
    return [name, entry.key.profile, entry.key.audio]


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
