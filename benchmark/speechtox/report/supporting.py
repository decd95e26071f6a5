"""The tables behind the headline."""

from collections.abc import Callable

from speechtox.report.sections import KEY, Cell, Section, audit_section, label, outdated_notes, system_name
from speechtox.results.comparison import Comparison
from speechtox.results.details import Details
from speechtox.results.entries import RowKey
from speechtox.results.figures import Figure


def supporting(comparison: Comparison, details: Details) -> list[Section]:
    primary = comparison.primary.name
    on_primary = [each for each in details.figures if each.evaluation == primary]
    sliced = [each for each in details.figures if each.evaluation.startswith(f"{comparison.primary.evaluation}/")]
    with_two_classes = {each.evaluation for each in sliced if each.metric.endswith("macro_f1")}

    def by_metric(title: str, figures: list[Figure], prefix: str = "") -> Section:
        chosen = [each for each in figures if each.metric.startswith(prefix)]
        return _pivot(comparison, title, chosen, lambda each: each.metric)

    def by_evaluation(title: str, figures: list[Figure], metric: str) -> Section:
        chosen = [each for each in figures if each.metric == metric]
        return _pivot(comparison, title, chosen, lambda each: each.evaluation)

    overall = by_metric(
        f"All metrics on {primary}", [each for each in comparison.figures if each.evaluation == primary]
    )
    if "pr_auc" in overall.header:
        overall.notes.append(
            f"pr_auc and recall_at_1pct_fpr are for the class {comparison.classes[comparison.positive]!r}."
        )
    one_class = [each for each in sliced if each.evaluation not in with_two_classes]
    sections = [
        overall,
        by_metric(f"F1 by class on {primary}", on_primary, "f1:"),
        by_evaluation("Macro F1 by slice", sliced, "macro_f1"),
        by_evaluation("Harmful against harmless, macro F1", sliced, "harm_macro_f1"),
        by_evaluation("Accuracy on slices of one class, which have no macro F1", one_class, "accuracy"),
        by_metric(f"Does it listen? Macro F1 lost on {primary} under each condition", on_primary, "drop_"),
        by_evaluation("Word error rate", details.figures, "word_error_rate"),
        _planned_tests(comparison, details),
        _cost(comparison),
        audit_section(comparison.task.audit),
    ]
    return [section for section in sections if section.rows]


def _pivot(comparison: Comparison, title: str, figures: list[Figure], column_of: Callable[[Figure], str]) -> Section:
    keys = {entry.key for entry in comparison.ranked}
    shown = [each for each in figures if each.exists and each.key in keys]
    cells = {(each.key, column_of(each)): Cell(each.value_text, each.interval_text) for each in shown}
    columns = list(dict.fromkeys(map(column_of, shown)))
    section = Section(title, [*KEY, *columns])
    for entry in comparison.ranked:
        row = [cells.get((entry.key, column), "") for column in columns]
        if any(row):
            section.rows.append([*label(entry), *row])
    return section


def _planned_tests(comparison: Comparison, details: Details) -> Section:
    names = {entry.key: system_name(entry) for entry in comparison.entries}
    section = Section("Planned paired tests", ["system", "evaluation", "metric", "value"])
    for each in details.figures:
        if "_gain_over:" in each.metric or "_p_vs:" in each.metric:
            section.rows.append(
                [names[each.key], each.evaluation, each.metric, Cell(each.value_text, each.interval_text)]
            )
    return section


def _cost(comparison: Comparison) -> Section:
    cost = comparison.cost.drop(columns=["code_version", "note"], errors="ignore")
    names = {entry.key: system_name(entry) for entry in comparison.entries}
    section = Section("Cost", list(cost.columns))
    for row in cost.to_dict("records"):
        row["system"] = names[RowKey(row["system"], row["profile"], row["audio"])]
        section.rows.append([f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row.values()])
    section.notes = [
        "train_seconds is per fit, with its search for settings and without the frozen encoders' one pass.",
        "clips_per_second is from the files to labels, encoders included, with no cache.",
        *outdated_notes(comparison.ranked),
    ]
    return section
