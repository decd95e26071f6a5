import os
import re
import shutil
import subprocess
from pathlib import Path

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
