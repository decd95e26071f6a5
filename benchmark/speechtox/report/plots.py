"""The report's figures."""

import io
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from speechtox.report.sections import system_name
from speechtox.results.comparison import Comparison
from speechtox.results.entries import Entry
from speechtox.results.figures import PUBLISHED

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
    remarks = [word for word in (entry.key.profile, entry.key.audio) if word in ("paper", "synthetic")]
    return " ".join([system_name(entry), *(f"({word})" for word in remarks)])


def _panels(names: list[str], count: int) -> tuple[Figure, list[Any]]:
    """Side-by-side panels with a line per name. Margins are set by hand: automatic layout draws everything twice."""
    left, height = 0.3 + 0.068 * max(map(len, names)), 1.0 + 0.22 * len(names)  # inches
    width = left + 7.5
    figure = Figure((width, height))
    margins = {"left": left / width, "right": 0.98, "bottom": 0.45 / height, "top": 1 - 0.5 / height, "wspace": 0.1}
    panels = list(figure.subplots(1, count, squeeze=False, gridspec_kw=margins)[0])
    for axes in panels:
        axes.set(ylim=(len(names) - 0.4, -0.6), xlabel="macro F1", yticks=[])
        axes.grid(axis="x", color="#e4e6ea")
        axes.set_axisbelow(True)
    panels[0].set_yticks(range(len(names)), names)
    return figure, panels


def _intervals(comparison: Comparison) -> Figure | None:
    published = [row for row in comparison.task.published if row.evaluation != "dev"]
    wanted = {comparison.primary.evaluation, "test-unseen", *(row.evaluation for row in published)}
    shown = [each for each in comparison.leading if each.evaluation in wanted]
    columns = {each.evaluation: comparison.scores(each.name, "macro_f1") for each in shown}
    columns = {name: scores for name, scores in columns.items() if scores}
    entries = [entry for entry in comparison.ranked if any(entry in scores for scores in columns.values())]
    if not entries:
        return None
    figure, panels = _panels([_name(entry) for entry in entries], len(columns))
    legend = None
    for axes, (evaluation, scores) in zip(panels, columns.items(), strict=True):
        lines = [entries.index(entry) for entry in scores]
        colours = [CONTROL if entry.record.control else OURS for entry in scores]
        axes.hlines(lines, [each.low for each in scores.values()], [each.high for each in scores.values()], colours)
        axes.scatter([each.value for each in scores.values()], lines, 16, colours)
        papers = {row.system: row.macro_f1 for row in published if row.evaluation == evaluation}
        points = {line: papers[entry.key.system] for line, entry in enumerate(entries) if entry.key.system in papers}
        axes.scatter(list(points.values()), list(points), 22, PAPER, marker="D", label=PUBLISHED)
        if papers:
            axes.axvline(max(papers.values()), color=PAPER, linestyle=":", label="best published")
            legend = axes.get_legend_handles_labels()
        axes.set_title(
            f"{evaluation} (model-inferred key)" if evaluation == "test-corrected" else evaluation, fontsize=9
        )
    if legend:
        figure.legend(*legend, loc="upper right", ncols=2, frameon=False)
    return figure


def _seen_against_unseen(comparison: Comparison) -> Figure | None:
    seen, unseen = comparison.scores("test-seen", "macro_f1"), comparison.scores("test-unseen", "macro_f1")
    entries = [entry for entry in seen if entry in unseen]
    if not entries:
        return None
    figure, (axes,) = _panels([_name(entry) for entry in entries], 1)
    ends = [[scores[entry].value for entry in entries] for scores in (seen, unseen)]
    axes.hlines(range(len(entries)), *ends, CONTROL, linewidth=1)
    for values, name, colour in zip(ends, ("test-seen", "test-unseen"), (SECOND, OURS), strict=True):
        axes.scatter(values, range(len(entries)), 22, colour, label=name, zorder=3)
    figure.legend(loc="upper right", ncols=2, frameon=False)
    return figure


def _quality_against_cost(comparison: Comparison) -> Figure | None:
    scored = comparison.scores(comparison.primary.name, "macro_f1")
    scores = {entry: each for entry, each in scored.items() if entry.record.cost}
    if not scores:
        return None
    figure, (quality, speed) = _panels([_name(entry) for entry in scores], 2)
    colours = [CONTROL if entry.record.control else OURS for entry in scores]
    quality.barh(range(len(scores)), [row.value for row in scores.values()], 0.6, color=colours)
    quality.set_xlabel(f"macro F1 on {comparison.primary.name}")
    rates = [entry.record.cost.clips_per_second for entry in scores if entry.record.cost]
    speed.barh(range(len(scores)), rates, 0.6, color=colours, log=True)
    speed.set_xlabel("clips a second, from file to label (hardware: see Cost)")
    speed.set_xlim(left=min(1, min(rates) / 2))
    speed.xaxis.set_major_formatter("{x:g}")
    speed.minorticks_off()
    return figure


def _learning_curves(comparison: Comparison) -> Figure | None:
    curves = {_name(entry): entry.curves for entry in comparison.ranked}
    curves = {name: histories[:MAX_CURVES] for name, histories in curves.items() if histories}
    if not curves:
        return None
    rows = -(-len(curves) // 4)
    height = 0.3 + 1.7 * rows
    figure = Figure((10.5, height))
    margins = {"left": 0.04, "right": 0.99, "bottom": 0.3 / height, "top": 1 - 0.3 / height, "hspace": 0.5}
    grid = figure.add_gridspec(rows, 4, **margins)
    for place, (name, histories) in enumerate(curves.items()):
        axes = figure.add_subplot(grid[place], ylim=(0, 1.02), yticks=[0, 0.5, 1], xticks=[1, max(map(len, histories))])
        axes.set_title(name, fontsize=8, y=1.0)
        for history in histories:
            axes.plot(np.arange(len(history)) + 1, history, color=OURS, alpha=0.6, lw=1)
    return figure
