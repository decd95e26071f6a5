"""Tiny random checkpoints with the real architectures, and recipes that use them."""

import copy
import string
from dataclasses import replace

import torch
import transformers as hf

from speechtox.recipe import find_recipe
from speechtox.runtime.specs import levels

TELUGU = [chr(code) for code in range(0x0C01, 0x0C57)]
LETTERS = [*string.ascii_letters, *string.digits, *".,!?'", *TELUGU]
ARCHITECTURES = ("whisper", "wav2vec2", "hubert", "distilbert", "albert", "bert", "toxic")
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}


def save_checkpoints(folder):
    torch.manual_seed(0)
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *LETTERS, *(f"##{letter}" for letter in LETTERS)]
    wordpiece = hf.BertTokenizer(vocab={piece: number for number, piece in enumerate(pieces)}, do_lower_case=True)
    specials = ["<pad>", "<unk>", "[CLS]", "[SEP]", "[MASK]", "<s>", "</s>", "▁"]
    unigram = hf.AlbertTokenizer(vocab=[(piece, -1.0) for piece in specials + LETTERS])
    convolutions = {"conv_dim": (16, 16, 16), "conv_stride": (5, 8, 8), "conv_kernel": (10, 8, 8)}
    waveform = SIZES | convolutions | {"num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2}
    whisper = {f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in
               {"layers": 2, "attention_heads": 2, "ffn_dim": 64}.items()}  # fmt: skip
    whisper |= {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3, "decoder_start_token_id": 2}
    whisper |= {"suppress_tokens": None, "begin_suppress_tokens": None, "vocab_size": len(pieces), "init_std": 0.1}
    distil = hf.DistilBertConfig(vocab_size=len(pieces), dim=32, n_layers=2, n_heads=2, hidden_dim=64)
    parts = {
        "bert": (hf.BertModel(hf.BertConfig(vocab_size=len(pieces), initializer_range=0.1, **SIZES)), wordpiece),
        "distilbert": (hf.DistilBertModel(distil), wordpiece),
        "albert": (hf.AlbertConfig(**SIZES), unigram),
        "whisper": (
            hf.WhisperForConditionalGeneration(hf.WhisperConfig(d_model=32, dropout=0.05, **whisper)),
            hf.WhisperFeatureExtractor(),
            wordpiece,
        ),
        "wav2vec2": (hf.Wav2Vec2Model(hf.Wav2Vec2Config(**waveform)), hf.Wav2Vec2FeatureExtractor()),
        "hubert": (hf.HubertModel(hf.HubertConfig(**waveform)), hf.Wav2Vec2FeatureExtractor()),
    }
    harms = dict(enumerate(["toxic", "severe_toxic", "obscene", "threat", "insult", "identity_hate"]))
    toxic = hf.BertConfig(
        vocab_size=len(pieces),
        initializer_range=0.3,
        id2label=harms,
        problem_type="multi_label_classification",
        **SIZES,
    )
    moods = hf.Wav2Vec2Config(
        id2label=dict(enumerate(["neutral", "angry", "happy"])), initializer_range=0.3, **waveform
    )
    parts["toxic"] = (hf.BertForSequenceClassification(toxic), wordpiece)
    parts["moods"] = (hf.Wav2Vec2ForSequenceClassification(moods), hf.Wav2Vec2FeatureExtractor())
    for name, saved in parts.items():
        for part in saved:
            part.save_pretrained(folder / name)
    return {name: str(folder / name) for name in parts}


def architecture(checkpoint):
    if "toxic" in checkpoint:
        return "toxic"
    if "IndicBART" in checkpoint:
        return "albert"
    return next((name for name in ARCHITECTURES[:4] if name in checkpoint), "bert")


def tiny_recipe(name, profile, checkpoints):
    """The recipe with each checkpoint replaced by the tiny one of its architecture, and Attentive Fusion narrowed."""
    recipe = find_recipe(name, profile, "en")
    system = copy.deepcopy(recipe.system)
    for level in levels(system, "checkpoint"):
        level["checkpoint"] = checkpoints[architecture(level["checkpoint"])]
    recipe = replace(recipe, system=system)
    if name.startswith("attentive-fusion") and profile == "paper":
        sizes = {"width": 32, "filters": [32, 32], "layers": 1, "feedforward": 32}
        return recipe.with_settings({f"network.{key}": value for key, value in sizes.items()})
    return recipe
