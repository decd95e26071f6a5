"""Pretrained encoders on each clip's real length. Long clips pass in windows, and padding never reaches a clip."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from speechtox.batch import Padded
from speechtox.checkpoints import Checkpoint
from speechtox.data.audio import SAMPLE_RATE
from speechtox.errors import UnavailableError
from speechtox.features import pretrained
from speechtox.features.spectral import log_mel

WINDOW_SAMPLES = 30 * SAMPLE_RATE
MAX_WINDOW_TOKENS = 512


class Backbone(nn.Module, ABC):
    @abstractmethod
    def windows(self, clip: torch.Tensor) -> list[torch.Tensor]:
        """A clip's samples or tokens, in pieces that the model can take."""

    @abstractmethod
    def encode(self, windows: list[torch.Tensor], every_layer: bool) -> list[torch.Tensor]:
        """[layers, positions, width] per window: the embedding and each layer, or the last layer alone."""

    def states(self, clips: list[torch.Tensor], every_layer: bool) -> list[torch.Tensor]:
        windows = [self.windows(clip) for clip in clips]
        encoded = iter(self.encode([window for clip in windows for window in clip], every_layer))
        return [torch.cat([next(encoded) for _ in clip], dim=1) if len(clip) > 1 else next(encoded) for clip in windows]

    def forward(self, raw: Padded) -> Padded:
        return Padded.of([states[0] for states in self.states(raw.unpadded(), every_layer=False)])


def audio_windows(samples: torch.Tensor) -> list[torch.Tensor]:
    """Equal parts of at most 30 s, so that none is a sliver."""
    return list(samples.tensor_split(-(-len(samples) // WINDOW_SAMPLES)))


def _layers(output: Any, every_layer: bool) -> torch.Tensor:
    """[windows, layers, positions, width] from a transformers output."""
    earlier = output.hidden_states[:-1] if every_layer else ()
    return torch.stack([*earlier, output.last_hidden_state], dim=1)


class TextBackbone(Backbone):
    def __init__(self, checkpoint: Checkpoint, depth: int | None, dtype: torch.dtype) -> None:
        super().__init__()
        self.model: Any = pretrained.model(checkpoint, depth, dtype)
        # Less two: RoBERTa numbers its positions from 2.
        self.window = min(getattr(self.model.config, "max_position_embeddings", 10**6) - 2, MAX_WINDOW_TOKENS)

    def windows(self, clip: torch.Tensor) -> list[torch.Tensor]:
        if len(clip) <= self.window:
            return [clip]
        bodies = clip[1:-1].tensor_split(-(-(len(clip) - 2) // (self.window - 2)))
        return [torch.cat([clip[:1], body, clip[-1:]]) for body in bodies]

    def encode(self, windows: list[torch.Tensor], every_layer: bool) -> list[torch.Tensor]:
        tokens, mask = Padded.of(windows)
        states = _layers(self.model(tokens, attention_mask=mask.long(), output_hidden_states=every_layer), every_layer)
        return [layers[:, : len(window)] for layers, window in zip(states, windows, strict=True)]


class WaveformBackbone(Backbone):
    """wav2vec 2.0, HuBERT and their kin. One window at a time: their group norm would average over padding."""

    def __init__(self, checkpoint: Checkpoint, depth: int | None, dtype: torch.dtype) -> None:
        super().__init__()
        self.model: Any = pretrained.model(checkpoint, depth, dtype, apply_spec_augment=False, layerdrop=0.0)
        self.model.feature_extractor._freeze_parameters()  # the convolutions stay fixed, as in wav2vec 2.0's own recipe
        self.normalise = pretrained.from_pretrained("AutoFeatureExtractor", checkpoint).do_normalize

    def windows(self, clip: torch.Tensor) -> list[torch.Tensor]:
        return audio_windows(functional.layer_norm(clip, clip.shape, eps=1e-7) if self.normalise else clip)

    def encode(self, windows: list[torch.Tensor], every_layer: bool) -> list[torch.Tensor]:
        outputs = (
            self.model(window[None].to(self.model.dtype), output_hidden_states=every_layer) for window in windows
        )
        return [_layers(output, every_layer)[0] for output in outputs]


class WhisperBackbone(Backbone):
    """Whisper's encoder layers on real frames; transformers' own `forward` insists on 30 s.

    All windows share each matrix product, end to end with no padding, and attend separately.
    """

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder: Any = encoder
        self.encoder.embed_positions.requires_grad_(False)

    def windows(self, clip: torch.Tensor) -> list[torch.Tensor]:
        return audio_windows(clip)

    def encode(self, windows: list[torch.Tensor], every_layer: bool) -> list[torch.Tensor]:
        embedded = [self._embed(window) for window in windows]
        lengths, hidden, earlier = [len(window) for window in embedded], torch.cat(embedded), []
        for layer in self.encoder.layers:
            if every_layer:
                earlier.append(hidden)
            hidden = hidden + self._dropout(self._attend(layer.self_attn, layer.self_attn_layer_norm(hidden), lengths))
            hidden = hidden + self._dropout(layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(hidden)))))
        return list(torch.stack([*earlier, self.encoder.layer_norm(hidden)]).split(lengths, dim=1))

    def _dropout(self, hidden: torch.Tensor) -> torch.Tensor:
        return functional.dropout(hidden, self.encoder.dropout, self.training)

    def _embed(self, samples: torch.Tensor) -> torch.Tensor:
        mel = log_mel(samples, self.encoder.num_mel_bins).T.to(self.encoder.conv1.weight.dtype)
        frames = functional.gelu(self.encoder.conv2(functional.gelu(self.encoder.conv1(mel)))).T
        return self._dropout(frames + self.encoder.embed_positions.weight[: len(frames)])

    @staticmethod
    def _attend(attention: Any, hidden: torch.Tensor, lengths: list[int]) -> torch.Tensor:
        projections = attention.q_proj(hidden) * attention.scaling, attention.k_proj(hidden), attention.v_proj(hidden)
        heads = (part.unflatten(1, (attention.num_heads, -1)).split(lengths) for part in projections)
        mixed = [_attention(*(part.transpose(0, 1) for part in window)) for window in zip(*heads, strict=True)]
        return attention.out_proj(torch.cat(mixed))


def _attention(queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    """[heads, positions, head width] each, queries already scaled, to [positions, width]."""
    if queries.is_cpu and queries.dtype == torch.bfloat16 and not queries.requires_grad:
        # Head by head, the scores stay in the processor's cache: twice as fast as PyTorch's fused kernel.
        return torch.cat([(q @ k.T).softmax(-1) @ v for q, k, v in zip(queries, keys, values, strict=True)], dim=1)
    mixed = functional.scaled_dot_product_attention(queries[None], keys[None], values[None], scale=1.0)
    return mixed[0].transpose(0, 1).flatten(1)


def speech_backbone(checkpoint: Checkpoint, depth: int | None, dtype: torch.dtype) -> Backbone:
    config = pretrained.config(checkpoint)
    if config.model_type == "whisper":
        whisper: Any = pretrained.model(checkpoint, depth, dtype, decoder_layers=0)
        return WhisperBackbone(whisper.encoder)
    if hasattr(config, "conv_stride"):
        return WaveformBackbone(checkpoint, depth, dtype)
    raise UnavailableError(f"{checkpoint.name} is a {config.model_type} model, not Whisper or of the wav2vec 2.0 kind")
