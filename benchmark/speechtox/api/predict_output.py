"""The rows that `predict` gives, and where it may write them: to a new file, or one that it wrote before."""

import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from speechtox.data.tables.formats import TABLE_SUFFIXES
from speechtox.data.tables.writing import spreadsheet_safe_csv
from speechtox.data.text import MEDIA_SUFFIXES
from speechtox.errors import InputError
from speechtox.runtime.files import write_atomic

OPTIONAL_COLUMNS = ("start", "end", "transcript", "evidence", "note", "error")
SAMPLED_ROWS = 1000
DECIMALS = 6

Row = dict[str, Any]


def as_table(rows: list[Row]) -> pd.DataFrame:
    """Without the optional columns that no row fills."""
    return _used(pd.DataFrame(rows))


def _used(table: pd.DataFrame) -> pd.DataFrame:
    unused = [name for name in OPTIONAL_COLUMNS if name in table and (table[name].isna() | (table[name] == "")).all()]
    return table.drop(columns=unused)


def write_rows(groups: Iterable[list[Row]], output: Path | None, group_size: int) -> list[str]:
    """As CSV, each group as it comes, to the file or to standard output. Returns the rows' errors.

    A first group of less than `group_size` is the whole result. Otherwise any optional column may yet be needed,
    and only a file can lose the unused ones at the end.
    """
    errors: list[str] = []
    with ExitStack() as stack:
        file: TextIO | None = None
        for rows in groups:
            is_whole = file is None and len(rows) < group_size
            table = (as_table(rows) if is_whole else pd.DataFrame(rows)).round(DECIMALS)
            text = spreadsheet_safe_csv(table, header=file is None)
            if file is None and output:  # earlier predictions stay until there are new ones
                write_atomic(output, text)
                file = stack.enter_context(output.open("a", encoding="utf-8", newline=""))
            else:
                file = file or sys.stdout
                file.write(text)
                file.flush()
            errors += [row["error"] for row in rows if row.get("error")]
    if output and file:
        _drop_unused_columns(output)
    return errors


def _drop_unused_columns(file: Path) -> None:
    table = pd.read_csv(file, dtype=str, keep_default_na=False)
    write_atomic(file, _used(table).to_csv(index=False, lineterminator="\n"))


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
    except ValueError, KeyError:
        return False
    totals = probabilities.dropna(how="all").sum(axis=1)  # a row with an error has none
    has_our_columns = list(rows.columns[:2]) == ["id", "label"] and probabilities.shape[1] > 1
    return has_our_columns and bool(((totals - 1).abs() < 0.05).all())
