"""Weights & Biases. Runs are replayed from the records after those are safe, so a failure here loses nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from speechtox.errors import InputError
from speechtox.results.comparison import PUBLISHED, Comparison
from speechtox.results.records import OK, Record, Results
from speechtox.runtime.console import say
from speechtox.runtime.files import digest, write_atomic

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
        marks = [digest(record.name, record.setup, sorted(record.protocols)) for record in records]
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
    def _run(self, task: dict[str, Any], **options: Any) -> Iterator[Any]:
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
            group=task["name"],
            dir=self.results.folder,
            mode=mode,
            reinit="create_new",
            settings=settings,
            **options,
        ) as run:
            yield run
            if self.online:
                self.where = f"wandb: {run.project_url}"

    def log_record(self, task: dict[str, Any], record: Record) -> None:
        import wandb

        config = {key: getattr(record, key) for key in ("system", "profile", "audio", "seed", "data", "code_version")}
        config |= {"task": task["name"], "recipe": record.recipe, "revisions": record.revisions, **record.provenance}
        comparison = Comparison(task, [record])
        with self._run(task, name=record.name, job_type=record.system[:64], config=config) as run:
            run.define_metric("curves/*", step_metric="epoch")
            for epoch in range(max((len(fit["history"]) for fit in record.fits), default=0)):
                reached = {fit["name"]: fit["history"][epoch] for fit in record.fits if epoch < len(fit["history"])}
                curves = {
                    f"curves/{fit}/{k}": v
                    for fit, values in reached.items()
                    for k, v in values.items()
                    if k not in ("epoch", "steps")
                }
                run.log({"epoch": epoch + 1, **curves})
            for view in comparison.views:
                if len(comparison.entries[0].predicted(view).rows):
                    counts = comparison.confusion(comparison.entries[0], view)
                    cells = [
                        [a, b, int(counts[i, j])]
                        for i, a in enumerate(task["classes"])
                        for j, b in enumerate(task["classes"])
                    ]
                    columns = ["Actual", "Predicted", "nPredictions"]  # as wandb.plot.confusion_matrix names them
                    chart = wandb.plot_table(
                        "wandb/confusion_matrix/v1",
                        wandb.Table(columns, cells),
                        {name: name for name in columns},
                        {"title": view.name},
                    )
                    run.log({f"confusion/{view.name}": chart})
            table = comparison.table[(comparison.table.status == OK) & (comparison.table.profile != PUBLISHED)]
            summary = {f"cost/{name}": value for name, value in record.cost.items()}
            for row in table.itertuples():
                name = f"{row.evaluation}/{row.metric}"
                summary |= {name: row.value, f"{name}_low": row.low, f"{name}_high": row.high}
            run.summary.update(summary)

    def log_summary(self, task: dict[str, Any], upload_clips: bool) -> None:
        import wandb

        with self._run(
            task, name=f"{task['name']}-comparison", job_type="comparison", config={"task": task["name"]}
        ) as run:
            run.log({"comparison": wandb.Table(dataframe=self.results.read_table().astype({"n": float}))})
            if upload_clips:
                run.log({"report": wandb.Html((self.results.folder / "report.html").read_text(encoding="utf-8"))})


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
    scores = [f"{name}/{evaluation['metric']}" for name, evaluation in task["evaluations"].items()]
    fits = dict.fromkeys(fit["name"] for record in results.records() for fit in record.fits if fit["history"])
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
            name=f"speechtox: {task['name']}",
            sections=[workspaces.Section(name=name, panels=each, is_open=True) for name, each in panels.items()],
            runset_settings=workspaces.RunsetSettings(
                filters=[workspaces.Config("task") == task["name"]],
                groupby=[workspaces.Config(key) for key in ("system", "profile", "audio")],
            ),
        )
        return workspace.save().url
    except Exception as error:  # the client raises its transport's errors as well as its own
        raise InputError(f"wandb did not save the workspace: {error}") from error
