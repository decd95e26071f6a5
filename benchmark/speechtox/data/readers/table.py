"""A user's own table of clips."""

import math
import re
import unicodedata
from pathlib import Path

import pandas as pd

from speechtox.data.card import Card
from speechtox.data.tables import heading_key, read_table

COLUMNS = {
    "id": ("id", "clipid", "uttid", "utteranceid"),
    "audio": ("audio", "audiopath", "audiofile", "path", "filepath", "file", "filename", "wav", "recording"),
    "text": ("transcript", "text", "transcription", "sentence"),
    "label": ("label", "class", "classlabel", "classlabelshort"),
    "split": ("split",),
    "group": ("group", "groupid"),
    "start": ("start", "starttime", "startseconds", "starts"),
    "end": ("end", "endtime", "endseconds", "ends"),
    "source": ("source",),
}


def read(card: Card, data: Path | None) -> pd.DataFrame:
    named = [*card.breakdowns, *card.harm_within]
    named += [column for evaluation in card.evaluations.values() for column in (*evaluation.where, evaluation.labels)]
    return read_clips(Path(card.table), data, labelled=True, extra=[name for name in named if name != "seen"])


def read_clips(path: Path, data: Path | None, labelled: bool, extra: list[str] | None = None) -> pd.DataFrame:
    """Audio paths count from `data`, or else from the table's folder. A time that is no number becomes -inf."""
    columns = {name: (heading_key(name),) for name in extra or []} | COLUMNS
    clips = read_table(path, columns, [["audio", "text"], ["label"]] if labelled else [["audio", "text"]])
    if "id" not in clips:
        rows = "row" + clips.origin.str.rpartition(" ")[2]
        by_file = "audio" in clips and clips.audio.is_unique and (clips.audio != "").all()
        clips["id"] = clips.audio.str.replace("\\", "/") if by_file else rows
    if "audio" in clips:
        folder = (data or path.parent).absolute()
        clips["audio"] = [cell and str(folder / cell.replace("\\", "/")) for cell in clips.audio]
    for edge in {"start", "end"}.intersection(clips):
        clips[edge] = clips[edge].map(seconds).astype(float)
    return clips


def seconds(cell: str) -> float:
    """12.5, 12,5, 1:02.5 or 0:01:02.5. `1,250` could be either of two numbers, so it is neither."""
    if not cell:
        return math.nan
    cell = unicodedata.normalize("NFKC", cell)
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        return -math.inf
    try:
        parts = [float(part) for part in cell.replace(",", ".").split(":")]
    except ValueError:
        return -math.inf
    total = sum(part * 60**place for place, part in enumerate(reversed(parts)))
    return total if math.isfinite(total) else -math.inf
