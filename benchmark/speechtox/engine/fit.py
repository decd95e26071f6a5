"""One system, one seed, one fold: fit it, and predict the held-out clips."""

import json
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from speechtox.data.audio.recordings import Recordings
from speechtox.data.splits import Fit
from speechtox.data.task import AUDIO_COLUMNS, Task
from speechtox.engine.tuning import fit_recipe, new_system
from speechtox.errors import UnavailableError, some
from speechtox.recipe import Recipe
from speechtox.runtime import cache, distributed
from speechtox.systems.base import Context, System

DECIMALS = 6
TIMED_CLIPS = 24
SHUFFLED_COLUMNS = {"audio": AUDIO_COLUMNS, "text": ["text", "sentence"]}


def training_clips(task: Task, recipe: Recipe, fit: Fit) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The train and dev clips that the recipe can use."""
    if recipe.needs_audio and not task.has_audio:
        raise UnavailableError(task.no_audio)
    train, dev = (task.rows(rows, recipe.needs_audio) for rows in (fit.train, fit.dev))
    if absent := [name for target, name in enumerate(task.classes) if not (train.target == target).any()]:
        having = " with a recording" * recipe.needs_audio
        raise UnavailableError(f"{fit.name} has no training clip{having} of class {some(absent)}")
    return train, dev


def context_for(task: Task, recipe: Recipe, seed: int, fit: Fit, workdir: Path | None) -> Context:
    title = f"{recipe.name}, {fit.name}"
    return Context(len(task.classes), seed, task.card.language, title, workdir, recipe.profile == "paper")


@dataclass
class FitJob:
    """Its result is kept in `workdir`, where an interrupted run, or another process, finds it."""

    task: Task
    recipe: Recipe
    seed: int
    fit: Fit
    workdir: Path

    @property
    def held_out(self) -> pd.DataFrame:
        return self.task.rows(self.fit.predict, self.recipe.needs_audio)

    @property
    def kept(self) -> Path:
        return self.workdir / f"{self.fit.name}.json"

    def prepare(self) -> None:
        clips = pd.concat([*training_clips(self.task, self.recipe, self.fit), self.held_out])
        new_system(self.recipe).prepare(clips)

    def result(self, with_cost: bool = False) -> dict[str, Any]:
        if (result := distributed.agreed(json.loads(cache.read_checked(self.kept) or "null"))) is None:
            result = self._computed(with_cost)
            if distributed.rank() == 0:
                cache.write_checked(self.kept, json.dumps(result).encode())
                shutil.rmtree(self.workdir / self.fit.name, ignore_errors=True)
        return result

    def _computed(self, with_cost: bool) -> dict[str, Any]:
        task, recipe, fit, held_out = self.task, self.recipe, self.fit, self.held_out
        train, dev = training_clips(task, recipe, fit)
        self.prepare()
        context, started = context_for(task, recipe, self.seed, fit, self.workdir / fit.name), time.perf_counter()
        system, settings = fit_recipe(recipe, train, dev, context)
        result = {
            "name": fit.name,
            "train_clips": len(train),
            "train_seconds": time.perf_counter() - started,
            "trained_weights": system.trained_weights(),
            "settings": settings,
            "history": system.history(),
            "ids": task.clips.id[held_out.index].tolist(),
            "probabilities": system.predict(held_out).astype(float).round(DECIMALS).tolist(),
            "shuffled": _shuffled_predictions(system, recipe, held_out, self.seed),
            "diagnostics": system.diagnostics(held_out),
        }
        if not np.isfinite(result["probabilities"]).all():
            raise FloatingPointError("some predicted probabilities are not finite")
        return result | ({"cost": _cost(system, held_out, recipe.uses("audio"))} if with_cost else {})


def _shuffled_predictions(system: System, recipe: Recipe, clips: pd.DataFrame, seed: int) -> dict[str, list[int]]:
    """For a bimodal system, its labels when each clip gets another clip's recording, or transcript."""
    recorded = np.flatnonzero(clips.recording != "")
    if not (recipe.uses("audio") and recipe.uses("text") and len(recorded)):
        return {}
    donors = np.arange(len(clips))
    donors[recorded] = np.random.default_rng(seed).permutation(recorded)
    return {
        modality: system.predict(clips.assign(**{c: clips[c].to_numpy()[donors] for c in columns})).argmax(1).tolist()
        for modality, columns in SHUFFLED_COLUMNS.items()
    }


def _cost(system: System, clips: pd.DataFrame, listens: bool) -> dict[str, float]:
    """Parameters, and clips a second from the files to labels with the model loaded and no cache."""
    sample = clips.iloc[np.unique(np.linspace(0, len(clips) - 1, TIMED_CLIPS).astype(int))]
    parameters = system.parameters()  # which also loads any frozen encoders
    stored = Recordings()
    for timed in (sample[:1], sample):  # the first warms up
        with cache.bypassed():
            recordings = Recordings()
            if listens:
                for clip in timed[(timed.audio == "") & (timed.recording != "")].itertuples():
                    recordings.remember(stored.waveform(clip))  # synthetic speech has no file to decode
            started = time.perf_counter()
            if listens:
                recordings.attach(timed, clamp=True)
            system.predict(timed)
    return {"parameters": int(parameters), "clips_per_second": len(sample) / (time.perf_counter() - started)}
