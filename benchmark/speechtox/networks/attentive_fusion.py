"""Attentive Fusion (Mandal et al. 2024). docs/fidelity.md lists what the paper leaves open."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, PositiveInt
from torch import nn

from speechtox.batch import Batch, Padded, Shapes
from speechtox.networks.layers import Convolution, Dropout, Lstm, mapped, require_whole_heads, with_positions

EPSILON = 1e-7


class SpeechSampling(nn.Module):
    def __init__(self, mels: int, filters: Sequence[int], width: int) -> None:
        super().__init__()
        self.first = Convolution(mels, filters[0], 3, stride=1, padding=1)
        self.second = Convolution(filters[0], filters[1], 3, stride=2, padding=1)
        self.gelu = nn.GELU()
        self.lstm = Lstm(filters[1], width)

    def forward(self, mel: Padded) -> Padded:
        frames = mapped(self.gelu, self.second.over(mapped(self.gelu, self.first.over(mel))))
        return with_positions(self.lstm.over(frames))


class TextSampling(nn.Module):
    def __init__(self, vocabulary: int, width: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, width)
        nn.init.uniform_(self.embedding.weight, -0.05, 0.05)  # Keras's default, which the scaling below assumes

    def forward(self, tokens: Padded) -> Padded:
        scale = math.sqrt(self.embedding.embedding_dim)
        return with_positions(Padded(self.embedding(tokens.values) * scale, tokens.mask))


class Pipeline(nn.Module):
    """One modality is encoded, the other is decoded against it (not causally), and an LSTM reads the result."""

    def __init__(
        self, source: nn.Module, target: nn.Module, layers: int, attention_dropout: float, **sizes: Any
    ) -> None:
        super().__init__()
        self.source, self.target = source, target
        self.encoder = nn.ModuleList(nn.TransformerEncoderLayer(batch_first=True, **sizes) for _ in range(layers))
        self.decoder = nn.ModuleList(nn.TransformerDecoderLayer(batch_first=True, **sizes) for _ in range(layers))
        for module in self.modules():
            if isinstance(module, nn.MultiheadAttention):
                module.dropout = attention_dropout
        self.dropout = nn.Dropout(sizes["dropout"])
        self.lstm = Lstm(sizes["d_model"], sizes["d_model"])

    def forward(self, source: Padded, target: Padded) -> Padded:
        (memory, memory_mask), (hidden, mask) = self.source(source), self.target(target)
        for layer in self.encoder:
            memory = layer(memory, src_key_padding_mask=~memory_mask)
        for layer in self.decoder:
            hidden = layer(hidden, memory, tgt_key_padding_mask=~mask, memory_key_padding_mask=~memory_mask)
        return self.lstm.over(Padded(self.dropout(hidden), mask))


class FusionLayer(nn.Module):
    """Eqs. 1-3, summed over audio positions: [clips, text positions], zero past the end of the text."""

    def __init__(self, width: int, released: bool) -> None:
        super().__init__()
        self.text, self.audio, self.released = nn.Linear(width, width), nn.Linear(width, width), released

    def forward(self, text: Padded, audio: Padded) -> torch.Tensor:
        product = (self.audio(audio.values) @ self.text(text.values).transpose(1, 2)).float()  # [clips, audio, text]
        weights = product.tanh().exp() * audio.mask[:, :, None]
        normalised = weights / (weights.sum(1, keepdim=True) + EPSILON)
        return (normalised * (product if self.released else weights)).sum(1) * text.mask


class AttentiveFusion(nn.Module):
    """The defaults are the published sizes. `fusion` also selects the paper's three ablations."""

    VERSION = 1
    PARTS = (Convolution, Lstm)
    check_arguments = staticmethod(require_whole_heads)

    def __init__(
        self,
        shapes: Shapes,
        fusion: Literal["attentive", "released", "concat", "pipeline1", "pipeline2"] = "attentive",
        width: Annotated[int, Field(gt=0, multiple_of=2)] = 512,
        filters: Annotated[Sequence[PositiveInt], Field(min_length=2, max_length=2)] = (4096, 1024),
        layers: PositiveInt = 4,
        heads: PositiveInt = 4,
        feedforward: PositiveInt = 2048,
        dropout: Dropout = 0.3,
        attention_dropout: Dropout = 0.3,
        max_tokens: PositiveInt = 256,
    ) -> None:
        super().__init__()
        sizes = {"d_model": width, "nhead": heads, "dim_feedforward": feedforward, "dropout": dropout}

        def pipeline(text_is_decoded: bool) -> Pipeline:
            speech, text = SpeechSampling(shapes.audio, filters, width), TextSampling(shapes.text, width)
            source, target = (speech, text) if text_is_decoded else (text, speech)
            return Pipeline(source, target, layers, attention_dropout, **sizes)

        self.max_tokens = max_tokens
        self.pipeline1 = pipeline(text_is_decoded=True) if fusion != "pipeline2" else None
        self.pipeline2 = pipeline(text_is_decoded=False) if fusion != "pipeline1" else None
        self.fusion = FusionLayer(width, fusion == "released") if fusion in ("attentive", "released") else None
        self.head = nn.Linear(max_tokens if self.fusion else width * (1 + (fusion == "concat")), shapes.classes)

    def forward(self, batch: Batch) -> torch.Tensor:
        text = Padded(*(part[:, : self.max_tokens] for part in batch.text))
        outputs = [self.pipeline1(batch.audio, text)] if self.pipeline1 else []
        outputs += [self.pipeline2(text, batch.audio)] if self.pipeline2 else []
        if not self.fusion:
            return self.head(torch.cat([output.mean() for output in outputs], dim=1))
        fused = self.fusion(*outputs)
        return self.head(nn.functional.pad(fused, (0, self.max_tokens - fused.shape[1])))
