"""A task's wandb workspace. Its address is kept, so that it is updated and not made twice."""

from pathlib import Path
from typing import Any

from speechtox.errors import InputError
from speechtox.report.wandb_link import RunIds, is_online, metric_name, project
from speechtox.results.comparison import Comparison
from speechtox.results.folder import Results
from speechtox.runtime.files import read_json_gz, write_json_gz

MAX_RUNS = 500  # wandb's panels would stop at 10


def _note(results: Results) -> Path:
    return results.folder / "wandb" / "workspace.json.gz"


def save_workspace(results: Results, entity: str | None = None) -> str:
    """Returns its address."""
    if not is_online():
        raise InputError("A workspace lives in your wandb account. Run `wandb login`, unset WANDB_MODE, and go online.")
    import wandb
    import wandb_workspaces.workspaces as workspaces

    try:
        workspace = _saved(results, entity) or workspaces.Workspace(
            entity=entity or wandb.Api().default_entity, project=project(), name=f"speechtox: {results.folder.name}"
        )
        workspace.sections = _sections(results)
        workspace.settings.max_runs = MAX_RUNS
        workspace.runset_settings = _current_runs(results)
        address = str(workspace.save().url)
    except Exception as error:  # the client raises its transport's errors as well as its own
        raise InputError(f"wandb did not save the workspace: {error}") from error
    write_json_gz(_note(results), {"address": address, "entity": workspace.entity, "project": workspace.project})
    return address


def refresh_workspace(results: Results) -> None:
    """If there is one, it leaves out the runs that have since been superseded. Its panels stay as the user has them."""
    if workspace := _saved(results, None):
        workspace.runset_settings = _current_runs(results)
        workspace.save()


def _saved(results: Results, entity: str | None) -> Any:
    import wandb_workspaces.workspaces as workspaces

    if not _note(results).exists():
        return None
    note = read_json_gz(_note(results))
    if note["project"] != project() or entity not in (None, note["entity"]):
        return None
    try:
        return workspaces.Workspace.from_url(note["address"])
    except ValueError:  # it has been deleted
        return None


def _current_runs(results: Results) -> Any:
    import wandb_workspaces.workspaces as workspaces

    ids = RunIds(results)
    filters = [workspaces.Config("results") == ids.of_comparison]
    if superseded := ids.superseded(results.records()):
        filters.append(workspaces.Config("run").notin(superseded))
    groups = [workspaces.Config(key) for key in ("system", "profile", "audio")]
    return workspaces.RunsetSettings(filters=filters, groupby=groups)


def _sections(results: Results) -> list[Any]:
    import wandb_workspaces.reports.v2 as reports
    import wandb_workspaces.workspaces as workspaces

    records = results.records()
    comparison = Comparison(results.task(), records)
    scores = {each.name: metric_name(each.name, each.metric) for each in comparison.leading}
    fits = dict.fromkeys(fit.name for record in records for fit in record.fits if fit.history)
    speed, quality = (
        reports.SummaryMetric(name) for name in ("cost_clips_per_second", scores[comparison.primary.name])
    )
    panels = {
        "Tables": [reports.WeavePanelSummaryTable(table_name=name) for name in ("leaderboard", "comparison")],
        "Scores": [
            reports.BarPlot(title=title, metrics=[name], max_runs_to_show=MAX_RUNS, max_bars_to_show=MAX_RUNS)
            for title, name in scores.items()
        ],
        "Quality against cost": [reports.ScatterPlot(x=speed, y=quality, log_x=True)],
        "Learning curves": [
            reports.LinePlot(
                title=fit, x="epoch", y=[metric_name("curve", fit, "dev_macro_f1")], max_runs_to_show=MAX_RUNS
            )
            for fit in fits
        ],
    }
    return [workspaces.Section(name=name, panels=each, is_open=True) for name, each in panels.items()]
