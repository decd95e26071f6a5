"""Sections as terminal output, Markdown and LaTeX. Users' text is escaped for each."""

import re
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from speechtox.errors import printable
from speechtox.report.sections import Cell, Section

LATEX_ESCAPES = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "§": r"\S{}",
    "¶": r"\P{}",
    "±": r"$\pm$",
    "–": "--",
    "°": r"$^\circ$",
    "→": r"$\rightarrow$",
}
LATEX_FIRST_LINE = r"% Made by speechtox. Needs \usepackage{booktabs,graphicx}"
COLUMNS_WITH_INTERVALS = 4  # a wider LaTeX table has the values alone
UNWRAPPED_WIDTH = 240  # for a file or a pipe


def show(sections: list[Section]) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = UNWRAPPED_WIDTH
    for section in sections:
        console.print(f"\n{one_line(section.title)}", style="bold", soft_wrap=True)
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=console.width < 120)
        for heading in section.header:
            table.add_column(Text(one_line(heading)), overflow="fold")
        for row in section.texts():
            table.add_row(*(Text(one_line(cell)) for cell in row))
        console.print(table)
        for note in section.notes:
            console.print(one_line(note), style="dim", soft_wrap=True)


def one_line(text: str) -> str:
    return printable(re.sub(r"[\t\r\n]", " ", text))


def escaped_markdown(text: str) -> str:
    return re.sub(r"([\\`*|<>&]|\](?=\()|(?<!\w)_)", r"\\\1", one_line(text))


def markdown(sections: list[Section], bold_best: bool = False) -> str:
    def shown(cell: Cell | str) -> str:
        if bold_best and isinstance(cell, Cell) and cell.is_best:
            return f"**{cell.value}**{escaped_markdown(str(cell).removeprefix(cell.value))}"
        return escaped_markdown(str(cell))

    blocks = []
    for section in sections:
        blocks.append(f"## {escaped_markdown(section.title)}")
        if section.header:
            rows: list[Sequence[Cell | str]] = [section.header, ["---"] * len(section.header), *section.rows]
            blocks.append("\n".join(f"| {' | '.join(map(shown, row))} |" for row in rows))
        if section.notes:
            blocks.append("\n".join(f"- {escaped_markdown(note)}" for note in section.notes))
    return "\n\n".join(blocks) + "\n"


def latex(section: Section) -> str:
    """The key to its marks follows as comments, for the author to use as the paper needs."""
    has_intervals = len(section.header) <= 1 + COLUMNS_WITH_INTERVALS

    def escaped(text: str) -> str:
        return "".join(LATEX_ESCAPES.get(sign, sign) for sign in one_line(text))

    def shown(cell: Cell | str) -> str:
        if isinstance(cell, str):
            return escaped(cell)
        value = rf"\textbf{{{cell.value}}}" if cell.is_best else cell.value
        return value + escaped(cell.marks) + (rf"{{\scriptsize{escaped(cell.detail)}}}" if has_intervals else "")

    def line(row: Sequence[Cell | str]) -> str:
        return " & ".join(map(shown, row)) + r" \\"

    caption = section.title + (", with 95% intervals" if has_intervals else "") + ". The best is in bold."
    lines = [
        LATEX_FIRST_LINE,
        r"\begin{table*}",
        r"\centering",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * len(section.header)}}}",
        *(r"\toprule", line(section.header), r"\midrule", *map(line, section.rows), r"\bottomrule"),
        r"\end{tabular}}",
        rf"\caption{{{escaped(caption)}}}",
        r"\end{table*}",
        *(f"% {escaped(note)}" for note in section.notes),
    ]
    return "\n".join(lines) + "\n"
