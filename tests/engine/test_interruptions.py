"""A bench that is killed, or meets a full disk, goes on to the same result."""

import errno
import hashlib
import json
import os
import random
import signal
import threading
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

import speechtox
from speechtox.systems.module import Classifier
from support.common import BIN, RESULTS, saved, serving, written
from support.processes import finished, predictions, started

KILLS = int(os.environ.get("SPEECHTOX_TEST_KILLS", 4))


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


@pytest.mark.parametrize(("stop_at", "damaged"), [(9, False), (33, False), (50, False), (80, False), (20, True)])
def test_training_resumes_from_the_last_epoch_as_if_unbroken(rows, network, cold_cache, monkeypatch, stop_at, damaged):
    clips_table = saved(rows[rows.split != "dev"])
    written("mine.yaml", "extends: cross-modal-mbert\ntune: {optimisation.learning_rate: [1e-3, 3e-3]}")
    network = network.replace("cross-modal-mbert", "mine.yaml")
    speechtox.bench(clips_table, systems=network, out="unbroken")
    steps, training_step = [], Classifier.training_step

    def interrupted_once(module, labelled, index):
        steps.append(index)
        if len(steps) == stop_at:
            raise SystemExit
        return training_step(module, labelled, index)

    monkeypatch.setattr("speechtox.systems.early_stopping.SAVING_SHARE", float("inf"))
    monkeypatch.setattr(Classifier, "training_step", interrupted_once)
    with pytest.raises(SystemExit):
        speechtox.bench(clips_table, systems=network)
    if damaged:
        next(cold_cache.rglob("last-epoch")).write_bytes(b"junk")
    speechtox.bench(clips_table, systems=network)
    assert predictions("results") == predictions("unbroken")
    in_all = 2 * 6 * 5 + 6 * 6  # two trials and a refit, each of six epochs
    assert len(steps) == in_all + (stop_at if damaged else steps[stop_at - 1] + 1)


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_bench_that_is_killed_in_a_download_ends_the_same(cold_cache):
    header = "Dataset,FileName,Starting,Ending,text,label2a\n"
    files = {
        name: (header + "".join(f"VCTK,{name}{n},,,{('kind', 'rude')[n % 2]} {name} {n},{n % 2}\n" for n in range(400)))
        for name in ("train", "valid", "test", "trigger_test")
    }
    stalls, stalled, draw = set(), threading.Event(), random.Random(0)

    class Stalling(BaseHTTPRequestHandler):
        def do_GET(self):
            body = files[name := self.path[1:]].encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: draw.randrange(len(body))] if name in stalls else body)
            if name in stalls:
                stalled.set()
                self.rfile.read()  # until the client is gone

    with serving(Stalling) as address:
        downloads = {
            f"{name}.csv": {"url": f"{address}/{name}", "sha256": hashlib.sha256(text.encode()).hexdigest()}
            for name, text in files.items()
        }
        card = {
            "reader": "speechtox.data.readers.detoxy.Detoxy",
            "classes": ["non-toxic", "toxic"],
            "downloads": downloads,
        }
        Path("clips.yaml").write_text(json.dumps(card))
        command = [BIN / "speechtox", "bench", "clips.yaml", "--systems", "ngram"]
        for attempt, name in enumerate(files):
            stalls.add(name)
            process = started(*command)
            assert stalled.wait(120)
            process.send_signal(signal.SIGINT if attempt % 2 else signal.SIGKILL)
            assert "Traceback" not in process.communicate(timeout=120)[1]
            assert len(list(cold_cache.glob("downloads/clips/*.csv"))) == attempt
            stalls.clear()
            stalled.clear()
        finished(started(*command), started(*command, "--out", "unbroken", SPEECHTOX_CACHE="other-cache"))
    assert predictions("results") == predictions("unbroken") != {}
    assert Path("results/clips/table.csv").read_text() == Path("unbroken/clips/table.csv").read_text()


@pytest.mark.parametrize("at_step", [2, 6])  # in the middle of the fit, and in its last moment
def test_a_signal_in_training_ends_the_bench_as_a_failure(texts, cli, monkeypatch, at_step):
    training_step, arguments = Classifier.training_step, ["bench", saved(texts), "--systems", "cnn:max_epochs=6"]

    def sending(number):
        def step(module, labelled, index):
            if module.global_step + 1 == at_step:
                signal.raise_signal(number)
            return training_step(module, labelled, index)

        monkeypatch.setattr(Classifier, "training_step", step)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    sending(signal.SIGTERM)
    with pytest.raises(SystemExit) as stopped:
        cli(*arguments)
    assert stopped.value.code == 143
    sending(signal.SIGINT)
    assert cli(*arguments, "--rerun")[0] == 130
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert RESULTS.records() == []
