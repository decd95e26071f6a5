"""All the fits of a protocol: one after another, or side by side where that is quicker."""

import functools
import time
from pathlib import Path
from typing import Any

import psutil
import torch

from speechtox.data.splits import fits
from speechtox.data.task import Task
from speechtox.engine import workers
from speechtox.engine.fit import FitJob, training_clips
from speechtox.recipe import Recipe
from speechtox.runtime import distributed, hardware
from speechtox.runtime.console import progress

SMALL_NETWORK_WEIGHTS = 5_000_000
WORKER_BYTES = 2 * 10**9
WORKER_START_SECONDS = 6  # mostly imports
POLL_SECONDS = 0.1


def run_protocol(
    task: Task, recipe: Recipe, seed: int, protocol: str, workdir: Path, with_cost: bool
) -> list[dict[str, Any]]:
    """A result per fit that has clips to predict. The first runs alone: it fills the cache, and is the one timed."""
    jobs = [FitJob(task, recipe, seed, fit, workdir) for fit in fits(task.clips, protocol, seed)]
    for job in jobs:
        training_clips(task, recipe, job.fit)  # any that lacks a class ends the protocol before it has cost time
    if not (jobs := [job for job in jobs if not job.held_out.empty]):
        return []
    first, rest = jobs[0].result(with_cost), jobs[1:]
    alone_on_a_cpu = distributed.world_size() == 1 and hardware.device().type == "cpu"
    # A small network's steps are too short to share among threads. It gains far more from a core per fold.
    if rest and alone_on_a_cpu and 0 < first["trained_weights"] <= SMALL_NETWORK_WEIGHTS:
        return [first, *_side_by_side(rest, first["train_seconds"])]
    return [first, *(job.result() for job in rest)]


def _side_by_side(jobs: list[FitJob], seconds_each: float) -> list[dict[str, Any]]:
    """Rounding depends on the number of threads, so that is the same whether or not other processes help."""
    places = min(torch.get_num_threads(), len(jobs))
    threads, due = torch.get_num_threads() // places, [job for job in jobs if not job.kept.exists()]
    count = min(places, len(due), psutil.virtual_memory().available // WORKER_BYTES)
    if due:
        due[0].prepare()  # with every thread, should the cache have been pruned since the first fit
    if count > 1 and seconds_each >= WORKER_START_SECONDS:
        shares = [functools.partial(_results, due[number::count], threads) for number in range(count)]
        with workers.running(shares) as processes, progress(f"{due[0].recipe.name}, other folds", len(due)) as tick:
            done = 0
            while any(process.poll() is None for process in processes):
                time.sleep(POLL_SECONDS)
                before, done = done, sum(job.kept.exists() for job in due)
                tick(done - before)
    return _results(jobs, threads)  # a fit that failed in a worker fails again here, where its error is seen


def _results(jobs: list[FitJob], threads: int) -> list[dict[str, Any]]:
    all_threads = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        return [job.result() for job in jobs]
    finally:
        torch.set_num_threads(all_threads)
