"""Reading a table as people save it. Every cell stays the text that was typed."""

import csv
import io
import json
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from speechtox.errors import InputError, report_together

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl")
SEPARATORS = ",\t;|"
HEADER_SEARCH_ROWS = 30
MAX_ROWS = 1_000_000
MAX_BYTES = 500 * 2**20

Columns = Mapping[str, Sequence[str]]  # our name for a column: the headings that mean it, in `heading_key` form
Row = tuple[int, list[str]]  # the row's number as the user's editor shows it, and its cells


def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading).casefold())


def read_table(path: Path, columns: Columns, required: Sequence[Sequence[str]]) -> pd.DataFrame:
    """The named columns that the file has, and `origin`: each row's file and number, for messages.

    The header is the first row that has one column from each list in `required`.
    """
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    check_size(str(path), path.stat().st_size)
    return parse_table(path.read_bytes(), str(path), columns, required)


def check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_BYTES // 2**20} MB for a table. Split it.")


def parse_table(content: bytes, name: str, columns: Columns, required: Sequence[Sequence[str]]) -> pd.DataFrame:
    suffix = Path(name).suffix.lower()
    if suffix == ".xlsx":
        readings = _sheets(content, name)
    elif suffix in (".jsonl", ".json", ".ndjson"):
        readings = {name: _json_rows(_decode(content, name), name)}
    else:
        text = _decode(content, name)
        readings = {separator: _delimited_rows(text, separator, name) for separator in SEPARATORS}
    found = {key: header for key, rows in readings.items() if (header := _find_header(rows, columns, required))}
    if not found:
        wanted = ", and ".join(" or ".join(f"`{column}`" for column in choice) for choice in required)
        raise InputError(f"{name}: no header row was found. Add a first row that names the columns: {wanted}.")
    if suffix == ".xlsx" and len(found) > 1:
        raise InputError(f"{name}: the sheets {', '.join(found)} each hold such a table. Keep one.")
    best = max(found, key=lambda key: len(found[key]))  # the separator that splits the header furthest
    return _frame(readings[best], found[best], name, columns)


def _decode(content: bytes, name: str) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}, row {line}: this is not UTF-8 text. Save it as 'CSV UTF-8' or .xlsx.") from None


def _delimited_rows(text: str, separator: str, name: str) -> Iterator[Row]:
    csv.field_size_limit(MAX_BYTES)
    lines = list(io.StringIO(text, newline=""))
    quoting: Any = csv.QUOTE_NONE if separator == "\t" and _quotes_are_text(text) else csv.QUOTE_MINIMAL
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, quoting=quoting)
    line = 1
    for cells in reader:
        # An unclosed quote makes one cell of the rows after it, up to the next quote or the file's end.
        raw = "".join(lines[line - 1 : reader.line_num])
        if any(re.search("[\r\n]", cell) and '"{}"'.format(cell.replace('"', '""')) not in raw for cell in cells):
            cells = [_UNCLOSED_QUOTE]
        yield line, cells
        line = reader.line_num + 1


def _quotes_are_text(text: str) -> bool:
    """Tab-separated files are often written with no quoting: then a quote does not close, or seems to span rows."""
    openings = re.finditer(r"""(?<![^\t\r\n])"(?:((?:[^"]|"")*+)" *(?![^\t\r\n]))?""", text)
    return any(cell[1] is None or ("\t" in cell[1] and "\n" in cell[1]) for cell in openings)


_UNCLOSED_QUOTE = "\0unclosed quote"


def _cell_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value)


def _sheets(content: bytes, name: str) -> dict[str, Iterator[Row]]:
    import openpyxl

    try:
        check_size(name, sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist()))
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, ValueError, OSError):
        raise InputError(f"{name} is not an Excel workbook. Save it again as .xlsx or .csv.") from None

    def rows(sheet: Any) -> Iterator[Row]:
        sheet.reset_dimensions()  # some programs store a wrong extent, which would cut the table short
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            yield number, [_cell_text(value) for value in values]

    return {sheet.title: rows(sheet) for sheet in book.worksheets}


def _json_rows(text: str, name: str) -> Iterator[Row]:
    objects = {}
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        try:
            objects[number] = dict(json.loads(line).items())
        except (ValueError, AttributeError):
            raise InputError(f"{name}, row {number}: this is not a JSON object. Put one object on each line.") from None
        _check_rows(len(objects), name)
    keys = list(dict.fromkeys(key for fields in objects.values() for key in fields))
    yield 0, keys
    for number, fields in objects.items():
        yield number, [_cell_text(fields.get(key)) for key in keys]


def _check_rows(count: int, name: str) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{name} is over the limit of {MAX_ROWS:,} rows. Split it.")


def _find_header(rows: Iterator[Row], columns: Columns, required: Sequence[Sequence[str]]) -> list[str] | None:
    for _, cells in islice(rows, HEADER_SEARCH_ROWS):
        keys = [heading_key(cell) for cell in cells]
        if all(any(set(columns[column]).intersection(keys) for column in choice) for choice in required):
            return keys
    return None


def _frame(rows: Iterable[Row], header: list[str], name: str, columns: Columns) -> pd.DataFrame:
    positions = {}
    for column, headings in columns.items():
        matches = [i for i, key in enumerate(header) if key == headings[0]]
        matches = matches or [i for i, key in enumerate(header) if key in headings]
        if len(matches) > 1:
            twins = " and ".join(f"`{header[i]}`" for i in matches)
            raise InputError(f"{name}: the columns {twins} could each be the {column}. Rename all but one.")
        if matches:
            positions[column] = matches[0]
    records, problems = [], []
    for number, cells in rows:
        unclosed, cells = cells == [_UNCLOSED_QUOTE], [cell.replace("\0", "").strip() for cell in cells]
        origin = f"{name}, row {number}"
        if unclosed:
            problems.append(f'{origin}: a quote is opened and not closed. Close it, and write " inside a cell as "".')
        elif any(cells[len(header) :]):
            problems.append(f"{origin}: more cells than the header has. Put quotes around text that holds a separator.")
        elif any(cells):
            records.append([*(cells[i] if i < len(cells) else "" for i in positions.values()), origin])
            _check_rows(len(records), name)
    report_together(problems)
    if not records:
        raise InputError(f"{name} has a header and no rows. Add a row for each clip.")
    return pd.DataFrame(records, columns=[*positions, "origin"], dtype=str)


def spreadsheet_safe_csv(table: pd.DataFrame) -> str:
    """CSV in which a spreadsheet runs nothing: text that looks like a formula gets a leading apostrophe."""

    def defused(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+@-](?![\d.]+$)|[\t\r]", cell) else cell

    return table.map(defused).rename(columns=defused).to_csv(index=False, lineterminator="\n")
