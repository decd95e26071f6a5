"""Layers that keep padding from reaching real positions."""

import math
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import nn

from speechtox.batch import Padded

Dropout = Annotated[float, Field(ge=0, lt=1)]


class Convolution(nn.Conv1d):
    """Over time. A clip gets the outputs that it would get alone."""

    VERSION = 1

    def over(self, frames: Padded) -> Padded:
        (kernel,), (stride,), padding = self.kernel_size, self.stride, int(self.padding[0])
        short_by = max(kernel - 2 * padding - frames.values.shape[1], 0)
        values = self(nn.functional.pad(frames.zeroed().transpose(1, 2), (0, short_by))).transpose(1, 2)
        lengths = ((frames.mask.sum(1) + 2 * padding - kernel) // stride + 1).clamp(min=1)
        return Padded(values, torch.arange(values.shape[1], device=values.device) < lengths[:, None])


class Lstm(nn.LSTM):
    """One layer, forward in time, so trailing padding is harmless. Initialised with a forget bias of 1, as in Keras."""

    VERSION = 1

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__(inputs, width, batch_first=True)
        with torch.no_grad():
            self.get_parameter("bias_ih_l0")[width : 2 * width] = 1

    def over(self, frames: Padded) -> Padded:
        # oneDNN has no bf16 LSTM on most processors, and cuDNN's would run in fp16 with no loss scaling.
        with torch.autocast(frames.values.device.type, enabled=False):
            return Padded(self(frames.values.float())[0], frames.mask)


def scaled_down(layer: nn.Linear, scale: float) -> nn.Linear:
    """A few hundred clips never undo the random weights that a wide layer starts with, so it may start small."""
    with torch.no_grad():
        layer.weight *= scale
    return layer


def require_whole_heads(arguments: dict[str, Any]) -> None:
    width, heads = arguments.get("width"), arguments.get("heads")
    if width and heads and width % heads:
        raise ValueError(f"a width of {width} does not divide into {heads} heads.")


def reversed_in_time(frames: Padded) -> Padded:
    return Padded.of([clip.flip(0) for clip in frames.unpadded()])


def with_positions(frames: Padded) -> Padded:
    """Add the sinusoids of Vaswani et al. 2017."""
    _, length, width = frames.values.shape
    device = frames.values.device
    rates = torch.exp(torch.arange(0, width, 2, device=device) * (-math.log(10_000) / width))
    angles = torch.arange(length, device=device)[:, None] * rates
    return Padded(frames.values + torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1), frames.mask)


def mapped(layer: nn.Module, frames: Padded) -> Padded:
    """Apply a layer that treats each position by itself."""
    return Padded(layer(frames.values), frames.mask)
