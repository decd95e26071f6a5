"""What a network is given. There is no id, file name or path in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch.nn.utils.rnn import pad_sequence


class _ValuesAndMask(NamedTuple):
    values: torch.Tensor  # [clips, positions, width], or [clips, positions] token numbers
    mask: torch.Tensor  # [clips, positions], True where a position is real


class Padded(_ValuesAndMask):
    VERSION = 1  # part of every network's identity
    __slots__ = ()

    @classmethod
    def of(cls, items: Sequence[torch.Tensor]) -> Padded:
        values = pad_sequence(list(items), batch_first=True)
        lengths = torch.tensor([len(item) for item in items], device=values.device)
        return cls(values, torch.arange(values.shape[1], device=values.device) < lengths[:, None])

    def unpadded(self) -> list[torch.Tensor]:
        return [values[:length] for values, length in zip(self.values, self.mask.sum(1).tolist(), strict=True)]

    def zeroed(self) -> torch.Tensor:
        return self.values.masked_fill(~self.mask[..., None], 0)

    def mean(self) -> torch.Tensor:
        """[clips, width], over the real positions."""
        return self.zeroed().sum(1) / self.mask.sum(1, keepdim=True)


class Batch(NamedTuple):
    """A modality that the recipe does not use has no positions."""

    audio: Padded
    text: Padded


@dataclass(frozen=True)
class Shapes:
    """The first argument of every network. A width is 0 for an unused modality, and for tokens the vocabulary."""

    classes: int
    audio: int
    text: int
    text_checkpoint: str = ""
