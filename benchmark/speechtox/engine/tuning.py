"""Fitting a recipe: its `tune` settings and its epochs are chosen on dev clips, then it learns from every clip."""

from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from speechtox.data.splits import hold_out
from speechtox.engine import asking
from speechtox.engine.description import new_system
from speechtox.recipe import Recipe
from speechtox.results import metrics
from speechtox.results.records import Trial
from speechtox.runtime.files import without_folders
from speechtox.systems.base import Context, System, log_likelihood


@dataclass(frozen=True)
class Fitted:
    system: System
    settings: dict[str, Any]  # the chosen `tune` values
    train_clips: int  # that it learned from
    history: list[dict[str, Any]]  # with dev scores, if it or the trial that it repeats had dev clips
    trials: list[Trial] = field(default_factory=list)
    refit_history: list[dict[str, Any]] = field(default_factory=list)


def fit_recipe(
    recipe: Recipe, train: pd.DataFrame, dev: pd.DataFrame, context: Context, learn_from_dev: bool = False
) -> Fitted:
    """With no `dev` clips, trials hold some out of `train`, and the last fit gets them back."""
    everything = pd.concat([train, dev]) if learn_from_dev else train
    needs_refit = dev.empty or learn_from_dev
    candidates = recipe.candidates()
    if len(candidates) == 1 and not new_system(recipe).stops_early:
        return _fit(recipe, candidates[0], everything, dev[:0] if needs_refit else dev, _within(context, "only"))
    if dev.empty:
        train, dev = hold_out(train, context.seed)
    best = _best_trial(recipe, train, dev, context)
    epochs = best.system.best_epoch()
    if not needs_refit or (best.system.stops_early and epochs is None):
        return best
    refitted = _fit(recipe, best.settings, everything, dev[:0], replace(_within(context, "refit"), epochs=epochs))
    return replace(refitted, history=best.history, trials=best.trials, refit_history=refitted.history)


def _best_trial(recipe: Recipe, train: pd.DataFrame, dev: pd.DataFrame, context: Context) -> Fitted:
    trials: list[Trial] = []
    for number, settings in enumerate(recipe.candidates()):
        fitted = _fit(recipe, settings, train, dev, _within(context, f"trial-{number}"))
        trials.append(_scored(fitted, dev, context))
        if max(trials, key=lambda trial: (trial.dev_macro_f1, -trial.dev_loss)) is trials[-1]:
            best = fitted
    return replace(best, trials=trials)


def _within(context: Context, name: str) -> Context:
    return replace(context, workdir=context.workdir and context.workdir / name, curve=curve_name(context.curve, name))


def curve_name(fit: str, stage: str) -> str:
    """A fit's first training goes by the fit's own name."""
    return fit if stage in ("only", "trial-0") else f"{fit} {stage}"


def _fit(recipe: Recipe, settings: dict[str, Any], train: pd.DataFrame, dev: pd.DataFrame, context: Context) -> Fitted:
    system = new_system(recipe, settings)
    system.start(context)
    if system.trains:
        system.fit(asking.labelled(system, train), asking.labelled(system, dev), context)
    return Fitted(system, settings, len(train) if system.trains else 0, system.history())


def _scored(fitted: Fitted, dev: pd.DataFrame, context: Context) -> Trial:
    probabilities, targets = asking.probabilities(fitted.system, dev, context), dev.target.to_numpy()
    counts = metrics.confusion(targets, probabilities.argmax(1), context.classes)
    return Trial(
        settings=without_folders(fitted.settings),
        train_clips=fitted.train_clips,
        dev_clips=len(dev),
        dev_macro_f1=float(metrics.macro_f1(counts)),
        dev_loss=-log_likelihood(probabilities, targets),
        best_epoch=fitted.system.best_epoch(),
        history=fitted.history,
    )
