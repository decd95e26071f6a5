"""The package as users get it, and the examples in the docs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.common import ROOT

pytestmark = pytest.mark.slow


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
