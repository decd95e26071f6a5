"""The rows in a file of each table format. Every cell stays the text that was typed."""

import csv
import datetime
import functools
import io
import json
import math
import re
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xxhash

from speechtox.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".json", ".ndjson", ".parquet")
SEPARATORS = ",\t;|"
MAX_ROWS = 1_000_000
MAX_BYTES = 500 * 2**20
UNCLOSED_QUOTE = "\0unclosed quote"  # the one cell of a row that cannot be split

Row = tuple[int, list[str]]  # the row's number as the user's editor shows it, and its cells


def readings(content: bytes, name: str) -> dict[str, Iterator[Row]]:
    """The ways in which the file might hold a table: one for each sheet of a workbook, or for each separator."""
    suffix = Path(name).suffix.lower()
    if suffix == ".xlsx":
        return _sheets(content, name)
    if suffix == ".parquet":
        return {name: _parquet_rows(content, name)}
    text = _decode(content, name)
    if suffix in (".jsonl", ".json", ".ndjson"):
        return {name: _json_rows(text, name)}
    return {separator: _delimited_rows(text, separator, name) for separator in SEPARATORS}


def check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_BYTES // 2**20} MB for a table. Split it.")


def check_rows(count: int, name: str) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{name} is over the limit of {MAX_ROWS:,} rows. Split it.")


def _decode(content: bytes, name: str) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{name}, row {line}: this is not UTF-8 text. Excel's plain 'CSV' is Windows-1252 and its 'Unicode Text' "
            "is UTF-16; neither is read. Save it as 'CSV UTF-8' or .xlsx."
        ) from None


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
            cells = [UNCLOSED_QUOTE]
        yield line, cells
        line = reader.line_num + 1


def _quotes_are_text(text: str) -> bool:
    """Tab-separated files are often written with no quoting: then a quote does not close, or seems to span rows."""
    openings = re.finditer(r"""(?<![^\t\r\n])"(?:((?:[^"]|"")*+)" *(?![^\t\r\n]))?""", text)
    return any(cell[1] is None or ("\t" in cell[1] and "\n" in cell[1]) for cell in openings)


def _cell_text(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list):
        return ", ".join(map(_cell_text, value))
    if isinstance(value, dict) and "path" in value:  # a recording, as Hugging Face's datasets store one
        return _embedded_file(value["bytes"]) if isinstance(value.get("bytes"), bytes) else value["path"] or ""
    return str(value).encode(errors="replace").decode()  # JSON can hold half of a surrogate pair


@functools.cache
def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="speechtox-")  # removed when Python ends


def _embedded_file(content: bytes) -> str:
    path = Path(_scratch_folder().name, xxhash.xxh3_64_hexdigest(content))
    path.write_bytes(content)
    return str(path)


def _sheets(content: bytes, name: str) -> dict[str, Iterator[Row]]:
    import openpyxl

    try:
        check_size(name, sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist()))
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except zipfile.BadZipFile, KeyError, ValueError, OSError:
        raise InputError(f"{name} is not an Excel workbook. Save it again as .xlsx or .csv.") from None

    def text(cell: Any) -> str:
        # Excel takes a typed 1:30 for hours and minutes, where its author most likely meant minutes and seconds.
        if isinstance(cell.value, datetime.time | datetime.timedelta) and "s" not in cell.number_format.lower():
            return f"{cell.value} ({cell.number_format})"
        return _cell_text(cell.value)

    def rows(sheet: Any) -> Iterator[Row]:
        sheet.reset_dimensions()  # some programs store a wrong extent, which would cut the table short
        for number, cells in enumerate(sheet.iter_rows(), 1):
            yield number, [text(cell) for cell in cells]

    return {sheet.title: rows(sheet) for sheet in book.worksheets}


def _json_rows(text: str, name: str) -> Iterator[Row]:
    objects = {}
    for number, fields in _json_values(text, name):
        if not isinstance(fields, dict):
            raise InputError(f"{name}, row {number}: this is not a JSON object. Give an object for each clip.")
        objects[number] = fields
        check_rows(len(objects), name)
    keys = list(dict.fromkeys(key for fields in objects.values() for key in fields))
    yield 0, keys
    for number, fields in objects.items():
        yield number, [_cell_text(fields.get(key)) for key in keys]


def _json_values(text: str, name: str) -> Iterator[tuple[int, Any]]:
    """The items of one array, or a value from each line, with their numbers."""
    is_array = text.lstrip().startswith("[")
    for number, part in enumerate([text] if is_array else io.StringIO(text, newline=None), 1):
        if not part.strip():
            continue
        try:
            value = json.loads(part)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{name}, row {number + error.lineno - 1 if is_array else number}: this is not a JSON object "
                f"({error.msg}). Give an array of objects, or one object on each line."
            ) from None
        yield from enumerate(value, 1) if is_array else [(number, value)]


def _parquet_rows(content: bytes, name: str) -> Iterator[Row]:
    import pyarrow
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(io.BytesIO(content))
        check_rows(file.metadata.num_rows, name)
        check_size(name, sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups)))
        columns = file.read().to_pydict()
    except pyarrow.ArrowException, OSError:
        raise InputError(f"{name} is damaged or not Parquet. Save it again.") from None
    # Hugging Face's datasets store a class as its number, and the classes' names apart.
    described = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    for heading, feature in described.get("info", {}).get("features", {}).items():
        if isinstance(feature, dict) and "names" in feature and heading in columns:
            names = dict(enumerate(feature["names"]))
            columns[heading] = [names.get(number) for number in columns[heading]]
    yield 0, list(columns)
    for number, values in enumerate(zip(*columns.values(), strict=True), 1):
        yield number, [_cell_text(value) for value in values]
