from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechtox.data import audio
from speechtox.data.audio import SAMPLE_RATE
from speechtox.data.audio.samples import LOUDNESS
from speechtox.data.audio.segments import segments
from support.media import pitch, tone, write_audio


@pytest.mark.parametrize(
    ("name", "rate", "layout", "codec", "gain"),
    [
        ("a.wav", 44_100, "stereo", "pcm_s24le", 1),
        ("a.wav", 8_000, "mono", "pcm_u8", 1),
        ("a.wav", 96_000, "mono", "pcm_f32le", 0.01),
        ("a.flac", 22_050, "5.1", None, 1),
        ("a.mp3", 44_100, "stereo", None, 1),
        ("a.m4a", 48_000, "5.1", None, 1),
        ("a.opus", 48_000, "mono", None, 1),
        ("a.webm", 48_000, "stereo", "libopus", 1),
        ("a.aiff", 32_000, "mono", "pcm_s16be", 1),
    ],
)
def test_any_format_decodes_to_the_same_clip_and_spans(name, rate, layout, codec, gain):
    samples = gain * np.concatenate([tone(hertz, 2, rate) for hertz in (300, 500, 700)])
    path = str(write_audio(Path(name), samples, rate, layout, codec))
    whole, span = audio.decode(path), audio.decode(path, 2.1, 3.9)
    assert len(whole) == pytest.approx(6 * 16_000, abs=800)
    assert whole.std() / 32768 == pytest.approx(LOUDNESS, rel=0.01)
    assert (len(span), pitch(span[:800]), pitch(span[-800:])) == (28_800, 500, 500)


@given(st.integers(1, 130 * SAMPLE_RATE), st.integers(1, 40))
def test_segments_add_up_to_the_recording(length, chunks):
    samples = np.random.default_rng(length).random(length, np.float32)
    starts, parts = zip(*segments(iter(np.array_split(samples, chunks))), strict=True)
    assert np.array_equal(np.concatenate(parts), samples)
    assert np.allclose(starts, np.cumsum([0, *map(len, parts)])[:-1] / SAMPLE_RATE)
    assert max(map(len, parts)) <= 30 * SAMPLE_RATE
