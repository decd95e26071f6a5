"""A model on what it meets in use: no speech, other scripts, arrays, a live stream, a budget of false alarms."""

import io
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import resample_poly

import speechtox
from speechtox.api import predict
from speechtox.api.threshold import lowest_threshold
from speechtox.api.verdicts import Judge
from speechtox.data.audio import decode
from speechtox.data.audio.speech import stretches
from speechtox.errors import InputError
from speechtox.features.transcriber import Transcriber
from support.common import BIN, ROOT, harmless_calm, saved
from support.media import write_audio

SPEECH = ROOT / "datasets/demo/audio/clip000.opus"
SECOND = np.zeros(16_000, np.int16)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    home = tmp_path_factory.mktemp("demo-models")
    return {name: speechtox.train("demo", name, home / name) for name in ("ngram", "channel-probe")}


@pytest.fixture
def reader(texts):
    return speechtox.load(speechtox.train(harmless_calm(texts), "ngram", "model"))


def test_nothing_gets_no_verdict(folders, cli):
    random, time = np.random.default_rng(0), np.arange(48_000) / 16_000
    chord = sum(np.sin(2 * np.pi * hertz * time) for hertz in (262, 330, 392)) / 4
    sounds = {
        "zeros": 0 * time,
        "room": random.normal(size=48_000) / 1000,
        "hum": np.sin(100 * np.pi * time) / 9,
        "chord": chord,
    }
    files = [write_audio(Path(f"{name}.wav"), samples) for name, samples in sounds.items()]
    for folder in folders.values():
        status, printed, _ = cli("predict", folder, *files)
        said = pd.read_csv(io.StringIO(printed))
        assert (status, set(said.note)) == (0, {"no speech"})
        assert said[["label", "hostile"]].isna().all(axis=None)


def test_text_that_the_model_cannot_read_gets_a_note(reader):
    said = reader.classify(["ఈ రోజు బాగుంది", "-", "", "awful రోజు వాతావరణం బాగుంది", "awful 24/7", "24/7"])
    assert [note[:11] for note in said.note] == ["in a script", "no words", "no words", "mostly in a", "", ""]
    assert (said.label != "").tolist() == [False, False, False, True, True, True]


def test_rows_carry_the_transcript_and_the_words_that_decided(reader, monkeypatch):
    heard = "What a lovely hat. I say that it is a rotten dreadful awful song."
    monkeypatch.setattr(Transcriber, "transcribe", lambda _, clips: [heard] * len(clips))
    monkeypatch.setattr(Transcriber, "also_serve", lambda *_: None)
    said = reader.predict(SPEECH, "What a lovely hat")
    assert list(said.columns) == ["id", "label", "calm", "rude", "transcript", "evidence"]
    assert (said.transcript.tolist(), said.evidence[1]) == ([heard, ""], "")
    assert said.evidence[0] in ("rotten", "dreadful", "awful")
    assert "evidence" not in reader.predict(SPEECH, evidence=False)


def test_score_counts_a_row_with_no_verdict_as_harmless(reader, texts, cli):
    texts.loc[4, "transcript"] = "..."
    assert cli("predict", "model", saved(texts, "new.csv"), "--output", "said.csv")[0] == 0
    assert speechtox.score("clips.yaml", "said.csv")["test"]["accuracy"] == 1


def test_classify_takes_arrays_bytes_and_paths_alike(folders):
    model, samples = speechtox.load(folders["channel-probe"]), decode(str(SPEECH))
    expected = model.predict(SPEECH).hostile.item()
    same = model.classify(
        audio=[samples, samples / 9e4, np.c_[samples, samples], SPEECH.read_bytes(), SPEECH], sample_rate=16_000
    )
    assert same.hostile.tolist() == pytest.approx([expected] * 5, abs=0.02)
    faster = model.classify(audio=resample_poly(samples / 32768, 3, 1), sample_rate=48_000)
    assert faster.label.item() == same.label[0]
    assert model.classify(audio=b"junk").error.item().startswith("audio1 is damaged")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"texts": pd.DataFrame({"awful": ["fine"]})}, "a table's column"),
        ({"texts": ["fine", None]}, r"texts\[1\] is NoneType"),
        ({"audio": np.ones(16_000)}, "sample_rate"),
        ({"audio": np.ones((2, 16_000)), "sample_rate": 16_000}, "channels or clips"),
        ({"audio": [0.1, 0.2], "sample_rate": 16_000}, "is float"),
        ({"texts": ["a", "b"], "audio": SPEECH}, "2 texts for 1 clips"),
        ({}, "Give `texts`"),
    ],
)
def test_classify_never_guesses(folders, arguments, message):
    with pytest.raises(InputError, match=message):
        speechtox.load(folders["ngram"]).classify(**arguments)


def test_a_text_is_no_path_and_a_table_no_text(reader):
    assert reader.classify(pd.Series(["clips.csv", "awful/rotten.wav"])).id.tolist() == ["text1", "text2"]
    with pytest.raises(InputError, match="use classify"):
        reader.predict(pd.DataFrame({"awful": ["fine"]}))


def talk():
    speech = decode(str(SPEECH))
    return np.r_[SECOND, speech, SECOND, SECOND, speech, SECOND]


def test_a_stream_gives_each_row_as_its_speech_ends(folders):
    samples, given = talk(), []

    def chunks():
        for start in range(0, len(samples), 801):  # bytes that end in the middle of a sample
            given.append(start / 16_000)
            yield samples.tobytes()[2 * start + bool(start) : 2 * (start + 801) + 1]

    rows = [(row, given[-1]) for row in speechtox.load(folders["channel-probe"]).stream(chunks(), sample_rate=16_000)]
    assert [row["start"] for row, _ in rows] == pytest.approx([0.9, len(samples) / 32_000 + 0.9], abs=0.25)
    assert all(row["label"] and 0 < heard - row["end"] < 0.6 for row, heard in rows)


@settings(max_examples=8)
@given(st.integers(100, 50_000))
def test_stretches_do_not_depend_on_the_chunks(size):
    samples = talk() / np.float32(32768)
    whole, cut = (
        [(start, len(s)) for start, s in stretches(each)]
        for each in ([samples], np.split(samples, range(size, len(samples), size)))
    )
    assert whole == cut


def test_speech_with_no_pause_is_cut_within_30_s():
    speech = decode(str(SPEECH))[:-1600] / np.float32(32768)
    lengths = [len(samples) / 16_000 for _, samples in stretches([speech] * (70 * 16_000 // len(speech)))]
    assert (max(lengths) <= 30, sum(lengths) > 65) == (True, True)


@pytest.mark.slow
@pytest.mark.parametrize("is_bare", [False, True])
def test_a_row_comes_down_the_pipe_before_the_sound_has_ended(folders, is_bare):
    samples = np.r_[talk(), SECOND, SECOND, SECOND]
    content = samples.tobytes() if is_bare else write_audio(Path("talk.wav"), samples / 32768).read_bytes()
    command = [BIN / "speechtox", "predict", folders["channel-probe"], "-", *(["--sample-rate=16000"] * is_bare)]
    with subprocess.Popen(["timeout", "90", *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(content[:-2000])
        process.stdin.flush()
        lines = [process.stdout.readline() for _ in range(3)]
        assert process.poll() is None
    assert [line.split(b",")[0] for line in lines] == [b"id", b"speech1", b"speech2"]
    assert process.returncode == 0


def test_an_interrupted_predict_keeps_its_rows(reader, texts, cli, monkeypatch):
    verdicts, calls = Judge.verdicts, []

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return verdicts(*arguments)

    monkeypatch.setattr(predict, "GROUP_TEXTS", 8)
    monkeypatch.setattr(Judge, "verdicts", interrupted)
    assert cli("predict", "model", "clips.csv", "--output", "said.csv")[0] == 130
    assert pd.read_csv("said.csv").label.tolist() == texts.label[:16].tolist()
    assert cli("predict", "model", "clips.csv", "--output", "said.csv")[0] == 0
    assert pd.read_csv("said.csv").label.tolist() == texts.label.tolist()
    assert list(pd.read_csv("said.csv")) == ["id", "label", "calm", "rude", "evidence"]


@given(st.lists(st.integers(0, 20), min_size=1, max_size=50), st.floats(0, 0.99))
def test_the_threshold_is_the_lowest_that_keeps_to_the_rate(scores, rate):
    scores = np.array(scores)
    threshold = lowest_threshold(scores, rate)
    assert (scores > threshold).mean() <= rate + 1e-9 < (scores >= threshold).mean() + 2e-9


def test_train_stores_a_threshold_and_says_what_it_costs(folders, cli):
    errors = cli("train", "demo", "--system", "ngram", "--save", "careful", "--max-false-positives", 0.02)[2]
    assert "with a recall of" in errors
    clips = pd.read_csv(ROOT / "datasets/demo/clips.csv").query("split == 'test' and label == 'non-hostile'")
    careful, usual = (speechtox.load(folder).classify(clips.transcript) for folder in ("careful", folders["ngram"]))
    assert careful.hostile.tolist() == pytest.approx(usual.hostile.tolist())
    assert (careful.label == "hostile").mean() <= 0.1 < (usual.label == "hostile").mean()


@pytest.mark.slow
def test_toxic_bert_labels_a_recording_with_no_training(shared, cli):
    cases = shared.parent / "cases/recordings"
    printed = cli("predict", "toxic-bert", cases / "dilution/talk.wav", cases / "no-speech")[1]
    said = pd.read_csv(io.StringIO(printed), keep_default_na=False)
    assert (said.label[0], said.evidence[0].strip("."), set(said.note[1:])) == ("harmful", "shit", {"no speech"})
