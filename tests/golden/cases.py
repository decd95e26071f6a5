"""Small seeded computations that between them pass through every part with a VERSION.

Each gives the versions that it depends on, and its numbers.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from speechtox.batch import Batch, Padded, Shapes
from speechtox.data import splits
from speechtox.data.audio import decoding, degradations, synthesis
from speechtox.data.audio.recordings import Recordings
from speechtox.data.conditions import CONDITIONS, SHUFFLES, Means
from speechtox.data.loading import load_task
from speechtox.engine import asking
from speechtox.engine.description import describe
from speechtox.engine.tuning import fit_recipe
from speechtox.features.base import Standardise
from speechtox.features.classifiers import AudioClassifier, TextClassifier
from speechtox.features.encoders import SpeechEncoder, TextEncoder
from speechtox.features.spectral import Channel, FilterBank, LogMel, Mfcc
from speechtox.features.tokens import LearnedTokens, Tokens
from speechtox.features.transcriber import Transcriber
from speechtox.features.vectors import Ngrams, Pooled
from speechtox.networks.attentive_fusion import AttentiveFusion
from speechtox.networks.audio_prefix import AudioPrefix
from speechtox.networks.cross_modal import CrossModal
from speechtox.networks.unimodal import MeanPool, Recurrent
from speechtox.recipe import find_recipe
from speechtox.runtime import identity
from speechtox.systems.base import Context
from support.common import ROOT
from support.media import tone, write_audio

ENCODERS = ROOT / "tests/golden/encoders"  # tiny and random; stored, as transformers may change how it initialises
BERT, WHISPER, WAV2VEC2 = (str(ENCODERS / name) for name in ("bert", "whisper", "wav2vec2"))
TOXIC, MOODS = (str(ENCODERS / name) for name in ("toxic", "moods"))


def clips():
    """Demo clips, and one that is long enough to pass in windows, with accents."""
    table = load_task("demo").clips.head(40)
    long = Recordings().remember((tone(300, 31) * 5000).astype(np.int16))
    table.loc[0, ["recording", "seconds", "text"]] = long["recording"], long["seconds"], "Café, naïve bore. " * 40
    return table


def of_input(make):
    source, rows = make(), clips().head(3)
    source.fit(rows)
    return identity.versions(type(source)), list(source.features(rows))


def of_view(make):
    view, rows = make(), clips().tail(8)
    versions = {
        name: number
        for part in (view, getattr(view, "source", view))
        for name, number in identity.versions(type(part)).items()
    }
    matrices = view.fit_transform(rows[:6]), view.transform(rows[6:])
    return versions, [matrix.toarray() if hasattr(matrix, "toarray") else matrix for matrix in matrices]


def batch(reads_tokens):
    random = torch.Generator().manual_seed(0)
    audio = Padded.of([torch.randn(length, 8, generator=random) for length in (12, 7)])
    if reads_tokens:
        return Batch(audio, Padded.of([torch.randint(8, (length,), generator=random) for length in (3, 5)]))
    return Batch(audio, Padded.of([torch.randn(length, 8, generator=random) for length in (3, 5)]))


def of_network(kind, reads_tokens, **sizes):
    torch.manual_seed(0)
    network = kind(Shapes(3, 0 if kind is Recurrent else 8, 8, BERT), **sizes).eval()
    return identity.versions(kind) | identity.versions(Padded), [network(batch(reads_tokens)).detach().numpy()]


def of_padded():
    frames = batch(reads_tokens=False).audio
    return identity.versions(Padded), [frames.mean(), frames.zeroed(), frames.mask, *frames.unpadded()]


def of_standardise():
    standardise, frames = Standardise(8), batch(reads_tokens=False).audio
    standardise.fit([clip.numpy() for clip in frames.unpadded()])
    return identity.versions(Standardise), [standardise(frames).values]


def of_system(name):
    """Fitted with no dev clips, so that the inner split and the choice of settings take part."""
    recipe, rows = find_recipe(name), clips()[1:]
    context = Context(("a", "b"), harmless=0, language="en")
    system = fit_recipe(recipe, rows[:32], rows[:0], context).system
    held_out = rows[32:]
    asked = [held_out, *(shuffle.change(held_out, Means(0)) for shuffle in SHUFFLES.values())]
    if "anchors" in name:
        asked.append(held_out.assign(text=held_out.text + " Oh, b o r e. Lоok, a real boar." * 3))
    epochs = [epoch["train_loss"] for epoch in system.history()]
    return describe(recipe).run_versions(), [
        *(asking.probabilities(system, each, context) for each in asked),
        [len(epochs)],
        epochs,
    ]


def of_splits():
    table = load_task("demo").clips
    found = [fit for protocol in ("disjoint", "cv-grouped", "cv-random") for fit in splits.fits(table, protocol, 1)]
    content = load_task(ROOT / "datasets/demo/clips.csv").clips
    return {"splits": splits.VERSION}, [*(fit.predict for fit in found), content.place, content.cluster]


def of_decoding():
    with tempfile.TemporaryDirectory() as folder:
        path = str(write_audio(Path(folder, "a.flac"), np.r_[tone(30, 2, 44_100), np.zeros(44_100)], 44_100, "stereo"))
        return {"decoding": decoding.VERSION}, [decoding.decode(path) / 32768, decoding.decode(path, 1.5, 2.5) / 32768]


def of_degradations():
    """The codec's samples vary with its release, so they count by their level alone."""
    changed = {name: CONDITIONS[name].change(clips()[1:2], Means(0)) for name in CONDITIONS if name != "asr"}
    waves = {name: Recordings().waveform(each.recording.item()) / 32768 for name, each in changed.items()}
    return {"degradations": degradations.VERSION}, [[waves.pop("codec").std()], *map(np.abs, waves.values())]


def of_synthesis():
    spoken = synthesis.spoken(pd.DataFrame({"text": ["Good morning.", "What a bore."], "place": [1, 0]}), "en")
    waves = [Recordings().waveform(name) / 32768 for name in spoken.recording]
    return {"synthesis": synthesis.VERSION}, [spoken.seconds, *(np.abs(wave) for wave in waves)]


SMALL_FUSION = {"width": 8, "filters": (8, 8), "layers": 1, "heads": 2, "feedforward": 8, "max_tokens": 4}
FLAGSHIP = f"flagship:text.sentence.source.checkpoint={BERT}:audio.source.checkpoint={WHISPER}"
TEXT_CLASSIFIER = "speechtox.features.classifiers.TextClassifier"
PRIOR = f"{{class_path: {TEXT_CLASSIFIER}, init_args: {{checkpoint: {TOXIC}, harmful: [toxic]}}}}"
NEURAL = "whisper-small:network.dropout=0:batch_size=8:patience=1:min_steps=0:optimisation.learning_rate=0.05"

CASES = {
    "padded": of_padded,
    "standardise": of_standardise,
    "splits": of_splits,
    "decoding": of_decoding,
    "synthesis": of_synthesis,
    **{kind.__name__: partial(of_input, partial(kind, stride=2)) for kind in (LogMel, FilterBank, Mfcc, Channel)},
    "Tokens": partial(of_input, lambda: Tokens(BERT)),
    "LearnedTokens": partial(of_input, lambda: LearnedTokens(60)),
    "Transcriber": partial(of_input, lambda: Transcriber(WHISPER, "en")),
    **{
        f"{name}-{output}": partial(of_input, partial(kind, checkpoint, output))
        for name, kind, checkpoint in [
            ("bert", TextEncoder, BERT),
            ("whisper", SpeechEncoder, WHISPER),
            ("wav2vec2", SpeechEncoder, WAV2VEC2),
        ]
        for output in ("frames", "blended", "layers", "mean")
    },
    "bert-bands": partial(of_input, lambda: TextEncoder(BERT, "mean", bands=2, statistics=2)),
    "Ngrams": partial(of_view, lambda: Ngrams([2, 3], [1, 2])),
    "Pooled": partial(of_view, lambda: Pooled(TextEncoder(BERT, "layers"), bands=2, statistics=2)),
    "MeanPool": partial(of_network, MeanPool, False),
    "CrossModal": partial(of_network, CrossModal, False, width=8, heads=2, narrow_to=4),
    "CrossModal-quick": partial(
        of_network, CrossModal, False, width=8, heads=2, narrow_to=4, initial_scale=0.5, temperature=0.1
    ),
    "AttentiveFusion-readout": partial(of_network, AttentiveFusion, True, readout=3, **SMALL_FUSION),
    "Recurrent": partial(of_network, Recurrent, True, width=4, kernel=3, lstm="both"),
    "AudioPrefix": partial(of_network, AudioPrefix, True, kernel=3, stride=2, heads=2),
    **{
        f"AttentiveFusion-{fusion}": partial(of_network, AttentiveFusion, True, fusion=fusion, **SMALL_FUSION)
        for fusion in ("attentive", "released", "concat")
    },
    "Prior": partial(of_system, "lookup"),
    "Classical": partial(of_system, "logistic-regression"),
    "Flagship": partial(of_system, FLAGSHIP),
    "Flagship-english": partial(of_system, f"{FLAGSHIP}:anchors=en:prior={PRIOR}"),
    "Untrained": partial(of_system, f"toxic-bert:text.checkpoint={TOXIC}"),
    "TextClassifier": partial(of_input, lambda: TextClassifier(TOXIC, ["toxic"])),
    "AudioClassifier": partial(of_input, lambda: AudioClassifier(MOODS, ["angry"])),
    "degradations": of_degradations,
    "Neural": partial(of_system, f"{NEURAL}:max_epochs=8:audio.checkpoint={WHISPER}"),
    "TwoStep": partial(of_system, f"two-step:audio.checkpoint={WHISPER}:system=logistic-regression"),
}
