"""Taking the silence off a clip's ends."""

import numpy as np
import pandas as pd

from speechtox.data.audio.recordings import Recordings
from speechtox.data.audio.samples import SAMPLE_RATE, levelled
from speechtox.runtime.cache import Shelf

VERSION = 1
SILENT = 0.02  # of the peak: 34 dB below it
SLACK_SAMPLES = SAMPLE_RATE // 20  # this much faint sound may stay at each end; zeros never do


def without_silence(samples: np.ndarray) -> np.ndarray:
    """Levelled int16 samples from the first sound to the last."""
    sizes = np.abs(samples.astype(np.int32))
    sound = np.flatnonzero(sizes > SILENT * sizes.max())
    if not len(sound) or sound[-1] - sound[0] < 2 * SLACK_SAMPLES:
        return samples
    first, last = np.flatnonzero(samples)[[0, -1]]
    # Near enough, most clips stay as they are, and share their features with other systems.
    if max(sound[0] - first, last - sound[-1]) > SLACK_SAMPLES:
        first, last = sound[[0, -1]]
    return samples if last + 1 - first == len(samples) else levelled(samples[first : last + 1])


def trimmed(clips: pd.DataFrame) -> pd.DataFrame:
    return Recordings().altered(clips, Shelf("trimmed", VERSION), without_silence)
