"""Work handed to other Python processes, which end when this one does, even if it is killed.

multiprocessing would import the user's script again in each, and leave them running after a kill.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager


@contextmanager
def running(jobs: Sequence[Callable[[], object]]) -> Iterator[list[subprocess.Popen[bytes]]]:
    """A silent process per job, until the block ends. Jobs leave their results in files."""
    command = [sys.executable, "-P", "-m", __name__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with ExitStack() as stack:
        processes = []
        for _ in jobs:
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment
            )
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        for process, job in zip(processes, jobs, strict=True):
            assert process.stdin
            pickle.dump(job, process.stdin)
            process.stdin.flush()
        yield processes


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the other end closes
    os._exit(1)


if __name__ == "__main__":
    given = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    given()
