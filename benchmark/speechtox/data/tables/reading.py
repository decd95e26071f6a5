"""Finding a table's header and the wanted columns in it, and saying what was left unused."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from speechtox.data.tables.formats import UNCLOSED_QUOTE, Row, check_rows, check_size, readings
from speechtox.errors import InputError, report_together, some

HEADER_SEARCH_ROWS = 30
SAMPLED_ROWS = 1000

# Our name for a column: the headings that mean it, in `heading_key` form. Words within one string rank equally.
Columns = Mapping[str, Sequence[str]]
Required = Sequence[Sequence[str]]  # a header has at least one column from each list


class NoHeaderError(InputError):
    """No row names the required columns."""


@dataclass
class Table:
    rows: pd.DataFrame  # the columns that were found, and `origin`: each row's file and number, for messages
    headings: dict[str, str]  # our name for a column: the file's
    unused: dict[str, set[str]]  # each other heading, with the values in its first rows
    sheet: str = ""
    unused_sheets: Sequence[str] = ()

    def description(self, name: str) -> str:
        used = [each if heading_key(each) == ours else f"{each} (as {ours})" for ours, each in self.headings.items()]
        sentences = [f"Columns used from {name}: {', '.join(used)}."]
        if self.unused:
            sentences.append(f"Not used: {some(self.unused, 50)}.")
        if self.sheet:
            sentences.append(f"Sheet used: {self.sheet}.")
        if self.unused_sheets:
            sentences.append(f"Sheets not used, as they have no such header: {some(self.unused_sheets)}.")
        return " ".join(sentences)


def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading).casefold())


def read_table(path: Path, columns: Columns, required: Required) -> Table:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    check_size(str(path), path.stat().st_size)
    return parse_table(path.read_bytes(), str(path), columns, required)


def parse_table(content: bytes, name: str, columns: Columns, required: Required) -> Table:
    ways = readings(content, name)
    headers = {way: _find_header(rows, columns, required) for way, rows in ways.items()}
    found = {way: header for way, header in headers.items() if header}
    if not found:
        wanted = ", and ".join(" or ".join(f"`{column}`" for column in choice) for choice in required)
        raise NoHeaderError(f"{name}: no header row was found. Add a first row that names the columns: {wanted}.")
    is_workbook = name.lower().endswith(".xlsx")
    if is_workbook and len(found) > 1:
        raise InputError(f"{name}: the sheets {', '.join(found)} each hold such a table. Keep one.")
    best = max(found, key=lambda way: len(found[way]))  # the separator that splits the header furthest
    table = _table(ways[best], found[best], name, columns)
    if is_workbook:
        table.sheet, table.unused_sheets = best, [sheet for sheet in ways if sheet != best]
    return table


def _find_header(rows: Iterator[Row], columns: Columns, required: Required) -> list[str] | None:
    choices = [{key for column in choice for rank in columns[column] for key in rank.split()} for choice in required]
    for _, cells in islice(rows, HEADER_SEARCH_ROWS):
        keys = {heading_key(cell) for cell in cells}
        if all(keys & choice for choice in choices):
            return [cell.strip() for cell in cells]
    return None


def _positions(header: list[str], name: str, columns: Columns) -> dict[str, int]:
    keys, positions = [heading_key(heading) for heading in header], {}
    for column, ranks in columns.items():
        for rank in ranks:
            matches = [position for position, key in enumerate(keys) if key in rank.split()]
            if len(matches) > 1:
                twins = " and ".join(f"`{header[position]}`" for position in matches)
                raise InputError(f"{name}: the columns {twins} could each be the {column}. Rename all but one.")
            if matches:
                positions[column] = matches[0]
                break
    return positions


def _table(rows: Iterable[Row], header: list[str], name: str, columns: Columns) -> Table:
    positions = _positions(header, name, columns)
    others: dict[int, set[str]] = {place: set() for place in range(len(header)) if place not in positions.values()}
    records: list[list[str]] = []
    problems = []
    for number, raw in rows:
        origin, cells = f"{name}, row {number}", [cell.replace("\0", "").strip() for cell in raw]
        if raw == [UNCLOSED_QUOTE]:
            problems.append(f'{origin}: a quote is opened and not closed. Close it, and write " inside a cell as "".')
        elif any(cells[len(header) :]):
            problems.append(f"{origin}: more cells than the header has. Put quotes around text that holds a separator.")
        elif any(cells):
            cells += [""] * (len(header) - len(cells))
            records.append([*(cells[position] for position in positions.values()), origin])
            check_rows(len(records), name)
            if len(records) <= SAMPLED_ROWS:
                for position, values in others.items():
                    values.add(cells[position])
    report_together(problems)
    if not records:
        raise InputError(f"{name} has a header and no rows. Add a row for each clip.")
    unused = {
        header[position] or f"column {position + 1}": values - {""}
        for position, values in others.items()
        if header[position] or values - {""}
    }
    frame = pd.DataFrame(records, columns=[*positions, "origin"], dtype=str)
    headings = {column: header[positions[column]] for column in sorted(positions, key=positions.__getitem__)}
    return Table(frame, headings, unused)
