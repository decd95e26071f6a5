"""Saved models: what they store, and what opens them."""

import argparse
import json
from pathlib import Path

import numpy as np
import pytest
import skops.io

import speechtox
from speechtox.api import manifest
from speechtox.data.audio.samples import LOUDNESS
from speechtox.errors import InputError
from speechtox.runtime import hardware
from support.common import RESULTS, saved


@pytest.fixture
def without_dev(rows):
    """On such a table a bench and `train` learn from the same clips."""
    return saved(rows.replace({"split": {"dev": "train"}}))


def test_a_network_predicts_after_loading_what_it_did_in_the_bench(without_dev, bimodal):
    speechtox.bench(without_dev, systems=bimodal)
    fit = RESULTS.records()[0].fits[0]
    predicted = speechtox.load(speechtox.train(without_dev, bimodal, "model")).predict(without_dev).set_index("id")
    assert predicted.loc[fit.ids, ["calm", "rude"]].to_numpy() == pytest.approx(np.array(fit.probabilities), abs=1e-3)
    stored = json.loads(Path("model/model.json").read_text())
    assert stored["recipe"]["init_args"]["audio"]["init_args"]["stand_ins"] is True
    assert {"WhisperBackbone", "CrossModal", "Padded", "decoding"} <= set(stored["versions"])
    assert (stored["precision"], stored["loudness"]) == (hardware.precision(), LOUDNESS)


def test_a_model_of_another_version_opens_only_through_an_upgrade(clips_table, monkeypatch):
    before = speechtox.load(speechtox.train(clips_table, "ngram", "model")).predict("an awful hat")
    version = json.loads(Path("model/model.json").read_text())["versions"]["Ngrams"]
    monkeypatch.setattr("speechtox.features.vectors.Ngrams.VERSION", version + 1)
    with pytest.raises(InputError, match=f"version {version} of Ngrams"):
        speechtox.load("model")
    monkeypatch.setitem(manifest.UPGRADES, ("Ngrams", version), {})
    assert speechtox.load("model").predict("an awful hat").equals(before)
    monkeypatch.setattr("speechtox.features.vectors.Ngrams.VERSION", version - 1)
    with pytest.raises(InputError, match="later speechtox"):
        speechtox.load("model")


def with_estimator(system, estimator, arguments="{}"):
    return f"{system}:estimator={{class_path: sklearn.{estimator}, init_args: {arguments}}}"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "system",
    [
        with_estimator("svm", "neural_network.MLPClassifier", "{hidden_layer_sizes: [4], max_iter: 20}"),
        with_estimator("svm", "neighbors.KNeighborsClassifier"),
        with_estimator("channel-probe", "neighbors.KNeighborsClassifier", "{algorithm: kd_tree}"),
        with_estimator("svm", "ensemble.GradientBoostingClassifier", "{n_estimators: 3}"),
        with_estimator(
            "channel-probe", "ensemble.HistGradientBoostingClassifier", "{max_iter: 3, min_samples_leaf: 2}"
        ),
        with_estimator("svm", "ensemble.AdaBoostClassifier", "{n_estimators: 3}"),
        with_estimator("svm", "ensemble.BaggingClassifier", "{n_estimators: 3, max_features: 0.5}"),
        with_estimator("svm", "svm.SVC"),
        with_estimator("svm", "calibration.CalibratedClassifierCV", "{cv: 2}"),
    ],
)
def test_an_estimator_that_saves_also_loads(system, without_dev):
    speechtox.bench(without_dev, systems=system)
    fit = RESULTS.records()[0].fits[0]
    predicted = speechtox.load(speechtox.train(without_dev, system, "model")).predict(without_dev).set_index("id")
    assert predicted.loc[fit.ids, ["calm", "rude"]].to_numpy() == pytest.approx(np.array(fit.probabilities), abs=1e-4)


@pytest.mark.parametrize(
    ("field", "value"),
    [("left_child", 10**9), ("right_child", 0), ("feature", 10**9), ("feature", -5), ("split_kind", 1)],
)
def test_a_forest_with_a_wrong_index_is_refused(clips_table, field, value):
    speechtox.train(clips_table, "random-forest:estimator.n_estimators=3", "model")
    forest = speechtox.load("model").system.estimator
    state = forest.estimators_[1].tree_.__getstate__()
    state["nodes"][field][0] = value
    skops.io.dump(forest, "model/system/estimator.skops")
    with pytest.raises(InputError, match="points outside itself"):
        speechtox.load("model")


def test_an_estimator_with_foreign_types_needs_trust(clips_table):
    estimator = speechtox.load(speechtox.train(clips_table, "svm", "model")).system.estimator
    estimator.extra = argparse.Namespace()
    skops.io.dump(estimator, "model/system/estimator.skops")
    with pytest.raises(InputError, match=r"argparse\.Namespace.*trust-code"):
        speechtox.load("model")
    assert speechtox.load("model", trust_code=True).predict("an awful hat").label[0] == "rude"
