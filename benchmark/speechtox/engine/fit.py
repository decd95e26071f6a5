"""One system, one seed, one fold: fit it, and predict the held-out clips."""

import json
import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from speechtox.data.audio.recordings import Recordings, note_origins
from speechtox.data.conditions import SHUFFLES, Means
from speechtox.data.splits import Fit
from speechtox.data.task import BINARY_CLASSES, Task
from speechtox.engine import asking
from speechtox.engine.description import new_system
from speechtox.engine.tuning import fit_recipe
from speechtox.errors import UnavailableError, some
from speechtox.recipe import Recipe
from speechtox.results.records import Cost, FitResult, Probe
from speechtox.runtime import cache, distributed
from speechtox.runtime.files import without_folders
from speechtox.systems.base import Context, System

DECIMALS = 6
TIMED_CLIPS = 24


@dataclass(frozen=True)
class FitClips:
    train: pd.DataFrame
    dev: pd.DataFrame
    held_out: pd.DataFrame


@dataclass(frozen=True)
class ProbeClips:
    """A question's clips."""

    asked: str
    clips: pd.DataFrame
    held_out_only: bool
    note: str


def usable_clips(task: Task, fit: Fit, needs_audio: bool, trains: bool = True) -> FitClips:
    if needs_audio and not task.has_audio:
        raise UnavailableError(task.no_audio)
    if trains and task.is_test_only:
        raise UnavailableError(task.no_training)
    clips = FitClips(*(task.rows(rows, needs_audio) for rows in (fit.train, fit.dev, fit.predict)))
    absent = [name for target, name in enumerate(task.classes) if not (clips.train.target == target).any()]
    if absent and trains:
        kind = "training clip with a recording" if needs_audio else "training clip"
        raise UnavailableError(f"{fit.name} has no {kind} of class {some(absent)}")
    return clips


def classes_for(task: Task, binary: bool) -> tuple[list[str], int | None]:
    """The classes that a system answers with, and the harmless one's place among them."""
    if binary and task.harmless is None:
        raise UnavailableError(
            "it tells harmful from harmless, and the task has no harmless class; a card can name one"
        )
    return (BINARY_CLASSES, 0) if binary and len(task.classes) > 2 else (task.classes, task.harmless_index)


def context_for(task: Task, recipe: Recipe, binary: bool, seed: int, fit: Fit, workdir: Path | None) -> Context:
    classes, harmless = classes_for(task, binary)
    return Context(
        class_names=tuple(classes),
        harmless=harmless,
        seed=seed,
        language=task.card.language,
        title=f"{recipe.name}, {fit.name}",
        workdir=workdir,
        curve=fit.name,
        estimate_time=recipe.profile == "paper",
    )


@dataclass
class FitJob:
    """Its result is kept in `kept`, where an interrupted run, or another process, finds it."""

    name: str
    recipe: Recipe
    clips: FitClips
    context: Context
    kept: Path
    probes: dict[str, ProbeClips] = field(default_factory=dict)

    def prepare(self) -> None:
        clips = pd.concat([self.clips.train, self.clips.dev, self.clips.held_out]).sort_values("place")
        note_origins(clips)
        system = new_system(self.recipe)
        system.start(self.context)
        for each in (clips, *(probe.clips for probe in self.probes.values())):
            system.prepare(asking.unlabelled(system, each))

    def result(self, with_cost: bool = False) -> FitResult:
        stored = distributed.agreed(cache.read_checked(self.kept))
        if stored is not None:
            return FitResult(**json.loads(stored))
        result = self._computed(with_cost)
        if distributed.rank() == 0:
            cache.write_checked(self.kept, json.dumps(result.model_dump()).encode())
            if self.context.workdir:
                shutil.rmtree(self.context.workdir, ignore_errors=True)
        return result

    def _computed(self, with_cost: bool) -> FitResult:
        self.prepare()
        started = time.perf_counter()
        fitted = fit_recipe(self.recipe, self.clips.train, self.clips.dev, self.context)
        train_seconds = time.perf_counter() - started
        system, held_out, context = fitted.system, self.clips.held_out, self.context
        in_table_order = np.argsort(held_out.index.to_numpy())
        probabilities = asking.probabilities(system, held_out, context)[in_table_order]
        shuffles = {}
        for name, shuffle in SHUFFLES.items():
            if shuffle.suits(system.listens and (held_out.recording != "").any(), system.reads):
                changed = shuffle.change(held_out[asking.CONTENT], Means(context.seed))
                shuffles[name] = asking.probabilities(system, changed, context).argmax(1)[in_table_order].tolist()
        return FitResult(
            name=self.name,
            train_clips=fitted.train_clips,
            train_seconds=train_seconds,
            trained_weights=system.trained_weights(),
            settings=without_folders(fitted.settings),
            trials=fitted.trials,
            history=fitted.history,
            refit_history=fitted.refit_history,
            ids=held_out.id.iloc[in_table_order].tolist(),
            probabilities=_as_stored(probabilities),
            conditions=shuffles,
            probes={name: self._answered(system, probe) for name, probe in self.probes.items()},
            diagnostics=system.diagnostics(asking.unlabelled(system, held_out)) if len(held_out) else {},
            cost=_cost(system, held_out, context) if with_cost and len(held_out) else None,
        )

    def _answered(self, system: System, probe: ProbeClips) -> Probe:
        clips = probe.clips[probe.clips.id.isin(self.clips.held_out.id)] if probe.held_out_only else probe.clips
        probabilities = _as_stored(asking.probabilities(system, clips, self.context))
        return Probe(asked=probe.asked, ids=clips.id.tolist(), probabilities=probabilities, note=probe.note)


def _as_stored(probabilities: np.ndarray) -> list[list[float]]:
    return probabilities.astype(float).round(DECIMALS).tolist()


def _cost(system: System, clips: pd.DataFrame, context: Context) -> Cost:
    """Parameters, and clips a second from the files to labels with the model loaded and no cache."""
    sample = clips.iloc[np.unique(np.linspace(0, len(clips) - 1, TIMED_CLIPS).astype(int))]
    parameters = system.parameters()  # which also loads any frozen encoders
    stored = Recordings()
    for timed in (sample[:1], sample):  # the first warms up
        with cache.bypassed():
            recordings = Recordings()
            if system.listens:
                for recording in timed.recording[(timed.audio == "") & (timed.recording != "")]:
                    recordings.remember(stored.waveform(recording))  # synthetic speech has no file to decode
            started = time.perf_counter()
            if system.listens:
                recordings.attach(timed, clamp=True)
            asking.probabilities(system, timed, context)
    return Cost(parameters=int(parameters), clips_per_second=len(sample) / (time.perf_counter() - started))
