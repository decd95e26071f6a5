"""One system, one seed: fit it on each fold of a protocol, and predict the held-out clips."""

import json
import shutil
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from speechtox import cache, distributed
from speechtox.data.recordings import Recordings
from speechtox.data.splits import Fit, fits
from speechtox.data.task import AUDIO_COLUMNS, Task
from speechtox.errors import UnavailableError, some
from speechtox.recipe import Recipe
from speechtox.systems.base import Context, System
from speechtox.systems.tuning import fit_recipe, new_system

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


def run_protocol(
    task: Task, recipe: Recipe, seed: int, protocol: str, workdir: Path, with_cost: bool
) -> list[dict[str, Any]]:
    """A result per fit. Each is kept in `workdir`, so that an interrupted run goes on from the next."""
    results: list[dict[str, Any]] = []
    for fit in fits(task.clips, protocol, seed):
        train, dev = training_clips(task, recipe, fit)
        held_out = task.rows(fit.predict, recipe.needs_audio)
        if held_out.empty:
            continue
        kept = workdir / f"{fit.name}.json"
        if (result := distributed.agreed(json.loads(cache.read_checked(kept) or "null"))) is None:
            new_system(recipe).prepare(pd.concat([train, dev, held_out]))
            started = time.perf_counter()
            system, settings = fit_recipe(recipe, train, dev, context_for(task, recipe, seed, fit, workdir / fit.name))
            result = {
                "name": fit.name,
                "train_clips": len(train),
                "train_seconds": time.perf_counter() - started,
                "settings": settings,
                "history": system.history(),
                "ids": task.clips.id[held_out.index].tolist(),
                "probabilities": system.predict(held_out).astype(float).round(DECIMALS).tolist(),
                "shuffled": _shuffled_predictions(system, recipe, held_out, seed),
                "diagnostics": system.diagnostics(held_out),
            }
            if not np.isfinite(result["probabilities"]).all():
                raise FloatingPointError("some predicted probabilities are not finite")
            if with_cost and not results:
                result["cost"] = _cost(system, held_out, recipe.uses("audio"))
            if distributed.rank() == 0:
                cache.write_checked(kept, json.dumps(result).encode())
                shutil.rmtree(workdir / fit.name, ignore_errors=True)
        results.append(result)
    return results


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
