"""Fitting a recipe, with any settings under its `tune` key chosen on dev clips or an inner split."""

from dataclasses import replace
from typing import Any

import pandas as pd

from speechtox.data.splits import hold_out
from speechtox.errors import InputError
from speechtox.recipe import Recipe, build
from speechtox.systems.base import Context, System, dev_score


def new_system(recipe: Recipe, settings: dict[str, Any] | None = None) -> System:
    system = build(recipe.with_settings(recipe.candidates()[0] if settings is None else settings).system)
    if not isinstance(system, System):
        raise InputError(f"{recipe.name}: its class_path must name a System, such as speechtox.systems.neural.Neural.")
    return system


def fit_recipe(
    recipe: Recipe, train: pd.DataFrame, dev: pd.DataFrame, context: Context
) -> tuple[System, dict[str, Any]]:
    """The fitted system, and the settings that were chosen."""

    def fitted(number: int, settings: dict[str, Any], train: pd.DataFrame, dev: pd.DataFrame) -> System:
        system = new_system(recipe, settings)
        system.fit(train, dev, replace(context, workdir=context.workdir and context.workdir / str(number)))
        return system

    candidates, stops_early = recipe.candidates(), new_system(recipe).stops_early
    if len(candidates) == 1 and not stops_early:
        return fitted(0, candidates[0], train, dev), candidates[0]
    inner_train, inner_dev = hold_out(train, context.seed) if dev.empty else (train, dev)
    systems = (
        (fitted(number, settings, inner_train, inner_dev), settings) for number, settings in enumerate(candidates)
    )
    best, chosen = max(systems, key=lambda pair: dev_score(pair[0].predict(inner_dev), inner_dev.target.to_numpy()))
    if dev.empty and not stops_early:  # the held-out clips have done their job, and can be learned from
        best = fitted(0, chosen, train, dev)
    return best, chosen
