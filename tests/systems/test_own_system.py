"""A user's own System."""

import json
import shutil
from pathlib import Path

import pytest

import speechtox
from speechtox.errors import InputError
from support.common import RESULTS, f1, written

SPY = """
import json
import numpy as np
import speechtox

class Spy(speechtox.System):
    def __init__(self, listens=False, reads=True):
        self.listens, self.reads = listens, reads

    def note(self, step, clips):
        with open("seen.jsonl", "a") as log:
            print(json.dumps([step, clips.index.tolist(), clips.to_dict("list")]), file=log)

    def prepare(self, clips):
        self.note("prepare", clips)

    def fit(self, train, dev, context):
        assert (context.class_names, context.harmless) == (("calm", "rude"), 0)
        self.note("fit", train)

    def predict(self, clips):
        self.note("predict", clips)
        return np.full((len(clips), 2), 0.5)

    def diagnostics(self, clips):
        self.note("diagnostics", clips)
        return {}
"""
KEPT = """
import pickle
import numpy as np
import speechtox
import words

class Kept(speechtox.System):
    def __init__(self, checkpoint):
        self.checkpoint = checkpoint

    def fit(self, train, dev, context):
        self.rule = words.Rule()

    def predict(self, clips):
        return np.eye(2)[[int(self.rule(text)) for text in clips.text]]

    def save(self, folder):
        (folder / "rule").write_bytes(pickle.dumps(self.rule))

    def load(self, folder, context):
        self.rule = pickle.loads((folder / "rule").read_bytes())
"""
ANSWERING = """
import numpy as np
import speechtox

class Mine(speechtox.System):
    trains = False

    def predict(self, clips):
        return {}
"""


@pytest.mark.parametrize(("listens", "reads"), [(False, True), (True, False), (True, True)])
def test_a_system_sees_what_it_declares_and_no_label_id_or_path(clips_table, listens, reads):
    written("spy.py", SPY)
    written("spy.yaml", f"class_path: spy.py:Spy\ntune: {{reads: [{reads}, {reads}]}}")
    table = speechtox.bench(
        written("card.yaml", f"table: {clips_table}\nharmless: calm"), systems=f"spy.yaml:listens={listens}"
    )
    assert (set(table.status), set(table.audio)) == ({"ok"}, {"real" if listens else "none"})
    seen = [json.loads(line) for line in Path("seen.jsonl").read_text().splitlines()]
    assert {step for step, _, _ in seen} == {"prepare", "fit", "predict", "diagnostics"}
    for step, index, columns in seen:
        labels = {"target", "cluster"} if step == "fit" else set()
        assert set(columns) == {"text", "sentence", "recording", "seconds"} | labels
        assert index == list(range(len(index)))
        assert any(columns["recording"]) == listens
        assert any(columns["text"]) == (reads or step != "predict")


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        ("np.eye(2)[clips.target]", "no attribute 'target'"),
        ("np.zeros(len(clips))", "gave the shape (16,)"),
        ("np.full((len(clips), 2), 3.0)", "must give probabilities"),
        ("self.waveform(clips.recording[0])", "declares `listens = True`"),
    ],
)
def test_a_wrong_answer_is_no_score(clips_table, answer, status):
    written("mine.py", ANSWERING.format(answer))
    table = speechtox.bench(clips_table, systems=written("mine.yaml", "class_path: mine.py:Mine"))
    assert table.value.isna().all()
    assert status in table.status[0]


def test_a_system_that_does_not_train_is_benched_and_saved(clips_table):
    written("mine.py", ANSWERING.format("np.eye(self.context.classes)[clips.text.str.contains('awful') * 1]"))
    assert f1(speechtox.bench(clips_table, systems=written("mine.yaml", "class_path: mine.py:Mine"))).n.tolist() == [
        8,
        8,
    ]
    assert RESULTS.records()[0].fits[0].train_clips == 0
    model = speechtox.load(speechtox.train(clips_table, "mine.yaml", "model"), trust_code=True)
    assert model.predict("an awful hat", "a hat").label.tolist() == ["rude", "calm"]


def test_systems_are_saved_with_their_imports_and_their_own_checkpoint_argument(clips_table):
    for word in ("awful", "kind"):
        written(f"{word}/kept.py", KEPT)
        written(f"{word}/words.py", f"class Rule:\n    def __call__(self, text):\n        return {word!r} in text")
        written(f"{word}/weights/file", "")
        written(f"{word}/mine.yaml", "class_path: kept.py:Kept\ninit_args: {checkpoint: weights}")
        speechtox.train(clips_table, f"{word}/mine.yaml", f"model-{word}")
        shutil.rmtree(word)
    first, second = (speechtox.load(f"model-{word}", trust_code=True) for word in ("awful", "kind"))
    assert [model.predict("an awful hat").label[0] for model in (first, second)] == ["rude", "calm"]
    assert first.system.checkpoint == "weights"


def test_a_system_that_cannot_be_saved_is_refused_before_it_trains(clips_table):
    written("spy.py", SPY)
    with pytest.raises(InputError, match="needs `save` and `load`"):
        speechtox.train(clips_table, written("spy.yaml", "class_path: spy.py:Spy"), "model")
    assert not Path("seen.jsonl").exists()


def test_a_constructor_that_fails_is_a_row_and_costs_no_earlier_results(clips_table):
    written(
        "mine.py",
        ANSWERING.format("np.full((len(clips), 2), 0.5)\n\n    def __init__(self):\n        open('weights').close()"),
    )
    systems = [written("mine.yaml", "class_path: mine.py:Mine"), "majority"]
    statuses = f1(speechtox.bench(clips_table, systems=systems)).status
    assert statuses["mine", "test"].startswith("crashed: FileNotFoundError")
    assert statuses["majority", "test"] == "ok"
    written("weights", "")
    speechtox.bench(clips_table, systems=systems)
    Path("weights").unlink()
    table = speechtox.bench(clips_table, systems=systems)
    assert (table.attrs["failure"], set(table.status)) == ("Crashed: mine.", {"ok"})
