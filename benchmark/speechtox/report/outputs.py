"""Writing everything that is derived from a task's records."""

from pathlib import Path

import xxhash
from pydantic import BaseModel, ValidationError

from speechtox.data.tables.writing import spreadsheet_safe_csv
from speechtox.report import render
from speechtox.report.export import Chosen
from speechtox.report.leaderboard import Leaderboard
from speechtox.report.lookup import Lookup
from speechtox.report.sections import Section
from speechtox.report.summary import Summary, summary_of
from speechtox.report.supporting import supporting
from speechtox.results.comparison import Comparison
from speechtox.results.details import Details
from speechtox.results.figures import as_frame
from speechtox.results.folder import TABLES, Results
from speechtox.results.records import Record, TaskRecord
from speechtox.runtime.console import say
from speechtox.runtime.files import digest, source_digest, write_atomic

OUTPUTS = (*TABLES, "table.md", "table.tex", "report.html", "report-public.html")
STAMP = "outputs.json"
LEADERBOARD_SIGNS = {
    "leaderboard.csv": b"system,profile,rank,mean",
    "leaderboard.md": b"## Leaderboard: macro F1",
    "leaderboard.html": "· speechtox</title>".encode(),
}


class Stamp(BaseModel):
    """What lets a repeated bench skip the bootstrap."""

    made_from: str
    outputs: str  # a digest of the files, so that one which was edited or damaged is written again
    summary: Summary


def write_outputs(
    results: Results, task: TaskRecord, records: list[Record], outdated: dict[str, str], reuse: bool
) -> Summary:
    """With `reuse`, outputs made from these same records by this same code are left alone."""
    from speechtox.report.page import write_pages

    folder = results.folder
    code = source_digest("results/*.py", "report/*.py", "report/templates/*")
    made_from = digest(_contents(sorted(results.records_folder.glob("*.gz"))), outdated, code, folder.name)
    outputs = [folder / name for name in OUTPUTS]
    stamp = _stamp(folder) if reuse else None
    if stamp and (stamp.made_from, stamp.outputs) == (made_from, _contents(outputs)):
        return stamp.summary
    comparison = Comparison(task, records, outdated)
    details = Details(comparison)
    lookup = Lookup(comparison, details)
    summary, others = summary_of(lookup, folder.name), supporting(lookup)
    opening = Section(task.title, notes=[f"{answer.question} {answer.text}" for answer in summary.answers])
    write_atomic(folder / "table.csv", spreadsheet_safe_csv(as_frame(comparison.figures)))
    write_atomic(folder / "details.csv", spreadsheet_safe_csv(as_frame(details.figures)))
    write_atomic(folder / "cost.csv", spreadsheet_safe_csv(comparison.cost))
    write_atomic(folder / "table.md", render.markdown([opening, summary.headline, *others.in_order()]))
    write_atomic(folder / "table.tex", render.latex(Chosen([summary], [], []).section()))
    _write_submissions(folder / "submissions", comparison)
    write_pages(results, lookup, summary, others)
    stamp = Stamp(made_from=made_from, outputs=_contents(outputs), summary=summary)
    write_atomic(folder / STAMP, stamp.model_dump_json())
    return summary


def write_leaderboard(out: Path, summaries: list[Summary]) -> None:
    """A file of that name that speechtox did not write is left alone."""
    from speechtox.report.page import leaderboard_page

    board = Leaderboard(summaries)
    contents = {
        "leaderboard.csv": spreadsheet_safe_csv(board.frame()),
        "leaderboard.md": render.markdown([board.section()], bold_best=True),
        "leaderboard.html": leaderboard_page(board),
    }
    for name, content in contents.items():
        file = out / name
        if file.exists() and LEADERBOARD_SIGNS[name] not in file.read_bytes()[:1000]:
            say(f"{file} is not one that speechtox wrote, so it stays. Move it to get the leaderboard there.")
        else:
            write_atomic(file, content)


def stored_summary(folder: Path) -> Summary | None:
    stamp = _stamp(folder)
    return stamp.summary if stamp else None


def _contents(files: list[Path]) -> str:
    return digest([xxhash.xxh3_64_hexdigest(file.read_bytes()) for file in files if file.exists()])


def _stamp(folder: Path) -> Stamp | None:
    try:
        return Stamp.model_validate_json((folder / STAMP).read_bytes())
    except FileNotFoundError, ValidationError:
        return None


def _write_submissions(folder: Path, comparison: Comparison) -> None:
    """The first seed's test predictions, in the shared task's format."""
    wanted = comparison.task.submission_ids
    if not wanted:
        return
    for stale in folder.glob("*.seed*.tsv"):
        stale.unlink()
    for entry in comparison.entries:
        for fit in entry.record.protocols.get("official", []):
            if fit.ids == wanted and not entry.record.classes:
                labels = (comparison.task.classes[row.index(max(row))] for row in fit.probabilities)
                lines = ["File_Name\tClass Label Short", *map("\t".join, zip(wanted, labels, strict=True))]
                write_atomic(folder / f"{entry.record.name}.tsv", "\n".join(lines) + "\n")
