"""The papers' equations in plain NumPy, and our encoders against stock transformers."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers as hf
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge

from conftest import ROOT
from speechtox.batch import Padded, Shapes
from speechtox.data.audio.decoding import decode
from speechtox.features.backbones import TextBackbone
from speechtox.features.encoders import SpeechEncoder
from speechtox.features.tokens import LearnedTokens, Tokens
from speechtox.networks.attentive_fusion import AttentiveFusion, FusionLayer
from speechtox.networks.cross_modal import CrossAttention
from speechtox.networks.layers import Convolution
from speechtox.recipe import find_recipe
from speechtox.runtime.hardware import device, for_inference
from speechtox.runtime.hub import resolve
from speechtox.systems import calibration, ridge
from speechtox.systems.module import Optimisation

TELUGU = "హిందువులు కులంలో"


@pytest.fixture(autouse=True)
def seeded_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def random_clips(lengths, width):
    frames = Padded.of([torch.randn(length, width) for length in lengths])
    return Padded(frames.values.masked_fill(~frames.mask[..., None], 9.0), frames.mask)  # padding must not matter


def linear(layer, rows):
    return rows.numpy() @ layer.weight.numpy().T + (0 if layer.bias is None else layer.bias.numpy())


@pytest.mark.parametrize("released", [False, True])
def test_fusion_layer(released):
    layer, texts, audios = FusionLayer(8, released), random_clips([3, 5], 8), random_clips([7, 4], 8)
    for fused, text, audio in zip(layer(texts, audios), texts.unpadded(), audios.unpadded(), strict=True):
        product = linear(layer.audio, audio) @ linear(layer.text, text).T
        w = np.exp(np.tanh(product))
        expected = (w / (w.sum(axis=0) + 1e-7) * (product if released else w)).sum(axis=0)
        assert fused.numpy() == pytest.approx(np.pad(expected, (0, 5 - len(text))), abs=1e-5)


def test_cross_modal_attention():
    layer, asking, asked = CrossAttention(6, 10, 8, heads=2), random_clips([3, 5], 6), random_clips([7, 4], 10)
    for output, a, b in zip(layer(asking, asked).unpadded(), asking.unpadded(), asked.unpadded(), strict=True):
        q, k, v = linear(layer.query, a), linear(layer.key, b), linear(layer.value, b)
        heads = []
        for head in (slice(0, 4), slice(4, 8)):
            scores = np.exp(q[:, head] @ k[:, head].T / np.sqrt(4))
            heads.append(scores / scores.sum(axis=1, keepdims=True) @ v[:, head])
        assert output.numpy() == pytest.approx(np.concatenate(heads, axis=1), abs=1e-5)


def test_the_paper_recipe_has_the_capped_schedule():
    settings = Optimisation(**find_recipe("attentive-fusion", "paper").system["init_args"]["optimisation"])
    steps = np.arange(1, 30_000, 7.0)
    expected = np.minimum(np.minimum(1 / np.sqrt(steps), steps * 2048**-1.5) / np.sqrt(512), 0.0004)
    assert [settings.rate(int(step), 0) for step in steps] == pytest.approx(expected)


def test_the_linear_schedule_warms_up_then_falls():
    settings = Optimisation(learning_rate=1.0, schedule="linear", warmup_steps=2)
    assert [settings.rate(step, 5) for step in range(1, 7)] == pytest.approx([0.5, 1, 0.75, 0.5, 0.25, 0])


def test_published_sizes():
    with torch.device("meta"):
        network = AttentiveFusion(Shapes(2, 80, 64_014))
    speech = network.pipeline1.source
    assert (speech.first.out_channels, speech.second.out_channels, speech.lstm.hidden_size) == (4096, 1024, 512)
    assert len(network.pipeline2.encoder) == len(network.pipeline2.decoder) == 4
    assert speech is not network.pipeline2.target
    assert Convolution(1, 1, 50, 23, padding=1).over(random_clips([1500], 1)).mask.sum() == 64  # the notebook's prefix


def test_whisper_on_30_seconds_equals_stock_transformers(checkpoints):
    samples = torch.randn(480_000) * 0.1
    mel = hf.WhisperFeatureExtractor()(samples.numpy(), sampling_rate=16_000, return_tensors="pt").input_features
    stock = hf.WhisperModel.from_pretrained(checkpoints["whisper"]).encoder(mel, output_hidden_states=True)
    backbone = SpeechEncoder(checkpoints["whisper"]).backbone(torch.float32).eval()
    ours = backbone.states([torch.randn(5000), samples], every_layer=True)[1]
    assert torch.allclose(ours, torch.cat(stock.hidden_states), atol=1e-3)
    fast = for_inference(backbone).states([samples.to(device())], every_layer=True)[0]
    assert torch.cosine_similarity(fast.float().cpu(), ours, dim=-1).min() > 0.99


@pytest.mark.parametrize("seconds", [2, 9, 29])
def test_stand_ins_bring_real_whisper_close_to_its_padded_self(seconds):
    clips = sorted((ROOT / "datasets/demo/audio").iterdir())[:30]
    samples = torch.cat([torch.from_numpy(decode(str(clip))) for clip in clips])[: seconds * 16_000] / 32768

    @torch.inference_mode()
    def frames(samples, **options):
        backbone = SpeechEncoder("openai/whisper-base", **options).backbone(torch.float32).eval()
        return backbone.states([samples], every_layer=False)[0][0, : seconds * 50]

    padded = frames(torch.nn.functional.pad(samples, (0, 480_000 - len(samples))))
    with_stand_ins, without = ((frames(samples, fine_tune=tuned) - padded).norm() for tuned in (False, True))
    assert with_stand_ins < without / 2


@pytest.mark.parametrize("name", ["whisper", "wav2vec2"])
def test_audio_runs_on_real_frames_and_long_clips_are_not_cut(checkpoints, name):
    backbone = SpeechEncoder(checkpoints[name], depth=1).backbone(torch.float32).eval()
    short, long = backbone.states([torch.randn(32_000), torch.randn(16_000 * 47)], every_layer=True)
    assert short.shape[:2] == (2, pytest.approx(100, abs=2))
    assert long.shape[1] == pytest.approx(47 * 50, abs=4)


def test_a_long_transcript_is_not_cut(checkpoints):
    backbone = TextBackbone(resolve(checkpoints["bert"]), None, torch.float32)
    assert backbone.training
    assert backbone.states([torch.randint(5, 50, (1300,))], every_layer=False)[0].shape[1] == 1300 + 2 * 2


@pytest.mark.parametrize("name", ["bert", "albert"])
def test_tokenizers_keep_telugu_vowel_signs(checkpoints, name):
    tokens = Tokens(checkpoints[name])
    assert tokens.tokenizer.decode(tokens.features(pd.DataFrame({"text": [TELUGU]})).read(0)[1:-1]) == TELUGU


def test_the_indicbart_recipe_keeps_case_and_marks_both_ends(checkpoints):
    options = find_recipe("attentive-fusion", "paper").system["init_args"]["text"]["init_args"]
    tokens = Tokens(**options | {"checkpoint": checkpoints["albert"]})
    numbers = tokens.features(pd.DataFrame({"text": ["Hi"]})).read(0).tolist()
    assert tokens.tokenizer.convert_ids_to_tokens(numbers) == ["<s>", "▁", "H", "i", "</s>"]


def test_the_learned_vocabulary_keeps_telugu_vowel_signs():
    tokens, clips = LearnedTokens(), pd.DataFrame({"text": [TELUGU]})
    tokens.fit(clips)
    assert tokens._processor.decode(tokens.features(clips).read(0).tolist()) == TELUGU


def test_the_ridge_solver_equals_scikit_learn():
    random = np.random.default_rng(0)
    dense, other = (random.normal(size=(60, width)).astype(np.float32) / 4 for width in (20, 9))
    targets, included = random.normal(size=(60, 2)), np.c_[np.arange(60) < 40, np.ones(60, bool)]
    views = [(dense, 0.7), (sparse.csr_matrix(other), 0.3)]
    ours = ridge.scores([rows for rows, _ in views], ridge.solve(views, targets, included, np.float32([0.5, 2])))
    kernel = 0.7 * dense @ dense.T + 0.3 * other @ other.T
    for problem, (count, penalty) in enumerate([(40, 0.5), (60, 2)]):
        model = KernelRidge(alpha=penalty, kernel="precomputed").fit(kernel[:count, :count], targets[:count, problem])
        assert ours[:, problem] == pytest.approx(model.predict(kernel[:, :count]), abs=0.01)


def test_calibration_recovers_true_probabilities():
    random = np.random.default_rng(0)
    scores = random.normal(size=(5000, 3))
    truth = calibration.scaled(scores, np.array([2.0, 0.5, 0, -0.5]))
    targets = (truth.cumsum(1) < random.random((5000, 1))).sum(1)
    assert calibration.scaled(scores, calibration.fit_scaling(scores, targets)) == pytest.approx(truth, abs=0.05)


def test_memory_is_trusted_only_where_repeats_agree():
    even, targets = np.full((8, 2), 0.5), np.array([0, 0, 1, 1] * 2)
    assert calibration.fit_memory(even, 2 * np.eye(2)[targets], targets) < 0.1
    assert calibration.fit_memory(even, np.ones((8, 2)), targets) > 100
