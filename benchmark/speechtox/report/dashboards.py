"""Weights & Biases. Runs are replayed from the records after those are safe, so a failure here loses nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from speechtox.errors import InputError
from speechtox.results.comparison import Comparison
from speechtox.results.figures import PUBLISHED
from speechtox.results.folder import Results
from speechtox.results.records import OK, Record, TaskRecord
from speechtox.runtime.console import say
from speechtox.runtime.files import digest, without_folders, write_atomic

TIMEOUT_SECONDS = 30
# By default wandb also sends the console, the command line, the code, the git state and the host's name.
PRIVATE = {
    "console": "off",
    "save_code": False,
    "disable_git": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
    "host": "speechtox",
}


def project() -> str:
    return os.environ.get("WANDB_PROJECT", "speechtox")


def log_new_runs(results: Results, upload_clips: bool = False) -> None:
    """A run for each record that has none yet, and then one that holds the comparison table."""
    if os.environ.get("WANDB_MODE") == "disabled":
        return
    folder = results.folder / "wandb"
    with results.lock("wandb"):
        records = [record for record in results.records() if record.status == OK]
        marks = [_mark(record) for record in records]
        summary = digest(marks, upload_clips)
        if not records or (folder / "logged" / summary).exists():
            return
        try:
            logger, task = _Logger(results), results.task()
            for record, mark in zip(records, marks, strict=True):
                if not (folder / "logged" / mark).exists():
                    logger.log_record(task, record)
                    write_atomic(folder / "logged" / mark, "")
            logger.log_summary(task, upload_clips)
            write_atomic(folder / "logged" / summary, "")
            say(logger.where)
        except Exception as error:
            say(f"wandb failed ({error}). The results are safe; run the same command to log them again.")


def _mark(record: Record) -> str:
    """Names what was logged. A rerun has the same setup and a later time; format 1 had no reruns."""
    finished = [record.provenance.finished] if record.identity else []
    return digest(record.name, record.setup, sorted(record.protocols), *finished)


def _logged_in() -> bool:
    # Unless the user asked for them, wandb's own crash reports stay at home too.
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    return os.environ.get("WANDB_MODE") not in ("offline", "dryrun") and wandb.login(prompt=False, verify=False)


class _Logger:
    def __init__(self, results: Results) -> None:
        self.results, self.online = results, _logged_in()
        self.where = f"wandb runs are offline. To upload them: wandb sync {results.folder}/wandb/offline-run-*"

    @contextmanager
    def _run(self, task: TaskRecord, **options: Any) -> Iterator[Any]:
        import wandb

        timeouts = {
            "init_timeout": TIMEOUT_SECONDS,
            "finish_timeout": 4 * TIMEOUT_SECONDS,
            "finish_timeout_raises": True,
        }
        settings = wandb.Settings(silent=True, **timeouts, **PRIVATE)
        mode: Any = "online" if self.online else "offline"
        # `create_new` leaves alone a run of the user's own; leaving the block finishes ours, or the next would join it.
        with wandb.init(
            project=project(),
            group=task.name,
            dir=self.results.folder,
            mode=mode,
            reinit="create_new",
            settings=settings,
            **options,
        ) as run:
            yield run
            if self.online:
                self.where = f"wandb: {run.project_url}"

    def log_record(self, task: TaskRecord, record: Record) -> None:
        fields = {"system", "profile", "audio", "seed", "data", "identity", "code_version", "recipe", "revisions"}
        config = record.model_dump(include=fields) | record.provenance.model_dump() | {"task": task.name}
        config = without_folders(config)  # a record of format 1 may hold paths
        comparison = Comparison(task, [record])
        with self._run(task, name=record.name, job_type=config["system"][:64], config=config) as run:
            _log_curves(run, record)
            _log_confusions(run, comparison)
            costs = record.cost.model_dump() if record.cost else {}
            summary = {f"cost/{name}": value for name, value in costs.items()}
            for figure in comparison.figures:
                if figure.exists and figure.profile != PUBLISHED:
                    name = f"{figure.evaluation}/{figure.metric}"
                    summary |= {name: figure.value, f"{name}_low": figure.low, f"{name}_high": figure.high}
            run.summary.update(summary)

    def log_summary(self, task: TaskRecord, upload_clips: bool) -> None:
        import wandb

        with self._run(task, name=f"{task.name}-comparison", job_type="comparison", config={"task": task.name}) as run:
            run.log({"comparison": wandb.Table(dataframe=self.results.read_table().astype({"n": float}))})
            if upload_clips:
                run.log({"report": wandb.Html((self.results.folder / "report.html").read_text(encoding="utf-8"))})


def _log_curves(run: Any, record: Record) -> None:
    run.define_metric("curves/*", step_metric="epoch")
    by_epoch: dict[int, dict[str, Any]] = {}
    for fit in record.fits:
        for epoch, values in enumerate(fit.history, 1):
            curves = {f"curves/{fit.name}/{name}": values[name] for name in values.keys() - {"epoch", "steps"}}
            by_epoch.setdefault(epoch, {}).update(curves)
    for epoch, curves in by_epoch.items():
        run.log({"epoch": epoch, **curves})


def _log_confusions(run: Any, comparison: Comparison) -> None:
    import wandb

    (entry,), classes = comparison.entries, comparison.classes
    columns = ["Actual", "Predicted", "nPredictions"]  # as wandb.plot.confusion_matrix names them
    for subset in comparison.subsets:
        if not entry.predicted(subset):
            continue
        counts = comparison.confusion(entry, subset)
        cells = [[classes[true], classes[said], int(count)] for (true, said), count in np.ndenumerate(counts)]
        table, fields = wandb.Table(columns, cells), {name: name for name in columns}
        chart = wandb.plot_table("wandb/confusion_matrix/v1", table, fields, {"title": subset.name})
        run.log({f"confusion/{subset.name}": chart})


def create_workspace(results: Results, entity: str | None = None) -> str:
    """Save a workspace that compares the task's runs, and return its address."""
    if not (results.records_folder).is_dir():
        raise InputError(f"{results.folder} has no records. Run `speechtox bench` first, or give --out.")
    if not _logged_in():
        raise InputError("A workspace lives in your wandb account. Run `wandb login`, and unset WANDB_MODE.")
    import wandb
    import wandb_workspaces.reports.v2 as reports
    import wandb_workspaces.workspaces as workspaces

    task = results.task()
    scores = [f"{name}/{evaluation.metric}" for name, evaluation in task.evaluations.items()]
    fits = dict.fromkeys(fit.name for record in results.records() for fit in record.fits if fit.history)
    panels = {
        "Scores": [reports.BarPlot(title=score, metrics=[score]) for score in scores],
        "Quality against cost": [
            reports.ScatterPlot(
                x=reports.SummaryMetric("cost/clips_per_second"), y=reports.SummaryMetric(scores[0]), log_x=True
            )
        ],
        "Learning curves": [reports.LinePlot(title=fit, x="epoch", y=[f"curves/{fit}/dev_macro_f1"]) for fit in fits],
    }
    try:
        workspace = workspaces.Workspace(
            entity=entity or wandb.Api().default_entity,
            project=project(),
            name=f"speechtox: {task.name}",
            sections=[workspaces.Section(name=name, panels=each, is_open=True) for name, each in panels.items()],
            runset_settings=workspaces.RunsetSettings(
                filters=[workspaces.Config("task") == task.name],
                groupby=[workspaces.Config(key) for key in ("system", "profile", "audio")],
            ),
        )
        return workspace.save().url
    except Exception as error:  # the client raises its transport's errors as well as its own
        raise InputError(f"wandb did not save the workspace: {error}") from error
