"""`train`: fit one system outside a benchmark, and keep it."""

import shutil
from pathlib import Path

import pandas as pd

from speechtox.api import saved
from speechtox.api.threshold import chosen_threshold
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
    max_false_positives: float | None = None,
) -> Path:
    """Choose epochs and settings on dev or an inner split, fit on train and dev together, and save to a new folder.

    With `max_false_positives`, the model gets a threshold that flags at most that share of harmless clips out of fold.
    """
    if max_false_positives is not None and not 0 <= max_false_positives < 1:
        raise InputError("--max-false-positives is a share of the harmless clips, such as 0.01.")
    folder = Path(save).expanduser()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists and is not an empty folder. Save to a new one, or remove it.")
    card = find_card(task).in_language(language)
    recipe = find_recipe(system, profile, card.language)
    recipe.require_profile()
    recipe.require_language(card.language)
    description, kind = describe(recipe), type(new_system(recipe))
    if description.trains and (kind.save is System.save or kind.load is System.load):
        raise InputError(f"{kind.__name__} needs `save` and `load` methods to be kept as a model. Add them.")
    loaded = transcribed_task(card, data)
    for note in loaded.notes:
        say(note)
    if max_false_positives is not None and (loaded.harmless is None or loaded.is_test_only):
        raise InputError("--max-false-positives needs training clips of a harmless class. A card can name it.")
    (fit,) = fits(loaded.clips, "official", seed)
    clips = usable_clips(loaded, fit, description.listens and not recipe.audio_optional, description.trains)
    identity = description.identity(description.revisions(), hardware.precision(), recipe.audio_optional)
    name = digest(folder.resolve(), identity, loaded.fingerprint, card.language, seed)
    workdir = cache.root() / "unfinished" / distributed.agreed(name)
    context = context_for(loaded, recipe, description.binary, seed, fit, workdir)
    fitted = fit_recipe(recipe, clips.train, clips.dev, context, learn_from_dev=True)
    chosen, threshold = recipe.with_settings(fitted.settings), None
    if max_false_positives is not None:
        labelled = pd.concat([clips.train, clips.dev])
        if list(context.class_names) != loaded.classes:  # it only tells harmful from harmless
            labelled["target"] = (labelled.target != loaded.harmless_index).astype(int)
        threshold = chosen_threshold(chosen, labelled, context, max_false_positives)
    if distributed.rank() == 0:
        saved.write(folder, fitted.system, chosen, loaded, seed, threshold)
        shutil.rmtree(workdir, ignore_errors=True)
    return folder
