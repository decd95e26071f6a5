import io
import json
import os
import re
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import speechtox
from speechtox.data.audio import decode
from speechtox.data.audio.synthesis import synthesise
from speechtox.errors import InputError
from speechtox.results.folder import Results
from support.common import in_new_process, saved, written
from support.media import tone, write_audio

CLASSES = ["calm", "rude"]


@pytest.fixture(autouse=True)
def tones_count_as_speech(monkeypatch):
    monkeypatch.setattr("speechtox.api.verdicts.has_speech", lambda _: True)


@pytest.fixture(scope="module")
def flagship(checkpoints):
    views = {"text.sentence": "distilbert", "audio": "whisper"}
    return ":".join(["flagship", *(f"{view}.source.checkpoint={checkpoints[name]}" for view, name in views.items())])


@pytest.fixture(scope="module")
def models(clips_table, flagship, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    systems = {"flagship": flagship, "text": "ngram", "audio": "channel-probe"}
    return {name: speechtox.train(clips_table, system, folder / name) for name, system in systems.items()}


@pytest.mark.slow
def test_a_moved_model_gives_the_benchmarks_probabilities_in_a_new_process(rows, flagship):
    clips_table = saved(rows.replace({"split": {"dev": "train"}}))  # `train` would learn from a dev split too
    speechtox.bench(clips_table, systems=flagship)
    fit = Results(Path("results/clips")).records()[0].fits[0]
    shutil.move(speechtox.train(clips_table, flagship, "model"), "moved")
    manifest = json.loads(Path("moved/model.json").read_text())
    assert "pytest" not in json.dumps(manifest["recipe"])  # its encoders are inside it
    assert not [file for file in Path("moved").rglob("*") if file.suffix in (".pkl", ".pt", ".bin", ".ckpt")]
    done = in_new_process("predict", "moved", clips_table)
    result = pd.read_csv(io.StringIO(done.stdout), dtype={"id": str}).set_index("id")
    assert (done.returncode, list(result.columns[:3])) == (0, ["label", *CLASSES])
    assert result.loc[fit.ids, CLASSES].to_numpy() == pytest.approx(np.array(fit.probabilities), abs=1e-4)


def test_text_recordings_and_folders(models, rows, cold_cache):
    model = speechtox.load(models["flagship"])
    assert model.predict("What a rotten idea", "lovely " * 100).label.tolist() == ["rude", "calm"]
    assert model.predict(rows.audio[30], transcript=rows.transcript[30]).label.tolist() == ["rude"]
    heard = speechtox.load(models["audio"]).predict(Path(rows.audio[0]).parent).set_index("id")
    assert heard.label[rows.audio].tolist() == rows.label.tolist()
    assert not [path for path in cold_cache.rglob("*") if path.is_file() and "checkpoint-folders" not in str(path)]


def test_the_format_of_a_recording_does_not_matter(models):
    from scipy.signal import resample_poly

    samples = tone(930, 0.8)
    write_audio(Path("in/a.wav"), samples)
    write_audio(Path("in/b.flac"), 0.2 * resample_poly(samples, 3, 1), 48_000, "stereo")
    write_audio(Path("in/c.mp4"), resample_poly(samples, 3, 1), 48_000, "5.1", codec="alac", video=True)
    table = pd.DataFrame({"audio": sorted(map(str, Path("in").iterdir())), "text": "What a hat"})
    assert np.ptp(speechtox.load(models["flagship"]).predict(saved(table)).rude) < 0.05
    # A lossy codec changes the sound, and a random encoder answers to any change, so here the samples are compared,
    # and the labels from a system that has no encoder.
    lossy = write_audio(Path("d.mp4"), resample_poly(samples, 3, 1), 48_000, "5.1", video=True)
    clean = decode("in/a.wav").astype(float)
    assert np.linalg.norm(decode(str(lossy))[: len(clean)] - clean) < 0.1 * np.linalg.norm(clean)
    assert speechtox.load(models["audio"]).predict("in/a.wav", lossy).label.tolist() == ["rude", "rude"]


def test_one_bad_input_loses_no_other_result(models, rows, cli):
    Path("bad.wav").write_text("junk")
    shutil.copy(rows.audio[0], "=good.wav")
    status, _, errors = cli(
        "predict", models["audio"], "bad.wav", "=good.wav", "typo.wav", "a sentence", "--output", "o.csv"
    )
    result = pd.read_csv("o.csv", keep_default_na=False)
    assert status == 1
    assert (result.id[1], result.label.tolist()) == ("'=good.wav", ["", "calm", "", ""])
    assert all(message in errors for message in ("bad.wav is damaged", "typo.wav does not exist", "needs a recording"))


@pytest.mark.slow
def test_a_long_recording_is_segmented_in_steady_memory(models):
    model, peaks = speechtox.load(models["audio"]), []
    for minutes in (8, 24):
        write_audio(Path("long.wav"), np.r_[tone(260, minutes * 30), tone(1100, minutes * 30)])
        tracemalloc.start()
        result = model.predict("long.wav")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (result.start[0], result.end.iloc[-1]) == (0, 24 * 60)
    assert result.start[1:].tolist() == result.end[:-1].tolist()
    assert set(result.label[result.end < 720]) == {"calm"}
    assert set(result.label[result.start > 720]) == {"rude"}
    assert peaks[1] < 1.3 * peaks[0]


@pytest.mark.slow
def test_real_whisper_transcribes_when_there_is_no_transcript(clips_table, rows):
    from speechtox.data.audio.speaker import Request

    Path("card.yaml").write_text(f"table: {clips_table}\nlanguage: en\ntranscriber: openai/whisper-tiny")
    model = speechtox.load(speechtox.train("card.yaml", "ngram", "model"))
    said = ["That is a very useless thing to say.", "That is a very kind thing to say."]
    for number, wave in enumerate(
        synthesise([Request(text=s, voice="en-us", rate=140, pitch=45, range=50) for s in said])
    ):
        write_audio(Path(f"in/{number}.wav"), wave / 32768)
    assert model.predict("in").label.tolist() == ["rude", "calm"]
    assert model.manifest.transcriber.startswith("openai/whisper-tiny@")


def test_nothing_is_overwritten(models, clips_table, rows, cli):
    with pytest.raises(InputError, match="already exists"):
        speechtox.train(clips_table, "ngram", models["text"])
    assert "one of the inputs" in cli("predict", models["text"], saved(rows), "--output", "clips.csv")[2]
    assert pd.read_csv("clips.csv", dtype=str).equals(rows)


@pytest.mark.parametrize("class_path", ["pathlib.Path", "own.py:Class", "speechtox.runtime.locks.FileLock"])
def test_loading_builds_nothing_from_outside(models, class_path):
    shutil.copytree(models["text"], "model")
    manifest = json.loads(Path("model/model.json").read_text())
    manifest["recipe"]["init_args"]["estimator"] = {"class_path": class_path}
    Path("model/model.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="trust-code"):
        speechtox.load("model")


def test_a_damaged_or_later_model_is_refused(models):
    shutil.copytree(models["text"], "model")
    Path("model/system/estimator.skops").write_bytes(b"junk")
    with pytest.raises(InputError, match="damaged"):
        speechtox.load("model")
    Path("model/model.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="later speechtox"):
        speechtox.load("model")


def test_output_replaces_nothing_but_predictions(models, rows, cli):
    shutil.copy(rows.audio[0], "a.wav")
    theirs = [
        "a.wav",
        saved(rows),
        saved(rows[["id", "label"]].assign(start=0, age=30, height=2), "key.csv"),
        written("n.txt", "x"),
    ]
    before = [Path(name).read_bytes() for name in theirs]
    assert [cli("predict", models["text"], "a hat", "--output", name)[0] for name in [*theirs, "new.xlsx", "."]] == [
        1
    ] * 6
    assert [Path(name).read_bytes() for name in theirs] == before
    cli("predict", models["audio"], "a.wav", "gone.wav", "--output", "out.csv")
    assert cli("predict", models["text"], "an awful hat", "--output", "out.csv")[0] == 0
    assert pd.read_csv("out.csv").label.tolist() == ["rude"]


def test_every_file_in_a_folder_is_heard_or_reported(models, rows, cli):
    Path("calls").mkdir()
    for name in ("a.wav", "b.unheard-of", "c", ".hidden.wav", os.fsdecode(b"caf\xe9.wav")):
        shutil.copy(rows.audio[0], Path("calls", name))
    written("calls/notes.txt", "words")
    Path("calls/linked").symlink_to(write_audio(Path("elsewhere/d.wav"), tone(200)).parent.absolute())
    status, printed, errors = cli("predict", models["audio"], "calls")
    names = ["a.wav", "b.unheard-of", "c", "caf\\udce9.wav", "linked/d.wav"]
    assert (status, pd.read_csv(io.StringIO(printed)).id.tolist()) == (0, [f"calls/{name}" for name in names])
    assert "Skipped 2 that are hidden, unreadable or have no sound: .hidden.wav, notes.txt" in errors


def test_a_mistyped_path_is_no_sentence_and_a_sentence_no_path(models, cli):
    model = speechtox.load(models["text"])
    paths = ["missing.txt", "my calls/day 1", "calls/", "C:\\calls\\a", "talk.xyz", "old talk.wav"]
    assert model.predict(paths).error.str.contains("does not exist").all()
    assert "error" not in model.predict("awful 24/7", "you and/or him", "No.", "It was red/green, I think", "Dr. No")
    assert cli("predict", models["text"], "--text", "awful/rotten")[1].splitlines()[1].startswith("text1,rude")


def test_escape_codes_reach_no_terminal(models, rows, cli):
    rows.loc[0, ["id", "audio", "label"]] = "\x1b[31mid", "\x1b[2Jgone.wav", "\x9b31m"
    for command in (["predict", models["audio"]], ["data"], ["score", saved(rows[1:], "task.csv")]):
        _, printed, errors = cli(*command, saved(rows.assign(**{"\x1b]0;title": ""})))
        assert "\\x1b" in printed + errors
        assert not re.search("[\x1b\x9b]", printed + errors)
