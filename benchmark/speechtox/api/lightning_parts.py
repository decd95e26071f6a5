"""A task and a network as Lightning's users expect them, for a Trainer of their own."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from speechtox.batch import Shapes
from speechtox.data.card import find_card
from speechtox.data.splits import fits, hold_out
from speechtox.data.task import Task
from speechtox.engine import asking
from speechtox.engine.description import new_system
from speechtox.engine.fit import usable_clips
from speechtox.engine.transcripts import transcribed_task
from speechtox.errors import InputError, unknown
from speechtox.recipe import Recipe, find_recipe
from speechtox.runtime.specs import Spec, with_defaults
from speechtox.systems.datamodule import ClipsDataModule
from speechtox.systems.module import Classifier
from speechtox.systems.neural import Neural, class_counts


def _neural(recipe: Recipe) -> Neural:
    system = new_system(recipe)
    if not isinstance(system, Neural):
        raise InputError(f"{recipe.name} is not a network, so Lightning has no part in it. Try mbert.")
    return system


class Module(Classifier):
    """A recipe's network. Its arguments are plain values, so `Module.load_from_checkpoint(path)` needs no others."""

    def __init__(
        self, recipe: Spec, shapes: dict[str, Any], class_names: list[str], seed: int = 0, counts: Sequence[int] = ()
    ) -> None:
        system = _neural(Recipe("The checkpoint's recipe", "", recipe))
        audio, text, network = system.new_modules(Shapes(**shapes), None, seed)
        super().__init__(audio, text, network, system.optimisation, counts)
        self.save_hyperparameters(logger=False)  # they may hold local paths


class DataModule(ClipsDataModule):
    """One fit of a task, through a system's inputs.

    Args:
        system: A network's recipe. By default attentive-fusion, or cnn for a task with no recordings.
        fit: `official`, `disjoint`, or a fold such as `cv-grouped-0`. By default that of the first evaluation.
    """

    def __init__(
        self,
        task: str | Path = "demo",
        system: str | None = None,
        data: str | Path | None = None,
        *,
        fit: str | None = None,
        profile: str = "quick",
        seed: int = 0,
        language: str | None = None,
    ) -> None:
        super().__init__({}, None, None, batch_size=0, seed=seed)  # `setup` fills these in
        self.card = find_card(task).in_language(language)
        self.system_name, self.data, self.fit_name, self.profile = system, data, fit, profile
        if system:
            _neural(self.recipe)  # a mistake is reported before anything is downloaded

    @cached_property
    def task(self) -> Task:
        return transcribed_task(self.card, self.data)

    @cached_property
    def recipe(self) -> Recipe:
        name = self.system_name or ("attentive-fusion" if self.task.has_audio else "cnn")
        recipe = find_recipe(name, self.profile, self.card.language)
        return recipe.with_settings(recipe.candidates()[0])

    @property
    def class_names(self) -> list[str]:
        return self.task.classes

    def prepare_data(self) -> None:
        """Download, decode and encode into the cache, where every process's `setup` finds it."""
        system = _neural(self.recipe)
        system.prepare(pd.concat(self._clips(system).values()))

    def setup(self, stage: str | None = None) -> None:
        """Divide the clips, and learn what the inputs take from the training clips, such as a vocabulary."""
        if self.splits:
            return
        system = _neural(self.recipe)
        splits = self._clips(system)
        self.shapes = system.fit_inputs(splits["train"], len(self.class_names))
        self.splits, self.audio, self.text, self.batch_size = splits, system.audio, system.text, system.micro_batch_size

    def _clips(self, system: Neural) -> dict[str, pd.DataFrame]:
        known = {fit.name: fit for name in self.task.protocols for fit in fits(self.task.clips, name, self.seed)}
        name = self.fit_name or next(iter(known))
        if name not in known:
            raise unknown("fit", name, known)
        clips = usable_clips(self.task, known[name], system.listens)
        train, dev = hold_out(clips.train, self.seed) if clips.dev.empty else (clips.train, clips.dev)
        splits = {
            "train": train,
            "dev": dev,
            "test": clips.held_out.drop(clips.dev.index, errors="ignore").sort_index(),
        }
        return {split: asking.labelled(system, rows) for split, rows in splits.items()}

    def new_module(self) -> Module:
        """The system's network, untrained, for these clips."""
        self.setup()
        counts = class_counts(self.splits["train"], len(self.class_names))
        module = Module(with_defaults(self.recipe.system), asdict(self.shapes), self.class_names, self.seed, counts)
        for stage, source in ((module.audio, self.audio), (module.text, self.text)):
            if source:
                stage.load_state_dict(source.module(self.splits["train"]).state_dict())  # its training statistics
        return module


def lightning_parts(
    task: str | Path,
    system: str,
    data: str | Path | None = None,
    *,
    fit: str | None = None,
    profile: str = "quick",
    seed: int = 0,
) -> tuple[Module, DataModule]:
    """An untrained module and its DataModule, in one call."""
    datamodule = DataModule(task, system, data, fit=fit, profile=profile, seed=seed)
    return datamodule.new_module(), datamodule
