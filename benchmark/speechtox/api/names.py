"""Lists of names, as a command line or a program gives them."""

import os
from collections.abc import Sequence
from pathlib import Path

from speechtox.recipe import split_outside_brackets

Names = str | Path | Sequence[str | Path] | None


def listed(names: Names) -> list[str]:
    """A string is split at its commas, unless a file has that very name."""
    if isinstance(names, str | Path):
        is_one = isinstance(names, Path) or ("," in names and os.path.lexists(Path(names).expanduser()))
        names = [names] if is_one else split_outside_brackets(str(names), ",")
    stripped = (str(name).strip() for name in names or [])
    return list(dict.fromkeys(name for name in stripped if name))
