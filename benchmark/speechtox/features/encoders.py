"""Inputs from a pretrained encoder: frozen and cached, or fine-tuned with the network."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import torch
from pydantic import PositiveInt
from torch import nn

from speechtox.data.audio.recordings import Recordings
from speechtox.errors import UnavailableError
from speechtox.features import pretrained
from speechtox.features.backbones import Backbone, TextBackbone, WaveformBackbone
from speechtox.features.base import (
    STATISTICS,
    Arrays,
    CachedInput,
    Features,
    Statistics,
    TextInput,
    averaged,
    banded,
    batches_of_equal_length,
    stored,
)
from speechtox.features.inference import for_inference, loading_dtype, weight_count
from speechtox.features.spectral import RecordingInput, waveform
from speechtox.features.tokens import Tokens
from speechtox.features.whisper_encoder import POSITIONS_PER_SECOND, WhisperBackbone
from speechtox.runtime import hardware, identity
from speechtox.runtime.cache import Shelf

Output = Literal["frames", "blended", "mean", "layers"]
CHARACTERS_PER_TOKEN = 3
BATCH_SECONDS = 10  # enough rows for a product at full speed


class Frozen(NamedTuple):
    backbone: Backbone
    parameters: int


class Encoder(pretrained.Pretrained, CachedInput):
    """
    Args:
        checkpoint: A Hugging Face name, `name@revision`, or a folder.
        output: What a frozen encoder gives. `frames`: the last layer at each position. `blended`: the mean of all
            layers at each position. `mean`: one pooled position. `layers`: [layers, STATISTICS, width], pooled.
        depth: Stop after this many layers.
        fine_tune: Train the encoder with the network, which then always gets `frames`.
        bands: For `mean`: in place of the last layer, all layers in this many bands of neighbours, side by side.
        statistics: For `mean`: this many of the mean, maximum and deviation over positions, side by side.
    """

    VERSION = 1
    stride = 1  # positions that a cached frame averages
    _load_shared: Callable[[], Frozen] | None = None

    def __init__(
        self,
        checkpoint: str,
        output: Output = "frames",
        depth: PositiveInt | None = None,
        fine_tune: bool = False,
        bands: PositiveInt | None = None,
        statistics: Statistics = 1,
    ) -> None:
        self.checkpoint, self.output, self.depth, self.fine_tune = checkpoint, output, depth, fine_tune
        self.bands, self.statistics = bands, statistics
        self.shelf_name = "layers" if output == "mean" else output

    @property
    def follows_precision(self) -> bool:
        return not self.fine_tune

    @abstractmethod
    def backbone(self, dtype: torch.dtype) -> Backbone: ...

    @abstractmethod
    def raw(self, clips: pd.DataFrame) -> Features:
        """The samples or tokens that the backbone takes."""

    @abstractmethod
    def batches(self, raw: Features) -> Iterator[list[int]]:
        """Positions that can be encoded together with no padding, so that none affects another."""

    @abstractmethod
    def positions(self, clips: pd.DataFrame) -> float:
        """Roughly how many the clips have in all."""

    @property
    def width(self) -> int:
        config = pretrained.config(self.source)
        if self.output != "mean" or self.fine_tune:
            return config.hidden_size
        layers = min(self.depth or config.num_hidden_layers, config.num_hidden_layers)
        return min(self.bands or 1, layers) * self.statistics * config.hidden_size

    @cached_property
    def _frozen(self) -> Frozen:
        if self._load_shared:
            return self._load_shared()
        backbone = self.backbone(loading_dtype(self.precision))
        parameters = weight_count(backbone)
        for_inference(backbone, self.precision)
        return Frozen(backbone, parameters)

    def frozen_parameters(self) -> int:
        return 0 if self.fine_tune else self._frozen.parameters

    def can_share_with(self, other: pretrained.Pretrained) -> bool:
        """Whether that transcriber's or classifier's pass is also this encoder's."""
        is_same_network = self.source.revision == other.source.revision and self.precision == other.precision
        return is_same_network and not self.fine_tune and self.depth is None

    def share(self, load: Callable[[], Frozen]) -> None:
        """Use another's copy of the encoder."""
        self._load_shared = load

    def keep(self, keys: list[str], states: torch.Tensor) -> None:
        """Store the features of [layers, positions, width] states from such a pass."""
        shelves = self.shelves()
        for name, array in self._arrays(states).items():
            for key in keys:
                shelves[name].put(key, array)

    def shelves(self) -> dict[str, Shelf]:
        encoder = identity.of(self, without=("checkpoint", "output", "fine_tune", "bands", "statistics"))
        settings = encoder, self.source.revision, self.precision, hardware.device().type
        return {name: Shelf(f"{self.source.title}-{name}", *settings) for name in self._stored_outputs}

    @property
    def _stored_outputs(self) -> list[str]:
        """One pass serves every output, but for `blended`: few systems want it, and it doubles the space."""
        return ["frames", "layers", "blended"] if self.output == "blended" else ["frames", "layers"]

    def bytes_needed(self, clips: pd.DataFrame) -> float:
        config = pretrained.config(self.source)
        frames = self.positions(clips) / self.stride * (len(self._stored_outputs) - 1)
        pooled = len(clips) * (config.num_hidden_layers + 1) * len(STATISTICS)
        return (frames + pooled) * config.hidden_size * 2

    def compute(self, clips: pd.DataFrame) -> Iterator[tuple[int, Arrays]]:
        raw = self.raw(clips)
        for batch in self.batches(raw):
            with torch.inference_mode():
                items = [torch.from_numpy(raw.read(position)).to(hardware.device()) for position in batch]
                arrays = [self._arrays(states) for states in self._frozen.backbone.states(items, every_layer=True)]
            yield from zip(batch, arrays, strict=True)

    def _arrays(self, states: torch.Tensor) -> Arrays:
        statistics = []
        for part in states.split(max(1, 2**19 // states[0].numel())):  # what fits the processor's cache
            part = part.float()
            mean = part.mean(1)
            deviation = (part - mean[:, None]).square_().mean(1).sqrt()
            statistics.append(torch.stack([mean, part.amax(1), deviation], dim=1))
        arrays = {"layers": stored(torch.cat(statistics))}
        if "frames" in self._stored_outputs:
            arrays["frames"] = stored(averaged(states[-1], self.stride))
        if self.output == "blended":
            arrays["blended"] = stored(averaged(states[1:].mean(0, dtype=torch.float32), self.stride))
        return arrays

    def prepare(self, clips: pd.DataFrame) -> None:
        if not self.fine_tune:
            super().prepare(clips)

    def features(self, clips: pd.DataFrame) -> Features:
        if self.fine_tune:
            return self.raw(clips)
        cached = super().features(clips)
        if self.output == "mean":
            return Features(lambda position: self._pooled(cached.read(position)), np.ones(len(clips)))
        return cached

    def _pooled(self, layers: np.ndarray) -> np.ndarray:
        chosen = banded(layers, self.bands, self.statistics) if self.bands else layers[-1, : self.statistics]
        return chosen.reshape(1, -1)

    def module(self, train: pd.DataFrame | None) -> nn.Module:
        return self.backbone(torch.float32) if self.fine_tune else super().module(train)


class TextEncoder(Encoder, TextInput):
    """Any BERT-like encoder. `Tokens` explains `fold_accents`."""

    VERSION = 1
    PARTS = (Tokens, TextBackbone)

    def __init__(
        self,
        checkpoint: str,
        output: Output = "frames",
        depth: PositiveInt | None = None,
        fine_tune: bool = False,
        fold_accents: bool = True,
        bands: PositiveInt | None = None,
        statistics: Statistics = 1,
    ) -> None:
        super().__init__(checkpoint, output, depth, fine_tune, bands, statistics)
        self._tokens = Tokens(checkpoint, fold_accents=fold_accents)

    @property
    def precision(self) -> str:
        """int8 is for the pooled outputs. It costs a network that attends to each token too much: see docs/speed.md."""
        return super().precision if self.shelf_name == "layers" else hardware.floats(super().precision)

    @property
    def _stored_outputs(self) -> list[str]:
        return ["layers"] if hardware.is_quantised(self.precision) else super()._stored_outputs

    def fit(self, train: pd.DataFrame) -> None:
        self._tokens.fit(train)

    def backbone(self, dtype: torch.dtype) -> Backbone:
        return TextBackbone(pretrained.model(self.source, self.depth, dtype))

    def raw(self, clips: pd.DataFrame) -> Features:
        return self._tokens.features(clips)

    def positions(self, clips: pd.DataFrame) -> float:
        return self.lengths(clips).sum() / CHARACTERS_PER_TOKEN

    def batches(self, raw: Features) -> Iterator[list[int]]:
        return batches_of_equal_length(raw.lengths)

    def keys_by_tokens(self, clips: pd.DataFrame) -> dict[tuple[int, ...], list[str]]:
        """Of the clips that fit one window. Another's pass over the very same tokens gives their features."""
        found: dict[tuple[int, ...], list[str]] = {}
        for key, tokens in zip(self.keys(clips), self.raw(clips), strict=True):
            if len(self._frozen.backbone.windows(torch.from_numpy(tokens))) == 1:
                found.setdefault(tuple(tokens.tolist()), []).append(key)
        return found

    def save(self, folder: Path) -> None:
        self._tokens.save(folder)

    def load(self, folder: Path) -> None:
        self._tokens.load(folder)


class SpeechEncoder(Encoder, RecordingInput):
    """Whisper's encoder, or one of the wav2vec 2.0 kind. `WhisperBackbone` explains `stand_ins`."""

    VERSION = 1
    PARTS = (WhisperBackbone, WaveformBackbone)
    stride = 8  # 160 ms

    def __init__(
        self,
        checkpoint: str,
        output: Output = "frames",
        depth: PositiveInt | None = None,
        fine_tune: bool = False,
        stand_ins: bool = True,
        bands: PositiveInt | None = None,
        statistics: Statistics = 1,
    ) -> None:
        super().__init__(checkpoint, output, depth, fine_tune, bands, statistics)
        self.stand_ins = stand_ins and not fine_tune

    def backbone(self, dtype: torch.dtype) -> Backbone:
        config = pretrained.config(self.source)
        if config.model_type == "whisper":
            whisper = pretrained.model(self.source, self.depth, dtype, decoder_layers=0)
            return WhisperBackbone(whisper.encoder, self.source.revision, self.stand_ins)
        if hasattr(config, "conv_stride"):
            return WaveformBackbone(self.source, self.depth, dtype)
        raise UnavailableError(
            f"{self.source.name} is a {config.model_type} model, not Whisper or of the wav2vec 2.0 kind"
        )

    def can_share_with(self, other: pretrained.Pretrained) -> bool:
        return self.stand_ins and super().can_share_with(other)

    def raw(self, clips: pd.DataFrame) -> Features:
        recordings, names = Recordings(), clips.recording.tolist()
        return Features(lambda position: waveform(recordings, names[position]).numpy(), self.lengths(clips))

    def positions(self, clips: pd.DataFrame) -> float:
        return clips.seconds.sum() * POSITIONS_PER_SECOND

    def batches(self, raw: Features) -> Iterator[list[int]]:
        # Integer products are exact. In floats, a clip's rounding would depend on the others' lengths.
        most_seconds = BATCH_SECONDS if hardware.is_quantised(self.precision) else 0
        batch: list[int] = []
        for position in range(len(raw)):
            if batch and raw.lengths[[*batch, position]].sum() > most_seconds:
                yield batch
                batch = []
            batch.append(position)
        yield batch
