"""One fixed-length vector per clip, for linear models and scikit-learn."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from speechtox.features.base import Input, Statistics, banded
from speechtox.runtime.files import read_json_gz, write_json_gz
from speechtox.runtime.identity import Component

MAX_NGRAMS = 300_000  # of each kind
Sizes = Annotated[list[PositiveInt], Field(min_length=2, max_length=2)]


class Vectors(Component, ABC):
    """A view of a clip. Rows have unit length, so that different views can be weighed against each other."""

    def prepare(self, clips: pd.DataFrame) -> None:
        """Do the costly work that depends on no training split."""

    def frozen_parameters(self) -> int:
        return 0

    @abstractmethod
    def fit_transform(self, train: pd.DataFrame) -> Any: ...

    @abstractmethod
    def transform(self, clips: pd.DataFrame) -> Any:
        """[clips, dimensions] in float32, dense or sparse."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @abstractmethod
    def load(self, folder: Path) -> None: ...


class Ngrams(Vectors):
    """TF-IDF of the normalised sentence. Each range is the least and greatest n; None leaves that kind out."""

    VERSION = 1

    def __init__(self, characters: Sizes | None = None, words: Sizes | None = None) -> None:
        if not (characters or words):
            raise ValueError("give `characters`, `words` or both, each as [least, greatest].")
        if any(sizes and sizes[0] > sizes[1] for sizes in (characters, words)):
            raise ValueError("write each range as [least, greatest].")
        # Words are split at spaces: scikit-learn's default pattern breaks Telugu words at their vowel signs.
        kinds = [(characters, {"analyzer": "char_wb"}), (words, {"token_pattern": r"\S+"})]
        self.vectorizers = [
            TfidfVectorizer(
                ngram_range=tuple(sizes), sublinear_tf=True, max_features=MAX_NGRAMS, dtype=np.float32, **kind
            )
            for sizes, kind in kinds
            if sizes
        ]

    def _joined(self, parts: list[Any]) -> Any:
        return sparse.hstack(parts, format="csr") * np.float32(len(parts) ** -0.5)

    def fit_transform(self, train: pd.DataFrame) -> Any:
        return self._joined([vectorizer.fit_transform(train.sentence) for vectorizer in self.vectorizers])

    def transform(self, clips: pd.DataFrame) -> Any:
        return self._joined([vectorizer.transform(clips.sentence) for vectorizer in self.vectorizers])

    def save(self, folder: Path) -> None:
        learned = [(each.get_feature_names_out().tolist(), each.idf_.tolist()) for each in self.vectorizers]
        write_json_gz(folder / "ngrams.json.gz", learned)

    def load(self, folder: Path) -> None:
        for vectorizer, (terms, idf) in zip(self.vectorizers, read_json_gz(folder / "ngrams.json.gz"), strict=True):
            vectorizer.set_params(vocabulary=terms).idf_ = np.array(idf, np.float32)


class Pooled(Vectors):
    """An input's array for a clip, flattened, with each dimension standardised on the training clips.

    Args:
        source: An input whose arrays all have one shape: an encoder's `layers` or `mean`, or `Channel`.
        bands: For `layers`: average the layers above the embedding in this many bands of neighbours.
        statistics: For `layers`: keep this many of mean, maximum and deviation.
    """

    VERSION = 1

    def __init__(
        self,
        source: Input,
        bands: PositiveInt | None = None,
        statistics: Statistics | None = None,
    ) -> None:
        self.source, self.bands, self.statistics = source, bands, statistics

    def prepare(self, clips: pd.DataFrame) -> None:
        self.source.prepare(clips)

    def frozen_parameters(self) -> int:
        return self.source.frozen_parameters()

    def _flat(self, clips: pd.DataFrame) -> np.ndarray:
        rows = np.empty(0)
        for number, array in enumerate(self.source.features(clips)):
            if self.bands:
                array = banded(array, self.bands, self.statistics)
            if not number:
                rows = np.empty((len(clips), array.size), np.float32)
            rows[number] = array.ravel()
        return rows

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        # In place throughout: the matrix can be gigabytes.
        rows -= self.mean
        rows /= self.deviation
        rows /= np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-6)[:, None]
        return rows

    def fit_transform(self, train: pd.DataFrame) -> np.ndarray:
        self.source.fit(train)
        rows = self._flat(train)
        sample = rows[:: -(-len(rows) // 10_000)]
        self.mean, self.deviation = sample.mean(0), np.maximum(sample.std(0), 1e-4)
        return self._scaled(rows)

    def transform(self, clips: pd.DataFrame) -> np.ndarray:
        return self._scaled(self._flat(clips))

    def save(self, folder: Path) -> None:
        self.source.save(folder / "source")
        folder.mkdir(parents=True, exist_ok=True)
        np.save(folder / "scale.npy", np.stack([self.mean, self.deviation]))

    def load(self, folder: Path) -> None:
        self.source.load(folder / "source")
        self.mean, self.deviation = np.load(folder / "scale.npy")
