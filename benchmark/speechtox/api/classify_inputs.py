"""What `classify` was given, as a request per clip. Anything that could be meant in two ways is refused."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from speechtox.api.predict_inputs import Request, clean_text
from speechtox.data.audio import SAMPLE_RATE, live
from speechtox.data.audio.decoding import MIN_CLIP_SECONDS
from speechtox.errors import InputError, printable


def requests_of(texts: Any, audio: Any, sample_rate: int | None, folder: Path) -> list[Request]:
    """Bytes become files in the folder."""
    if texts is None and audio is None:
        raise InputError("Give `texts`, `audio` or both.")
    sentences = _listed(texts, "texts", is_one=isinstance(texts, str))
    for number, text in enumerate(sentences):
        if not isinstance(text, str):
            raise InputError(f"texts[{number}] is {type(text).__name__}, not a string. Leave it out, or convert it.")
    if audio is None:
        return [Request(f"text{number}", clean_text(text)) for number, text in enumerate(sentences, 1)]
    is_array = hasattr(audio, "__array__") and not isinstance(audio, pd.Series | pd.DataFrame)
    clips = _listed(audio, "audio", is_one=is_array or isinstance(audio, str | os.PathLike | bytes | bytearray))
    if texts is not None and len(sentences) != len(clips):
        raise InputError(f"There are {len(sentences)} texts for {len(clips)} clips. Give one transcript for each.")
    return [
        _request(f"audio{number}", clip, clean_text(text), sample_rate, folder)
        for number, (clip, text) in enumerate(zip(clips, sentences or [""] * len(clips), strict=True), 1)
    ]


def _listed(given: Any, name: str, is_one: bool) -> list[Any]:
    if given is None:
        return []
    if is_one:
        return [given]
    if isinstance(given, pd.DataFrame | Mapping | set | bytes) or not isinstance(given, Iterable):
        raise InputError(f"`{name}` is {type(given).__name__}. Give one, or a list, such as a table's column.")
    return list(given)


def _request(name: str, clip: Any, text: str, sample_rate: int | None, folder: Path) -> Request:
    if isinstance(clip, str | os.PathLike):
        return Request(printable(str(clip)), text, audio=str(clip))
    if isinstance(clip, bytes | bytearray):
        (folder / name).write_bytes(clip)
        return Request(name, text, audio=str(folder / name))
    if not hasattr(clip, "__array__"):
        raise InputError(f"{name} is {type(clip).__name__}. Give an array of samples, a file's bytes, or a path.")
    chunks = list(live.resampled([live.as_mono(clip)], live.checked_rate(sample_rate)))
    if sum(map(len, chunks)) < MIN_CLIP_SECONDS * SAMPLE_RATE:
        return Request(name, error=f"{name} has under {MIN_CLIP_SECONDS} s of sound. Give a longer clip")
    return Request(name, text, samples=np.concatenate(chunks))
