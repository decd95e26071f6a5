import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate

from speechtox.data import audio
from speechtox.data.audio import SAMPLE_RATE, decode
from speechtox.data.audio.samples import LOUDNESS, levelled
from speechtox.data.audio.segments import segments
from speechtox.errors import InputError
from support.media import pitch, tone, write_audio


@pytest.mark.parametrize(
    ("name", "rate", "layout", "codec", "gain"),
    [
        ("a.wav", 44_100, "stereo", "pcm_s24le", 1),
        ("a.wav", 8_000, "mono", "pcm_u8", 1),
        ("a.wav", 96_000, "mono", "pcm_f32le", 0.01),
        ("a.flac", 22_050, "5.1", None, 1),
        ("a.mp3", 44_100, "mono", None, 1),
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
    parts = list(segments(np.array_split(samples, chunks), 30))
    assert np.array_equal(np.concatenate(parts), samples)
    assert len(parts) == 1 or min(map(len, parts)) >= 10 * SAMPLE_RATE
    assert max(map(len, parts)) <= 30 * SAMPLE_RATE


def ffmpeg(*arguments):
    if not shutil.which("ffmpeg"):
        pytest.skip("FFmpeg is not installed")
    return subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True, capture_output=True).stdout


def as_ffmpeg_plays(path):
    played = ffmpeg("-i", path, "-af", "aresample=async=1:first_pts=0", "-ac", 1, "-ar", 16_000, "-f", "f32le", "-")
    return np.frombuffer(played, np.float32)


def likeness(ours, theirs, reach=0):
    """The correlation at the best shift of up to `reach` samples."""
    length = min(len(ours), len(theirs))
    ours, theirs = (each[:length] / np.linalg.norm(each[:length].astype(float)) for each in (ours, theirs))
    return correlate(ours, theirs)[length - 1 - reach : length + reach].max()


SWEEP = ["-f", "lavfi", "-i", "aevalsrc=0.4*sin(2*PI*(200+150*t)*t):d=4:s=48000"]
SURROUND = [
    "-f",
    "lavfi",
    "-i",
    "aevalsrc=" + "|".join(f"0.1*sin(2*PI*{300 + 170 * n}*t)" for n in range(6)) + ":d=4:c=5.1",
]
PICTURE = ["-f", "lavfi", "-i", "color=s=32x32:r=5:d=6"]
TAGS = ["-metadata", "title=data Xing Info RIFF", "-metadata", "comment=" + "data" * 2000]
GAP = ["-af", "asetpts='PTS+gte(T,2)*3/TB'"]
MADE_BY_FFMPEG = {
    **{
        f"tagged.{suffix}": [*SWEEP, *TAGS]
        for suffix in ("wav", "mp3", "flac", "ogg", "opus", "m4a", "mka", "aiff", "wma")
    },
    **{
        f"plain.{suffix}": SWEEP
        for suffix in ("aac", "ac3", "au", "caf", "w64", "wv", "ts", "mp2", "avi", "mov", "webm")
    },
    **{
        f"{codec}.wav": [*SWEEP, "-ar", 8000, "-c:a", codec]
        for codec in ("pcm_mulaw", "adpcm_ms", "adpcm_ima_wav", "pcm_f64le")
    },
    **{f"surround.{suffix}": SURROUND for suffix in ("wav", "flac", "m4a", "ac3")},
    **{f"gap.{suffix}": [*SWEEP, *GAP] for suffix in ("webm", "mka", "mp4")},
    "latin-1-title.wav": [*SWEEP, "-metadata", "title=caf\udce9"],  # one byte that is no UTF-8
    "rf64.wav": [*SWEEP, "-rf64", "always"],
    "stereo.mp3": [*SWEEP, "-ac", 2],
    "eight-channels.wav": [*SWEEP, "-ac", 8],
    "no-length.mp3": [*SWEEP, "-af", "volume='gte(t,1)':eval=frame", "-q:a", 2, "-write_xing", 0],
    "longer-picture.mkv": [*SWEEP, *PICTURE],
    "longer-picture.mp4": [*SWEEP, *PICTURE],
    "late-sound.mkv": [*PICTURE, "-itsoffset", 1.5, *SWEEP],
    "second-track.mkv": [*SURROUND, *SWEEP, "-map", 0, "-map", 1, "-disposition:a:0", 0, "-disposition:a:1", "default"],
}


@pytest.mark.parametrize("name", MADE_BY_FFMPEG)
def test_we_hear_what_ffmpeg_plays(name):
    ffmpeg(*MADE_BY_FFMPEG[name], name)
    ours, theirs = decode(name), as_ffmpeg_plays(name)
    assert len(ours) == pytest.approx(len(theirs), abs=0.1 * SAMPLE_RATE)
    # Releases of FFmpeg differ in what they do about a codec's first frame, and about the frame beside a gap.
    halves = [slice(None, len(ours) // 2), slice(len(ours) // 2, None)]
    assert min(likeness(ours[half], theirs[half], reach=1600) for half in halves) > 0.95  # the shift alone costs 5%
    end = len(ours) / SAMPLE_RATE - 0.25
    span = decode(name, end - 2.5, end)
    assert likeness(span, ours[round((end - 2.5) * SAMPLE_RATE) :], reach=1600) > 0.95


@pytest.mark.parametrize("suffix", ["wav", "mp3", "flac", "aiff", "au", "mka", "webm", "m4a"])
def test_a_file_that_is_cut_short_is_refused(suffix):
    ffmpeg(*SWEEP, *TAGS[:2], *["-movflags", "+faststart"] * (suffix == "m4a"), f"a.{suffix}")
    whole = Path(f"a.{suffix}").read_bytes()
    Path(f"a.{suffix}").write_bytes(whole[: len(whole) * 2 // 3])
    with pytest.raises(InputError, match="cut short"):
        decode(f"a.{suffix}")


def test_a_file_that_was_trimmed_without_recoding_is_whole():
    ffmpeg(*SWEEP, "a.flac")
    ffmpeg("-ss", 2, "-i", "a.flac", "-c", "copy", "trimmed.flac")
    assert len(decode("trimmed.flac")) == len(as_ffmpeg_plays("trimmed.flac")) < 2.2 * SAMPLE_RATE


def test_a_wav_whose_header_is_out_of_date():
    Path("streamed.wav").write_bytes(ffmpeg(*SWEEP, "-f", "wav", "-"))
    assert len(decode("streamed.wav")) == 4 * SAMPLE_RATE
    whole = write_audio(Path("a.wav"), tone(300, 1)).read_bytes()
    Path("a.wav").write_bytes(whole + b"ID3" + bytes(range(256)) * 100)
    assert len(decode("a.wav")) == SAMPLE_RATE
    Path("a.wav").write_bytes(whole + whole[-20_000:])
    with pytest.raises(InputError, match=r"goes on after the 1\.0 s"):
        decode("a.wav")


@pytest.mark.parametrize("suffix", ["mp3", "aac", "ts", "ogg"])
def test_files_that_were_joined_end_to_end_play_on(suffix):
    parts = []
    for hertz, rate in ((300, 44_100), (700, 22_050 if suffix == "mp3" else 44_100)):
        ffmpeg("-f", "lavfi", "-i", f"sine={hertz}:d=2:r={rate}", f"part.{suffix}")
        parts.append(Path(f"part.{suffix}").read_bytes())
    Path(f"joined.{suffix}").write_bytes(b"".join(parts) + bytes(3000))
    samples = decode(f"joined.{suffix}")
    assert len(samples) == pytest.approx(4 * SAMPLE_RATE, abs=0.2 * SAMPLE_RATE)
    assert (pitch(samples[4000:20_000]), pitch(samples[-20_000:-4000])) == (300, 700)


def test_channels_in_opposite_phase_do_not_cancel():
    ffmpeg(*SWEEP, "mono.wav")
    for name in ("opposed.wav", "opposed.mp3"):
        ffmpeg(*SWEEP, "-af", "pan=stereo|c0=c0|c1=-1*c0", name)
        assert likeness(decode(name), decode("mono.wav")) > 0.99


def test_bare_samples_are_read_only_where_their_rate_is_known():
    ffmpeg(*SWEEP, "-ar", 8000, "call.ul", "-ar", 8000, "call.sw")
    assert len(decode("call.ul")) == 4 * SAMPLE_RATE
    with pytest.raises(InputError, match="states no sample rate"):
        decode("call.sw")


@given(st.floats(2, 1e6), st.integers(0, 7999))
def test_one_wild_sample_does_not_set_the_gain(size, place):
    samples = 0.1 * tone(300)
    samples[place] = size
    assert levelled(samples).std() / 32768 == pytest.approx(LOUDNESS, rel=0.01)


def test_decoding_swallows_no_interrupt():
    path, draw = str(write_audio(Path("a.wav"), tone(300, 2, 44_100), 44_100)), random.Random(0)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(50):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, draw.uniform(0.002, 0.01))
                while signal.getitimer(signal.ITIMER_REAL)[0]:
                    decode(path)
                time.sleep(0.5)
    finally:
        signal.signal(signal.SIGALRM, before)
