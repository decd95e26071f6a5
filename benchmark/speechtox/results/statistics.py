"""Uncertainty, from a bootstrap that resamples groups of clips. Index 0 of every array of draws is the data itself."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

DRAWS = 1000
LEVEL = 0.95
MIN_GROUPS = 5  # resamples of fewer are too alike to give an interval or a test


class Bootstrap:
    """One set of resamples for a set of clips. Systems that share it are compared pair by pair."""

    def __init__(self, groups: np.ndarray, draws: int = DRAWS, seed: int = 0) -> None:
        names, self.group_of = np.unique(groups, return_inverse=True)
        random, count = np.random.default_rng(seed), len(names)
        self.counts = np.ones((count, draws + 1), np.float32)  # [groups, draws]: how often each is drawn
        for draw in range(1, draws + 1):
            self.counts[:, draw] = np.bincount(random.integers(count, size=count), minlength=count)

    @property
    def groups(self) -> int:
        return len(self.counts)

    def totals(self, cells: np.ndarray, size: int, values: np.ndarray | None = None) -> np.ndarray:
        """[draws, size]: in each resample, the sum of `values` (1 by default) over the clips in each cell."""
        values = np.ones(len(cells)) if values is None else values
        by_group = sparse.csr_array((values.astype(np.float32), (cells, self.group_of)), (size, len(self.counts)))
        return (by_group @ self.counts).T.astype(float)

    def confusions(self, targets: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
        return self.totals(targets * classes + predicted, classes**2).reshape(-1, classes, classes)


class Estimate(NamedTuple):
    value: float
    low: float = math.nan
    high: float = math.nan


def interval(draws: np.ndarray, groups: int = MIN_GROUPS) -> Estimate:
    """The value, and the percentile interval around it."""
    resampled = draws[1:][np.isfinite(draws[1:])]
    value = float(draws[0])
    if groups < MIN_GROUPS or not len(resampled):
        return Estimate(value)
    low, high = np.quantile(resampled, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    # Resampling inflates a figure such as the calibration error, so its percentiles can both lie above it.
    return Estimate(value, float(np.minimum(low, value)), float(np.maximum(high, value)))


def p_against_best(scores: np.ndarray, groups: int) -> np.ndarray:
    """For [systems, draws] scores, each system's adjusted two-sided p-value against the one that scored best.

    The best is only known afterwards, so the yardstick is the largest studentised difference among all pairs
    (Tukey's idea, by bootstrap). That bounds the chance of any false "worse than the best" in the column.
    """
    scores = scores[:, np.isfinite(scores).all(0)]
    differences = scores[:, None] - scores[None]  # [systems, systems, draws]
    noise = differences[..., 1:] - differences[..., 1:].mean(-1, keepdims=True)
    spread = np.maximum(noise.std(-1), 1e-9)
    largest = (np.abs(noise) / spread[..., None]).max((0, 1))
    best = scores[:, 0].argmax()
    # A spread that is itself estimated from few groups makes large ratios likelier: read them on Student's scale.
    ratios = differences[best, :, 0] / spread[best] * np.sqrt((groups - 1) / groups)
    observed = -special.ndtri(special.stdtr(max(groups - 1, 1), -ratios))
    return (1 + (largest >= observed[:, None] - 1e-6).sum(1)) / (1 + len(largest))
