from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

import speechtox
from speechtox.batch import Batch
from speechtox.recipe import find_recipe
from speechtox.systems.datamodule import ByLength, Labelled
from speechtox.systems.early_stopping import Stopping
from speechtox.systems.module import Classifier, Optimisation
from support.common import RESULTS, saved


def test_the_best_epoch_and_the_best_setting_are_kept(clips_table, checkpoints):
    Path("mine.yaml").write_text("extends: whisper-small\ntune: {optimisation.learning_rate: [0, 3e-2]}")
    speechtox.bench(clips_table, systems=f"mine.yaml:audio.checkpoint={checkpoints['whisper']}")
    fit, task = RESULTS.records()[0].fits[0], RESULTS.task()
    assert fit.settings == {"optimisation.learning_rate": 0.03}
    dev = task.evaluations["dev"]
    rows = pd.DataFrame(fit.probabilities, fit.ids).loc[[task.ids[row] for row in dev.rows]]
    best = max((epoch["dev_macro_f1"], -epoch["dev_loss"]) for epoch in fit.history)
    macro_f1 = reference.f1_score(dev.targets, rows.to_numpy().argmax(1), average="macro")
    assert (macro_f1, -reference.log_loss(dev.targets, rows.to_numpy())) == pytest.approx(best, abs=1e-4)


def test_paper_runs_estimate_their_time_and_accumulate_to_the_batch(clips_table, checkpoints, cli, monkeypatch):
    system = f"mbert:text.checkpoint={checkpoints['bert']}:max_epochs=2:batch_size=8:micro_batch_size=3"
    assert "min an epoch" in cli("bench", clips_table, "--systems", system, "--profile", "paper")[2]
    assert [epoch["steps"] for epoch in RESULTS.records()[0].fits[0].history] == [3, 6]  # 24 clips, 8 a step

    def out_of_memory(*_):
        raise RuntimeError("DefaultCPUAllocator: can't allocate memory")

    monkeypatch.setattr(Classifier, "training_step", out_of_memory)
    status, printed, _ = cli("bench", clips_table, "--systems", system, "--profile", "paper", "--out", "other")
    assert status == 1
    assert "Lower micro_batch_size" in printed


def test_the_paper_recipe_has_the_capped_schedule():
    settings = Optimisation(**find_recipe("attentive-fusion", "paper").system["init_args"]["optimisation"])
    steps = np.arange(1, 30_000, 7.0)
    expected = np.minimum(np.minimum(1 / np.sqrt(steps), steps * 2048**-1.5) / np.sqrt(512), 0.0004)
    assert [settings.rate(int(step), 0) for step in steps] == pytest.approx(expected)


def test_the_linear_schedule_warms_up_then_falls():
    settings = Optimisation(learning_rate=1.0, schedule="linear", warmup_steps=2)
    assert [settings.rate(step, 5) for step in range(1, 7)] == pytest.approx([0.5, 1, 0.75, 0.5, 0.25, 0])


@given(st.lists(st.floats(0, 30), min_size=1, max_size=200), st.integers(1, 9), st.none() | st.integers(0, 9))
def test_batches_hold_each_clip_once(lengths, size, seed):
    sampler = ByLength(np.array(lengths), size, seed)
    assert sorted(position for batch in sampler for position in batch) == list(range(len(lengths)))
    assert len(list(sampler)) == len(sampler)


@pytest.mark.parametrize(
    ("scores", "losses", "min_steps", "stops"),
    [
        ([0.5, 0.5], [1, 1], 0, False),  # too early to tell
        ([0.5, 0.5, 0.5], [1, 1, 1], 0, True),
        ([0.5, 0.4, 0.6], [1, 1, 1], 0, False),
        ([0.5, 0.4, 0.4], [1, 0.9, 1], 0, False),
        ([0.5, 0.4, 0.4], [1, 0.9999, 1], 0, True),
        ([0.5, 0.5, 0.5], [1, 1, 1], 31, False),
    ],
)
def test_training_stops_once_neither_score_nor_loss_improves(scores, losses, min_steps, stops):
    history = [
        {"steps": 10 * epoch, "dev_macro_f1": score, "dev_loss": loss}
        for epoch, (score, loss) in enumerate(zip(scores, losses, strict=True), 1)
    ]
    assert Stopping(epochs=100, patience=2, min_steps=min_steps).is_due(history) == stops


@pytest.mark.parametrize(
    ("settings", "epochs"), [("patience=2", 3), ("patience=2:min_steps=5", 5), ("patience=null", 7)]
)
def test_a_fit_that_learns_nothing_stops_early(texts, settings, epochs):
    speechtox.bench(saved(texts), systems=f"cnn:optimisation.learning_rate=0:max_epochs=7:min_steps=0:{settings}")
    assert len(RESULTS.records()[0].fits[0].history) == epochs


def test_the_average_of_the_weights_is_scored_and_kept(texts, monkeypatch):
    after_each_step, optimizer_step = [], Classifier.optimizer_step

    def spying(module, *arguments, **named):
        optimizer_step(module, *arguments, **named)
        after_each_step.append(module.network.head[1].weight.detach().clone())

    monkeypatch.setattr(Classifier, "optimizer_step", spying)
    settings = "optimisation.learning_rate=0.01:batch_size=16:micro_batch_size=8:max_epochs=3:patience=null"
    speechtox.train(saved(texts), f"cnn:{settings}:average_epochs=2", "model")
    assert len(after_each_step) == 6  # 32 clips of train and dev, so the average spans four steps
    expected = torch.stack(after_each_step[:4]).mean(0)
    for weights in after_each_step[4:]:
        expected = 0.75 * expected + 0.25 * weights
    kept = speechtox.load("model").system.classifier.network.head[1].weight
    assert kept.detach().numpy() == pytest.approx(expected.numpy(), abs=1e-6)


@pytest.mark.filterwarnings("ignore:You are trying to `self.log")
def test_balanced_classes_count_the_same_in_the_loss():
    logits, targets = torch.tensor([[2.0, 0], [2, 0], [2, 0], [0.5, 0]]), torch.tensor([0, 0, 0, 1])
    settings = Optimisation(balance_classes=True, label_smoothing=0.2)
    same = torch.nn.Identity()
    module = Classifier(same, same, lambda _: logits, settings, class_counts=[3, 1])
    common, rare = -logits.log_softmax(1)[[0, 3]]
    expected = (0.9 * common[0] + 0.1 * common[1] + 0.1 * rare[0] + 0.9 * rare[1]) / 2
    assert module.training_step(Labelled(Batch(None, None), targets, targets), 0) == pytest.approx(float(expected))
