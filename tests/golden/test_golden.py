"""A part whose numbers change must have its VERSION raised, or old features and records would pass for new."""

import importlib
import json
import os
import pkgutil
from pathlib import Path

import numpy as np
import pytest

import speechtox
from golden.cases import CASES
from speechtox.batch import Padded
from speechtox.runtime.identity import Component

GOLDEN = Path(__file__).with_name("outputs.json")
PROJECTIONS = 4


@pytest.fixture(autouse=True)
def in_fp32(monkeypatch):
    monkeypatch.setenv("SPEECHTOX_PRECISION", "fp32")
    monkeypatch.setattr("speechtox.systems.two_step.WRITTEN_SHARE", 0)  # the random Whisper writes any script


def summary(arrays):
    """Each array's size, mean and deviation, and random projections that any of its values would move."""
    numbers = []
    for array in arrays:
        values = np.asarray(array, float).ravel()
        directions = np.random.default_rng(0).normal(size=(PROJECTIONS, len(values))) / max(len(values), 1) ** 0.5
        numbers += [len(values), values.mean(), values.std(), *directions @ values] if len(values) else [0]
    return [round(float(number), 5) for number in numbers]


def agree(numbers, stored):
    """To within the rounding of other processors and of the cache's half precision."""
    return len(numbers) == len(stored) and np.allclose(numbers, stored, rtol=2e-3, atol=2e-3)


def check(name):
    versions, arrays = CASES[name]()
    golden, now = json.loads(GOLDEN.read_text()), {"versions": versions, "numbers": summary(arrays)}
    stored = golden.get(name)
    if stored and versions == stored["versions"]:
        advice = f"{name} computes something else now. Raise the VERSION of the part you edited: {', '.join(versions)}."
        assert agree(now["numbers"], stored["numbers"]), advice
    else:
        assert os.environ.get("SPEECHTOX_WRITE_GOLDEN"), f"{name} is new or has new versions. Run `make golden`."
        lines = [f"{json.dumps(case)}: {json.dumps(each)}" for case, each in sorted((golden | {name: now}).items())]
        GOLDEN.write_text("{\n" + ",\n".join(lines) + "\n}\n")


@pytest.mark.parametrize("name", CASES)
def test_the_numbers_are_those_of_its_versions(name):
    check(name)


def test_an_edit_with_no_new_version_is_caught(monkeypatch):
    monkeypatch.setattr(Padded, "mean", lambda frames: frames.zeroed().amax(1))
    with pytest.raises(AssertionError, match=r"Raise the VERSION .* Padded"):
        check("padded")


def test_every_part_has_a_version_of_its_own_name_and_a_golden_case():
    found = pkgutil.walk_packages(speechtox.__path__, "speechtox.")
    modules = [importlib.import_module(each.name) for each in found if ".speed" not in each.name]
    classes = {kind for module in modules for kind in vars(module).values() if isinstance(kind, type)}
    ours = [kind for kind in classes if kind.__module__.startswith("speechtox.")]
    versioned = [kind.__qualname__ for kind in ours if "VERSION" in vars(kind)]
    concrete = [kind for kind in ours if issubclass(kind, Component) and not getattr(kind, "__abstractmethods__", True)]
    assert {kind.__qualname__ for kind in concrete} <= set(versioned)
    assert len(versioned) == len(set(versioned))
    assert set(versioned) <= {name for case in json.loads(GOLDEN.read_text()).values() for name in case["versions"]}
