"""Hearing a file as FFmpeg's player does: the default track, on the file's clock, mixed down, past bad packets."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from speechtox.data.audio.samples import SAMPLE_RATE
from speechtox.errors import InputError

CHUNK_SAMPLES = SAMPLE_RATE // 2  # a codec's own 20 ms frames would spend more time in Python than in decoding
SEEK_MARGIN_SECONDS = 1.0  # lossy codecs and the resampler need a run-up
JITTER_SECONDS = 0.1  # timestamps that are off by less are not a gap; FFmpeg's own resampler draws the line here too
# A longer jump is a new clock, not a pause. The first is FFmpeg's limit for broadcast formats, whose clocks do restart.
LONGEST_BROADCAST_GAP_SECONDS, LONGEST_GAP_SECONDS = 10, 3600
TELEPHONE_SUFFIXES = (".ul", ".al")  # G.711 with no header, which is 8 kHz by its standard
OPPOSED_ENERGY_RATIO = 4  # of the channels' difference to their sum
RESTARTING_CLOCK = 0x0200  # AVFMT_TS_DISCONT, among a format's flags
RESYNC_BYTES = 188  # the least that a demuxer skips before it asks to go on: a packet of MPEG-TS
UNKNOWN_RIFF_SIZE = 0x7FFF0000  # a WAV that was streamed states this much or more


class Chunk(NamedTuple):
    position: int  # of its first sample
    samples: np.ndarray


def opened(path: Path) -> InputContainer:
    options = {"protocol_whitelist": "file"}  # a playlist dressed as audio must not make FFmpeg open addresses
    if path.suffix.lower() in TELEPHONE_SUFFIXES:
        options["sample_rate"] = "8000"
    return av.open(str(path.absolute()), container_options=options)


class Playback:
    def __init__(self, path: str, container: InputContainer) -> None:
        track = container.streams.best("audio") or next(iter(container.streams.audio), None)
        if not isinstance(track, av.AudioStream):
            raise InputError(f"{path} has no sound track. Give a file with audio")
        is_bare = container.format.long_name.startswith("PCM")  # FFmpeg would assume 44.1 kHz
        if is_bare and Path(path).suffix.lower() not in TELEPHONE_SUFFIXES:
            raise InputError(f"{path} holds bare samples and states no sample rate. Save it as WAV")
        self.path, self.container, self.track = path, container, track
        self.size = Path(path).stat().st_size  # bytes
        self.tick = float(track.time_base or 1)  # seconds
        self.is_broadcast = bool(container.format.flags & RESTARTING_CLOCK)
        # Time 0 is where the file's first stream starts: sound that begins after the picture begins late.
        track_start, file_start = (track.start_time or 0) * self.tick, (container.start_time or 0) / av.time_base
        self.origin = file_start if track_start - file_start > JITTER_SECONDS else track_start
        self.latest = 0.0  # seconds, of the last packet in any stream
        self.bytes_read = 0  # up to the end of the track's last packet

    def chunks(self, start: float) -> Iterator[Chunk]:
        """From shortly before `start` seconds to the end. Raises InputError there if some of the file is missing."""
        # A broadcast's timestamps may restart. A compressed WAV is sought by its stated bit rate, which is often wrong.
        is_compressed_wav = self.container.format.name == "wav" and not self.track.name.startswith("pcm_")
        seeks = start > SEEK_MARGIN_SECONDS and not (self.is_broadcast or is_compressed_wav)
        if seeks:
            length = self.track.duration * self.tick if self.track.duration else float("inf")
            target = max(min(start, length) - SEEK_MARGIN_SECONDS, 0)  # seeking past the end fails
            self.container.seek(int((self.origin + target) / self.tick), stream=self.track)
        mixer, position = Mixer(), 0
        heard = 0.0  # seconds that the frames so far fill
        shift = 0.0  # seconds by which restarts have moved the timestamps
        longest_gap = LONGEST_BROADCAST_GAP_SECONDS if self.is_broadcast else LONGEST_GAP_SECONDS
        for frame in self._frames():
            due = heard if frame.pts is None else frame.pts * self.tick - self.origin - shift
            if seeks:  # the first frame says where we are; if it is late, the span starts in a gap
                heard, seeks = min(due, start), False
                position = round(heard * SAMPLE_RATE)
            gap = due - heard
            if gap < -JITTER_SECONDS or gap > longest_gap:
                shift += gap
            elif gap > JITTER_SECONDS:
                for samples in mixer.pause(gap):
                    yield Chunk(position, samples)
                    position += len(samples)
                heard = due
            for samples in mixer.mixed(frame):
                yield Chunk(position, samples)
                position += len(samples)
            heard += frame.samples / frame.sample_rate
        for samples in mixer.flushed():
            yield Chunk(position, samples)
        self._check_length(heard)

    def _frames(self) -> Iterator[av.AudioFrame]:
        decoded = failed = 0
        for packet in self._packets():
            try:
                frames = self.track.decode(packet)
            except av.FFmpegError:  # stray bytes, such as a tag between two joined files
                failed += 1
                continue
            decoded += len(frames)
            yield from frames
        if failed > 2 * decoded:  # the share at which FFmpeg gives up too
            raise InputError(f"{self.path} is damaged or not audio. Export the recording again")

    def _packets(self) -> Iterator[av.Packet]:
        # Other streams matter only if the track has no length of its own, to compare the file's with.
        streams: list[Any] = [self.track] if self.track.duration else list(self.container.streams)
        ticks = {each.index: float(each.time_base or 0) for each in streams}
        for _ in range(1 + self.size // RESYNC_BYTES):
            try:
                for packet in self.container.demux(streams):
                    ends = ((packet.pts or 0) + (packet.duration or 0)) * ticks.get(packet.stream_index, 0)
                    self.latest = max(self.latest, ends)
                    if packet.stream is self.track:
                        self.bytes_read = max(self.bytes_read, (packet.pos or 0) + packet.size)
                        yield packet
                return
            except av.BlockingIOError:  # the demuxer has skipped some stray bytes, and asks to be called again
                continue
            except av.InvalidDataError:  # a player stops here too; whether anything is lost shows in the length
                return

    def _check_length(self, heard: float) -> None:
        if self.container.format.name == "wav":
            self._check_riff_size(heard)
            return
        if self.track.duration:
            stated, found = self.track.duration * self.tick, heard
        else:  # the file's length is that of its longest stream
            stated, found = (self.container.duration or 0) / av.time_base, max(heard, self.latest)
        # A FLAC whose beginning was cut off on purpose keeps its old length, and its old timestamps.
        is_short = stated * 0.98 > found + JITTER_SECONDS and abs(self.latest - stated) > JITTER_SECONDS
        if is_short and not self.is_broadcast and not self._has_the_bytes_for(stated):
            raise InputError(f"{self.path} is cut short: {found:.1f} of {stated:.1f} s. Copy the recording again")

    def _has_the_bytes_for(self, seconds: float) -> bool:
        """Where a file states no length, FFmpeg estimates one from its size and bit rates. That promises nothing."""
        streams: list[Any] = [*self.container.streams.audio, *self.container.streams.video]
        codecs = [each.cctx for each in streams if not each.disposition & Disposition.attached_pic]
        rates = [codec.bit_rate or 0 if codec else 0 for codec in codecs]
        return all(rates) and seconds * sum(rates) / 8 <= self.size * 1.01

    def _check_riff_size(self, heard: float) -> None:
        """FFmpeg plays a WAV up to the end of its header's promise or of the file, and never says that they differ."""
        with Path(self.path).open("rb") as file:
            stated = 8 + int.from_bytes(file.read(8)[4:], "little")
            file.seek(stated)
            after = file.read(4096).lstrip(b"\0")
        if not 8 < stated < UNKNOWN_RIFF_SIZE:
            return
        size, slack = self.size, JITTER_SECONDS * (self.track.cctx.bit_rate or 0) / 8
        ends_in_sound = size - self.bytes_read < 8  # and not in a tag
        if stated > size + slack and ends_in_sound:
            raise InputError(f"{self.path} is cut short after {heard:.1f} s. Copy the recording again")
        if size - max(stated, self.bytes_read) > slack and not after.startswith((b"ID3", b"id3 ", b"LIST", b"APETAG")):
            raise InputError(
                f"{self.path} goes on after the {heard:.1f} s that its header states. "
                "Mend it with: ffmpeg -ignore_length 1 -i OLD.wav NEW.wav"
            )


class Mixer:
    """Frames of any rate and layout, also changing ones, as chunks of mono samples."""

    def __init__(self, chunk_samples: int = CHUNK_SAMPLES) -> None:
        self.chunk_samples = chunk_samples
        self.resampler: av.AudioResampler | None = None

    def mixed(self, frame: av.AudioFrame) -> Iterator[np.ndarray]:
        if self.resampler is not None:
            try:
                yield from map(_mono, self.resampler.resample(frame))
                return
            except ValueError:  # the frame is not like the earlier ones
                yield from self.flushed()
        # FFmpeg brings surround sound down to two channels. The last step is ours, as it would let them cancel.
        layout = "mono" if frame.layout.nb_channels == 1 else "stereo"
        self.resampler = av.AudioResampler("fltp", layout, SAMPLE_RATE, self.chunk_samples)
        yield from map(_mono, self.resampler.resample(frame))

    def pause(self, seconds: float) -> Iterator[np.ndarray]:
        yield from self.flushed()
        count = round(seconds * SAMPLE_RATE)
        for done in range(0, count, CHUNK_SAMPLES):
            yield np.zeros(min(CHUNK_SAMPLES, count - done), np.float32)

    def flushed(self) -> Iterator[np.ndarray]:
        if self.resampler is not None:
            yield from map(_mono, self.resampler.resample(None))
        self.resampler = None


def _mono(frame: av.AudioFrame) -> np.ndarray:
    channels = frame.to_ndarray()
    if len(channels) == 1:
        return channels[0]
    in_phase, opposed = channels.mean(axis=0), (channels[0] - channels[1]) / 2
    return opposed if opposed @ opposed > OPPOSED_ENERGY_RATIO * (in_phase @ in_phase) else in_phase
