"""speechtox: a benchmark suite for detecting hate and toxicity in speech."""

import importlib
from typing import Any

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "Context": "systems.base",
    "DataModule": "api.lightning_parts",
    "InputError": "errors",
    "Module": "api.lightning_parts",
    "Reader": "data.readers.base",
    "System": "systems.base",
    "bench": "api.bench",
    "compare": "api.authoring",
    "forget": "api.authoring",
    "predictions": "api.authoring",
    "lightning_parts": "api.lightning_parts",
    "load": "api.predict",
    "score": "api.score",
    "train": "api.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'speechtox' has no attribute {name!r}")
    return getattr(importlib.import_module(f"speechtox.{_HOMES[name]}"), name)
