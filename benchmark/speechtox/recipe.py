"""Recipes: YAML files that name a system's class, inputs and settings. Reading one imports nothing heavy."""

import copy
import functools
import importlib
import inspect
import itertools
import runpy
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from speechtox.errors import InputError, UnavailableError, unknown
from speechtox.runtime.files import digest
from speechtox.runtime.hub import resolve
from speechtox.runtime.yamlfile import parse_yaml, read_mapping

RECIPES = Path(__file__).parent / "recipes"
PROFILES = ("quick", "paper")
FILE_KEYS = ("extends", "languages", "profiles", "class_path", "init_args")
RECIPE_KEYS = ("description", "tune", "only", "control", "audio_optional", "compare_with")
# Checkpoints that were trained on toxicity labels from outside these tasks. Their rows are marked.
OUTSIDE_LABELS = ("toxic", "abusive", "hate")

Spec = dict[str, Any]  # {"class_path": ..., "init_args": {...}}


@dataclass(frozen=True)
class Recipe:
    name: str
    profile: str
    system: Spec
    description: str = ""
    tune: dict[str, list[Any]] = field(default_factory=dict)  # setting: the values to choose from on dev data
    only: str | None = None  # the one profile that it has
    control: bool = False  # a check on the data, not a contender
    audio_optional: bool = False
    compare_with: str | None = None  # a system that it is meant to improve on, for a planned paired test

    def uses(self, modality: str) -> bool:
        return self.system.get("init_args", {}).get(modality) is not None

    @property
    def needs_audio(self) -> bool:
        return self.uses("audio") and not self.audio_optional

    def with_settings(self, settings: dict[str, Any]) -> "Recipe":
        """Settings have dotted names, without the `init_args` levels: `text.checkpoint`."""
        system = copy.deepcopy(self.system)
        for name, value in settings.items():
            *parents, last = name.split(".")
            level = system.setdefault("init_args", {})
            for parent in parents:
                if parent == "optimisation":
                    level.setdefault(parent, {})
                if not isinstance(level.get(parent), dict):
                    raise unknown(f"setting of {self.name}:", parent, level)
                level = level[parent].setdefault("init_args", {}) if "class_path" in level[parent] else level[parent]
            level[last] = value
        return replace(self, system=system, tune={k: v for k, v in self.tune.items() if k not in settings})

    def candidates(self) -> list[dict[str, Any]]:
        return [dict(zip(self.tune, values, strict=True)) for values in itertools.product(*self.tune.values())]

    def revisions(self) -> dict[str, str]:
        """Raises UnavailableError if a checkpoint cannot be had."""
        specs = [self.with_settings(settings).system for settings in self.candidates()]
        return {level["checkpoint"]: resolve(level["checkpoint"]).revision for level in levels(specs, "checkpoint")}

    def outside_code(self) -> list[str]:
        """Digests of the users' own modules that it names."""
        paths = [level["class_path"] for level in levels(self.system, "class_path")]
        return [digest(_source_file(path).read_bytes()) for path in paths if not is_builtin(path)]


def levels(spec: Any, key: str) -> Iterator[dict[str, Any]]:
    """Every mapping within `spec` that has a string under `key`."""
    if isinstance(spec, dict) and isinstance(spec.get(key), str):
        yield spec
    for child in spec.values() if isinstance(spec, dict) else spec if isinstance(spec, list) else ():
        yield from levels(child, key)


def builtin_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(RECIPES.glob("*.yaml"))}


def find_recipe(system: str, profile: str = "quick", language: str | None = None) -> Recipe:
    """`system` is a built-in name or a YAML file, then any overrides: `mbert:text.checkpoint=xlm-roberta-base`."""
    if profile not in PROFILES:
        raise unknown("profile", profile, PROFILES)
    source, *overrides = system.strip().split(":")
    path = _recipe_path(source, Path())
    fields = _resolved(path, profile, language)
    if "class_path" not in fields:
        raise InputError(f"{path} needs a `class_path`, or `extends` to take one from another recipe.")
    spec = {"class_path": fields["class_path"], "init_args": fields.get("init_args") or {}}
    # A changed system never goes by the name of the original.
    if path.parent != RECIPES and path.stem in builtin_recipes():
        raise InputError(f"{path} has the name of a built-in system. Rename the file.")
    name = ":".join([path.stem, *overrides])
    fields["tune"] = {key: values for key, values in (fields.get("tune") or {}).items() if values is not None}
    recipe = Recipe(name, profile, spec, **{key: fields[key] for key in RECIPE_KEYS if fields.get(key)})
    settings = {}
    for override in overrides:
        setting, equals, value = override.partition("=")
        if not equals:
            raise InputError(f"{system}: write each override as setting=value, as in {source}:max_epochs=5.")
        settings[setting] = parse_yaml(value, override)
    if not all(isinstance(values, list) and values for values in recipe.tune.values()):
        raise InputError(f"{path}: each setting under `tune` needs a list of values.")
    return recipe.with_settings(settings)


def _recipe_path(source: str, folder: Path) -> Path:
    if path := builtin_recipes().get(source):
        return path
    if (path := folder / Path(source).expanduser()).is_file():
        return RECIPES / path.name if path.resolve().parent == RECIPES.resolve() else path
    raise InputError(f"{path} is not a file.") if path.suffix else unknown("system", source, builtin_recipes())


def _resolved(path: Path, profile: str, language: str | None, children: tuple[Path, ...] = ()) -> dict[str, Any]:
    """The file's fields over those of the recipe it extends, then its profile's, then its language's."""
    if path in children:
        raise InputError(f"{path} extends itself.")
    fields = copy.deepcopy(_read(path, path.stat().st_mtime_ns))
    for key in fields.keys() - {*FILE_KEYS, *RECIPE_KEYS}:
        raise unknown(f"key in {path}:", key, [*FILE_KEYS, *RECIPE_KEYS])
    for level in levels(fields, "class_path"):
        file, colon, name = level["class_path"].rpartition(":")
        level["class_path"] = f"{(path.parent / file).absolute()}:{name}" if colon else name
    for level in levels(fields, "checkpoint"):
        if path.parent != RECIPES and (folder := path.parent / level["checkpoint"]).is_dir():
            level["checkpoint"] = str(folder)
    merged: dict[str, Any] = {}
    if "extends" in fields:
        merged = _resolved(_recipe_path(fields["extends"], path.parent), profile, language, (*children, path))
    for layer in (fields, fields.get("profiles", {}).get(profile), fields.get("languages", {}).get(language)):
        merged = _merged(merged, layer or {})
    return merged


@functools.cache
def _read(path: Path, _modified: int) -> dict[str, Any]:
    return read_mapping(path)


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    if changes.get("class_path", base.get("class_path")) != base.get("class_path"):
        base = {key: value for key, value in base.items() if key != "init_args"}  # another class has other arguments
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


def build(spec: Any) -> Any:
    """The object that a spec describes. A network comes back as a function that awaits its Shapes."""
    if isinstance(spec, list):
        return [build(item) for item in spec]
    if not isinstance(spec, dict):
        return spec
    if "class_path" not in spec:
        return {key: build(value) for key, value in spec.items()}
    kind, arguments = import_class(spec["class_path"]), build(spec.get("init_args") or {})
    signature = inspect.signature(kind)
    awaits_shapes = next(iter(signature.parameters), None) == "shapes"
    try:
        signature.bind(*[None] * awaits_shapes, **arguments)
    except TypeError as error:
        raise InputError(f"{spec['class_path']}: {error}. It takes: {', '.join(signature.parameters)}.") from None
    return functools.partial(kind, **arguments) if awaits_shapes else kind(**arguments)


def import_class(class_path: str) -> type:
    """`package.module.Class`, or `file.py:Class`."""
    file, _, name = class_path.rpartition(":")
    module, _, name = name.rpartition(".")
    try:
        return runpy.run_path(file)[name] if file else getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, KeyError, ValueError, FileNotFoundError) as error:
        raise InputError(f"The class {class_path} cannot be imported ({error}). Correct the recipe.") from None


def is_builtin(class_path: str) -> bool:
    return class_path.startswith(("speechtox.", "sklearn.")) and ":" not in class_path


def _source_file(class_path: str) -> Path:
    kind = import_class(class_path)  # first, for its clear error
    return Path(class_path.rpartition(":")[0] or inspect.getfile(kind))


def require_profile(recipe: Recipe) -> None:
    if recipe.only not in (None, recipe.profile):
        raise UnavailableError(f"it has only a {recipe.only} profile")
