"""What makes two components the same: class, arguments, and declared versions. docs/architecture.md has the rules.

Raise a class's `VERSION` whenever an edit changes what it computes. The golden tests fail if you forget.
"""

import inspect
import sys
from annotationlib import Format
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel

from speechtox.runtime import user_code
from speechtox.runtime.files import digest

_constructed: ContextVar[list[Component] | None] = ContextVar("constructed", default=None)


class Component:
    """A system, input or view. It remembers the arguments that it was given."""

    VERSION: ClassVar[int]
    PARTS: ClassVar[tuple[type, ...]] = ()  # classes that it computes with, besides its bases and arguments
    LOADS_CHECKPOINT: ClassVar[bool] = False  # whether `checkpoint` is pretrained weights, to be pinned and saved

    _arguments: dict[str, Any]

    def __new__(cls, *positional: Any, **named: Any) -> Self:
        component = super().__new__(cls)
        component._arguments = dict(zip(parameters(cls), positional, strict=False)) | named
        if len(positional) > len(component._arguments) - len(named) or _takes_any_number(cls):
            component._arguments["*"] = list(positional)
        if (constructed := _constructed.get()) is not None:
            constructed.append(component)
        return component

    @property
    def follows_precision(self) -> bool:
        """Whether its numbers differ between bf16 and fp32."""
        return False


@contextmanager
def constructed() -> Iterator[list[Component]]:
    """Lists the components made inside the block, also those that other components make for themselves."""
    components: list[Component] = []
    token = _constructed.set(components)
    try:
        yield components
    finally:
        _constructed.reset(token)


def constructor(kind: Any) -> Any:
    return inspect.getattr_static(kind, "__init__") if isinstance(kind, type) else kind


def parameters(kind: Any) -> dict[str, inspect.Parameter]:
    """Of a class's constructor without `self`, or of a function."""
    if constructor(kind) is object.__init__:
        return {}
    # An annotation may name what only a type checker imports.
    listed = list(inspect.signature(constructor(kind), annotation_format=Format.FORWARDREF).parameters.items())
    return dict(listed[1:] if isinstance(kind, type) else listed)


def _takes_any_number(kind: type) -> bool:
    return any(each.kind is each.VAR_POSITIONAL for each in parameters(kind).values())


def defaults(kind: Any) -> dict[str, Any]:
    return {name: each.default for name, each in parameters(kind).items() if each.default is not each.empty}


def is_ours(kind: Any) -> bool:
    return kind.__module__.startswith("speechtox.")


def versions(kind: Any) -> dict[str, int]:
    """By class name, the VERSION of each of our classes that `kind` is, inherits from or has as a part."""
    found, pending = {}, [kind]
    for each in pending:
        related = [*getattr(each, "__bases__", ()), *vars(each).get("PARTS", ())]
        if is_ours(each) and "VERSION" in vars(each):
            found[each.__qualname__] = each.VERSION
        elif _is_users(each):  # its author declares nothing, so whatever the file imports from us counts
            imported = vars(sys.modules[each.__module__]).values()
            related += [value for value in imported if isinstance(value, type) and is_ours(value)]
        pending += [other for other in related if other not in pending]
    return dict(sorted(found.items()))


def _source_file(kind: Any) -> Path | None:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return Path(file).absolute() if file and file.endswith(".py") else None


def _is_users(kind: Any) -> bool:
    file = _source_file(kind)
    return file is not None and not user_code.is_library(file)


def code(kind: Any) -> str:
    """For a class from outside speechtox and scikit-learn, a digest of its file and its local imports."""
    package = kind.__module__.partition(".")[0]
    if package in ("speechtox", "sklearn"):
        return ""
    if package.startswith(user_code.PREFIX):
        return package.removeprefix(user_code.PREFIX)
    file = _source_file(kind)
    if file is None:  # typed into a notebook, where only the compiled methods are to be had
        methods = [vars(base).values() for base in getattr(kind, "__mro__", ()) if base.__module__ == kind.__module__]
        compiled = [each.__code__ for values in methods for each in values if inspect.isfunction(each)]
        return digest([[each.co_code.hex(), each.co_names, each.co_consts] for each in compiled])[:16]
    # Digested once, when first met: Python goes on running the module that it imported, whatever the file says later.
    module = vars(sys.modules[kind.__module__])
    if module.get("__speechtox_spec__", False) is not module.get("__spec__"):  # `importlib.reload` makes a new spec
        depth = kind.__module__.count(".") + (file.name == "__init__.py")
        module["__speechtox_code__"] = user_code.code_digest(user_code.local_files(file, [file.parents[depth]]))
        module["__speechtox_spec__"] = module.get("__spec__")
    return module["__speechtox_code__"]


def of_class(kind: Any, arguments: dict[str, Any], without: Collection[str] = ()) -> dict[str, Any]:
    """A JSON value that is equal for equal components. It has no module path, so a move changes nothing."""
    usual = {name: plain(value) for name, value in defaults(kind).items()}
    given = {name: plain(value) for name, value in arguments.items()}
    if is_ours(kind):
        settings = usual | given
    else:  # another library's defaults come and go with its releases, and a user's are in the digest of the file
        settings = {name: value for name, value in given.items() if name not in usual or usual[name] != value}
    library = "" if _is_users(kind) else kind.__module__.partition(".")[0]
    return {
        "class": f"{library}.{kind.__qualname__}",
        "arguments": {name: value for name, value in settings.items() if name not in without},
        "versions": versions(kind),
        "code": code(kind),
    }


def of(component: Component, without: Collection[str] = ()) -> dict[str, Any]:
    return of_class(type(component), component._arguments, without)


def plain(value: Any) -> Any:
    """An argument as JSON. A whole number is the same whether it was written 1 or 1.0."""
    if isinstance(value, Component):
        return of(value)
    if isinstance(value, BaseModel):
        return plain(value.model_dump())
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray):
        return digest(value.tolist())
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    return value if isinstance(value, str | int | None) else repr(value)
