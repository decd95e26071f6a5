"""Batches of similar length, and the Lightning DataModule that serves them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import lightning
import numpy as np
import pandas as pd
import torch
from torch.utils.data import DataLoader, Dataset, Sampler

from speechtox.batch import Batch, Padded
from speechtox.features.base import Features, Input

POOL_BATCHES = 8  # sorted together; more means less padding and less varied batches


class Labelled(NamedTuple):
    batch: Batch
    targets: torch.Tensor  # -1 where they are withheld
    positions: torch.Tensor  # in the split, to gather by: distributed samplers repeat batches


class Batches(Dataset[Labelled]):
    """Indexed by a list of positions."""

    def __init__(self, clips: pd.DataFrame, audio: Input | None, text: Input | None) -> None:
        self.modalities = [source.features(clips) if source else None for source in (audio, text)]
        self.targets = torch.tensor(clips.target.to_numpy()) if "target" in clips else torch.full((len(clips),), -1)
        # By the costlier modality, unless it is pooled to one position.
        lengths = [features.lengths for features in self.modalities if features is not None]
        self.lengths = next((each for each in lengths if np.ptp(each) > 0), lengths[0])

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, positions: Sequence[int]) -> Labelled:
        batch = Batch(*(_padded(features, positions) for features in self.modalities))
        return Labelled(batch, self.targets[list(positions)], torch.tensor(positions))


def _padded(features: Features | None, positions: Sequence[int]) -> Padded:
    if features is None:
        return Padded(torch.empty(len(positions), 0, 0), torch.empty(len(positions), 0, dtype=torch.bool))
    values, mask = Padded.of([torch.from_numpy(features.read(position)) for position in positions])
    return Padded(values.float() if values.is_floating_point() else values, mask)


class ByLength(Sampler[list[int]]):
    """With a seed, batches are drawn afresh from it and the epoch; without, they follow in order of length."""

    VERSION = 1  # also of Batches

    def __init__(self, lengths: np.ndarray, size: int, seed: int | None = None) -> None:
        self.lengths, self.size, self.seed, self.epoch = lengths, size, seed, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return -(-len(self.lengths) // self.size)

    def __iter__(self) -> Iterator[list[int]]:
        random = np.random.default_rng([self.seed or 0, self.epoch])
        pools = [np.arange(len(self.lengths))]
        if self.seed is not None:
            pools = _chunks(random.permutation(len(self.lengths)), self.size * POOL_BATCHES)
        batches = [
            part for pool in pools for part in _chunks(pool[np.argsort(self.lengths[pool], stable=True)], self.size)
        ]
        for number in range(len(batches)) if self.seed is None else random.permutation(len(batches)):
            yield batches[number].tolist()


def _chunks(positions: np.ndarray, size: int) -> list[np.ndarray]:
    return np.split(positions, range(size, len(positions), size))


class ClipsDataModule(lightning.LightningDataModule):
    """One fit's `train`, `dev` and, optionally, `test` clips, through a recipe's inputs."""

    def __init__(
        self, splits: dict[str, pd.DataFrame], audio: Input | None, text: Input | None, batch_size: int, seed: int = 0
    ) -> None:
        super().__init__()
        self.splits, self.audio, self.text, self.batch_size, self.seed = splits, audio, text, batch_size, seed

    def _loader(self, split: str) -> DataLoader[Labelled]:
        batches = Batches(self.splits[split], self.audio, self.text)
        sampler = ByLength(batches.lengths, self.batch_size, self.seed if split == "train" else None)
        # Its own generator: a loader otherwise draws from the global one, and a resumed run would differ.
        return DataLoader(batches, batch_size=None, sampler=sampler, collate_fn=_same, generator=torch.Generator())

    def train_dataloader(self) -> DataLoader[Labelled]:
        return self._loader("train")

    def val_dataloader(self) -> DataLoader[Labelled]:
        return self._loader("dev")

    def test_dataloader(self) -> DataLoader[Labelled]:
        return self._loader("test")

    def predict_dataloader(self) -> DataLoader[Labelled]:
        return self._loader("test")


def _same(batch: Any) -> Any:
    return batch
