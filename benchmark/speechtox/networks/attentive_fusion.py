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

    def __init__(self, width: int, released: bool, scale: float = 1.0) -> None:
        super().__init__()
        self.scale = scale  # of the product
        self.text, self.audio, self.released = nn.Linear(width, width), nn.Linear(width, width), released

    def forward(self, text: Padded, audio: Padded) -> torch.Tensor:
        product = self.audio(audio.values) @ self.text(text.values).transpose(1, 2)  # [clips, audio, text]
        product = product.float() * self.scale
        weights = product.tanh().exp() * audio.mask[:, :, None]
        normalised = weights / (weights.sum(1, keepdim=True) + EPSILON)
        return (normalised * (product if self.released else weights)).sum(1) * text.mask


class AttentiveFusion(nn.Module):
    """The defaults are the published sizes. `fusion` also selects the paper's three ablations.

    Args:
        word_dropout: In training, this share of tokens becomes token 0, which to SentencePiece is "unknown".
        readout: The fusion layer gives a number per text position, and the classifier has a weight for each, so what
            it learns of a word holds at one position only. With `readout`, the text begins with that many start
            markers, and the classifier reads those positions alone.
    """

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
        word_dropout: Dropout = 0.0,
        readout: PositiveInt | None = None,
    ) -> None:
        super().__init__()
        sizes = {"d_model": width, "nhead": heads, "dim_feedforward": feedforward, "dropout": dropout}

        def pipeline(text_is_decoded: bool) -> Pipeline:
            speech, text = SpeechSampling(shapes.audio, filters, width), TextSampling(shapes.text, width)
            source, target = (speech, text) if text_is_decoded else (text, speech)
            return Pipeline(source, target, layers, attention_dropout, **sizes)

        self.max_tokens, self.word_dropout = max_tokens, word_dropout
        self.fusion: FusionLayer | None
        self.readout: int | None
        self.pipeline1 = pipeline(text_is_decoded=True) if fusion != "pipeline2" else None
        self.pipeline2 = pipeline(text_is_decoded=False) if fusion != "pipeline1" else None
        if fusion not in ("attentive", "released"):
            self.fusion, self.readout = None, None
            self.head = nn.Linear(2 * width if fusion == "concat" else width, shapes.classes)
            return
        # A few positions must carry the whole answer: they need large weights, and a tanh that does not saturate.
        self.fusion, self.readout = FusionLayer(width, fusion == "released", width**-0.5 if readout else 1.0), readout
        self.head = nn.Linear(readout or max_tokens, shapes.classes)
        if readout:
            nn.init.normal_(self.head.weight)

    def forward(self, batch: Batch) -> torch.Tensor:
        text = self._tokens(batch.text)
        outputs = [self.pipeline1(batch.audio, text)] if self.pipeline1 else []
        outputs += [self.pipeline2(text, batch.audio)] if self.pipeline2 else []
        if not self.fusion:
            return self.head(torch.cat([output.mean() for output in outputs], dim=1))
        fused = self.fusion(*outputs)
        if not self.readout:
            return self.head(nn.functional.pad(fused, (0, self.max_tokens - fused.shape[1])))
        at_rest = 0 if self.fusion.released else 1  # what the layer gives for a product of zero
        return self.head(fused[:, : self.readout] - at_rest)

    def _tokens(self, text: Padded) -> Padded:
        tokens, mask = text.values[:, : self.max_tokens], text.mask[:, : self.max_tokens]
        if self.readout:
            tokens, mask = (torch.cat([part[:, [0] * (self.readout - 1)], part], dim=1) for part in (tokens, mask))
        if self.training and self.word_dropout:
            tokens = tokens * (torch.rand(tokens.shape, device=tokens.device) >= self.word_dropout)
        return Padded(tokens, mask)
