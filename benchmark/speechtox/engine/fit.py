"""One system, one seed, one fold: fit it, and predict the held-out clips."""

import json
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from speechtox.data.audio.recordings import Recordings, note_origins
from speechtox.data.conditions import CONDITIONS
from speechtox.data.splits import Fit
from speechtox.data.task import Task
from speechtox.engine import asking
from speechtox.engine.description import new_system
from speechtox.engine.tuning import fit_recipe
from speechtox.errors import UnavailableError, some
from speechtox.recipe import Recipe
from speechtox.results.records import Cost, FitResult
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


def usable_clips(task: Task, fit: Fit, needs_audio: bool) -> FitClips:
    if needs_audio and not task.has_audio:
        raise UnavailableError(task.no_audio)
    clips = FitClips(*(task.rows(rows, needs_audio) for rows in (fit.train, fit.dev, fit.predict)))
    absent = [name for target, name in enumerate(task.classes) if not (clips.train.target == target).any()]
    if absent:
        kind = "training clip with a recording" if needs_audio else "training clip"
        raise UnavailableError(f"{fit.name} has no {kind} of class {some(absent)}")
    return clips


def context_for(task: Task, recipe: Recipe, seed: int, fit: Fit, workdir: Path | None) -> Context:
    return Context(
        class_names=tuple(task.classes),
        harmless=task.harmless_index,
        seed=seed,
        language=task.card.language,
        title=f"{recipe.name}, {fit.name}",
        workdir=workdir,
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

    def prepare(self) -> None:
        clips = pd.concat([self.clips.train, self.clips.dev, self.clips.held_out]).sort_values("place")
        note_origins(clips)
        system = new_system(self.recipe)
        system.start(self.context)
        system.prepare(asking.unlabelled(system, clips))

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
        system, held_out, classes = fitted.system, self.clips.held_out, self.context.classes
        in_table_order = np.argsort(held_out.index.to_numpy())
        probabilities = asking.probabilities(system, held_out, classes)[in_table_order]
        conditions = {}
        for name, condition in CONDITIONS.items():
            if condition.suits(system.listens and (held_out.recording != "").any(), system.reads):
                changed = condition.change(held_out[asking.CONTENT], self.context.seed)
                conditions[name] = asking.probabilities(system, changed, classes).argmax(1)[in_table_order].tolist()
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
            probabilities=probabilities.astype(float).round(DECIMALS).tolist(),
            conditions=conditions,
            diagnostics=system.diagnostics(asking.unlabelled(system, held_out)),
            cost=_cost(system, held_out, classes) if with_cost else None,
        )


def _cost(system: System, clips: pd.DataFrame, classes: int) -> Cost:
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
            asking.probabilities(system, timed, classes)
    return Cost(parameters=int(parameters), clips_per_second=len(sample) / (time.perf_counter() - started))
