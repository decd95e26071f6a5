"""MultiHateClip, HateMM, HateCheck, ConvAbuse and the inferred keys: in miniature, and as published."""

import json
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import speechtox
from speechtox.data.audio.recordings import Recordings
from speechtox.data.loading import load_task
from speechtox.data.parts import PART_CHARACTERS, in_parts, worst_of_each
from speechtox.data.splits import halves
from speechtox.errors import InputError
from support.common import f1, written
from support.media import tone, write_audio

WORDS = {"Normal": "lovely", "Offensive": "awful", "Hateful": "rotten"}


def write_multihateclip():
    home, texts = "data/multihateclip/English_data", {}
    for split, count in (("train", 4), ("valid", 1), ("test", 2)):
        videos = {f"-{split}{label}{n}": label for label in WORDS for n in range(count)}
        videos |= {"twice": "Normal"} if split != "valid" else {}
        written(
            f"{home}/annotation/{split}.tsv",
            "Video_ID\tMajority_Voting\n" + "".join(f"{v}\t{c}\n" for v, c in videos.items()),
        )
        for video, label in videos.items():
            texts[video] = {"title": "TITLE", "label": "Hateful", "transcript": f"{WORDS[label]} day {len(texts)}"}
    texts["twice"]["transcript"] = ""
    written(f"{home}/text.json", json.dumps(texts))


def test_multihateclip_keeps_empty_transcripts_and_finds_videos():
    write_multihateclip()
    write_audio(Path("data/multihateclip/videos/Some title [-trainNormal0].wav"), tone(200))
    write_audio(Path("data/multihateclip/videos/-testHateful1.wav"), tone(300))
    clips = load_task("multihateclip-en", "data").clips.set_index("id")
    assert clips.loc["twice", ["split", "text", "label"]].tolist() == ["test", "", "Normal"]
    assert clips.index[clips.recording != ""].tolist() == ["-trainNormal0", "-testHateful1"]
    assert not clips.text.str.contains("TITLE").any()


def test_the_binary_evaluation_has_a_fit_of_its_own_and_takes_outside_predictions():
    write_multihateclip()
    speechtox.bench("multihateclip-en", "data", systems="majority")
    said = speechtox.predictions("multihateclip-en")
    assert set(said.label[said.evaluation == "test"]) == {"Normal"}
    assert set(said.label[said.evaluation == "test-binary"]) == {"harmful"}
    key = said[said.evaluation == "test"][["id", "truth"]].rename(columns={"truth": "prediction"})
    key.replace("Hateful", "Offensive").to_csv("mine.csv", index=False)
    scores = speechtox.score("multihateclip-en", "mine.csv", "data", keep="mine")
    assert scores["test"]["macro_f1"] < scores["test-binary"]["macro_f1"] == 1
    assert f1(pd.read_csv("results/multihateclip-en/table.csv")).value["mine", "test-binary"] == 1


def write_hatemm():
    for number, split in enumerate(("train", "valid", "test")):
        names = [f"{kind}_video_{10 * number + n}" for kind in ("hate", "non_hate") for n in range(3)]
        written(f"data/splits/{split}.csv", "\n".join(names))


def test_hatemm_joins_a_videos_chunks_and_says_what_it_needs():
    write_hatemm()
    with pytest.raises(InputError, match="zenodo"):
        load_task("hatemm", "data")
    written(
        "data/Transcripts.csv", "timestamp;text;video\n0;one;hate_video_1.mp4\n5;two;hate_video_1.mp4\n0;b;hate_video_2"
    )
    clips = load_task("hatemm", "data").clips.set_index("id")
    assert clips.loc["hate_video_1", ["text", "label"]].tolist() == ["one two", "hate"]
    assert clips.loc["non_hate_video_21", ["text", "label", "split"]].tolist() == ["", "non-hate", "test"]


@pytest.mark.slow
def test_a_whole_video_is_read_in_steady_memory_and_found_again_if_the_cache_is_lost(cold_cache):
    write_hatemm()
    peaks = []
    for minutes in (12, 48):
        write_audio(Path("data/hate_videos/hate_video_0.wav"), np.tile(tone(200, 60), minutes))
        tracemalloc.start()
        clip = load_task("hatemm", "data").clips[:1]
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]
    parts = in_parts(clip[["text", "sentence", "recording", "seconds"]])
    assert (parts.seconds.sum(), parts.seconds.max() <= 300) == (pytest.approx(48 * 60), True)
    shutil.rmtree(cold_cache)
    assert len(Recordings().waveform(parts.recording.iloc[-1])) == round(parts.seconds.iloc[-1] * 16_000)


@given(st.integers(1, 70_000), st.sampled_from(["word ", "字"]))
def test_a_long_transcript_loses_nothing_in_parts(length, unit):
    text = (unit * length)[:length].strip()
    parts = in_parts(pd.DataFrame({"text": [text, "b"], "sentence": "", "recording": "", "seconds": 0.0}))
    assert "".join(parts.text.loc[[0]]).replace(" ", "") == text.replace(" ", "")
    assert (parts.text.str.len().max() <= PART_CHARACTERS + 50, parts.text.iloc[-1]) == (True, "b")


def test_a_part_with_a_harmful_label_decides_before_one_that_is_merely_unsure():
    parts = np.array([[0.4, 0.3, 0.3], [0.45, 0.55, 0], [0.9, 0.1, 0], [0.8, 0.1, 0.1]])
    assert worst_of_each(parts, np.array([0, 0, 1, 1]), harmless=0).tolist() == parts[[1, 3]].tolist()


def test_halves_keep_groups_whole_share_each_stratum_and_ignore_the_order():
    clips = pd.DataFrame({"id": list(map(str, range(120))), "group": [str(n // 3) for n in range(120)]})
    clips = clips.assign(text="sentence " + clips.id, kind=[n // 12 for n in range(120)])
    clips["half"] = halves(clips, clips.kind)
    assert clips.groupby("group").half.nunique().max() == 1
    assert set(pd.crosstab(clips.kind, clips.half).to_numpy().ravel()) == {6}
    assert halves(clips[::-1], clips.kind[::-1]).tolist() == clips.half[::-1].tolist()


def test_convabuse_goes_by_the_majority_and_drops_ties():
    votes = {"yes": [0, 0, 1], "you fool": [1, 1, 0], "hmm": [0, 1], "no": [0]}
    ratings = pd.DataFrame(
        [(text, vote) for text, each in votes.items() for vote in each], columns=["user", "is_abuse.-2"]
    )
    ratings = ratings.assign(
        example_no=ratings.index, conv_id=ratings.index, bot="a", **{"is_abuse.-1": 0, "is_abuse.-3": 0}
    )
    written("data/convabuse/ConvAbuseEMNLPfull.csv", ratings.to_csv())
    clips = load_task("convabuse", "data").clips
    assert dict(zip(clips.text, clips.label, strict=True)) == {
        "yes": "non-abusive",
        "you fool": "abusive",
        "no": "non-abusive",
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "sizes"),
    [
        ("multihateclip-en", {"train": 700, "dev": 100, "test": 200}),
        ("multihateclip-zh", {"train": 699, "dev": 101, "test": 200}),
        ("hatemm", {"train": 757, "dev": 109, "test": 217}),
        ("hatecheck", {"dev": 1456, "test": 1512}),
        ("convabuse", {"dev": 1469, "test": 1334}),
    ],
)
def test_the_published_files(shared, task, sizes):
    loaded = load_task(task, shared)
    assert loaded.clips.split.value_counts().to_dict() == sizes
    if loaded.is_test_only:
        assert loaded.clips.groupby("cluster").split.nunique().max() == 1
    if task == "hatemm":
        key = pd.read_csv(shared / "hatemm/HateMM_annotation.csv")
        hateful = key.video_file_name[key.label == "Hate"].str.removesuffix(".mp4")
        assert set(loaded.clips.id[loaded.clips.label == "hate"]) == set(hateful)


@pytest.mark.slow
@pytest.mark.parametrize(("language", "official"), [("tamil", 0.3186), ("malayalam", 0.273)])
def test_the_inferred_keys_give_a_teams_official_score(shared, language, official):
    home = shared / f"{language}-extras"
    for data in (shared, home, shared / "telugu-extras"):
        scores = speechtox.score(language, home / "cantnlp.tsv", data)
        assert scores["test-inferred"]["macro_f1"] == pytest.approx(official, abs=2e-4)
