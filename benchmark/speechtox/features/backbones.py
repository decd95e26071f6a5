"""Pretrained encoders on each clip's real length. Long clips pass in windows, and padding never reaches a clip."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from speechtox.batch import Padded
from speechtox.data.audio import SAMPLE_RATE
from speechtox.features import pretrained
from speechtox.features.batch_independence import same_in_any_batch
from speechtox.runtime.hub import Checkpoint

WINDOW_SAMPLES = 30 * SAMPLE_RATE
MAX_WINDOW_TOKENS = 512


class Backbone(nn.Module, ABC):
    VERSION = 1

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
    VERSION = 1

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model: Any = model
        # Less two: RoBERTa numbers its positions from 2.
        self.window = min(getattr(self.model.config, "max_position_embeddings", 10**6) - 2, MAX_WINDOW_TOKENS)

    def windows(self, clip: torch.Tensor) -> list[torch.Tensor]:
        if len(clip) <= self.window:
            return [clip]
        bodies = clip[1:-1].tensor_split(-(-(len(clip) - 2) // (self.window - 2)))
        return [torch.cat([clip[:1], body, clip[-1:]]) for body in bodies]

    def encode(self, windows: list[torch.Tensor], every_layer: bool) -> list[torch.Tensor]:
        tokens, mask = Padded.of(windows)
        with same_in_any_batch(self.model):
            output = self.model(tokens, attention_mask=mask.long(), output_hidden_states=every_layer)
        states = _layers(output, every_layer)
        return [layers[:, : len(window)] for layers, window in zip(states, windows, strict=True)]


class WaveformBackbone(Backbone):
    """wav2vec 2.0, HuBERT and their kin. One window at a time: their group norm would average over padding."""

    VERSION = 1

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
