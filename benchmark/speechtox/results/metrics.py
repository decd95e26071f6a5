"""Metrics in NumPy, with leading axes for resamples: a thousand bootstrap draws cost one array operation."""

import numpy as np

from speechtox.results.statistics import Bootstrap

CALIBRATION_BINS = 10
LOW_FALSE_POSITIVE_RATE = 0.01
LOWER_IS_BETTER = ("false_positive_rate",)


def confusion(targets: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """[true class, predicted class]."""
    return np.bincount(targets * classes + predicted, minlength=classes**2).reshape(classes, classes)


def ratio(numerator: np.ndarray, denominator: np.ndarray, empty: float = 0.0) -> np.ndarray:
    return np.where(denominator > 0, numerator / np.where(denominator > 0, denominator, 1), empty)


def per_class(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Precision, recall and F1, [..., classes], from confusion matrices."""
    right, true, predicted = np.diagonal(counts, axis1=-2, axis2=-1), counts.sum(-1), counts.sum(-2)
    return {
        "precision": ratio(right, predicted),
        "recall": ratio(right, true),
        "f1": ratio(2 * right, true + predicted),
    }


def _macro(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The mean over the classes that occur or are predicted, as in scikit-learn."""
    present = counts.sum(-1) + counts.sum(-2) > 0
    return ratio((values * present).sum(-1), present.sum(-1), np.nan)


def macro_f1(counts: np.ndarray) -> np.ndarray:
    return _macro(per_class(counts)["f1"], counts)


def label_metrics(counts: np.ndarray) -> dict[str, np.ndarray]:
    each = per_class(counts)
    return {
        "macro_f1": macro_f1(counts),
        "precision": _macro(each["precision"], counts),
        "recall": _macro(each["recall"], counts),
        "accuracy": ratio(np.trace(counts, axis1=-2, axis2=-1), counts.sum((-2, -1)), np.nan),
    }


def false_positive_rate(counts: np.ndarray, harmless: int) -> np.ndarray:
    row = counts[..., harmless, :]
    return ratio(row.sum(-1) - row[..., harmless], row.sum(-1), np.nan)


def of_evaluation(headline: str, counts: np.ndarray, harmless: int | None) -> dict[str, np.ndarray]:
    """The figures that these clips allow, from [..., classes, classes] counts."""
    if headline == "false_positive_rate":
        return {headline: false_positive_rate(counts, harmless or 0)}
    figures = label_metrics(counts)
    # With one class, a system that never says anything else would get every average over the classes right.
    true_classes = np.count_nonzero(counts.reshape(-1, *counts.shape[-2:])[0].sum(1))
    return figures if true_classes > 1 else {"accuracy": figures["accuracy"]}


def headline_for(wanted: str, targets: np.ndarray) -> str:
    """The metric that leads an evaluation with these answers: see `of_evaluation`."""
    return wanted if wanted == "false_positive_rate" or len(np.unique(targets)) > 1 else "accuracy"


def calibration_error(probabilities: np.ndarray, targets: np.ndarray, bootstrap: Bootstrap) -> np.ndarray:
    """Expected calibration error of the top class, in equal-width bins."""
    confidence = probabilities.max(1)
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    gaps = bootstrap.totals(bins, CALIBRATION_BINS, confidence - (probabilities.argmax(1) == targets))
    return np.abs(gaps).sum(-1) / bootstrap.totals(bins, CALIBRATION_BINS).sum(-1)


def roc_auc(scores: np.ndarray, positive: np.ndarray, bootstrap: Bootstrap) -> np.ndarray:
    """The chance that a positive clip outscores a negative one, with half for a tie."""
    levels = np.unique(scores[positive])
    # Odd steps are the positive clips' scores, and even ones what lies between them.
    step, steps = np.searchsorted(levels, scores) + np.searchsorted(levels, scores, "right"), 2 * len(levels) + 1
    areas = []
    for block in bootstrap.blocks():
        negatives = block.totals(step, steps, ~positive)
        positives = block.totals(step // 2, len(levels) + 1, positive)[:, :-1]
        outscored = negatives.cumsum(-1)[:, 1::2] - negatives[:, 1::2] / 2
        areas.append(ratio((positives * outscored).sum(-1), positives.sum(-1) * negatives.sum(-1), np.nan))
    return np.concatenate(areas)


def ranking_metrics(scores: np.ndarray, positive: np.ndarray, bootstrap: Bootstrap) -> dict[str, np.ndarray]:
    """Average precision, and the best recall with at most 1% false positives."""
    # Only thresholds at a positive clip's score can raise either figure. Each clip counts from the first it passes.
    thresholds = np.unique(-scores[positive])
    steps = len(thresholds) + 1
    cells, precisions, recalls = np.searchsorted(thresholds, -scores) + positive * steps, [], []
    for block in bootstrap.blocks():
        by_step = block.totals(cells, 2 * steps)
        gained = by_step[:, steps:]
        false, true = by_step[:, :steps].cumsum(-1), gained.cumsum(-1)
        allowed = false <= LOW_FALSE_POSITIVE_RATE * false[:, -1:] + 1e-9
        precisions.append(ratio((gained * ratio(true, true + false)).sum(-1), true[:, -1], np.nan))
        recalls.append(ratio((true * allowed).max(-1), true[:, -1], np.nan))
    return {"pr_auc": np.concatenate(precisions), "recall_at_1pct_fpr": np.concatenate(recalls)}
