"""The protocol that every system meets."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Context:
    classes: int
    seed: int = 0
    language: str | None = None
    title: str = ""  # for progress messages
    workdir: Path | None = None  # where an interrupted fit finds its last epoch
    estimate_time: bool = False


class System(ABC):
    """Clips have `text`, `sentence`, `recording`, `seconds` and, for fitting, `target` and `cluster`."""

    stops_early = False  # whether `fit` needs dev clips

    def prepare(self, clips: pd.DataFrame) -> None:  # noqa: B027
        """Fill the cache for these clips."""

    @abstractmethod
    def fit(self, train: pd.DataFrame, dev: pd.DataFrame, context: Context) -> None: ...

    @abstractmethod
    def predict(self, clips: pd.DataFrame) -> np.ndarray:
        """[clips, classes] probabilities."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @abstractmethod
    def load(self, folder: Path, context: Context) -> None: ...

    def parameters(self) -> int:
        """Frozen ones included."""
        return 0

    def trained_weights(self) -> int:
        """Those that gradient descent moves."""
        return 0

    def history(self) -> list[dict[str, Any]]:
        """An entry per epoch."""
        return []

    def diagnostics(self, clips: pd.DataFrame) -> dict[str, list[float]]:
        """Ratios to report beside the scores, each as [numerator, denominator]."""
        return {}


def dev_score(probabilities: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
    """(macro F1, minus the log loss): higher is better, and the loss breaks ties."""
    from speechtox.results.metrics import confusion, macro_f1

    likelihood = np.log(np.maximum(probabilities[np.arange(len(targets)), targets], 1e-12)).mean()
    return float(macro_f1(confusion(targets, probabilities.argmax(1), probabilities.shape[1]))), float(likelihood)
