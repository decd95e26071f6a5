"""Recipes, overrides and their mistakes."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import speechtox
from speechtox.engine.description import describe
from speechtox.errors import InputError
from speechtox.recipe import PROFILES, builtin_recipes, find_recipe, split_outside_brackets
from support.common import RESULTS, written


@pytest.mark.parametrize(
    ("system", "message"),
    [
        ("flagship:text.ngram=null", "Did you mean 'ngrams'"),
        ("flagship:weights.ngram=2", "Did you mean 'ngrams'"),
        ("flagship:memroy=false", "Did you mean 'memory'"),
        ("flagship:memory=flase", "`memory` is 'flase', but should be a valid boolean"),
        ("flagship:audio_share=30", "less than or equal to 1"),
        ("flagship-text:text.ngrams=null:text.sentence=null:text.second=null", "at least one view"),
        ("ngram:text.characters=[5,2]", r"\[least, greatest\]"),
        ("ngram:text.characters=3", "should be a valid list"),
        ("ngram:estimator.C=-1", "'C' parameter"),
        ("ngram:estimator.class_weight=balance", "'class_weight' parameter"),
        ("ngram:estimator={class_path: sklearn.linear_model.Ridge}", "scikit-learn classifier"),
        ("ngram:text.characters=", "has no value"),
        ("ngram:estimator", "setting=value"),
        ("mbert:max_epochs=true", "should be a valid integer"),
        ("mbert:max_epochs=0", "greater than 0"),
        ("mbert:text.output=means", "Did you mean 'mean'"),
        ("mbert:text.depth=-1", "`text.depth` is -1"),
        ("mbert:text=null", "needs `audio`, `text` or both"),
        ("mbert:text=bert", "should be an instance of Input"),
        ("mbert:optimisation.lr=1", "Unknown key 'lr'"),
        ("mbert:optimisation.schedule=liner", "Did you mean 'linear'"),
        ("mbert:network.dropout=2", "less than 1"),
        ("cross-modal-mbert:network.heads=3", "does not divide into 3 heads"),
        ("attentive-fusion:network.fusion=concatt", "Did you mean 'concat'"),
        ("cnn:network={class_path: speechtox.networks.unimodal.Recurent}", "Did you mean 'Recurrent'"),
        ("two-step:system=flagship-txt", "Did you mean 'flagship-text'"),
        ("two-step:system=channel-probe", "only reads"),
    ],
)
def test_a_wrong_override_is_refused(system, message):
    with pytest.raises(InputError, match=message):
        describe(find_recipe(system))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: ngram\ninit_arg: {}", "Did you mean 'init_args'"),
        ("extends: ngram\nprofiles: {quik: {}}", "Did you mean 'quick'"),
        ("extends: ngram\nprofiles: {paper: {tuen: {}}}", "Did you mean 'tune'"),
        ("extends: ngram\nlanguages: {English: {}}", "no language code"),
        ("extends: ngram\ncontrol: 'no'", "valid boolean"),
        ("extends: ngram\nonly: papers", "Did you mean 'paper'"),
        ("extends: ngram\ntune: {estimator.C: 1}", "valid list"),
        ("extends: ngram\ntune: {estimator.C: [1, -1]}", "'C' parameter"),
        ("extends: ngram\ntune: {estimator.c: null}", "Did you mean 'estimator.C'"),
        ("extends: ngram\ninit_args: {text: {words: [1, 2]}}", "Put arguments under `init_args`"),
        ("extends: flagship\ninit_args: {text: {ngram: null}}", "Did you mean 'ngrams'"),
        ("extends: ngram\ntune: {}\ntune: {}", "'tune' is repeated"),
        ("extends: ngram\ncompare_with: lookpu", "Did you mean 'lookup'"),
        ("extends: mine.yaml", "extends itself"),
        ("class_path: speechtox.features.spectral.LogMel", "must name a System"),
        ("class_path: speechtox.systems.classical.Classical", "needs a value for estimator"),
    ],
)
def test_a_wrong_file_is_refused_before_anything_trains(text, message, clips_table, cli):
    status, _, errors = cli("bench", clips_table, "--systems", f"majority,{written('mine.yaml', text)}")
    assert (status, message in errors) == (1, True), errors
    assert not Path("results").exists()


def test_every_built_in_recipe_passes_its_checks_without_its_checkpoints():
    for name in builtin_recipes():
        for profile in PROFILES:
            description = describe(find_recipe(name, profile, "en"))
            assert description.listens or description.reads


def test_an_annotation_may_name_what_only_a_type_checker_imports(clips_table):
    source = """
from typing import TYPE_CHECKING

from speechtox.systems.controls import Prior

if TYPE_CHECKING:
    from numbers import Real


class Mine(Prior):
    def __init__(self, share: Real = 0.5):
        super().__init__()
"""
    written("mine.py", source)
    recipe = written("mine.yaml", "class_path: mine.py:Mine\ninit_args: {share: 0.25}")
    assert speechtox.bench(clips_table, systems=recipe).attrs["failure"] == ""


def test_lists_and_recipes_as_values(clips_table, cli):
    assert cli("bench", clips_table, "--systems", "ngram:text.characters=[2,4]:text.words=[1, 1],lookup")[0] == 0
    lookup, ngram = RESULTS.records()
    assert ngram.recipe["init_args"]["text"]["init_args"] == {"characters": [2, 4], "words": [1, 1]}
    assert lookup.system == "lookup"

    nested = find_recipe("two-step:system=flagship-text:system.memory=false", language="en")
    assert nested.system["init_args"]["system"] == find_recipe("flagship-text:memory=false", language="en").system
    assert nested.tune == {}
    assert "Flagship" in describe(nested).versions
    assert find_recipe("two-step:system=svm").tune == {"system.estimator.C": find_recipe("svm").tune["estimator.C"]}


@given(st.lists(st.sampled_from(["a", "b:x=[1,2]", "c:y={p: [1,2], q: 3}:z=4"]), min_size=1, max_size=5))
def test_a_list_of_systems_splits_back_into_them(names):
    assert split_outside_brackets(",".join(names), ",") == names
