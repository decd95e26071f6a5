"""Cutting a long recording into segments at its pauses, without holding it in memory."""

from collections.abc import Iterator

import numpy as np

from speechtox.data.audio import SAMPLE_RATE

WHOLE_SECONDS = 30  # a recording up to this long stays in one piece
SHORTEST_SECONDS, LONGEST_SECONDS = 10, 20
PAUSE_SAMPLES = SAMPLE_RATE // 5


def quietest(samples: np.ndarray) -> int:
    """The middle of the quietest fifth of a second."""
    pauses = samples[: len(samples) // PAUSE_SAMPLES * PAUSE_SAMPLES].reshape(-1, PAUSE_SAMPLES)
    return int(np.square(pauses).sum(1).argmin()) * PAUSE_SAMPLES + PAUSE_SAMPLES // 2


def segments(chunks: Iterator[np.ndarray]) -> Iterator[tuple[float, np.ndarray]]:
    """(seconds from the first sample, samples), which together are the whole recording."""
    pending, offset = np.empty(0, np.float32), 0
    for chunk in chunks:
        pending = np.concatenate([pending, chunk])
        while len(pending) > WHOLE_SECONDS * SAMPLE_RATE:
            window = pending[SHORTEST_SECONDS * SAMPLE_RATE : LONGEST_SECONDS * SAMPLE_RATE]
            cut = SHORTEST_SECONDS * SAMPLE_RATE + quietest(window)
            yield offset / SAMPLE_RATE, pending[:cut]
            pending, offset = pending[cut:], offset + cut
    yield offset / SAMPLE_RATE, pending
