"""A clip's samples: their rate, their loudness, and their encoding for a web page."""

import io

import av
import numpy as np

SAMPLE_RATE = 16_000  # Hz
LOUDNESS = 0.05  # the root mean square that every clip is scaled to, as a share of full scale
CLICK_SAMPLES = SAMPLE_RATE // 200  # a click lasts less than 5 ms
CLICK_RATIO = 10  # and is this many times as loud as everything else in the clip


def levelled(samples: np.ndarray, loudness: float = LOUDNESS) -> np.ndarray:
    """int16 at one loudness, so that gain and the way channels were mixed down do not change a prediction."""
    samples = _without_clicks(np.nan_to_num(samples, posinf=0, neginf=0).astype(np.float64))
    peak = np.abs(samples).max()
    if not peak:
        return np.zeros(len(samples), np.int16)
    gain = min(loudness / np.sqrt(np.mean(samples**2)), 1 / peak)
    return np.round(samples * gain * 32767).astype(np.int16)


def _without_clicks(samples: np.ndarray) -> np.ndarray:
    """A few wild samples would otherwise set the gain, and leave the speech inaudible."""
    sizes = np.abs(samples)
    loud = np.count_nonzero(sizes >= sizes.max() / CLICK_RATIO)
    if loud >= CLICK_SAMPLES or np.count_nonzero(sizes) <= CLICK_SAMPLES:
        return samples
    ceiling = np.partition(sizes, -CLICK_SAMPLES)[-CLICK_SAMPLES]
    return np.where(sizes > 2 * ceiling, 0, samples)


def encode_opus(samples: np.ndarray, bit_rate: int) -> bytes:
    """int16 samples as an Ogg Opus file."""
    file = io.BytesIO()
    with av.open(file, "w", format="ogg", options={"fflags": "+bitexact"}) as container:
        track = container.add_stream("libopus", rate=SAMPLE_RATE, layout="mono", options={"compression_level": "3"})
        assert isinstance(track, av.AudioStream)
        track.cctx.bit_rate = bit_rate
        frame = av.AudioFrame.from_ndarray(samples[None], format="s16", layout="mono")
        frame.sample_rate = SAMPLE_RATE
        container.mux([*track.encode(frame), *track.encode(None)])
    return file.getvalue()
