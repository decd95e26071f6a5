"""`score`: anyone's predictions, scored and ranked among ours."""

from pathlib import Path

import numpy as np

from speechtox.api.outside import Keep, keep_as_row
from speechtox.data.loading import load_task
from speechtox.data.task import AnswerKey, Task
from speechtox.engine.outdated import outdated_rows
from speechtox.errors import InputError, some
from speechtox.report.ranking import ranking
from speechtox.report.sections import Section
from speechtox.results import metrics
from speechtox.results.comparison import Comparison
from speechtox.results.figures import Figure
from speechtox.results.folder import Results
from speechtox.results.records import TaskRecord
from speechtox.results.statistics import Bootstrap, interval
from speechtox.results.submission import read_predictions, require_readable
from speechtox.runtime.console import say

YOURS = "your predictions"


def score(
    task: str | Path,
    file: str | Path,
    data: str | Path | None = None,
    *,
    keep: str | None = None,
    out: str | Path = "results",
) -> dict[str, dict[str, float]]:
    """{evaluation: {metric: value}} for each evaluation whose clips the file covers.

    With `keep`, the predictions become a row of that name in the task's tables under `out`.
    """
    kept = Keep(keep, Path(out).expanduser(), data) if keep else None
    figures = scored(task_to_score(task, data, Path(file)), Path(file), kept)
    return {name: {figure.metric: figure.value for figure in each} for name, each in figures.items()}


def task_to_score(task: str | Path, data: str | Path | None, file: Path) -> Task:
    require_readable(file)  # first, as a large task takes long to read
    return load_task(task, data, read_audio=False)


def scored(task: Task, file: Path, keep: Keep | None = None) -> dict[str, list[Figure]]:
    """By evaluation."""
    predicted = read_predictions(task, file)
    if task.clips.id.str.fullmatch(r"row\d+").all():
        say(
            f"{task.card.name} has no id column, so its ids are row numbers: if the table was sorted or edited since "
            "these predictions were made, the score is wrong. Add an id column."
        )
    figures = {name: _figures(task, name, key, predicted) for name, key in _covered(task, file, predicted).items()}
    if keep:
        keep_as_row(task, predicted, {task.evaluations[name].protocol for name in figures}, keep)
    return figures


def _figures(task: Task, name: str, key: AnswerKey, predicted: np.ndarray) -> list[Figure]:
    bootstrap = Bootstrap(task.clips.cluster.to_numpy()[key.rows])
    truth, said, harmless = key.targets, predicted[key.rows], task.harmless_index
    if task.evaluations[name].protocol == "binary":
        truth, said, harmless = (truth != harmless).astype(int), (said != harmless).astype(int), 0
    counts = bootstrap.confusions(truth, said, len(task.classes))
    draws = metrics.of_evaluation(task.evaluations[name].metric, counts, harmless)
    if list(draws) == ["accuracy"]:
        say(f"Every clip of {name} is {task.classes[key.targets[0]]!r}, so it has an accuracy and no macro F1.")
    estimates = {metric: interval(each, bootstrap.groups) for metric, each in draws.items()}
    return [Figure(YOURS, "", "", name, metric, *each, len(key.rows)) for metric, each in estimates.items()]


def _covered(task: Task, file: Path, predicted: np.ndarray) -> dict[str, AnswerKey]:
    """The evaluations that the file has every clip of. Raises InputError if it has only some of one."""
    # A file cannot show how it was cross-validated, so folds count only where the task has no held-out split.
    official = [name for name, evaluation in task.evaluations.items() if evaluation.protocol in ("official", "binary")]
    keys = {name: task.answer_key(task.evaluations[name]) for name in official or task.evaluations}
    covered = {name: key for name, key in keys.items() if (predicted[key.rows] >= 0).all()}
    left_over = predicted >= 0
    for key in covered.values():
        left_over[key.rows] = False
    nearest = max(keys, key=lambda name: (left_over[keys[name].rows].sum(), len(keys[name].rows)))
    rows = keys[nearest].rows
    if left_over[rows].any():
        missing = task.clips.id.iloc[rows[predicted[rows] < 0]]
        raise InputError(f"{file}: {len(missing)} ids of {nearest} are missing: {some(missing)}. Add a row for each.")
    unscored = some(task.clips.id[left_over], 5)
    if not covered:
        raise InputError(f"{file}: no evaluation with an answer key has these ids: {unscored}. Give held-out clips.")
    if unscored:
        say(f"Not scored, as no held-out evaluation has them: {left_over.sum()} rows ({unscored}).")
    if not official:
        say("The task has no held-out split. The score holds only if no clip was predicted by a model trained on it.")
    return covered


def rankings(task: Task, figures: dict[str, list[Figure]], out: Path) -> list[Section]:
    """For each evaluation, the file among the published figures and our runs in `out`, or else in `out/reference`."""
    comparison = _our_runs(task, out)
    sections = []
    for name, yours in figures.items():
        same_key = comparison and _same_answers(task, comparison.task, name)
        if comparison and not same_key:
            say(f"Our runs were scored on other answers for {name}, so they are not ranked. Run the bench again.")
        sections.append(ranking(task, name, yours, comparison if same_key else None))
    return sections


def _our_runs(task: Task, out: Path) -> Comparison | None:
    for results in (Results(out / task.card.name), Results(out / "reference" / task.card.name)):
        if not results.task_file.exists():
            continue
        stored = results.task()
        if set(stored.ids) != set(task.clips.id) or stored.labelling not in ("", task.labelling):
            say(f"The runs in {results.folder} were made on other clips or labels, so they are not ranked.")
            continue
        records = results.records()
        return Comparison(stored, records, outdated_rows(records, stored.language))
    return None


def _same_answers(task: Task, stored: TaskRecord, name: str) -> bool:
    if name not in stored.evaluations:
        return False
    now, then = task.answer_key(task.evaluations[name]), stored.evaluations[name]
    ids = task.clips.id.tolist()
    answers_now = {ids[row]: task.classes[target] for row, target in zip(now.rows, now.targets, strict=True)}
    answers_then = {
        stored.ids[row]: stored.classes[target] for row, target in zip(then.rows, then.targets, strict=True)
    }
    return answers_now == answers_then
