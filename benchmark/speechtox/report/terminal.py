"""The end of a bench: the answers and the top of the table, in about a screen."""

import os
from dataclasses import replace

from rich.console import Console
from rich.text import Text

from speechtox.errors import some
from speechtox.report.render import one_line
from speechtox.report.sections import Cell, Section
from speechtox.report.summary import Summary

ROWS = 14
REASONS = 4
PIPED_WIDTH = 120
GAP = "  "


def _console() -> Console:
    console = Console(highlight=False, markup=False, emoji=False)
    if not (console.is_terminal or os.environ.get("COLUMNS")):
        console.width, console.soft_wrap = PIPED_WIDTH, True  # in a log, a sentence stays on one line
    return console


def show_task(summary: Summary) -> None:
    console = _console()
    console.print(f"\n{one_line(summary.headline.title)}", style="bold")
    for answer in summary.answers:
        console.print(Text.assemble((answer.question, "bold"), " ", one_line(answer.text)))
    _show_table(console, summary.headline, "table.md")
    failures = summary.did_not_run.texts()
    for systems, why in failures[:REASONS]:
        names = some(systems.replace(" (quick)", "").split(", "), 5)
        console.print(one_line(f"Did not run: {names}: {why}"), style="dim")
    if len(failures) > REASONS:
        console.print("table.md has more that did not run.", style="dim")


def show_leaderboard(section: Section) -> None:
    console = _console()
    console.print(f"\n{one_line(section.title)}", style="bold")
    _show_table(console, section, "leaderboard.md")
    console.print(one_line(section.notes[0]), style="dim")


def _show_table(console: Console, section: Section, whole: str) -> None:
    """As many columns as fit. The first of figures has its intervals."""
    rows = [section.rows[number] for number in section.first_rows(ROWS)]
    if not rows:
        return
    first = next((n for n in range(len(section.header)) if any(isinstance(row[n], Cell) for row in rows)), 0)
    columns: list[list[str]] = []
    for number, heading in enumerate(section.header):
        name, _, remarks = heading.removesuffix(")").partition(" (")
        remark = ", ".join(each for each in remarks.split(", ") if not each.startswith("lower is"))
        column = [one_line(text) for text in (name, remark, *(_brief(row[number], number == first) for row in rows))]
        width = min(max(map(len, column)), console.width // 2)
        if sum(len(each[0]) + len(GAP) for each in columns) + width > console.width:
            break
        columns.append([(text if len(text) <= width else f"{text[: width - 1]}…").ljust(width) for text in column])
    console.print()
    for number, line in enumerate(zip(*columns, strict=True)):
        if text := GAP.join(line).rstrip():
            console.print(text, style="bold" if number == 0 else None, no_wrap=True, overflow="crop")
    shown = replace(section, rows=[row[: len(columns)] for row in rows])
    left_out = {"rows": len(section.rows) - len(rows), "columns": len(section.header) - len(columns)}
    more = " and ".join(f"{count} more {what}" for what, count in left_out.items() if count)
    notes = [note.partition(" (")[0] for note in shown.key_to_marks()] + ([f"{whole} has {more}"] if more else [])
    if notes:
        console.print(one_line("; ".join(notes) + "."), style="dim")


def _brief(cell: Cell | str, with_interval: bool) -> str:
    if isinstance(cell, str):
        return cell
    return cell.value + cell.marks + (cell.detail.partition(" ±")[0] if with_interval else "")
