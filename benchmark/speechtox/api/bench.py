"""`bench`: run the systems that have no record yet, then rebuild the tables."""

from pathlib import Path

import pandas as pd

from speechtox.api.names import Names, listed
from speechtox.api.report import write_leaderboard, write_report
from speechtox.data.card import find_card
from speechtox.data.conditions import CONDITIONS
from speechtox.engine.plan import Options, Plan, plan
from speechtox.engine.run import Run
from speechtox.errors import InputError, report_together, unknown
from speechtox.report import dashboards
from speechtox.report.summary import Summary
from speechtox.results.records import Outcome
from speechtox.runtime import distributed, hardware
from speechtox.runtime.console import say


def bench(
    task: Names = "demo",
    data: str | Path | None = None,
    systems: Names = None,
    profile: str = "quick",
    seeds: int = 1,
    out: str | Path = "results",
    *,
    first_seed: int = 0,
    audio: str = "real",
    evaluations: Names = None,
    transfer: Names = None,
    conditions: Names = None,
    condition_clips: int | None = None,
    language: str | None = None,
    rerun: bool = False,
    upload_clips: bool = False,
) -> pd.DataFrame:
    """Return the task's long-form table, as in table.csv; for several tasks, theirs with a first column `task`.

    Its `attrs` hold `folder`, and `failure`: empty unless a system crashed or none ran.
    """
    if seeds < 1:
        raise InputError("--seeds is the number of seeds, so it must be at least 1.")
    if first_seed < 0:
        raise InputError("--first-seed must be 0 or more.")
    if condition_clips is not None and condition_clips < 1:
        raise InputError("--condition-clips must be at least 1.")
    if audio not in ("real", "synthetic"):
        raise unknown("kind of audio", audio, ("real", "synthetic"))
    hardware.chosen_precision()
    options = Options(
        systems=listed(systems),
        profile=profile,
        seeds=range(first_seed, first_seed + seeds),
        evaluations=listed(evaluations),
        transfer=None if transfer is None else [name for name in listed(transfer) if name != "none"],
        conditions=listed(conditions),
        condition_clips=condition_clips,
        rerun=rerun,
    )
    out = Path(out).expanduser()
    plans = _plans(listed(task), data, out, language, options)
    summaries: list[Summary] = []
    failures = [_carry_out(each, audio == "synthetic", summaries) for each in plans]
    if distributed.rank() == 0:
        write_leaderboard(out, summaries)
        for each in plans:
            dashboards.log_new_runs(each.results, upload_clips)
    distributed.agreed(None)

    tables = {each.task.card.name: each.results.read_table() for each in plans}
    if len(plans) == 1:
        (table,) = tables.values()
        table.attrs = {"folder": str(plans[0].results.folder), "failure": failures[0]}
        return table
    table = pd.concat(tables, names=["task"]).reset_index("task").reset_index(drop=True)
    failure = " ".join(f"{name}: {each}" for name, each in zip(tables, failures, strict=True) if each)
    table.attrs = {"folder": str(out), "failure": failure}
    return table


def _plans(tasks: list[str], data: str | Path | None, out: Path, language: str | None, options: Options) -> list[Plan]:
    """Every mistake, in any task, is reported before anything trains."""
    cards = [find_card(name) for name in tasks]
    if not cards:
        raise InputError("Name a task. `speechtox list` shows them.")
    if len({card.name for card in cards}) < len(cards):
        raise InputError("Two of the tasks have one name, and would share a results folder. Rename one.")
    problems = [str(unknown("condition", name, CONDITIONS)) for name in options.conditions if name not in CONDITIONS]
    found = []
    for card in cards:
        # Among several tasks, --data is for the published datasets, and --language for the tables that name none.
        is_alone = len(cards) == 1
        card = card.in_language(language) if is_alone or not card.language else card
        found.append(plan(card, data if is_alone or not card.table else None, data, out, options, problems))
    plans = [each for each in found if each]
    if len(plans) == len(cards):
        known = [name for each in plans for name in (*each.task.evaluations, *(target.name for target in each.targets))]
        problems += [str(unknown("evaluation", name, known)) for name in options.evaluations if name not in known]
    else:  # a task's own error is already a list
        raise InputError("\n".join(dict.fromkeys(problems)))
    report_together(list(dict.fromkeys(problems)))
    return plans


def _carry_out(plan: Plan, synthetic: bool, summaries: list[Summary]) -> str:
    """Returns what failed, if anything, and adds the task's summary to the others."""
    task, results, is_first = plan.task, plan.results, distributed.rank() == 0
    runs = plan.runs(plan.recipes, task.with_synthetic_audio() if synthetic else task)
    if is_first:
        for note in plan.notes:
            say(note)
        if plan.options.conditions and not (task.has_audio or synthetic):
            say(f"No condition applies to {task.card.name}, which has {task.no_audio}.")
        results.open_task(task, plan.targets)
    outcomes = _finished(runs)
    is_silent_line_up = not (plan.options.systems or task.has_audio or synthetic)
    to_speak = [recipe for recipe in plan.recipes if recipe.name in task.card.spoken_if_silent and is_silent_line_up]
    if to_speak:
        if is_first:
            write_report(results, reuse=True)
            names = ", ".join(recipe.name for recipe in to_speak)
            say(f"With no recordings, {names} gets synthetic speech. The other rows are ready in {results.folder}.")
        spoken_runs = plan.runs(to_speak, task.with_synthetic_audio())
        runs, outcomes = runs + spoken_runs, outcomes + _finished(spoken_runs)
    if is_first:
        results.require_data(task.fingerprint)
        summaries.append(write_report(results, reuse=True))
    return _failure(runs, outcomes)


def _finished(runs: list[Run]) -> list[Outcome | None]:
    """Runs that another process is busy with are passed over, and waited for at the end."""
    outcomes = [run.finish(dashboards.watching, wait=False) for run in runs]
    return [outcome or run.finish(dashboards.watching, wait=True) for run, outcome in zip(runs, outcomes, strict=True)]


def _failure(runs: list[Run], outcomes: list[Outcome | None]) -> str:
    crashed = [run.recipe.name for run, outcome in zip(runs, outcomes, strict=True) if outcome is Outcome.CRASHED]
    if crashed:
        return f"Crashed: {', '.join(dict.fromkeys(crashed))}."
    return "" if Outcome.RAN in outcomes else "No system could run."
