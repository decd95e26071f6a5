"""Early stopping that keeps the best epoch, and resumes exactly."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from lightning.pytorch.callbacks import Checkpoint

from speechtox.systems.averaging import Averaging

LOSS_GAIN = 1e-3  # a smaller fall in the dev loss counts as level
SAVING_SHARE = 0.1  # of the time at most; only epochs that are nearly as quick as a save go unsaved


History = list[dict[str, float]]  # an entry per epoch


def best_epoch(history: History) -> int:
    """Counted from 1: the one of best dev macro F1, or with no dev clips the last."""
    if "dev_macro_f1" not in history[-1]:
        return len(history)
    scores = [(epoch["dev_macro_f1"], -epoch["dev_loss"]) for epoch in history]
    return scores.index(max(scores)) + 1


@dataclass(frozen=True)
class Stopping:
    """After `epochs`, or once neither dev macro F1 nor the dev loss has improved for `patience` epochs.

    Neither happens before `min_steps`.
    """

    epochs: int
    patience: int | None
    min_steps: int

    def is_due(self, history: History) -> bool:
        if not history or history[-1]["steps"] < self.min_steps:
            return False
        if len(history) >= self.epochs:
            return True
        if self.patience is None or len(history) <= self.patience:
            return False
        earlier, recent = history[: -self.patience], history[-self.patience :]
        f1_rose = max(e["dev_macro_f1"] for e in recent) > max(e["dev_macro_f1"] for e in earlier)
        loss_fell = min(e["dev_loss"] for e in recent) <= min(e["dev_loss"] for e in earlier) - LOSS_GAIN
        return not (f1_rose or loss_fell)


class KeepBest(Checkpoint):
    """Keeps the weights of `best_epoch`, and stops the trainer."""

    VERSION = 1

    def __init__(
        self,
        stopping: Stopping,
        averaging: Averaging | None,
        seed: int,
        last_epoch: Path | None,
        tick: Callable[[int], None],
    ) -> None:
        self.stopping, self.averaging, self.seed = stopping, averaging, seed
        self.last_epoch, self.tick, self.next_save = last_epoch, tick, 0.0
        self.history: History = []
        self.weights: dict[str, torch.Tensor] = {}

    def on_train_start(self, trainer: lightning.Trainer, module: lightning.LightningModule) -> None:
        trainer.should_stop = self.stopping.is_due(self.history)

    def on_train_epoch_start(self, trainer: lightning.Trainer, module: lightning.LightningModule) -> None:
        # Dropout then depends on the epoch alone, and not on whether the run was interrupted before it.
        torch.manual_seed(
            np.random.SeedSequence([self.seed, len(self.history), trainer.global_rank]).generate_state(1)[0]
        )

    def on_train_epoch_end(self, trainer: lightning.Trainer, module: Any) -> None:
        train_loss = float(trainer.callback_metrics["train_loss"])
        if not math.isfinite(train_loss):
            raise FloatingPointError("the training loss is not finite; lower optimisation.learning_rate")
        self.history.append(
            {"epoch": len(self.history) + 1, "steps": trainer.global_step, "train_loss": train_loss, **module.scores}
        )
        if best_epoch(self.history) == len(self.history):
            trained = {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
            kept = (self.averaging.weights if self.averaging else trained) | dict(module.named_buffers())
            self.weights = {name: values.detach().to("cpu", copy=True) for name, values in kept.items()}
        trainer.should_stop = self.stopping.is_due(self.history)
        if self.last_epoch and trainer.strategy.broadcast(time.monotonic() >= self.next_save):
            started = time.monotonic()
            trainer.save_checkpoint(self.last_epoch, weights_only=False)
            self.next_save = started + (time.monotonic() - started) / SAVING_SHARE
        self.tick(1)

    def on_save_checkpoint(
        self, trainer: lightning.Trainer, module: lightning.LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        for name, weight in module.named_parameters():
            if not weight.requires_grad:  # a resumed run builds the same again
                del checkpoint["state_dict"][name]

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history, "weights": self.weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.history, self.weights = state["history"], state["weights"]
