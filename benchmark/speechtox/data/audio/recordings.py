"""Decoding each clip once. A recording is named by a digest of its samples, which keys all later features."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xxhash

from speechtox.data.audio import decoding
from speechtox.data.audio.samples import LOUDNESS, SAMPLE_RATE
from speechtox.errors import InputError
from speechtox.runtime.cache import Shelf
from speechtox.runtime.console import progress
from speechtox.runtime.files import digest

TYPICAL_CLIP_BYTES = 3 * SAMPLE_RATE * 2  # three seconds: a low guess, made before any length is known
MAX_THREADS = 8
NO_RECORDING = {"recording": "", "seconds": 0.0, "silent": False}
SEGMENTED = "-segments"  # ends the name of a recording that is a list of others

Columns = dict[str, Any]  # a clip's values for those of NO_RECORDING


class Span(NamedTuple):
    path: str
    start: float  # seconds, or NaN for the file's own
    end: float


# Where each recording came from, should the cache lose it. Kept here because no system may be given a path.
_origins: dict[str, Span] = {}


def note_origins(clips: pd.DataFrame) -> None:
    from_files = clips[(clips.audio != "") & (clips.recording != "")]
    spans = map(Span, from_files.audio, from_files.start, from_files.end, strict=True)
    _origins.update(zip(from_files.recording, spans, strict=True))


class Recordings:
    def __init__(self) -> None:
        self.samples = Shelf("waveforms")
        self.known_files = Shelf("decoded-files", decoding.VERSION)

    def remember(self, samples: np.ndarray) -> Columns:
        """Store a clip's samples, and return its columns."""
        name = xxhash.xxh3_128_hexdigest(samples.tobytes())
        self.samples.put(name, samples)
        return {"recording": name, "seconds": len(samples) / SAMPLE_RATE, "silent": not samples.any()}

    def joined(self, segments: list[Columns]) -> Columns:
        """The columns of the clip that these make up."""
        if len(segments) == 1:
            return segments[0]
        name = digest([each["recording"] for each in segments]) + SEGMENTED
        self.known_files.put_json(name, segments)
        seconds, silent = sum(each["seconds"] for each in segments), all(each["silent"] for each in segments)
        return {"recording": name, "seconds": seconds, "silent": silent}

    def read(self, span: Span, clamp: bool = False, loudness: float = LOUDNESS) -> Columns:
        return self.joined([self.remember(each) for each in decoding.decode_segments(*span, clamp, loudness)])

    def segments(self, recording: str, seconds: float) -> list[Columns]:
        """`recording` and `seconds` of each segment: for most clips, its own."""
        if not recording.endswith(SEGMENTED):
            return [{"recording": recording, "seconds": seconds}]
        if self.known_files.get_json(recording) is None:
            self._read_again(recording)
        found = self.known_files.get_json(recording)
        if recording in _origins:
            _origins.update({each["recording"]: _origins[recording] for each in found})
        return [{"recording": each["recording"], "seconds": each["seconds"]} for each in found]

    def waveform(self, recording: str) -> np.ndarray:
        """int16 samples of a segment, or of a clip that has only one; decoded again if the cache lost them."""
        if not recording:
            raise InputError("this clip has no recording. A system that needs one declares `listens = True`")
        while (samples := self.samples.get(recording)) is None:
            self._read_again(recording)
        return samples

    def _read_again(self, recording: str) -> None:
        if recording not in _origins:
            raise InputError("a recording left the cache while it was in use. Run the command again.")
        whole = self.read(_origins[recording], clamp=True)
        segments = self.segments(whole["recording"], whole["seconds"])
        if recording not in (each["recording"] for each in (whole, *segments)):
            raise InputError(f"{_origins[recording].path} changed while it was in use. Run the command again.")

    def altered(self, clips: pd.DataFrame, shelf: Shelf, alter: Callable[[np.ndarray], np.ndarray]) -> pd.DataFrame:
        """The clips with `alter` applied to each segment's samples. `shelf` notes what became of each."""

        def columns(recording: str) -> Columns:
            known = shelf.get_json(recording)
            if known is None or known["recording"] not in self.samples:
                known = self.remember(alter(self.waveform(recording)))
                shelf.put_json(recording, known)
            return dict(known)

        rows = [
            self.joined([columns(each["recording"]) for each in self.segments(recording, seconds)])
            if recording
            else NO_RECORDING
            for recording, seconds in zip(clips.recording, clips.seconds, strict=True)
        ]
        return clips.assign(**{name: [row[name] for row in rows] for name in ("recording", "seconds")})

    def attach(self, clips: pd.DataFrame, clamp: bool = False) -> tuple[pd.DataFrame, dict[int, str]]:
        """Add `recording`, `seconds` and `silent`. Also returns what is wrong with each unreadable row."""
        spans = {row.Index: Span(row.audio, row.start, row.end) for row in clips[clips.audio != ""].itertuples()}
        keys = {index: _file_key(span, clamp) for index, span in spans.items()}
        found = {index: self.known_files.get_json(key) for index, key in keys.items()}
        problems = {}

        def read(index: int) -> None:
            found[index] = self.known_files.get_json(keys[index])  # another process may have got there first
            try:
                found[index] = found[index] or self.read(spans[index], clamp)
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
    except OSError, ValueError:
        return digest(span.path)
    return digest(*span, clamp, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
