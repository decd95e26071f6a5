"""Front ends that need no pretrained weights."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from pydantic import PositiveInt

from speechtox.data.audio import SAMPLE_RATE
from speechtox.data.audio.recordings import Recordings
from speechtox.features.base import Arrays, CachedInput, averaged, stored
from speechtox.runtime import identity
from speechtox.runtime.cache import Shelf

FRAMES_PER_SECOND = 100
MELS = 80
CEPSTRA = 40


class RecordingInput(CachedInput):
    """A cached input that is computed from a clip's samples."""

    def keys(self, clips: pd.DataFrame) -> list[str]:
        return clips.recording.tolist()

    def lengths(self, clips: pd.DataFrame) -> np.ndarray:
        return clips.seconds.to_numpy()


def waveform(recordings: Recordings, recording: str) -> torch.Tensor:
    """[samples] in -1 to 1."""
    return torch.from_numpy(recordings.waveform(recording)).float() / 32768


def log_mel(samples: torch.Tensor, mels: int = MELS) -> torch.Tensor:
    """[frames, mels]: Whisper's front end, which is Table 3 of Mandal et al."""
    from whisper.audio import log_mel_spectrogram

    with torch.autocast(samples.device.type, enabled=False):
        return log_mel_spectrogram(samples.float(), mels).T


class Spectral(RecordingInput):
    """`stride` frames of 10 ms are averaged into one position."""

    VERSION = 1  # also of `log_mel`

    def __init__(self, stride: PositiveInt = 1) -> None:
        self.stride = stride

    @property
    def width(self) -> int:
        return MELS

    @abstractmethod
    def frames(self, samples: torch.Tensor) -> torch.Tensor: ...

    def shelves(self) -> dict[str, Shelf]:
        return {self.shelf_name: Shelf(type(self).__name__, identity.of(self))}

    def bytes_needed(self, clips: pd.DataFrame) -> float:
        return clips.seconds.sum() * FRAMES_PER_SECOND / self.stride * self.width * 2

    def compute(self, clips: pd.DataFrame) -> Iterator[tuple[int, Arrays]]:
        recordings = Recordings()
        for position, recording in enumerate(clips.recording):
            frames = self.frames(waveform(recordings, recording))
            yield position, {self.shelf_name: stored(averaged(frames, self.stride))}


class LogMel(Spectral):
    VERSION = 1
    standardised = False  # Whisper's front end scales its own output

    def frames(self, samples: torch.Tensor) -> torch.Tensor:
        return log_mel(samples)


class FilterBank(Spectral):
    VERSION = 1

    def frames(self, samples: torch.Tensor) -> torch.Tensor:
        from torchaudio.compliance.kaldi import fbank

        return fbank(samples[None] * 32768, num_mel_bins=MELS, sample_frequency=SAMPLE_RATE)


class Mfcc(Spectral):
    VERSION = 1

    @property
    def width(self) -> int:
        return CEPSTRA

    def frames(self, samples: torch.Tensor) -> torch.Tensor:
        from torchaudio.compliance.kaldi import mfcc

        return mfcc(samples[None] * 32768, num_ceps=CEPSTRA, num_mel_bins=MELS, sample_frequency=SAMPLE_RATE)


class Channel(Spectral):
    """One position: each band's floor, median and ceiling. It shows microphone, room and voice, and no words."""

    VERSION = 1
    QUANTILES = (0.05, 0.5, 0.95)

    @property
    def width(self) -> int:
        return MELS * len(self.QUANTILES)

    def frames(self, samples: torch.Tensor) -> torch.Tensor:
        return log_mel(samples).quantile(torch.tensor(self.QUANTILES), dim=0).reshape(1, -1)
