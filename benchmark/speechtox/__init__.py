"""speechtox: a benchmark suite for detecting hate and toxicity in speech."""

import importlib
import os
from typing import Any

# oneDNN and PyTorch's layer over it each keep kernels for the last 1,024 shapes. Without padding few shapes return,
# and the kept kernels fragment the heap by gigabytes. Both settings are read once, at the first matrix product.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")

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
