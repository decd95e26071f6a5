"""Several processes: folds side by side, benches that share a folder, and DDP."""

import os
import signal
import socket
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

import speechtox
from speechtox.results.folder import Results
from support.common import BIN, saved
from support.processes import finished, predictions, started

NOTING = """
import os

from speechtox.networks.unimodal import Recurrent

class Noting(Recurrent):
    def __init__(self, shapes):
        if os.environ.get("ONLY_IN") not in (None, str(os.getpid())):
            os._exit(1)
        with open("builders.txt", "a") as log:
            print(os.getpid(), file=log)
        super().__init__(shapes)
"""


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.mark.skipif(torch.cuda.is_available(), reason="folds run side by side on a CPU only")
def test_folds_side_by_side_predict_the_same_and_a_lost_worker_is_made_up_for(rows, monkeypatch, two_threads):
    Path("noting.py").write_text(NOTING)
    Path("mine.yaml").write_text(
        "extends: cnn\ntune: {optimisation.learning_rate: [1e-2]}\n"
        "init_args: {network: {class_path: noting.py:Noting}, max_epochs: 2}"
    )
    monkeypatch.setattr("speechtox.engine.folds.WORKER_BYTES", 1)

    def processes_used(out, start_seconds):
        monkeypatch.setattr("speechtox.engine.folds.WORKER_START_SECONDS", start_seconds)
        Path("builders.txt").write_text("")
        speechtox.bench(saved(rows.drop(columns="split")), systems="mine.yaml", out=out)
        builders = Path("builders.txt").read_text().split()
        assert len(builders) == 10  # a trial and a refit for each fold
        return len(set(builders))

    assert (processes_used("alone", float("inf")), processes_used("helped", 0)) == (1, 3)
    monkeypatch.setenv("ONLY_IN", str(os.getpid()))
    assert processes_used("deserted", 0) == 1
    assert predictions("alone") == predictions("helped") == predictions("deserted")
    assert torch.get_num_threads() == 2


@pytest.mark.parametrize("end", [signal.SIGKILL, signal.SIGINT])
def test_workers_end_with_their_parent(end):
    Path("parent.py").write_text(
        "import functools, sys, time\nfrom speechtox.engine.workers import running\n"
        "with running([functools.partial(time.sleep, 600)]) as (worker,):\n"
        "    print(worker.pid, file=sys.stderr, flush=True)\n    time.sleep(600)"
    )
    with started(sys.executable, "parent.py") as parent:
        worker = psutil.Process(int(parent.stderr.readline()))
        parent.send_signal(end)
        parent.wait(60)

    def is_alive():
        try:
            return worker.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 60
    while is_alive() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_alive()


@pytest.mark.slow
def test_two_benches_divide_the_runs(clips_table, network, cold_cache):
    command = [BIN / "speechtox", "bench", clips_table, "--systems", f"{network},ngram", "--seeds", 2]
    log = finished(started(*command, OMP_NUM_THREADS="1"), started(*command, OMP_NUM_THREADS="1"))
    assert log.count("Running") == len(predictions("results")) == 4


COUNTING = """
import atexit
import os
from pathlib import Path

from speechtox.features.spectral import LogMel

@atexit.register  # first before the process group exists, so last to run
def list_threads():
    names = [name.read_text() for name in Path("/proc/self/task").glob("*/comm")]
    Path(f"threads{os.getpid()}.txt").write_text("".join(names))

class Counting(LogMel):
    def compute(self, clips):
        if self.shelves()["frames"].memory is None:
            with open("encoded.txt", "a") as log:
                log.writelines(f"{name}\\n" for name in clips.recording)
        return super().compute(clips)
"""


@pytest.mark.slow
@pytest.mark.parametrize("launch", ["one node", "two nodes", "slurm"])
def test_ddp_scores_each_clip_once_and_encodes_once(clips_table, cold_cache, launch):
    Path("counting.py").write_text(COUNTING)
    Path("mine.yaml").write_text(
        "extends: mfcc-lstm\ntune: {optimisation.learning_rate: [1e-2]}\n"
        "init_args: {audio: {class_path: counting.py:Counting}, batch_size: 6, max_epochs: 8}"
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    bench = [BIN / "speechtox", "bench", clips_table, "--systems", "mine.yaml,ngram"]
    torchrun = [BIN / "torchrun", "--no-python", "--master-addr", "127.0.0.1", "--master-port", port]
    common = {
        "WANDB_MODE": "offline",
        "OMP_NUM_THREADS": "1",
        "CUDA_VISIBLE_DEVICES": "",
        "GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1],
    }
    if launch == "slurm":
        common |= {
            "SLURM_NTASKS": "2",
            "SLURM_STEP_NUM_TASKS": "2",
            "SLURM_NODEID": "0",
            "SLURM_JOB_NAME": "test",
        }
        common |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
        finished(*(started(*bench, SLURM_PROCID=rank, SLURM_LOCALID=rank, **common) for rank in "01"))
    elif launch == "one node":
        finished(started(*torchrun, "--nproc-per-node", 2, *bench, **common))
    else:
        finished(*(started(*torchrun, "--nnodes", 2, "--node-rank", node, *bench, **common) for node in (0, 1)))
    mine, _ = Results(Path("results/clips")).records()
    assert mine.provenance.processes == 2
    assert len(mine.fits[0].ids) == len(set(mine.fits[0].ids)) == len(mine.fits[0].probabilities) == 16
    assert (mine.fits[0].history[0]["steps"], mine.fits[0].history[-1]["dev_macro_f1"]) == (4, 1)
    assert np.argmax(mine.fits[0].probabilities, axis=1).tolist() == [0] * 8 + [1] * 8
    assert ["gloo" in at_exit.read_text() for at_exit in Path().glob("threads*.txt")] == [False, False]
    encoded = Path("encoded.txt").read_text().split()
    assert len(encoded) == len(set(encoded)) == 40
    assert len(list(Path("results/clips/wandb").glob("offline-run-*"))) == 3  # a run each, and the comparison
