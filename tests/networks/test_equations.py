"""The papers' equations in plain NumPy."""

import numpy as np
import pytest
import torch

from speechtox.batch import Padded, Shapes
from speechtox.networks.attentive_fusion import AttentiveFusion, FusionLayer
from speechtox.networks.cross_modal import CrossAttention
from speechtox.networks.layers import Convolution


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


def test_published_sizes():
    with torch.device("meta"):
        network = AttentiveFusion(Shapes(2, 80, 64_014))
    speech = network.pipeline1.source
    assert (speech.first.out_channels, speech.second.out_channels, speech.lstm.hidden_size) == (4096, 1024, 512)
    assert len(network.pipeline2.encoder) == len(network.pipeline2.decoder) == 4
    assert speech is not network.pipeline2.target
    assert Convolution(1, 1, 50, 23, padding=1).over(random_clips([1500], 1)).mask.sum() == 64  # the notebook's prefix
