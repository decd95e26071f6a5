"""A user's own table of clips."""

import math
import os
import posixpath
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from speechtox.data.card import Card
from speechtox.data.readers.base import Reader
from speechtox.data.tables.reading import Columns, NoHeaderError, Table, heading_key, read_table
from speechtox.errors import InputError, nearest, some


def _with_units(*names: str) -> str:
    units = ("", "s", "sec", "secs", "seconds", "ms")
    return " ".join(name + middle + unit for name in names for middle in ("", "time") for unit in units)


COLUMNS: Columns = {
    "id": ("id", "clipid uttid utteranceid"),
    "audio": ("audio", "audiopath audiofile audiofilepath path filepath file filename wav recording"),
    "transcript": ("transcript", "text transcription sentence"),
    "label": ("label", "class classlabel classlabelshort", "labels"),
    "split": ("split", "subset partition"),
    "group": ("group", "groupid", "speakerid", "speaker"),
    "start": ("start", _with_units("start", "begin"), _with_units("offset")),
    "end": ("end", _with_units("end", "stop")),
    "duration": ("duration", _with_units("duration")),
    "source": ("source",),
}
CONTENT = ["audio", "transcript"]
UNCLEAR_TIME = -math.inf


class TableReader(Reader):
    def __init__(self, fixed_order: bool = False, recordings_may_be_damaged: bool = False) -> None:
        self.fixed_order, self.recordings_may_be_damaged = fixed_order, recordings_may_be_damaged

    def read(self, card: Card, data: Path | None) -> pd.DataFrame:
        path = Path(card.table)
        table = labelled_table(path, card)
        clips = clips_of(table, data or path.parent)
        self.notes.append(table.description(path.name))
        self.unused_columns.extend(table.unused)
        return clips.assign(id=_shareable(clips.id))


def labelled_table(path: Path, card: Card) -> Table:
    columns = _columns_for(card)
    try:
        table = read_table(path, columns, [CONTENT, ["label"]])
    except NoHeaderError as no_header:
        try:
            table = read_table(path, dict(columns) | {"any": _known_headings(columns)}, [["any"]])
        except InputError:
            raise no_header from None
        _check_renamed(path, card, table)
        if "label" in table.headings or not table.unused:
            raise InputError(f"{no_header} A card's `columns` can name them instead.") from None
        raise InputError(_one_task_per_column(path, table)) from None
    _check_renamed(path, card, table)
    return table


def _known_headings(columns: Columns) -> list[str]:
    return [key for ranks in (*COLUMNS.values(), *columns.values()) for rank in ranks for key in rank.split()]


def _columns_for(card: Card) -> Columns:
    """The usual headings, but for those that the card gives another use, and the other columns that it names."""
    renamed = {column: [heading_key(heading)] if heading else [] for column, heading in card.columns.items()}
    taken = {key for keys in renamed.values() for key in keys}
    columns: dict[str, Sequence[str]] = {}
    for column, ranks in COLUMNS.items():
        columns[column] = [" ".join(key for key in rank.split() if key not in taken) for rank in ranks]
    if set(COLUMNS["split"][1].split()).intersection(map(heading_key, card.named_columns)):
        columns["split"] = columns["split"][:1]  # a `subset` to select or break down by is no split
    others = {name: [heading_key(name)] for name in card.named_columns if name not in ("seen", "text")}
    return others | columns | renamed


def _check_renamed(path: Path, card: Card, table: Table) -> None:
    for column, heading in card.columns.items():
        if heading and column not in table.headings:
            hint = nearest(heading, [*table.unused, *table.headings.values()])
            raise InputError(f"{path} has no column {heading!r}, which the card names as its {column}. {hint}")


def _one_task_per_column(path: Path, table: Table) -> str:
    example = min(table.unused, key=lambda heading: len(table.unused[heading]) or math.inf)
    return (
        f"{path} has no `label` column; it has {some(table.unused)}. A task has one label for each clip, so with a "
        f"column per label, run one task per label. Save this as {example}.yaml beside the table, and bench that:\n"
        f"  table: {path.name}\n  columns: {{label: {example}}}"
    )


def clips_of(table: Table, folder: Path) -> pd.DataFrame:
    """Audio paths count from the folder."""
    clips = table.rows.rename(columns={"transcript": "text"})
    if "id" not in clips:
        by_file = "audio" in clips and clips.audio.is_unique and (clips.audio != "").all()
        clips["id"] = clips.audio.str.replace("\\", "/") if by_file else "row" + clips.origin.str.rpartition(" ")[2]
    if "audio" in clips:
        home = folder.absolute()
        clips["audio"] = [cell and _as_on_disk(home, cell.replace("\\", "/")) for cell in clips.audio]
    if "duration" in clips and ("start" not in clips or "end" in clips):  # then it only repeats what is known
        table.unused[table.headings.pop("duration")] = set()
        del clips["duration"]
    for column in {"start", "end", "duration"}.intersection(clips):
        unit = 0.001 if heading_key(table.headings[column]).endswith("ms") else 1
        clips[column] = clips[column].map(seconds).astype(float) * unit
    if "duration" in clips:
        clips["end"] = clips.start.fillna(0) + clips.duration
    return clips


def _as_on_disk(folder: Path, name: str) -> str:
    """macOS stores an é in a file's name as two code points, and most other programs write it as one."""
    if not name.isascii():
        for spelling in (name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)):
            if os.path.exists(folder / spelling):  # noqa: PTH110  # Path.exists raises on a name that is too long
                return str(folder / spelling)
    return str(folder / name)


def _shareable(ids: pd.Series) -> pd.Series:
    """Ids go into records and public pages, so those that are absolute paths lose the folders that they share."""
    is_path = ids.str.match(r"/|[A-Za-z]:[/\\]|\\\\")
    if not is_path.any():
        return ids
    paths = ["/" + path.replace("\\", "/").lstrip("/") for path in ids[is_path]]
    shared = posixpath.commonpath([posixpath.dirname(path) for path in paths])
    return ids.mask(is_path, pd.Series([posixpath.relpath(path, shared) for path in paths], ids.index[is_path]))


def seconds(cell: str) -> float:
    """12.5, 12,5, 1:02.5 or 0:01:02.5. `1,250` could be either of two numbers, and a timecode's frames have no rate."""
    if not cell:
        return math.nan
    cell = unicodedata.normalize("NFKC", cell)
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        return UNCLEAR_TIME
    if ":" in cell and not re.fullmatch(r"\d+(:[0-5]?\d){1,2}([.,]\d+)?", cell):
        return UNCLEAR_TIME
    try:
        parts = [float(part) for part in cell.replace(",", ".").split(":")]
    except ValueError:
        return UNCLEAR_TIME
    total = sum(part * 60**place for place, part in enumerate(reversed(parts)))
    return total if math.isfinite(total) else UNCLEAR_TIME
