from pathlib import Path

import pytest

import speechtox
from speechtox.data.task import Task
from speechtox.results.figures import COLUMNS
from speechtox.results.folder import Results
from speechtox.runtime.files import without_folders
from speechtox.systems.classical import Classical
from support.common import RESULTS, f1, saved, written


def test_a_table_with_every_kind_of_row(clips_table, cli):
    status, printed, _ = cli(
        "bench", clips_table, "--systems", "majority,ngram,mbert:text.checkpoint=./gone", "--seeds", 2
    )
    table = RESULTS.read_table()
    assert (status, list(table.columns)) == (0, COLUMNS)
    assert f1(table).value["ngram", "test"] == 1
    assert f1(table).value["majority", "test"] == pytest.approx(1 / 3, abs=1e-5)
    assert "neither a folder nor" in f1(table).status["mbert:text.checkpoint=./gone", "test"]
    # majority gets 4 of 8 clips right. In resamples of them that count is binomial, with its 95% between 1 and 7.
    accuracy = table.query("system == 'majority' and evaluation == 'test' and metric == 'accuracy'")
    assert accuracy[["value", "low", "high"]].to_numpy().tolist() == [[4 / 8, 1 / 8, 7 / 8]]
    assert "1.000* [1.000, 1.000]" in printed
    assert r"\toprule" in (RESULTS.folder / "table.tex").read_text()
    assert r"| ngram | none | 1.000\* [1.000, 1.000] ±0.000 |" in (RESULTS.folder / "table.md").read_text()


def test_a_crash_is_a_row_and_an_exit_status_and_is_tried_again(clips_table, cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Classical, "fit", lambda *_: 1 / 0)
        assert cli("bench", clips_table, "--systems", "ngram,majority")[0] == 1
    statuses = f1(RESULTS.read_table()).status
    assert (statuses["ngram", "test"], statuses["majority", "test"]) == (
        "crashed: ZeroDivisionError: division by zero",
        "ok",
    )
    assert cli("bench", clips_table, "--systems", "ngram,majority")[0] == 0


def test_without_recordings_audio_rows_say_so_and_nothing_ran_is_a_failure(rows, cli):
    status, printed, errors = cli("bench", saved(rows.drop(columns="audio")), "--systems", "whisper-small")
    assert status == 1
    assert "no recordings: add an audio column" in printed
    assert "No system could run" in errors


def test_partial_audio_scores_text_systems_on_the_same_clips(rows, checkpoints):
    rows.loc[[0, 4, 24], "audio"] = ""
    text = f"flagship-text:text.second=null:text.sentence.source.checkpoint={checkpoints['bert']}"
    both = text.replace("-text", "") + f":audio.source.checkpoint={checkpoints['whisper']}"
    counts = f1(speechtox.bench(saved(rows), systems=["ngram", "channel-probe", text, both])).n
    text, both = without_folders([text, both])
    clips = [(counts[system, "test"], counts[system, "test+audio"]) for system in ("ngram", "channel-probe", both)]
    assert clips == [(8, 6), (6, 6), (8, 6)]
    assert "test 6/8" in (RESULTS.folder / "table.md").read_text()
    fits = {record.system: record.fits[0] for record in RESULTS.records()}
    unheard = fits[both].ids.index("004")
    assert fits[both].probabilities[unheard] == fits[text].probabilities[unheard]


def test_more_evaluations_add_to_a_record(rows):
    Path("card.yaml").write_text(
        f"name: clips\ntable: {saved(rows)}\n"
        + "evaluations: {test: {where: {split: test}}, cv: {protocol: cv-grouped}}"
    )
    assert f1(speechtox.bench("card.yaml", systems="ngram", evaluations="test")).n.tolist() == [8, 0]
    assert f1(speechtox.bench("card.yaml", systems="ngram")).n.tolist() == [8, 24]


def test_an_evaluation_that_cannot_run_does_not_take_the_others_with_it(rows):
    rows.loc[1:17, "audio"] = ""  # one calm training clip keeps its recording, and one fold holds it out
    evaluations = "evaluations: {cv: {protocol: cv-grouped}, test: {where: {split: test}}}"
    Path("card.yaml").write_text(f"table: {saved(rows)}\n{evaluations}")
    statuses = f1(speechtox.bench("card.yaml", systems="channel-probe:estimator.alpha=1")).status.droplevel(0)
    assert statuses["test"] == "ok"
    assert "no training clip with a recording of class calm" in statuses["cv"]


def test_test_labels_and_ids_change_no_prediction(rows, bimodal):
    def predictions(table, out):
        speechtox.bench(saved(table), systems=["ngram", bimodal], out=out)
        return [record.fits[0].probabilities for record in Results(Path(out, "clips")).records()]

    altered = rows.assign(id=rows.label + rows.id, label=rows.label.mask(rows.split == "test", "calm"))
    assert predictions(rows, "first") == predictions(altered, "second")


def test_synthetic_rows_are_marked_and_stand_beside_the_others(clips_table):
    speechtox.bench(clips_table, systems="channel-probe,ngram", language="en")
    table = speechtox.bench(clips_table, systems="channel-probe,ngram", audio="synthetic", language="en")
    assert set(zip(table.system, table.audio, strict=True)) == {
        ("channel-probe", "real"),
        ("channel-probe", "synthetic"),
        ("ngram", "none"),
    }


def test_missing_transcripts_are_made_once_and_the_table_says_so(rows, checkpoints, cold_cache, monkeypatch):
    calls = []

    def decode(_, windows):
        calls.extend(windows)
        return [f"heard {window.samples.abs().sum():.2f}" for window in windows]

    monkeypatch.setattr("speechtox.features.transcriber.Transcriber._decode", decode)
    monkeypatch.setattr("speechtox.features.transcriber.has_speech", lambda _: True)
    Path("card.yaml").write_text(
        f"name: clips\ntable: {saved(rows.drop(columns='transcript'))}\ntranscriber: {checkpoints['whisper']}"
    )
    for system in ("ngram", "lookup"):
        speechtox.bench("card.yaml", systems=system)
    assert len(calls) == len(rows)
    assert "made by speech recognition" in (RESULTS.folder / "table.md").read_text()


@pytest.mark.slow
def test_fusion_beats_either_modality_on_the_demo():
    table = speechtox.bench(
        "demo", systems="ngram,channel-probe,attentive-fusion-concat:optimisation.learning_rate=3e-3"
    )
    fusion, audio, text = table[(table.evaluation == "test") & (table.metric == "macro_f1")].value
    assert fusion >= 0.95
    assert max(audio, text) < 0.85


def test_with_no_recordings_a_named_system_gets_synthetic_speech_after_the_others(texts, monkeypatch):
    tables_so_far, with_synthetic_audio = [], Task.with_synthetic_audio
    monkeypatch.setattr(
        Task,
        "with_synthetic_audio",
        lambda task: tables_so_far.append(RESULTS.read_table()) or with_synthetic_audio(task),
    )
    saved(texts)
    line_up = "systems: [channel-probe, mfcc-lstm, ngram]\nspoken_if_silent: [channel-probe]"
    card = written("card.yaml", f"name: clips\ntable: clips.csv\nlanguage: en\n{line_up}")

    def scored(table):
        return set(table.dropna(subset="value")[["system", "audio"]].itertuples(index=False, name=None))

    assert scored(speechtox.bench(card, systems="channel-probe,ngram")) == {("ngram", "none")}
    assert scored(speechtox.bench(card)) == {("ngram", "none"), ("channel-probe", "synthetic")}
    assert [scored(table) for table in tables_so_far] == [{("ngram", "none")}]
