"""The cache: one checksummed file per entry, in a folder ("shelf") per kind of feature.

Entries are written atomically and checked on every read, so a damaged one is a miss, never a wrong number.
"""

import json
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from speechtox.errors import InputError
from speechtox.runtime.files import digest, write_atomic
from speechtox.runtime.locks import locked

CHECKSUM_BYTES = 8
SPARE_BYTES = 200 * 2**20  # left free for results

_in_memory: ContextVar[dict[tuple[Path, str], np.ndarray] | None] = ContextVar("in_memory", default=None)


def root() -> Path:
    return Path(os.environ.get("SPEECHTOX_CACHE") or "~/.cache/speechtox").expanduser().absolute()


@contextmanager
def bypassed() -> Iterator[None]:
    """Neither read nor write the disk: shelves opened inside start empty and live in memory."""
    token = _in_memory.set({})
    try:
        yield
    finally:
        _in_memory.reset(token)


class Shelf:
    """Arrays by key. `settings` is everything besides the key that the arrays depend on."""

    def __init__(self, title: str, *settings: Any) -> None:
        self.folder = root() / "features" / f"{re.sub(r'[^A-Za-z0-9.]+', '-', title)[-60:]}-{digest(settings)[:16]}"
        self.memory = _in_memory.get()
        if self.memory is None:
            self.folder.mkdir(parents=True, exist_ok=True)
            os.utime(self.folder)  # pruning goes by last use

    def _path(self, key: str) -> Path:
        return self.folder.joinpath(key[:2], key)

    def __contains__(self, key: str) -> bool:
        return (self.folder, key) in self.memory if self.memory is not None else self._path(key).exists()

    def get(self, key: str) -> np.ndarray | None:
        if self.memory is not None:
            return self.memory.get((self.folder, key))
        if (entry := read_checked(self._path(key))) is None:
            return None
        end = entry.index(b"\n")
        dtype, shape = json.loads(entry[:end])
        return np.frombuffer(entry, dtype, offset=end + 1).reshape(shape).copy()

    def put(self, key: str, array: np.ndarray) -> None:
        if self.memory is not None:
            self.memory[self.folder, key] = array
            return
        header = json.dumps([array.dtype.str, array.shape]).encode()
        write_checked(self._path(key), header + b"\n" + array.tobytes())

    def get_json(self, key: str) -> Any:
        entry = self.get(key)
        return None if entry is None else json.loads(entry.tobytes())

    def put_json(self, key: str, value: Any) -> None:
        self.put(key, np.frombuffer(json.dumps(value).encode(), np.uint8))

    def lock(self) -> AbstractContextManager[Any]:
        """Held while filling the shelf, so that processes which share the cache compute each entry once."""
        return nullcontext() if self.memory is not None else locked(self.folder / "lock", self.folder.name)

    def require_space(self, needed_bytes: float) -> None:
        if self.memory is not None:
            return
        free = shutil.disk_usage(self.folder).free
        if free < needed_bytes + SPARE_BYTES:
            raise InputError(
                f"The cache in {root()} needs about {(needed_bytes + SPARE_BYTES) / 1e9:.1f} GB and the disk has "
                f"{free / 1e9:.1f} GB free. Run `speechtox cache --prune 0`, or point SPEECHTOX_CACHE at a larger disk."
            )


def write_checked(path: Path, body: bytes | memoryview) -> None:
    write_atomic(path, _checksum(path, body), body)


def read_checked(path: Path) -> bytes | None:
    """What `write_checked` wrote under this name, or None if it is missing or damaged."""
    try:
        with path.open("rb", buffering=0) as file:
            checksum, body = file.read(CHECKSUM_BYTES), file.read()
    except FileNotFoundError:
        return None
    return body if checksum == _checksum(path, body) else None


def _checksum(path: Path, body: bytes | memoryview) -> bytes:
    place = "/".join(path.parts[-3:])  # shelf and key: a sound entry in the wrong place is damage too
    return xxhash.xxh3_64_digest(body, seed=xxhash.xxh3_64_intdigest(place.encode()))


def remembered(title: str, key: Any, work_out: Callable[[], Any]) -> Any:
    """A JSON value that is quick to work out once PyTorch is loaded. Until then, an earlier answer saves loading it."""
    shelf, loaded = Shelf(title), "torch" in sys.modules
    earlier = shelf.get_json(digest(key))
    if earlier is not None and not loaded:
        return earlier
    value = work_out()
    if earlier is None:
        shelf.put_json(digest(key), value)
    return value


def contents() -> dict[Path, int]:
    """Bytes in each shelf and each unfinished run."""
    folders = [folder for part in ("features", "unfinished") for folder in sorted(root().glob(f"{part}/*"))]
    return {folder: sum(file.stat().st_size for file in _files(folder)) for folder in folders if _is_ours(folder)}


def _files(folder: Path) -> Iterator[Path]:
    return (file for file in folder.rglob("*") if file.is_file())


def _is_ours(folder: Path) -> bool:
    """SPEECHTOX_CACHE may point at a folder that holds other things too. No other program writes our checksums."""
    if folder.is_symlink() or not re.search(r"(^[0-9a-f]{16}|-)[0-9a-f]{16}$", folder.name):
        return False
    return any(read_checked(file) is not None for file in _files(folder))


def prune(unused_days: float) -> int:
    """Delete what has not been used for that long, and return the bytes freed. Downloads stay."""
    cutoff = time.time() - unused_days * 86400
    stale = {folder: size for folder, size in contents().items() if folder.stat().st_mtime <= cutoff}
    for folder in stale:
        shutil.rmtree(folder)
    return sum(stale.values())
