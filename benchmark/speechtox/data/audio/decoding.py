"""Any audio or video file, or a span of one, as 16 kHz mono."""

import _thread
import math
import queue
import threading
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np

from speechtox.data.audio.playback import Playback, opened
from speechtox.data.audio.samples import LOUDNESS, SAMPLE_RATE, levelled
from speechtox.data.audio.segments import segments
from speechtox.errors import InputError

VERSION = 1  # of this file, playback.py and samples.py: raise it when a file would give other samples
MAX_CLIP_SECONDS = 3 * 3600
SEGMENT_SECONDS = 300  # the most that a system hears at once
MIN_CLIP_SECONDS = 0.05  # two frames of every front end
END_SLACK_SECONDS = 0.5  # how far a span's end may pass the last sample
CHUNKS_AT_ONCE = 20


def decode(path: str, start: float = math.nan, end: float = math.nan, clamp: bool = False) -> np.ndarray:
    """One clip as levelled int16 samples, in one piece."""
    return np.concatenate(list(decode_segments(path, start, end, clamp)))


def decode_segments(
    path: str, start: float = math.nan, end: float = math.nan, clamp: bool = False, loudness: float = LOUDNESS
) -> Iterator[np.ndarray]:
    """One clip as levelled int16 samples, in segments of at most SEGMENT_SECONDS."""
    too_long = InputError(
        f"{path} is over the limit of {MAX_CLIP_SECONDS / 3600:g} hours for a clip. Give shorter spans"
    )
    seconds = 0.0
    for segment in segments(stream(path, start, end, clamp), SEGMENT_SECONDS):
        if not seconds and len(segment) > SEGMENT_SECONDS * SAMPLE_RATE / 3:  # only then is it worth a second look
            stated = np.fmin(end, off_the_main_thread(lambda: _stated_seconds(path))) - np.nan_to_num(start)
            if stated > MAX_CLIP_SECONDS + END_SLACK_SECONDS:
                raise too_long
        seconds += len(segment) / SAMPLE_RATE
        if seconds > MAX_CLIP_SECONDS + END_SLACK_SECONDS:
            raise too_long
        yield levelled(segment, loudness)


def _stated_seconds(path: str) -> float:
    with opened(Path(path)) as container:
        return (container.duration or 0) / av.time_base


def stream(path: str, start: float = math.nan, end: float = math.nan, clamp: bool = False) -> Iterator[np.ndarray]:
    """The samples from `start` to `end` seconds (NaN: the file's own), in chunks of float32.

    `clamp` lets the span run past the file's end.
    """
    count, begin = 0, 0 if math.isnan(start) else start
    span_chunks = _span(path, begin, end)
    while chunks := off_the_main_thread(lambda: list(islice(span_chunks, CHUNKS_AT_ONCE))):
        count += sum(map(len, chunks))
        yield from chunks
    starts_too_late = begin > 0 and count == 0
    ends_too_late = not clamp and end - begin > count / SAMPLE_RATE + END_SLACK_SECONDS
    if starts_too_late or ends_too_late:
        span = f"{begin:g} s onwards" if math.isnan(end) else f"{begin:g}–{end:g} s"
        raise InputError(f"the span {span} runs past the end of {path}. Correct start and end (seconds)")
    if count < MIN_CLIP_SECONDS * SAMPLE_RATE:
        raise InputError(f"{path} gives under {MIN_CLIP_SECONDS} s of sound. Give a longer clip")


def has_sound(path: Path) -> bool:
    """Whether FFmpeg finds a sound track in the file, whatever it is called."""

    def probe() -> bool:
        try:
            with opened(path) as container:
                return bool(container.streams.audio)
        except av.FFmpegError:
            return False

    return off_the_main_thread(probe)


def off_the_main_thread[T](work: Callable[[], T]) -> T:
    """PyAV loses a KeyboardInterrupt that is raised inside it, and Python raises those in the main thread alone."""
    if threading.current_thread() is not threading.main_thread():
        return work()
    outcome: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def report() -> None:
        try:
            outcome.put(work())
        except BaseException as error:
            outcome.put(error)

    # Not a Thread or a Future: an interrupt in their Python code can leave a lock broken.
    _thread.start_new_thread(report, ())
    result = outcome.get()
    if isinstance(result, BaseException):
        raise result
    return result


def _span(path: str, start: float, end: float) -> Iterator[np.ndarray]:
    if not Path(path).is_file():
        raise InputError(f"{path} does not exist. Correct the path")
    if Path(path).stat().st_size == 0:
        raise InputError(f"{path} is empty. Copy the recording again")
    first = round(start * SAMPLE_RATE)
    last = math.inf if math.isnan(end) else round(end * SAMPLE_RATE)
    try:
        with opened(Path(path)) as container:
            for position, chunk in Playback(path, container).chunks(first / SAMPLE_RATE):
                if position >= last:
                    return
                yield chunk[max(first - position, 0) : int(min(last - position, len(chunk)))]
    except av.FFmpegError as error:
        raise InputError(f"{path} is damaged or not audio ({error.strerror}). Export the recording again") from None
