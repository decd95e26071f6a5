"""CSV that a spreadsheet or a terminal shows as text."""

import re
from typing import Any

import pandas as pd

from speechtox.errors import printable

FORMULA = re.compile(r"\s*[=+@-](?![\d.]+$)|\t")


def defused(cell: Any) -> Any:
    """Text that looks like a formula gets a leading apostrophe."""
    if not isinstance(cell, str):
        return cell
    return f"'{printable(cell)}" if FORMULA.match(cell) else printable(cell)


def undefused(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell


def spreadsheet_safe_csv(table: pd.DataFrame, header: bool = True) -> str:
    return table.map(defused).rename(columns=defused).to_csv(index=False, header=header, lineterminator="\n")
