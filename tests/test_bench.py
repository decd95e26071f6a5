import gzip
import json
import shutil
from pathlib import Path

import lightning
import pandas as pd
import pytest

import speechtox
from conftest import ROOT, in_new_process, saved
from speechtox.errors import InputError
from speechtox.features.encoders import Encoder
from speechtox.recipe import builtin_recipes
from speechtox.results.comparison import COLUMNS
from speechtox.results.records import Results
from speechtox.systems.base import dev_score
from speechtox.systems.classical import Classical
from speechtox.systems.module import Classifier

RESULTS = Results(Path("results/clips"))


@pytest.fixture
def bimodal(checkpoints):
    encoders = f"audio.checkpoint={checkpoints['whisper']}:text.checkpoint={checkpoints['bert']}"
    return f"cross-modal-mbert:{encoders}:max_epochs=8"


def f1(table):
    return table[table.metric == "macro_f1"].set_index(["system", "evaluation"])


def test_a_table_with_every_kind_of_row(clips_table, cli):
    status, printed, _ = cli(
        "bench", clips_table, "--systems", "majority,ngram,mbert:text.checkpoint=./gone", "--seeds", 2
    )
    table = RESULTS.read_table()
    assert (status, list(table.columns)) == (0, COLUMNS)
    assert f1(table).value["ngram", "test"] == 1
    assert f1(table).value["majority", "test"] == pytest.approx(1 / 3, abs=1e-5)
    assert "neither a folder nor" in f1(table).status["mbert:text.checkpoint=./gone", "test"]
    ran = table[table.status == "ok"]
    assert ((ran.low <= ran.value) & (ran.value <= ran.high)).all()
    assert "1.000 [1.000, 1.000]* ±0.000" in printed
    assert r"\toprule" in (RESULTS.folder / "table.tex").read_text()
    assert "| ngram | quick | none |" in (RESULTS.folder / "table.md").read_text()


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
    assert [counts[s, e] for s in ("ngram", "channel-probe", both) for e in ("test", "test+audio")] == [
        8,
        6,
        6,
        6,
        8,
        6,
    ]
    assert "test 6/8" in (RESULTS.folder / "table.md").read_text()
    fits = {record.system: record.fits[0] for record in RESULTS.records()}
    unheard = fits[both]["ids"].index("004")
    assert fits[both]["probabilities"][unheard] == fits[text]["probabilities"][unheard]


def test_runs_repeat_only_when_recipe_data_or_code_changed(rows, cli, monkeypatch):
    def ran(*seeds):
        return cli("bench", saved(rows), "--systems", "mine.yaml", *seeds)[2].count("Running")

    Path("mine.yaml").write_text("extends: ngram")
    assert [ran(), ran(), ran("--seeds", 2)] == [1, 0, 1]
    Path("mine.yaml").write_text("extends: ngram\ntune: {estimator.C: [1e-2]}")
    assert [ran(), ran()] == [1, 0]
    assert len(RESULTS.records()) == 1  # the old recipe's second seed is no longer averaged in
    assert len(list(RESULTS.superseded.rglob("mine*"))) == 2
    Path("mine.yaml").write_text("extends: ngram")
    assert (ran("--seeds", 2), len(RESULTS.records())) == (0, 2)
    before, rows.loc[0, "transcript"] = rows.transcript[0], "changed"
    assert ran() == 1
    rows.loc[0, "transcript"] = before
    assert ran() == 0
    monkeypatch.setattr("speechtox.api.bench.code_version", lambda: "new")
    assert ran() == 1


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
    statuses = f1(speechtox.bench("card.yaml", systems="channel-probe:estimator.C=1")).status.droplevel(0)
    assert statuses["test"] == "ok"
    assert "no training clip with a recording of class calm" in statuses["cv"]


def test_a_cold_and_a_warm_cache_agree_and_a_new_seed_or_head_encodes_nothing(
    clips_table, bimodal, checkpoints, cold_cache, monkeypatch
):
    speechtox.bench(clips_table, systems=bimodal, out="cold")
    compute = Encoder.compute

    def only_when_timing(encoder, clips):
        assert encoder.shelves()["frames"].memory is not None
        return compute(encoder, clips)

    monkeypatch.setattr(Encoder, "compute", only_when_timing)
    head = f"whisper-small:audio.checkpoint={checkpoints['whisper']}"
    assert not speechtox.bench(clips_table, systems=[bimodal, head], seeds=2).attrs["failure"]
    cold, warm = Results(Path("cold/clips")).records()[0].fits[0], RESULTS.records()[0].fits[0]
    assert cold["probabilities"] == warm["probabilities"]
    assert cold["cost"]["parameters"] > 100_000
    details = pd.read_csv(RESULTS.folder / "details.csv")
    assert {"drop_shuffled_audio", "drop_shuffled_text"} <= set(details.metric[details.system == bimodal])


def test_test_labels_and_ids_change_no_prediction(rows, bimodal):
    def predictions(table, out):
        speechtox.bench(saved(table), systems=["ngram", bimodal], out=out)
        return [record.fits[0]["probabilities"] for record in Results(Path(out, "clips")).records()]

    altered = rows.assign(id=rows.label + rows.id, label=rows.label.mask(rows.split == "test", "calm"))
    assert predictions(rows, "first") == predictions(altered, "second")


def test_the_best_epoch_and_the_best_setting_are_kept(clips_table, checkpoints):
    Path("mine.yaml").write_text("extends: whisper-small\ntune: {optimisation.learning_rate: [0, 3e-2]}")
    speechtox.bench(clips_table, systems=f"mine.yaml:audio.checkpoint={checkpoints['whisper']}")
    fit, task = RESULTS.records()[0].fits[0], RESULTS.task()
    assert fit["settings"] == {"optimisation.learning_rate": 0.03}
    dev = task["evaluations"]["dev"]
    rows = pd.DataFrame(fit["probabilities"], fit["ids"]).loc[[task["ids"][row] for row in dev["rows"]]]
    best = max((epoch["dev_macro_f1"], -epoch["dev_loss"]) for epoch in fit["history"])
    assert dev_score(rows.to_numpy(), pd.Series(dev["targets"]).to_numpy()) == pytest.approx(best, abs=1e-4)


def test_paper_runs_estimate_their_time_and_accumulate_to_the_batch(clips_table, checkpoints, cli, monkeypatch):
    system = f"mbert:text.checkpoint={checkpoints['bert']}:max_epochs=2:batch_size=8:micro_batch_size=3"
    assert "min an epoch" in cli("bench", clips_table, "--systems", system, "--profile", "paper")[2]
    assert [epoch["steps"] for epoch in RESULTS.records()[0].fits[0]["history"]] == [3, 6]  # 24 clips, 8 a step

    def out_of_memory(*_):
        raise RuntimeError("DefaultCPUAllocator: can't allocate memory")

    monkeypatch.setattr(Classifier, "training_step", out_of_memory)
    status, printed, _ = cli("bench", clips_table, "--systems", system, "--profile", "paper", "--out", "other")
    assert status == 1
    assert "Lower micro_batch_size" in printed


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
        return [f"heard {window.abs().sum():.2f}" for window in windows]

    monkeypatch.setattr("speechtox.features.transcriber.Transcriber._decode", decode)
    Path("card.yaml").write_text(
        f"name: clips\ntable: {saved(rows.drop(columns='transcript'))}\ntranscriber: {checkpoints['whisper']}"
    )
    for system in ("ngram", "lookup"):
        speechtox.bench("card.yaml", systems=system)
    assert len(calls) == len(rows)
    assert "made by speech recognition" in (RESULTS.folder / "table.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["telgu"], "Did you mean 'telugu'"),
        (["demo", "--systems", "flagshp"], "Did you mean 'flagship'"),
        (["demo", "--systems", "ngram:estimator.D=1"], "unexpected keyword argument 'D'"),
        (["demo", "--systems", "ngram:txt.words=null"], "Did you mean 'text'"),
        (["demo", "--profile", "papers"], "Did you mean 'paper'"),
        (["demo", "--evaluations", "tset"], "Did you mean 'test'"),
        (["demo", "--seeds", "0"], "at least 1"),
        (["telugu", "--data", "nowhere"], "not a folder"),
        (["tamil"], "organisers"),
    ],
)
def test_mistakes_are_named(arguments, message, cli):
    status, _, errors = cli("bench", *arguments)
    assert status == 1
    assert message in errors


def test_a_checkpoints_own_code_is_never_run(clips_table, checkpoints):
    shutil.copytree(checkpoints["bert"], "remote")
    Path("remote/own.py").write_text("open('ran', 'w')")
    Path("remote/config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    table = speechtox.bench(clips_table, systems="mbert:text.checkpoint=remote")
    assert "cannot be loaded" in table.status[0]
    assert not Path("ran").exists()


def test_the_parts_work_with_a_users_own_trainer(clips_table, checkpoints):
    system = f"whisper-small:audio.checkpoint={checkpoints['whisper']}:optimisation.learning_rate=0.03"
    module, datamodule = speechtox.lightning_parts(clips_table, system)
    trainer = lightning.Trainer(max_epochs=20, logger=False, enable_progress_bar=False, devices=1)
    trainer.fit(module, datamodule)
    assert trainer.test(module, datamodule, ckpt_path="best", weights_only=True)[0]["test_macro_f1"] == 1


def test_score_ranks_a_file_and_names_bad_ids(clips_table, rows, cli):
    speechtox.bench(clips_table, systems="ngram,majority")
    test = rows[rows.split == "test"][["label", "id"]][::-1].reset_index(drop=True)
    test.loc[0, "label"] = "CALM "
    test.assign(id=test.id + ".wav").to_csv("bare.tsv", sep="\t", index=False, header=False)
    assert json.loads(cli("score", clips_table, "bare.tsv", "--json")[1])["test"]["accuracy"] == 7 / 8
    ranking = [line.split()[:2] for line in cli("score", clips_table, "bare.tsv")[1].splitlines()[4:7]]
    assert ranking == [["1", "ngram"], ["2", "your"], ["3", "majority"]]
    faults = {
        "missing: 039": test[1:],
        "'039' is repeated": test.iloc[[0, *range(8)]],
        "'x' is unknown": test.replace("039", "x"),
    }
    for message, table in faults.items():
        with pytest.raises(InputError, match=message):
            speechtox.score(clips_table, saved(table, "mine.csv"))


def test_a_later_or_damaged_record_is_refused(clips_table, cli):
    speechtox.bench(clips_table, systems="majority")
    (path,) = RESULTS.records_folder.glob("majority*")
    path.write_bytes(gzip.compress(b'{"format": 2}'))
    assert "later speechtox" in cli("report")[2]
    path.write_bytes(b"junk")
    assert "damaged" in cli("report")[2]


def test_the_committed_records_give_the_committed_tables_and_hold_no_transcripts(cli):
    tasks = [path.parent for path in (ROOT / "results/reference").glob("*/records")]
    assert {"demo", "detoxy", "telugu"} <= {task.name for task in tasks}
    for task in tasks:
        shutil.copytree(task / "records", Path("results", task.name, "records"))
    assert cli("report")[0] == 0
    for task in tasks:
        rebuilt = Results(Path("results", task.name))
        pd.testing.assert_frame_equal(rebuilt.read_table(), Results(task).read_table(), atol=1e-4)
        assert "clips = {};" in (task / "report-public.html").read_text()


def test_list_names_every_system_and_imports_no_heavy_library():
    done = in_new_process("list", env={"PYTHONPROFILEIMPORTTIME": "1", "PYTHONUTF8": "1"})
    assert all(f"  {name} " in done.stdout for name in builtin_recipes())
    assert not {"torch", "pandas", "sklearn"} & {line.split()[-1] for line in done.stderr.splitlines()}
