"""A frozen linear layer in eight-bit integers, which processors multiply twice as fast as floats."""

from typing import NamedTuple

import torch
from torch import nn

WEIGHT_LEVELS = 63  # seven bits: AVX2 adds pairs of products in 16 bits, and would saturate with eight
ROW_LEVELS = 126  # one short of 127, since a product in bf16 can round up
ZERO_POINT = 128  # the kernels take unsigned rows
SMALLEST_PEAK = 1e-12  # so that a row of zeros has a scale


class QuantisedRows(NamedTuple):
    levels: torch.Tensor  # [..., width] uint8
    scales: torch.Tensor  # [..., 1], the value of one level


def _peaks(rows: torch.Tensor) -> torch.Tensor:
    """[..., 1]. Positive floats are in the order of their bits, and integers compare four times as fast as bf16."""
    bits = torch.int16 if rows.dtype == torch.bfloat16 else torch.int32
    return rows.abs().view(bits).amax(-1, keepdim=True).view(rows.dtype)


def _levels(rows: torch.Tensor, most: int) -> tuple[torch.Tensor, torch.Tensor]:
    """int8 values from -`most` to `most`, and each row's scale."""
    per_unit = most / _peaks(rows).clamp_(min=SMALLEST_PEAK)
    return (rows * per_unit).round_().to(torch.int8), per_unit.reciprocal_()


class RowQuantiser:
    """Gives each row a scale of its own. So no clip affects another, and Whisper's huge sinks cost speech no bits.

    It remembers its last input: an attention's three projections take the same one.
    """

    def __init__(self) -> None:
        self._last: tuple[torch.Tensor, QuantisedRows] | None = None

    def __call__(self, rows: torch.Tensor) -> QuantisedRows:
        last = self._last
        if last is None or last[0] is not rows:
            levels, scales = _levels(rows.contiguous(), ROW_LEVELS)
            last = self._last = rows, QuantisedRows(levels.view(torch.uint8).bitwise_xor_(ZERO_POINT), scales)
        return last[1]


class QuantisedLinear(nn.Module):
    def __init__(self, linear: nn.Linear, quantise: RowQuantiser, typical_rows: int) -> None:
        super().__init__()
        levels, scales = _levels(linear.weight.detach().float(), WEIGHT_LEVELS)
        self.packed = torch.ops.onednn.qlinear_prepack(levels, [typical_rows, linear.in_features])
        self.scales, self.zero_points = scales[:, 0], torch.zeros(linear.out_features, dtype=torch.long)
        # Takes the rows' zero point out again. Left to oneDNN, AVX2 would sum the weights on every call.
        self.offset = -ZERO_POINT * levels.sum(1, dtype=torch.int32) * self.scales
        self.bias, self.quantise = linear.bias, quantise

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        levels, scales = self.quantise(rows)
        weight = self.packed, self.scales, self.zero_points
        product = torch.ops.onednn.qlinear_pointwise.default(
            levels, 1.0, 0, *weight, self.offset, 1.0, 0, rows.dtype, "none", [], ""
        )
        return product.mul_(scales) if self.bias is None else torch.addcmul(self.bias, product, scales, out=product)
