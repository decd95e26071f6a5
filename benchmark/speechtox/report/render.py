"""Sections as terminal output, Markdown and LaTeX. Users' text is escaped for each."""

import re

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from speechtox.errors import printable
from speechtox.report.sections import Section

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
}
UNWRAPPED_WIDTH = 240  # for a file or a pipe


def show(sections: list[Section]) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = UNWRAPPED_WIDTH
    for section in sections:
        console.print(f"\n{_one_line(section.title)}", style="bold", soft_wrap=True)
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=console.width < 120)
        for heading in section.header:
            table.add_column(Text(_one_line(heading)), overflow="fold")
        for row in section.texts():
            table.add_row(*(Text(_one_line(cell)) for cell in row))
        console.print(table)
        for note in section.notes:
            console.print(_one_line(note), style="dim", soft_wrap=True)


def _one_line(text: str) -> str:
    return printable(re.sub(r"[\t\r\n]", " ", text))


def markdown(sections: list[Section]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*|<>&]|\](?=\()|(?<!\w)_)", r"\\\1", _one_line(text))

    blocks = []
    for section in sections:
        rows = [section.header, ["---"] * len(section.header), *section.texts()]
        blocks += [f"## {escaped(section.title)}", "\n".join(f"| {' | '.join(map(escaped, row))} |" for row in rows)]
        if section.notes:
            blocks.append("\n".join(f"- {escaped(note)}" for note in section.notes))
    return "\n\n".join(blocks) + "\n"


def latex(section: Section) -> str:
    def escaped(text: str) -> str:
        return "".join(LATEX_ESCAPES.get(sign, sign) for sign in _one_line(text))

    def line(row: list[str]) -> str:
        return " & ".join(map(escaped, row)) + r" \\"

    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table*}",
        r"\resizebox{\linewidth}{!}{%",
        rf"\begin{{tabular}}{{{'l' * len(section.header)}}}",
        *(r"\toprule", line(section.header), r"\midrule", *map(line, section.texts()), r"\bottomrule"),
        r"\end{tabular}}",
        rf"\caption{{{escaped(section.title)}. {escaped(' '.join(section.notes))}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"
