"""The tables behind the headline, by the question that they answer."""

from collections.abc import Callable
from dataclasses import dataclass

from speechtox.data.conditions import CONDITIONS, SHUFFLES
from speechtox.report.headline import did_not_run, notes_on_data, scores_table
from speechtox.report.lookup import Lookup
from speechtox.report.sections import (
    KEY,
    Cell,
    Section,
    audit_section,
    class_titles,
    full_name,
    label,
    metric_title,
    p_text,
    signed,
)
from speechtox.results.details import BEHIND_BEST, DROP, GAIN_OVER, P_AGAINST, P_AGAINST_BEST
from speechtox.results.figures import Figure
from speechtox.results.subsets import Subset

LOWER_IS_BETTER_TITLES = ("calibration error", "false-positive rate")


@dataclass(frozen=True)
class Supporting:
    scores: list[Section]
    certainty: list[Section]
    failures: list[Section]
    robustness: list[Section]
    cost: list[Section]
    data: list[Section]

    def in_order(self) -> list[Section]:
        return [section for sections in vars(self).values() for section in sections]


def supporting(lookup: Lookup) -> Supporting:
    comparison, primary = lookup.comparison, lookup.comparison.primary
    with_audio = [subset for subset in comparison.with_audio if subset not in comparison.leading]
    word_errors = [each for each in lookup.details.figures if each.metric == "word_error_rate"]
    return Supporting(
        scores=_filled(
            did_not_run(lookup),
            scores_table(lookup, "On the clips that have a recording", with_audio),
            _all_metrics(lookup, primary),
            _other_papers(lookup),
        ),
        certainty=_filled(_behind_best(lookup), _planned_tests(lookup)),
        failures=_filled(
            _by_class(lookup, primary),
            *_by_slice(lookup, primary),
            _pivot(lookup, "Word error rate", word_errors, lambda each: each.evaluation),
        ),
        robustness=_filled(
            _transfer(lookup),
            *(section for subset in comparison.transfer for section in _by_slice(lookup, subset)),
            *_drops(lookup),
        ),
        cost=_filled(_cost(lookup)),
        data=[notes_on_data(lookup), audit_section(lookup.task.audit)],
    )


def _filled(*sections: Section) -> list[Section]:
    return [section for section in sections if section.rows]


def _plain(figure: Figure) -> Cell:
    return Cell(figure.value_text, figure.interval_text)


def _pivot(
    lookup: Lookup,
    title: str,
    figures: list[Figure],
    column_of: Callable[[Figure], str],
    cell_of: Callable[[Figure], Cell] = _plain,
) -> Section:
    keys = {entry.key for entry in lookup.comparison.ranked}
    shown = [each for each in figures if each.exists and each.key in keys]
    cells = {(each.key, column_of(each)): cell_of(each) for each in shown}
    columns = list(dict.fromkeys(map(column_of, shown)))
    section = Section(title, [*KEY, *columns])
    section.lower_is_better = [number for number, name in enumerate(section.header) if name in LOWER_IS_BETTER_TITLES]
    for entry in lookup.comparison.ranked:
        row = [cells.get((entry.key, column), "") for column in columns]
        if any(row):
            section.rows.append([*label(entry), *row])
    return section


def _all_metrics(lookup: Lookup, subset: Subset) -> Section:
    figures = [each for each in lookup.comparison.figures if each.evaluation == subset.name]
    section = _pivot(lookup, f"All metrics on {subset.name}", figures, lambda each: metric_title(each.metric))
    if "PR AUC" in section.header:
        positive = class_titles(lookup.task, subset)[subset.classes.positive]
        section.notes.append(f"PR AUC and the recall at 1% false positives are for the class {positive!r}.")
    elif "ROC AUC" in section.header:
        section.notes.append("ROC AUC is of harmful against harmless.")
    return section


def _other_papers(lookup: Lookup) -> Section:
    ours = {entry.key.system for entry in lookup.comparison.ranked}
    shown = {subset.evaluation for subset in lookup.comparison.leading}
    section = Section("Published figures with no run here", ["system", "evaluation", "macro F1", "source"])
    for row in lookup.task.published:
        if row.system not in ours and row.evaluation in shown:
            section.rows.append([row.system, row.evaluation, Cell(f"{row.macro_f1:.3f}"), row.source])
    return section


def _behind_best(lookup: Lookup) -> Section:
    primary = lookup.comparison.primary
    ranked = lookup.best_first(primary)
    section = Section(f"Behind the best on {primary.name}, corrected", [*KEY, "behind by", "p, corrected"])
    for entry, _ in ranked[1:]:
        gap, p = (lookup.figure(entry, primary, metric) for metric in (BEHIND_BEST, P_AGAINST_BEST))
        if gap and p:
            section.rows.append([*label(entry), signed(gap), Cell(p_text(p.value))])
    section.lower_is_better = [len(KEY)]
    section.notes = [
        f"The best was picked from {len(ranked)} rows after the fact, so interval and p are corrected for all their "
        "pairs. These decide the * in the table. An interval leaves out 0 exactly when p is at most 0.05."
    ]
    return section


def _planned_tests(lookup: Lookup) -> Section:
    names = {entry.key: full_name(entry) for entry in lookup.comparison.entries}
    figures = {(each.key, each.evaluation, each.metric): each for each in lookup.details.figures}
    section = Section("Planned comparisons, uncorrected", ["system", "against", "on", "gain in macro F1", "p"])
    for each in lookup.details.figures:
        metric, is_gain, rival = each.metric.partition(GAIN_OVER)
        if is_gain and not each.evaluation.endswith(tuple(SHUFFLES)):
            p = figures.get((each.key, each.evaluation, metric + P_AGAINST + rival))
            where = each.evaluation.replace("/", ", ", 1)
            where += "" if metric == "macro_f1" else ", harmful against harmless"
            section.rows.append([names[each.key], rival, where, signed(each), Cell(p_text(p.value)) if p else ""])
    section.notes = [
        "A recipe names its rival beforehand, so each line is one paired test with no correction. It can be "
        "significant where the corrected test is not. With many lines, expect one in twenty to be so by chance."
    ]
    return section


def _by_class(lookup: Lookup, subset: Subset) -> Section:
    titles = dict(zip((f"f1:{name}" for name in subset.classes.names), class_titles(lookup.task, subset), strict=True))
    figures = [each for each in lookup.details.figures if each.evaluation == subset.name and each.metric in titles]
    return _pivot(lookup, f"F1 by class on {subset.name}", figures, lambda each: titles[each.metric])


def _by_slice(lookup: Lookup, subset: Subset) -> list[Section]:
    """A table for each column of the data and each metric. Slices of one class have accuracy in place of macro F1."""
    start = f"{subset.evaluation}/"
    sliced = [each for each in lookup.details.figures if each.evaluation.startswith(start)]
    has_macro_f1 = {each.evaluation for each in sliced if each.metric.endswith("macro_f1")}
    tables: dict[tuple[str, str], list[Figure]] = {}
    for each in sliced:
        if each.metric.endswith("macro_f1") or (each.metric == "accuracy" and each.evaluation not in has_macro_f1):
            tables.setdefault((each.evaluation.removeprefix(start).partition("=")[0], each.metric), []).append(each)
    sections = []
    for (column, metric), figures in tables.items():
        title = f"{subset.evaluation} by {column.replace('_', ' ')}: {metric_title(metric)}"
        section = _pivot(lookup, title, figures, lambda each: each.evaluation.removeprefix(start).partition("=")[2])
        sections.append(
            _turned(section, column) if len(section.header) - len(KEY) > max(len(section.rows), 6) else section
        )
    return sections


def _turned(section: Section, heading: str) -> Section:
    """With a column per system."""
    names = [f"{name} (synthetic)" if audio == "synthetic" else str(name) for name, audio, *_ in section.rows]
    columns = list(zip(section.header, *section.rows, strict=True))[len(KEY) :]
    return Section(section.title, [heading, *names], [list(column) for column in columns])


def _transfer(lookup: Lookup) -> Section:
    wanted = {(each.name, metric) for each in lookup.comparison.transfer for metric in (each.metric, "roc_auc")}
    figures = [each for each in lookup.comparison.figures if (each.evaluation, each.metric) in wanted]
    section = _pivot(lookup, "Transfer", figures, lambda each: f"{each.evaluation} ({metric_title(each.metric)})")
    section.notes = ["ROC AUC is of harmful against harmless, and does not depend on where a system draws the line."]
    section.notes += [
        f"{each.name}: {lookup.caveat(each)}." for each in lookup.comparison.transfer if lookup.caveat(each)
    ]
    return section


def _drops(lookup: Lookup) -> list[Section]:
    sections, main = [], lookup.comparison.main
    for title, names in (("Conditions", CONDITIONS.keys() - SHUFFLES.keys()), ("Does it use both?", set(SHUFFLES))):
        tried = [name for name in CONDITIONS if name in names]
        figures = [each for name in tried for each in drops_under(lookup, name)]
        title = f"{title}{'' if title.endswith('?') else ':'} Macro F1 lost on {main.name}"
        section = _pivot(lookup, title, figures, _condition_heading, signed)
        section.lower_is_better = list(range(len(KEY), len(section.header)))
        shown = dict.fromkeys(each.metric.removeprefix(DROP) for each in figures)
        section.notes = [f"{name.replace('_', ' ')}: {CONDITIONS[name].description}." for name in shown]
        section.notes.append("Intervals are paired, on the same clips and fits, and uncorrected.")
        sections.append(section)
    return sections


def drops_under(lookup: Lookup, condition: str) -> list[Figure]:
    found = (lookup.figure(entry, lookup.comparison.main, DROP + condition) for entry in lookup.comparison.ranked)
    return [figure for figure in found if figure]


def _condition_heading(figure: Figure) -> str:
    spoken = ", synthetic speech" if "synthetic" in figure.note else ""
    return f"{figure.metric.removeprefix(DROP).replace('_', ' ')} (n={figure.n}{spoken})"


def _cost(lookup: Lookup) -> Section:
    header = [*KEY, "parameters", "seconds a fit", "clips a second", "seeds", "hardware"]
    section = Section("Cost", header, lower_is_better=[2, 3])
    for entry in lookup.comparison.ranked:
        if entry.cost:
            numbers = f"{entry.cost.parameters:,}", f"{entry.train_seconds:,.1f}", f"{entry.cost.clips_per_second:,.1f}"
            section.rows.append([*label(entry), *map(Cell, numbers), str(len(entry.seeds)), entry.hardware])
    section.notes = [
        "A fit includes its search for settings, and not the frozen encoders' one pass.",
        "Clips a second is from the files to labels, encoders included, with no cache.",
    ]
    return section
