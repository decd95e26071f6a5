"""Running benches in other processes, and comparing what they leave."""

import os
import signal
import subprocess
from pathlib import Path

from speechtox.results.folder import Results


def started(*command, **environment):
    # Tests that run as a shell's background job ignore Ctrl-C, and their children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return subprocess.Popen(
        list(map(str, command)),
        env=os.environ | environment,
        stderr=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        text=True,
    )


def finished(*processes):
    logs = [process.communicate(timeout=600)[1] for process in processes]
    assert [process.returncode for process in processes] == [0] * len(processes), "\n".join(logs)
    return "".join(logs)


def predictions(out):
    return {r.name: [(f.probabilities, f.history) for f in r.fits] for r in Results(Path(out, "clips")).records()}
