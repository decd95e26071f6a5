"""A running average of a network's weights, which is scored and kept in their place."""

from typing import Any

import lightning
import torch


class Averaging(lightning.Callback):
    """An exponential average over about `epochs` epochs. Until there are that many, it is the plain mean."""

    VERSION = 1

    def __init__(self, epochs: float) -> None:
        self.epochs, self.steps = epochs, 0
        self.weights: dict[str, torch.Tensor] = {}

    def on_train_start(self, trainer: lightning.Trainer, module: lightning.LightningModule) -> None:
        self.live = {name: weight.data for name, weight in module.named_parameters() if weight.requires_grad}
        self.weights = {name: self.weights.get(name, live).to(live, copy=True) for name, live in self.live.items()}

    def on_train_batch_end(self, trainer: lightning.Trainer, *_: Any, **__: Any) -> None:
        if trainer.global_step == self.steps:  # gradients are still being accumulated
            return
        self.steps = trainer.global_step
        span = self.epochs * trainer.num_training_batches / trainer.accumulate_grad_batches  # steps
        share = 1 / max(min(self.steps, span), 1)
        for name, average in self.weights.items():
            average.lerp_(self.live[name], share)

    def on_validation_start(self, trainer: lightning.Trainer, module: lightning.LightningModule) -> None:
        self._swap()

    def on_validation_end(self, trainer: lightning.Trainer, module: lightning.LightningModule) -> None:
        self._swap()

    def _swap(self) -> None:
        for name, average in self.weights.items():
            held = self.live[name].clone()
            self.live[name].copy_(average)
            average.copy_(held)

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self.steps, "weights": self.weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps, self.weights = state["steps"], state["weights"]
