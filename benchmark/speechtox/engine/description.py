"""What a recipe's system is and does, found by building it, and the identity that follows."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel

from speechtox.data import splits
from speechtox.data.audio import decoding
from speechtox.errors import InputError, UnavailableError
from speechtox.recipe import Recipe
from speechtox.runtime import cache, hardware, identity
from speechtox.runtime.files import digest, source_digest, without_folders
from speechtox.runtime.hub import resolve
from speechtox.runtime.specs import Built, build, is_builtin, levels
from speechtox.systems.base import System

FIT_VERSION = 2  # of asking.py, tuning.py, fit.py and data/conditions.py: raise it when a fit would give other numbers


class Description(BaseModel):
    listens: bool
    reads: bool
    trains: bool
    binary: bool
    follows_precision: bool
    has_frozen_model: bool
    checkpoints: list[str]
    versions: dict[str, int]  # of all its parts
    parts: list[Any]  # the identity of its system under each choice of `tune` values
    failure: str = ""  # a row's status, if the system could not even be built

    @classmethod
    def of_failure(cls, status: str) -> Description:
        unknown = dict.fromkeys(
            ("listens", "reads", "trains", "binary", "follows_precision", "has_frozen_model"), False
        )
        return cls.model_validate(unknown | {"checkpoints": [], "versions": {}, "parts": [], "failure": status})

    def revisions(self, stored: Mapping[str, str] | None = None) -> dict[str, str]:
        """By checkpoint. Raises UnavailableError, unless a record's revisions are given to stand in for the hub."""
        found = {}
        for checkpoint in self.checkpoints:
            try:
                found[checkpoint] = resolve(checkpoint, download=stored is None).revision
            except UnavailableError:
                if stored is None:
                    raise
                found[checkpoint] = checkpoint.partition("@")[2] or stored.get(stored_name(checkpoint), "")
        return found

    def run_versions(self) -> dict[str, int]:
        """Its parts' versions, and those of the steps around them."""
        return self.versions | engine_versions(self.listens)

    def arithmetic(self, precision: str) -> str | None:
        """As much of the precision as its numbers depend on."""
        if self.has_frozen_model:
            return precision
        return hardware.floats(precision) if self.follows_precision else None

    def identity(self, revisions: Mapping[str, str], precision: str, audio_optional: bool) -> str:
        """A checkpoint counts by its content, and the precision only if a part computes in it."""
        parts = json.loads(json.dumps(self.parts))
        for arguments in levels(parts, "checkpoint"):
            arguments["checkpoint"] = revisions.get(arguments["checkpoint"], arguments["checkpoint"])
        arithmetic = self.arithmetic(precision)
        return digest(parts, sorted(revisions.values()), self.run_versions(), arithmetic, audio_optional)[:16]


def engine_versions(listens: bool) -> dict[str, int]:
    versions = {"fit": FIT_VERSION, "splits": splits.VERSION}
    return versions | {"decoding": decoding.VERSION} if listens else versions


def stored_name(checkpoint: str) -> str:
    """Its key in a record's `revisions`."""
    return without_folders(checkpoint.partition("@")[0])


def describe(recipe: Recipe) -> Description:
    """Raises InputError for a wrong key, type or value, under any of the `tune` values."""
    specs = [recipe.with_settings(settings).system for settings in recipe.candidates()]
    if not all(is_builtin(str(level["class_path"])) for level in levels(specs, "class_path")):
        return build_description(recipe)
    key = [specs, source_digest("**/*.py"), version("scikit-learn")]
    return Description(**cache.remembered("descriptions", key, lambda: build_description(recipe).model_dump()))


def build_description(recipe: Recipe) -> Description:
    with identity.constructed() as components:
        built = [_built(recipe, settings) for settings in recipe.candidates()]
    parts, system = [each.identity for each in built], built[0].value
    versions: dict[str, int] = {}
    for component in components:
        versions |= identity.versions(type(component))
    for part in levels(parts, "class"):  # networks and estimators are no Components
        versions |= part["versions"]
    return Description(
        listens=system.listens,
        reads=system.reads,
        trains=system.trains,
        binary=system.binary,
        follows_precision=any(component.follows_precision for component in components),
        has_frozen_model=any(each.LOADS_CHECKPOINT and each.follows_precision for each in components),
        checkpoints=sorted({str(getattr(each, "checkpoint", "")) for each in components if each.LOADS_CHECKPOINT}),
        versions=dict(sorted(versions.items())),
        parts=parts,
    )


def _built(recipe: Recipe, settings: dict[str, Any]) -> Built:
    try:
        built = build(recipe.with_settings(settings).system)
    except UnavailableError:
        raise
    except InputError as error:
        raise InputError(f"{recipe.name}: {error}") from None
    if not isinstance(built.value, System):
        raise InputError(f"{recipe.name}: its class_path must name a System, such as speechtox.systems.neural.Neural.")
    return built


def new_system(recipe: Recipe, settings: dict[str, Any] | None = None) -> System:
    """With these `tune` values, or else the first of each."""
    return _built(recipe, recipe.candidates()[0] if settings is None else settings).value
