"""The one LightningModule that trains every network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import lightning
import numpy as np
import torch
from torch import nn

from speechtox.batch import Batch
from speechtox.errors import unknown
from speechtox.systems.base import dev_score
from speechtox.systems.datamodule import Labelled

SCHEDULES = ("constant", "linear", "capped")
CAPPED_MODEL_WIDTH = 512  # d_model in Eq. 4 of Mandal et al.


@dataclass(frozen=True)
class Optimisation:
    """AdamW and its schedule. After the warm-up, `constant` stays, `linear` falls to 0 at the last epoch, and
    `capped` is the inverse square root schedule with `learning_rate` as its cap."""

    learning_rate: float = 1e-3
    weight_decay: float = 0.01
    betas: Sequence[float] = (0.9, 0.999)
    epsilon: float = 1e-8
    schedule: Literal["constant", "linear", "capped"] = "constant"
    warmup_steps: int = 0

    def __post_init__(self) -> None:
        if self.schedule not in SCHEDULES:
            raise unknown("schedule", self.schedule, SCHEDULES)

    def rate(self, step: int, total_steps: int) -> float:
        """The learning rate of a step, counted from 1."""
        warmup = max(self.warmup_steps, 1)
        if self.schedule == "capped":
            return min(CAPPED_MODEL_WIDTH**-0.5 * min(step**-0.5, step * warmup**-1.5), self.learning_rate)
        decay = (total_steps - step + 1) / max(total_steps - warmup + 1, 1) if self.schedule == "linear" else 1
        return self.learning_rate * max(min(step / warmup, decay), 0)


class Classifier(lightning.LightningModule):
    """Each input's trainable stage, then the network. Logs `train_loss`, `dev_macro_f1`, `dev_loss`."""

    def __init__(self, audio: nn.Module, text: nn.Module, network: nn.Module, optimisation: Optimisation) -> None:
        super().__init__()
        self.audio, self.text, self.network, self.optimisation = audio, text, network, optimisation
        self._outputs: dict[int, tuple[np.ndarray, int]] = {}
        self.scores: dict[str, float] = {}

    def forward(self, batch: Batch) -> torch.Tensor:
        return self.network(Batch(self.audio(batch.audio), self.text(batch.text)))

    def on_fit_start(self) -> None:
        self.train()  # Lightning keeps each module's mode, and one left in eval mode would train without dropout

    def training_step(self, labelled: Labelled, _index: int) -> torch.Tensor:
        loss = nn.functional.cross_entropy(self(labelled.batch), labelled.targets)
        self.log("train_loss", loss, on_step=False, on_epoch=True, sync_dist=True, batch_size=len(labelled.targets))
        return loss

    def predict_step(self, labelled: Labelled, _index: int = 0) -> dict[int, np.ndarray]:
        """Probabilities by position in the split."""
        probabilities = self(labelled.batch).float().softmax(-1).cpu().numpy()
        return dict(zip(labelled.positions.tolist(), probabilities, strict=True))

    def validation_step(self, labelled: Labelled, _index: int) -> None:
        for (position, row), target in zip(self.predict_step(labelled).items(), labelled.targets.tolist(), strict=True):
            self._outputs[position] = row, target

    def test_step(self, labelled: Labelled, index: int) -> None:
        self.validation_step(labelled, index)

    def on_validation_epoch_end(self) -> None:
        self._score("dev")

    def on_test_epoch_end(self) -> None:
        self._score("test")

    def _score(self, split: str) -> None:
        parts: list[Any] = [self._outputs] * self.trainer.world_size
        if self.trainer.world_size > 1:
            torch.distributed.all_gather_object(parts, self._outputs)
        by_position = {position: output for part in parts for position, output in part.items()}
        rows, targets = zip(*(by_position[position] for position in sorted(by_position)), strict=True)
        macro_f1, likelihood = dev_score(np.array(rows), np.array(targets))
        self._outputs, self.scores = {}, {f"{split}_macro_f1": macro_f1, f"{split}_loss": -likelihood}
        self.log_dict(self.scores, sync_dist=True)

    def configure_optimizers(self) -> Any:
        settings, trainable = self.optimisation, [weight for weight in self.parameters() if weight.requires_grad]
        groups = [
            {"params": [weight for weight in trainable if weight.ndim > 1], "weight_decay": settings.weight_decay},
            {"params": [weight for weight in trainable if weight.ndim <= 1], "weight_decay": 0.0},  # biases and norms
        ]
        # Lightning cannot clip gradients for a fused optimiser under mixed precision.
        fused = not (self.trainer.gradient_clip_val and "mixed" in self.trainer.precision)
        optimiser = torch.optim.AdamW(
            groups, 1.0, (settings.betas[0], settings.betas[1]), settings.epsilon, fused=fused
        )
        total = int(self.trainer.estimated_stepping_batches) if settings.schedule == "linear" else 0
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda done: settings.rate(done + 1, total))
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
