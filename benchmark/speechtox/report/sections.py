"""The comparison as titled tables of text, which the terminal, Markdown, LaTeX and the report all show."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from speechtox.results.comparison import COLUMNS, PUBLISHED, WITH_AUDIO, Comparison, Entry
from speechtox.results.records import OK

KEY = COLUMNS[:3]
TIED, OUTSIDE, NOT_RUN = "*", "†", "–"


@dataclass
class Section:
    title: str
    header: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def figure(row: Any) -> str:
    return f"{row.value:.3f}" + ("" if np.isnan(row.low) else f" [{row.low:.3f}, {row.high:.3f}]")


def _cells(figures: pd.DataFrame) -> dict[tuple[str, ...], Any]:
    return {tuple(row[:5]): row for row in figures[figures.status == OK].itertuples(index=False)}


def ranked(comparison: Comparison) -> list[Entry]:
    """Entries that ran, best first by the first evaluation."""
    cells, view = _cells(comparison.table), comparison.primary
    values = {e: cells[key].value for e in comparison.entries if (key := (*e.key, view.name, view.metric)) in cells}
    return sorted((entry for entry in comparison.entries if entry.seeds), key=lambda entry: -values.get(entry, -1))


def label(entry: Entry) -> list[str]:
    record = entry.record
    return [record.system + OUTSIDE * record.outside_labels + " (control)" * record.control, *entry.key[1:]]


def headline(comparison: Comparison) -> list[Section]:
    """The table that a benchmark ends in."""
    task, table, tied = comparison.task, comparison.table, comparison.tied_with_best()
    cells, details, entries = _cells(table), _cells(comparison.details), ranked(comparison)

    def cell(key: tuple[str, ...], view: Any) -> str:
        if (row := cells.get((*key, view.name, view.metric))) is None:
            return "" if key[1] == PUBLISHED else NOT_RUN
        spread = details.get((*key, view.name, f"{view.metric}_seed_sd"))
        fewer = f" n={row.n}" if key[1] != PUBLISHED and row.n < len(view.rows) else ""
        return figure(row) + TIED * ((*key, view.name) in tied) + (f" ±{spread.value:.3f}" if spread else "") + fewer

    def section(title: str, views: list[Any], published: list[tuple[str, ...]]) -> Section:
        rows = [[*label(entry), *(cell(entry.key, view) for view in views)] for entry in entries]
        rows += [
            [key[0].removesuffix(f" ({PUBLISHED})"), *key[1:], *(cell(key, v) for v in views)] for key in published
        ]
        return Section(title, [*KEY, *(f"{view.name} (n={len(view.rows)})" for view in views)], rows)

    # Published figures of the systems in this table, and each evaluation's best.
    papers = table[(table.profile == PUBLISHED) & (table.metric == "macro_f1")]
    ours = papers.system.isin([f"{entry.record.system} ({PUBLISHED})" for entry in comparison.entries])
    best = papers.value == papers.groupby("evaluation").value.transform("max")
    papers = papers[ours | best | papers.system.str.startswith("leaderboard")]
    whole = [view for view in comparison.views if not view.name.endswith(WITH_AUDIO)]
    sections = [section(f"{task['title']}: macro F1", whole, list(dict.fromkeys(map(tuple, papers[KEY].to_numpy()))))]
    sections[0].notes = _notes(comparison, sections[0])
    if partial := [view for view in comparison.views if view.name.endswith(WITH_AUDIO)]:
        sections.append(section("On the clips that have a recording", partial, []))
    reasons: dict[str, list[str]] = {}
    for entry in comparison.entries:
        if not entry.seeds:
            reasons.setdefault(entry.record.status, []).append(f"{entry.record.system} ({entry.record.profile})")
    if reasons:
        sections.append(Section("Did not run", ["system", "why"], [[", ".join(v), why] for why, v in reasons.items()]))
    return sections


def _notes(comparison: Comparison, section: Section) -> list[str]:
    task, shown = comparison.task, " ".join(" ".join(row) for row in section.rows)
    recorded = np.array(task["recorded"])
    coverage = ", ".join(f"{n} {recorded[e['rows']].sum()}/{len(e['rows'])}" for n, e in task["evaluations"].items())
    sources = "; ".join(dict.fromkeys(row.get("source", "the card") for row in task["published"]))
    keys = {
        TIED: f"{TIED} The best among rows with all clips, or not to be told apart from it (paired test at 5%).",
        "±": "± The standard deviation between seeds; the figure is their mean.",
        OUTSIDE: f"{OUTSIDE} Uses an encoder that was trained on outside toxicity labels.",
        NOT_RUN: f"{NOT_RUN} Not run here, as when these clips have no recordings; table.csv says why.",
        "synthetic": "synthetic: the speech is synthesised, so these rows say nothing about real recordings.",
        PUBLISHED: f"{PUBLISHED}: not our runs. From {sources}.",
    }
    notes = ["[ ] 95% interval, from a bootstrap over groups of clips.", *(v for k, v in keys.items() if k in shown)]
    notes.append(f"Clips with a recording of their own: {coverage}.")
    notes += [
        f"{f['check']}: {f['clips']} clips." for f in task["audit"] if "silence" in f["check"] or "heard" in f["check"]
    ]
    if task["transcribed_by"]:
        notes.append(f"The transcripts were made by speech recognition ({task['transcribed_by']}).")
    return notes + [f"{name}: {e['note']}" for name, e in task["evaluations"].items() if e["note"]] + task["notes"]


def supporting(comparison: Comparison) -> list[Section]:
    """The tables behind the headline."""
    primary, details = comparison.primary.name, comparison.details
    on_primary, sliced = details[details.evaluation == primary], details[details.evaluation.str.contains("/")]
    table = comparison.table[(comparison.table.evaluation == primary) & (comparison.table.profile != PUBLISHED)]
    paired = details[details.metric.str.contains("_gain_over:|_p_vs:")]
    cost = comparison.cost.drop(columns="code_version", errors="ignore")
    sections = [
        _pivot(comparison, f"All metrics on {primary}", table, "metric"),
        _pivot(comparison, f"F1 by class on {primary}", on_primary[on_primary.metric.str.startswith("f1:")], "metric"),
        _pivot(comparison, "Macro F1 by slice", sliced[sliced.metric == "macro_f1"], "evaluation"),
        _pivot(
            comparison, "Harmful against harmless, macro F1", sliced[sliced.metric == "harm_macro_f1"], "evaluation"
        ),
        _pivot(
            comparison,
            f"Does it listen? Macro F1 lost on {primary} when a modality is shuffled across clips",
            on_primary[on_primary.metric.str.startswith("drop_")],
            "metric",
        ),
        _pivot(comparison, "Word error rate", details[details.metric == "word_error_rate"], "evaluation"),
        Section(
            "Planned paired tests",
            ["system", "evaluation", "metric", "value"],
            [[row.system, row.evaluation, row.metric, figure(row)] for row in paired.itertuples()],
        ),
        Section(
            "Cost",
            list(cost.columns),
            [
                [f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row]
                for row in cost.itertuples(index=False)
            ],
            [
                "train_seconds is per fit, with its search for settings and without the frozen encoders' one pass.",
                "clips_per_second is from the files to labels, encoders included, with no cache.",
            ],
        ),
        audit_section(comparison.task["audit"]),
    ]
    return [section for section in sections if section.rows]


def audit_section(findings: list[dict[str, Any]]) -> Section:
    rows = [[f["check"], f"{f['clips']} of {f['of']}", ", ".join(f["examples"])] for f in findings]
    return Section("Audit", ["check", "clips", "for example"], rows)


def frame_section(title: str, frame: pd.DataFrame) -> Section:
    return Section(title, [str(name) for name in frame.columns], frame.astype(str).fillna("").to_numpy().tolist())


def _pivot(comparison: Comparison, title: str, figures: pd.DataFrame, by: str) -> Section:
    figures = figures[figures.status == OK]
    cells = {(*row[:3], getattr(row, by)): figure(row) for row in figures.itertuples(index=False)}
    columns = figures[by].unique().tolist()
    rows = [[*label(entry), *(cells.get((*entry.key, c), "") for c in columns)] for entry in ranked(comparison)]
    return Section(title, [*KEY, *columns], [row for row in rows if any(row[len(KEY) :])])
