"""Someone else's classifier as a row, and as a model."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import speechtox
from speechtox.data.audio import decode
from speechtox.errors import InputError
from speechtox.features.classifiers import TextClassifier
from speechtox.results.folder import Results
from support.common import RESULTS, f1, harmless_calm, saved, written

pytestmark = pytest.mark.usefixtures("in_fp32")


@pytest.fixture
def in_fp32(monkeypatch):
    monkeypatch.setenv("SPEECHTOX_PRECISION", "fp32")


@pytest.fixture
def toxic(checkpoints):
    return f"toxic-bert:text.checkpoint={checkpoints['toxic']}"


def test_a_text_classifier_gives_the_probabilities_of_transformers(toxic, checkpoints):
    texts = ["What a hat", "Café, naïve", "a"]
    pipeline = transformers.pipeline("text-classification", checkpoints["toxic"])
    said = speechtox.load(toxic).classify(texts)
    assert said.harmful.tolist() == pytest.approx([each["score"] for each in pipeline(texts)], abs=1e-5)


def test_the_worst_window_of_a_long_text_decides(checkpoints):
    classifier = TextClassifier(checkpoints["toxic"], ["threat"])
    clips = pd.DataFrame({"text": ["a hat, " * 150 + "and soup " * 150, "short"]})
    long, short = classifier.features(clips)
    assert (len(long) > 2, len(short)) == (True, 1)
    assert classifier.harm(clips).tolist() == pytest.approx([long[:, 3].max(), short[0, 3]])


def test_an_audio_classifier_sums_its_harmful_classes(rows, checkpoints):
    written(
        "moods.yaml",
        "class_path: speechtox.systems.untrained.Untrained\n"
        "init_args:\n  audio:\n    class_path: speechtox.features.classifiers.AudioClassifier\n"
        f"    init_args: {{checkpoint: {checkpoints['moods']}, harmless: [neutral]}}",
    )
    speechtox.bench(harmless_calm(rows), systems="moods.yaml")
    first = speechtox.predictions("clips").iloc[0]
    samples = decode(rows.set_index("id").audio[first.id]) / 32768
    inputs = transformers.AutoFeatureExtractor.from_pretrained(checkpoints["moods"])(samples, sampling_rate=16_000)
    model = transformers.AutoModelForAudioClassification.from_pretrained(checkpoints["moods"])
    expected = model(torch.tensor(np.array(inputs.input_values))).logits.softmax(1)[0, 0].item()
    assert first.calm == pytest.approx(expected, abs=1e-4)


def test_it_runs_once_and_on_several_classes_is_scored_as_harmful_or_not(texts, toxic):
    texts.loc[30:, "label"] = "vile"
    table = speechtox.bench(harmless_calm(texts.drop(columns="split")), systems=[toxic, "ngram"], seeds=2)
    (record,) = (each for each in RESULTS.records() if each.system != "ngram")
    assert [len(fit.ids) for fit in record.fits] == [40]
    scores = f1(table)
    assert scores.status[record.system, "cv-grouped"] == "it only tells harmful from harmless"
    assert scores.value["ngram", "cv-grouped-binary"] == 1
    assert scores.n[record.system, "cv-grouped-binary"] == 40


@pytest.mark.parametrize(
    ("override", "message"),
    [("text.harmful=[toxik]", "Did you mean 'toxic'"), ("text.multi_label=false", "chooses one output")],
)
def test_a_wrong_mapping_is_named(texts, toxic, override, message):
    assert message in speechtox.bench(harmless_calm(texts), systems=f"{toxic}:{override}").status[0]


def test_it_does_not_run_in_another_language(texts, toxic):
    assert (
        speechtox.bench(harmless_calm(texts), systems=toxic, language="te").status[0] == "it knows only the language en"
    )


def test_an_encoder_with_no_head_is_refused(texts, checkpoints):
    system = f"toxic-bert:text.checkpoint={checkpoints['bert']}:text.harmful=[LABEL_1]"
    assert "is no trained classifier" in speechtox.bench(harmless_calm(texts), systems=system).status[0]


def test_it_sits_behind_whisper(rows, checkpoints, toxic, monkeypatch):
    def transcribe(_, clips):
        return ["What a hat"] * len(clips)

    monkeypatch.setattr("speechtox.features.transcriber.Transcriber.transcribe", transcribe)
    system = (
        f"whisper-toxic-bert:audio.checkpoint={checkpoints['whisper']}:system.text.checkpoint={checkpoints['toxic']}"
    )
    speechtox.bench(harmless_calm(rows), systems=system)
    expected = speechtox.load(toxic).classify("What a hat").harmful.item()
    assert speechtox.predictions("clips").rude.tolist() == pytest.approx([expected] * 16, abs=1e-5)


def test_a_table_for_testing_only_takes_untrained_systems(texts, toxic):
    table = speechtox.bench(harmless_calm(texts.assign(split="test")), systems=[toxic, "ngram"])
    assert not table.attrs["failure"]
    assert "--transfer clips" in f1(table).status["ngram", "test"]
    assert f1(table).n.max() == 40
    assert Results(Path("results/clips")).task().test_only


def test_a_system_that_learns_is_no_model_until_trained(texts):
    with pytest.raises(InputError, match="speechtox train TASK --system ngram"):
        speechtox.load("ngram")
    assert speechtox.load(speechtox.train(saved(texts), "ngram", "ngram")).classes == ["calm", "rude"]


@pytest.mark.slow
def test_toxic_bert_on_convabuse(shared, monkeypatch):
    monkeypatch.delenv("SPEECHTOX_PRECISION")
    assert f1(speechtox.bench("convabuse", shared)).value["toxic-bert", "test"] == pytest.approx(0.9, abs=0.02)
