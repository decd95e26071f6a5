"""A wandb run for each record. The records are the source, so a failure here loses nothing."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from speechtox.engine.tuning import curve_name
from speechtox.report.sections import class_titles
from speechtox.report.wandb_link import RunIds, is_disabled, is_online, metric_name, start_run
from speechtox.report.workspace import refresh_workspace
from speechtox.results.comparison import Comparison
from speechtox.results.figures import PUBLISHED
from speechtox.results.folder import Results
from speechtox.results.records import OK, FitResult, Record
from speechtox.runtime import distributed
from speechtox.runtime.console import say
from speechtox.runtime.files import digest, without_folders, write_atomic
from speechtox.systems.base import LogEpoch

CONFIG_FIELDS = {"system", "profile", "audio", "seed", "data", "identity", "code_version", "recipe", "revisions"}


class _RecordRun:
    def __init__(self, results: Results, record: Record, online: bool) -> None:
        self.results = results
        config = without_folders(record.model_dump(include=CONFIG_FIELDS))  # a record of format 1 may hold paths
        self.run = start_run(results, RunIds(results).of(record), online, record.name, config["system"], config)
        self.run.define_metric("curve_*", step_metric="epoch")
        self.earlier = dict(self.run.summary) if self.run.resumed else {}
        self.logged: set[tuple[str, int]] = set()

    def log_epoch(self, curve: str, epoch: int, figures: dict[str, float]) -> None:
        """Once, even if the run was interrupted, or fitted again."""
        row: dict[str, float] = {}
        for name, value in figures.items():
            key = metric_name("curve", curve, name)
            if (key, epoch) not in self.logged and epoch > self.earlier.get(f"epochs_of_{key}", 0):
                self.logged.add((key, epoch))
                row |= {key: value, f"epochs_of_{key}": epoch}
        if row:
            self.run.log({"epoch": epoch} | row)

    def complete(self, record: Record) -> None:
        """Add what the finished record holds, and end the run."""
        with self.run:
            self.run.config.update(without_folders(record.provenance.model_dump()), allow_val_change=True)
            for fit in record.fits:
                for curve, history in _curves(fit).items():
                    for epoch, values in enumerate(history, 1):
                        self.log_epoch(
                            curve, epoch, {name: values[name] for name in values.keys() - {"epoch", "steps"}}
                        )
            comparison = Comparison(self.results.task(), [record])
            _log_confusions(self.run, comparison)
            cost = next((other.cost for other in (record, *self.results.row(record)) if other.cost), None)
            summary = {metric_name("cost", name): value for name, value in (cost.model_dump() if cost else {}).items()}
            for figure in comparison.figures:
                if figure.exists and figure.profile != PUBLISHED:
                    name = metric_name(figure.evaluation, figure.metric)
                    summary |= {name: figure.value, f"{name}_low": figure.low, f"{name}_high": figure.high}
            self.run.summary.update(summary)
        write_atomic(_mark(self.results, record), "")


def _curves(fit: FitResult) -> dict[str, list[dict[str, Any]]]:
    trials = {f"trial-{number}": trial.history for number, trial in enumerate(fit.trials)} or {"only": fit.history}
    return {curve_name(fit.name, stage): each for stage, each in (trials | {"refit": fit.refit_history}).items()}


def _mark(results: Results, record: Record) -> Path:
    """It exists once the record, as it now is, has been logged."""
    return results.folder / "wandb" / "logged" / digest(record.name, record.setup, record.provenance.finished)


@contextmanager
def watching(results: Results, record: Record, anew: bool) -> Iterator[LogEpoch | None]:
    """While a record is being made. Its wandb run starts with the first epoch, if there is one."""
    if is_disabled():
        yield None
        return
    if distributed.rank() != 0:  # every process's Trainer must be set up alike
        yield lambda *_: None
        return
    if anew:
        RunIds(results).of(record, anew=True)
    live: _RecordRun | None = None
    has_failed = False

    def log_epoch(curve: str, epoch: int, figures: dict[str, float]) -> None:
        nonlocal live, has_failed
        try:
            if not has_failed:
                live = live or _RecordRun(results, record, is_online())
                live.log_epoch(curve, epoch, figures)
        except Exception as error:  # the client raises its transport's errors as well as its own
            has_failed = True
            say(f"wandb failed ({error}). Training goes on without live curves.")

    is_finished = False
    try:
        yield log_epoch
        is_finished = record.status == OK
    finally:
        with suppress(Exception):  # `log_new_runs` tries again, and reports
            if live and is_finished:
                live.complete(record)
            elif live:
                live.run.finish(exit_code=1)


def log_new_runs(results: Results, upload_clips: bool = False) -> None:
    """A run for each record that has none yet, and one that holds the task's table and the leaderboard."""
    if is_disabled():
        return
    with results.lock("wandb"):
        records = [record for record in results.records() if record.status == OK]
        board = results.folder.parent / "leaderboard.csv"
        shown = [_mark(results, record).name for record in records], board.read_bytes() if board.is_file() else ""
        done = results.folder / "wandb" / "logged" / digest(shown, upload_clips)
        if not records or done.exists():
            return
        try:
            online = is_online()
            for record in records:
                if not _mark(results, record).exists():
                    _RecordRun(results, record, online).complete(record)
            address = _log_tables(results, board, online, upload_clips)
            if online:
                refresh_workspace(results)
            write_atomic(done, "")
        except Exception as error:
            say(f"wandb failed ({error}). The results are safe; run the same command to log them again.")
            return
    offline = f"wandb runs are offline. To upload them: wandb sync {results.folder}/wandb/offline-run-*"
    say(f"wandb: {address}" if online else offline)


def _log_tables(results: Results, board: Path, online: bool, upload_clips: bool) -> str:
    """Returns the project's address."""
    import wandb

    name = f"{results.folder.name}-comparison"
    with start_run(results, RunIds(results).of_comparison, online, name, "comparison", {}) as run:
        tables = {"comparison": wandb.Table(dataframe=results.read_table().astype({"n": float}))}
        if board.is_file() and board.read_bytes().startswith(b"system,profile,rank"):
            tables["leaderboard"] = wandb.Table(dataframe=pd.read_csv(board))
        run.log(tables)
        if upload_clips:
            run.log({"report": wandb.Html((results.folder / "report.html").read_text(encoding="utf-8"))})
        return str(run.project_url) if online else ""


def _log_confusions(run: Any, comparison: Comparison) -> None:
    import wandb

    (entry,) = comparison.entries
    columns = ["Actual", "Predicted", "nPredictions"]  # as wandb.plot.confusion_matrix names them
    for subset in comparison.subsets:
        if not entry.predicted(subset):
            continue
        counts, classes = comparison.confusion(entry, subset), class_titles(comparison.task, subset)
        cells = [[classes[true], classes[said], int(count)] for (true, said), count in np.ndenumerate(counts)]
        table, fields = wandb.Table(columns, cells), {name: name for name in columns}
        chart = wandb.plot_table("wandb/confusion_matrix/v1", table, fields, {"title": subset.name})
        run.log({metric_name("confusion", subset.name): chart})
