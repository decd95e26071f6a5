"""comparison.png: the page's first plots, for a README or a slide."""

import io

import matplotlib
from matplotlib.figure import Figure

from speechtox.report.plots import DotPlot

OURS, CONTROL, PAPER = "#1f5fa8", "#8a8f98", "#c8501e"
ROW_INCHES, GAP_INCHES, LETTER_INCHES = 0.22, 0.7, 0.068


def picture(plots: list[DotPlot]) -> bytes:
    """One below another. Margins are set by hand: automatic layout draws everything twice."""
    left = 0.3 + LETTER_INCHES * max(len(dot.name) for plot in plots for dot in plot.dots)
    width, height = left + 6, sum(ROW_INCHES * len(plot.dots) + GAP_INCHES for plot in plots)
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}):
        figure, top = Figure((width, height)), height - GAP_INCHES / 2
        for plot in plots:
            tall, lines = ROW_INCHES * len(plot.dots), range(len(plot.dots))
            axes = figure.add_axes((left / width, (top - tall) / height, 5.8 / width, tall / height))
            top -= tall + GAP_INCHES
            colours = [CONTROL if dot.is_control else OURS for dot in plot.dots]
            axes.hlines(lines, [dot.figure.low for dot in plot.dots], [dot.figure.high for dot in plot.dots], colours)
            axes.scatter([dot.figure.value for dot in plot.dots], lines, 16, colours)
            papers = {line: dot.other for line, dot in enumerate(plot.dots) if dot.other is not None}
            axes.scatter(list(papers.values()), list(papers), 22, PAPER, marker="D")
            if plot.line is not None:
                axes.axvline(plot.line, color=PAPER, linestyle=":")
            axes.set_title(plot.title + ("; published in red" if plot.line is not None else ""), loc="left", fontsize=9)
            axes.set_ylim(len(lines) - 0.4, -0.6)
            axes.set_yticks(lines, [dot.name for dot in plot.dots])
            axes.spines[["top", "right"]].set_visible(False)
        file = io.BytesIO()
        figure.savefig(file, format="png", dpi=110)
    return file.getvalue()
