"""Transfer, conditions and several tasks at once."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import welch

import speechtox
from speechtox.data.audio.recordings import Recordings
from speechtox.data.audio.samples import levelled
from speechtox.data.conditions import CONDITIONS, Means
from speechtox.errors import InputError
from speechtox.features.encoders import Encoder
from speechtox.features.spectral import Spectral
from speechtox.systems.classical import Classical
from support.common import RESULTS, f1, harmless_calm, saved
from support.media import tone, write_audio

OTHER = pd.DataFrame(
    {
        "transcript": [f"such {word} {thing}" for word in ("lovely", "kind", "awful", "rotten") for thing in "abcde"],
        "label": ["calm"] * 10 + ["rude"] * 10,
    }
)


def details():
    return pd.read_csv(RESULTS.folder / "details.csv").set_index(["system", "evaluation", "metric"])


def test_transfer_is_by_class_and_leaves_out_what_training_has(texts):
    met = texts[["transcript", "label"]][:2].assign(transcript=lambda rows: rows.transcript.str.upper() + "!")
    other = pd.concat([OTHER, met]).assign(label=lambda rows: rows.label.str.title())
    table = speechtox.bench(saved(texts), systems="ngram,channel-probe,majority", transfer=saved(other, "other.csv"))
    ngram = table[(table.system == "ngram") & (table.evaluation == "to-other")].set_index("metric")
    assert (ngram.value["macro_f1"], ngram.value["roc_auc"], ngram.n["macro_f1"]) == (1, 1, 20)
    assert f1(table).value["majority", "to-other"] == pytest.approx(1 / 3)
    assert "scored by class. 2 clips are left out" in (RESULTS.folder / "table.md").read_text()


def test_other_classes_are_scored_as_harmful_or_harmless(texts):
    other = saved(OTHER.assign(label=["neutral"] * 10 + ["spite"] * 5 + ["bile"] * 5), "other.csv")
    with pytest.raises(InputError, match="Give clips a card with `harmless`"):
        speechtox.bench(saved(texts), systems="ngram", transfer=other, out="refused")
    speechtox.bench(harmless_calm(texts.drop(columns="split")), systems="ngram", transfer=other)
    said = speechtox.predictions("clips").query("evaluation == 'to-other'")
    assert said.truth.tolist() == said.label.tolist() == ["harmless"] * 10 + ["harmful"] * 10


def test_a_target_of_one_class_has_an_accuracy(texts):
    table = speechtox.bench(saved(texts), systems="ngram", transfer=saved(OTHER[:3], "quiet.csv"))
    assert table.query("evaluation == 'to-quiet' and metric == 'accuracy'").value.tolist() == [1]


def test_an_edited_target_is_asked_again_and_no_old_answer_is_shown(texts):
    speechtox.bench(saved(texts), systems="ngram,majority", transfer=saved(OTHER, "other.csv"))
    swapped = saved(OTHER.assign(transcript=OTHER.transcript[::-1].tolist()), "other.csv")
    scores = f1(speechtox.bench("clips.csv", systems="ngram", transfer=swapped))
    assert scores.value["ngram", "to-other"] == 0
    assert scores.status["majority", "to-other"] == "not run for this evaluation"


def test_a_cards_target_that_cannot_be_had_does_not_stop_the_bench(texts, capsys):
    Path("clips.yaml").write_text(f"table: {saved(texts)}\ntransfer: [gone.csv]")
    assert not speechtox.bench("clips.yaml", systems="ngram").attrs["failure"]
    assert "No transfer to gone.csv" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"gone\.csv does not exist"):
        speechtox.bench("clips.yaml", systems="ngram", transfer="gone.csv")


def test_adding_a_condition_a_target_or_a_seed_encodes_nothing_twice(rows, network, cold_cache, monkeypatch, capsys):
    encoded, compute = [], Encoder.compute
    speechtox.bench(saved(rows), systems=network)
    before = RESULTS.records()[0]
    monkeypatch.setattr(
        Encoder, "compute", lambda self, clips: encoded.extend(self.keys(clips)) or compute(self, clips)
    )
    speechtox.bench("clips.csv", systems=network, conditions="noise")
    speechtox.bench("clips.csv", systems=network, conditions="phone", seeds=2)
    assert len(encoded) == len(set(encoded)) == 2 * 8
    after = RESULTS.records()[0]
    assert (after.fits[0].probabilities, after.cost) == (before.fits[0].probabilities, before.cost)
    assert set(after.fits[0].probes) == {"noise", "phone"}
    capsys.readouterr()
    table = speechtox.bench("clips.csv", systems=network, conditions="noise,shuffled_audio")
    assert "Running" not in capsys.readouterr().err
    assert {"test@noise", "test@phone", "test@shuffled_text"} <= set(table.evaluation)


def test_a_drop_is_paired_on_a_fixed_sample_that_training_never_hears(rows, monkeypatch):
    heard_in_training, fit = [], Classical.fit

    def spying(system, train, *others):
        heard_in_training.extend(train.seconds)
        fit(system, train, *others)

    monkeypatch.setattr("speechtox.systems.classical.Classical.fit", spying)
    monkeypatch.setattr("speechtox.engine.transcripts.transcribe", lambda _, clips: ["lovely"] * len(clips))
    options = {"systems": "channel-probe,ngram", "conditions": "silence,asr", "condition_clips": 20, "seeds": 2}
    scores = f1(speechtox.bench(saved(rows.drop(columns="split")), **options))
    assert max(heard_in_training) < 1
    assert {("ngram", "cv-grouped@silence"), ("channel-probe", "cv-grouped@asr")}.isdisjoint(scores.index)
    drop = details().loc["ngram", "cv-grouped", "drop_asr"]
    assert (drop.n, drop.value) == (20, pytest.approx(1 - scores.value["ngram", "cv-grouped@asr"], abs=1e-5))
    assert 0 < drop.low < drop.value < drop.high
    asked = speechtox.predictions("clips").query("evaluation.str.contains('@')").groupby(["system", "seed"]).id
    assert asked.agg(frozenset).nunique() == 1


def changed(name, samples):
    clips = pd.DataFrame([Recordings().remember(levelled(samples))])
    return Recordings().waveform(CONDITIONS[name].change(clips, Means(0)).recording.item()).astype(float)


@pytest.mark.parametrize("name", ["noise", "babble"])
def test_what_is_added_is_10_db_below_the_clip_and_the_same_every_time(name, tmp_path, monkeypatch):
    clean = np.sin(np.arange(48_000) * 0.17)
    noisy = changed(name, clean)
    signal = clean * (noisy @ clean) / (clean @ clean)
    assert 10 * np.log10(signal.var() / (noisy - signal).var()) == pytest.approx(10, abs=0.3)
    monkeypatch.setenv("SPEECHTOX_CACHE", str(tmp_path / "another"))
    assert (changed(name, clean) == noisy).all()


def test_the_telephone_the_codec_and_silence():
    white = np.random.default_rng(0).normal(size=32_000)
    hertz, power = welch(changed("phone", white), 16_000, nperseg=1024)
    assert max(power[hertz > 4300].max(), power[hertz < 80].max()) < power[(hertz > 500) & (hertz < 3000)].min() / 100
    coded = changed("codec", tone(300, 2))
    assert len(coded) == pytest.approx(32_000, abs=400)
    assert (coded[:16_000] != levelled(tone(300, 2))[:16_000]).any()
    padded = changed("silence", white)
    assert (len(padded), padded[:16_000].any(), padded[-16_000:].any()) == (64_000, False, False)


def test_several_tasks_end_in_one_leaderboard(texts, cli):
    saved(texts, "first.csv")
    saved(OTHER, "second.csv")
    assert cli("bench", "first.csv", "--systems", "lookup")[0] == 0
    status, printed, _ = cli("bench", "first.csv,second.csv", "--systems", "ngram,majority", "--transfer", "second.csv")
    board = pd.read_csv("results/leaderboard.csv").set_index("system")
    assert (status, "Leaderboard" in printed, board.index.tolist()) == (0, True, ["ngram", "majority", "lookup"])
    own = board[["first/test", "second/cv-grouped"]]
    assert board["mean"][:2].tolist() == pytest.approx(own.mean(axis=1)[:2].tolist(), abs=1e-5)
    assert board.loc["lookup", ["mean", "rank"]].isna().all()
    assert board.loc["ngram", "first/to-second"] == 1
    assert 'href="./second/report-public.html"' in Path("results/leaderboard.html").read_text()
    assert speechtox.bench(["first.csv", "second.csv"], systems="ngram").task.unique().tolist() == ["first", "second"]


def test_a_mistake_in_the_last_task_stops_the_first_from_training(texts, cli):
    status, _, errors = cli(
        "bench", f"{saved(texts)},{saved(texts.assign(label=''), 'bad.csv')}", "--conditions", "nois"
    )
    assert (status, Path("results").exists()) == (1, False)
    assert "Did you mean 'noise'" in errors
    assert "bad.csv" in errors


def test_a_leaderboard_of_the_users_own_stays(texts, cli):
    Path("results").mkdir()
    Path("results/leaderboard.md").write_text("mine")
    assert "so it stays" in cli("bench", saved(texts), "--systems", "majority")[2]
    assert Path("results/leaderboard.md").read_text() == "mine"


def test_a_long_recording_is_heard_in_segments_and_its_worst_decides(rows, monkeypatch):
    monkeypatch.setattr("speechtox.data.audio.decoding.SEGMENT_SECONDS", 3)
    longest, frames = [], Spectral.compute
    monkeypatch.setattr(Spectral, "compute", lambda self, clips: longest.extend(clips.seconds) or frames(self, clips))
    calm, rude = tone(250, 12), tone(1050, 6)
    rows.loc[4, "audio"] = str(write_audio(Path("calm.wav"), calm).absolute())
    rows.loc[24, "audio"] = str(write_audio(Path("rude.wav"), np.r_[calm, rude, calm]).absolute())
    table = speechtox.bench(harmless_calm(rows), systems="channel-probe", conditions="silence")
    assert (f1(table).value["channel-probe", "test"], f1(table).n["channel-probe", "test"]) == (1, 8)
    assert max(longest) <= 3 + 2
