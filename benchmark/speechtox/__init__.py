"""speechtox: a benchmark suite for detecting hate and toxicity in speech."""

import importlib
from typing import Any

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "InputError": "errors",
    "bench": "benchmarking",
    "lightning_parts": "training",
    "load": "prediction",
    "score": "results.scoring",
    "train": "training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'speechtox' has no attribute {name!r}")
    return getattr(importlib.import_module(f"speechtox.{_HOMES[name]}"), name)
