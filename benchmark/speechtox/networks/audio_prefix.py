"""The network in the notebook of Hossain et al. 2025: the audio, spelled in BERT's word embeddings, leads the text."""

from typing import Any

import torch
from pydantic import PositiveInt
from torch import nn

from speechtox.batch import Batch, Padded, Shapes
from speechtox.features import pretrained
from speechtox.networks.cross_modal import CrossAttention
from speechtox.networks.layers import Convolution, Dropout, mapped, require_whole_heads
from speechtox.runtime.hub import resolve


class AudioPrefix(nn.Module):
    """The defaults are the notebook's.

    Args:
        width: Of the convolution and the attention; BERT's own if None.
        table_rows: Attend over this many evenly spaced word embeddings instead of all.
        depth: Use this many of BERT's layers.
    """

    VERSION = 1
    PARTS = (Convolution, CrossAttention)
    check_arguments = staticmethod(require_whole_heads)

    def __init__(
        self,
        shapes: Shapes,
        kernel: PositiveInt = 50,
        stride: PositiveInt = 23,
        heads: PositiveInt = 16,
        dropout: Dropout = 0.1,
        max_tokens: PositiveInt = 61,
        width: PositiveInt | None = None,
        table_rows: PositiveInt | None = None,
        depth: PositiveInt | None = None,
        fine_tune: bool = True,
    ) -> None:
        super().__init__()
        self.bert: Any = pretrained.model(resolve(shapes.text_checkpoint), depth).requires_grad_(fine_tune)
        self.bert.set_attn_implementation("eager")  # on so few positions, quicker than the fused kernel in bf16
        hidden = self.bert.config.hidden_size
        width = width or hidden
        self.max_tokens, self.fine_tune = max_tokens, fine_tune
        self.table_step = max(1, shapes.text // (table_rows or shapes.text))
        self.convolution = Convolution(shapes.audio, width, kernel, stride, padding=1)
        self.projection = nn.Linear(width, width)
        self.attention = CrossAttention(width, hidden, width, heads, dropout)
        self.to_bert = nn.Linear(width, hidden)
        self.head = nn.Sequential(nn.Linear(hidden, 64), nn.ReLU(), nn.Linear(64, shapes.classes))
        self.train()

    def train(self, mode: bool = True) -> AudioPrefix:
        super().train(mode)
        self.bert.train(mode and self.fine_tune)
        return self

    def forward(self, batch: Batch) -> torch.Tensor:
        embedding = self.bert.get_input_embeddings()
        audio = mapped(self.projection, self.convolution.over(batch.audio))
        # Every clip attends over the same table, so all their positions go through as one sequence.
        queries, table = Padded.of([audio.values[audio.mask]]), Padded.of([embedding.weight[:: self.table_step]])
        prefixes = self.to_bert(self.attention(queries, table).values[0]).split(audio.mask.sum(1).tolist())
        room = self.bert.config.max_position_embeddings - self.max_tokens - 2
        texts = (embedding(tokens[: self.max_tokens]) for tokens in batch.text.unpadded())
        joined = Padded.of([torch.cat([prefix[:room], text]) for prefix, text in zip(prefixes, texts, strict=True)])
        hidden = self.bert(inputs_embeds=joined.values, attention_mask=joined.mask.long()).last_hidden_state
        return self.head(Padded(hidden, joined.mask).mean())
