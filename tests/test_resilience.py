"""The cache, interruptions, and several processes."""

import errno
import os
import random
import shutil
import signal
import socket
import subprocess
import time
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest

import speechtox
from conftest import BIN
from media import tone, write_audio
from speechtox import cache
from speechtox.data.task import load_task
from speechtox.errors import InputError
from speechtox.features.encoders import SpeechEncoder, TextEncoder
from speechtox.results.records import Results
from speechtox.systems.module import Classifier

KILLS = int(os.environ.get("SPEECHTOX_TEST_KILLS", 4))


@pytest.fixture
def network(checkpoints):
    encoders = f"audio.checkpoint={checkpoints['whisper']}:text.checkpoint={checkpoints['bert']}"
    return f"cross-modal-mbert:{encoders}:max_epochs=6:batch_size=4"


def predictions(out):
    return {r.name: [(f["probabilities"], f["history"]) for f in r.fits] for r in Results(Path(out, "clips")).records()}


def test_the_cache_key_covers_everything_that_features_depend_on(checkpoints, cold_cache, monkeypatch):
    def shelf(checkpoint=checkpoints["bert"], **options):
        return TextEncoder(checkpoint, **options).shelves()["frames"].folder

    monkeypatch.setenv("SPEECHTOX_PRECISION", "bf16")
    shutil.copytree(checkpoints["bert"], "bert")
    assert shelf("bert") == shelf() == shelf(output="mean")
    Path("bert/model.safetensors").write_bytes(b"other weights")
    folders = [shelf(), shelf("bert"), shelf(depth=1), shelf(checkpoints["distilbert"])]
    monkeypatch.setenv("SPEECHTOX_PRECISION", "fp32")
    assert len({*folders, shelf()}) == 5


def test_a_recording_is_known_by_its_samples(rows, cold_cache):
    def recording(**changes):
        rows.assign(audio=["own.wav", *rows.audio[1:]], **changes).to_csv("clips.csv", index=False)
        return load_task("clips.csv").clips.recording[0]

    stat = write_audio(Path("own.wav"), tone(300)).stat()
    whole, span = recording(), recording(end=0.3)
    os.utime(write_audio(Path("own.wav"), tone(400)), ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert len({whole, span, recording()}) == 3


def test_damaged_entries_are_made_again(clips_table, checkpoints, cold_cache):
    def features():
        return list(SpeechEncoder(checkpoints["whisper"]).features(load_task(clips_table).clips))

    before = features()
    entries = sorted(cold_cache.glob("features/*/*/*"))
    for number, entry in enumerate(entries):
        content = entry.read_bytes()
        entry.write_bytes(
            [b"", content[:-9], content[:-1] + bytes([content[-1] ^ 1]), entries[-1].read_bytes()][number % 4]
        )
    assert all(np.array_equal(a, b) for a, b in zip(before, features(), strict=True))


def test_an_entry_from_another_shelf_is_a_miss(cold_cache):
    first, second = cache.Shelf("first"), cache.Shelf("second")
    first.put("key", np.arange(3))
    shutil.copytree(first.folder, second.folder, dirs_exist_ok=True)
    assert first.get("key").tolist() == [0, 1, 2]
    assert second.get("key") is None


def test_the_cache_reports_prunes_and_checks_for_space(clips_table, cold_cache, cli, monkeypatch):
    load_task(clips_table)
    (mine := cold_cache / "features" / "mine").mkdir()
    assert "features/waveforms" in cli("cache", "--prune", 1)[1]
    assert "features/waveforms" not in cli("cache", "--prune", 0)[1]
    assert mine.exists()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1000))
    with pytest.raises(InputError, match="GB free"):
        load_task(clips_table)


@pytest.mark.parametrize("writes_allowed", [0, 2, 3, 5, 9])
def test_a_full_disk_harms_no_earlier_result(clips_table, cli, monkeypatch, writes_allowed):
    expected = speechtox.bench(clips_table, systems="lookup,ngram", out="unbroken")
    speechtox.bench(clips_table, systems="lookup")
    before, allowed, real_open = predictions("results"), iter(range(writes_allowed)), Path.open

    def filling(path, mode="r", *rest, **options):
        if mode == "wb" and next(allowed, None) is None:
            real_open(path, mode).close()
            raise OSError(errno.ENOSPC, "No space left on device")
        return real_open(path, mode, *rest, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", filling)
        status, _, errors = cli("bench", clips_table, "--systems", "lookup,ngram")
    assert (status, "No space left" in errors) == (1, True)
    assert before.items() <= predictions("results").items()
    assert speechtox.bench(clips_table, systems="lookup,ngram").equals(expected)


@pytest.mark.parametrize(("stop_at", "damaged"), [(9, False), (33, False), (50, False), (20, True)])
def test_training_resumes_from_the_last_epoch_as_if_unbroken(
    clips_table, network, cold_cache, monkeypatch, stop_at, damaged
):
    speechtox.bench(clips_table, systems=network, out="unbroken")
    steps, training_step = [], Classifier.training_step

    def interrupted_once(module, labelled, index):
        steps.append(index)
        if len(steps) == stop_at:
            raise SystemExit
        return training_step(module, labelled, index)

    monkeypatch.setattr("speechtox.systems.callbacks.SAVING_SHARE", float("inf"))
    monkeypatch.setattr(Classifier, "training_step", interrupted_once)
    with pytest.raises(SystemExit):
        speechtox.bench(clips_table, systems=network)
    if damaged:
        next(cold_cache.rglob("last-epoch")).write_bytes(b"junk")
    speechtox.bench(clips_table, systems=network)
    assert predictions("results") == predictions("unbroken")
    in_all = 2 * 6 * 6  # learning rates, epochs, steps
    assert len(steps) == in_all + (stop_at if damaged else stop_at % 6)


def started(*command, **environment):
    return subprocess.Popen(
        list(map(str, command)),
        env=os.environ | environment,
        stderr=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        text=True,
    )


def finished(*processes):
    logs = [process.communicate(timeout=600)[1] for process in processes]
    assert [process.returncode for process in processes] == [0] * len(processes), logs
    return "".join(logs)


def test_a_bench_that_is_killed_again_and_again_ends_the_same(clips_table, network, cold_cache):
    command = [BIN / "speechtox", "bench", clips_table, "--systems", f"ngram,{network}", "--seeds", 2]
    finished(started(*command, "--out", "unbroken", SPEECHTOX_CACHE="other-cache"))

    def files():
        return {
            Path(folder, name) for top in (cold_cache, "results") for folder, _, names in os.walk(top) for name in names
        }

    draw, kills = random.Random(0), 0
    # Points are counted in new files, which spreads them over decoding, encoding, training and writing.
    for attempt in range(KILLS):
        process, before = started(*command), files()
        wanted = draw.randint(1, 400 // KILLS if len(before) < 240 else 4)
        while process.poll() is None and len(files() - before) < wanted:
            time.sleep(0.002)
        process.send_signal(signal.SIGINT if attempt % 2 else signal.SIGKILL)
        process.communicate(timeout=120)
        kills += process.returncode != 0
    finished(started(*command))
    assert kills >= KILLS * 3 // 4
    assert predictions("results") == predictions("unbroken")
    assert Path("results/clips/table.csv").read_text() == Path("unbroken/clips/table.csv").read_text()


def test_two_benches_divide_the_runs(clips_table, network, cold_cache):
    command = [BIN / "speechtox", "bench", clips_table, "--systems", f"{network},ngram", "--seeds", 2]
    log = finished(started(*command, OMP_NUM_THREADS="1"), started(*command, OMP_NUM_THREADS="1"))
    assert log.count("Running") == len(predictions("results")) == 4


COUNTING = """
from speechtox.features.spectral import LogMel

class Counting(LogMel):
    def compute(self, clips):
        if self.shelves()["frames"].memory is None:
            with open("encoded.txt", "a") as log:
                log.writelines(f"{name}\\n" for name in clips.recording)
        return super().compute(clips)
"""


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
            "SLURM_NTASKS_PER_NODE": "2",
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
    assert mine.provenance["processes"] == 2
    assert len(mine.fits[0]["ids"]) == len(set(mine.fits[0]["ids"])) == len(mine.fits[0]["probabilities"]) == 16
    assert (mine.fits[0]["history"][0]["steps"], mine.fits[0]["history"][-1]["dev_macro_f1"]) == (4, 1)
    assert np.argmax(mine.fits[0]["probabilities"], axis=1).tolist() == [0] * 8 + [1] * 8
    encoded = Path("encoded.txt").read_text().split()
    assert len(encoded) == len(set(encoded)) == 40
    assert len(list(Path("results/clips/wandb").glob("offline-run-*"))) == 3  # a run each, and the comparison
