"""A lock between processes, that says when it has to wait."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from speechtox.runtime.console import say

QUIET_SECONDS = 2


@contextmanager
def locked(file: Path, what: str, wait: bool = True) -> Iterator[None]:
    """Raises filelock's Timeout if another process holds it, and we are not to `wait`."""
    lock = FileLock(file)
    try:
        lock.acquire(timeout=QUIET_SECONDS if wait else 0)
    except Timeout:
        if not wait:
            raise
        say(f"Waiting for another process, which is at work on {what}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
