"""The page's plots as positions. The template draws them in HTML and SVG, so they follow its width and colours."""

import math
from dataclasses import dataclass, replace

import numpy as np

from speechtox.data.conditions import CONDITIONS, SHUFFLES
from speechtox.report.lookup import Lookup
from speechtox.report.sections import full_name, metric_title
from speechtox.results.details import DROP
from speechtox.results.entries import Entry
from speechtox.results.figures import Figure
from speechtox.results.subsets import Subset

ROWS = 12  # in a plot; the tables have the rest
MAX_CURVES = 6
MARGIN = 4  # per cent of an axis, at each end


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: dict[str, float]  # by label

    @classmethod
    def around(cls, values: list[float]) -> Axis:
        least, most = np.nanmin(values), np.nanmax(values)
        step = next(each for each in (0.02, 0.05, 0.1, 0.2, 0.5, math.inf) if (most - least) / each <= 4)
        first = math.floor(least / step + 1e-9)
        steps = range(first, max(math.ceil(most / step - 1e-9), first + 1) + 1)
        return cls(steps[0] * step, steps[-1] * step, {f"{round(each * step, 2):g}": each * step for each in steps})

    @classmethod
    def of_powers(cls, exponents: list[float]) -> Axis:
        powers = range(math.floor(min(exponents)), math.floor(max(exponents)) + 2)
        return cls(powers[0], powers[-1], {f"{10**power:,g}": power for power in powers})

    def place(self, value: float) -> float:
        """In per cent."""
        return round(MARGIN + (100 - 2 * MARGIN) * (value - self.low) / (self.high - self.low), 2)


@dataclass(frozen=True)
class Dot:
    name: str
    figure: Figure
    is_control: bool
    other: float | None = None  # drawn as a diamond

    @property
    def has_interval(self) -> bool:
        return not math.isnan(self.figure.low)


@dataclass(frozen=True)
class DotPlot:
    title: str
    dots: list[Dot]
    axis: Axis
    other: str  # what the diamonds are
    line: float | None  # a dashed one
    line_title: str


@dataclass(frozen=True)
class Point:
    name: str
    rate: float  # clips a second
    score: float

    @property
    def exponent(self) -> float:
        return math.log10(self.rate)


@dataclass(frozen=True)
class Scatter:
    title: str
    points: list[Point]
    across: Axis
    up: Axis


def _plot(title: str, dots: list[Dot], other: str = "", line: float | None = None, line_title: str = "") -> DotPlot:
    values = [value for dot in dots for value in (dot.figure.value, dot.figure.low, dot.figure.high, dot.other)]
    axis = Axis.around([value for value in (*values, line) if value is not None])
    return DotPlot(title, dots, axis, other if any(dot.other is not None for dot in dots) else "", line, line_title)


def _title(lookup: Lookup, subset: Subset) -> str:
    caveat = f" ({lookup.caveat(subset)})" if lookup.caveat(subset) else ""
    return f"{subset.name}{caveat}: {metric_title(subset.metric)}"


def _current_first(ranked: list[tuple[Entry, Figure]]) -> list[tuple[Entry, Figure]]:
    """The best few, with outdated rows only if they lead or there is room."""
    chosen = ranked[:1] + sorted(ranked[1:], key=lambda pair: bool(pair[0].outdated))[: ROWS - 1]
    return [pair for pair in ranked if pair in chosen]


def score_plots(lookup: Lookup) -> list[DotPlot]:
    """The first evaluation, then the others that have published figures or new sentences only."""
    plots = []
    for subset in lookup.comparison.leading:
        papers, ranked = lookup.papers(subset), _current_first(lookup.best_first(subset))
        is_telling = subset.name == "test-unseen" or (papers and not subset.name.startswith("dev"))
        if ranked and (subset is lookup.comparison.primary or is_telling):
            published = {system: row.macro_f1 for system, row in papers.items()}
            dots = [Dot(full_name(e), figure, e.record.control, published.get(e.key.system)) for e, figure in ranked]
            best = max(published.values(), default=None)
            plots.append(_plot(_title(lookup, subset), dots, "published for that system", best, "best published"))
    return plots


def transfer_plots(lookup: Lookup) -> list[DotPlot]:
    plots, main = [], lookup.comparison.main
    for subset in lookup.comparison.transfer:
        dots = [
            Dot(
                full_name(entry),
                figure,
                entry.record.control,
                own.value if (own := lookup.figure(entry, main)) else None,
            )
            for entry, figure in _current_first(lookup.best_first(subset))
        ]
        plots += [_plot(_title(lookup, subset), dots, f"on its own {main.name}")] if dots else []
    return plots


def condition_plots(lookup: Lookup) -> list[DotPlot]:
    """One for each system, on one scale."""
    main, plots = lookup.comparison.main, []
    for entry in lookup.comparison.ranked:
        drops = {name: lookup.figure(entry, main, DROP + name) for name in CONDITIONS if name not in SHUFFLES}
        dots = [Dot(name, figure, False) for name, figure in drops.items() if figure]
        plots += [_plot(f"{full_name(entry)}: macro F1 lost", dots, line=0, line_title="no loss")] if dots else []
    ends = [end for plot in plots for end in (plot.axis.low, plot.axis.high)]
    return [replace(plot, axis=Axis.around(ends)) for plot in plots[:ROWS]]


def cost_plots(lookup: Lookup) -> list[Scatter]:
    """One for each kind of hardware: speeds from different machines are not to be compared."""
    main, by_hardware = lookup.comparison.main, dict[str, list[Point]]()
    for entry, figure in lookup.best_first(main):
        if entry.cost and not (entry.record.control or entry.outdated):
            point = Point(full_name(entry), entry.cost.clips_per_second, figure.value)
            by_hardware.setdefault(entry.hardware, []).append(point)
    return [
        Scatter(
            f"{_title(lookup, main)} against clips a second, on {hardware}",
            points[:ROWS],
            Axis.of_powers([point.exponent for point in points[:ROWS]]),
            Axis.around([point.score for point in points[:ROWS]]),
        )
        for hardware, points in by_hardware.items()
    ]


def learning_curves(lookup: Lookup) -> dict[str, list[list[float]]]:
    return {full_name(entry): entry.curves[:MAX_CURVES] for entry in lookup.comparison.ranked if entry.curves}
