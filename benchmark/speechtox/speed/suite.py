"""Running the timed paths and writing speed.md."""

import functools
import importlib.util
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import psutil

from speechtox.errors import InputError, report_together, unknown
from speechtox.report import render
from speechtox.report.sections import Cell, Section
from speechtox.runtime import hardware
from speechtox.runtime.console import say
from speechtox.runtime.files import write_atomic
from speechtox.speed import paths, peers, quality, scale
from speechtox.speed.paths import Setting, Timing

Side = Callable[[Setting], Timing]
Modes = dict[str, dict[str, str]]  # the environment variables of each, by its name


@dataclass(frozen=True)
class Compared:
    title: str
    ours: dict[str, Side]
    others: dict[str, Side]  # by name
    has_peers: bool = True  # if not, the other side is stock transformers


@dataclass(frozen=True)
class Alone:
    name: str
    side: Side
    mode: str
    variables: dict[str, str]


COMPARED = {
    "transcribe": Compared("Transcribing", {"": paths.transcription_ours}, {"faster-whisper": peers.transcription}),
    "predict": Compared(
        "A raw recording to its label",
        {", toxic-bert": paths.labelling_ours, ", flagship": paths.labelling_flagship},
        {"faster-whisper, then toxic-bert": peers.cascade},
    ),
    "whisper": Compared("Whisper-small's features", {"": paths.whisper_ours}, {"CTranslate2": peers.whisper_encoder}),
    "text": Compared(
        "mBERT's features",
        {"": paths.text_ours},
        {"sentence-transformers": peers.sentence_transformers, "ONNX Runtime": peers.onnx_runtime},
    ),
    "fusion-step": Compared(
        "A step of Attentive Fusion", {"": paths.fusion_step_ours}, {"padded, fp32": paths.fusion_step_usual}, False
    ),
    "finetune-step": Compared(
        "A step of Whisper-small + mBERT",
        {"": paths.finetune_step_ours},
        {"padded, fp32": paths.finetune_step_usual},
        False,
    ),
}
PATHS = (*COMPARED, "demo", "table", "cli", "scale", "quality")
# What each library reads to keep to AVX2. ONNX Runtime has no such setting, and keeps its advantage.
AVX2_ALONE = {
    "SPEECHTOX_PRECISION": "int8+fp32",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "CT2_FORCE_CPU_ISA": "AVX2",
}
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


@dataclass(frozen=True)
class Measured:
    seconds: float
    gigabytes: float
    what: str

    @property
    def time(self) -> str:
        return f"{self.seconds:,.2f}" if self.seconds < 100 else f"{self.seconds:,.0f}"


def measure(side: Side, setting: Setting, cache: str, variables: dict[str, str]) -> Measured:
    """In a new process with those variables. Each `cache` name starts empty."""
    with mock.patch.dict(os.environ, variables), ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        timing, together = pool.submit(_in_child, side, setting, cache), 0
        while not wait([timing], MEMORY_SAMPLE_SECONDS).done:
            together = max(together, _bytes_in_descendants())
        seconds, what, alone = timing.result()
    return Measured(seconds, max(alone, together) / 1e9, what)


def compared_rows(name: str, setting: Setting, mode: str, variables: dict[str, str]) -> list[list[Cell | str]]:
    path, rows = COMPARED[name], list[list[Cell | str]]()
    others = {other: measure(side, setting, f"{name}-{mode}", variables) for other, side in path.others.items()}
    for remark, side in path.ours.items():
        ours = measure(side, setting, f"{name}-{mode}", variables)
        for other, theirs in others.items():
            what = ours.what if ours.what == theirs.what else f"{ours.what} / {theirs.what}"
            ratio, memory = f"{theirs.seconds / ours.seconds:.1f}x", f"{ours.gigabytes:.1f} / {theirs.gigabytes:.1f}"
            rows.append([path.title + remark, mode, other, ratio, f"{ours.time} / {theirs.time}", memory, what])
    return rows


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


def _timed_alone(chosen: Sequence[str], modes: Modes) -> Iterator[Alone]:
    native = hardware.precision()
    for name, task in (("demo", "demo"), ("table", "telugu")):
        if name in chosen:  # the native mode comes last, and leaves its results for the commands
            for mode, variables in reversed(modes.items()):
                yield Alone(name, functools.partial(paths.table_of, task), mode, variables)
    if "scale" in chosen:
        for clips in SCALE_CLIPS:
            yield Alone(f"bench, {clips:,} clips", functools.partial(scale.bench_of, clips), native, {})
    if "quality" in chosen:
        for mode, variables in modes.items():
            yield Alone("with the shortcuts", functools.partial(quality.scores, False), mode, variables)
        yield Alone("the plain path", functools.partial(quality.scores, True), "fp32", quality.PLAIN)


def modes_here() -> Modes:
    """This hardware's precision and, if it is a processor with more than AVX2, that of an ordinary laptop."""
    modes: Modes = {hardware.precision(): {}}
    if hardware.is_quantised(hardware.precision()) and hardware.has_avx512():
        modes["int8+fp32, AVX2"] = AVX2_ALONE
    return modes


def run_suite(data: Path | None, out: Path, only: list[str] | None) -> None:
    report_together([str(unknown("path", name, PATHS)) for name in only or () if name not in PATHS])
    chosen = only or PATHS
    needs_peers = any(path.has_peers for name, path in COMPARED.items() if name in chosen)
    if needs_peers and not all(map(importlib.util.find_spec, peers.MODULES)):
        raise InputError("These paths are timed beside other libraries. Use `make speed`, or install speechtox[peers].")
    modes = modes_here()
    header = ["path", "arithmetic", "beside", "speed-up", "seconds, ours / theirs", "peak GB", "measured"]
    compared = Section(f"On {hardware.description()}, with {'real data' if data else 'the demo'}", header)
    alone = Section("Timed alone", ["path", "arithmetic", "seconds", "peak GB", "measured"])

    def add(section: Section, rows: list[list[Cell | str]]) -> None:
        """The file is written as we go, since the whole suite takes hours."""
        section.rows += rows
        write_atomic(out / "speed.md", render.markdown([each for each in (compared, alone) if each.rows]))

    with tempfile.TemporaryDirectory() as scratch:
        setting = Setting(data and data.absolute(), Path(scratch))
        if needs_peers:
            measure(peers.convert, setting, "conversion", {})
        if "predict" in chosen:
            measure(paths.train_english_flagship, setting, "training", {})
        for name in (name for name in COMPARED if name in chosen):
            for mode, variables in list(modes.items())[: None if COMPARED[name].has_peers else 1]:
                say(f"Timing {name} in {mode}")
                add(compared, compared_rows(name, setting, mode, variables))
        for path in _timed_alone(chosen, modes):
            say(f"Timing {path.name} in {path.mode}")
            found = measure(path.side, setting, f"{path.name}-{path.mode}", path.variables)
            add(alone, [[path.name, path.mode, found.time, f"{found.gigabytes:.1f}", found.what]])
        commands = _commands(setting, "table" in chosen) if "cli" in chosen else {}
        for name, arguments in commands.items():  # they follow on from the table's cache
            found = measure(functools.partial(_command, arguments), setting, f"table-{hardware.precision()}", {})
            add(alone, [[name, "", found.time, "", found.what]])
    render.show([section for section in (compared, alone) if section.rows])
