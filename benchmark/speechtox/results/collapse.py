"""Telling from a fit's history that its training failed, so that its score is not taken for the system's."""

from typing import Any

from speechtox.results.records import FitResult

RISE = 1.25  # of the training loss over its lowest; dropout and the order of batches move it far less


def collapse(fit: FitResult, classes: int) -> str:
    """What went wrong, or nothing."""
    for history in (fit.history, fit.refit_history):
        epoch = _epoch_of_collapse(history)
        if epoch:
            return f"the training loss of {fit.name} went back to where it began in epoch {epoch}"
    scores = [epoch["dev_macro_f1"] for epoch in fit.history if "dev_macro_f1" in epoch]
    if scores and max(scores) < 1 / classes:  # always naming one class gives a macro F1 of up to this
        return f"{fit.name} never did better than chance on its dev clips"
    return ""


def _epoch_of_collapse(history: list[dict[str, Any]]) -> int | None:
    """Counted from 1: the first of the last epochs, in all of which it has lost what it had learned."""
    losses = [epoch["train_loss"] for epoch in history if "train_loss" in epoch]
    if not losses or losses[-1] <= RISE * min(losses) or losses[-1] < losses[0]:
        return None
    sound = [epoch for epoch, loss in enumerate(losses, 1) if loss < losses[0] or loss <= RISE * min(losses)]
    return sound[-1] + 1
