"""Decoding each clip once. A recording is named by a digest of its samples, which keys all later features."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xxhash

from speechtox.data.audio import decoding
from speechtox.data.audio.samples import SAMPLE_RATE
from speechtox.errors import InputError
from speechtox.runtime.cache import Shelf
from speechtox.runtime.console import progress
from speechtox.runtime.files import digest

TYPICAL_CLIP_BYTES = 3 * SAMPLE_RATE * 2  # three seconds: a low guess, made before any length is known
MAX_THREADS = 8
NO_RECORDING = {"recording": "", "seconds": 0.0, "silent": False}


class Span(NamedTuple):
    path: str
    start: float  # seconds, or NaN for the file's own
    end: float


# Where each recording came from, should the cache lose it. Kept here because no system may be given a path.
_origins: dict[str, Span] = {}


def note_origins(clips: pd.DataFrame) -> None:
    from_files = clips[(clips.audio != "") & (clips.recording != "")]
    _origins.update(
        zip(from_files.recording, map(Span, from_files.audio, from_files.start, from_files.end), strict=True)
    )


class Recordings:
    def __init__(self) -> None:
        self.samples = Shelf("waveforms")
        self.known_files = Shelf("decoded-files", decoding.VERSION)

    def remember(self, samples: np.ndarray) -> dict[str, Any]:
        """Store a clip's samples, and return its columns."""
        name = xxhash.xxh3_128_hexdigest(samples.tobytes())
        self.samples.put(name, samples)
        return {"recording": name, "seconds": len(samples) / SAMPLE_RATE, "silent": not samples.any()}

    def waveform(self, recording: str) -> np.ndarray:
        """int16 samples; decoded again if the cache lost them."""
        if not recording:
            raise InputError("this clip has no recording. A system that needs one declares `listens = True`")
        samples = self.samples.get(recording)
        if samples is not None:
            return samples
        if recording not in _origins:
            raise InputError("a recording left the cache while it was in use. Run the command again.")
        samples = decoding.decode(*_origins[recording], clamp=True)
        if self.remember(samples)["recording"] != recording:
            raise InputError(f"{_origins[recording].path} changed while it was in use. Run the command again.")
        return samples

    def attach(self, clips: pd.DataFrame, clamp: bool = False) -> tuple[pd.DataFrame, dict[int, str]]:
        """Add `recording`, `seconds` and `silent`. Also returns what is wrong with each unreadable row."""
        spans = {row.Index: Span(row.audio, row.start, row.end) for row in clips[clips.audio != ""].itertuples()}
        keys = {index: _file_key(span, clamp) for index, span in spans.items()}
        found = {index: self.known_files.get_json(key) for index, key in keys.items()}
        problems = {}

        def read(index: int) -> None:
            found[index] = self.known_files.get_json(keys[index])  # another process may have got there first
            try:
                found[index] = found[index] or self.remember(decoding.decode(*spans[index], clamp))
                self.known_files.put_json(keys[index], found[index])
            except InputError as error:
                problems[index] = f"{error}."

        new = [index for index in spans if not found[index]]
        if new:
            self.samples.require_space(len(new) * TYPICAL_CLIP_BYTES)
            pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS))
            try:
                with self.samples.lock(), progress("decoding audio", len(new)) as advance:
                    for _ in pool.map(read, new):
                        advance(1)
            finally:
                pool.shutdown(cancel_futures=True)
        rows = [found.get(index) or NO_RECORDING for index in clips.index]
        attached = clips.assign(**{name: [row[name] for row in rows] for name in NO_RECORDING})
        note_origins(attached)
        return attached, dict(sorted(problems.items()))


def _file_key(span: Span, clamp: bool) -> str:
    try:
        stat = Path(span.path).stat()
    except (OSError, ValueError):
        return digest(span.path)
    return digest(*span, clamp, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
