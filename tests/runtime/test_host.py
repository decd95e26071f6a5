"""Living beside other programs."""

import subprocess
import sys
import threading

import torch
from filelock import FileLock

from speechtox.features import inference
from speechtox.runtime import locks


def test_importing_changes_no_variable_of_the_host():
    program = "import os; before = dict(os.environ); import speechtox; assert dict(os.environ) == before"
    assert subprocess.run([sys.executable, "-c", program], env={}).returncode == 0


def test_a_process_that_waits_says_so(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(locks, "QUIET_SECONDS", 0.01)
    other = FileLock(tmp_path / "lock", thread_local=False)
    holder = threading.Thread(target=other.acquire)
    holder.start()
    holder.join()
    threading.Timer(0.3, other.release).start()
    with locks.locked(tmp_path / "lock", "the features"):
        assert not other.is_locked
    assert "Waiting for another process, which is at work on the features" in capsys.readouterr().err


def test_without_the_private_operators_plain_layers_are_used(monkeypatch):
    monkeypatch.setenv("SPEECHTOX_PRECISION", "fp32")
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    assert type(inference.for_inference(torch.nn.Sequential(torch.nn.Linear(256, 256)), "fp32")[0]) is torch.nn.Linear
