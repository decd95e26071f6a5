"""Writing everything that is derived from a task's records."""

import json
from dataclasses import asdict

import xxhash

from speechtox.data.tables import spreadsheet_safe_csv
from speechtox.report import render
from speechtox.report import sections as layout
from speechtox.report.sections import Section
from speechtox.results.comparison import Comparison
from speechtox.results.records import Results
from speechtox.runtime.files import digest, write_atomic
from speechtox.runtime.version import source_digest

OUTPUTS = ("table.csv", "details.csv", "cost.csv", "table.md", "table.tex", "report.html", "report-public.html")
STAMP = "outputs.json"


def write_outputs(results: Results, reuse: bool = False) -> None:
    """With `reuse`, outputs that were made from these same records by this same code are left as they are."""
    from speechtox.report.page import write_reports

    folder = results.folder
    with results.lock("outputs"):
        records = [xxhash.xxh3_64_hexdigest(path.read_bytes()) for path in sorted(results.records_folder.glob("*.gz"))]
        stamp = digest(records, source_digest("results/*.*"))
        if (
            reuse
            and all((folder / name).exists() for name in (STAMP, *OUTPUTS))
            and _stamped(results)["stamp"] == stamp
        ):
            return
        (folder / STAMP).unlink(missing_ok=True)
        comparison = Comparison(results.task(), results.records())
        headline, supporting = layout.headline(comparison), layout.supporting(comparison)
        write_atomic(folder / "table.csv", spreadsheet_safe_csv(comparison.table))
        write_atomic(folder / "details.csv", spreadsheet_safe_csv(comparison.details))
        write_atomic(folder / "cost.csv", spreadsheet_safe_csv(comparison.cost))
        write_atomic(folder / "table.md", render.markdown(headline + supporting))
        write_atomic(folder / "table.tex", render.latex(headline[0]))
        _write_submissions(results, comparison)
        write_reports(results, comparison, headline, supporting)
        write_atomic(folder / STAMP, json.dumps({"stamp": stamp, "headline": [asdict(part) for part in headline]}))


def _stamped(results: Results) -> dict:
    return json.loads((results.folder / STAMP).read_bytes())


def show_headline(results: Results) -> None:
    with results.lock("outputs"):
        sections = [Section(**fields) for fields in _stamped(results)["headline"]]
    render.show(sections)
    print(f"\nTables and report.html are in {results.folder}")


def _write_submissions(results: Results, comparison: Comparison) -> None:
    """The first seed's test predictions, in the shared task's format."""
    wanted, folder = comparison.task["submission_ids"], results.folder / "submissions"
    for stale in folder.glob("*.seed*.tsv"):
        stale.unlink()
    for entry in comparison.entries if wanted else ():
        for fit in entry.record.protocols.get("official", []):
            if fit["ids"] == wanted:
                labels = (comparison.classes[row.index(max(row))] for row in fit["probabilities"])
                lines = ["File_Name\tClass Label Short", *map("\t".join, zip(wanted, labels, strict=True))]
                write_atomic(folder / f"{entry.record.name}.tsv", "\n".join(lines) + "\n")
