"""Finding a dataset's files in a user's folder, and reading those that are as published."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from speechtox.data.card import Card
from speechtox.data.readers.download import downloaded
from speechtox.data.text import MEDIA_SUFFIXES
from speechtox.errors import InputError


def files_under(data: Path | None) -> list[Path]:
    walk = os.walk(data.absolute(), followlinks=True) if data else []
    return sorted(Path(folder, name) for folder, _, names in walk for name in names if not name.startswith((".", "~")))


def media_among(files: list[Path]) -> list[Path]:
    """Of two formats, the better comes later, and so wins in a mapping by name."""
    media = [file for file in files if file.suffix.lower() in MEDIA_SUFFIXES]
    return sorted(media, key=lambda file: -MEDIA_SUFFIXES.index(file.suffix.lower()))


def found_or_downloaded(card: Card, files: list[Path], name: str) -> Path:
    return next((file for file in files if file.name == name), None) or downloaded(card) / name


def published_rows(path: Path, columns: Sequence[str], **options: Any) -> pd.DataFrame:
    """Those columns as text, and each row's `origin`. `options` go to `pandas.read_csv`."""
    try:
        rows = pd.read_csv(path, dtype=str, keep_default_na=False, usecols=list(columns), **options)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is not the dataset's file as published ({error}). Download it again.") from None
    first = 1 if "names" in options else 2
    return rows.assign(origin=[f"{path}, row {number + first}" for number in range(len(rows))])
