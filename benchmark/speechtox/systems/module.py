"""The one LightningModule that trains every network."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import lightning
import numpy as np
import torch
from pydantic import ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch import nn

from speechtox.batch import Batch
from speechtox.runtime.checked import Checked
from speechtox.systems.datamodule import Labelled
from speechtox.systems.split_scores import SplitScores

CAPPED_MODEL_WIDTH = 512  # d_model in Eq. 4 of Mandal et al.
BelowOne = Annotated[float, Field(ge=0, lt=1)]


class Optimisation(Checked):
    """The loss, AdamW and its schedule. After the warm-up, `constant` stays, `linear` falls to 0 at the last epoch, and
    `capped` is the inverse square root schedule with `learning_rate` as its cap."""

    model_config = ConfigDict(strict=True)

    learning_rate: NonNegativeFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.01
    betas: Annotated[Sequence[BelowOne], Field(min_length=2, max_length=2)] = (0.9, 0.999)
    epsilon: PositiveFloat = 1e-8
    schedule: Literal["constant", "linear", "capped"] = "constant"
    warmup_steps: NonNegativeInt = 0
    label_smoothing: BelowOne = 0.0
    balance_classes: bool = False  # weigh each clip so that every class counts the same

    def rate(self, step: int, total_steps: int) -> float:
        """The learning rate of a step, counted from 1."""
        warmup = max(self.warmup_steps, 1)
        if self.schedule == "capped":
            return min(CAPPED_MODEL_WIDTH**-0.5 * min(step**-0.5, step * warmup**-1.5), self.learning_rate)
        decay = (total_steps - step + 1) / max(total_steps - warmup + 1, 1) if self.schedule == "linear" else 1
        return self.learning_rate * max(min(step / warmup, decay), 0)


class Classifier(lightning.LightningModule):
    """Each input's trainable stage, then the network. Logs `train_loss`, `dev_macro_f1`, `dev_loss`."""

    VERSION = 1  # also of Optimisation and SplitScores

    def __init__(
        self,
        audio: nn.Module,
        text: nn.Module,
        network: nn.Module,
        optimisation: Optimisation,
        class_counts: Sequence[int] = (),
    ) -> None:
        super().__init__()
        counts = torch.tensor(class_counts if optimisation.balance_classes else (), dtype=torch.float32)
        self.class_weights = counts.mean() / counts.clamp(min=1)  # empty if classes are not balanced
        self.audio, self.text, self.network, self.optimisation = audio, text, network, optimisation
        self.dev_scores, self.test_scores = SplitScores(), SplitScores()
        self.scores: dict[str, float] = {}

    def forward(self, batch: Batch) -> torch.Tensor:
        return self.network(Batch(self.audio(batch.audio), self.text(batch.text)))

    def on_fit_start(self) -> None:
        self.train()  # Lightning keeps each module's mode, and one left in eval mode would train without dropout

    def training_step(self, labelled: Labelled, _index: int) -> torch.Tensor:
        logits, smoothing = self(labelled.batch), self.optimisation.label_smoothing
        losses = nn.functional.cross_entropy(logits, labelled.targets, reduction="none", label_smoothing=smoothing)
        if len(self.class_weights):  # by the true class alone; PyTorch's `weight` would also tilt the smoothing
            losses = losses * self.class_weights.to(losses.device)[labelled.targets]
        loss = losses.mean()
        self.log("train_loss", loss, on_step=False, on_epoch=True, sync_dist=True, batch_size=len(labelled.targets))
        return loss

    def predict_step(self, labelled: Labelled, _index: int = 0) -> dict[int, np.ndarray]:
        """Probabilities by position in the split."""
        probabilities = self._probabilities(labelled).cpu().numpy()
        return dict(zip(labelled.positions.tolist(), probabilities, strict=True))

    def validation_step(self, labelled: Labelled, _index: int) -> None:
        self.dev_scores.update(labelled.positions, self._probabilities(labelled), labelled.targets)

    def test_step(self, labelled: Labelled, _index: int) -> None:
        self.test_scores.update(labelled.positions, self._probabilities(labelled), labelled.targets)

    def on_validation_epoch_end(self) -> None:
        self._log_scores("dev", self.dev_scores)

    def on_test_epoch_end(self) -> None:
        self._log_scores("test", self.test_scores)

    def _probabilities(self, labelled: Labelled) -> torch.Tensor:
        return self(labelled.batch).float().softmax(-1)

    def _log_scores(self, split: str, metric: SplitScores) -> None:
        self.scores = {f"{split}_{name}": float(value) for name, value in metric.compute().items()}
        metric.reset()
        self.log_dict(self.scores, sync_dist=True)

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        """Lightning refuses to clip for a fused optimiser under any mixed precision, though bf16 scales nothing."""
        if not (gradient_clip_val and self.trainer.precision == "bf16-mixed"):
            super().configure_gradient_clipping(optimizer, gradient_clip_val, gradient_clip_algorithm)
        elif gradient_clip_algorithm == "value":
            self.trainer.precision_plugin.clip_grad_by_value(optimizer, gradient_clip_val)
        else:
            self.trainer.precision_plugin.clip_grad_by_norm(optimizer, gradient_clip_val)

    def configure_optimizers(self) -> Any:
        settings, trainable = self.optimisation, [weight for weight in self.parameters() if weight.requires_grad]
        groups = [
            {"params": [weight for weight in trainable if weight.ndim > 1], "weight_decay": settings.weight_decay},
            {"params": [weight for weight in trainable if weight.ndim <= 1], "weight_decay": 0.0},  # biases and norms
        ]
        # Under fp16 a fused optimiser unscales gradients itself, too late for them to be clipped.
        fused = not (self.trainer.gradient_clip_val and self.trainer.precision == "16-mixed")
        betas = settings.betas[0], settings.betas[1]
        optimiser = torch.optim.AdamW(groups, 1.0, betas, settings.epsilon, fused=fused)
        total = int(self.trainer.estimated_stepping_batches) if settings.schedule == "linear" else 0
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda done: settings.rate(done + 1, total))
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
