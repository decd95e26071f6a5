"""Writing files so that a kill or a full disk leaves either the old file or the new one."""

import gzip
import json
import uuid
from pathlib import Path
from typing import Any

import xxhash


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
