"""Ridge regression onto class indicators, for all penalties and inner folds in one solve.

It runs conjugate gradients on the dual. Alone, those need more steps as the clips grow. So each step is preconditioned
by the exact solution for a low-rank sketch of the kernel (Nyström's, from evenly spaced clips).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse

from speechtox.runtime.console import say

TOLERANCE = 1e-3  # of the residual's norm, relative to the targets'
MAX_ITERATIONS = 500
SKETCH_CLIPS = 1024
SMALLEST_EIGENVALUE = 1e-6  # relative to the sketch's largest: below it is rounding, as from clips that repeat

# ([clips, dimensions] matrix, weight) pairs. The kernel is the weighted sum of their linear kernels.
Views = list[tuple[Any, float]]


@dataclass(frozen=True)
class Problems:
    """One for each penalty, subset and class."""

    targets: np.ndarray  # [clips, classes]; each row sums to 0
    weights: np.ndarray  # [clips]
    included: np.ndarray  # [clips, subsets], whether the clip takes part
    penalties: np.ndarray


@dataclass(frozen=True)
class Solution:
    duals: np.ndarray  # [clips, penalties, subsets, classes]
    scores: np.ndarray  # the same shape, also for the clips that a subset leaves out


def _product(left: Any, right: Any) -> np.ndarray:
    if sparse.issparse(left):
        return (left @ right).toarray() if sparse.issparse(right) else left @ right
    return (torch.from_numpy(left) @ torch.from_numpy(right)).numpy()


def coefficients(views: Views, duals: np.ndarray) -> list[np.ndarray]:
    """[dimensions, columns] per view, from [clips, columns]."""
    return [np.float32(weight) * _product(rows.T, np.ascontiguousarray(duals)) for rows, weight in views]


def scores(matrices: list[Any], coefficients: list[np.ndarray]) -> np.ndarray:
    return np.sum([_product(rows, weights) for rows, weights in zip(matrices, coefficients, strict=True)], axis=0)


def _kernel_times(views: Views, duals: np.ndarray) -> np.ndarray:
    flat = duals.reshape(len(duals), -1)
    return scores([rows for rows, _ in views], coefficients(views, flat)).reshape(duals.shape)


def _sketch(views: Views, clips: int) -> np.ndarray:
    """[clips, rank], whose linear kernel is close to that of the views."""
    chosen = np.linspace(0, clips - 1, min(clips, SKETCH_CLIPS)).astype(int)
    columns = np.zeros((clips, len(chosen)), np.float32)
    for rows, weight in views:
        columns += _product(rows, np.float32(weight) * rows[chosen].T)
    values, vectors = np.linalg.eigh(columns[chosen].astype(float))
    kept = values > SMALLEST_EIGENVALUE * values[-1]
    return _product(columns, (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32))


class _Preconditioner:
    """Solves each problem with the sketch in place of the kernel, by Woodbury's identity."""

    def __init__(self, views: Views, problems: Problems) -> None:
        self.sketch = _sketch(views, len(problems.targets))
        self.weights = (problems.weights[:, None] * problems.included).astype(np.float32)[:, None, :, None]
        self.penalties = problems.penalties.astype(np.float32)[:, None, None]
        grams = [self._gram(problems.weights * included) for included in problems.included.T]
        unit = torch.eye(self.sketch.shape[1])
        self.factors = [[torch.linalg.cholesky(gram + each * unit) for gram in grams] for each in problems.penalties]

    def _gram(self, weights: np.ndarray) -> torch.Tensor:
        weighted = torch.from_numpy(self.sketch * np.sqrt(weights, dtype=np.float32)[:, None])
        return (weighted.T @ weighted).double()

    def __call__(self, residual: np.ndarray) -> np.ndarray:
        weighted = (self.weights * residual).reshape(len(residual), -1)
        inner = _product(self.sketch.T, weighted).reshape(-1, *residual.shape[1:])
        for penalty, subset in np.ndindex(residual.shape[1:3]):
            known = torch.from_numpy(inner[:, penalty, subset]).double()
            inner[:, penalty, subset] = torch.cholesky_solve(known, self.factors[penalty][subset]).numpy()
        explained = _product(self.sketch, inner.reshape(len(inner), -1)).reshape(residual.shape)
        return self.weights * (residual - explained) / self.penalties


def solve(views: Views, problems: Problems) -> Solution:
    # Every array is [clips, penalties, subsets, classes], less the last class: it is minus the sum of the others.
    included = problems.included[:, None, :, None]
    ridge = (problems.penalties / problems.weights[:, None]).astype(np.float32)[:, :, None, None]
    residual = (problems.targets[:, None, None, :-1] * included * np.ones_like(ridge)).astype(np.float32)
    precondition, start = _Preconditioner(views, problems), _dot(residual, residual)
    duals, fitted, direction = np.zeros_like(residual), np.zeros_like(residual), np.zeros_like(residual)
    size = np.ones_like(start)
    for _ in range(MAX_ITERATIONS):
        if (_dot(residual, residual) <= TOLERANCE**2 * start).all():
            break
        preconditioned = precondition(residual)
        previous, size = size, _dot(residual, preconditioned)
        direction = preconditioned + _ratio(size, previous) * direction
        along = _kernel_times(views, direction)
        image = along * included + ridge * direction
        step = _ratio(size, _dot(direction, image))
        duals += step * direction
        fitted += step * along
        residual -= step * image
    else:
        left = np.sqrt(_ratio(_dot(residual, residual), start).max())
        say(f"  The ridge stopped after {MAX_ITERATIONS} steps, {left:.1%} from its solution. Raise `penalties`.")
    return Solution(_with_last_class(duals), _with_last_class(fitted))


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left * right).sum(0, dtype=float)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """0 for a problem that is solved exactly."""
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0).astype(np.float32)


def _with_last_class(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values, -values.sum(-1, keepdims=True)], axis=-1)
