"""The cross-modal attention of Hossain et al. 2025, Eqs. 1-7, in both directions."""

import torch
from pydantic import PositiveInt
from torch import nn

from speechtox.batch import Batch, Padded, Shapes
from speechtox.networks.layers import Dropout, mapped, require_whole_heads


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
    """`narrow_to` first projects both encoders' frames to that width, for the `quick` profile."""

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
    ) -> None:
        super().__init__()
        self.narrow_audio = nn.Linear(shapes.audio, narrow_to) if narrow_to else nn.Identity()
        self.narrow_text = nn.Linear(shapes.text, narrow_to) if narrow_to else nn.Identity()
        audio, text = narrow_to or shapes.audio, narrow_to or shapes.text
        self.audio_asks_text = CrossAttention(audio, text, width, heads)
        self.text_asks_audio = CrossAttention(text, audio, width, heads)
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(2 * width, shapes.classes))

    def forward(self, batch: Batch) -> torch.Tensor:
        audio, text = mapped(self.narrow_audio, batch.audio), mapped(self.narrow_text, batch.text)
        attended = self.audio_asks_text(audio, text), self.text_asks_audio(text, audio)
        return self.head(torch.cat([frames.mean() for frames in attended], dim=1))  # Eq. 7
