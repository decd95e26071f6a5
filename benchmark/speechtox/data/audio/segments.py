"""Cutting a long recording into segments at its pauses, without holding it in memory."""

from collections.abc import Iterable, Iterator

import numpy as np

from speechtox.data.audio.samples import SAMPLE_RATE

PAUSE_SAMPLES = SAMPLE_RATE // 5


def quietest(samples: np.ndarray) -> int:
    """The middle of the quietest fifth of a second."""
    pauses = samples[: len(samples) // PAUSE_SAMPLES * PAUSE_SAMPLES].reshape(-1, PAUSE_SAMPLES)
    return int(np.square(pauses).sum(1).argmin()) * PAUSE_SAMPLES + PAUSE_SAMPLES // 2


def segments(chunks: Iterable[np.ndarray], seconds: int) -> Iterator[np.ndarray]:
    """Together they are the whole recording. Each lasts at most `seconds`, and a third of that unless it is alone."""
    pending: list[np.ndarray] = []
    count, third = 0, seconds * SAMPLE_RATE // 3
    for chunk in chunks:
        pending.append(chunk)
        count += len(chunk)
        while count > seconds * SAMPLE_RATE:
            samples = np.concatenate(pending)
            cut = third + quietest(samples[third : 2 * third])
            yield samples[:cut]
            pending, count = [samples[cut:]], count - cut
    yield np.concatenate(pending)
