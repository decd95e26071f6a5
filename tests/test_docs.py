import os
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from support.common import BIN, ROOT

pytestmark = pytest.mark.slow

SMALLER = {
    "unitary/toxic-bert": "toxic",
    "google-bert/bert-base-multilingual-cased": "bert",
    "FacebookAI/xlm-roberta-base": "distilbert",
}


@pytest.mark.parametrize("page", ["architecture.md", "own-data.md", "own-model.md", "predict.md", "transfer.md"])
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


QUOTING = ["README.md", "docs/reference.md"]


def test_the_tables_in_the_docs_are_those_of_the_reference_records(cli):
    """Each follows a comment with the options of `speechtox report` that give it."""
    shutil.copytree(ROOT / "results/reference", "results")
    text = "".join((ROOT / page).read_text() for page in QUOTING)
    tables = re.findall(r"<!-- report (.*?) -->\n\n?((?:\|.*\n)+)", text)
    assert len(tables) >= len(QUOTING)
    for options, quoted in tables:
        assert cli("report", *options.split(), "--to", "table.md")[0] == 0
        assert quoted in Path("table.md").read_text(), options


@pytest.mark.parametrize("page", QUOTING)
def test_each_score_in_the_prose_is_in_the_reference_tables(page):
    reference = ROOT / "results/reference"
    files = [*reference.glob("*/table.csv"), *reference.glob("*/details.csv")]
    figures = pd.concat(pd.read_csv(file) for file in files)
    known = {f"{abs(row.value):.3f} [{row.low:.3f}, {row.high:.3f}]" for row in figures.itertuples()}
    known |= {f"{abs(value):.3f}" for value in (*figures.value, *pd.read_csv(reference / "leaderboard.csv")["mean"])}
    prose = re.sub(r"(?ms)^```.*?^```|^\|[^\n]*", "", (ROOT / page).read_text()).replace("−", "-")
    assert set(re.findall(r"\b[01]\.\d{3}\b(?: \[.*?\])?", " ".join(prose.split()))) <= known
