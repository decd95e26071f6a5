"""All that passes between the engine and a system: the columns it may see, and a check on what it answers."""

import numpy as np
import pandas as pd

from speechtox.data.parts import in_parts, worst_of_each
from speechtox.errors import InputError
from speechtox.systems.base import Context, System

CONTENT = ["text", "sentence", "recording", "seconds"]
TOTAL_TOLERANCE = 0.02  # probabilities may have passed through bf16


def unlabelled(system: System, clips: pd.DataFrame) -> pd.DataFrame:
    """Ids and paths can spell out the label, and a row's number can too, so they stay behind."""
    return _parts(system, clips[CONTENT]).reset_index(drop=True)


def labelled(system: System, clips: pd.DataFrame) -> pd.DataFrame:
    return _parts(system, clips[[*CONTENT, "cluster", "target"]]).reset_index(drop=True)


def _parts(system: System, clips: pd.DataFrame) -> pd.DataFrame:
    return in_parts(clips if system.listens else clips.assign(recording="", seconds=0.0))


def probabilities(system: System, clips: pd.DataFrame, context: Context) -> np.ndarray:
    """[clips, classes]."""
    if clips.empty:
        return np.zeros((0, context.classes))
    parts = _parts(system, clips[CONTENT] if system.reads else clips[CONTENT].assign(text="", sentence=""))
    answer = _checked(system, parts.reset_index(drop=True), context.classes)
    return answer if len(parts) == len(clips) else worst_of_each(answer, parts.index.to_numpy(), context.harmless)


def _checked(system: System, clips: pd.DataFrame, classes: int) -> np.ndarray:
    answer = np.asarray(system.predict(clips))
    name = f"{type(system).__name__}.predict"
    if answer.shape != (len(clips), classes):
        raise InputError(f"{name} gave the shape {answer.shape} for {len(clips)} clips of {classes} classes")
    if not np.isfinite(answer).all():
        raise FloatingPointError("some predicted probabilities are not finite")
    if answer.min() < 0 or np.abs(answer.sum(1) - 1).max() > TOTAL_TOLERANCE:
        raise InputError(f"{name} must give probabilities, which are not negative and add up to 1 for each clip")
    return answer
