"""A threshold that holds the false positives to a rate, chosen on predictions out of fold."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from speechtox.data.splits import FOLDS, folds
from speechtox.engine import asking
from speechtox.engine.tuning import fit_recipe
from speechtox.errors import InputError
from speechtox.recipe import Recipe
from speechtox.runtime.console import say
from speechtox.systems.base import Context


def labels_of(probabilities: np.ndarray, harmless: int | None, threshold: float | None) -> np.ndarray:
    """Above the threshold, the likeliest of the harmful classes."""
    if threshold is None or harmless is None:
        return probabilities.argmax(1)
    harmful = np.where(np.arange(probabilities.shape[1]) == harmless, -1, probabilities).argmax(1)
    return np.where(1 - probabilities[:, harmless] > threshold, harmful, harmless)


def lowest_threshold(harmless_scores: np.ndarray, rate: float) -> float:
    """That at most this share of the scores is above."""
    allowed = min(math.floor(rate * len(harmless_scores) + 1e-9), len(harmless_scores) - 1)
    return float(np.sort(harmless_scores)[::-1][allowed])


def chosen_threshold(recipe: Recipe, clips: pd.DataFrame, context: Context, rate: float) -> float:
    """Says what it costs."""
    probabilities = _out_of_fold(recipe, clips, context)
    is_harmless = clips.target.to_numpy() == context.harmless
    threshold = lowest_threshold(1 - probabilities[is_harmless, context.harmless], rate)
    now, usual = (labels_of(probabilities, context.harmless, each) != context.harmless for each in (threshold, None))
    say(
        f"Threshold {threshold:.4f}. Out of fold it flags {now[is_harmless].mean():.1%} of {is_harmless.sum()} "
        f"harmless clips, with a recall of {now[~is_harmless].mean():.1%}. Without it: "
        f"{usual[is_harmless].mean():.1%}, with a recall of {usual[~is_harmless].mean():.1%}."
    )
    if rate * is_harmless.sum() < 1:
        say(f"{is_harmless.sum()} harmless clips are too few to vouch for a rate of {rate:g}. Expect a higher one.")
    return threshold


def _out_of_fold(recipe: Recipe, clips: pd.DataFrame, context: Context) -> np.ndarray:
    fold = folds(clips.target.to_numpy(), clips.cluster.to_numpy(), context.seed)
    probabilities = np.zeros((len(clips), context.classes))
    for number in np.unique(fold):
        train, name = clips[fold != number], f"threshold-{number}"
        if train.target.nunique() < clips.target.nunique():
            raise InputError(f"A threshold takes {FOLDS} folds, and a class has too few clips for them. Add some.")
        within = replace(context, title=f"{recipe.name}, {name}", workdir=context.workdir and context.workdir / name)
        system = fit_recipe(recipe, train, train[:0], within).system
        probabilities[fold == number] = asking.probabilities(system, clips[fold == number], context)
    return probabilities
