"""Keeping an outside file of predictions as a row of the tables."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from speechtox.data.splits import predicted_rows
from speechtox.data.task import Task
from speechtox.errors import InputError
from speechtox.recipe import builtin_recipes
from speechtox.results.folder import Results
from speechtox.results.records import OK, OUTSIDE_PROFILE, FitResult, Record
from speechtox.runtime.console import say
from speechtox.runtime.files import digest, without_folders


@dataclass(frozen=True)
class Keep:
    name: str
    out: Path
    data: str | Path | None


def keep_as_row(task: Task, predicted: np.ndarray, protocols: set[str], keep: Keep) -> None:
    """`predicted` has a class index per clip, or -1. An earlier row of that name is set aside."""
    from speechtox.api.report import write_leaderboard, write_report

    if keep.name in builtin_recipes():
        raise InputError(f"{keep.name} is a built-in system. Keep these predictions under another name.")
    results = Results(keep.out / task.card.name)
    results.require_ours([Path(task.card.table)])
    results.write(_as_record(task, predicted, protocols, keep, results))  # and freed: the report reads it again
    write_leaderboard(keep.out, [write_report(results)])
    say(f"Kept as the row {without_folders(keep.name)} in {results.folder}.")


def _as_record(task: Task, predicted: np.ndarray, protocols: set[str], keep: Keep, results: Results) -> Record:
    from speechtox.engine.transcripts import transcribed_task

    if not results.task_file.exists():  # read as a bench would, so that one finds the same data here
        results.open_task(transcribed_task(task.card, keep.data))
    stored = results.task()
    if set(stored.ids) != set(task.clips.id) or stored.labelling not in ("", task.labelling):
        raise InputError(f"The runs in {results.folder} were made on other clips or labels. Give another --out.")
    fits = {protocol: [_as_fit(task, predicted, protocol, stored.classes)] for protocol in sorted(protocols)}
    return Record(
        system=without_folders(keep.name),
        profile=OUTSIDE_PROFILE,
        audio="none",
        seed=0,
        status=OK,
        setup=digest([(fit.ids, fit.probabilities) for (fit,) in fits.values()])[:16],
        data=stored.data,
        description="Predictions that were made elsewhere",
        control=False,
        outside_labels=False,
        compare_with=None,
        labels_only=True,
        recipe={},
        revisions={},
        code_version="",
        protocols=fits,
    )


def _as_fit(task: Task, predicted: np.ndarray, protocol: str, classes: list[str]) -> FitResult:
    """`classes` are in the order of the results folder."""
    rows = np.intersect1d(predicted_rows(task.clips, protocol), np.flatnonzero(predicted >= 0))
    labels = np.array(task.classes)[predicted[rows], None]
    is_chosen = (labels == task.harmless) == [True, False] if protocol == "binary" else labels == classes
    return FitResult(
        name=protocol,
        train_clips=0,
        train_seconds=0,
        settings={},
        history=[],
        ids=task.clips.id.iloc[rows].tolist(),
        probabilities=is_chosen.astype(float).tolist(),
        conditions={},
        diagnostics={},
        cost=None,
    )
