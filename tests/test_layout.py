"""The rules of docs/architecture.md that a test can hold."""

import ast

from support.common import ROOT

FLOW = [
    "errors",
    "runtime",
    "batch",
    "recipe",
    "data",
    "features",
    "networks",
    "systems",
    "results",
    "engine",
    "report",
    "api",
    "speed",
    "cli",
]


def test_imports_point_one_way():
    package, backwards = ROOT / "benchmark/speechtox", []
    for file in set(package.rglob("*.py")) - {package / "__init__.py"}:
        room = file.relative_to(package).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("speechtox."):
                imported = node.module.split(".")[1]
                if FLOW.index(imported) > FLOW.index(room):
                    backwards.append(f"{file.relative_to(package)} imports {node.module}")
    assert backwards == []


def test_a_checkout_needs_no_links():
    """Git on Windows checks a link out as a text file."""
    assert [
        path
        for folder in ("benchmark", "datasets", "models")
        for path in (ROOT / folder).rglob("*")
        if path.is_symlink()
    ] == []
