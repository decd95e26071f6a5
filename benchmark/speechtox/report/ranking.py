"""The table that `score` prints for an evaluation."""

from speechtox.data.task import Task
from speechtox.report.sections import OUTDATED, Section, outdated_notes
from speechtox.results import metrics
from speechtox.results.comparison import Comparison
from speechtox.results.figures import PUBLISHED, Figure
from speechtox.results.records import OK
from speechtox.runtime.files import without_folders

DECIMALS = 4  # figures that agree this far share a rank


def ranking(task: Task, name: str, yours: list[Figure], comparison: Comparison | None) -> Section:
    evaluation = task.evaluations[name]
    metric = metrics.headline_for(evaluation.metric, task.answer_key(evaluation).targets)
    named = [(figure.system, figure) for figure in yours if figure.metric == metric]
    for row in task.card.published:
        if row.evaluation == name and getattr(row, metric, None) is not None:
            named.append((row.system, Figure(row.system, PUBLISHED, "", name, metric, getattr(row, metric))))
    notes = [f"Yours: {', '.join(f'{figure.metric} {figure.value:.4f}' for figure in yours)}."]
    if comparison:
        named += _our_runs(comparison, name, metric)
        notes += outdated_notes(comparison.entries)
    if evaluation.note:
        notes.append(evaluation.note)
    sign = 1 if metric in metrics.LOWER_IS_BETTER else -1
    places = [sign * round(figure.value, DECIMALS) for _, figure in named]
    section = Section(name, ["rank", "system", "profile", "audio", metric], notes=notes)
    for number in sorted(range(len(named)), key=places.__getitem__):
        system, figure = named[number]
        rank = 1 + sum(place < places[number] for place in places)
        section.rows.append([str(rank), system, figure.profile, figure.audio, figure.value_text + figure.interval_text])
    return section


def _our_runs(comparison: Comparison, name: str, metric: str) -> list[tuple[str, Figure]]:
    """Those with every clip and every seed: the others' figures are not of the same thing."""
    subsets = [each for each in comparison.whole if each.name == name]  # none, if nobody has asked for it
    return [
        (without_folders(entry.key.system) + (OUTDATED if entry.outdated else ""), figure)
        for subset in subsets
        for entry in comparison.entries
        for figure in comparison.figures_on(subset, entry, headline_only=True)
        if figure.metric == metric and figure.status == OK and figure.n == len(subset)
    ]
