"""`bench`: run the systems that have no record yet, then rebuild the tables."""

import os
import platform
import shutil
import time
import traceback
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import Timeout

from speechtox.data.card import find_card
from speechtox.data.task import Task, load_task
from speechtox.errors import InputError, UnavailableError, report_together, unknown
from speechtox.recipe import OUTSIDE_LABELS, Recipe, builtin_recipes, find_recipe, require_profile
from speechtox.report import dashboards
from speechtox.report.outputs import write_outputs
from speechtox.results.records import NO_HELD_OUT_AUDIO, OK, RECORD_FORMAT, Record, Results
from speechtox.runtime import cache, distributed
from speechtox.runtime.console import say
from speechtox.runtime.files import digest
from speechtox.runtime.version import code_version

LIBRARIES = ("speechtox", "torch", "lightning", "transformers", "scikit-learn", "numpy", "av")


def bench(
    task: str | Path = "demo",
    data: str | Path | None = None,
    systems: str | Sequence[str] | None = None,
    profile: str = "quick",
    seeds: int = 1,
    out: str | Path = "results",
    *,
    audio: str = "real",
    evaluations: str | Sequence[str] | None = None,
    language: str | None = None,
    upload_clips: bool = False,
) -> pd.DataFrame:
    """Return the task's long-form table, as in table.csv.

    Its `attrs` hold `folder`, and `failure`: empty unless a system crashed or none ran.
    """
    if seeds < 1:
        raise InputError("--seeds is the number of seeds, so it must be at least 1.")
    if audio not in ("real", "synthetic"):
        raise unknown("kind of audio", audio, ("real", "synthetic"))
    card = find_card(task)
    problems: list[str] = []
    recipes = _recipes(_listed(systems) or card.systems, profile, language or card.language, problems)
    try:
        loaded = load_task(card, data, language=language)
    except InputError as error:
        raise InputError("\n".join([*problems, str(error)])) from None
    problems += [
        str(unknown("evaluation", n, loaded.evaluations)) for n in _listed(evaluations) if n not in loaded.evaluations
    ]
    report_together(problems)
    protocols = [loaded.evaluations[name].protocol for name in _listed(evaluations)] or loaded.protocols

    results = Results(Path(out).expanduser() / card.name)
    heard = loaded.with_synthetic_audio() if audio == "synthetic" else loaded
    runs = [
        _Run.of(heard if r.uses("audio") else loaded, r, seed, loaded.fingerprint)
        for r in recipes
        for seed in range(seeds)
    ]
    _check_recipes([run for run in runs if not run.seed and run.is_due(results, protocols)])
    if distributed.rank() == 0:
        results.open_task(loaded)
    # Runs that another process is busy with are passed over, and waited for at the end.
    statuses = [run.finish(results, protocols, wait=False) for run in runs]
    statuses = [status or run.finish(results, protocols, wait=True) for run, status in zip(runs, statuses, strict=True)]
    if distributed.rank() == 0:
        write_outputs(results, reuse=True)
        dashboards.log_new_runs(results, upload_clips)
    distributed.agreed(None)

    table = results.read_table()
    crashed = dict.fromkeys(
        run.recipe.name for run, status in zip(runs, statuses, strict=True) if "crashed:" in str(status)
    )
    failure = f"Crashed: {', '.join(crashed)}." if crashed else "" if OK in statuses else "No system could run."
    table.attrs = {"folder": str(results.folder), "failure": failure}
    return table


def _listed(names: str | Sequence[str] | None) -> list[str]:
    names = names.split(",") if isinstance(names, str) else names or []
    return list(dict.fromkeys(str(name).strip() for name in names if str(name).strip()))


def _recipes(names: Sequence[str], profile: str, language: str | None, problems: list[str]) -> list[Recipe]:
    recipes: dict[str, Recipe] = {}
    for name in names:
        try:
            for each in builtin_recipes() if name == "all" else [name]:
                recipe = find_recipe(each, profile, language)
                wanted = name != "all" or recipe.only in (None, profile)
                if wanted and recipes.setdefault(recipe.name, recipe) != recipe:
                    problems.append(f"Two different recipes are named {recipe.name}. Rename one file.")
        except InputError as error:
            problems += [str(error)] * (str(error) not in problems)
    return list(recipes.values())


def _check_recipes(runs: list["_Run"]) -> None:
    """Build each system, so that a mistake in the last recipe does not wait for the others to train."""
    problems = []
    for run in runs:
        from speechtox.engine.tuning import new_system

        try:
            new_system(run.recipe)
        except InputError as error:
            problems.append(f"{run.recipe.name}: {error}")
        except Exception:  # it will crash again when it runs, and become a row
            continue
    report_together(problems)


@dataclass
class _Run:
    task: Task
    recipe: Recipe
    record: Record  # as it starts, with no results

    @property
    def seed(self) -> int:
        return self.record.seed

    @classmethod
    def of(cls, task: Task, recipe: Recipe, seed: int, fingerprint: str) -> "_Run":
        status, revisions = OK, {}
        try:
            require_profile(recipe)
            if recipe.needs_audio and not task.has_audio:
                raise UnavailableError(task.no_audio)
            revisions = recipe.revisions()
        except UnavailableError as error:
            status = str(error)
        code = code_version(), recipe.outside_code(), os.environ.get("SPEECHTOX_PRECISION")
        record = Record(
            format=RECORD_FORMAT,
            system=recipe.name,
            profile=recipe.profile,
            audio=task.audio if recipe.uses("audio") and task.has_audio else "none",
            seed=seed,
            status=status,
            setup=digest(recipe.system, recipe.tune, revisions, task.fingerprint, task.card.language, code)[:16],
            data=fingerprint,
            description=recipe.description,
            control=recipe.control,
            outside_labels=any(word in name.lower() for name in revisions for word in OUTSIDE_LABELS),
            compare_with=recipe.compare_with,
            recipe=recipe.system | {"tune": recipe.tune},
            revisions=revisions,
            code_version=code_version(),
        )
        return cls(task, recipe, record)

    def is_due(self, results: Results, protocols: list[str]) -> bool:
        kept = results.find(self.record)
        return self.record.status == OK and not (kept and kept.status == OK and kept.protocols.keys() >= set(protocols))

    def finish(self, results: Results, protocols: list[str], wait: bool) -> str | None:
        """Make sure of its record, and return its status; None if another process is at work on it."""
        with ExitStack() as held:
            mine = False
            if distributed.rank() == 0:
                with suppress(Timeout):
                    held.enter_context(results.lock(self.record.name).acquire(timeout=-1 if wait else 0))
                    results.restore(self.record)
                    mine = True
            if not distributed.agreed(mine):
                return None
            if distributed.agreed(self.is_due(results, protocols)):
                return self._execute(results, protocols)
            if self.record.status != OK and mine:
                results.write(self.record)
            return self.record.status

    def _execute(self, results: Results, protocols: list[str]) -> str:
        from speechtox.engine.folds import run_protocol

        kept = distributed.agreed(results.find(self.record))
        record = kept if kept and kept.status == OK else self.record
        # Per results folder: two benchmarks that share only the cache must not share one run's scratch files.
        workdir = (
            cache.root() / "unfinished" / distributed.agreed(digest(results.folder.resolve(), record.setup, self.seed))
        )
        title, started, status = f"{record.system} (seed {self.seed})", time.monotonic(), OK
        first = distributed.rank() == 0
        if first:
            say(f"Running {title}")
        try:
            for protocol in dict.fromkeys(name for name in protocols if name not in record.protocols):
                try:
                    fits = run_protocol(self.task, self.recipe, self.seed, protocol, workdir, not record.cost)
                    record.protocols[protocol] = fits
                except UnavailableError as error:
                    record.not_run[protocol] = str(error)
            if not record.fits:
                status = next(iter(record.not_run.values()), NO_HELD_OUT_AUDIO)
        except OSError:
            raise  # a full disk is no system's fault, and the next would meet it too
        except Exception as error:
            if distributed.world_size() > 1:
                raise  # the other processes are waiting in a collective call, and only an exit ends them
            status = (
                f"crashed: {error}" if isinstance(error, InputError) else f"crashed: {type(error).__name__}: {error}"
            )
            status = status.splitlines()[0]
            if not isinstance(error, InputError):
                say(traceback.format_exc())
        if first:
            record.status = OK if record is kept else status  # a failure does not undo the protocols it had
            record.provenance = _provenance()
            results.write(record)
            if status == OK:
                shutil.rmtree(workdir, ignore_errors=True)
            say(f"  {title}: {f'done in {time.monotonic() - started:.0f} s' if status == OK else status}")
        return status


def _provenance() -> dict[str, Any]:
    from speechtox.runtime import hardware

    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return {
        "versions": versions,
        "hardware": hardware.description(),
        "precision": hardware.precision(),
        "processes": distributed.world_size(),
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
    }
