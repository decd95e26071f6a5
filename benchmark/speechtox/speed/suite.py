"""Running the timed paths and writing speed.md."""

import functools
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import psutil

from speechtox.errors import report_together, unknown
from speechtox.report import render
from speechtox.report.sections import Section
from speechtox.runtime import hardware
from speechtox.runtime.console import say
from speechtox.runtime.files import write_atomic
from speechtox.speed import paths, scale
from speechtox.speed.paths import Setting, Timing

Side = Callable[[Setting], Timing]
COMPARED: dict[str, tuple[str, Side, Side]] = {
    "whisper": ("Whisper-small, decoding included", paths.whisper_ours, paths.whisper_usual),
    "text": ("mBERT", paths.text_ours, paths.text_usual),
    "fusion-step": ("A training step of Attentive Fusion", paths.fusion_step_ours, paths.fusion_step_usual),
    "finetune-step": (
        "A fine-tuning step of Whisper-small + mBERT",
        paths.finetune_step_ours,
        paths.finetune_step_usual,
    ),
    "table": ("The whole table", paths.table_ours, paths.table_usual),
}
PATHS = (*COMPARED, "predict", "cli", "scale", "quality")
COMMAND_RUNS = "median of 3"  # in processes of their own, whose memory is not measured
MEMORY_SAMPLE_SECONDS = 0.5
SCALE_CLIPS = (14_000, 140_000)


def _in_child(side: Side, setting: Setting, cache: str) -> tuple[float, str, float]:
    os.environ.update(SPEECHTOX_CACHE=str(setting.scratch / cache), WANDB_MODE="offline")
    seconds, what = side(setting)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)  # bytes
    return seconds, what, peak


def _bytes_in_descendants() -> int:
    """A process's own peak misses the workers that it starts."""
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


def measure(side: Side, setting: Setting, cache: str) -> tuple[float, list[str]]:
    """Seconds, and the table's cells: time, peak memory, what was measured. Each `cache` name starts empty."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        timing, together = pool.submit(_in_child, side, setting, cache), 0
        while not wait([timing], MEMORY_SAMPLE_SECONDS).done:
            together = max(together, _bytes_in_descendants())
        seconds, what, alone = timing.result()
    gigabytes = max(alone, together) / 1e9
    return seconds, [f"{seconds:,.3f}" if seconds < 10 else f"{seconds:,.0f}", f"{gigabytes:.1f}", what]


def compare(name: str, setting: Setting) -> list[str]:
    title, ours, usual = COMPARED[name]
    (fast, fast_cells), (slow, slow_cells) = measure(ours, setting, name), measure(usual, setting, name)
    return [title, f"{slow / fast:.1f}x", *fast_cells, *slow_cells]


def _command(arguments: list[str], setting: Setting) -> Timing:
    def seconds() -> float:
        started = time.perf_counter()
        subprocess.run([Path(sys.executable).with_name("speechtox"), *arguments], check=True, capture_output=True)
        return time.perf_counter() - started

    return sorted(seconds() for _ in range(3))[1], COMMAND_RUNS


def _commands(setting: Setting, after_table: bool) -> dict[str, list[str]]:
    task, data = setting.source("telugu")
    where = [*(["--data", str(data)] if data else []), "--out", str(setting.scratch)]
    clips = setting.task("telugu", read_audio=False).clips
    predictions = setting.scratch / "key.csv"
    clips[clips.split == "test"][["id", "label"]].to_csv(predictions, index=False)
    commands = {"--help": ["--help"], "list": ["list"], "score": ["score", task, str(predictions), *where]}
    repeats = {"bench, repeated": ["bench", task, *where], "report": ["report", *where[-2:]]}
    return commands | (repeats if after_table else {})


def run_suite(data: Path | None, out: Path, only: list[str] | None) -> None:
    report_together([str(unknown("path", name, PATHS)) for name in only or () if name not in PATHS])
    chosen = only or PATHS
    machine = f"{hardware.description()}, {hardware.precision()}, on {'Telugu and DeToxy' if data else 'the demo'}"
    header = ["path", "speed-up", "ours (s)", "peak GB", "ours", "usual (s)", "peak GB", "usual"]
    compared, alone = (
        Section(f"Beside the usual way: {machine}", header),
        Section("Timed alone", ["path", "seconds", "peak GB", "measured"]),
    )
    with tempfile.TemporaryDirectory() as scratch:
        setting = Setting(data and data.absolute(), Path(scratch))
        for name in (name for name in COMPARED if name in chosen):
            say(f"Timing {name}")
            compared.rows.append([*compare(name, setting)])
        warm: dict[str, Side] = {}  # these follow on from the table's cache
        cold: dict[str, Side] = {}
        if "predict" in chosen:
            warm |= {"predict, one clip": paths.predict_one, "predict, a table": paths.predict_bulk}
        if "cli" in chosen:
            warm |= {n: functools.partial(_command, a) for n, a in _commands(setting, "table" in chosen).items()}
        if "scale" in chosen:
            cold |= {f"bench, {clips:,} clips": functools.partial(scale.bench_of, clips) for clips in SCALE_CLIPS}
        if "quality" in chosen:
            cold["flagship, with the shortcuts"] = functools.partial(paths.quality, False)
            cold["flagship, the plain path"] = functools.partial(paths.quality, True)
        for name, side in (warm | cold).items():
            say(f"Timing {name}")
            seconds, gigabytes, what = measure(side, setting, name if name in cold else "table")[1]
            alone.rows.append([name, seconds, "" if what == COMMAND_RUNS else gigabytes, what])
    sections = [section for section in (compared, alone) if section.rows]
    write_atomic(out / "speed.md", render.markdown(sections))
    render.show(sections)
