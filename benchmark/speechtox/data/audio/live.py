"""Sound that is in no file: arrays, and what comes down a pipe. Both become chunks of 16 kHz mono."""

import numbers
from collections.abc import Iterable, Iterator
from typing import Any

import av
import numpy as np

from speechtox.data.audio.decoding import off_the_main_thread
from speechtox.data.audio.playback import Mixer
from speechtox.errors import InputError

CHUNK_SAMPLES = 1024  # small, as each is that much delay
MAX_CHANNELS = 8
LOWEST_RATE, HIGHEST_RATE = 4000, 768_000  # Hz
# FFmpeg would otherwise listen for five seconds before it gives the first sample.
PIPE_OPTIONS = {"protocol_whitelist": "pipe", "probesize": "32768", "analyzeduration": "100000"}


def checked_rate(sample_rate: Any) -> int:
    if not (isinstance(sample_rate, numbers.Real) and LOWEST_RATE <= float(sample_rate) <= HIGHEST_RATE):
        raise InputError(f"Samples need their `sample_rate` in Hz, such as 16000, and it is {sample_rate!r}.")
    return round(float(sample_rate))


def as_mono(array: Any) -> np.ndarray:
    """Float samples from [samples] or [samples, channels], of any type of number."""
    samples = np.asarray(array)
    if samples.dtype.kind not in "iuf":
        raise InputError(f"Samples must be an array of numbers, and these are {type(array).__name__}.")
    if samples.ndim == 2 and len(samples) == 1:
        samples = samples[0]
    if samples.ndim not in (1, 2) or (samples.ndim == 2 and samples.shape[1] > MAX_CHANNELS):
        raise InputError(
            f"An array of shape {samples.shape} could be channels or clips. "
            "Give [samples] or [samples, channels], and several clips as a list."
        )
    if samples.dtype.kind != "f":
        limits = np.iinfo(samples.dtype)
        half = (limits.max - limits.min + 1) / 2
        samples = (samples - (limits.min + half)) / half
    return np.nan_to_num(samples.mean(1) if samples.ndim == 2 else samples, posinf=0, neginf=0).astype(np.float32)


def resampled(chunks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    mixer = Mixer(CHUNK_SAMPLES)
    for chunk in chunks:
        if len(chunk):
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(chunk[None]), format="flt", layout="mono")
            frame.sample_rate = rate
            yield from mixer.mixed(frame)
    yield from mixer.flushed()


def from_pcm(pieces: Iterable[Any]) -> Iterator[np.ndarray]:
    """Arrays as they are, and bytes as 16-bit mono, which may be cut in the middle of a sample."""
    left_over = b""
    for piece in pieces:
        if isinstance(piece, bytes | bytearray | memoryview):
            content = left_over + bytes(piece)
            whole = len(content) // 2
            piece, left_over = np.frombuffer(content, "<i2", whole), content[2 * whole :]
        yield as_mono(piece)


def from_standard_input() -> Iterator[np.ndarray]:
    """Any format that states its own rate and needs no seeking, such as WAV, Ogg or MP3."""
    chunks = _piped()
    while (chunk := off_the_main_thread(lambda: next(chunks, None))) is not None:
        yield chunk


def _piped() -> Iterator[np.ndarray]:
    mixer = Mixer(CHUNK_SAMPLES)
    try:
        with av.open("pipe:0", container_options=PIPE_OPTIONS) as container:
            for frame in container.decode(audio=0):
                yield from mixer.mixed(frame)
    except av.FFmpegError, IndexError:
        raise InputError(
            "Standard input is damaged or not audio. Pipe in WAV, Ogg or MP3; or 16-bit mono, with --sample-rate."
        ) from None
    yield from mixer.flushed()
