"""What an author does with finished runs: compare two, read their predictions, or drop one."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from speechtox.api.report import results_of, write_leaderboard, write_report
from speechtox.errors import InputError, some, unknown
from speechtox.results.comparison import Comparison
from speechtox.results.entries import Entry, RowKey, rows_named
from speechtox.results.subsets import Subset

PREDICTION_COLUMNS = ["system", "seed", "evaluation", "id", "truth", "label"]


@dataclass(frozen=True)
class Compared:
    """The first system's figure less the second's. The test is paired and two-sided, and corrected for nothing."""

    difference: float
    low: float  # NaN, as are `high` and `p`, if the clips form too few groups
    high: float
    p: float
    evaluation: str
    metric: str
    n: int  # the clips that both predicted


def compare(
    task: str | Path, first: str, second: str, evaluation: str | None = None, out: str | Path = "results"
) -> Compared:
    """Any two rows of a task, by default on its first evaluation."""
    results = results_of(task, out)
    comparison = Comparison(results.task(), results.records())
    subsets = {subset.name: subset for subset in (*comparison.subsets, *comparison.conditioned)}
    name = evaluation or comparison.whole[0].name
    if name not in subsets:
        raise unknown("evaluation", name, subsets)
    ours, theirs = (_one_row(comparison, system, subsets[name]) for system in (first, second))
    shared = theirs.predicted(ours.predicted(subsets[name]))
    found = comparison.difference(ours, theirs, shared) if shared else None
    if found is None:
        raise InputError(f"{first} and {second} share too few clips of {name} for its {subsets[name].metric}.")
    return Compared(*found, evaluation=name, metric=shared.metric, n=len(shared))


def _one_row(comparison: Comparison, name: str, subset: Subset) -> Entry:
    keys = rows_named(name, (entry.key for entry in comparison.entries))
    named = [entry for entry in comparison.entries if entry.key in keys]
    usable = [entry for entry in named if entry.predicted(subset)]
    if not usable:
        raise InputError(f"{name} has no predictions for {subset.name}: {named[0].why_not(subset)}.")
    if len(usable) > 1:
        raise InputError(f"{name} has several rows. Name one of: {some('@'.join(entry.key) for entry in usable)}.")
    return usable[0]


def predictions(task: str | Path, out: str | Path = "results") -> pd.DataFrame:
    """A row per system, seed, evaluation and clip: its truth, its label, a probability per class, profile and audio.

    An evaluation with other classes, such as a transfer target's, has its probabilities under their names.
    """
    results = results_of(task, out)
    comparison = Comparison(results.task(), results.records())
    tables = [
        table
        for subset in (*comparison.whole, *comparison.transfer, *comparison.conditioned)
        for entry in comparison.entries
        for table in _by_seed(entry, entry.predicted(subset))
    ]
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=PREDICTION_COLUMNS)
    last = table.columns.intersection(["profile", "audio"])
    return table[[*table.columns.drop(last), *last]]


def _by_seed(entry: Entry, subset: Subset) -> list[pd.DataFrame]:
    if not subset:
        return []
    answers, names = entry.answers[subset.source], np.array(subset.classes.names)
    columns = [f"p_{name}" if name in (*PREDICTION_COLUMNS, *RowKey._fields) else str(name) for name in names]
    tables = []
    for seed, labels, probabilities in zip(
        answers.seeds, entry.labels(subset), entry.probabilities(subset), strict=True
    ):
        values = (
            entry.key.system,
            seed,
            subset.name,
            subset.clips.ids[subset.rows],
            names[subset.targets],
            names[labels],
        )
        table = pd.DataFrame(dict(zip(PREDICTION_COLUMNS, values, strict=True)))
        table[columns] = np.nan if answers.labels_only else probabilities
        tables.append(table.assign(profile=entry.key.profile, audio=entry.key.audio))
    return tables


def forget(task: str | Path, system: str, out: str | Path = "results") -> Path:
    """Take a system's rows out of the task's tables. Returns the folder where their records are kept."""
    results = results_of(task, out)
    records = results.records()
    keys = [RowKey(record.system, record.profile, record.audio) for record in records]
    named = rows_named(system, keys)
    aside = results.forget([record for record, key in zip(records, keys, strict=True) if key in named])
    write_leaderboard(results.folder.parent, [write_report(results)])
    return aside
