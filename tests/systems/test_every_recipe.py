"""Every recipe, in both profiles, with tiny encoders."""

import json

import numpy as np
import pandas as pd
import pytest
import torch

from speechtox.data.loading import load_task
from speechtox.engine.description import new_system
from speechtox.recipe import PROFILES, builtin_recipes, find_recipe
from speechtox.runtime.hardware import device
from speechtox.systems.base import Context
from speechtox.systems.flagship import Flagship
from speechtox.systems.module import Classifier
from speechtox.systems.neural import Neural
from support.tiny import ARCHITECTURES, tiny_recipe


def distinct_cases():
    """One of each set of recipes that differ only in their checkpoints' names, within an architecture."""
    cases = {}
    for name in sorted(builtin_recipes(), key=len):
        for profile in PROFILES:
            if find_recipe(name).only in (None, profile) and "toxic-bert" not in name:  # see test_untrained.py
                recipe = tiny_recipe(name, profile, {kind: kind for kind in ARCHITECTURES})
                cases.setdefault(json.dumps([recipe.system, recipe.tune], sort_keys=True), (name, profile))
    return sorted(cases.values())


CASES = distinct_cases()
# The published rates suit pretrained weights and thousands of steps; these suit random ones and a few dozen.
OVERFITTING = {
    "optimisation": {"learning_rate": 3e-3},
    "batch_size": 6,
    "max_epochs": 150,
    "patience": 10,
    "min_steps": 0,
}


@pytest.fixture(scope="module")
def clips(clips_table):
    return load_task(clips_table).rows(np.array([0, 6, 12, 21, 27, 33]))


def is_bimodal(recipe):
    return all(recipe.system["init_args"].get(modality) for modality in ("audio", "text"))


def overfitting(recipe):
    prefix = "system." if recipe.name == "two-step" else ""
    if "network" not in json.dumps(recipe.system):
        return recipe.with_settings(recipe.candidates()[-1])
    return recipe.with_settings(recipe.candidates()[0]).with_settings({prefix + k: v for k, v in OVERFITTING.items()})


@pytest.mark.parametrize(("name", "profile"), CASES)
def test_recipe(name, profile, checkpoints, clips, tmp_path, monkeypatch):
    recipe = overfitting(tiny_recipe(name, profile, checkpoints))
    system = new_system(recipe)
    context = Context(("calm", "rude"), language="en")
    learner = getattr(system, "system", system)  # two-step's text system; a random Whisper transcribes nothing
    stop_once_fitted(monkeypatch)
    before = initial_weights(learner, monkeypatch)
    system.start(context)
    system.fit(twice(clips) if isinstance(system, Flagship) else clips, clips, context)

    if name != "majority":
        assert learner.predict(clips).argmax(1).tolist() == clips.target.tolist()
    together = system.predict(clips)
    assert together.sum(1) == pytest.approx(1, abs=1e-5)
    alone = np.concatenate([system.predict(clips[row : row + 1]) for row in range(len(clips))])
    assert alone == pytest.approx(together, abs=1e-3 if device().type == "cuda" else 1e-5)
    if isinstance(learner, Neural):
        check_weights(learner, before, profile)

    system.save(tmp_path)
    restored = new_system(recipe)
    restored.start(context)
    restored.load(tmp_path, context)
    assert restored.predict(clips) == pytest.approx(together, abs=1e-6)


@pytest.mark.parametrize(("name", "profile"), [case for case in CASES if is_bimodal(find_recipe(*case))])
@pytest.mark.parametrize("constant", [["recording", "seconds"], ["text", "sentence"]], ids=["text", "audio"])
@pytest.mark.slow
def test_a_bimodal_system_learns_from_each_modality(name, profile, constant, checkpoints, clips, monkeypatch):
    """With one modality the same in every clip, the labels can only come from the other."""
    clips = clips.assign(**{column: clips[column].iloc[0] for column in constant})
    system = new_system(overfitting(tiny_recipe(name, profile, checkpoints)))
    stop_once_fitted(monkeypatch)
    system.start(Context(("calm", "rude")))
    system.fit(clips if isinstance(system, Neural) else twice(clips), clips, system.context)
    assert system.predict(clips).argmax(1).tolist() == clips.target.tolist()


def twice(clips):
    """A system that calibrates out of fold trusts only what carries over from one group of clips to another."""
    return pd.concat([clips, clips.assign(cluster=clips.cluster + 100)])


def stop_once_fitted(monkeypatch):
    def fitted(_, history):
        return len(history) > 1 and history[-1]["dev_macro_f1"] == 1

    monkeypatch.setattr("speechtox.systems.early_stopping.Stopping.is_due", fitted)


def initial_weights(learner, monkeypatch):
    """Filled at the first step, which also checks that whatever learns does so with dropout on."""

    weights, training_step = {}, Classifier.training_step

    def spying(module, labelled, index):
        if not weights:
            weights.update({name: weight.detach().cpu().clone() for name, weight in module.named_parameters()})
            learning = [part for part in module.modules() if any(w.requires_grad for w in part.parameters())]
            assert all(part.training for part in learning)
            assert not torch.equal(module(labelled.batch), module(labelled.batch))
        return training_step(module, labelled, index)

    monkeypatch.setattr(Classifier, "training_step", spying)
    return weights


def check_weights(learner, before, profile):
    after = dict(learner.classifier.named_parameters())
    moved = {name for name, weight in after.items() if not torch.equal(weight.cpu(), before[name])}
    assert not [name for name in moved if not after[name].requires_grad]
    for modality, source in learner.inputs.items():
        layers = [name for name in after if name.startswith(f"{modality}.") and ".layer" in name and "weight" in name]
        if getattr(source, "fine_tune", False):
            assert {name for name in layers if after[name].requires_grad} <= moved
            assert moved.intersection(layers)
        else:
            assert not layers  # a frozen encoder is no part of the module that trains
    if hasattr(learner.classifier.network, "bert"):
        assert any(name.startswith("network.bert.encoder") for name in moved) == (profile == "paper")
