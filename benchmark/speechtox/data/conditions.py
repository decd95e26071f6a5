"""Conditions: changes to the clips that a fitted system is asked about, to see how much of its score remains."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

AUDIO_COLUMNS = ["recording", "seconds"]
TEXT_COLUMNS = ["text", "sentence"]


@dataclass(frozen=True)
class Condition:
    """`change` takes clips and a seed. It is tried on the systems that use all that it `needs`."""

    change: Callable[[pd.DataFrame, int], pd.DataFrame]
    needs_listening: bool = False
    needs_reading: bool = False

    def suits(self, listens: bool, reads: bool) -> bool:
        return (listens or not self.needs_listening) and (reads or not self.needs_reading)


def _shuffled(columns: list[str]) -> Callable[[pd.DataFrame, int], pd.DataFrame]:
    """Each clip that has a recording gets these columns from another."""

    def change(clips: pd.DataFrame, seed: int) -> pd.DataFrame:
        recorded, donors = np.flatnonzero(clips.recording != ""), np.arange(len(clips))
        donors[recorded] = np.random.default_rng(seed).permutation(recorded)
        return clips.assign(**{column: clips[column].to_numpy()[donors] for column in columns})

    return change


CONDITIONS = {
    "shuffled_audio": Condition(_shuffled(AUDIO_COLUMNS), needs_listening=True, needs_reading=True),
    "shuffled_text": Condition(_shuffled(TEXT_COLUMNS), needs_listening=True, needs_reading=True),
}
