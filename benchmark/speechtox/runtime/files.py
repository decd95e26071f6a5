"""Files and their names. A kill or a full disk during a write leaves either the old file or the new one."""

import functools
import gzip
import json
import re
import uuid
from pathlib import Path
from typing import Any

import xxhash

PACKAGE = Path(__file__).parents[1]
# Up to the last separator. Not after a letter, dot or colon: that is a relative path, a model's name or an address.
FOLDERS_OF_A_PATH = re.compile(r"""(?<![\w.:/\\~@-])(?:/|~/|[A-Za-z]:[/\\])(?:[^/\\\n'"=:,;]*[^/\\\s'"=:,;][/\\])+""")


def bundled(installed_as: str, in_checkout: str) -> Path:
    """A folder that a wheel holds inside the package, and a checkout at its top."""
    return PACKAGE / installed_as if (PACKAGE / installed_as).is_dir() else PACKAGE.parents[1] / in_checkout


def write_atomic(path: Path, *parts: str | bytes | memoryview) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.writelines(part.encode() if isinstance(part, str) else part for part in parts)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json_gz(path: Path, value: Any) -> None:
    write_atomic(path, gzip.compress(json.dumps(value, separators=(",", ":")).encode(), compresslevel=6, mtime=0))


def read_json_gz(path: Path) -> Any:
    return json.loads(gzip.decompress(path.read_bytes()))


def digest(*parts: Any) -> str:
    """A 128-bit name for JSON-like values."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True, default=str).encode())


@functools.cache
def source_digest(*patterns: str) -> str:
    """Of our own files. Only for what is remade in seconds: anything costly is keyed by its identity."""
    files = sorted(file for pattern in patterns for file in PACKAGE.glob(pattern))
    return digest([file.read_text(encoding="utf-8") for file in files])


def without_folders(value: Any) -> Any:
    """A JSON-like value that can be shared: in each absolute path, a short digest stands for the folders."""
    if isinstance(value, str):
        return FOLDERS_OF_A_PATH.sub(lambda folders: f"~{digest(folders[0])[:6]}/", value)
    if isinstance(value, dict):
        return {without_folders(key): without_folders(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_folders(item) for item in value]
    return value
