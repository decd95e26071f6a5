"""Whisper's encoder layers on a clip's real frames; transformers' own `forward` insists on 30 s."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional

from speechtox.data.audio import SAMPLE_RATE
from speechtox.features.backbones import WINDOW_SAMPLES, Backbone, audio_windows
from speechtox.features.spectral import log_mel

POSITIONS_PER_SECOND = 50
POSITION_SAMPLES = SAMPLE_RATE // POSITIONS_PER_SECOND
SINKS, SPACED = 32, 64  # positions that stand in for the padding
REACH = 3  # positions that the spectrogram and the convolutions see to either side

# Finding one takes a pass over 30 s, and a bench loads the same encoder many times.
_sink_orders: dict[tuple[object, ...], torch.Tensor] = {}


class _Window(NamedTuple):
    hidden: torch.Tensor  # [positions, width], the real ones first
    real: int
    bias: torch.Tensor | None  # [positions], added to each attention score: the log of how many it stands for


class Encoded(NamedTuple):
    layers: torch.Tensor  # [layers, real positions, width]
    memory: torch.Tensor  # [positions, width]: the last layer with the padding or its stand-ins, for the decoder
    bias: torch.Tensor | None  # as in _Window


class WhisperBackbone(Backbone):
    """All windows share each matrix product, end to end, and attend separately.

    Whisper parks spare attention on some positions of its padding, whose activations grow forty-fold. With no
    padding, frames of speech become these sinks. `stand_ins` therefore adds the likeliest sinks, and an even sample
    of the padding that is weighted to count for the rest. An encoder that is being fine-tuned adapts without them.
    """

    VERSION = 1

    def __init__(self, encoder: nn.Module, revision: str, stand_ins: bool = False) -> None:
        super().__init__()
        self.encoder: Any = encoder
        self.encoder.embed_positions.requires_grad_(False)
        self.revision, self.stand_ins = revision, stand_ins

    def windows(self, clip: torch.Tensor) -> list[torch.Tensor]:
        return audio_windows(clip)

    def encode(self, windows: list[torch.Tensor], every_layer: bool) -> list[torch.Tensor]:
        embed = self._with_stand_ins if self.stand_ins else self._alone
        return [each.layers for each in self._through_layers([embed(window) for window in windows], every_layer)]

    def for_decoder(self, window: torch.Tensor, stand_ins: bool, every_layer: bool = False) -> Encoded:
        """The decoder has learned to stop at the padding, and loops with neither that nor its stand-ins."""
        embedded = self._with_stand_ins(window) if stand_ins else self._alone(padded(window, WINDOW_SAMPLES))
        return self._through_layers([embedded], every_layer)[0]

    def _through_layers(self, windows: list[_Window], every_layer: bool) -> list[Encoded]:
        hidden, earlier = torch.cat([window.hidden for window in windows]), []
        for layer in self.encoder.layers:
            if every_layer:
                earlier.append(hidden)
            hidden = hidden + self._dropout(_attend(layer.self_attn, layer.self_attn_layer_norm(hidden), windows))
            hidden = hidden + self._dropout(layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(hidden)))))
        states = torch.stack([*earlier, self.encoder.layer_norm(hidden)]).split([len(w.hidden) for w in windows], dim=1)
        return [Encoded(each[:, : w.real], each[-1].clone(), w.bias) for each, w in zip(states, windows, strict=True)]

    def _dropout(self, hidden: torch.Tensor) -> torch.Tensor:
        return functional.dropout(hidden, self.encoder.dropout, self.training)

    def _frames(self, samples: torch.Tensor) -> torch.Tensor:
        mel = log_mel(samples, self.encoder.num_mel_bins).T.to(self.encoder.conv1.weight.dtype)
        return functional.gelu(self.encoder.conv2(functional.gelu(self.encoder.conv1(mel)))).T

    def _alone(self, samples: torch.Tensor) -> _Window:
        frames = self._frames(samples)
        return _Window(self._dropout(frames + self.encoder.embed_positions.weight[: len(frames)]), len(frames), None)

    def _with_stand_ins(self, samples: torch.Tensor) -> _Window:
        real, full = len(samples) // POSITION_SAMPLES, WINDOW_SAMPLES // POSITION_SAMPLES
        if full - real <= SINKS + SPACED:
            return self._alone(padded(samples, WINDOW_SAMPLES))._replace(real=real)
        sinks = self._sink_order[self._sink_order >= real][:SINKS]
        spaced = real + ((torch.arange(SPACED) + 0.5) * (full - real) / SPACED).long()
        positions = torch.cat([torch.arange(real), sinks, spaced]).to(samples.device)
        # Out of the sound's reach, the padding's frames are all the same.
        frames = self._frames(padded(samples, (real + 2 * REACH) * POSITION_SAMPLES))
        hidden = frames[positions.clamp(max=real + REACH)] + self.encoder.embed_positions.weight[positions]
        bias = hidden.new_zeros(len(hidden))
        bias[-SPACED:] = math.log((full - real - SINKS) / SPACED)
        return _Window(hidden, real, bias)

    @cached_property
    def _sink_order(self) -> torch.Tensor:
        weight, layers = self.encoder.conv1.weight, self.encoder.layers
        network = self.revision, len(layers), type(layers[0].fc1), weight.dtype, weight.device
        if network not in _sink_orders:
            _sink_orders[network] = self._find_sink_order()
        return _sink_orders[network]

    def _find_sink_order(self) -> torch.Tensor:
        """Positions, by how large their activations grow after a second of noise. Other sounds give much the same."""
        noise = torch.randn(SAMPLE_RATE, generator=torch.Generator().manual_seed(0)) * 0.05
        window = self._alone(padded(noise, WINDOW_SAMPLES).to(self.encoder.conv1.weight.device))
        states = self._through_layers([window], every_layer=True)[0].layers[:-1]  # the last is normalised
        return states.float().norm(dim=2).amax(0).cpu().argsort(descending=True, stable=True)


def padded(samples: torch.Tensor, length: int) -> torch.Tensor:
    return functional.pad(samples, (0, length - len(samples)))


def _attend(attention: Any, hidden: torch.Tensor, windows: list[_Window]) -> torch.Tensor:
    projections = attention.q_proj(hidden) * attention.scaling, attention.k_proj(hidden), attention.v_proj(hidden)
    lengths = [len(window.hidden) for window in windows]
    heads = (part.unflatten(1, (attention.num_heads, -1)).transpose(0, 1).split(lengths, dim=1) for part in projections)
    mixed = [_attention(q, k, v, window.bias) for q, k, v, window in zip(*heads, windows, strict=True)]
    return attention.out_proj(torch.cat(mixed))


def _attention(
    queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, bias: torch.Tensor | None
) -> torch.Tensor:
    """[heads, positions, head width] each, queries already scaled, to [positions, width]."""
    if queries.is_cpu and queries.dtype == torch.bfloat16:
        # Head by head, the scores stay in the processor's cache: twice as fast as PyTorch's fused kernel.
        heads = zip(queries, keys, values, strict=True)
        return torch.cat([functional.linear(q, k, bias).softmax(-1) @ v for q, k, v in heads], dim=1)
    mask = None if bias is None else bias[None, None, None]
    mixed = functional.scaled_dot_product_attention(queries[None], keys[None], values[None], mask, scale=1.0)
    return mixed[0].transpose(0, 1).flatten(1)
