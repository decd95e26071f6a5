"""Specs, as recipes and cards write them: a `class_path` with `init_args`. They are checked as they are built."""

import functools
import importlib
import typing
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from speechtox.errors import InputError, nearest, some, unknown
from speechtox.runtime import identity, user_code
from speechtox.runtime.checked import described

OUR_PARTS = ("speechtox.systems.", "speechtox.features.", "speechtox.networks.")
Spec = dict[str, Any]  # {"class_path": ..., "init_args": {...}}


@dataclass(frozen=True)
class Built:
    value: Any
    identity: Any  # JSON


def is_spec(value: Any) -> bool:
    return isinstance(value, dict) and "class_path" in value


def levels(value: Any, key: str) -> Iterator[dict[str, Any]]:
    """Every mapping within `value` that has a string under `key`."""
    if isinstance(value, dict):
        if isinstance(value.get(key), str):
            yield value
        value = list(value.values())
    if isinstance(value, list):
        for child in value:
            yield from levels(child, key)


def checkpoint_arguments(spec: Spec) -> Iterator[dict[str, Any]]:
    """The `init_args` whose `checkpoint` names pretrained weights. To other classes the word may mean anything."""
    for level in levels(spec, "class_path"):
        arguments = level.get("init_args")
        names_one = isinstance(arguments, dict) and isinstance(arguments.get("checkpoint"), str)
        if names_one and getattr(import_class(level["class_path"]), "LOADS_CHECKPOINT", False):
            yield level["init_args"]


def anchor_files(value: Any, folder: Path) -> None:
    """Make each `file.py:Class` within `value` count from the folder."""
    for level in levels(value, "class_path"):
        file, _, name = level["class_path"].rpartition(":")
        if file:
            level["class_path"] = f"{(folder / Path(file).expanduser()).absolute()}:{name}"


def is_builtin(class_path: str) -> bool:
    return class_path.startswith(("speechtox.", "sklearn.")) and ":" not in class_path


def import_class(class_path: str) -> Any:
    """`package.module.Class`, or `file.py:Class`."""
    file, _, dotted = class_path.rpartition(":")
    module_name, _, name = dotted.rpartition(".")
    if not (file or module_name):
        raise InputError(f"{class_path!r} is no class path. Write package.module.Class, or file.py:Class.")
    try:
        module = user_code.import_file(Path(file).absolute()) if file else importlib.import_module(module_name)
    except Exception as error:  # importing runs the module, which may raise anything
        raise InputError(f"The class {class_path} cannot be imported ({type(error).__name__}: {error}).") from None
    if not callable(getattr(module, name, None)):
        classes = [each for each, value in vars(module).items() if isinstance(value, type)]
        raise InputError(f"{file or module_name} has no class {name!r}. {nearest(name, classes)}")
    return getattr(module, name)


def build(value: Any, setting: str = "") -> Built:
    """What a spec describes; `setting` is its dotted name. A network comes as a function that awaits its Shapes."""
    if is_spec(value):
        return _component(value, setting)
    if isinstance(value, dict):
        parts = {key: build(item, _dotted(setting, key)) for key, item in value.items()}
        identities = {str(key): part.identity for key, part in parts.items()}
        return Built({key: part.value for key, part in parts.items()}, identities)
    if isinstance(value, list):
        items = [build(item, setting) for item in value]
        return Built([item.value for item in items], [item.identity for item in items])
    return Built(value, identity.plain(value))


def _dotted(setting: str, name: Any) -> str:
    return f"{setting}.{name}" if setting else str(name)


def _component(spec: Spec, setting: str) -> Built:
    given = spec.get("init_args") or {}
    if strangers := spec.keys() - {"class_path", "init_args"}:
        listed = some(sorted(map(str, strangers)))
        raise InputError(f"`{setting}` has {listed} beside its class_path. Put arguments under `init_args`.")
    if not (isinstance(spec["class_path"], str) and isinstance(given, dict)):
        raise InputError(f"`{setting}` needs a class path as its class_path, and `key: value` pairs as its init_args.")
    kind = import_class(spec["class_path"])
    awaits_shapes = next(iter(identity.parameters(kind)), None) == "shapes"
    _check_names(kind, given, setting, awaits_shapes)
    built = build(given, setting)
    arguments = {name: _checked_value(kind, name, value, setting) for name, value in built.value.items()}
    # A mapping that became a typed model now has its defaults too.
    retyped = {name: arguments[name] for name, value in built.value.items() if type(arguments[name]) is not type(value)}
    name = identity.of_class(kind, built.identity | retyped)
    try:
        if awaits_shapes:  # it is built much later, so it may offer to check how its arguments go together
            if hasattr(kind, "check_arguments"):
                kind.check_arguments(identity.defaults(kind) | arguments)
            return Built(functools.partial(kind, **arguments), name)
        component = kind(**arguments)
        if hasattr(component, "_parameter_constraints"):  # scikit-learn would wait until `fit`
            component._validate_params()
    except (TypeError, ValueError) as error:
        raise InputError(f"{setting or kind.__name__}: {error}") from None
    return Built(component, name)


def _check_names(kind: Any, given: dict[str, Any], setting: str, awaits_shapes: bool) -> None:
    parameters = list(identity.parameters(kind).values())[1 if awaits_shapes else 0 :]
    named = {each.name: each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    strangers = [] if takes_any else [name for name in given if name not in named]
    if strangers:
        known = [_dotted(setting, name) for name in named]
        raise InputError(" ".join(str(unknown("setting", _dotted(setting, name), known)) for name in strangers))
    missing = [name for name, each in named.items() if each.default is each.empty and name not in given]
    if missing:
        raise InputError(f"{kind.__name__} needs a value for {some(_dotted(setting, name) for name in missing)}.")


def _checked_value(kind: Any, name: str, value: Any, setting: str) -> Any:
    """Our annotations are held to strictly. Others' were not written to be enforced, so only a plain misfit fails."""
    adapter = _adapters(kind).get(name)
    if adapter is None or (value is None and identity.defaults(kind).get(name, ...) is None):
        return value
    try:
        validated = adapter.validate_python(value, strict=identity.is_ours(kind))
    except ValidationError as error:
        raise InputError(described(error, _dotted(setting, name))) from None
    return validated if identity.is_ours(kind) else value


@functools.cache
def _adapters(kind: Any) -> dict[str, TypeAdapter[Any]]:
    try:
        hints = typing.get_type_hints(identity.constructor(kind), include_extras=True)
    except NameError, TypeError:  # annotations that only a type checker can resolve
        return {}
    adapters = {}
    for name, hint in hints.items():
        try:
            adapters[name] = TypeAdapter(hint, config=ConfigDict(arbitrary_types_allowed=True))
        except PydanticUserError:  # a model or dataclass, which has a configuration of its own
            adapters[name] = TypeAdapter(hint | None, config=ConfigDict(arbitrary_types_allowed=True))
    return adapters


def with_defaults(value: Any) -> Any:
    """The spec with every argument of our classes written out, so that a later change of default passes it by."""
    if is_spec(value):
        kind, arguments = import_class(value["class_path"]), with_defaults(value.get("init_args") or {})
        if identity.is_ours(kind):
            for name, default in identity.defaults(kind).items():
                usual = default.model_dump() if hasattr(default, "model_dump") else default
                is_model = isinstance(usual, dict) and usual is not default
                arguments[name] = usual | (arguments.get(name) or {}) if is_model else arguments.get(name, usual)
        return {"class_path": value["class_path"], "init_args": arguments}
    if isinstance(value, dict):
        return {key: with_defaults(item) for key, item in value.items()}
    return [with_defaults(item) for item in value] if isinstance(value, list) else value
