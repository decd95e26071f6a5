"""The file that `predict` may write to: a new one, or one that it wrote before."""

import os
from pathlib import Path

import pandas as pd

from speechtox.api.predict import OPTIONAL_COLUMNS
from speechtox.data.tables.formats import TABLE_SUFFIXES
from speechtox.data.text import MEDIA_SUFFIXES
from speechtox.errors import InputError

SAMPLED_ROWS = 1000


def require_free(output: Path, inputs: list[str]) -> None:
    if os.path.realpath(output) in map(os.path.realpath, inputs):
        raise InputError(f"--output {output} is one of the inputs. Name a new file.")
    if output.suffix.lower() in {*TABLE_SUFFIXES, *MEDIA_SUFFIXES} - {".csv"}:
        raise InputError(f"--output {output} would be CSV under another name. Name a .csv file.")
    if output.exists() and not (output.is_file() and _holds_predictions(output)):
        raise InputError(f"--output {output} exists, and is not a file of predictions. Name a new file.")


def _holds_predictions(file: Path) -> bool:
    """An id, a label, then probabilities that add up to 1. An empty file has nothing to lose."""
    if file.stat().st_size == 0:
        return True
    try:
        rows = pd.read_csv(file, nrows=SAMPLED_ROWS)
        probabilities = rows.drop(columns=["id", "label", *rows.columns.intersection(OPTIONAL_COLUMNS)]).astype(float)
    except (ValueError, KeyError):
        return False
    totals = probabilities.dropna(how="all").sum(axis=1)  # a row with an error has none
    has_our_columns = list(rows.columns[:2]) == ["id", "label"] and probabilities.shape[1] > 1
    return has_our_columns and bool(((totals - 1).abs() < 0.05).all())
