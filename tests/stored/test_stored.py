"""What users stored with an earlier release opens whole. Never regenerate tests/stored/: add a folder per format."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import speechtox
from support.common import ROOT

STORED = ROOT / "tests/stored"
MODELS = sorted(manifest.parent for manifest in STORED.glob("*/models/*/model.json"))


@pytest.mark.parametrize("folder", MODELS, ids=lambda folder: f"{folder.parts[-3]}-{folder.name}")
def test_a_saved_model_gives_the_predictions_that_it_gave(folder, monkeypatch):
    monkeypatch.setenv("SPEECHTOX_PRECISION", "fp32")
    expected = pd.read_csv(folder.with_suffix(".csv"), keep_default_na=False)
    model = speechtox.load(folder, trust_code="own-code" in folder.name)
    predicted = model.predict(folder.parents[1] / "clips.csv")
    pd.testing.assert_frame_equal(predicted[expected.columns], expected, atol=1e-3, check_dtype=False)


@pytest.mark.parametrize("folder", sorted(STORED.glob("*/results")), ids=lambda folder: folder.parent.name)
def test_a_results_folder_gives_the_figures_that_it_gave(folder, cli):
    shutil.copytree(folder / "demo/records", "results/demo/records")
    assert cli("report")[0] == 0
    expected, rebuilt = (pd.read_csv(Path(home, "demo/table.csv")) for home in (folder, "results"))
    expected = expected.drop(columns="note", errors="ignore")  # it says so once the rows are outdated
    keys = ["system", "profile", "audio", "evaluation", "metric"]  # later releases add metrics and evaluations
    pd.testing.assert_frame_equal(expected[keys].merge(rebuilt)[expected.columns], expected, atol=1e-5)


def test_a_setting_that_format_1_took_unchecked_does_not_lock_a_model(monkeypatch):
    monkeypatch.setenv("SPEECHTOX_PRECISION", "fp32")
    shutil.copytree(STORED / "format-1/models/flagship", "model")
    manifest = json.loads(Path("model/model.json").read_text())
    manifest["recipe"]["init_args"]["text"]["ngram"] = None
    manifest["recipe"]["init_args"] |= {"memory": 1, "weights": {"sentense": 2}}
    Path("model/model.json").write_text(json.dumps(manifest))
    predicted = speechtox.load("model").predict(STORED / "format-1/clips.csv")
    assert predicted.hostile.tolist() == pytest.approx(
        pd.read_csv(STORED / "format-1/models/flagship.csv").hostile, abs=1e-3
    )
