"""Speech recognition with Whisper."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.nn import functional

from speechtox.data.audio.decoding import SAMPLE_RATE
from speechtox.data.audio.recordings import Recordings
from speechtox.data.text import tidy
from speechtox.features import pretrained
from speechtox.features.backbones import WINDOW_SAMPLES, audio_windows
from speechtox.features.base import Views
from speechtox.features.decoding import PROMPT_TOKENS, greedy
from speechtox.features.encoders import CODE
from speechtox.features.spectral import RecordingInput, waveform
from speechtox.features.whisper_encoder import WhisperBackbone
from speechtox.runtime import hardware
from speechtox.runtime.cache import Shelf
from speechtox.runtime.hub import resolve
from speechtox.runtime.version import source_digest

BATCH_CLIPS = 16
# A cap that ends Whisper's repetition loops. Outside the Latin script it spends up to three tokens a letter.
TOKENS_PER_SECOND = {"en": 10}
OTHER_TOKENS_PER_SECOND = 40


class Transcriber(RecordingInput):
    """Greedy decoding. With no `language`, Whisper detects it in each window."""

    view = "text"

    def __init__(self, checkpoint: str, language: str | None = None) -> None:
        self.checkpoint, self.language = checkpoint, language
        self.source = resolve(checkpoint)

    @property
    def width(self) -> int:
        return 256  # its features are UTF-8 bytes

    def transcribe(self, clips: pd.DataFrame) -> list[str]:
        """A transcript per clip; empty where there is no recording."""
        heard = iter(self.features(clips[clips.recording != ""]))
        return [next(heard).tobytes().decode() if recording else "" for recording in clips.recording]

    @cached_property
    def _loaded(self) -> tuple[Any, int]:
        dtype = hardware.PRECISIONS[hardware.precision()]
        model = pretrained.from_pretrained("WhisperForConditionalGeneration", self.source, dtype=dtype)
        parameters = model.num_parameters()
        return hardware.for_inference(model), parameters

    def frozen_parameters(self) -> int:
        return self._loaded[1]

    def shelves(self) -> dict[str, Shelf]:
        settings = self.source.revision, self.language, hardware.precision(), hardware.device().type
        code = source_digest(*CODE, "features/decoding.py", "features/transcriber.py")
        return {self.view: Shelf(f"{self.source.title}-transcripts", settings, code)}

    def bytes_needed(self, clips: pd.DataFrame) -> float:
        return len(clips) * 4096

    def compute(self, clips: pd.DataFrame) -> Iterator[tuple[int, Views]]:
        recordings, rows = Recordings(), list(clips.itertuples())
        order = np.argsort(clips.seconds.to_numpy(), kind="stable").tolist()
        for start in range(0, len(order), BATCH_CLIPS):
            batch = order[start : start + BATCH_CLIPS]
            # Whisper invents words for digital silence.
            windows = [[w for w in audio_windows(waveform(recordings, rows[i])) if w.any()] for i in batch]
            flat = [window for clip in windows for window in clip]
            texts = (
                text for at in range(0, len(flat), BATCH_CLIPS) for text in self._decode(flat[at : at + BATCH_CLIPS])
            )
            for position, clip in zip(batch, windows, strict=True):
                text = tidy(" ".join([next(texts) for _ in clip]))
                yield position, {self.view: np.frombuffer(text.encode(), np.uint8)}

    @torch.inference_mode()
    def _decode(self, windows: list[torch.Tensor]) -> list[str]:
        model, tokenizer = self._loaded[0], pretrained.tokenizer(self.source)
        # Here the encoder does get 30 s: the decoder has learned to stop at the padding, and loops without it.
        encoder = WhisperBackbone(model.get_encoder()).eval()
        padded = (functional.pad(window, (0, WINDOW_SAMPLES - len(window))).to(hardware.device()) for window in windows)
        states = torch.cat([encoder.encode([window], every_layer=False)[0] for window in padded])
        rate = TOKENS_PER_SECOND.get(self.language or "", OTHER_TOKENS_PER_SECOND)
        room = model.config.max_target_positions - PROMPT_TOKENS
        caps = [min(int(rate * (1 + len(window) / SAMPLE_RATE)), room) for window in windows]
        return [tokenizer.decode(row, skip_special_tokens=True) for row in greedy(model, states, self.language, caps)]
