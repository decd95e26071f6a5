"""The command line. Each command imports what it needs, so that `--help` and `list` start at once."""

import argparse
import io
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from speechtox.errors import InputError, printable

INTERRUPTED = 130


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"speechtox {version('speechtox')}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="speechtox", description="Benchmarks for hate and toxicity in speech.")
    parser.add_argument(
        "--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="show the release and exit"
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    shared: dict[str, dict] = {
        "task": {"metavar": "TASK", "help": "a built-in task, a card (.yaml), or your own table or folder of clips"},
        "--data": {"metavar": "DIR", "help": "the task's folder; without it, labels and transcripts are downloaded"},
        "--out": {"metavar": "DIR", "default": "results", "help": "holds a folder per task (default: results)"},
        "--profile": {"default": "quick", "help": "quick (default), or paper: the published sizes, meant for a GPU"},
        "--language": {
            "metavar": "CODE",
            "help": "of your own table, such as en: picks encoders and speech recognition",
        },
    }

    def command(run: Callable[..., int | None], *arguments: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(run.__name__.strip("_"), help=run.__doc__, description=run.__doc__)
        sub.set_defaults(run=run)
        for name in arguments:
            sub.add_argument(name, **shared[name])
        return sub

    sub = command(_bench, "task", "--data", "--profile", "--out", "--language")
    sub.add_argument("--systems", metavar="A,B", help="names, recipe files or `all`; override with NAME:setting=value")
    sub.add_argument("--seeds", metavar="N", type=int, default=1, help="run seeds 0 to N-1 (default: 1)")
    sub.add_argument("--first-seed", metavar="N", type=int, default=0, help="start there instead; tune from 100 up")
    sub.add_argument("--audio", default="real", help="real (default), or synthetic: speak the transcripts")
    sub.add_argument("--evaluations", metavar="A,B", help="train only the fits that these need")
    sub.add_argument("--rerun", action="store_true", help="run these systems again, even if their records are current")
    sub.add_argument("--upload-clips", action="store_true", help="send wandb the report with transcripts and audio")
    command(_data, "task", "--data", "--language")
    command(_list)
    sub = command(_score, "task", "--data", "--out")
    sub.add_argument("file", metavar="FILE", help="ids and labels: .csv, .tsv, .xlsx, .jsonl, or a submission's .zip")
    sub.add_argument("--json", dest="as_json", action="store_true", help="print {evaluation: {metric: value}}")
    command(_report, "--out")
    sub = command(_dashboard, "task", "--out")
    sub.add_argument("--entity", help="the wandb user or team (default: yours)")
    sub = command(_train, "task", "--data", "--profile", "--language")
    sub.add_argument("--system", required=True, help="a name or a recipe file")
    sub.add_argument("--save", required=True, metavar="DIR", help="a new or empty folder")
    sub.add_argument("--seed", type=int, default=0)
    sub = command(_predict)
    sub.add_argument("model", metavar="DIR", help="a folder that `train` saved")
    sub.add_argument("inputs", metavar="INPUT", nargs="*", help="a sentence, audio or video file, folder, or table")
    sub.add_argument(
        "--text", dest="texts", action="append", default=[], help="a sentence, even if it looks like a path"
    )
    sub.add_argument("--transcript", help="of a single recording; without it, Whisper makes one")
    sub.add_argument("--output", metavar="FILE.csv", help="write here instead of to standard output")
    sub.add_argument("--trust-code", action="store_true", help="allow a network or system from outside speechtox")
    sub = command(_cache)
    sub.add_argument("--prune", metavar="DAYS", type=float, help="delete what was not used for this long; 0 for all")
    sub = command(_speed, "--out")
    sub.add_argument("--data", metavar="DIR", help="holds telugu/ and detoxy/; without it, the demo's clips are used")
    sub.add_argument("--only", metavar="A,B", help="some of the paths that docs/speed.md names")
    return parser


def _bench(**options: Any) -> int:
    """train and compare systems on a task"""
    from speechtox.api.bench import bench
    from speechtox.runtime import distributed

    table = bench(**options)
    if distributed.rank() == 0:
        _show_headline(Path(table.attrs["folder"]))
    if table.attrs["failure"]:
        _complain(table.attrs["failure"])
        return 1
    return 0


def _show_headline(folder: Path) -> None:
    from speechtox.report.outputs import stored_headline
    from speechtox.report.render import show

    show(stored_headline(folder))
    print(printable(f"\nTables and report.html are in {folder}"))


def _data(task: str, data: str | None, language: str | None) -> None:
    """show what was found, what is missing, where to get it, and the audit"""
    from speechtox.data import audit
    from speechtox.engine.transcripts import transcribed_task
    from speechtox.report.render import show
    from speechtox.report.sections import audit_section, frame_section

    loaded = transcribed_task(task, data, language)
    coverage = frame_section(f"{loaded.card.title or loaded.card.name}: clips and recordings", audit.coverage(loaded))
    coverage.notes = list(loaded.notes)
    missing = (loaded.clips.recording == "").sum()
    if missing:
        coverage.notes.append(f"{missing} of {len(loaded.clips)} clips have no recording: {loaded.card.audio_help}.")
    findings = audit_section(audit.audit(loaded))
    findings.notes = [f"{name}: {each.note}" for name, each in loaded.evaluations.items() if each.note]
    classes = [frame_section(f"Classes by {counts.columns[0]}", counts) for counts in audit.class_counts(loaded)]
    show([coverage, *classes, findings])


def _list() -> None:
    """list the tasks and systems"""
    from speechtox.data.card import builtin_cards, find_card
    from speechtox.recipe import builtin_recipes, find_recipe

    width = max(map(len, builtin_recipes()))
    print("Tasks")
    for name in builtin_cards():
        print(f"  {name:{width}}  {find_card(name).title}")
    print("\nSystems")
    for recipe in map(find_recipe, builtin_recipes()):
        limit = f" [{recipe.only} only]" if recipe.only else ""
        print(f"  {recipe.name:{width}}  {recipe.description}{limit}")


def _score(task: str, file: str, data: str | None, out: str, as_json: bool) -> None:
    """score anyone's predictions, and rank them among ours"""
    from speechtox.api.score import rankings, score, scored
    from speechtox.data.loading import load_task
    from speechtox.report.render import show

    if as_json:
        print(json.dumps(score(task, file, data), indent=2))
    else:
        loaded = load_task(task, data, read_audio=False)
        show(rankings(loaded, scored(loaded, Path(file)), Path(out).expanduser()))


def _report(out: str) -> None:
    """rebuild the tables and reports from the records"""
    from speechtox.api.report import results_in, write_report

    for results in results_in(out):
        write_report(results)
        _show_headline(results.folder)


def _dashboard(task: str, out: str, entity: str | None) -> None:
    """save a wandb workspace that compares a task's runs"""
    from speechtox.data.card import find_card
    from speechtox.report.dashboards import create_workspace
    from speechtox.results.folder import Results

    print(create_workspace(Results(Path(out).expanduser() / find_card(task).name), entity))


def _train(**options: Any) -> None:
    """train one system and save it"""
    from speechtox.api.train import train

    print(printable(f"Saved to {train(**options)}"))


def _predict(
    model: str, inputs: list[str], texts: list[str], transcript: str | None, output: str | None, trust_code: bool
) -> int:
    """label new text, recordings, folders or tables with a saved model"""
    from speechtox.api.predict import load
    from speechtox.api.predict_output import require_free
    from speechtox.data.tables.writing import spreadsheet_safe_csv
    from speechtox.runtime.files import write_atomic

    if output:
        require_free(Path(output), inputs)
    result = load(model, trust_code).predict(inputs, transcript=transcript, texts=texts)
    text = spreadsheet_safe_csv(result.round(6))
    if output:
        write_atomic(Path(output), text)
    else:
        print(text, end="")
    errors = [error for error in result.get("error", []) if error]
    for error in errors:
        _complain(error)
    return 1 if errors else 0


def _cache(prune: float | None) -> None:
    """show the cache's size, or prune it"""
    from speechtox.runtime import cache

    if prune is not None:
        print(f"Freed {cache.prune(prune) / 1e6:,.0f} MB")
    sizes = cache.contents()
    for folder, size in sizes.items():
        print(f"{size / 1e6:10,.1f} MB  {folder.parent.name}/{folder.name}")
    print(f"{sum(sizes.values()) / 1e6:10,.1f} MB  in {cache.root()}")


def _speed(data: str | None, out: str, only: str | None) -> None:
    """time each path beside the usual way of doing it"""
    from speechtox.speed.suite import run_suite

    run_suite(Path(data) if data else None, Path(out), only.split(",") if only else None)


def _complain(message: str) -> None:
    print(printable(message), file=sys.stderr)


def main(arguments: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # tables and labels are not ASCII, whatever the locale says
    options = vars(_parser().parse_args(arguments))
    try:
        return options.pop("run")(**options) or 0
    except InputError as error:
        _complain(f"speechtox: {error}")
    except OSError as error:
        _complain(f"speechtox: {error}. Finished work is kept; mend this and run the command again.")
    except KeyboardInterrupt:
        _complain("\nInterrupted. Run the same command to go on from here.")
        return INTERRUPTED
    return 1
