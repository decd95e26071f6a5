"""Systems that learn nothing about language. What they score, a real system has not earned."""

from pathlib import Path

import numpy as np
import pandas as pd

from speechtox.runtime.files import digest, read_json_gz, write_json_gz
from speechtox.systems.base import Context, System


class SentenceCounts:
    """How often each training sentence has each class. It keeps digests, not the sentences."""

    VERSION = 1

    def __init__(self, counts: dict[str, list[int]], classes: int) -> None:
        self.counts, self.classes = counts, classes

    @classmethod
    def of(cls, train: pd.DataFrame, classes: int) -> SentenceCounts:
        counts: dict[str, list[int]] = {}
        for sentence, target in zip(train.sentence, train.target, strict=True):
            if sentence:
                counts.setdefault(digest(sentence), [0] * classes)[target] += 1
        return cls(counts, classes)

    def __call__(self, clips: pd.DataFrame) -> np.ndarray:
        return np.array([self.counts.get(digest(sentence), [0] * self.classes) for sentence in clips.sentence], float)


class Prior(System):
    """The training clips' class shares; with `lookup`, those of the clip's sentence where it was seen."""

    VERSION = 1
    PARTS = (SentenceCounts,)

    def __init__(self, lookup: bool = False) -> None:
        self.lookup = lookup

    def fit(self, train: pd.DataFrame, dev: pd.DataFrame, context: Context) -> None:
        self.shares = np.bincount(train.target, minlength=context.classes) / len(train)
        self.seen = SentenceCounts.of(train if self.lookup else train[:0], context.classes)

    def predict(self, clips: pd.DataFrame) -> np.ndarray:
        votes = self.seen(clips) + 0.01 * self.shares  # the shares decide unseen sentences and ties
        return votes / votes.sum(axis=1, keepdims=True)

    def save(self, folder: Path) -> None:
        write_json_gz(folder / "counts.json.gz", [self.shares.tolist(), self.seen.counts])

    def load(self, folder: Path, context: Context) -> None:
        shares, counts = read_json_gz(folder / "counts.json.gz")
        self.shares, self.seen = np.array(shares), SentenceCounts(counts, context.classes)
