"""From scores to probabilities, fitted on out-of-fold scores."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

PRIOR_STRENGTH = 0.01  # keeps the scale finite when the folds are predicted perfectly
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
