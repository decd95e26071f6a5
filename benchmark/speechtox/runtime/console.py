"""Messages and progress bars. They go to standard error, so that standard output holds results only."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from speechtox.errors import printable

LOG_LINE_SECONDS = 30

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(printable(message))


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar on a terminal, and prints a line now and then to a log."""
    columns = TextColumn("{task.description}", markup=False), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(printable(description), total=total)
        done, last_line = 0, time.monotonic()

        def advance(steps: int) -> None:
            nonlocal done, last_line
            done += steps
            bar.advance(task, steps)
            if not console.is_terminal and time.monotonic() - last_line > LOG_LINE_SECONDS:
                last_line = time.monotonic()
                say(f"  {description}: {done}/{total}")

        yield advance
