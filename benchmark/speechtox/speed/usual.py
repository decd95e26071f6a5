"""The usual way, as both papers did it: stock transformers in fp32, audio padded to 30 s, text to a fixed length."""

import pandas as pd
import torch
from torch import nn

from speechtox.batch import Batch, Padded
from speechtox.data.audio.decoding import SAMPLE_RATE, decode
from speechtox.features import pretrained
from speechtox.features.backbones import Backbone, audio_windows
from speechtox.features.encoders import SpeechEncoder
from speechtox.features.whisper_encoder import POSITIONS_PER_SECOND
from speechtox.runtime import hardware
from speechtox.runtime.hub import resolve

TEXT_TOKENS = 128
MEL_FRAMES = 3000


class Whisper(nn.Module):
    def __init__(self, checkpoint: str) -> None:
        super().__init__()
        self.extractor = pretrained.from_pretrained("AutoFeatureExtractor", resolve(checkpoint))
        self.encoder = pretrained.model(resolve(checkpoint), None).encoder

    def inputs(self, clips: pd.DataFrame) -> Padded:
        waves = [decode(clip.audio, clip.start, clip.end) / 32768 for clip in clips.itertuples()]
        mel = self.extractor(waves, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
        return _all_real(mel.to(hardware.device()))

    def forward(self, mel: Padded) -> Padded:
        return _all_real(self.encoder(mel.values).last_hidden_state)


class Bert(nn.Module):
    def __init__(self, checkpoint: str) -> None:
        super().__init__()
        self.tokenizer, self.model = (
            pretrained.tokenizer(resolve(checkpoint)),
            pretrained.model(resolve(checkpoint), None),
        )

    def inputs(self, clips: pd.DataFrame) -> Padded:
        options = {"padding": "max_length", "truncation": True, "max_length": TEXT_TOKENS, "return_tensors": "pt"}
        tokens = self.tokenizer(clips.text.tolist(), **options).to(hardware.device())
        return Padded(tokens.input_ids, tokens.attention_mask.bool())

    def forward(self, tokens: Padded) -> Padded:
        return Padded(self.model(tokens.values, attention_mask=tokens.mask.long()).last_hidden_state, tokens.mask)


class PaddedWhisper(Backbone):
    """Stock Whisper on 30 s, of which the real positions are kept."""

    def __init__(self, checkpoint: str) -> None:
        super().__init__()
        self.stock = Whisper(checkpoint)

    def windows(self, clip: torch.Tensor) -> list[torch.Tensor]:
        return audio_windows(clip)

    def encode(self, windows: list[torch.Tensor], every_layer: bool) -> list[torch.Tensor]:
        states = []
        for window in windows:
            mel = self.stock.extractor(
                window.cpu().numpy(), sampling_rate=SAMPLE_RATE, return_tensors="pt"
            ).input_features
            layers = self.stock.encoder(mel.to(window.device), output_hidden_states=True).hidden_states
            states.append(torch.cat(layers)[:, : len(window) * POSITIONS_PER_SECOND // SAMPLE_RATE])
        return states


class PaddedSpeechEncoder(SpeechEncoder):
    def backbone(self, dtype: torch.dtype) -> Backbone:
        return PaddedWhisper(self.checkpoint)


def _all_real(values: torch.Tensor) -> Padded:
    return Padded(values, values.new_ones(values.shape[:2], dtype=torch.bool))


def padded_in_full(batch: Batch, frames: int = MEL_FRAMES) -> Batch:
    """A batch of log-mel frames and tokens, padded to fixed lengths."""

    def padded(part: Padded, length: int) -> Padded:
        values = part.values.new_zeros((len(part.values), length, *part.values.shape[2:]))
        kept = min(length, part.values.shape[1])
        values[:, :kept] = part.values[:, :kept]
        return Padded(values, nn.functional.pad(part.mask[:, :kept], (0, length - kept)))

    return Batch(padded(batch.audio, frames), padded(batch.text, TEXT_TOKENS))
