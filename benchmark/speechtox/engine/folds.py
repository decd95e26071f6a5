"""All the fits of a protocol: one after another, or side by side where that is quicker."""

import functools
import json
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import psutil
import torch

from speechtox.engine import workers
from speechtox.engine.fit import FitJob
from speechtox.results.records import FitResult
from speechtox.runtime import distributed, hardware
from speechtox.runtime.console import progress

SMALL_NETWORK_WEIGHTS = 5_000_000
WORKER_BYTES = 2 * 10**9
WORKER_START_SECONDS = 6  # mostly imports
POLL_SECONDS = 0.1


def run_jobs(jobs: list[FitJob], with_cost: bool) -> list[FitResult]:
    """The first runs alone: it fills the cache, and is the one timed."""
    if not jobs:
        return []
    first, rest = jobs[0].result(with_cost), jobs[1:]
    alone_on_a_cpu = distributed.world_size() == 1 and hardware.device().type == "cpu"
    # A small network's steps are too short to share among threads. It gains far more from a core per fold.
    if rest and alone_on_a_cpu and 0 < first.trained_weights <= SMALL_NETWORK_WEIGHTS:
        return [first, *_side_by_side(rest, first.train_seconds)]
    return [first, *(job.result() for job in rest)]


def _side_by_side(jobs: list[FitJob], seconds_each: float) -> list[FitResult]:
    """Rounding depends on the number of threads, so that is the same whether or not other processes help."""
    places = min(torch.get_num_threads(), len(jobs))
    threads = torch.get_num_threads() // places
    due = [job for job in jobs if not job.kept.exists()]
    count = min(places, len(due), psutil.virtual_memory().available // WORKER_BYTES)
    if due:
        due[0].prepare()  # with every thread, should the cache have been pruned since the first fit
    if count > 1 and seconds_each >= WORKER_START_SECONDS:
        _in_workers(due, count, threads)
    return _results(jobs, threads)  # a fit that failed in a worker fails again here, where its error is seen


def _in_workers(jobs: list[FitJob], count: int, threads: int) -> None:
    """Their epochs come back through a file."""
    log_epoch, title = jobs[0].context.log_epoch, f"{jobs[0].recipe.name}, other folds"
    with tempfile.NamedTemporaryFile("rb", buffering=0) as epochs:
        note = functools.partial(_note_epoch, epochs.name) if log_epoch else None
        sent = [replace(job, context=replace(job.context, log_epoch=note)) for job in jobs]
        shares = [functools.partial(_results, sent[number::count], threads) for number in range(count)]
        with workers.running(shares) as processes, progress(title, len(jobs)) as advance:
            counted, unread = 0, b""
            while any(process.poll() is None for process in processes):
                time.sleep(POLL_SECONDS)
                *lines, unread = (unread + epochs.read()).split(b"\n")
                for line in lines:
                    assert log_epoch
                    log_epoch(*json.loads(line))
                done = sum(job.kept.exists() for job in jobs)
                advance(done - counted)
                counted = done


def _note_epoch(file: str, curve: str, epoch: int, figures: dict[str, float]) -> None:
    with Path(file).open("a") as epochs:
        epochs.write(json.dumps([curve, epoch, figures]) + "\n")


def _results(jobs: list[FitJob], threads: int) -> list[FitResult]:
    all_threads = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        return [job.result() for job in jobs]
    finally:
        torch.set_num_threads(all_threads)
