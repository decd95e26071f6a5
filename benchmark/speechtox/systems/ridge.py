"""Ridge regression onto class indicators, for all inner folds in one solve, at a cost linear in the clips."""

from typing import Any

import numpy as np
import torch
from scipy import sparse

TOLERANCE = 1e-3  # of the residual's norm, relative to the targets'
MAX_ITERATIONS = 500


def _product(left: Any, right: np.ndarray) -> np.ndarray:
    return left @ right if sparse.issparse(left) else (torch.from_numpy(left) @ torch.from_numpy(right)).numpy()


def solve(views: list[tuple[Any, float]], targets: np.ndarray, penalties: np.ndarray) -> list[np.ndarray]:
    """Coefficients, [dimensions, problems] per view, by conjugate gradients on the dual.

    Args:
        views: ([clips, dimensions] matrix, weight) pairs. The kernel is the weighted sum of their linear kernels.
        targets: [clips, problems].
        penalties: [clips, problems], each clip's regularisation; infinite leaves the clip out of that problem.
    """
    included = np.isfinite(penalties)
    penalties = np.where(included, penalties, 0).astype(np.float32)

    def coefficients(duals: np.ndarray) -> list[np.ndarray]:
        return [np.float32(weight) * _product(rows.T, duals) for rows, weight in views]

    residual = (targets * included).astype(np.float32)
    duals, direction = np.zeros_like(residual), residual / (1 + penalties)
    size, goal = (residual * direction).sum(0), TOLERANCE * np.linalg.norm(residual, axis=0)
    for _ in range(MAX_ITERATIONS):
        if (np.linalg.norm(residual, axis=0) <= goal).all():
            break
        image = scores([rows for rows, _ in views], coefficients(direction)) * included + penalties * direction
        step = size / np.maximum((direction * image).sum(0), 1e-30)
        duals += step * direction
        residual -= step * image
        scaled = residual / (1 + penalties)  # rows have unit length, so this is the diagonal
        previous, size = size, (residual * scaled).sum(0)
        direction = scaled + size / np.maximum(previous, 1e-30) * direction
    return coefficients(duals)


def scores(matrices: list[Any], coefficients: list[np.ndarray]) -> np.ndarray:
    return np.sum([_product(rows, weights) for rows, weights in zip(matrices, coefficients, strict=True)], axis=0)
