"""Decoding any audio or video file to 16 kHz mono."""

import io
import math
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from speechtox.errors import InputError

SAMPLE_RATE = 16_000  # Hz
MAX_CLIP_SECONDS = 300
MIN_CLIP_SECONDS = 0.05  # two frames of every front end
SEEK_MARGIN_SECONDS = 1.0  # lossy codecs and the resampler need a run-up
END_SLACK_SECONDS = 0.5  # how far a span's end, or a header's duration, may pass the last sample
TARGET_RMS = 0.05  # of full scale


def stream(path: str, start: float = math.nan, end: float = math.nan, clamp: bool = False) -> Iterator[np.ndarray]:
    """The samples from `start` to `end` seconds (NaN: the file's own), in chunks of float32.

    `clamp` lets the span run past the file's end.
    """
    count, begin = 0, 0 if math.isnan(start) else start
    for chunk in _span(path, begin, end):
        count += len(chunk)
        yield chunk
    if (begin > 0 and count == 0) or (not clamp and end - begin > count / SAMPLE_RATE + END_SLACK_SECONDS):
        span = f"{begin:g} s onwards" if math.isnan(end) else f"{begin:g}–{end:g} s"
        raise InputError(f"the span {span} runs past the end of {path}. Correct start and end (seconds)")
    if count < MIN_CLIP_SECONDS * SAMPLE_RATE:
        raise InputError(f"{path} gives under {MIN_CLIP_SECONDS} s of sound. Give a longer clip")


def _span(path: str, start: float, end: float) -> Iterator[np.ndarray]:
    if not Path(path).is_file():
        raise InputError(f"{path} does not exist. Correct the path")
    if Path(path).stat().st_size == 0:
        raise InputError(f"{path} is empty. Copy the recording again")
    first = round(start * SAMPLE_RATE)
    last = math.inf if math.isnan(end) else round(end * SAMPLE_RATE)
    try:
        # A playlist dressed as audio must not make FFmpeg open addresses.
        with av.open(str(Path(path).absolute()), options={"protocol_whitelist": "file"}, metadata_errors="ignore") as f:
            if not f.streams.audio:
                raise InputError(f"{path} has no sound track. Give a file with audio")
            position = 0
            for position, chunk in _chunks(f, first / SAMPLE_RATE):
                if position >= last:
                    return
                yield chunk[max(first - position, 0) : int(min(last - position, len(chunk)))]
                position += len(chunk)
            if (promised := _promised_seconds(path, f)) * 0.98 > position / SAMPLE_RATE + END_SLACK_SECONDS / 5:
                raise InputError(
                    f"{path} is cut short: {position / SAMPLE_RATE:.1f} of {promised:.1f} s. Copy the recording again"
                )
    except av.FFmpegError as error:
        raise InputError(f"{path} is damaged or not audio ({error.strerror}). Export the recording again") from None


def _chunks(container: av.container.InputContainer, start: float) -> Iterator[tuple[int, np.ndarray]]:
    """(index of its first sample, samples) from shortly before `start` on."""
    track = container.streams.audio[0]
    tick = float(track.time_base or 1)
    origin = (track.start_time or 0) * tick
    position = None if start > SEEK_MARGIN_SECONDS else 0
    if position is None:
        latest = max((track.duration or math.inf) * tick - SEEK_MARGIN_SECONDS, 0)  # seeking past the end fails
        container.seek(int((origin + min(start - SEEK_MARGIN_SECONDS, latest)) / tick), stream=track)
    # Half-second chunks: a codec's own 20 ms frames would spend more time in Python than in decoding.
    resampler = av.AudioResampler("fltp", rate=SAMPLE_RATE, frame_size=SAMPLE_RATE // 2)
    for frame in _then_none(container.decode(track)):
        if position is None:
            position = round(((frame.time or 0) - origin) * SAMPLE_RATE) if frame else 0
        try:
            resampled = resampler.resample(frame)
        except ValueError:
            raise InputError(f"{container.name} changes its format midway. Export the recording again") from None
        for part in resampled:
            yield position, part.to_ndarray().mean(axis=0)
            position += part.samples


def _then_none(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame | None]:
    yield from frames
    yield None  # flushes the resampler


def _promised_seconds(path: str, container: av.container.InputContainer) -> float:
    """The length that the header states, or 0 where the format only estimates it."""
    track = container.streams.audio[0]
    with Path(path).open("rb") as file:
        head = file.read(4096)
    if container.format.name == "wav" and (data := head.find(b"data")) > 0 and track.bit_rate:
        # FFmpeg replaces a WAV's stated size with the file's, which hides truncation.
        stated = int.from_bytes(head[data + 4 : data + 8], "little")
        return stated * 8 / track.bit_rate if stated < 0x7FFF0000 else 0  # a streamed WAV states the maximum
    estimated = container.format.name in ("aac", "ac3", "amr", "mpeg", "mpegts", "asf", "avi", "flv") or (
        container.format.name == "mp3" and b"Xing" not in head and b"Info" not in head
    )
    return 0 if estimated or not track.duration else float(track.duration * (track.time_base or 0))


def decode(path: str, start: float = math.nan, end: float = math.nan, clamp: bool = False) -> np.ndarray:
    """One clip as levelled int16 samples."""
    chunks, count = [], 0
    for chunk in stream(path, start, end, clamp):
        chunks.append(chunk)
        count += len(chunk)
        if count > MAX_CLIP_SECONDS * SAMPLE_RATE:
            raise InputError(f"{path} is over the limit of {MAX_CLIP_SECONDS} s for a clip. Give shorter spans")
    return levelled(np.concatenate(chunks))


def levelled(samples: np.ndarray) -> np.ndarray:
    """int16 at one loudness, so that gain and the way channels were mixed down do not change a prediction."""
    samples = np.nan_to_num(samples, posinf=0, neginf=0).astype(np.float64)
    if not (peak := np.abs(samples).max()):
        return np.zeros(len(samples), np.int16)
    gain = min(TARGET_RMS / np.sqrt(np.mean(samples**2)), 1 / peak)
    return np.round(samples * gain * 32767).astype(np.int16)


def encode_opus(samples: np.ndarray, bit_rate: int) -> bytes:
    """int16 samples as an Ogg Opus file."""
    file = io.BytesIO()
    with av.open(file, "w", format="ogg", options={"fflags": "+bitexact"}) as container:
        track = container.add_stream("libopus", rate=SAMPLE_RATE, layout="mono", options={"compression_level": "3"})
        assert isinstance(track, av.AudioStream)
        track.bit_rate = bit_rate
        frame = av.AudioFrame.from_ndarray(samples[None], format="s16", layout="mono")
        frame.sample_rate = SAMPLE_RATE
        container.mux([*track.encode(frame), *track.encode(None)])
    return file.getvalue()
