"""Digests of the code that results and cached features depend on."""

import functools
from pathlib import Path

from speechtox.runtime.files import digest

PACKAGE = Path(__file__).parents[1]


@functools.cache
def source_digest(*patterns: str) -> str:
    files = sorted(file for pattern in patterns for file in PACKAGE.glob(pattern))
    return digest([file.read_text(encoding="utf-8") for file in files])[:16]


def code_version() -> str:
    """Changes with the code between a table of clips and its predictions; not with reports or the command line."""
    folders = "features/*.py", "networks/*.py", "systems/*.py"
    return source_digest(*folders, "data/splits.py", "data/text.py", "engine/*.py")
