"""Writing everything that is derived from a task's records."""

from pathlib import Path

import xxhash
from pydantic import BaseModel, ValidationError

from speechtox.data.tables.writing import spreadsheet_safe_csv
from speechtox.report import render
from speechtox.report.headline import Headline
from speechtox.report.sections import Section
from speechtox.report.supporting import supporting
from speechtox.results.comparison import Comparison
from speechtox.results.details import Details
from speechtox.results.figures import as_frame
from speechtox.results.folder import TABLES, Results
from speechtox.results.records import Record, TaskRecord
from speechtox.runtime.files import digest, source_digest, write_atomic

OUTPUTS = (*TABLES, "table.md", "table.tex", "report.html", "report-public.html")
STAMP = "outputs.json"


class Stamp(BaseModel):
    """What lets a repeated bench skip the bootstrap."""

    made_from: str
    outputs: str  # a digest of the files, so that one which was edited or damaged is written again
    headline: list[Section]


def write_outputs(
    results: Results, task: TaskRecord, records: list[Record], outdated: dict[str, str], reuse: bool
) -> None:
    """With `reuse`, outputs made from these same records by this same code are left alone."""
    from speechtox.report.page import write_pages

    folder = results.folder
    code = source_digest("results/*.py", "report/*.py", "report/*.j2")
    made_from = digest(_contents(sorted(results.records_folder.glob("*.gz"))), outdated, code)
    outputs = [folder / name for name in OUTPUTS]
    stamp = _stamp(folder) if reuse else None
    if stamp and (stamp.made_from, stamp.outputs) == (made_from, _contents(outputs)):
        return
    comparison = Comparison(task, records, outdated)
    details = Details(comparison)
    headline, others = Headline(comparison, details).sections(), supporting(comparison, details)
    write_atomic(folder / "table.csv", spreadsheet_safe_csv(as_frame(comparison.figures)))
    write_atomic(folder / "details.csv", spreadsheet_safe_csv(as_frame(details.figures)))
    write_atomic(folder / "cost.csv", spreadsheet_safe_csv(comparison.cost))
    write_atomic(folder / "table.md", render.markdown(headline + others))
    write_atomic(folder / "table.tex", render.latex(headline[0]))
    _write_submissions(folder / "submissions", comparison)
    write_pages(results, comparison, headline, others)
    write_atomic(
        folder / STAMP, Stamp(made_from=made_from, outputs=_contents(outputs), headline=headline).model_dump_json()
    )


def stored_headline(folder: Path) -> list[Section]:
    stamp = _stamp(folder)
    return stamp.headline if stamp else []


def _contents(files: list[Path]) -> str:
    return digest([xxhash.xxh3_64_hexdigest(file.read_bytes()) for file in files if file.exists()])


def _stamp(folder: Path) -> Stamp | None:
    try:
        return Stamp.model_validate_json((folder / STAMP).read_bytes())
    except (FileNotFoundError, ValidationError):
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
            if fit.ids == wanted:
                labels = (comparison.classes[row.index(max(row))] for row in fit.probabilities)
                lines = ["File_Name\tClass Label Short", *map("\t".join, zip(wanted, labels, strict=True))]
                write_atomic(folder / f"{entry.record.name}.tsv", "\n".join(lines) + "\n")
