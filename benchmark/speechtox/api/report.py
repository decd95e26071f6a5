"""`report`: the tables and pages of a results folder, rebuilt from its records."""

from pathlib import Path

from speechtox.engine.outdated import outdated_rows
from speechtox.errors import InputError
from speechtox.report.outputs import write_outputs
from speechtox.results.folder import TASK_FILE, Results


def results_in(out: str | Path) -> list[Results]:
    found = sorted(Path(out).expanduser().glob(f"*/records/{TASK_FILE}"))
    if not found:
        raise InputError(f"{out} holds no task's records. Run `speechtox bench` first, or give --out.")
    return [Results(path.parents[1]) for path in found]


def write_report(results: Results, reuse: bool = False) -> None:
    """With `reuse`, outputs that already show these records are left as they are."""
    with results.lock("outputs"):
        task, records = results.task(), results.records()
        write_outputs(results, task, records, outdated_rows(records, task.language), reuse)
