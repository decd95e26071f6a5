"""A run: one system with one seed. It is carried out unless its record is already there."""

import errno
import platform
import shutil
import time
import traceback
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from filelock import Timeout

from speechtox.data.splits import fits
from speechtox.data.task import Task
from speechtox.engine import outdated
from speechtox.engine.description import Description, stored_name
from speechtox.engine.fit import FitJob, context_for, usable_clips
from speechtox.errors import InputError, UnavailableError
from speechtox.recipe import Recipe
from speechtox.results.folder import Results
from speechtox.results.records import CRASHED, NO_HELD_OUT_AUDIO, OK, FitResult, Outcome, Provenance, Record
from speechtox.runtime import cache, distributed, hardware
from speechtox.runtime.console import say
from speechtox.runtime.files import digest, without_folders

LIBRARIES = ("speechtox", "torch", "lightning", "transformers", "scikit-learn", "numpy", "av")
# Checkpoints that were trained on toxicity labels from outside these tasks. Their rows are marked.
OUTSIDE_LABELS = ("toxic", "abusive", "hate")
DISK_FULL = (errno.ENOSPC, errno.EDQUOT)  # no system's fault, and the next would meet it too
LABELLING = {"description", "control", "compare_with"}  # what a recipe says about its row; no part of its identity


@dataclass
class Run:
    task: Task  # as this system meets it: with synthetic speech, if that was asked for
    recipe: Recipe
    description: Description
    seed: int
    protocols: list[str]
    results: Results
    fingerprint: str  # of the task with its own recordings
    rerun: bool = False

    @property
    def needs_audio(self) -> bool:
        return self.description.listens and not self.recipe.audio_optional

    @property
    def title(self) -> str:
        return f"{self.recipe.name} (seed {self.seed})"

    def finish(self, wait: bool) -> Outcome | None:
        """Make sure of its record. None if another process is at work on it."""
        planned = distributed.agreed(self._planned())
        with ExitStack() as held:
            mine = False
            if distributed.rank() == 0:
                with suppress(Timeout):
                    held.enter_context(self.results.lock(planned.name).acquire(timeout=-1 if wait else 0))
                    self.results.restore(planned)
                    mine = True
            if not distributed.agreed(mine):
                return None
            kept = distributed.agreed(self._kept(planned) if mine else None)
            due = [name for name in self.protocols if self.rerun or not (kept and name in kept.protocols)]
            if not due:
                return Outcome.RAN
            if planned.outcome is Outcome.RAN:
                return self._execute(kept or planned, due)
            if mine:
                self._store(planned)
            return planned.outcome

    def _planned(self) -> Record:
        """Its record as it starts, with no results."""
        task, recipe, description = self.task, self.recipe, self.description
        record = Record(
            system=recipe.name,
            profile=recipe.profile,
            audio=task.audio if description.listens and task.has_audio else "none",
            seed=self.seed,
            status=without_folders(description.failure) or OK,
            setup="",
            data=self.fingerprint,
            description=recipe.description,
            control=recipe.control,
            outside_labels=any(map(_saw_outside_labels, description.checkpoints)),
            compare_with=recipe.compare_with and without_folders(recipe.compare_with),
            recipe=without_folders(recipe.system | {"tune": recipe.tune}),
            revisions={},
            versions=description.run_versions(),
            code_version=digest(description.run_versions())[:16],
        )
        try:
            recipe.require_profile()
            if self.needs_audio and not task.has_audio:
                raise UnavailableError(task.no_audio)
            revisions = description.revisions()
        except UnavailableError as error:
            # A finished run needs no hub, so its record says which revisions were meant.
            stored = {name: each for other in self.results.row(record) for name, each in other.revisions.items()}
            revisions, record.status = description.revisions(stored), without_folders(str(error))
        precision = hardware.precision() if description.follows_precision else ""
        record.revisions = {stored_name(name): revision for name, revision in revisions.items() if revision}
        record.identity = description.identity(revisions, precision, recipe.audio_optional)
        record.setup = digest(record.identity, task.fingerprint, task.card.language, task.harmless)[:16]
        return record

    def _kept(self, planned: Record) -> Record | None:
        """The results that it already has, labelled as the recipe now says."""
        outdated.note_source(self.recipe, planned)
        kept = self.results.find(planned)
        if kept is None or kept.outcome is not Outcome.RAN:
            return None
        labelling = planned.model_dump(include=LABELLING)
        if kept.model_dump(include=LABELLING) != labelling:
            kept = kept.model_copy(update=labelling)
            self.results.write(kept)
        return kept

    def _execute(self, record: Record, due: list[str]) -> Outcome:
        # Per results folder: two benchmarks that share only the cache must not share one run's scratch files.
        name = distributed.agreed(digest(self.results.folder.resolve(), record.setup, self.seed))
        workdir, started, is_first = cache.root() / "unfinished" / name, time.monotonic(), distributed.rank() == 0
        if is_first:
            say(f"Running {self.title}")
            if self.rerun:
                shutil.rmtree(workdir, ignore_errors=True)
        distributed.agreed(None)
        crash = ""
        for protocol in due:
            try:
                others = [fit for name, each in record.protocols.items() if name != protocol for fit in each]
                with_cost = not any(fit.cost for fit in others)
                record.protocols[protocol] = self._fits(protocol, workdir, with_cost)
                record.not_run.pop(protocol, None)
            except UnavailableError as error:
                record.not_run[protocol] = without_folders(str(error))
            except Exception as error:
                crash = crash_status(error)
                record.not_run |= dict.fromkeys(due[due.index(protocol) :], crash)
                break
        if not record.fits:
            record.status = crash or next(iter(record.not_run.values()), NO_HELD_OUT_AUDIO)
        status = crash or record.status
        if is_first:
            record.provenance = _provenance()
            self._store(record)
            if status == OK:
                shutil.rmtree(workdir, ignore_errors=True)
            took = f"done in {time.monotonic() - started:.0f} s"
            say(f"  {self.title}: {took if status == OK else status}")
        return Outcome.of(status)

    def _fits(self, protocol: str, workdir: Path, with_cost: bool) -> list[FitResult]:
        from speechtox.engine.folds import run_jobs

        jobs = []
        for fit in fits(self.task.clips, protocol, self.seed):  # one that lacks a class ends this before any costs time
            clips = usable_clips(self.task, fit, self.needs_audio)
            context = context_for(self.task, self.recipe, self.seed, fit, workdir / fit.name)
            jobs.append(FitJob(fit.name, self.recipe, clips, context, kept=workdir / f"{fit.name}.json"))
        return run_jobs([job for job in jobs if not job.clips.held_out.empty], with_cost)

    def _store(self, record: Record) -> None:
        """Results are not given up for the news that a system cannot run here."""
        if record.outcome is Outcome.UNAVAILABLE or self.description.failure:
            with_results = [other for other in self.results.row(record) if other.outcome is Outcome.RAN]
            if any(other.setup != record.setup or other.seed == record.seed for other in with_results):
                say(f"{self.title} cannot run ({record.status}). Its earlier results stay in the table.")
                return
        self.results.write(record)


def _saw_outside_labels(checkpoint: str) -> bool:
    return any(word in checkpoint.lower() for word in OUTSIDE_LABELS)


def crash_status(error: Exception) -> str:
    """For a row's status. Raises the error again if the bench cannot go on after it."""
    if isinstance(error, OSError) and error.errno in DISK_FULL:
        raise error
    if distributed.world_size() > 1:
        raise error  # the other processes are waiting in a collective call, and only an exit ends them
    if isinstance(error, InputError):
        message = str(error)
    else:
        say(traceback.format_exc())
        message = f"{type(error).__name__}: {error}"
    return CRASHED + without_folders(message.partition("\n")[0])


def _provenance() -> Provenance:
    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return Provenance(
        versions=versions,
        hardware=hardware.description(),
        precision=hardware.precision(),
        processes=distributed.world_size(),
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
    )
