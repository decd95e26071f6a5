from pathlib import Path

import pandas as pd

import speechtox
from speechtox.features.encoders import Encoder
from speechtox.results.folder import Results
from speechtox.runtime.files import without_folders
from support.common import RESULTS, saved


def test_runs_repeat_only_when_recipe_or_data_changed_or_on_request(rows, cli):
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
    assert [ran("--rerun"), ran()] == [1, 0]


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
    assert cold.probabilities == warm.probabilities
    assert cold.cost.parameters > 100_000
    details = pd.read_csv(RESULTS.folder / "details.csv")
    assert {"drop_shuffled_audio", "drop_shuffled_text"} <= set(
        details.metric[details.system == without_folders(bimodal)]
    )
