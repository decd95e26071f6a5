"""The self-contained pages: report.html with transcripts and audio, report-public.html with neither."""

import functools
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2

from speechtox.report import browser, plots
from speechtox.report.leaderboard import Leaderboard
from speechtox.report.lookup import Lookup
from speechtox.report.sections import Cell
from speechtox.report.summary import Summary
from speechtox.report.supporting import Supporting
from speechtox.results.folder import Results
from speechtox.runtime.files import write_atomic


@functools.cache
def _template(name: str) -> Any:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(name)


def write_pages(results: Results, lookup: Lookup, summary: Summary, supporting: Supporting) -> None:
    from speechtox.report.picture import picture

    score_plots, public = plots.score_plots(lookup), browser.public_blocks(lookup.comparison)
    shown = {fingerprint: clips for fingerprint, clips in results.clips().items() if f"clips-{fingerprint}" in public}
    with ThreadPoolExecutor(1) as pool:  # audio is encoded while the picture is drawn
        encoding = pool.submit(browser.private_blocks, shown)
        if score_plots:
            write_atomic(results.folder / "comparison.png", picture(score_plots))
    page = {
        "summary": summary,
        "supporting": supporting,
        "score_plots": score_plots,
        "robustness_plots": plots.transfer_plots(lookup) + plots.condition_plots(lookup),
        "cost_plots": plots.cost_plots(lookup),
        "curves": plots.learning_curves(lookup),
    }
    for name, private in (("report-public.html", {}), ("report.html", encoding.result())):
        content = _template("report.html.j2").render(page, blocks=public | private, is_private=bool(private))
        write_atomic(results.folder / name, content)


def leaderboard_page(board: Leaderboard) -> str:
    """Without the intervals, which would make it too wide. The tasks' pages have them."""
    section = board.section()
    section.rows = [[_without_interval(cell) for cell in row] for row in section.rows]
    return str(_template("leaderboard.html.j2").render(section=section, tasks=board.tasks))


def _without_interval(cell: Cell | str) -> Cell | str:
    return cell if isinstance(cell, str) else replace(cell, detail=re.sub(r" \[.*?\]", "", cell.detail))
