"""What every system is, ours or a user's. docs/own-model.md has an example."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from speechtox.data.audio.recordings import Recordings
from speechtox.runtime.identity import Component

SMALLEST_PROBABILITY = 1e-12  # keeps a log loss finite

LogEpoch = Callable[[str, int, dict[str, float]], None]


@dataclass(frozen=True)
class Context:
    class_names: tuple[str, ...]  # in the order of `target`, and of a prediction's columns
    harmless: int | None = None  # the harmless class's place among them, if the task has one
    seed: int = 0
    language: str | None = None
    title: str = ""  # for progress messages
    workdir: Path | None = None  # where an interrupted fit finds its last epoch
    epochs: int | None = None  # in a refit, the `best_epoch` that dev clips chose
    estimate_time: bool = False
    curve: str = ""  # names this fit's learning curves
    log_epoch: LogEpoch | None = None  # takes `curve`, an epoch counted from 1 and some of its figures, as they come
    trust_code: bool = False  # whether `load` may build objects that the saved files name

    @property
    def classes(self) -> int:
        return len(self.class_names)


class System(Component, ABC):
    """Clips come as a DataFrame with `text`, `sentence`, `recording` and `seconds`, and never an id or a path.

    Only `fit` also gets `target` and `cluster`. What a system does not declare that it uses is left empty.
    """

    trains = True  # if not, `fit`, `save` and `load` are never called
    binary = False  # whether it only tells harmful from harmless; its context then has just those two classes
    stops_early = False  # whether `fit` needs dev clips, unless it is given `context.epochs`

    @cached_property
    def listens(self) -> bool:
        """Whether it uses recordings. Unless a subclass says, it does if it was given an `audio` argument."""
        return self._arguments.get("audio") is not None

    @cached_property
    def reads(self) -> bool:
        """Whether it predicts from transcripts. Unless a subclass says, it does if given `text`, or no `audio`."""
        return self._arguments.get("text") is not None or not self.listens

    @staticmethod
    def waveform(recording: str) -> np.ndarray:
        """The samples that a clip's `recording` names: float32 from -1 to 1, at 16 kHz."""
        return Recordings().waveform(recording) / np.float32(32768)

    def start(self, context: Context) -> None:
        """Called first, also on a system that does not train."""
        self.context = context

    def heard(self, clips: pd.DataFrame) -> pd.DataFrame:
        """The clips with their recordings as it will use them. `predict` then transcribes those, in the same pass."""
        return clips

    def prepare(self, clips: pd.DataFrame) -> None:
        """Fill the cache for these clips."""

    def fit(self, train: pd.DataFrame, dev: pd.DataFrame, context: Context) -> None:
        raise NotImplementedError(f"{type(self).__name__} needs a `fit` method, or `trains = False`")

    @abstractmethod
    def predict(self, clips: pd.DataFrame) -> np.ndarray:
        """[clips, classes] probabilities."""

    def save(self, folder: Path) -> None:
        """Write what `load` needs. Only `speechtox train` calls for the two."""
        raise NotImplementedError

    def load(self, folder: Path, context: Context) -> None:
        """Take the place of `fit`."""
        raise NotImplementedError

    def parameters(self) -> int:
        """Frozen ones included."""
        return 0

    def trained_weights(self) -> int:
        """Those that gradient descent moves."""
        return 0

    def history(self) -> list[dict[str, Any]]:
        """An entry per epoch."""
        return []

    def best_epoch(self) -> int | None:
        """The one that dev clips chose. A system that names it is then refitted on all clips for that many epochs."""
        return None

    def diagnostics(self, clips: pd.DataFrame) -> dict[str, list[float]]:
        """Ratios to report beside the scores, each as [numerator, denominator]."""
        return {}


def log_likelihood(probabilities: np.ndarray, targets: np.ndarray) -> float:
    of_the_truth = probabilities[np.arange(len(targets)), targets]
    return float(np.log(np.maximum(of_the_truth, SMALLEST_PROBABILITY)).mean())
