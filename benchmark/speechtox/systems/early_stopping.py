"""Early stopping that keeps the best epoch, and resumes exactly."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from lightning.pytorch.callbacks import Checkpoint

LOSS_GAIN = 1e-3  # a smaller fall in the dev loss counts as level
SAVING_SHARE = 0.1  # of the time at most; only epochs that are nearly as quick as a save go unsaved


class KeepBest(Checkpoint):
    """Keeps the epoch of best dev macro F1, and stops once neither that nor the dev loss has improved for a while."""

    VERSION = 1

    def __init__(
        self, patience: int | None, min_steps: int, seed: int, last_epoch: Path | None, tick: Callable[[int], None]
    ) -> None:
        self.patience, self.seed, self.last_epoch, self.tick = patience, seed, last_epoch, tick
        self.min_steps, self.next_save = min_steps, 0.0
        self.history: list[dict[str, float]] = []
        self.weights: dict[str, torch.Tensor] = {}

    def _best(self) -> int:
        scores = [(epoch["dev_macro_f1"], -epoch["dev_loss"]) for epoch in self.history]
        return scores.index(max(scores))

    def _levelled_off(self) -> bool:
        if self.patience is None or len(self.history) <= self.patience or self.history[-1]["steps"] < self.min_steps:
            return False
        earlier, recent = self.history[: -self.patience], self.history[-self.patience :]
        f1_rose = max(e["dev_macro_f1"] for e in recent) > max(e["dev_macro_f1"] for e in earlier)
        loss_fell = min(e["dev_loss"] for e in recent) <= min(e["dev_loss"] for e in earlier) - LOSS_GAIN
        return not (f1_rose or loss_fell)

    def on_train_start(self, trainer: lightning.Trainer, module: lightning.LightningModule) -> None:
        trainer.should_stop = self._levelled_off()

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
        if self._best() == len(self.history) - 1:
            self.weights = {n: w.detach().to("cpu", copy=True) for n, w in module.named_parameters() if w.requires_grad}
            self.weights |= {name: buffer.to("cpu", copy=True) for name, buffer in module.named_buffers()}
        trainer.should_stop = self._levelled_off()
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
