"""The report's figures."""

import io
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from speechtox.report.sections import ranked
from speechtox.results.comparison import PUBLISHED, Comparison, Entry
from speechtox.results.records import OK

OURS, CONTROL, PAPER, SECOND = "#1f5fa8", "#8a8f98", "#c8501e", "#e0a020"
STYLE: Any = {
    "svg.fonttype": "none",  # text stays text, in the reader's fonts
    "svg.hashsalt": "speechtox",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
MAX_CURVES = 6


def figures(comparison: Comparison) -> tuple[dict[str, str], bytes | None]:
    """SVG by title, and the first as a PNG."""
    with matplotlib.rc_context(STYLE):
        drawn = {
            "Ours, with 95% intervals, beside the published figures": _intervals(comparison),
            "Sentences seen in training against new ones": _seen_against_unseen(comparison),
            "Quality against cost": _quality_against_cost(comparison),
            "Learning curves: dev macro F1 by epoch, a line per fit": _learning_curves(comparison),
        }
        present = {title: figure for title, figure in drawn.items() if figure}
        svgs = {title: _saved(figure, "svg").decode() for title, figure in present.items()}
        png = _saved(next(iter(present.values())), "png") if present else None
    return {title: svg[svg.index("<svg") :] for title, svg in svgs.items()}, png


def _saved(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind, dpi=110, metadata={"Date": None} if kind == "svg" else None)
    return file.getvalue()


def _name(entry: Entry) -> str:
    system, profile, audio = entry.key
    return system + " (paper)" * (profile == "paper") + " (synthetic)" * (audio == "synthetic")


def _scores(comparison: Comparison, evaluation: str) -> dict[Entry, Any]:
    table = comparison.table
    rows = table[(table.evaluation == evaluation) & (table.metric == "macro_f1") & (table.status == OK)]
    by_key = {tuple(row[:3]): row for row in rows.itertuples(index=False)}
    return {entry: by_key[entry.key] for entry in ranked(comparison) if entry.key in by_key}


def _panels(names: list[str], count: int) -> tuple[Figure, list[Any]]:
    """Side-by-side panels with a line per name. Margins are set by hand: automatic layout draws everything twice."""
    left, height = 0.3 + 0.068 * max(map(len, names)), 1.0 + 0.22 * len(names)  # inches
    figure = Figure((width := left + 7.5, height))
    margins = {"left": left / width, "right": 0.98, "bottom": 0.45 / height, "top": 1 - 0.5 / height, "wspace": 0.1}
    panels = list(figure.subplots(1, count, squeeze=False, gridspec_kw=margins)[0])
    for axes in panels:
        axes.set(ylim=(len(names) - 0.4, -0.6), xlabel="macro F1", yticks=[])
        axes.grid(axis="x", color="#e4e6ea")
        axes.set_axisbelow(True)
    panels[0].set_yticks(range(len(names)), names)
    return figure, panels


def _intervals(comparison: Comparison) -> Figure | None:
    published = [row for row in comparison.task["published"] if row["evaluation"] != "dev"]
    wanted = {comparison.primary.name, "test-unseen", *(row["evaluation"] for row in published)}
    columns = {
        view.name: scores
        for view in comparison.views
        if view.name in wanted and (scores := _scores(comparison, view.name))
    }
    entries = [entry for entry in ranked(comparison) if any(entry in scores for scores in columns.values())]
    if not entries:
        return None
    figure, panels = _panels([_name(entry) for entry in entries], len(columns))
    for axes, (evaluation, scores) in zip(panels, columns.items(), strict=True):
        lines, colours = [entries.index(e) for e in scores], [CONTROL if e.record.control else OURS for e in scores]
        axes.hlines(lines, [row.low for row in scores.values()], [row.high for row in scores.values()], colours)
        axes.scatter([row.value for row in scores.values()], lines, 16, colours)
        papers = {row["system"]: row["macro_f1"] for row in published if row["evaluation"] == evaluation}
        points = [(papers[e.key[0]], line) for line, e in enumerate(entries) if e.key[0] in papers]
        axes.scatter([x for x, _ in points], [y for _, y in points], 22, PAPER, marker="D", label=PUBLISHED)
        if papers:
            axes.axvline(max(papers.values()), color=PAPER, linestyle=":", label="best published")
            handles = axes.get_legend_handles_labels()
        axes.set_title(evaluation + " (model-inferred key)" * (evaluation == "test-corrected"), fontsize=9)
    if any(row["evaluation"] in columns for row in published):
        figure.legend(*handles, loc="upper right", ncols=2, frameon=False)
    return figure


def _seen_against_unseen(comparison: Comparison) -> Figure | None:
    seen, unseen = _scores(comparison, "test-seen"), _scores(comparison, "test-unseen")
    if not (entries := [entry for entry in seen if entry in unseen]):
        return None
    figure, (axes,) = _panels([_name(entry) for entry in entries], 1)
    ends = [[scores[entry].value for entry in entries] for scores in (seen, unseen)]
    axes.hlines(range(len(entries)), *ends, CONTROL, linewidth=1)
    for values, name, colour in zip(ends, ("test-seen", "test-unseen"), (SECOND, OURS), strict=True):
        axes.scatter(values, range(len(entries)), 22, colour, label=name, zorder=3)
    figure.legend(loc="upper right", ncols=2, frameon=False)
    return figure


def _quality_against_cost(comparison: Comparison) -> Figure | None:
    scores = {e: row for e, row in _scores(comparison, comparison.primary.name).items() if e.record.cost}
    if not scores:
        return None
    figure, (quality, speed) = _panels([_name(entry) for entry in scores], 2)
    colours = [CONTROL if entry.record.control else OURS for entry in scores]
    quality.barh(range(len(scores)), [row.value for row in scores.values()], 0.6, color=colours)
    quality.set_xlabel(f"macro F1 on {comparison.primary.name}")
    rates = [entry.record.cost["clips_per_second"] for entry in scores]
    speed.barh(range(len(scores)), rates, 0.6, color=colours, log=True)
    speed.set_xlabel("clips a second, from file to label (hardware: see Cost)")
    speed.set_xlim(left=min(1, min(rates) / 2))
    speed.xaxis.set_major_formatter("{x:g}")
    speed.minorticks_off()
    return figure


def _learning_curves(comparison: Comparison) -> Figure | None:
    curves = {_name(e): [fit["history"] for fit in e.record.fits if fit["history"]] for e in ranked(comparison)}
    curves = {name: histories[:MAX_CURVES] for name, histories in curves.items() if histories}
    if not curves:
        return None
    rows = -(-len(curves) // 4)
    figure = Figure((10.5, height := 0.3 + 1.7 * rows))
    margins = {"left": 0.04, "right": 0.99, "bottom": 0.3 / height, "top": 1 - 0.3 / height, "hspace": 0.5}
    grid = figure.add_gridspec(rows, 4, **margins)
    for place, (name, histories) in enumerate(curves.items()):
        axes = figure.add_subplot(grid[place], ylim=(0, 1.02), yticks=[0, 0.5, 1], xticks=[1, max(map(len, histories))])
        axes.set_title(name, fontsize=8, y=1.0)
        for history in histories:
            axes.plot(np.arange(len(history)) + 1, [e["dev_macro_f1"] for e in history], color=OURS, alpha=0.6, lw=1)
    return figure
