"""From scores to probabilities, fitted on out-of-fold scores."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.metrics import f1_score

PRIOR_STRENGTH = 0.01  # keeps the scale finite when the folds are predicted perfectly
WORTH_BALANCING = 0.02  # in macro F1; a smaller gain is not worth the calibration that it costs
MEMORY_STRENGTHS = np.geomspace(1e-2, 1e3, 21)


def fit_scaling(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """One scale, then a bias per class, of greatest likelihood."""
    truth = np.eye(scores.shape[1])[targets]

    def loss(scaling: np.ndarray) -> tuple[float, np.ndarray]:
        log_probabilities = log_softmax(scaling[0] * scores + scaling[1:], axis=1)
        error = np.exp(log_probabilities) - truth
        value = PRIOR_STRENGTH * (scaling @ scaling) / 2 - (log_probabilities * truth).sum()
        return value, PRIOR_STRENGTH * scaling + np.r_[(error * scores).sum(), error.sum(0)]

    bounds = [(0, None)] + [(None, None)] * scores.shape[1]
    return minimize(loss, np.r_[1.0, np.zeros(scores.shape[1])], jac=True, method="L-BFGS-B", bounds=bounds).x


def scaled(scores: np.ndarray, scaling: np.ndarray) -> np.ndarray:
    return softmax(scaling[0] * scores.astype(float) + scaling[1:], axis=1)


def balanced(scaling: np.ndarray, scores: np.ndarray, targets: np.ndarray, strengths: Sequence[float]) -> np.ndarray:
    """The scaling with rare classes raised, by the least strength that is about the best in macro F1.

    At a strength of 1, all classes are as likely beforehand.
    """
    rarity = -np.log(np.bincount(targets, minlength=scores.shape[1]).clip(1) / len(targets))
    candidates = [scaling + np.r_[0, strength * rarity] for strength in sorted(strengths)]
    f1 = [f1_score(targets, scaled(scores, each).argmax(1), average="macro") for each in candidates]
    return next(each for each, value in zip(candidates, f1, strict=True) if value >= max(f1) - WORTH_BALANCING)


def with_harm_raised(probabilities: np.ndarray, harmless: int, log_odds: np.ndarray) -> np.ndarray:
    lowered = probabilities.copy()
    lowered[:, harmless] *= np.exp(-log_odds)
    return lowered / lowered.sum(axis=1, keepdims=True)


def with_memory(probabilities: np.ndarray, counts: np.ndarray, strength: float) -> np.ndarray:
    """Update a prediction, which is worth `strength` clips, by the labels that the sentence had in training."""
    return (counts + strength * probabilities) / (counts.sum(axis=1, keepdims=True) + strength)


def fit_memory(probabilities: np.ndarray, counts: np.ndarray, targets: np.ndarray) -> float:
    """The strength that best predicts each training clip from the other clips of its sentence."""
    others = np.maximum(counts - np.eye(counts.shape[1])[targets], 0)
    rows = np.arange(len(targets))
    weights = 1 / (1 + others.sum(1))  # each sentence counts once

    def likelihood(strength: float) -> float:
        return round(weights @ np.log(with_memory(probabilities, others, strength)[rows, targets] + 1e-12), 6)

    return float(max(MEMORY_STRENGTHS[::-1], key=likelihood))  # with no repeats to go by, trust the model
