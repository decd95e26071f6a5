"""A line of table.csv or details.csv."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields

import pandas as pd

from speechtox.results.entries import RowKey
from speechtox.results.records import OK

PUBLISHED = "published"


@dataclass(frozen=True)
class Figure:
    system: str
    profile: str
    audio: str
    evaluation: str
    metric: str
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    n: int | None = None
    status: str = OK
    note: str = ""

    @property
    def key(self) -> RowKey:
        return RowKey(self.system, self.profile, self.audio)

    @property
    def exists(self) -> bool:
        return not math.isnan(self.value)

    @property
    def value_text(self) -> str:
        return f"{self.value:.3f}"

    @property
    def interval_text(self) -> str:
        return "" if math.isnan(self.low) else f" [{self.low:.3f}, {self.high:.3f}]"


COLUMNS = [field.name for field in fields(Figure)]


def as_frame(figures: Iterable[Figure]) -> pd.DataFrame:
    frame = pd.DataFrame([vars(figure) for figure in figures], columns=COLUMNS)
    return frame.astype({"n": "Int64", "value": float}).round(6)
