"""What a channel does to speech. Each takes and gives float samples, and a generator for what it draws."""

import functools
import tempfile
from pathlib import Path

import numpy as np

from speechtox.data.audio.decoding import stream
from speechtox.data.audio.samples import SAMPLE_RATE, encode_opus, levelled
from speechtox.data.audio.speaker import Request
from speechtox.data.audio.synthesis import VARIANTS, synthesise

VERSION = 1  # raise it when a clip would be changed differently
SIGNAL_TO_NOISE = 10  # dB, over the whole clip
TELEPHONE_BAND, TELEPHONE_RATE = (300, 3400), 8000  # Hz
CODEC_BIT_RATE = 6000
SILENCE_SECONDS = 1
TALKERS = 6
SMALL_TALK = (
    "the train leaves from the second platform shortly after nine",
    "we could paint the kitchen yellow and move the table to the window",
    "my sister grows beans and tomatoes behind the old garage",
    "it rained all week so the match was put off until Saturday",
    "the library has a new map of the footpaths along the river",
    "please bring two loaves and some cheese on your way home",
)


def noise(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return _mixed(samples, random.standard_normal(len(samples)))


def babble(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The voices are synthetic: any of the task's own would bring its clips, and their labels, with them."""
    positions = np.arange(len(samples))
    voices = [voice.take(positions + random.integers(len(voice)), mode="wrap") for voice in _voices()]
    return _mixed(samples, np.sum(voices, axis=0, dtype=float))


@functools.cache
def _voices() -> list[np.ndarray]:
    talks = [" and ".join(np.roll(SMALL_TALK, number)) for number in range(TALKERS)]
    return synthesise(
        [
            Request(text=talk, voice=f"en+{variant}", rate=150 + 8 * number, pitch=35 + 6 * number, range=50)
            for number, (talk, variant) in enumerate(zip(talks, VARIANTS[-TALKERS:], strict=True))
        ]
    )


def _mixed(samples: np.ndarray, other: np.ndarray) -> np.ndarray:
    import torch
    from torchaudio.functional import add_noise

    speech, added = torch.from_numpy(samples).double(), torch.from_numpy(other)
    return add_noise(speech, added, torch.tensor(SIGNAL_TO_NOISE)).numpy()


def phone(samples: np.ndarray, _random: np.random.Generator) -> np.ndarray:
    import torch
    from scipy.signal import butter, resample_poly, sosfiltfilt
    from torchaudio.functional import mu_law_decoding, mu_law_encoding

    band = sosfiltfilt(butter(4, TELEPHONE_BAND, "bandpass", fs=SAMPLE_RATE, output="sos"), samples)
    narrow = torch.from_numpy(resample_poly(band, TELEPHONE_RATE, SAMPLE_RATE)).clamp(-1, 1)
    return resample_poly(mu_law_decoding(mu_law_encoding(narrow, 256), 256).numpy(), SAMPLE_RATE, TELEPHONE_RATE)


def codec(samples: np.ndarray, _random: np.random.Generator) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "clip.opus")
        file.write_bytes(encode_opus(levelled(samples), CODEC_BIT_RATE))
        return np.concatenate(list(stream(str(file))))


def silence(samples: np.ndarray, _random: np.random.Generator) -> np.ndarray:
    return np.pad(samples, SILENCE_SECONDS * SAMPLE_RATE)
