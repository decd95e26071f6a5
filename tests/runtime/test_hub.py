import hashlib
import json
import os
import shutil
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import speechtox
from support.common import in_new_process, saved, serving


def test_a_checkpoints_own_code_is_never_run(clips_table, checkpoints):
    shutil.copytree(checkpoints["bert"], "remote")
    Path("remote/own.py").write_text("open('ran', 'w')")
    Path("remote/config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    table = speechtox.bench(clips_table, systems="mbert:text.checkpoint=remote")
    assert "cannot be loaded" in table.status[0]
    assert not Path("ran").exists()


class Hub(BaseHTTPRequestHandler):
    """Serves `folder` as the model team/open, and refuses team/gated as the hub does."""

    def do_HEAD(self):
        self.requests.append(self.path)
        file = self.folder / self.path.rpartition("/")[2]
        body, status, headers = b"", 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": "a" * 40}
        if "gated" in self.path:
            status, headers = 401, {"X-Error-Code": "GatedRepo"}
        elif "/resolve/" in self.path and file.is_file():
            body = file.read_bytes()
            status, headers = 200, {"X-Repo-Commit": "a" * 40, "ETag": hashlib.sha1(body).hexdigest()}
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_POST = do_HEAD

    def log_message(self, *_):
        pass


@pytest.mark.slow
def test_the_hub_is_asked_once_and_for_no_conversion_and_a_gate_is_explained(texts, checkpoints, tmp_path):
    shutil.copytree(checkpoints["bert"], "served")
    torch.save(load_file("served/model.safetensors"), "served/pytorch_model.bin")
    Path("served/model.safetensors").unlink()
    handler = type("Handler", (Hub,), {"requests": [], "folder": tmp_path / "served"})
    with serving(handler) as address:
        environment = os.environ | {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "0"}
        bench = ["bench", saved(texts), "--rerun", "--systems"]
        system = "mbert:max_epochs=1:text.checkpoint=team/"
        first = in_new_process(*bench, f"{system}open,{system}gated", env=environment)
        assert first.returncode == 0, first.stderr
        assert "team/gated is gated: accept its terms on Hugging Face, then log in" in first.stdout
        assert not [path for path in handler.requests if "discussions" in path or "commits" in path]
        handler.requests.clear()
        second = in_new_process(*bench, f"{system}open", env=environment)
    assert (second.returncode, "Running" in second.stderr, handler.requests) == (0, True, [])
