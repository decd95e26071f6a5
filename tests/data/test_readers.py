"""The readers of the built-in tasks, on generated files and, where it is present, on the real data."""

import hashlib
import os
import zipfile
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import speechtox
from speechtox.data import demo
from speechtox.data.audit import audit
from speechtox.data.card import Download, find_card
from speechtox.data.loading import load_task
from speechtox.data.splits import fits
from speechtox.errors import InputError
from support.common import ROOT, saved, serving, written
from support.detoxy import LAYOUTS, pitches, write_corpora, write_detoxy
from support.media import tone, write_audio


def test_detoxy_labels(tmp_path):
    task = load_task("detoxy", write_detoxy(tmp_path))
    ids = {name: task.clips.id[task.answer_key(each).rows].tolist() for name, each in task.evaluations.items()}
    assert (ids["test-seen"], ids["test-unseen"], ids["trigger"]) == (["LJ9"], ["LJ8"], ["LJ8"])
    assert task.clips.text.tolist()[-3:] == [">> it's fine now", "Sentence 1!", "NA"]
    assert (task.clips.split == "train").sum() == len(LAYOUTS)


def test_each_corpus_is_found_in_its_own_layout_without_listing_common_voice(tmp_path, monkeypatch):
    expected = write_corpora(tmp_path)
    (tmp_path / "MELD.Raw/dev_splits_complete/._dia9_utt9.mp4").write_bytes(b"stub")
    write_audio(tmp_path / "MOSEI/Raw/Audio/Segmented/WAV_16000/x_y_3.wav", tone(3000))  # another segmentation
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(Path(path).name) or scandir(path))
    task = load_task("detoxy", write_detoxy(tmp_path))
    assert pitches(task) == pytest.approx(expected, abs=3)
    assert task.clips.seconds[[7, 8]].tolist() == pytest.approx([1, 1], abs=0.001)
    assert "en" in listed
    assert "clips" not in listed


@pytest.mark.parametrize("folder", ["", "cut/train", "wavs", "clips"])
def test_already_cut_files_take_no_span(tmp_path, folder):
    for name in ("x_y_3", "v1_trimmed-out42", "-ab_c_2"):
        write_audio(tmp_path / folder / f"{name}.wav", tone(500))
    clips = load_task("detoxy", write_detoxy(tmp_path)).clips
    assert clips.seconds[clips.recording != ""].tolist() == [0.5] * 3


def test_downloads_are_checked_and_offline_says_what_to_put_where(tmp_path, cold_cache):
    served = write_detoxy(tmp_path / "served")
    sums = {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in served.iterdir()}
    with serving(partial(SimpleHTTPRequestHandler, directory=served)) as address:
        downloads = {name: Download(url=f"{address}/{name}", sha256=each) for name, each in sums.items()}
        card = find_card("detoxy").model_copy(update={"downloads": downloads})
        assert len(load_task(card).clips) == len(LAYOUTS) + 3
        (served / "test.csv").write_text("changed")
        with pytest.raises(InputError, match="SHA-256"):
            load_task(card.model_copy(update={"name": "tampered"}))
    assert len(load_task(card).clips) == len(LAYOUTS) + 3  # from the cache
    with pytest.raises(InputError, match=rf"(?s)Put these files in {cold_cache}.*valid.csv  from {address}"):
        load_task(card.model_copy(update={"name": "offline"}))


@pytest.mark.parametrize(("name", "prefix"), [("telugu", "TE"), ("tamil", "TA"), ("malayalam", "ML")])
def test_a_dravidian_release_gives_a_table_and_a_submission(tmp_path, name, prefix):
    column = "File_Name" if name == "telugu" else "File Name"
    train = [
        (label, f"{'NH' if label == 'N' else 'H'}_{prefix}_001_{label}_M_{video:03}_{n:03}", f"{label * 4} {video} {n}")
        for label in "CGNPR"
        for video in range(6)
        for n in range(2)
    ]
    test = [(f"{prefix}_TE_{n + 1:03}", f"{'RGPCN'[n // 10] * 4} test {n}") for n in range(50)]
    write_audio(tmp_path / "Train data" / name / "audio" / f"{train[0][1]}.WAV", tone(300), codec="pcm_s16le")
    pd.DataFrame(train, columns=["Class Label Short", column, "Transcript"]).to_excel(
        f"Train data/{prefix}-AT-train.xlsx"
    )
    pd.DataFrame(test, columns=[column, "Transcript"]).to_excel(f"{prefix}-AT-test.xlsx", index=False)
    table = speechtox.bench(name, tmp_path, "ngram")
    scores = table[(table.system == "ngram") & (table.metric == "macro_f1")].set_index("evaluation")
    assert scores.loc[["cv-grouped", "cv-grouped+audio"], "n"].tolist() == [60, 1]
    assert scores.value["cv-grouped"] == 1
    (submission,) = Path("results", name, "submissions").iterdir()
    assert submission.read_text().splitlines()[:2] == ["File_Name\tClass Label Short", f"{prefix}_TE_001\tR"]
    if name == "telugu":
        assert scores.value[["test-corrected", "test-published"]].tolist() == [1, 0.6]
        assert speechtox.score(name, submission, tmp_path)["test-published"]["accuracy"] == 0.6
        with zipfile.ZipFile("team.zip", "w") as archive:
            archive.write(submission, "team/telugu.tsv")
            archive.writestr("team/tamil.tsv", "File Name\tClass Label Short\nTA_TE_001\tN\n")
        assert speechtox.score(name, "team.zip", tmp_path)["test-corrected"]["macro_f1"] == 1


@pytest.mark.slow
def test_the_demo_is_what_its_generator_makes_and_caps_each_modality(tmp_path):
    demo.generate(tmp_path)
    assert (tmp_path / "clips.csv").read_text() == (ROOT / "datasets/demo/clips.csv").read_text()
    assert sum(file.stat().st_size for file in (ROOT / "datasets/demo").rglob("*.*")) < 2e6
    clips = load_task("demo").clips
    rude = clips.text.str.contains(r"\b(?:bore|liar|pain|whine|waste)\b")
    assert (rude == (clips.cue == "words")).all()
    assert ((clips.label == "hostile") == (clips.cue != "neither")).all()


def test_synthetic_voices_are_repeatable_and_ignore_the_labels(clips_table, cold_cache, monkeypatch, tmp_path):
    task = load_task(clips_table, language="en")
    first = task.with_synthetic_audio()
    monkeypatch.setenv("SPEECHTOX_CACHE", str(tmp_path / "another"))
    relabelled = replace(task, clips=task.clips.assign(target=0, label="calm")).with_synthetic_audio()
    assert first.clips.recording.tolist() == relabelled.clips.recording.tolist()
    assert first.clips.seconds.min() > 0.5
    assert not set(first.clips.recording) & set(task.clips.recording)


@pytest.mark.slow
def test_real_detoxy_has_the_papers_counts(shared):
    task = load_task("detoxy", shared / "detoxy")
    counts = task.clips.groupby("split").target.agg(["size", "sum"])
    assert counts.loc[["train", "dev", "test"]].to_numpy().tolist() == [[9786, 2453], [2156, 539], [2109, 532]]
    assert not task.clips.text.str.contains("ÔÇ|Ôé|<c>|&gt;|\n").any()
    (fit,) = fits(task.clips, "disjoint", 0)
    assert not set(task.clips.sentence[fit.predict]) & set(task.clips.sentence[np.r_[fit.train, fit.dev]])


@pytest.mark.slow
def test_real_telugu(shared):
    task = load_task("telugu", shared / "telugu")
    clips = task.clips.set_index("id")
    assert clips.split.value_counts().to_dict() == {"train": 551, "test": 50}
    assert (clips.recording != "").sum() == 550
    assert clips.recording["H_TE_003_C_M_035_005"] == clips.recording["H_TE_003_C_M_035_006"]
    for fit in fits(task.clips, "cv-grouped", 0):
        assert not set(task.clips.group[fit.train]) & set(task.clips.group[fit.predict])
    public = load_task("telugu", shared / "telugu-extras").clips.set_index("id")
    assert public[["text", "label"]].sort_index().equals(clips[["text", "label"]].sort_index())


@pytest.mark.slow
def test_real_files_match_the_pinned_checksums(shared):
    for task, folder in (("detoxy", "detoxy"), ("telugu", "telugu-extras")):
        for name, source in find_card(task).downloads.items():
            assert hashlib.sha256((shared / folder / name).read_bytes()).hexdigest() == source.sha256


@pytest.mark.slow
def test_real_submissions_get_their_known_scores(shared):
    paper = speechtox.score("telugu", shared / "telugu-extras/semanticcuetsync-predictions.tsv", shared / "telugu")
    expected = {"macro_f1": 0.4369, "precision": 0.4344, "recall": 0.46, "accuracy": 0.46}
    assert paper["test-published"] == pytest.approx(expected, abs=5e-5)
    assert paper["test-corrected"]["macro_f1"] == pytest.approx(0.6013, abs=5e-5)
    team = speechtox.score("telugu", shared / "telugu-extras/cantnlp.zip", shared / "telugu")
    assert team["test-published"]["macro_f1"] == pytest.approx(0.1775, abs=5e-5)


def test_the_notebooks_two_copies_are_one_clip_and_a_damaged_file_is_counted(tmp_path):
    write_audio(tmp_path / "Detoxy-B/Audio/x_y_3.wav", tone(500, rate=48_000), 48_000)
    final = write_audio(tmp_path / "Detoxy-B/Final_Audio/x_y_3.wav", tone(500))
    written("Detoxy-B/Final_Audio/LJ001-0001.wav", "junk")
    task = load_task("detoxy", write_detoxy(tmp_path))
    assert task.clips.audio[task.clips.recording != ""].tolist() == [str(final)]
    assert "1 recordings cannot be read, and are left out: LJ001-0001." in task.notes
    assert [each.examples for each in audit(task) if "cannot be read" in each.check] == [["LJ001-0001"]]


def test_a_telugu_test_tables_own_labels_are_scored(tmp_path):
    train = [
        (f"H_TE_001_{label}_M_{video:03}_001", f"{label} {video}", label) for label in "CGNPR" for video in range(5)
    ]
    test = [(f"TE_TE_{number + 1:03}", f"test {number}", "CGNPR"[number % 5]) for number in range(50)]
    for split, rows in (("train", train), ("test", test)):
        saved(pd.DataFrame(rows, columns=["File_Name", "Transcript", "Class Label Short"]), f"TE-AT-{split}.csv")
    scores = speechtox.score("telugu", "TE-AT-test.csv", tmp_path)
    assert {name: each["accuracy"] for name, each in scores.items()} == {
        "test": 1,
        "test-corrected": 0.2,
        "test-published": 0.2,
    }


def test_corpora_beside_detoxys_own_folder_are_found(tmp_path):
    write_detoxy(tmp_path / "detoxy")
    expected = write_corpora(tmp_path / "corpora")
    assert pitches(load_task("detoxy", tmp_path)) == pytest.approx(expected, abs=3)
