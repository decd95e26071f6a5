"""What `predict` was given, as a request per clip."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from speechtox.data import checks
from speechtox.data.audio.folders import contents_of
from speechtox.data.readers.table import COLUMNS, CONTENT, clips_of
from speechtox.data.tables.formats import TABLE_SUFFIXES
from speechtox.data.tables.reading import read_table
from speechtox.data.text import MEDIA_SUFFIXES, plain
from speechtox.errors import InputError, printable
from speechtox.runtime.console import say

READ_COLUMNS = {name: COLUMNS[name] for name in ("id", "audio", "transcript", "start", "end", "duration")}
PAIRS_IN_SENTENCES = re.compile(r"(?i)\b(\d+/\d+|and/or|s?he/s?he|s/he|hi[ms]/her|her/hi[ms]|w/o?)(?!\S*/)")
MAX_WORDS_IN_A_PATH = 5


@dataclass(frozen=True)
class Request:
    id: str
    text: str = ""
    audio: str = ""
    start: float = math.nan
    end: float = math.nan
    origin: str = ""  # a table's file and row, for messages
    error: str = ""
    samples: np.ndarray | None = None  # in place of a file; at 16 kHz

    @property
    def has_audio(self) -> bool:
        return bool(self.audio) or self.samples is not None


def requests_for(given: Sequence[Any], texts: Iterable[str], transcript: str | None) -> list[Request]:
    inputs = [each for item in given for each in (item if _is_a_list(item) else [item])]
    for item in inputs:
        if not isinstance(item, str | Path):
            raise InputError(
                f"predict takes sentences and paths, not {type(item).__name__}. "
                "For a table's column, an array or bytes, use classify(texts=..., audio=...)."
            )
    texts = [texts] if isinstance(texts, str) else texts
    requests: list[Request] = []
    for number, item in enumerate(inputs, 1):
        try:
            requests += _expanded(item, number)
        except InputError as error:
            requests.append(Request(printable(str(item)), error=str(error)))
    requests += [_sentence(text, number) for number, text in enumerate(texts, len(inputs) + 1)]
    if not requests:
        raise InputError("Give at least one sentence, recording, folder or table.")
    if transcript is None:
        return requests
    if len(requests) != 1 or not (requests[0].audio or requests[0].error):
        raise InputError("A transcript goes with exactly one recording. For several, give a table.")
    return [replace(requests[0], text=clean_text(transcript))]


def _is_a_list(item: Any) -> bool:
    """Iterating over a table or a mapping would give its headings."""
    return isinstance(item, Iterable) and not isinstance(item, str | bytes | Mapping | pd.DataFrame)


def clean_text(text: str) -> str:
    return plain(text.encode(errors="replace").decode())


def _sentence(text: str, number: int) -> Request:
    return Request(f"text{number}", text=clean_text(text))


def _recording(path: str | Path) -> Request:
    return Request(printable(str(path)), audio=str(path))


def _expanded(item: str | Path, number: int) -> list[Request]:
    path = Path(item)
    # Path.exists raises on a long sentence.
    exists = item == "." or (str(item).strip(". ") != "" and os.path.exists(item))  # noqa: PTH110
    if not exists:
        if isinstance(item, Path) or _looks_like_a_path(item):
            raise InputError(f"{item} does not exist. Correct the path or, if it is a sentence, give it with --text.")
        return [_sentence(item, number)]
    if path.is_dir():
        contents = contents_of(path)
        if contents.note:
            say(f"{path}: {contents.note}")
        if not contents.recordings:
            raise InputError(f"{path} holds no audio or video files. Check the folder.")
        return [_recording(file) for file in contents.recordings]
    if path.suffix.lower() not in TABLE_SUFFIXES:
        return [_recording(item)]
    table = read_table(path, READ_COLUMNS, [CONTENT])
    clips = checks.completed(clips_of(table, path.parent), path.name)
    say(table.description(path.name))
    return [Request(clip.id, clip.text, clip.audio, clip.start, clip.end, clip.origin) for clip in clips.itertuples()]


def _looks_like_a_path(text: str) -> bool:
    """A mistyped path must not be classified as if it were a sentence."""
    if Path(text).suffix.lower() in (*TABLE_SUFFIXES, *MEDIA_SUFFIXES, ".txt"):
        return True
    if re.fullmatch(r"[\w-]+\.[a-z][a-z0-9]{1,3}|[\w.~:-]*[/\\]\S*", PAIRS_IN_SENTENCES.sub("", text)):
        return True
    has_separator = re.search(r"\w[/\\]\w|^\.{0,2}[/\\]\w", PAIRS_IN_SENTENCES.sub("", text))
    has_punctuation = re.search(r"[,!?]|\.$|://", text)
    return bool(has_separator) and not has_punctuation and len(text.split()) <= MAX_WORDS_IN_A_PATH
