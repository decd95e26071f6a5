"""Generated audio, in real containers."""

import av
import numpy as np

CODECS = {".wav": "pcm_s16le", ".flac": "flac", ".mp3": "libmp3lame", ".mp4": "aac", ".m4a": "aac", ".opus": "libopus"}


def tone(hertz, seconds=0.5, rate=16_000, seed=0):
    times = np.arange(round(seconds * rate)) / rate
    return 0.3 * np.sin(2 * np.pi * hertz * times) + 0.01 * np.random.default_rng(seed).normal(size=len(times))


def pitch(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * 16_000 / len(samples)


def write_audio(path, samples, rate=16_000, layout="mono", codec=None, video=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        picture = container.add_stream("mpeg4", rate=5, width=32, height=32) if video else None
        if samples is not None:
            track = container.add_stream(codec or CODECS[path.suffix], rate=rate, layout=layout)
            planes = np.tile(np.float32(samples), (av.AudioLayout(layout).nb_channels, 1))
            frame = av.AudioFrame.from_ndarray(planes, format="fltp", layout=layout)
            frame.sample_rate, frame.pts = rate, 0
            container.mux([*track.encode(frame), *track.encode(None)])
        if picture:
            frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), format="rgb24")
            container.mux([*picture.encode(frame), *picture.encode(None)])
    return path
