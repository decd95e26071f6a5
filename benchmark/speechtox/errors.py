"""The errors that users see as a message, without a traceback."""

import difflib
from collections.abc import Iterable, Sequence

MAX_LISTED = 50


class InputError(Exception):
    """Something the user gave is wrong. The message says what, where, and how to mend it."""


class UnavailableError(InputError):
    """A system cannot run here. In a benchmark, the message becomes its row's status."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    names = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."
    return InputError(f"Unknown {kind} {name!r}. {hint}")


def report_together(problems: Sequence[str]) -> None:
    """Raise one error that lists the problems, if there are any."""
    if not problems:
        return
    lines = [f"{len(problems)} problem{'s' * (len(problems) > 1)} found:"]
    lines += [f"  {problem}" for problem in problems[:MAX_LISTED]]
    if len(problems) > MAX_LISTED:
        lines.append(f"  ... and {len(problems) - MAX_LISTED} more")
    raise InputError("\n".join(lines))


def some(names: Iterable[str], limit: int = 10) -> str:
    listed = list(names)
    return ", ".join(listed[:limit]) + (f" and {len(listed) - limit} more" if len(listed) > limit else "")
