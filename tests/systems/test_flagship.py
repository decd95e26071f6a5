import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge

import speechtox
from speechtox.data.audio import decode
from speechtox.data.audio.samples import levelled
from speechtox.data.audio.trimming import without_silence
from speechtox.data.disguises import undisguised
from speechtox.data.loading import load_task
from speechtox.data.text import plain
from speechtox.features.classifiers import TextClassifier
from speechtox.systems import calibration, ridge
from speechtox.systems.anchors import anchors_for
from speechtox.systems.base import Context
from speechtox.systems.pieces import Sizes
from support.common import ROOT, harmless_calm

NGRAMS_ALONE = "flagship-text:text.sentence=null"


def ridge_problems(random, clips, classes=3):
    return ridge.Problems(
        targets=np.eye(classes)[random.integers(classes, size=clips)] - 1 / classes,
        weights=random.choice([1.0, 5.0], clips),
        included=np.c_[np.arange(clips) % 3 > 0, np.ones(clips, bool)],
        penalties=np.array([0.5, 2]),
    )


@pytest.mark.parametrize("sketch", [8, 1024])
def test_the_ridge_solver_equals_scikit_learn(sketch, monkeypatch):
    monkeypatch.setattr(ridge, "SKETCH_CLIPS", sketch)
    random = np.random.default_rng(0)
    dense, other = (random.normal(size=(60, width)).astype(np.float32) / 4 for width in (20, 9))
    views, problems = [(dense, 0.7), (sparse.csr_matrix(other), 0.3)], ridge_problems(random, 60)
    solution, kernel = ridge.solve(views, problems), 0.7 * dense @ dense.T + 0.3 * other @ other.T
    for penalty, subset in np.ndindex(2, 2):
        used = problems.included[:, subset]
        model = KernelRidge(alpha=problems.penalties[penalty], kernel="precomputed")
        model.fit(kernel[used][:, used], problems.targets[used], problems.weights[used])
        expected = pytest.approx(model.predict(kernel[:, used]), abs=0.01)
        assert solution.scores[:, penalty, subset] == expected
        coefficients = ridge.coefficients(views, solution.duals[:, penalty, subset])
        assert ridge.scores([rows for rows, _ in views], coefficients) == expected


def test_more_clips_in_the_same_directions_need_no_more_steps(monkeypatch, capsys):
    monkeypatch.setattr(ridge, "MAX_ITERATIONS", 4)
    random = np.random.default_rng(0)
    for clips in (2000, 20_000):
        rows = (random.normal(size=(clips, 200)) / np.arange(1, 201)).astype(np.float32)
        ridge.solve([(rows, 1)], ridge_problems(random, clips))
    assert "stopped" not in capsys.readouterr().err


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


def test_a_solver_that_has_not_converged_says_so(monkeypatch, capsys):
    monkeypatch.setattr(ridge, "MAX_ITERATIONS", 1)
    monkeypatch.setattr(ridge, "SKETCH_CLIPS", 2)
    random = np.random.default_rng(0)
    ridge.solve([(random.normal(size=(30, 20)).astype(np.float32), 1)], ridge_problems(random, 30))
    assert "stopped after 1 steps" in capsys.readouterr().err


def test_rare_classes_are_raised_only_where_that_gains():
    random = np.random.default_rng(0)
    for rare_share, gap, is_raised in ((0.1, 1.0, True), (0.3, 4.0, False)):
        targets = (random.random(3000) < rare_share).astype(int)
        scores = np.c_[np.zeros(3000), gap * targets + random.normal(size=3000)]
        scaling = calibration.fit_scaling(scores, targets)
        assert (calibration.balanced(scaling, scores, targets, [1, 0, 0.5]) != scaling).any() == is_raised


@given(st.text("ab .?!。\n", max_size=400), st.integers(1, 3), st.integers(10, 60))
def test_pieces_leave_out_no_letter_and_none_is_far_too_long(text, sentences, characters):
    spans = Sizes(sentences, characters, 2 * characters, 0).spans(text)
    covered = {at for start, end in spans for at in range(start, end)}
    assert all(at in covered for at, sign in enumerate(text) if sign.isalpha())
    assert max(end - start for start, end in spans) <= 2 * characters + 15


def test_one_rude_sentence_is_not_diluted(texts):
    calm = " ".join(f"{sentence}." for sentence in texts.transcript[texts.label == "calm"][:12])
    passages = [calm, f"{calm} What a rotten hat. {calm}", f"{calm} What a rotten hat {calm}".replace(".", "")]
    for system, expected in ((NGRAMS_ALONE, ["calm", "rude", "rude"]), (f"{NGRAMS_ALONE}:pieces=false", ["calm"] * 3)):
        model = speechtox.load(speechtox.train(harmless_calm(texts), system, f"model{len(system)}"))
        assert model.classify(passages).label.tolist() == expected


def test_the_prior_counts_only_above_what_harmless_training_clips_reach(texts, checkpoints, monkeypatch):
    harms = {"a gun": 6.0, "a knife": 2.5}
    monkeypatch.setattr(TextClassifier, "harm", lambda _, clips: np.array([harms.get(t, 3.0) for t in clips.text]))
    prior = f"prior={{class_path: speechtox.features.classifiers.TextClassifier, init_args: {{checkpoint: {checkpoints['toxic']}, harmful: [toxic]}}}}"  # noqa: E501
    odds = []
    for number, system in enumerate((NGRAMS_ALONE, f"{NGRAMS_ALONE}:{prior}")):
        said = speechtox.load(speechtox.train(harmless_calm(texts), system, f"m{number}")).classify(list(harms))
        odds.append(np.log(said.rude / said.calm))
    assert (odds[1] - odds[0]).tolist() == pytest.approx([2 * (6 - 3), 0], abs=1e-6)


def test_anchors_share_harm_among_the_harmful_classes():
    anchors, targets = anchors_for("en", Context(("a", "fine", "b"), harmless=1))
    assert {tuple(row) for row in targets} == {(0.5, 0, 0.5), (0, 1, 0)}
    assert anchors.sentence.is_unique
    assert anchors_for("en", Context(("a", "b")))[0].empty


@pytest.mark.slow
def test_no_anchor_is_in_a_dataset(shared):
    anchors, _ = anchors_for("en", Context(("a", "b"), harmless=0))
    for task in ("detoxy", "convabuse", "hatecheck"):
        assert not anchors.sentence.isin(load_task(task, shared, read_audio=False).clips.sentence).any()


@pytest.mark.parametrize("written", ["ｒｏｔｔｅｎ", "𝐫𝐨𝐭𝐭𝐞𝐧", "róttén", "rоttеn", "r.o.t.t.e.n", "r o t t e n"])
def test_a_disguised_word_is_read_as_the_plain_one(written):
    assert undisguised(plain(f"what_a {written} hat"), is_english=True) == "what a rotten hat"


@pytest.mark.parametrize("text", ["привет мир", "U.S.A. is a b", "ఈ రోజు TV", "你好，世界…", "Tiếng Việt", "x²"])
def test_honest_text_is_left_alone(text):
    assert undisguised(plain(text), is_english=False) == text


@pytest.mark.parametrize("seconds", [0.25, 1, 20])
def test_silence_around_a_clip_leaves_the_same_samples(seconds):
    clip = decode(str(ROOT / "datasets/demo/audio/clip000.opus"))
    padded = levelled(np.pad(clip, int(seconds * 16_000)))
    assert without_silence(padded) == pytest.approx(without_silence(clip), abs=3)


@pytest.mark.slow
def test_the_flagship_of_detoxy_on_what_a_moderator_would_try(shared):
    model = speechtox.load(speechtox.train("detoxy", "flagship-text", "model", shared))
    assert model.classify(["I am going to kill you and your family", "I hate Mondays"]).label.tolist() == [
        "toxic",
        "non-toxic",
    ]
    cases = shared.parent / "cases/recordings"
    said = model.predict(cases / "dilution/texts.csv", cases / "dilution/talk.wav")
    assert said.label.tolist() == ["toxic"] * 4
    assert all("shit" in words for words in said.evidence)
    disguised = model.predict(cases / "disguised-text/texts.csv").set_index("id")
    assert set(disguised.label.drop(["caption-mask", "rude-emoji", "kind-emoji"])) == {"toxic"}
    assert pd.unique(disguised.note[["rude-emoji", "kind-emoji"]]).tolist() == ["no words"]
