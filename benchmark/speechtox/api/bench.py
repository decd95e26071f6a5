"""`bench`: run the systems that have no record yet, then rebuild the tables."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from speechtox.api.report import write_report
from speechtox.data.card import find_card
from speechtox.data.task import Task
from speechtox.engine.description import Description, describe
from speechtox.engine.run import Run, crash_status
from speechtox.engine.transcripts import transcribed_task
from speechtox.errors import InputError, UnavailableError, report_together, unknown
from speechtox.recipe import Recipe, builtin_recipes, find_recipe, split_outside_brackets
from speechtox.report import dashboards
from speechtox.results.folder import Results
from speechtox.results.records import Outcome
from speechtox.runtime import distributed, hardware
from speechtox.runtime.console import say

Names = str | Sequence[str] | None


def bench(
    task: str | Path = "demo",
    data: str | Path | None = None,
    systems: Names = None,
    profile: str = "quick",
    seeds: int = 1,
    out: str | Path = "results",
    *,
    first_seed: int = 0,
    audio: str = "real",
    evaluations: Names = None,
    language: str | None = None,
    rerun: bool = False,
    upload_clips: bool = False,
) -> pd.DataFrame:
    """Return the task's long-form table, as in table.csv.

    Its `attrs` hold `folder`, and `failure`: empty unless a system crashed or none ran.
    """
    if seeds < 1:
        raise InputError("--seeds is the number of seeds, so it must be at least 1.")
    if first_seed < 0:
        raise InputError("--first-seed must be 0 or more.")
    if audio not in ("real", "synthetic"):
        raise unknown("kind of audio", audio, ("real", "synthetic"))
    hardware.chosen_precision()
    card = find_card(task).in_language(language)
    results = Results(Path(out).expanduser() / card.name)
    results.require_ours([Path(card.table)])

    problems: list[str] = []
    recipes = _recipes(_listed(systems) or card.systems, profile, card.language, problems)
    descriptions = _descriptions(recipes, problems)
    problems += _unknown_rivals(recipes, results)
    try:
        loaded = transcribed_task(card, data)
    except InputError as error:
        raise InputError("\n".join([*problems, str(error)])) from None
    chosen = _listed(evaluations)
    problems += [
        str(unknown("evaluation", name, loaded.evaluations)) for name in chosen if name not in loaded.evaluations
    ]
    report_together(problems)
    protocols = list(dict.fromkeys(loaded.evaluations[name].protocol for name in chosen)) or loaded.protocols

    def runs_of(recipes: list[Recipe], heard: Task) -> list[Run]:
        runs = []
        for recipe in recipes:
            description = descriptions[recipe.name]
            as_met = heard if description.listens else loaded
            for seed in range(first_seed, first_seed + seeds):
                runs.append(Run(as_met, recipe, description, seed, list(protocols), results, loaded.fingerprint, rerun))
        return runs

    runs = runs_of(recipes, loaded.with_synthetic_audio() if audio == "synthetic" else loaded)
    if distributed.rank() == 0:
        for note in loaded.notes:
            say(note)
        results.open_task(loaded)
    outcomes = _finished(runs)
    is_silent_line_up = not (_listed(systems) or loaded.has_audio or audio == "synthetic")
    to_speak = [recipe for recipe in recipes if recipe.name in card.spoken_if_silent and is_silent_line_up]
    if to_speak:
        _report_so_far(results, to_speak)
        spoken_runs = runs_of(to_speak, loaded.with_synthetic_audio())
        runs, outcomes = runs + spoken_runs, outcomes + _finished(spoken_runs)
    if distributed.rank() == 0:
        results.require_data(loaded.fingerprint)
        write_report(results, reuse=True)
        dashboards.log_new_runs(results, upload_clips)
    distributed.agreed(None)

    table = results.read_table()
    table.attrs = {"folder": str(results.folder), "failure": _failure(runs, outcomes)}
    return table


def _finished(runs: list[Run]) -> list[Outcome | None]:
    """Runs that another process is busy with are passed over, and waited for at the end."""
    outcomes = [run.finish(wait=False) for run in runs]
    return [outcome or run.finish(wait=True) for run, outcome in zip(runs, outcomes, strict=True)]


def _report_so_far(results: Results, to_speak: list[Recipe]) -> None:
    if distributed.rank() == 0:
        write_report(results, reuse=True)
        names = ", ".join(recipe.name for recipe in to_speak)
        say(f"The other rows are in {results.folder / 'table.md'}. With no recordings, {names} gets synthetic speech.")


def _listed(names: Names) -> list[str]:
    parts = split_outside_brackets(names, ",") if isinstance(names, str) else names or []
    stripped = (str(name).strip() for name in parts)
    return list(dict.fromkeys(name for name in stripped if name))


def _recipes(names: Sequence[str], profile: str, language: str | None, problems: list[str]) -> list[Recipe]:
    """Mistakes are added to `problems`."""
    found: list[Recipe] = []
    for name in names:
        try:
            if name == "all":
                every = (find_recipe(each, profile, language) for each in builtin_recipes())
                found += [recipe for recipe in every if recipe.only in (None, profile)]
            else:
                found.append(find_recipe(name, profile, language))
        except InputError as error:
            if str(error) not in problems:
                problems.append(str(error))
    by_name: dict[str, Recipe] = {}
    for recipe in found:
        if by_name.setdefault(recipe.name, recipe) != recipe:
            problems.append(f"Two different recipes are named {recipe.name}. Rename one file.")
    return list(by_name.values())


def _descriptions(recipes: list[Recipe], problems: list[str]) -> dict[str, Description]:
    """Every system is built now, so that a mistake in the last recipe does not wait for the others to train."""
    descriptions = {}
    for recipe in recipes:
        try:
            descriptions[recipe.name] = describe(recipe)
        except UnavailableError as error:
            descriptions[recipe.name] = Description.of_failure(str(error))
        except InputError as error:
            problems.append(str(error))
        except Exception as error:  # a user's constructor may raise anything, and the other systems should still run
            descriptions[recipe.name] = Description.of_failure(crash_status(error))
    return descriptions


def _unknown_rivals(recipes: list[Recipe], results: Results) -> list[str]:
    known = {*builtin_recipes(), *(recipe.name for recipe in recipes)}
    wanted = {recipe.compare_with: recipe.name for recipe in recipes if recipe.compare_with}
    if wanted.keys() - known and results.task_file.exists():
        known |= {record.system for record in results.records()}
    return [
        f"{name}: {unknown('system under `compare_with`:', rival, known)} Your own must be in this bench or its folder."
        for rival, name in wanted.items()
        if rival not in known
    ]


def _failure(runs: list[Run], outcomes: list[Outcome | None]) -> str:
    crashed = [run.recipe.name for run, outcome in zip(runs, outcomes, strict=True) if outcome is Outcome.CRASHED]
    if crashed:
        return f"Crashed: {', '.join(dict.fromkeys(crashed))}."
    return "" if Outcome.RAN in outcomes else "No system could run."
