"""The papers' simple baselines."""

from typing import Literal

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import nn

from speechtox.batch import Batch, Padded, Shapes
from speechtox.networks.layers import Convolution, Dropout, Lstm, mapped, reversed_in_time, scaled_down


class MeanPool(nn.Module):
    """A linear layer on the mean over positions of each modality that the recipe has."""

    VERSION = 1

    def __init__(self, shapes: Shapes, dropout: Dropout = 0.1, initial_scale: PositiveFloat = 1.0) -> None:
        super().__init__()
        linear = scaled_down(nn.Linear(shapes.audio + shapes.text, shapes.classes), initial_scale)
        self.head = nn.Sequential(nn.Dropout(dropout), linear)

    def forward(self, batch: Batch) -> torch.Tensor:
        return self.head(torch.cat([frames.mean() for frames in batch if frames.mask.shape[1]], dim=1))


class Recurrent(nn.Module):
    """Audio frames or embedded tokens, through an optional convolution and LSTM, pooled by the maximum over time."""

    VERSION = 1
    PARTS = (Convolution, Lstm)

    def __init__(
        self,
        shapes: Shapes,
        width: PositiveInt = 128,
        kernel: PositiveInt | None = 5,
        lstm: Literal["forward", "both"] | None = None,
        dropout: Dropout = 0.3,
    ) -> None:
        super().__init__()
        if shapes.audio and shapes.text:
            raise ValueError("Recurrent takes audio or text, not both")
        self.embedding = nn.Embedding(shapes.text, width) if shapes.text else None
        if self.embedding:
            nn.init.uniform_(self.embedding.weight, -0.05, 0.05)  # Keras's default; rare tokens stay near zero
        inputs = shapes.audio or width
        self.convolution = Convolution(inputs, width, kernel, padding=kernel // 2) if kernel else None
        directions = {None: 0, "forward": 1, "both": 2}[lstm]
        self.lstms = nn.ModuleList(Lstm(width if kernel else inputs, width) for _ in range(directions))
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(width * max(directions, 1), shapes.classes))

    def forward(self, batch: Batch) -> torch.Tensor:
        frames = mapped(self.embedding, batch.text) if self.embedding else batch.audio
        if self.convolution:
            frames = mapped(nn.ReLU(), self.convolution.over(frames))
        outputs = []
        for backward, lstm in enumerate(self.lstms):
            assert isinstance(lstm, Lstm)
            outputs.append(lstm.over(reversed_in_time(frames) if backward else frames))
        return self.head(torch.cat([_maximum(output) for output in outputs or [frames]], dim=1))


def _maximum(frames: Padded) -> torch.Tensor:
    return frames.values.masked_fill(~frames.mask[..., None], -torch.inf).amax(1)
