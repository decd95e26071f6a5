"""Speech recognition with Whisper."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch

from speechtox.data.audio import SAMPLE_RATE
from speechtox.data.audio.recordings import Recordings
from speechtox.data.audio.segments import quietest
from speechtox.data.text import tidy
from speechtox.features import pretrained
from speechtox.features.backbones import WINDOW_SAMPLES, audio_windows
from speechtox.features.base import Arrays
from speechtox.features.decoding import PROMPT_TOKENS, complete_prompt_settings, greedy
from speechtox.features.inference import for_inference
from speechtox.features.spectral import RecordingInput, waveform
from speechtox.features.whisper_encoder import WhisperBackbone, padded
from speechtox.runtime import hardware, identity
from speechtox.runtime.cache import Shelf

BATCH_CLIPS = 16
# A cap that ends Whisper's repetition loops. Outside the Latin script it spends up to three tokens a letter.
TOKENS_PER_SECOND = {"en": 10}
OTHER_TOKENS_PER_SECOND = 50


class Transcriber(pretrained.Pretrained, RecordingInput):
    """Greedy decoding. With no `language`, Whisper detects it in each window."""

    VERSION = 1  # also of decoding.py
    PARTS = (WhisperBackbone,)
    shelf_name = "text"

    def __init__(self, checkpoint: str, language: str | None = None) -> None:
        self.checkpoint, self.language = checkpoint, language

    @property
    def follows_precision(self) -> bool:
        return True

    @property
    def width(self) -> int:
        return 256  # its features are UTF-8 bytes

    def transcribe(self, clips: pd.DataFrame) -> list[str]:
        """A transcript per clip; empty where there is no recording."""
        heard = iter(self.features(clips[clips.recording != ""]))
        return [next(heard).tobytes().decode() if recording else "" for recording in clips.recording]

    @cached_property
    def _loaded(self) -> tuple[Any, int]:
        model = pretrained.from_pretrained("WhisperForConditionalGeneration", self.source, dtype=hardware.dtype())
        complete_prompt_settings(model, pretrained.tokenizer(self.source))
        parameters = model.num_parameters()
        return for_inference(model), parameters

    def frozen_parameters(self) -> int:
        return self._loaded[1]

    def shelves(self) -> dict[str, Shelf]:
        transcriber = identity.of(self, without=("checkpoint", "language"))  # a system may set the language later
        settings = transcriber, self.source.revision, self.language, hardware.precision(), hardware.device().type
        return {self.shelf_name: Shelf(f"{self.source.title}-transcripts", *settings)}

    def bytes_needed(self, clips: pd.DataFrame) -> float:
        return len(clips) * 4096

    def compute(self, clips: pd.DataFrame) -> Iterator[tuple[int, Arrays]]:
        recordings, names = Recordings(), clips.recording.tolist()
        order = np.argsort(clips.seconds.to_numpy(), kind="stable").tolist()
        for start in range(0, len(order), BATCH_CLIPS):
            batch = order[start : start + BATCH_CLIPS]
            # Whisper invents words for digital silence.
            windows = [[w for w in audio_windows(waveform(recordings, names[i])) if w.any()] for i in batch]
            flat = [window for clip in windows for window in clip]
            texts = (
                text for at in range(0, len(flat), BATCH_CLIPS) for text in self._decode(flat[at : at + BATCH_CLIPS])
            )
            for position, clip in zip(batch, windows, strict=True):
                text = tidy(" ".join([next(texts) for _ in clip]))
                yield position, {self.shelf_name: np.frombuffer(text.encode(), np.uint8)}

    @torch.inference_mode()
    def _decode(self, windows: list[torch.Tensor]) -> list[str]:
        model, tokenizer = self._loaded[0], pretrained.tokenizer(self.source)
        # Here the encoder does get 30 s: the decoder has learned to stop at the padding, and loops without it.
        encoder = WhisperBackbone(model.get_encoder()).eval()
        whole = (padded(window, WINDOW_SAMPLES).to(hardware.device()) for window in windows)
        states = torch.cat([encoder.encode([window], every_layer=False)[0] for window in whole])
        rate = TOKENS_PER_SECOND.get(self.language or "", OTHER_TOKENS_PER_SECOND)
        room = model.config.max_target_positions - PROMPT_TOKENS
        needs = [int(rate * (1 + len(window) / SAMPLE_RATE)) for window in windows]
        rows = greedy(model, states, self.language, [min(need, room) for need in needs])
        texts = []
        for window, need, row in zip(windows, needs, rows, strict=True):
            out_of_room = need > room and row[-1] != model.generation_config.eos_token_id
            if out_of_room and len(window) > 2 * SAMPLE_RATE:
                texts.append(" ".join(self._decode(_halves(window))))
            else:
                texts.append(tokenizer.decode(row, skip_special_tokens=True))
        return texts


def _halves(window: torch.Tensor) -> list[torch.Tensor]:
    """Cut at the quietest moment of the middle third."""
    third = len(window) // 3
    cut = third + quietest(window[third : 2 * third].numpy())
    return [window[:cut], window[cut:]]
