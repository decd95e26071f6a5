"""The base of every input, and the cache behind inputs that are costly to compute."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import torch
from pydantic import Field
from torch import nn

from speechtox.batch import Padded
from speechtox.runtime.cache import Shelf
from speechtox.runtime.console import progress
from speechtox.runtime.files import digest
from speechtox.runtime.identity import Component

Arrays = dict[str, np.ndarray]  # what one pass computes for a clip, by the shelf that each goes on
STATISTICS = ("mean", "max", "deviation")  # by which an encoder's layers are pooled
Statistics = Annotated[int, Field(ge=1, le=len(STATISTICS))]
BATCH_TOKENS = 1024
STATISTICS_CLIPS = 1000  # enough to standardise by


@dataclass
class Features:
    """An array per clip, read when it is asked for."""

    read: Callable[[int], np.ndarray]
    lengths: np.ndarray  # in any unit: only their order matters, for batching

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.read, range(len(self)))


class Input(Component, ABC):
    """Gives a network [positions, width] values, or [positions] token numbers below `width`, per clip."""

    checkpoint: str = ""

    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def features(self, clips: pd.DataFrame) -> Features: ...

    def prepare(self, clips: pd.DataFrame) -> None:
        """Do the costly work that depends on no training split."""

    def fit(self, train: pd.DataFrame) -> None:
        """Learn what must come from the training clips alone, such as a vocabulary."""

    def module(self, train: pd.DataFrame | None) -> nn.Module:
        """The stage from `features` to the network. `train` is None when its weights are about to be loaded."""
        return nn.Identity()

    def frozen_parameters(self) -> int:
        return 0

    def save(self, folder: Path) -> None:
        """Write what `load` needs."""

    def load(self, folder: Path) -> None:
        """Take the place of `fit`."""


class CachedInput(Input):
    """One pass computes all of an input's arrays, so that systems which want different ones share it."""

    VERSION = 1  # also of `averaged`, `banded` and `stored`
    shelf_name = "frames"  # of the arrays that `features` gives
    standardised = True

    @abstractmethod
    def shelves(self) -> dict[str, Shelf]: ...

    @abstractmethod
    def keys(self, clips: pd.DataFrame) -> list[str]: ...

    @abstractmethod
    def lengths(self, clips: pd.DataFrame) -> np.ndarray: ...

    @abstractmethod
    def compute(self, clips: pd.DataFrame) -> Iterator[tuple[int, Arrays]]:
        """(position in `clips`, its arrays), in any order. A clip's arrays must not depend on the other clips."""

    @abstractmethod
    def bytes_needed(self, clips: pd.DataFrame) -> float: ...

    def prepare(self, clips: pd.DataFrame) -> None:
        self._filled(clips)

    def _filled(self, clips: pd.DataFrame) -> tuple[Shelf, list[str]]:
        shelves, keys = self.shelves(), self.keys(clips)
        shelf = shelves[self.shelf_name]

        def missing() -> list[int]:
            return list({key: position for position, key in enumerate(keys) if key not in shelf}.values())

        if missing():
            with next(iter(shelves.values())).lock():
                if positions := missing():  # another process may have filled it while we waited
                    shelf.require_space(self.bytes_needed(clips.iloc[positions]))
                    self._store(clips.iloc[positions], shelves)
        return shelf, keys

    def _store(self, clips: pd.DataFrame, shelves: dict[str, Shelf]) -> None:
        keys, title = self.keys(clips), self.checkpoint.partition("@")[0] or type(self).__name__
        with progress(f"encoding with {title}", len(clips)) as advance:
            for position, arrays in self.compute(clips):
                for name, array in arrays.items():
                    shelves[name].put(keys[position], array)
                advance(1)

    def features(self, clips: pd.DataFrame) -> Features:
        shelf, keys = self._filled(clips)

        def read(position: int) -> np.ndarray:
            while (array := shelf.get(keys[position])) is None:  # damaged, or pruned meanwhile
                self._store(clips.iloc[[position]], self.shelves())
            return array

        return Features(read, self.lengths(clips))

    def module(self, train: pd.DataFrame | None) -> nn.Module:
        if not self.standardised:
            return nn.Identity()
        standardise = Standardise(self.width)
        if train is not None:
            standardise.fit(self.features(train.iloc[:: -(-len(train) // STATISTICS_CLIPS)]))
        return standardise


class TextInput(CachedInput):
    def keys(self, clips: pd.DataFrame) -> list[str]:
        return [digest(text) for text in clips.text]

    def lengths(self, clips: pd.DataFrame) -> np.ndarray:
        return clips.text.str.len().to_numpy()


def batches_of_equal_length(lengths: np.ndarray) -> Iterator[list[int]]:
    """Positions of token sequences that can be encoded together with no padding."""
    for length, same in groupby(np.argsort(lengths, kind="stable").tolist(), key=lambda position: lengths[position]):
        positions, size = list(same), max(1, BATCH_TOKENS // length)
        yield from (positions[start : start + size] for start in range(0, len(positions), size))


class Standardise(nn.Module):
    VERSION = 1  # a part of every network's identity, and of no cached feature's

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))

    def fit(self, features: Features) -> None:
        clips = (torch.from_numpy(array).double() for array in features)
        mean, square = torch.stack([torch.stack([clip.mean(0), clip.square().mean(0)]) for clip in clips]).mean(0)
        self.mean, self.deviation = mean.float(), (square - mean**2).clamp(min=1e-6).sqrt().float()

    def forward(self, frames: Padded) -> Padded:
        return Padded(torch.addcmul(-self.mean / self.deviation, frames.values, 1 / self.deviation), frames.mask)


def averaged(frames: torch.Tensor, stride: int) -> torch.Tensor:
    """[positions, width] to [ceil(positions / stride), width]."""
    return nn.functional.avg_pool1d(frames.T[None].float(), stride, ceil_mode=True)[0].T


def banded(layers: np.ndarray, bands: int, statistics: int | None) -> np.ndarray:
    """[layers, statistics, width] to [bands, statistics, width]: neighbours averaged, and the embedding left out."""
    kept = layers[1:, :statistics].astype(np.float32)
    return np.stack([band.mean(0) for band in np.array_split(kept, min(bands, len(kept)))])


def stored(values: torch.Tensor) -> np.ndarray:
    """Half precision halves the cache. Fresh features pass through it too, so a warm cache changes nothing."""
    limit = torch.finfo(torch.float16).max
    return values.float().clamp(-limit, limit).half().cpu().contiguous().numpy()
