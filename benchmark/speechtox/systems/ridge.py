"""Ridge regression onto class indicators, for all inner folds in one solve, at a cost linear in the clips."""

from typing import Any

import numpy as np
import torch
from scipy import sparse

from speechtox.runtime.console import say

TOLERANCE = 1e-3  # of the residual's norm, relative to the targets'
MAX_ITERATIONS = 500


def _product(left: Any, right: np.ndarray) -> np.ndarray:
    return left @ right if sparse.issparse(left) else (torch.from_numpy(left) @ torch.from_numpy(right)).numpy()


def solve(
    views: list[tuple[Any, float]], targets: np.ndarray, included: np.ndarray, penalties: np.ndarray
) -> list[np.ndarray]:
    """Coefficients, [dimensions, problems] per view, by conjugate gradients on the dual.

    Args:
        views: ([clips, dimensions] matrix, weight) pairs. The kernel is the weighted sum of their linear kernels.
        targets: [clips, problems].
        included: [clips, problems], whether the clip takes part in that problem.
        penalties: [clips, problems]. A smaller one gives a clip more weight.
    """

    def coefficients(duals: np.ndarray) -> list[np.ndarray]:
        return [np.float32(weight) * _product(rows.T, duals) for rows, weight in views]

    residual = (targets * included).astype(np.float32)
    duals, direction, size = np.zeros_like(residual), residual.copy(), np.square(residual).sum(0)
    goal = TOLERANCE**2 * size
    for _ in range(MAX_ITERATIONS):
        if not (live := size > goal).any():  # problems drop out as they converge
            break
        along = np.ascontiguousarray(direction[:, live])
        image = (
            scores([rows for rows, _ in views], coefficients(along)) * included[:, live] + penalties[:, live] * along
        )
        step = size[live] / (along * image).sum(0)
        duals[:, live] += step * along
        residual[:, live] -= step * image
        previous, size = size, np.square(residual).sum(0)
        direction[:, live] = residual[:, live] + size[live] / previous[live] * along
    else:
        left = np.sqrt((size / np.maximum(goal, 1e-30)).max()) * TOLERANCE
        say(
            f"  The ridge stopped after {MAX_ITERATIONS} steps with {left:.1%} of its residual left. Raise `penalties`."
        )
    return coefficients(duals)


def scores(matrices: list[Any], coefficients: list[np.ndarray]) -> np.ndarray:
    return np.sum([_product(rows, weights) for rows, weights in zip(matrices, coefficients, strict=True)], axis=0)
