"""All that passes between the engine and a system: the columns it may see, and a check on what it answers."""

import numpy as np
import pandas as pd

from speechtox.errors import InputError
from speechtox.systems.base import System

CONTENT = ["text", "sentence", "recording", "seconds"]
TOTAL_TOLERANCE = 0.02  # probabilities may have passed through bf16


def unlabelled(system: System, clips: pd.DataFrame) -> pd.DataFrame:
    """Ids and paths can spell out the label, and a row's number can too, so they stay behind."""
    shown = clips[CONTENT].reset_index(drop=True)
    return shown if system.listens else shown.assign(recording="", seconds=0.0)


def labelled(system: System, clips: pd.DataFrame) -> pd.DataFrame:
    return unlabelled(system, clips).assign(cluster=clips.cluster.to_numpy(), target=clips.target.to_numpy())


def probabilities(system: System, clips: pd.DataFrame, classes: int) -> np.ndarray:
    """[clips, classes]."""
    shown = unlabelled(system, clips)
    answer = np.asarray(system.predict(shown if system.reads else shown.assign(text="", sentence="")))
    name = f"{type(system).__name__}.predict"
    if answer.shape != (len(clips), classes):
        raise InputError(f"{name} gave the shape {answer.shape} for {len(clips)} clips of {classes} classes")
    if not np.isfinite(answer).all():
        raise FloatingPointError("some predicted probabilities are not finite")
    if answer.min() < 0 or np.abs(answer.sum(1) - 1).max() > TOTAL_TOLERANCE:
        raise InputError(f"{name} must give probabilities, which are not negative and add up to 1 for each clip")
    return answer
