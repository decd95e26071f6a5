"""A run: one system with one seed. It is carried out unless its record is already there."""

import errno
import platform
import shutil
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np
from filelock import Timeout

from speechtox.data.splits import Fit, fits
from speechtox.data.task import Task
from speechtox.engine import outdated
from speechtox.engine.description import Description, stored_name
from speechtox.engine.fit import FitJob, ProbeClips, classes_for, context_for, usable_clips
from speechtox.engine.questions import Question
from speechtox.errors import InputError, UnavailableError, some
from speechtox.recipe import Recipe
from speechtox.results.folder import Results
from speechtox.results.records import CRASHED, NO_HELD_OUT_AUDIO, OK, FitResult, Outcome, Provenance, Record
from speechtox.runtime import cache, distributed, hardware
from speechtox.runtime.console import say
from speechtox.runtime.files import digest, without_folders
from speechtox.systems.base import LogEpoch

LIBRARIES = ("speechtox", "torch", "lightning", "transformers", "scikit-learn", "numpy", "av")
# Checkpoints that were trained on toxicity labels from outside these tasks. Their rows are marked.
OUTSIDE_LABELS = ("toxic", "abusive", "hate")
DISK_FULL = (errno.ENOSPC, errno.EDQUOT)  # no system's fault, and the next would meet it too
SAME_FIT_TOLERANCE = 0.01  # of a probability: rounding differs with the number of threads
LABELLING = {"description", "control", "compare_with"}  # what a recipe says about its row; no part of its identity

# Held while a run is carried out, for whoever shows its progress. It gets the run's record, and whether it starts anew.
Watching = Callable[[Results, Record, bool], AbstractContextManager[LogEpoch | None]]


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
    questions: Sequence[Question] = ()  # those that suit its system

    @property
    def needs_audio(self) -> bool:
        return self.description.listens and not self.recipe.audio_optional

    @property
    def title(self) -> str:
        return f"{self.recipe.name} (seed {self.seed})"

    def finish(self, watching: Watching, wait: bool) -> Outcome | None:
        """Make sure of its record. None if another process is at work on it."""
        planned = distributed.agreed(self._planned())
        with ExitStack() as held:
            mine = False
            if distributed.rank() == 0:
                with suppress(Timeout):
                    held.enter_context(self.results.lock(planned.name, wait))
                    self.results.restore(planned)
                    mine = True
            if not distributed.agreed(mine):
                return None
            kept = distributed.agreed(self._kept(planned) if mine else None)
            due = self._due(kept)
            if not due:
                return Outcome.RAN
            if planned.outcome is Outcome.RAN:
                with watching(self.results, kept or planned, self.rerun) as log_epoch:
                    return self._execute(kept or planned, due, log_epoch)
            if mine:
                self._store(planned)
            return planned.outcome

    def _due(self, kept: Record | None) -> list[str]:
        """The protocols to fit. A fitted system is not kept, so a new question takes another fit."""
        protocols = list(dict.fromkeys([*self.protocols, *(question.protocol for question in self.questions)]))
        if self.rerun or kept is None:
            return protocols
        unanswered = {question.protocol for question in self.questions if not _has_answered(kept, question)}
        return [name for name in protocols if name not in kept.protocols or name in unanswered]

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
            recipe.require_language(task.card.language)
            if self.needs_audio and not task.has_audio:
                raise UnavailableError(task.no_audio)
            if description.trains and task.is_test_only:
                raise UnavailableError(task.no_training)
            classes, _ = classes_for(task, description.binary)
            record.classes = None if classes == task.classes else classes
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

    def _execute(self, record: Record, due: list[str], log_epoch: LogEpoch | None) -> Outcome:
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
                fitted = self._fits(protocol, workdir, self._needs_cost(record, protocol), log_epoch)
                if not self.rerun:
                    _carry_over(record.protocols.get(protocol, []), fitted)
                record.protocols[protocol] = fitted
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

    def _needs_cost(self, record: Record, protocol: str) -> bool:
        """A row is timed once: timing takes the encoders through some clips again."""
        if self.rerun:
            return not any(fit.cost for name, each in record.protocols.items() if name != protocol for fit in each)
        seeds = [other for other in self.results.row(record) if other.setup == record.setup]
        return distributed.agreed(not any(each.cost for each in (record, *seeds)))

    def _fits(self, protocol: str, workdir: Path, with_cost: bool, log_epoch: LogEpoch | None) -> list[FitResult]:
        from speechtox.engine.folds import run_jobs

        task, description = self.task.as_binary() if protocol == "binary" else self.task, self.description
        planned = fits(task.clips, protocol, self.seed)
        if not description.trains:  # folds would all say the same
            predicted = np.concatenate([fit.predict for fit in planned])
            planned = [Fit(protocol, predicted[:0], predicted[:0], predicted)]
        # A fit that lacks a class ends this before any costs time.
        usable = [usable_clips(task, fit, self.needs_audio, description.trains) for fit in planned]
        probes = {each.name: self._probe(each) for each in self.questions if each.protocol == protocol}
        asked = digest({name: probe.asked for name, probe in probes.items()})[:8]
        has_targets = not all(probe.held_out_only for probe in probes.values())
        jobs = []
        for fit, clips in zip(planned, usable, strict=True):
            context = context_for(task, self.recipe, description.binary, self.seed, fit, workdir / fit.name)
            context = replace(context, log_epoch=log_epoch)
            if has_targets or not clips.held_out.empty:
                jobs.append(FitJob(fit.name, self.recipe, clips, context, workdir / f"{fit.name}-{asked}.json", probes))
        return run_jobs(jobs, with_cost)

    def _probe(self, question: Question) -> ProbeClips:
        clips = question.clips()
        usable = clips[clips.recording != ""] if self.needs_audio else clips
        return ProbeClips(question.asked, usable, question.is_condition, question.note)

    def _store(self, record: Record) -> None:
        """Results are not given up for the news that a system cannot run here."""
        if record.outcome is Outcome.UNAVAILABLE or self.description.failure:
            with_results = [other for other in self.results.row(record) if other.outcome is Outcome.RAN]
            if any(other.setup != record.setup or other.seed == record.seed for other in with_results):
                say(f"{self.title} cannot run ({record.status}). Its earlier results stay in the table.")
                return
        self.results.write(record)


def _has_answered(record: Record, question: Question) -> bool:
    probes = (fit.probes.get(question.name) for fit in record.protocols.get(question.protocol, []))
    return any(probe and probe.asked == question.asked for probe in probes)


def _carry_over(earlier: list[FitResult], now: list[FitResult]) -> None:
    """What the earlier fits answered still holds if the new ones are the same systems."""
    before = {fit.name: fit for fit in earlier}
    pairs = [(before[fit.name], fit) for fit in now if fit.name in before]
    are_the_same = all(np.allclose(old.probabilities, new.probabilities, atol=SAME_FIT_TOLERANCE) for old, new in pairs)
    lost = {name for old, new in pairs for name in old.probes if name not in new.probes}
    if lost and not are_the_same:
        say(f"  It came out otherwise this time, as on other hardware. Ask for {some(sorted(lost))} again.")
    for old, new in pairs:
        new.cost = new.cost or old.cost
        if are_the_same:
            new.probes = old.probes | new.probes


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
