"""Recipes: YAML files that name a system's class, inputs and settings. Reading one imports nothing heavy."""

import copy
import functools
import itertools
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import ConfigDict, Field

from speechtox.errors import InputError, UnavailableError, unknown
from speechtox.runtime.checked import Checked, checked
from speechtox.runtime.files import bundled, without_folders
from speechtox.runtime.specs import Spec, anchor_files, checkpoint_arguments, is_spec, levels
from speechtox.runtime.yamlfile import parse_yaml, read_mapping

RECIPES = bundled("recipes", "models")
OVERRIDE = r":(?=[\w.-]+=)"  # the colon before one; others belong to a path or a value
Profile = Literal["quick", "paper"]
PROFILES = get_args(Profile)


class Layer(Checked):
    """What a recipe file sets for every case, for one profile or for one language."""

    model_config = ConfigDict(strict=True)

    class_path: str | None = None
    init_args: dict[str, Any] | None = None
    tune: dict[str, Annotated[list[Any], Field(min_length=1)] | None] | None = None
    description: str | None = None
    only: Profile | None = None
    control: bool | None = None
    audio_optional: bool | None = None
    compare_with: str | None = None
    language: Annotated[str, Field(pattern="^[a-z]{2,3}$")] | None = None


class LayerWithLanguages(Layer):
    languages: dict[str, Layer | None] = Field(default_factory=dict)


class RecipeFile(LayerWithLanguages):
    extends: str | None = None
    profiles: dict[str, LayerWithLanguages | None] = Field(default_factory=dict)

    def layers(self, profile: str, language: str | None) -> list[Layer]:
        """Those that apply, from the most general to the most particular."""
        general = [each for each in (self, self.profiles.get(profile)) if each is not None]
        particular = [each.languages.get(language or "") for each in general]
        return [*general, *(each for each in particular if each is not None)]


@dataclass(frozen=True)
class Recipe:
    name: str  # of its row
    profile: str
    system: Spec
    description: str = ""
    tune: dict[str, list[Any]] = field(default_factory=dict)  # setting: the values to choose from on dev data
    only: str | None = None  # the one profile that it has
    control: bool = False  # a check on the data, not a contender
    audio_optional: bool = False
    compare_with: str | None = None  # a system that it is meant to improve on, for a planned paired test
    language: str | None = None  # of a system that needs no training: the only one that it knows
    source: str = field(default="", compare=False)  # what `find_recipe` finds it by, from any folder

    def with_settings(self, settings: dict[str, Any]) -> Recipe:
        """Settings have dotted names, without the `init_args` levels: `text.checkpoint`."""
        system, tune = copy.deepcopy(self.system), self.tune
        for name, value in settings.items():
            _assign(system, name, value)
            tune = {key: values for key, values in tune.items() if not f"{key}.".startswith(f"{name}.")}
        return replace(self, system=system, tune=tune)

    def candidates(self) -> list[dict[str, Any]]:
        return [dict(zip(self.tune, values, strict=True)) for values in itertools.product(*self.tune.values())]

    def require_language(self, language: str | None) -> None:
        if self.language and language and language != self.language:
            raise UnavailableError(f"it knows only the language {self.language}")

    def require_profile(self) -> None:
        if self.only not in (None, self.profile):
            raise UnavailableError(f"it has only a {self.only} profile")


def _assign(system: Spec, name: str, value: Any) -> None:
    *parents, last = name.split(".")
    level = system
    for parent in parents:
        if parent == "optimisation":  # a group of settings that a recipe may leave out
            _settings_of(level).setdefault(parent, {})
        groups = {key: each for key, each in _settings_of(level).items() if isinstance(each, dict)}
        if parent not in groups:
            raise unknown(f"group of settings in {name}:", parent, groups)
        level = groups[parent]
    if is_spec(level) and last == "class_path":
        level.update(class_path=value, init_args={})  # another class has other arguments
        return
    if not is_spec(level):
        _check_removal(level, last, value, name)
    _settings_of(level)[last] = value


def _settings_of(level: dict[str, Any]) -> dict[str, Any]:
    if not is_spec(level):
        return level
    level["init_args"] = level.get("init_args") or {}
    return level["init_args"]


def _check_removal(entries: dict[str, Any], key: str, value: Any, place: str) -> None:
    """Names are free in a mapping such as flagship's views, so no class would notice a null that removes nothing."""
    if value is None and key not in entries:
        raise unknown(f"entry to remove in {place}:", str(key), map(str, entries))


def builtin_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(RECIPES.glob("*.yaml"))}


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """Split at a regular expression, but not within a list or mapping: `a:x=[2,4],b` has two systems."""
    parts, start, depth = [], 0, 0
    for found in re.finditer(rf"(?P<opens>[\[{{])|(?P<closes>[\]}}])|{separator}", text):
        if found["opens"]:
            depth += 1
        elif found["closes"]:
            depth = max(depth - 1, 0)
        elif depth == 0:
            parts.append(text[start : found.start()])
            start = found.end()
    return [*parts, text[start:]]


def find_recipe(system: str, profile: str = "quick", language: str | None = None) -> Recipe:
    """`system` is a built-in name or a YAML file, then any overrides: `mbert:text.checkpoint=xlm-roberta-base`."""
    if profile not in PROFILES:
        raise unknown("profile", profile, PROFILES)
    base, *overrides = split_outside_brackets(system.strip(), OVERRIDE)
    path = _recipe_path(base, Path())
    # A changed system never goes by the name of the original.
    if path.parent != RECIPES and path.stem in builtin_recipes():
        raise InputError(f"{path} has the name of a built-in system. Rename the file.")
    fields = _resolved(path, profile, language)
    if not fields.get("class_path"):
        raise InputError(f"{path} needs a `class_path`, or `extends` to take one from another recipe.")
    recipe = Recipe(
        name=without_folders(":".join([path.stem, *overrides])),
        profile=profile,
        system={"class_path": fields["class_path"], "init_args": fields.get("init_args") or {}},
        description=fields.get("description") or "",
        tune={key: values for key, values in (fields.get("tune") or {}).items() if values is not None},
        only=fields.get("only"),
        control=bool(fields.get("control")),
        audio_optional=bool(fields.get("audio_optional")),
        compare_with=fields.get("compare_with"),
        language=fields.get("language"),
        source=":".join([path.stem if path.parent == RECIPES else str(path.absolute()), *overrides]),
    )
    for override in overrides:
        recipe = _overridden(recipe, override, language)
    anchor_files(recipe.system, Path())
    return recipe


def _overridden(recipe: Recipe, override: str, language: str | None) -> Recipe:
    setting, _, text = override.partition("=")
    if not text.strip():
        raise InputError(f"{recipe.name}: {setting} has no value. To switch it off, write {setting}=null.")
    value = parse_yaml(text, override)
    if not (isinstance(value, str) and _holds_a_system(recipe.system, setting)):
        return recipe.with_settings({setting: value})
    inner = find_recipe(value, recipe.profile, language)
    recipe = recipe.with_settings({setting: inner.system})
    inner_tune = {f"{setting}.{key}": values for key, values in inner.tune.items()}
    return replace(recipe, tune=recipe.tune | inner_tune, only=recipe.only or inner.only)


def _holds_a_system(system: Spec, setting: str) -> bool:
    """Whether a name given for this setting means a recipe: it has a class now, and not one of our smaller parts."""
    level: Any = system
    for name in setting.split("."):
        level = _settings_of(level).get(name) if isinstance(level, dict) else None
    return is_spec(level) and not level["class_path"].startswith(
        ("speechtox.features.", "speechtox.networks.", "sklearn.")
    )


def _recipe_path(name: str, folder: Path) -> Path:
    if name in builtin_recipes():
        return builtin_recipes()[name]
    path = folder / Path(name).expanduser()
    if path.is_file():
        return RECIPES / path.name if path.resolve().parent == RECIPES.resolve() else path
    if name.partition(":")[0] in builtin_recipes() or ".yaml:" in name:
        raise InputError(f"{name}: write each override as setting=value, as in mbert:max_epochs=5.")
    raise InputError(f"{path} is not a file.") if path.suffix else unknown("system", name, builtin_recipes())


def _resolved(path: Path, profile: str, language: str | None, children: tuple[Path, ...] = ()) -> dict[str, Any]:
    """The file's fields over those of the recipe it extends, then its profile's, then its language's."""
    if path.resolve() in children:
        raise InputError(f"{path} extends itself.")
    file = _read(path, path.read_bytes())
    merged: dict[str, Any] = {}
    if file.extends:
        merged = _resolved(_recipe_path(file.extends, path.parent), profile, language, (*children, path.resolve()))
    for layer in file.layers(profile, language):
        changes = copy.deepcopy(layer.model_dump(include=set(Layer.model_fields), exclude_unset=True))
        anchor_files(changes, path.parent)
        merged = _merged(merged, changes, str(path), is_free=False)
    if path.parent != RECIPES:
        _anchor_checkpoints(merged, path.parent)
    return merged


@functools.cache
def _read(path: Path, _content: bytes) -> RecipeFile:
    file = checked(RecipeFile, read_mapping(path), path)
    for profile in file.profiles:
        if profile not in PROFILES:
            raise unknown(f"profile in {path}:", profile, PROFILES)
    for language in [name for each in (file, *file.profiles.values()) if each for name in each.languages]:
        if not re.fullmatch("[a-z]{2,3}", language):
            raise InputError(f"{path}: {language!r} under `languages` is no language code. Write one such as en.")
    return file


def _merged(base: Any, changes: Any, place: str, is_free: bool) -> Any:
    """`is_free`: the keys are names that the recipe's author chose, and not a class's arguments."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    merged = dict(base)
    if changes.get("class_path", base.get("class_path")) != base.get("class_path"):
        merged.pop("init_args", None)  # another class has other arguments
    for key, value in changes.items():
        if is_free and not is_spec(base):
            _check_removal(base, key, value, place)
        merged[key] = _merged(merged.get(key), value, place, is_free=key != "init_args")
    return merged


def _anchor_checkpoints(fields: dict[str, Any], folder: Path) -> None:
    """A checkpoint's folder counts from the recipe's, if it is there."""
    if any((folder / level["checkpoint"]).is_dir() for level in levels(fields, "checkpoint")):
        for arguments in checkpoint_arguments(fields):
            if (folder / arguments["checkpoint"]).is_dir():
                arguments["checkpoint"] = str((folder / arguments["checkpoint"]).absolute())
