"""Decoding each clip once. A recording is named by a digest of its samples, which keys all later features."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xxhash

from speechtox.data.audio.decoding import SAMPLE_RATE, decode
from speechtox.errors import InputError
from speechtox.runtime.cache import Shelf
from speechtox.runtime.console import progress
from speechtox.runtime.files import digest
from speechtox.runtime.version import source_digest

TYPICAL_CLIP_BYTES = 3 * SAMPLE_RATE * 2  # three seconds: a low guess, made before any length is known


class Recordings:
    def __init__(self) -> None:
        self.samples = Shelf("waveforms")
        self.known_files = Shelf("decoded-files", source_digest("data/audio.py"))

    def remember(self, samples: np.ndarray) -> dict[str, Any]:
        """Store a clip's samples, and return its columns."""
        name = xxhash.xxh3_128_hexdigest(samples.tobytes())
        self.samples.put(name, samples)
        return {"recording": name, "seconds": len(samples) / SAMPLE_RATE, "silent": not samples.any()}

    def waveform(self, clip: Any) -> np.ndarray:
        """int16 samples for a row of the clips table; decoded again if the cache lost them."""
        samples = self.samples.get(clip.recording)
        if samples is None:
            samples = decode(clip.audio, clip.start, clip.end, clamp=True)
            if self.remember(samples)["recording"] != clip.recording:
                raise InputError(f"{clip.audio} changed while it was in use. Run the command again.")
        return samples

    def attach(self, clips: pd.DataFrame, clamp: bool = False) -> tuple[pd.DataFrame, dict[int, str]]:
        """Add `recording`, `seconds` and `silent`. Also returns what is wrong with each unreadable row."""
        spans = {row.Index: (row.audio, row.start, row.end, clamp) for row in clips[clips.audio != ""].itertuples()}
        keys = {index: _file_key(*span) for index, span in spans.items()}
        found = {index: facts for index, key in keys.items() if (facts := self.known_files.get_json(key))}
        problems = {}

        def read(index: int) -> None:
            try:
                found[index] = self.known_files.get_json(keys[index]) or self.remember(decode(*spans[index]))
                self.known_files.put_json(keys[index], found[index])
            except InputError as error:
                problems[index] = f"{error}."

        if new := [index for index in spans if index not in found]:
            self.samples.require_space(len(new) * TYPICAL_CLIP_BYTES)
            pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
            try:
                with self.samples.lock(), progress("decoding audio", len(new)) as advance:
                    for _ in pool.map(read, new):
                        advance(1)
            finally:
                pool.shutdown(cancel_futures=True)
        rows = [found.get(index, NO_RECORDING) for index in clips.index]
        columns = {name: [row[name] for row in rows] for name in NO_RECORDING}
        return clips.assign(**columns), dict(sorted(problems.items()))


NO_RECORDING = {"recording": "", "seconds": 0.0, "silent": False}


def _file_key(path: str, start: float, end: float, clamp: bool) -> str:
    try:
        stat = Path(path).stat()
    except (OSError, ValueError):
        return digest(path)
    return digest(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, start, end, clamp)
