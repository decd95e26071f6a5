"""The cross-modal attention of Hossain et al. 2025, Eqs. 1-7, in both directions."""

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import nn

from speechtox.batch import Batch, Padded, Shapes
from speechtox.networks.layers import Dropout, mapped, require_whole_heads, scaled_down


class CrossAttention(nn.Module):
    """Eqs. 1-6: queries from one modality, keys and values from the other, heads concatenated."""

    VERSION = 1

    def __init__(self, query_width: int, context_width: int, width: int, heads: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.query = nn.Linear(query_width, width, bias=False)
        self.key = nn.Linear(context_width, width, bias=False)
        self.value = nn.Linear(context_width, width, bias=False)

    def forward(self, queries: Padded, context: Padded) -> Padded:
        projected = self.query(queries.values), self.key(context.values), self.value(context.values)
        query, key, value = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in projected)
        mixed = nn.functional.scaled_dot_product_attention(
            query, key, value, attn_mask=context.mask[:, None, None], dropout_p=self.dropout * self.training
        )
        return Padded(mixed.transpose(1, 2).flatten(2), queries.mask)


class CrossModal(nn.Module):
    """The last four settings are for frozen encoders, and by default do nothing.

    Args:
        narrow_to: First project both encoders' frames to this width.
        initial_scale: Of those two projections' weights.
        input_dropout: Drop this share of each encoder's dimensions, the same ones throughout a clip.
        temperature: Divides the attention scores, so that attention stays broad for longer.
    """

    VERSION = 1
    PARTS = (CrossAttention,)
    check_arguments = staticmethod(require_whole_heads)

    def __init__(
        self,
        shapes: Shapes,
        width: PositiveInt = 768,
        heads: PositiveInt = 8,
        dropout: Dropout = 0.1,
        narrow_to: PositiveInt | None = None,
        initial_scale: PositiveFloat = 1.0,
        input_dropout: Dropout = 0.0,
        temperature: PositiveFloat = 1.0,
    ) -> None:
        super().__init__()

        def narrowing(inputs: int) -> nn.Module:
            return scaled_down(nn.Linear(inputs, narrow_to), initial_scale) if narrow_to else nn.Identity()

        self.narrow_audio, self.narrow_text = narrowing(shapes.audio), narrowing(shapes.text)
        self.input_dropout, self.temperature = nn.Dropout1d(input_dropout), temperature
        audio, text = narrow_to or shapes.audio, narrow_to or shapes.text
        self.audio_asks_text = CrossAttention(audio, text, width, heads)
        self.text_asks_audio = CrossAttention(text, audio, width, heads)
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(2 * width, shapes.classes))

    def forward(self, batch: Batch) -> torch.Tensor:
        audio = mapped(self.narrow_audio, self._thinned(batch.audio))
        text = mapped(self.narrow_text, self._thinned(batch.text))
        attended = self.audio_asks_text(self._cooled(audio), text), self.text_asks_audio(self._cooled(text), audio)
        return self.head(torch.cat([frames.mean() for frames in attended], dim=1))  # Eq. 7

    def _thinned(self, frames: Padded) -> Padded:
        return Padded(self.input_dropout(frames.values.mT).mT, frames.mask)

    def _cooled(self, queries: Padded) -> Padded:
        return Padded(queries.values / self.temperature, queries.mask)
