"""The command line. Each command imports what it needs, so that `--help` and `list` start at once."""

import argparse
import io
import itertools
import json
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from speechtox.errors import InputError, printable

if TYPE_CHECKING:
    from speechtox.report.summary import Summary

INTERRUPTED = 130
PIPE_BYTES = 2**16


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
    sub.add_argument(
        "--transfer", metavar="TASK,...", help="also score each system on these tasks or tables; or `none`"
    )
    sub.add_argument("--conditions", metavar="A,B", help="also score under noise, babble, phone, codec, silence or asr")
    sub.add_argument("--condition-clips", metavar="N", type=int, help="try the conditions on a fixed sample of clips")
    sub.add_argument("--rerun", action="store_true", help="run these systems again, even if their records are current")
    sub.add_argument("--upload-clips", action="store_true", help="send wandb the report with transcripts and audio")
    command(_data, "task", "--data", "--language")
    command(_list)
    sub = command(_score, "task", "--data", "--out")
    sub.add_argument("file", metavar="FILE", help="ids and labels: .csv, .tsv, .xlsx, .jsonl, or a submission's .zip")
    sub.add_argument("--json", dest="as_json", action="store_true", help="print {evaluation: {metric: value}}")
    sub.add_argument("--keep", metavar="NAME", help="keep the predictions as a row of the task's tables")
    sub = command(_compare, "task", "--out")
    sub.add_argument("first", metavar="A", help="a system; NAME@paper or NAME@synthetic if it has several rows")
    sub.add_argument("second", metavar="B")
    sub.add_argument("--evaluation", metavar="E", help="default: the task's first")
    sub.add_argument("--json", dest="as_json", action="store_true", help="print difference, low, high and p")
    sub = command(_forget, "task", "--out")
    sub.add_argument("system", metavar="SYSTEM", help="all its rows, or NAME@paper or NAME@synthetic for some")
    sub = command(_report, "--out")
    sub.add_argument("--systems", metavar="A,B", help="the rows, in this order")
    sub.add_argument("--evaluations", metavar="A,B", help="the columns: test, detoxy/test, or a task's name")
    sub.add_argument("--to", metavar="FILE", help="write that table as .tex, .md or .csv")
    sub = command(_dashboard, "task", "--out")
    sub.add_argument("--entity", help="the wandb user or team (default: yours)")
    sub = command(_train, "task", "--data", "--profile", "--language")
    sub.add_argument("--system", required=True, help="a name or a recipe file")
    sub.add_argument("--save", required=True, metavar="DIR", help="a new or empty folder")
    sub.add_argument("--seed", type=int, default=0)
    sub.add_argument(
        "--max-false-positives",
        metavar="RATE",
        type=float,
        help="store a threshold that flags this share of harmless clips",
    )
    sub = command(_predict)
    sub.add_argument("model", metavar="MODEL", help="a folder that `train` saved, or a system such as toxic-bert")
    sub.add_argument(
        "inputs",
        metavar="INPUT",
        nargs="*",
        help="a sentence, recording, folder or table; or -, for sound on standard input",
    )
    sub.add_argument(
        "--text", dest="texts", action="append", default=[], help="a sentence, even if it looks like a path"
    )
    sub.add_argument("--transcript", help="of a single recording; without it, Whisper makes one")
    sub.add_argument("--output", metavar="FILE.csv", help="write here instead of to standard output")
    sub.add_argument("--sample-rate", metavar="HZ", type=int, help="standard input is bare 16-bit mono at this rate")
    sub.add_argument("--no-evidence", dest="evidence", action="store_false", help="skip the search for deciding words")
    sub.add_argument("--trust-code", action="store_true", help="allow a network or system from outside speechtox")
    sub = command(_cache)
    sub.add_argument("--prune", metavar="DAYS", type=float, help="delete what was not used for this long; 0 for all")
    sub = command(_speed, "--out")
    sub.add_argument("--data", metavar="DIR", help="holds a folder per dataset; without it, the demo's clips are used")
    sub.add_argument("--only", metavar="A,B", help="some of the paths that docs/speed.md names")
    return parser


def _bench(**options: Any) -> int:
    """train and compare systems on a task, or on several: TASK,TASK"""
    from speechtox.api.bench import bench
    from speechtox.report.outputs import stored_summary
    from speechtox.runtime import distributed

    table = bench(**options)
    if distributed.rank() == 0:
        folder = Path(table.attrs["folder"])
        folders = [folder / name for name in table.task.unique()] if "task" in table else [folder]
        _show([summary for summary in map(stored_summary, folders) if summary], folders[0].parent)
    if table.attrs["failure"]:
        _complain(table.attrs["failure"])
        return 1
    return 0


def _show(summaries: list[Summary], out: Path) -> None:
    from speechtox.report import terminal
    from speechtox.report.leaderboard import Leaderboard

    if len(summaries) == 1:
        terminal.show_task(summaries[0])
        print(printable(f"\nTables and report.html are in {out / summaries[0].name}"))
    else:
        terminal.show_leaderboard(Leaderboard(summaries).section())
        print(printable(f"\nleaderboard.html, and a folder of tables for each task, are in {out}"))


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


def _score(task: str, file: str, data: str | None, out: str, as_json: bool, keep: str | None) -> None:
    """score anyone's predictions, and rank them among ours"""
    from speechtox.api.outside import Keep
    from speechtox.api.score import rankings, score, scored, task_to_score
    from speechtox.report.render import show

    if as_json:
        print(json.dumps(score(task, file, data, keep=keep, out=out), indent=2))
    else:
        loaded, folder = task_to_score(task, data, Path(file)), Path(out).expanduser()
        show(rankings(loaded, scored(loaded, Path(file), Keep(keep, folder, data) if keep else None), folder))


def _compare(task: str, first: str, second: str, evaluation: str | None, out: str, as_json: bool) -> None:
    """test the difference between any two systems of a finished bench"""
    from speechtox.api.authoring import compare
    from speechtox.report.sections import metric_title, p_text

    found = compare(task, first, second, evaluation, out)
    if as_json:
        untested = dict.fromkeys(("low", "high", "p")) if math.isnan(found.p) else {}
        print(json.dumps(vars(found) | untested, indent=2))
        return
    print(printable(f"{first} less {second}: {metric_title(found.metric)} on {found.n} clips of {found.evaluation}"))
    if math.isnan(found.p):
        print(f"difference {found.difference:+.3f}; its clips form too few groups for an interval or a test")
    else:
        print(f"difference {found.difference:+.3f} [{found.low:+.3f}, {found.high:+.3f}], p = {p_text(found.p)}")
        print("Paired and uncorrected: sound for a pair that you chose before you saw the table.")


def _forget(task: str, system: str, out: str) -> None:
    """take a system out of a task's tables"""
    from speechtox.api.authoring import forget

    print(printable(f"{system} is out of the tables. Its records are kept in {forget(task, system, out)}"))


def _report(out: str, systems: str | None, evaluations: str | None, to: str | None) -> None:
    """rebuild the tables, reports and leaderboard from the records; or make a table of chosen rows and columns"""
    from speechtox.api.names import listed
    from speechtox.api.report import results_in, write_leaderboard, write_report
    from speechtox.report.export import Chosen, require_free
    from speechtox.report.render import show

    folder, is_chosen = Path(out).expanduser(), bool(systems or evaluations or to)
    if to:
        require_free(Path(to))
    summaries = write_leaderboard(folder, [write_report(results, reuse=is_chosen) for results in results_in(out)])
    if not is_chosen:
        _show(summaries, folder)
    elif to:
        Chosen(summaries, listed(systems), listed(evaluations)).write(Path(to))
        print(printable(f"Wrote {to}"))
    else:
        show([Chosen(summaries, listed(systems), listed(evaluations)).section()])


def _dashboard(task: str, out: str, entity: str | None) -> None:
    """save or update a wandb workspace that compares a task's runs"""
    from speechtox.api.report import results_of
    from speechtox.report.workspace import save_workspace

    print(save_workspace(results_of(task, out), entity))


def _train(**options: Any) -> None:
    """train one system and save it"""
    from speechtox.api.train import train

    print(printable(f"Saved to {train(**options)}"))


def _predict(
    model: str,
    inputs: list[str],
    texts: list[str],
    transcript: str | None,
    output: str | None,
    sample_rate: int | None,
    evidence: bool,
    trust_code: bool,
) -> int:
    """label new text, recordings, folders, tables or live sound"""
    from speechtox.api.predict import group_size, load
    from speechtox.api.predict_inputs import requests_for
    from speechtox.api.predict_output import require_free, write_rows
    from speechtox.data.audio.live import from_standard_input

    is_live, file = "-" in inputs, Path(output) if output else None
    if is_live and (len(inputs) > 1 or texts or transcript is not None):
        raise InputError("`-` is sound on standard input, and goes alone. For the sentence, write --text=-")
    if sample_rate is not None and not is_live:
        raise InputError("--sample-rate is for bare samples on standard input, `-`. A file states its own.")
    if is_live and sys.stdin.isatty():
        raise InputError("`-` reads sound from a pipe, as in: arecord -f cd | speechtox predict MODEL -")
    if file:
        require_free(file, inputs)
    opened = load(model, trust_code)
    if not is_live:
        requests = requests_for(inputs, texts, transcript)
        errors = write_rows(opened.row_groups(requests, evidence), file, group_size(requests))
    else:
        if sample_rate is None:
            rows = opened.stretch_rows(from_standard_input(), evidence)
        else:
            rows = opened.stream(iter(lambda: os.read(0, PIPE_BYTES), b""), sample_rate, evidence)
        first = next(rows, None)
        if first is None:
            _complain("No speech was found.")
        errors = write_rows(([row] for row in itertools.chain([first] if first else [], rows)), file, group_size=1)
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
    """time each path beside the fastest other libraries"""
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
