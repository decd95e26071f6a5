import os
import re
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

import speechtox
from speechtox.batch import Padded
from speechtox.engine.description import describe
from speechtox.features.encoders import Encoder
from speechtox.recipe import PROFILES, builtin_recipes, find_recipe
from speechtox.results.folder import Results
from speechtox.runtime import hardware
from speechtox.runtime.files import without_folders
from speechtox.runtime.specs import levels
from support.common import RESULTS, ROOT, in_new_process, saved, written
from support.processes import predictions


def test_runs_repeat_only_when_recipe_or_data_changed_or_on_request(rows, cli):
    def ran(*seeds):
        return cli("bench", saved(rows), "--systems", "mine.yaml", *seeds)[2].count("Running")

    Path("mine.yaml").write_text("extends: ngram")
    assert [ran(), ran(), ran("--seeds", 2)] == [1, 0, 1]
    Path("mine.yaml").write_text("extends: ngram\ntune: {estimator.C: [1e-2]}")
    assert [ran(), ran()] == [1, 0]
    assert len(RESULTS.records()) == 1  # the old recipe's second seed is no longer averaged in
    assert len(list(RESULTS.superseded.rglob("mine*"))) == 2
    Path("mine.yaml").write_text("extends: ngram")
    assert (ran("--seeds", 2), len(RESULTS.records())) == (0, 2)
    before, rows.loc[0, "transcript"] = rows.transcript[0], "changed"
    assert ran() == 1
    rows.loc[0, "transcript"] = before
    assert ran() == 0
    assert [ran("--rerun"), ran()] == [1, 0]


def test_a_cold_and_a_warm_cache_agree_and_a_new_seed_or_head_encodes_nothing(
    clips_table, bimodal, checkpoints, cold_cache, monkeypatch
):
    speechtox.bench(clips_table, systems=bimodal, out="cold")
    compute = Encoder.compute

    def only_when_timing(encoder, clips):
        assert encoder.shelves()["frames"].memory is not None
        return compute(encoder, clips)

    monkeypatch.setattr(Encoder, "compute", only_when_timing)
    head = f"whisper-small:audio.checkpoint={checkpoints['whisper']}"
    assert not speechtox.bench(clips_table, systems=[bimodal, head], seeds=2).attrs["failure"]
    cold, warm = Results(Path("cold/clips")).records()[0].fits[0], RESULTS.records()[0].fits[0]
    assert cold.probabilities == warm.probabilities
    assert cold.cost.parameters > 100_000
    details = pd.read_csv(RESULTS.folder / "details.csv")
    assert {"drop_shuffled_audio", "drop_shuffled_text"} <= set(
        details.metric[details.system == without_folders(bimodal)]
    )


SPECTRAL = """
from speechtox.features.spectral import Spectral, log_mel

class Mine(Spectral):
    def frames(self, samples):
        return log_mel(samples)
"""
NETWORK = """
from torch import nn

class Net(nn.Module):
    def __init__(self, shapes):
        super().__init__()
        self.head = nn.Linear(shapes.audio, shapes.classes)

    def forward(self, batch):
        from blocks.pooling import pooled

        return self.head(pooled(batch.audio))
"""
NEURAL = """
class_path: speechtox.systems.neural.Neural
init_args: {{audio: {{class_path: {}}}, network: {{class_path: {}}}, max_epochs: 1}}
"""


def edit(name, old, new):
    assert old in Path(name).read_text()
    written(name, Path(name).read_text().replace(old, new))


@pytest.fixture
def workshop(clips_table, cli, cold_cache):
    """A user's input and network, each in a recipe with one of ours. Returns what a bench runs, and what it encodes."""
    written("mine/front.py", SPECTRAL)
    written("mine/net.py", NETWORK)
    written(
        "mine/blocks/pooling.py", "from .scale import SCALE\n\ndef pooled(frames):\n    return frames.mean() * SCALE"
    )
    written("mine/blocks/scale.py", "SCALE = 1")
    written("mine/input.yaml", NEURAL.format("front.py:Mine", "speechtox.networks.unimodal.MeanPool"))
    written("mine/network.yaml", NEURAL.format("speechtox.features.spectral.Mfcc", "net.py:Net"))

    def bench(folder="mine"):
        before = set(cold_cache.glob("features/M*"))
        status, _, log = cli("bench", clips_table, "--systems", f"lookup,{folder}/input.yaml,{folder}/network.yaml")
        assert status == 0, log
        shelves = set(cold_cache.glob("features/M*")) - before
        return re.findall(r"Running (\S+)", log), sorted(shelf.name.partition("-")[0] for shelf in shelves)

    assert bench() == (["lookup", "input", "network"], ["Mfcc", "Mine"])
    return bench


def test_users_edits_rerun_exactly_what_they_affect(workshop):
    edit("mine/front.py", "class Mine(Spectral):", '# A remark.\nclass Mine(Spectral):\n    """Words."""\n')
    edit("mine/blocks/scale.py", "SCALE = 1", "SCALE=1  # no change")
    edit("mine/input.yaml", "max_epochs: 1", "batch_size: 32, max_epochs: 1, optimisation: {learning_rate: 0.001}")
    assert workshop() == ([], [])
    Path("mine").rename("moved")
    assert workshop("moved") == ([], [])
    Path("moved").rename("mine")
    before = predictions("results")
    edit("mine/front.py", "log_mel(samples)", "log_mel(samples).square()")
    assert workshop() == (["input"], ["Mine"])
    edit("mine/blocks/scale.py", "1", "2")
    assert workshop() == (["network"], [])
    changed = [name.partition(".")[0] for name, each in predictions("results").items() if each != before[name]]
    assert changed == ["input", "network"]
    assert not list(Path("mine").rglob("__pycache__"))


def test_a_raised_version_reruns_exactly_what_has_that_part(workshop, monkeypatch):
    monkeypatch.setattr(Padded, "VERSION", Padded.VERSION + 1)
    assert workshop() == (["input", "network"], [])
    monkeypatch.setattr("speechtox.features.spectral.Mfcc.VERSION", 99)
    assert workshop() == (["network"], ["Mfcc"])
    monkeypatch.setattr("speechtox.features.spectral.Spectral.VERSION", 99)
    assert workshop() == (["input", "network"], ["Mfcc", "Mine"])


def test_an_outdated_row_is_marked_in_every_table(workshop, clips_table, rows, cli, monkeypatch):
    def marked():
        printed = cli("report")[1]
        names = set(re.findall(r"(\w+)‡", printed))
        for table in ("table.csv", "details.csv", "cost.csv"):
            read = pd.read_csv(RESULTS.folder / table, keep_default_na=False)
            assert set(read.system[read.note.str.startswith("outdated")]) == names
        for page in ("table.md", "report.html", "report-public.html"):
            assert set(re.findall(r"(\w+)‡", (RESULTS.folder / page).read_text())) == names
        assert set(re.findall(r"(\w+)\\ddag", (RESULTS.folder / "table.tex").read_text())) == names
        ranking = cli("score", clips_table, saved(rows[rows.split == "test"], "key.csv"))[1]
        assert set(re.findall(r"(\w+)‡", ranking)) == names
        return names

    assert marked() == set()
    edit("mine/blocks/scale.py", "1", "2")
    assert marked() == {"network"}
    workshop()
    monkeypatch.setattr("speechtox.systems.controls.Prior.VERSION", 99)
    assert marked() == {"lookup"}
    assert "Prior has a new version" in (RESULTS.folder / "table.md").read_text()
    shutil.rmtree("mine")  # with no recipe to go by, our own parts are still checked
    monkeypatch.setattr("speechtox.features.spectral.Mfcc.VERSION", 99)
    assert marked() == {"lookup", "network"}


def test_a_module_on_the_path_counts_with_its_imports(monkeypatch):
    written("lib/my_nets/__init__.py", "")
    written("lib/my_nets/net.py", NETWORK.replace("blocks.pooling", "my_nets.pooling"))
    monkeypatch.syspath_prepend("lib")

    def identity(pooling):
        written("lib/my_nets/pooling.py", pooling)
        sys.modules.pop("my_nets.net", None)  # as in a new process
        return describe(find_recipe("mfcc-lstm:network={class_path: my_nets.net.Net}")).identity({}, "fp32", False)

    assert identity("pooled = min") == identity("pooled = min  # the least") != identity("pooled = max")


def test_the_precision_counts_only_where_it_is_used(clips_table, checkpoints, cli, monkeypatch):
    def ran():
        systems = f"ngram,mbert:text.checkpoint={checkpoints['bert']}:max_epochs=1"
        status, _, log = cli("bench", clips_table, "--systems", systems)
        assert status == 0, log
        return re.findall(r"Running (\w+)", log)

    monkeypatch.delenv("SPEECHTOX_PRECISION", raising=False)
    native = hardware.precision()
    assert ran() == ["ngram", "mbert"]
    monkeypatch.setenv("SPEECHTOX_PRECISION", native)
    assert ran() == []
    monkeypatch.setenv("SPEECHTOX_PRECISION", "bf16" if native == "fp32" else "fp32")
    assert ran() == ["mbert"]


def test_built_in_recipes_pin_the_checkpoints_of_the_reference_results():
    ran = {
        name
        for folder in (ROOT / "results/reference").glob("*/")
        for record in Results(folder).records()
        if record.status == "ok"
        for name in record.revisions
    }
    specs = [
        find_recipe(name, profile, language).system
        for name in builtin_recipes()
        for profile in PROFILES
        for language in ("en", "te")
    ]
    unpinned = {
        level["checkpoint"]
        for level in levels(specs, "checkpoint")
        if not re.search("@[0-9a-f]{40}$", level["checkpoint"])
    }
    assert len(ran) > 5
    assert not ran & unpinned


@pytest.mark.slow
def test_a_comment_or_a_move_in_our_own_code_reruns_nothing_and_a_repeat_imports_no_torch(clips_table):
    for folder in ("benchmark", "models", "datasets"):
        shutil.copytree(ROOT / folder, Path("copy", folder))
    package, environment = Path("copy/benchmark/speechtox"), os.environ | {"PYTHONPATH": "copy/benchmark"}

    def log(**more):
        done = in_new_process("bench", clips_table, "--systems", "mfcc-lstm:max_epochs=1", env=environment | more)
        assert done.returncode == 0, done.stderr
        return done.stderr

    assert "Running" in log()
    assert not re.search(r"\| +torch$", log(PYTHONPROFILEIMPORTTIME="1"), re.MULTILINE)
    edit(package / "runtime/hardware.py", "import os", "import os  # a remark")
    (package / "features/spectral.py").rename(package / "features/elsewhere.py")
    written(package / "features/spectral.py", "from speechtox.features.elsewhere import *")
    assert "Running" not in log()
    edit(package / "batch.py", "VERSION = ", "VERSION = 1 + ")
    assert "Running" in log()
