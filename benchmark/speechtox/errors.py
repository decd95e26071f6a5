"""The errors that users see as a message, without a traceback."""

import difflib
import re
from collections.abc import Iterable, Sequence

MAX_LISTED = 50
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")  # and bytes of a name that is not UTF-8


def printable(text: str) -> str:
    """The text with each control character spelled out, so that a terminal shows it and does not obey it."""
    return CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], text)


class InputError(Exception):
    """Something the user gave is wrong. The message says what, where, and how to mend it."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class UnavailableError(InputError):
    """A system cannot run here. In a benchmark, the message becomes its row's status."""


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the likeliest of the known names, or else all of them."""
    by_lower_case = {each.lower(): each for each in known}
    if not by_lower_case:
        return "There is none to choose from."
    if close := difflib.get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[close[0]]!r}?"
    return f"Choose from: {some(sorted(by_lower_case.values()), MAX_LISTED)}."


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    return InputError(f"Unknown {kind} {name!r}. {nearest(name, known)}")


def report_together(problems: Sequence[str]) -> None:
    """Raise one error that lists the problems, if there are any."""
    if not problems:
        return
    if len(problems) == 1:
        raise InputError(problems[0])
    lines = [f"{len(problems)} problems found:"]
    lines += [f"  {problem}" for problem in problems[:MAX_LISTED]]
    if len(problems) > MAX_LISTED:
        lines.append(f"  ... and {len(problems) - MAX_LISTED} more")
    raise InputError("\n".join(lines))


def some(names: Iterable[str], limit: int = 10) -> str:
    listed = list(names)
    shown = ", ".join(listed[:limit])
    return shown if len(listed) <= limit else f"{shown} and {len(listed) - limit} more"
