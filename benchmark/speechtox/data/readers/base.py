"""What every reader is, ours or a user's. docs/own-data.md has an example."""

from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path

import pandas as pd

from speechtox.data.card import Card


class Reader(ABC):
    """Knows one dataset's quirks, and declares those that the checks after it must allow for."""

    fixed_order = False  # the rows' order is part of a published task; otherwise it has no effect on a score
    spans_may_overrun = False  # a span that passes its file's end is cut there, and is no error
    recordings_may_be_damaged = False  # such a clip goes on without one: users cannot mend a publisher's files
    clips_may_be_empty = False  # a clip with neither words nor a recording is still part of the task
    searches_all_of_data = False  # it gets --data whole, and not the subfolder that its card names
    takes_submissions = False  # test rows need no label, and predictions for them are written out

    @cached_property
    def notes(self) -> list[str]:
        """Sentences for the user on what was read, and on what was not."""
        return []

    @cached_property
    def unused_columns(self) -> list[str]:
        """Of the source, to suggest when a card names a column that is not there."""
        return []

    @abstractmethod
    def read(self, card: Card, data: Path | None) -> pd.DataFrame:
        """A row per clip, with `label` and `text` or `audio` (a path). `data` is the folder given with --data.

        Optional: `id`, `split`, `group`, `source`, `start` and `end` (seconds), `origin` (where the row stands, for
        messages), and any column that the card names.
        """
