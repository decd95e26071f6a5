"""Frozen models in int8."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st

import speechtox
from speechtox.data.loading import load_task
from speechtox.engine.description import describe
from speechtox.errors import InputError
from speechtox.features.classifiers import TextClassifier
from speechtox.features.encoders import SpeechEncoder, TextEncoder
from speechtox.features.inference import NARROWEST, for_inference
from speechtox.features.quantised import QuantisedLinear, RowQuantiser
from speechtox.recipe import find_recipe
from speechtox.runtime import cache, hardware
from support.common import ROOT, harmless_calm

pytestmark = pytest.mark.skipif(not hardware.computes_in_int8(), reason="this hardware runs no int8")


def layer_and_rows(seed, count, bias=True):
    torch.manual_seed(seed)
    linear = torch.nn.Linear(256, 192, bias=bias).requires_grad_(False)
    return linear, QuantisedLinear(linear, RowQuantiser(), 512), torch.randn(count, 256)


@given(st.integers(0, 99), st.integers(1, 40), st.booleans(), st.sampled_from([1e-3, 1, 1e4]))
def test_a_layer_is_close_to_its_floats_at_any_scale(seed, count, bias, scale):
    linear, quantised, rows = layer_and_rows(seed, count, bias)
    exact = linear(rows * scale)
    assert ((quantised(rows * scale) - exact).norm(dim=1) < 0.02 * exact.norm(dim=1)).all()


@given(st.integers(0, 99), st.integers(1, 40))
def test_a_huge_row_and_an_empty_one_change_no_other(seed, count):
    linear, quantised, rows = layer_and_rows(seed, count)
    together = quantised(torch.cat([rows, 1e5 * rows[:1], 0 * rows[:1]]))
    assert together[:count] == pytest.approx(quantised(rows), abs=1e-6)
    assert together[-1] == pytest.approx(linear.bias)


def test_the_largest_products_do_not_saturate_with_avx2_alone():
    program = """
import torch
from speechtox.features.quantised import QuantisedLinear, RowQuantiser
linear = torch.nn.Linear(256, 256, bias=False).requires_grad_(False)
linear.weight.fill_(1)
print(QuantisedLinear(linear, RowQuantiser(), 512)(torch.ones(8, 256)).mean().item())
"""
    variables = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert float(subprocess.check_output([sys.executable, "-c", program], env=variables)) == pytest.approx(256, 1e-3)


def test_int8_where_there_is_none_is_refused(monkeypatch, cold_cache):
    monkeypatch.setattr(torch.ops, "onednn", object())
    assert not hardware.is_quantised(hardware._native_precision.__wrapped__())
    with pytest.raises(InputError, match="Unset SPEECHTOX_PRECISION"):
        for_inference(torch.nn.Sequential(torch.nn.Linear(4, 4)), "int8+fp32")


def test_only_a_system_with_a_frozen_model_depends_on_it():
    systems = [("ngram", "quick"), ("mbert", "paper"), ("mbert", "quick")]
    found = [describe(find_recipe(*system)).arithmetic("int8+bf16") for system in systems]
    assert found == [None, "bf16", "int8+bf16"]


def test_a_text_encoder_is_quantised_only_for_its_pooled_outputs(monkeypatch):
    monkeypatch.setenv("SPEECHTOX_PRECISION", "int8+fp32")
    found = [TextEncoder("any", output).precision for output in ("frames", "blended", "mean", "layers")]
    assert found == ["fp32", "fp32", "int8+fp32", "int8+fp32"]


@pytest.fixture
def wide_bert(checkpoints, tmp_path):
    """A classifier with layers that are wide enough to be quantised."""
    config = hf.AutoConfig.from_pretrained(checkpoints["bert"], hidden_size=NARROWEST, intermediate_size=NARROWEST)
    config.initializer_range = 0.1
    torch.manual_seed(0)
    hf.BertForSequenceClassification(config).save_pretrained(tmp_path / "wide")
    hf.AutoTokenizer.from_pretrained(checkpoints["bert"]).save_pretrained(tmp_path / "wide")
    return str(tmp_path / "wide")


def test_a_saved_model_is_fed_what_it_was_trained_on(wide_bert, texts, monkeypatch):
    monkeypatch.delenv("SPEECHTOX_PRECISION", raising=False)
    native = hardware.precision()

    def predicted(folder, precision=""):
        monkeypatch.setenv("SPEECHTOX_PRECISION", precision)
        return speechtox.load(folder).predict(texts.transcript.tolist()).rude.tolist()

    for name, precision in (("integers", native), ("floats", hardware.floats(native))):
        monkeypatch.setenv("SPEECHTOX_PRECISION", precision)
        speechtox.train(harmless_calm(texts), f"flagship-text:text.sentence.source.checkpoint={wide_bert}", name)
        assert predicted(name) == predicted(name, precision)
    assert predicted("floats") != predicted("floats", native)
    manifest = json.loads(Path("integers/model.json").read_text())
    del manifest["quantised"]  # as in a model from before there was int8
    Path("integers/model.json").write_text(json.dumps(manifest))
    assert predicted("integers") == predicted("integers", hardware.floats(native))


def test_an_encoder_takes_its_features_from_a_classifiers_pass(wide_bert):
    clips = pd.DataFrame({"text": ["What a rotten hat", "what a ROTTEN hat", "A kind plan", "[SEP] hat", "hat " * 600]})
    with cache.bypassed():
        alone = list(TextEncoder(wide_bert, "layers").features(clips))
    with cache.bypassed():
        encoder, classifier = TextEncoder(wide_bert, "layers"), TextClassifier(wide_bert, harmful=["LABEL_1"])
        classifier.also_serve([encoder])
        classifier.prepare(clips)
        # The classifier reads the last two in other tokens, or other windows.
        assert [key in encoder.shelves()["layers"] for key in encoder.keys(clips)] == [True] * 3 + [False] * 2
        assert np.allclose(list(encoder.features(clips)), alone, atol=2e-3)
        assert encoder.frozen_parameters() == 0


def test_written_out_attention_gives_a_lone_text_the_numbers_of_a_batch(wide_bert, monkeypatch):
    monkeypatch.delenv("SPEECHTOX_PRECISION", raising=False)
    tokenizer = hf.AutoTokenizer.from_pretrained(wide_bert)
    sizes = {"hidden_size": 128, "num_attention_heads": 2, "intermediate_size": 128, "num_hidden_layers": 2}
    torch.manual_seed(0)
    config = hf.MPNetConfig(vocab_size=len(tokenizer), initializer_range=0.2, **sizes)
    hf.MPNetForSequenceClassification(config).save_pretrained("mpnet")
    tokenizer.save_pretrained("mpnet")
    texts = torch.randint(5, len(tokenizer), (6, 8))
    backbone, classifier = TextEncoder("mpnet", "layers")._frozen.backbone, TextClassifier("mpnet", harmful=["LABEL_1"])
    for last_layer in (
        lambda batch: backbone.states(list(batch), every_layer=False)[0],
        lambda batch: classifier._output({"input_ids": batch}, every_layer=True).hidden_states[-1][0],
    ):
        assert torch.equal(last_layer(texts[:1]), last_layer(texts))


@pytest.mark.slow
@pytest.mark.parametrize("checkpoint", ["sentence-transformers/all-mpnet-base-v2", "unitary/toxic-bert"])
def test_a_real_encoders_features_are_close_to_fp32_and_the_same_in_any_batch(checkpoint, monkeypatch):
    clips = pd.read_csv(ROOT / "datasets/demo/clips.csv").rename(columns={"transcript": "text"})[:48]

    def features(batches):
        encoder = TextEncoder(checkpoint, "mean")
        with cache.bypassed():
            return torch.tensor(np.concatenate([row for batch in batches for row in encoder.features(batch)])).float()

    monkeypatch.delenv("SPEECHTOX_PRECISION", raising=False)
    together = features([clips])
    assert torch.allclose(features([clips[n : n + 1] for n in range(len(clips))]), together, atol=1e-3)
    monkeypatch.setenv("SPEECHTOX_PRECISION", "fp32")
    assert torch.cosine_similarity(together, features([clips])).min() > 0.97


@pytest.mark.slow
def test_real_whispers_features_are_the_same_in_any_batch(monkeypatch):
    monkeypatch.delenv("SPEECHTOX_PRECISION", raising=False)
    clips, encoder = load_task("demo").clips[:12], SpeechEncoder("openai/whisper-tiny", "layers")
    assert 1 < len(list(encoder.batches(encoder.raw(clips)))) < 6
    together = dict(encoder.compute(clips))
    for number in range(len(clips)):
        ((_, alone),) = encoder.compute(clips[number : number + 1])
        assert np.allclose(alone["layers"], together[number]["layers"], atol=1e-3)
