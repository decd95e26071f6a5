"""The scores of a dev or test split, as a torchmetrics Metric."""

import torch
from torchmetrics import Metric
from torchmetrics.functional.classification import multiclass_f1_score
from torchmetrics.utilities import dim_zero_cat

from speechtox.systems.base import log_likelihood


class SplitScores(Metric):
    """Macro F1 and log loss, with each clip counted once: a distributed sampler repeats some to fill its last step."""

    full_state_update = False
    positions: list[torch.Tensor]
    probabilities: list[torch.Tensor]
    targets: list[torch.Tensor]

    def __init__(self) -> None:
        super().__init__()
        for name in ("positions", "probabilities", "targets"):
            self.add_state(name, [], dist_reduce_fx="cat")

    def update(self, positions: torch.Tensor, probabilities: torch.Tensor, targets: torch.Tensor) -> None:
        self.positions.append(positions)
        self.probabilities.append(probabilities)
        self.targets.append(targets)

    def compute(self) -> dict[str, torch.Tensor]:
        row_of = {position: row for row, position in enumerate(dim_zero_cat(self.positions).tolist())}
        once = [row_of[position] for position in sorted(row_of)]
        probabilities, targets = dim_zero_cat(self.probabilities)[once].cpu(), dim_zero_cat(self.targets)[once].cpu()
        return {
            "macro_f1": multiclass_f1_score(probabilities.argmax(1), targets, probabilities.shape[1], average="macro"),
            "loss": torch.tensor(-log_likelihood(probabilities.numpy(), targets.numpy())),
        }
