"""Training one system outside a benchmark: to keep it, or to hand its parts to your own Trainer."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from speechtox.api import saved
from speechtox.data.splits import Fit, fits, hold_out
from speechtox.data.task import load_task
from speechtox.engine.fit import context_for, training_clips
from speechtox.engine.tuning import fit_recipe, new_system
from speechtox.errors import InputError, unknown
from speechtox.recipe import find_recipe, require_profile
from speechtox.runtime import cache, distributed
from speechtox.runtime.files import digest
from speechtox.runtime.version import code_version


def train(
    task: str | Path,
    system: str,
    save: str | Path,
    data: str | Path | None = None,
    *,
    profile: str = "quick",
    seed: int = 0,
    language: str | None = None,
) -> Path:
    """Fit on the train split, choosing epochs and settings on dev or an inner split, and save to a new folder."""
    folder = Path(save).expanduser()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists and is not an empty folder. Save to a new one, or remove it.")
    find_recipe(system, profile)  # a mistyped name is reported before any audio is read
    loaded = load_task(task, data, language=language)
    recipe = find_recipe(system, profile, loaded.card.language)
    require_profile(recipe)
    fit = fits(loaded.clips, "official", seed)[0]
    clips = training_clips(loaded, recipe, fit)
    setup = recipe.system, recipe.tune, recipe.revisions(), recipe.outside_code(), loaded.fingerprint, code_version()
    workdir = cache.root() / "unfinished" / distributed.agreed(digest(folder.resolve(), setup, seed))
    fitted, settings = fit_recipe(recipe, *clips, context_for(loaded, recipe, seed, fit, workdir))
    if distributed.rank() == 0:
        saved.write(folder, fitted, recipe.with_settings(settings), loaded, seed)
        shutil.rmtree(workdir, ignore_errors=True)
    return folder


def lightning_parts(
    task: str | Path,
    system: str,
    data: str | Path | None = None,
    *,
    fit: str | None = None,
    profile: str = "quick",
    seed: int = 0,
) -> tuple[Any, Any]:
    """An untrained LightningModule and its DataModule. `fit` is `official`, `disjoint` or a fold, as `cv-grouped-0`."""
    from speechtox.systems.neural import Neural

    loaded = load_task(task, data)
    recipe = find_recipe(system, profile, loaded.card.language)
    known: dict[str, Fit] = {each.name: each for name in loaded.protocols for each in fits(loaded.clips, name, seed)}
    if (chosen := known.get(fit or next(iter(known)))) is None:
        raise unknown("fit", str(fit), known)
    train_clips, dev = training_clips(loaded, recipe, chosen)
    if not isinstance(neural := new_system(recipe), Neural):
        raise InputError(f"{recipe.name} is not a network, so Lightning has no part in it. Try mbert.")
    train_clips, dev = hold_out(train_clips, seed) if dev.empty else (train_clips, dev)
    test = loaded.rows(np.setdiff1d(chosen.predict, chosen.dev), recipe.needs_audio)
    module = neural.new_classifier(train_clips, context_for(loaded, recipe, seed, chosen, None))
    return module, neural.datamodule({"train": train_clips, "dev": dev, "test": test}, seed)
