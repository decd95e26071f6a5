"""The package as users get it, and the examples in the docs."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import speechtox
from conftest import BIN, ROOT
from speechtox.results.records import Results
from speechtox.speed import paths, scale

SMALLER = {"google-bert/bert-base-multilingual-cased": "bert", "FacebookAI/xlm-roberta-base": "distilbert"}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_it_runs_the_demo(source):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", ROOT], check=True)
    elif not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    package = next(Path().glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run([*pip, "install", "--no-deps", "--target", "site", package], check=True)
    script = "import speechtox; print(speechtox.__file__, speechtox.bench('demo', systems='channel-probe').status[0])"
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": "site"}, capture_output=True, text=True
    )
    assert done.stdout.split() == [str(Path("site/speechtox/__init__.py").absolute()), "ok"], done.stderr
    assert Path("site/speechtox/recipes/flagship.yaml").is_file()


@pytest.mark.parametrize("page", ["own-data.md", "own-model.md", "predict.md"])
def test_the_examples_in_the_docs_run(page, checkpoints):
    """A block that starts with `# name.ext` is saved as that file; `sh` and `python` blocks are run, in order."""
    shutil.copytree(ROOT / "datasets/demo", ".", dirs_exist_ok=True)
    blocks = re.findall(r"```(sh|python|yaml)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert blocks
    for language, code in blocks:
        for name, tiny in SMALLER.items():
            code = code.replace(name, checkpoints[tiny])
        if file := re.match(r"# (\S+\.\w+)\n", code):
            Path(file[1]).write_text(code)
        elif language == "sh":
            subprocess.run(["bash", "-ec", code], env=os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}, check=True)
        else:
            exec(code, {})


def test_fusion_beats_either_modality_on_the_demo():
    table = speechtox.bench(
        "demo", systems="ngram,channel-probe,attentive-fusion-concat:optimisation.learning_rate=3e-3"
    )
    fusion, audio, text = table[(table.evaluation == "test") & (table.metric == "macro_f1")].value
    assert fusion >= 0.95
    assert max(audio, text) < 0.85


@pytest.mark.parametrize("path", ["whisper", "text", "finetune_step"])
def test_both_sides_of_a_speed_path_run(path, checkpoints, tmp_path):
    setting = paths.Setting(None, tmp_path, checkpoints["whisper"], checkpoints["bert"])
    for side in ("ours", "usual"):
        seconds, measured = getattr(paths, f"{path}_{side}")(setting)
        assert seconds > 0
        assert "clips" in measured


def test_the_scale_path_runs_its_three_systems_on_every_clip(checkpoints, tmp_path):
    scale.bench_of(120, paths.Setting(None, tmp_path), checkpoints["bert"], checkpoints["whisper"])
    records = Results(tmp_path / "scale" / "generated120").records()
    assert [record.fits[0]["train_clips"] + len(record.fits[0]["ids"]) for record in records] == [120] * 3
