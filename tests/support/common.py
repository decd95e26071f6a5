"""Places, and small steps that many tests take."""

import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

from speechtox.results.folder import Results

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared" / "data"
BIN = Path(sys.executable).parent
RESULTS = Results(Path("results/clips"))


def saved(table, name="clips.csv"):
    table.to_csv(name, index=False)
    return name


def written(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def f1(table):
    return table[table.metric == "macro_f1"].set_index(["system", "evaluation"])


def in_new_process(*arguments, **options):
    return subprocess.run(
        [BIN / "speechtox", *map(str, arguments)], capture_output=True, text=True, timeout=600, **options
    )


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def harmless_calm(table, name="clips"):
    """A card for the table, in which `calm` is the harmless class."""
    return written(f"{name}.yaml", f"table: {saved(table, f'{name}.csv')}\nharmless: calm")
