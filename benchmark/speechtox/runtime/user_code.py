"""Users' own Python files: which ones a class depends on, a digest of them, and importing them."""

import ast
import builtins
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from speechtox.runtime.files import PACKAGE, digest

# A file and its neighbours become modules of a package with this prefix and their digest as its name. An edit then
# gives new modules, and two folders can each have their own `helpers.py`.
PREFIX = "speechtox_user_"
LIBRARY_FOLDERS = [Path(folder) for folder in (sysconfig.get_path("stdlib"), *site.getsitepackages())]
LIBRARY_FOLDERS += [Path(site.getusersitepackages()), PACKAGE]


def is_library(file: Path) -> bool:
    return any(file.is_relative_to(folder) for folder in LIBRARY_FOLDERS)


def local_files(file: Path, roots: Sequence[Path] = ()) -> list[Path]:
    """The file, then all that it imports, directly or not, from beside it or from `roots` and is no library."""
    roots = [file.parent, *roots, *(Path(entry).absolute() for entry in sys.path)]
    found = [file]
    for importer in found:
        for candidate in _imported(importer, roots):
            if candidate not in found and candidate.is_file() and not is_library(candidate):
                found.append(candidate)
    return found


def _imported(file: Path, roots: Sequence[Path]) -> Iterator[Path]:
    """Every file that the import statements could mean, wherever in the file they stand."""
    for node in ast.walk(_parsed(file)):
        if isinstance(node, ast.Import):
            homes, names = roots, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            homes = [file.parents[node.level - 1]] if node.level else roots
            names = [".".join(filter(None, [node.module, alias.name])) for alias in node.names]
        else:
            continue
        for name in names:
            top = name.partition(".")[0]
            place = next((home for home in homes if _holds(home, top)), None)
            for part in name.split(".") if place else ():
                assert place
                yield from (place / f"{part}.py", place / part / "__init__.py")
                place /= part


def _holds(folder: Path, name: str) -> bool:
    """Whether `import name` means something in the folder. As in Python, a bare folder yields to a library."""
    if name == "speechtox" or name in sys.stdlib_module_names:
        return False
    if (folder / f"{name}.py").is_file() or (folder / name / "__init__.py").is_file():
        return True
    if not (folder / name).is_dir():
        return False
    elsewhere = importlib.util.find_spec(name)
    return elsewhere is None or elsewhere.origin is None


def _parsed(file: Path) -> ast.Module:
    return ast.parse(file.read_bytes(), str(file))


def code_digest(files: Sequence[Path]) -> str:
    """Of what the files do: comments, docstrings, layout and the files' place make no difference."""
    texts = []
    for tree in map(_parsed, files):
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
                del node.body[0]
        texts.append(ast.unparse(tree))
    return digest(texts)[:16]


def import_file(file: Path) -> ModuleType:
    """The file as it is now. It may import files beside it, and nothing is written there."""
    package = PREFIX + code_digest(local_files(file))
    name = f"{package}.{file.stem.replace('.', '_')}"
    if name in sys.modules and sys.modules[name].__file__ == str(file):
        return sys.modules[name]
    for loaded in [each for each in sys.modules if each.startswith(package)]:  # the same code in another folder
        del sys.modules[loaded]
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    sys.modules[package] = ModuleType(package)
    sys.modules[package].__path__ = [str(file.parent)]
    importlib.invalidate_caches()
    loader = _Loader(name, str(file))
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import_beside}
        exec(compile(self.get_data(self.path), self.path, "exec"), vars(module))


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith(PREFIX) else None
        if spec and spec.origin and spec.origin.endswith(".py"):
            spec.loader = _Loader(name, spec.origin)
        return spec


def _import_beside(name: str, scope: Any = None, local: Any = None, fromlist: Any = (), level: int = 0) -> ModuleType:
    """The `import` statement in a user's file."""
    package, top = (scope or {}).get("__name__", "").partition(".")[0], name.partition(".")[0]
    if level or not package.startswith(PREFIX) or not _holds(Path(sys.modules[package].__path__[0]), top):
        return __import__(name, scope, local, fromlist, level)
    module = __import__(f"{package}.{name}", fromlist=fromlist)
    return module if fromlist else sys.modules[f"{package}.{top}"]
