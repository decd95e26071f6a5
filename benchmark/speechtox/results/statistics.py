"""Uncertainty, from a bootstrap that resamples groups of clips. Index 0 of every array of draws is the data itself."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

DRAWS = 1000
BLOCK_CELLS = 2**24  # clips times draws
LEVEL = 0.95
MIN_GROUPS = 5  # resamples of fewer are too alike to give an interval or a test


class Resamples:
    """`counts` is [groups, draws]: how often each group is drawn."""

    def __init__(self, group_of: np.ndarray, counts: np.ndarray) -> None:
        self.group_of, self.counts = group_of, counts

    def totals(self, cells: np.ndarray, size: int, values: np.ndarray | None = None) -> np.ndarray:
        """[draws, size]: in each resample, the sum of `values` (1 by default) over the clips in each cell."""
        values = np.ones(len(cells)) if values is None else values
        by_group = sparse.csc_array((values.astype(np.float32), (cells, self.group_of)), (size, len(self.counts)))
        return np.concatenate([(by_group @ block.counts).T for block in self.blocks()], dtype=float)

    def blocks(self) -> Iterator[Resamples]:
        """The draws, a few at a time, so that what is computed for every clip in every draw need not be held."""
        width = max(BLOCK_CELLS // len(self.group_of), 1)
        for start in range(0, self.counts.shape[1], width):
            yield Resamples(self.group_of, np.ascontiguousarray(self.counts[:, start : start + width], np.float32))


class Bootstrap(Resamples):
    """One set of resamples for a set of clips. Systems that share it are compared pair by pair."""

    def __init__(self, groups: np.ndarray, draws: int = DRAWS, seed: int = 0) -> None:
        names, group_of = np.unique(groups, return_inverse=True)
        random, self.groups = np.random.default_rng(seed), len(names)
        counts = np.ones((draws + 1, self.groups), np.uint8)
        for draw in range(1, draws + 1):
            counts[draw] = np.bincount(random.integers(self.groups, size=self.groups), minlength=self.groups)
        is_one_block = len(groups) * len(counts) <= BLOCK_CELLS
        super().__init__(group_of, np.ascontiguousarray(counts.T, np.float32) if is_one_block else counts.T)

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


class Difference(NamedTuple):
    """The interval leaves out zero exactly when p is at most 1 - LEVEL."""

    value: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan


def behind_best(scores: np.ndarray, groups: int) -> list[Difference]:
    """For [systems, draws] scores, how far each is behind the one that scored best, corrected for all pairs.

    The best is only known afterwards, so the yardstick is the largest studentised difference among all pairs
    (Tukey's idea, by bootstrap). That bounds the chance of any false "worse than the best" in the column.
    """
    return _differences(scores, groups, int(scores[:, 0].argmax()))


def paired_difference(first: np.ndarray, second: np.ndarray, groups: int) -> Difference:
    """The first's [draws] less the second's, for a pair that was chosen beforehand and so needs no correction."""
    return _differences(np.stack([first, second]), groups, 0)[1]


def _differences(scores: np.ndarray, groups: int, reference: int) -> list[Difference]:
    gaps = scores[reference, 0] - scores[:, 0]
    if groups < MIN_GROUPS:
        return [Difference(float(gap)) for gap in gaps]
    scores = scores[:, np.isfinite(scores).all(0)]
    differences = scores[:, None, 1:] - scores[None, :, 1:]  # [systems, systems, draws]
    noise = differences - differences.mean(-1, keepdims=True)
    spread = np.maximum(noise.std(-1), 1e-9)
    largest = np.sort((np.abs(noise) / spread[..., None]).max((0, 1)))[::-1]
    # A spread that is itself estimated from few groups makes large ratios likelier: read them on Student's scale.
    yardsticks = -special.stdtrit(groups - 1, special.ndtr(-largest)) * np.sqrt(groups / (groups - 1))
    reaches = spread[reference][:, None] * yardsticks  # [systems, draws], falling
    p_values = (1 + (reaches >= np.abs(gaps)[:, None] - 1e-12).sum(1)) / (1 + len(largest))
    margins = reaches[:, int((1 - LEVEL) * (1 + len(largest))) - 1]
    return [
        Difference(float(gap), float(gap - margin), float(gap + margin), float(p))
        for gap, margin, p in zip(gaps, margins, p_values, strict=True)
    ]
