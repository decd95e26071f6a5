"""`report`: the tables and pages of a results folder, rebuilt from its records."""

from pathlib import Path

from speechtox.data.card import find_card
from speechtox.engine.outdated import outdated_rows
from speechtox.errors import InputError, unknown
from speechtox.report import outputs
from speechtox.report.summary import Summary
from speechtox.results.folder import TASK_FILE, Results
from speechtox.runtime import cache
from speechtox.runtime.console import say
from speechtox.runtime.files import digest
from speechtox.runtime.locks import locked


def results_in(out: str | Path) -> list[Results]:
    found = sorted(Path(out).expanduser().glob(f"*/records/{TASK_FILE}"))
    if not found:
        raise InputError(f"{out} holds no task's records. Run `speechtox bench` first, or give --out.")
    return [Results(path.parents[1]) for path in found]


def results_of(task: str | Path, out: str | Path) -> Results:
    """`task` is as `bench` was given it, or the name of its results folder."""
    by_name = {results.folder.name: results for results in results_in(out)}
    name = str(task) if str(task) in by_name or not Path(task).expanduser().exists() else find_card(task).name
    if name not in by_name:
        raise unknown(f"task in {out}:", name, by_name)
    return by_name[name]


def write_report(results: Results, reuse: bool = False) -> Summary:
    """With `reuse`, outputs that already show these records are left as they are."""
    with results.lock("outputs"):
        task, records = results.task(), results.records()
        return outputs.write_outputs(results, task, records, outdated_rows(records, task.language), reuse)


def write_leaderboard(out: Path, fresh: list[Summary]) -> list[Summary]:
    """Over every task in the folder. Returns their summaries; those that are not `fresh` are brought up to date."""
    known, summaries = {summary.name: summary for summary in fresh}, []
    with locked(cache.root() / "locks" / digest(out.resolve()), "the leaderboard"):
        for results in results_in(out):
            try:
                summaries.append(known.get(results.folder.name) or write_report(results, reuse=True))
            except InputError as error:
                say(f"The leaderboard goes without {results.folder.name}. {error}")
        outputs.write_leaderboard(out, summaries)
    return summaries
