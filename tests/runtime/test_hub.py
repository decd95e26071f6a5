import json
import shutil
from pathlib import Path

import speechtox


def test_a_checkpoints_own_code_is_never_run(clips_table, checkpoints):
    shutil.copytree(checkpoints["bert"], "remote")
    Path("remote/own.py").write_text("open('ran', 'w')")
    Path("remote/config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    table = speechtox.bench(clips_table, systems="mbert:text.checkpoint=remote")
    assert "cannot be loaded" in table.status[0]
    assert not Path("ran").exists()
