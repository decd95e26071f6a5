"""Speech recognition with Whisper."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch.nn.utils.rnn import pad_sequence

from speechtox.data.audio import SAMPLE_RATE
from speechtox.data.audio.recordings import Recordings
from speechtox.data.audio.segments import quietest
from speechtox.data.audio.speech import has_speech
from speechtox.data.parts import in_parts
from speechtox.data.text import tidy
from speechtox.features import pretrained
from speechtox.features.backbones import audio_windows
from speechtox.features.base import Arrays
from speechtox.features.decoding import PROMPT_TOKENS, complete_prompt_settings, greedy, loops
from speechtox.features.encoders import Frozen, SpeechEncoder
from speechtox.features.inference import for_inference, loading_dtype
from speechtox.features.spectral import RecordingInput, waveform
from speechtox.features.whisper_encoder import WhisperBackbone
from speechtox.runtime import hardware, identity
from speechtox.runtime.cache import Shelf

BATCH_CLIPS = 16
# A cap that ends Whisper's repetition loops. Outside the Latin script it spends up to three tokens a letter.
TOKENS_PER_SECOND = {"en": 10}
OTHER_TOKENS_PER_SECOND = 50


class _Loaded(NamedTuple):
    model: Any
    encoder: WhisperBackbone
    parameters: int


class _Window(NamedTuple):
    samples: torch.Tensor
    memory: torch.Tensor  # as in `Encoded`
    bias: torch.Tensor | None


class Transcriber(pretrained.Pretrained, RecordingInput):
    """Greedy decoding.

    Args:
        language: With none, Whisper detects it in each window.
        stand_ins: In place of most of the padding to 30 s: see `WhisperBackbone`. A window that loops gets it all.
        speech_only: Give no words for a window without speech. Whisper would invent some.
    """

    VERSION = 2  # also of decoding.py and data/audio/speech.py
    PARTS = (WhisperBackbone,)
    shelf_name = "text"

    def __init__(
        self, checkpoint: str, language: str | None = None, stand_ins: bool = True, speech_only: bool = True
    ) -> None:
        self.checkpoint, self.language, self.stand_ins, self.speech_only = checkpoint, language, stand_ins, speech_only
        self._served: list[SpeechEncoder] = []

    def also_serve(self, encoders: list[SpeechEncoder]) -> None:
        """Those that can take their features from this one's encoder pass then do."""
        self._served = [each for each in encoders if self.stand_ins and each.can_share_with(self)]

    @property
    def follows_precision(self) -> bool:
        return True

    @property
    def width(self) -> int:
        return 256  # its features are UTF-8 bytes

    def transcribe(self, clips: pd.DataFrame) -> list[str]:
        """A transcript per clip; empty where there is no recording."""
        segments = in_parts(clips[["recording", "seconds"]].assign(text="", sentence=""))
        recorded = segments[segments.recording != ""]
        texts = [""] * len(clips)
        for position, heard in zip(recorded.index, self.features(recorded), strict=True):
            texts[position] += " " + heard.tobytes().decode()
        return [tidy(text) for text in texts]

    @cached_property
    def _loaded(self) -> _Loaded:
        dtype = loading_dtype(self.precision)
        model = pretrained.from_pretrained("WhisperForConditionalGeneration", self.source, dtype=dtype)
        complete_prompt_settings(model, pretrained.tokenizer(self.source))
        parameters, encoder_parameters = model.num_parameters(), model.get_encoder().num_parameters()
        for_inference(model, self.precision)
        encoder = WhisperBackbone(model.get_encoder(), self.source.revision, stand_ins=True).eval()
        for each in self._served:
            each.share(lambda: Frozen(encoder, encoder_parameters))
        return _Loaded(model, encoder, parameters)

    def frozen_parameters(self) -> int:
        return self._loaded.parameters

    def shelves(self) -> dict[str, Shelf]:
        transcriber = identity.of(self, without=("checkpoint", "language"))  # a system may set the language later
        settings = transcriber, self.source.revision, self.language, self.precision, hardware.device().type
        return {self.shelf_name: Shelf(f"{self.source.title}-transcripts", *settings)}

    def bytes_needed(self, clips: pd.DataFrame) -> float:
        return len(clips) * 4096

    def compute(self, clips: pd.DataFrame) -> Iterator[tuple[int, Arrays]]:
        recordings, names = Recordings(), clips.recording.tolist()
        order = np.argsort(clips.seconds.to_numpy(), kind="stable").tolist()
        for start in range(0, len(order), BATCH_CLIPS):
            batch = order[start : start + BATCH_CLIPS]
            windows = [self._encoded(names[position], waveform(recordings, names[position])) for position in batch]
            texts = iter(self._texts([window for clip in windows for window in clip]))
            for position, clip in zip(batch, windows, strict=True):
                text = tidy(" ".join([next(texts) for _ in clip]))
                yield position, {self.shelf_name: np.frombuffer(text.encode(), np.uint8)}

    @torch.inference_mode()
    def _encoded(self, recording: str, samples: torch.Tensor) -> list[_Window]:
        """The clip's windows that have something to transcribe."""
        every = audio_windows(samples)
        spoken = [each for each in every if each.any() and (not self.speech_only or has_speech(each.numpy()))]
        is_shared = bool(self._served) and len(spoken) == len(every)
        states = [
            self._loaded.encoder.for_decoder(each.to(hardware.device()), self.stand_ins, is_shared) for each in spoken
        ]
        for served in self._served if is_shared else ():
            served.keep([recording], torch.cat([each.layers for each in states], dim=1))
        return [_Window(window, each.memory, each.bias) for window, each in zip(spoken, states, strict=True)]

    def _window(self, samples: torch.Tensor, stand_ins: bool) -> _Window:
        encoded = self._loaded.encoder.for_decoder(samples.to(hardware.device()), stand_ins)
        return _Window(samples, encoded.memory, encoded.bias)

    def _texts(self, windows: list[_Window]) -> list[str]:
        """Windows with stand-ins are decoded apart from those with their real padding."""
        texts: dict[int, str] = {}
        for has_stand_ins in (True, False):
            alike = [number for number, each in enumerate(windows) if (each.bias is not None) == has_stand_ins]
            for start in range(0, len(alike), BATCH_CLIPS):
                batch = alike[start : start + BATCH_CLIPS]
                texts.update(zip(batch, self._decode([windows[number] for number in batch]), strict=True))
        return [texts[number] for number in range(len(windows))]

    @torch.inference_mode()
    def _decode(self, windows: list[_Window]) -> list[str]:
        model, tokenizer = self._loaded.model, pretrained.tokenizer(self.source)
        states = pad_sequence([window.memory for window in windows], batch_first=True)
        biases = [window.bias for window in windows if window.bias is not None]
        bias = pad_sequence(biases, batch_first=True, padding_value=-torch.inf) if biases else None
        rate = TOKENS_PER_SECOND.get(self.language or "", OTHER_TOKENS_PER_SECOND)
        room = model.config.max_target_positions - PROMPT_TOKENS
        needs = [int(rate * (1 + len(window.samples) / SAMPLE_RATE)) for window in windows]
        rows = greedy(model, states, self.language, [min(need, room) for need in needs], bias)
        again: dict[int, list[_Window]] = {}
        for number, (window, need, row) in enumerate(zip(windows, needs, rows, strict=True)):
            if row[-1] == model.generation_config.eos_token_id:
                continue
            is_out_of_room = need > room and len(window.samples) > 2 * SAMPLE_RATE
            if biases and (loops(row) or not is_out_of_room):
                again[number] = [self._window(window.samples, stand_ins=False)]
            elif is_out_of_room and not (self.stand_ins and loops(row)):
                again[number] = [self._window(half, stand_ins=bool(biases)) for half in _halves(window.samples)]
        redone = iter(self._texts([window for each in again.values() for window in each]))
        return [
            " ".join([next(redone) for _ in again[number]])
            if number in again
            else tokenizer.decode(row, skip_special_tokens=True)
            for number, row in enumerate(rows)
        ]


def _halves(window: torch.Tensor) -> list[torch.Tensor]:
    """Cut at the quietest moment of the middle third."""
    third = len(window) // 3
    cut = third + quietest(window[third : 2 * third].numpy())
    return [window[:cut], window[cut:]]
