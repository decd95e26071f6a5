"""Finding speech, with Silero's voice-activity model."""

import functools
from collections.abc import Iterable, Iterator
from importlib.metadata import distribution
from typing import Any

import numpy as np

from speechtox.data.audio.samples import SAMPLE_RATE, levelled

FRAME, CONTEXT = 512, 64  # samples: the model judges 32 ms at a time, and also sees the 4 ms before
STATE_SHAPE = (1, 1, 128)
STARTS, GOES_ON = 0.5, 0.35  # probabilities of speech; the model's authors suggest both
LEAST_FRAMES = 3  # fewer are a click or a note
MARGIN_FRAMES = 6  # kept at each end of a stretch
PAUSE_FRAMES = 16  # end a stretch
LONGEST_FRAMES = 30 * SAMPLE_RATE // FRAME


@functools.cache
def _model() -> Any:
    import onnxruntime

    # The file alone: importing silero_vad would limit PyTorch to one thread, for the whole program.
    file = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(str(file), options, providers=["CPUExecutionProvider"])


class _Detector:
    """Remembers what it has heard, so that a recording may come in chunks of any size."""

    def __init__(self) -> None:
        self.state = {"h": np.zeros(STATE_SHAPE, np.float32), "c": np.zeros(STATE_SHAPE, np.float32)}
        self.pending = np.zeros(CONTEXT, np.float32)

    def judged(self, chunk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The [frames, FRAME] samples that this chunk completes, and each one's probability of speech."""
        samples = np.concatenate([self.pending, chunk], dtype=np.float32)
        count = (len(samples) - CONTEXT) // FRAME
        self.pending = samples[count * FRAME :]
        if not count:
            return np.empty((0, FRAME), np.float32), np.empty(0)
        frames = np.lib.stride_tricks.sliding_window_view(samples, CONTEXT + FRAME)[::FRAME].copy()
        speech, self.state["h"], self.state["c"] = _model().run(
            ["speech_probs", "hn", "cn"], {"input": frames} | self.state
        )
        return frames[:, CONTEXT:], speech.ravel()


def speech_by_frame(samples: np.ndarray) -> np.ndarray:
    """Whatever the samples' gain."""
    return _Detector().judged(levelled(samples) / np.float32(32768))[1]


def has_speech(samples: np.ndarray) -> bool:
    return bool((speech_by_frame(samples) > STARTS).sum() >= LEAST_FRAMES)


def stretches(chunks: Iterable[np.ndarray]) -> Iterator[tuple[float, np.ndarray]]:
    """(start in seconds, samples) of each stretch of speech, as soon as it has ended. Holds at most 30 s."""
    detector, stretch = _Detector(), _Stretch()
    for chunk in chunks:
        for start in range(0, len(chunk), SAMPLE_RATE):
            for frame, speech in zip(*detector.judged(chunk[start : start + SAMPLE_RATE]), strict=True):
                yield from stretch.extended(frame, speech)
    yield from stretch.given_up(len(stretch.frames))


class _Stretch:
    def __init__(self) -> None:
        self.first = 0  # the number of its first frame
        self.frames: list[np.ndarray] = []
        self.speech: list[float] = []
        self.quiet: int | None = None  # frames since the last speech; None until there has been some

    def extended(self, frame: np.ndarray, speech: float) -> Iterator[tuple[float, np.ndarray]]:
        self.frames.append(frame)
        self.speech.append(speech)
        if speech > (STARTS if self.quiet is None else GOES_ON):
            self.quiet = 0
        elif self.quiet is not None:
            self.quiet += 1
        if self.quiet is None:
            yield from self.given_up(max(len(self.frames) - MARGIN_FRAMES, 0))
        elif self.quiet >= PAUSE_FRAMES:
            self.quiet = None
            yield from self.given_up(len(self.frames) - PAUSE_FRAMES + MARGIN_FRAMES)
        elif len(self.frames) >= LONGEST_FRAMES:  # nobody pauses, so cut where speech is least likely
            half = LONGEST_FRAMES // 2
            yield from self.given_up(half + int(np.argmin(self.speech[half:])))

    def given_up(self, count: int) -> Iterator[tuple[float, np.ndarray]]:
        """Lets go of its first frames, and gives them if they hold speech."""
        frames, speech, start = self.frames[:count], self.speech[:count], self.first * FRAME / SAMPLE_RATE
        self.frames, self.speech, self.first = self.frames[count:], self.speech[count:], self.first + count
        if sum(each > STARTS for each in speech) >= LEAST_FRAMES:
            yield start, np.concatenate(frames)
