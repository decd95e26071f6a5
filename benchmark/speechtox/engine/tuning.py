"""Fitting a recipe, with any settings under its `tune` key chosen on dev clips or an inner split."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from speechtox.data.splits import hold_out
from speechtox.engine import asking
from speechtox.engine.description import new_system
from speechtox.recipe import Recipe
from speechtox.results import metrics
from speechtox.systems.base import Context, System, log_likelihood


@dataclass(frozen=True)
class Fitted:
    system: System
    settings: dict[str, Any]  # the chosen `tune` values


class DevScore(NamedTuple):
    """Higher is better, and the likelihood breaks ties."""

    macro_f1: float
    log_likelihood: float


def fit_recipe(recipe: Recipe, train: pd.DataFrame, dev: pd.DataFrame, context: Context) -> Fitted:
    def fitted(number: int, settings: dict[str, Any], train: pd.DataFrame, dev: pd.DataFrame) -> Fitted:
        system = new_system(recipe, settings)
        own_context = replace(context, workdir=context.workdir and context.workdir / str(number))
        system.start(own_context)
        if system.trains:
            system.fit(asking.labelled(system, train), asking.labelled(system, dev), own_context)
        return Fitted(system, settings)

    candidates, stops_early = recipe.candidates(), new_system(recipe).stops_early
    if len(candidates) == 1 and not stops_early:
        return fitted(0, candidates[0], train, dev)
    inner_train, inner_dev = hold_out(train, context.seed) if dev.empty else (train, dev)
    trials = (fitted(number, settings, inner_train, inner_dev) for number, settings in enumerate(candidates))
    best = max(trials, key=lambda trial: _dev_score(trial.system, inner_dev, context.classes))
    if dev.empty and not stops_early:  # the held-out clips have done their job, and can be learned from
        return fitted(0, best.settings, train, dev)
    return best


def _dev_score(system: System, dev: pd.DataFrame, classes: int) -> DevScore:
    probabilities, targets = asking.probabilities(system, dev, classes), dev.target.to_numpy()
    counts = metrics.confusion(targets, probabilities.argmax(1), classes)
    return DevScore(float(metrics.macro_f1(counts)), log_likelihood(probabilities, targets))
