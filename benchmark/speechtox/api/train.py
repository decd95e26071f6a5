"""`train`: fit one system outside a benchmark, and keep it."""

import shutil
from pathlib import Path

from speechtox.api import saved
from speechtox.data.card import find_card
from speechtox.data.splits import fits
from speechtox.engine.description import describe, new_system
from speechtox.engine.fit import context_for, usable_clips
from speechtox.engine.transcripts import transcribed_task
from speechtox.engine.tuning import fit_recipe
from speechtox.errors import InputError
from speechtox.recipe import find_recipe
from speechtox.runtime import cache, distributed, hardware
from speechtox.runtime.console import say
from speechtox.runtime.files import digest
from speechtox.systems.base import System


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
    """Choose epochs and settings on dev or an inner split, fit on train and dev together, and save to a new folder."""
    folder = Path(save).expanduser()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists and is not an empty folder. Save to a new one, or remove it.")
    card = find_card(task).in_language(language)
    recipe = find_recipe(system, profile, card.language)
    recipe.require_profile()
    description, kind = describe(recipe), type(new_system(recipe))
    if description.trains and (kind.save is System.save or kind.load is System.load):
        raise InputError(f"{kind.__name__} needs `save` and `load` methods to be kept as a model. Add them.")
    loaded = transcribed_task(card, data)
    for note in loaded.notes:
        say(note)
    (fit,) = fits(loaded.clips, "official", seed)
    clips = usable_clips(loaded, fit, description.listens and not recipe.audio_optional)
    identity = description.identity(description.revisions(), hardware.precision(), recipe.audio_optional)
    name = digest(folder.resolve(), identity, loaded.fingerprint, card.language, seed)
    workdir = cache.root() / "unfinished" / distributed.agreed(name)
    context = context_for(loaded, recipe, seed, fit, workdir)
    fitted = fit_recipe(recipe, clips.train, clips.dev, context, learn_from_dev=True)
    if distributed.rank() == 0:
        saved.write(folder, fitted.system, recipe.with_settings(fitted.settings), loaded, seed)
        shutil.rmtree(workdir, ignore_errors=True)
    return folder
