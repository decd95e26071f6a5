"""A network trained by Lightning."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import pandas as pd
import torch
from lightning.pytorch.strategies import DDPStrategy
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from safetensors.torch import load_file, save_file
from torch import nn

from speechtox.batch import Padded, Shapes
from speechtox.errors import InputError
from speechtox.features.base import Input, Standardise
from speechtox.features.inference import expect_varying_shapes
from speechtox.runtime import distributed, hardware
from speechtox.runtime.cache import read_checked
from speechtox.runtime.console import progress
from speechtox.systems.averaging import Averaging
from speechtox.systems.base import Context, System
from speechtox.systems.callbacks import CheckedFiles, CurveLogger, Watch, quiet_lightning, signals_passed_on
from speechtox.systems.datamodule import Batches, ByLength, ClipsDataModule
from speechtox.systems.early_stopping import KeepBest, Stopping, best_epoch
from speechtox.systems.module import Classifier, Optimisation

DEFAULT_OPTIMISATION = Optimisation()


def class_counts(train: pd.DataFrame, classes: int) -> list[int]:
    return np.bincount(train.target, minlength=classes).tolist()


class Neural(System):
    """
    Args:
        network: A module class whose first argument is `shapes`.
        optimisation: The fields of `Optimisation`.
        batch_size: Clips per optimiser step, over all devices.
        micro_batch_size: Clips in memory at once on a device. Gradients are accumulated up to `batch_size`.
        patience: Stop after this many epochs without a better dev score; None runs all `max_epochs`, and needs
            no dev clips.
        min_steps: Never stop sooner, also in a refit: a network can sit on a plateau before it learns, and a few dev
            clips often peak by chance before it has finished.
        average_epochs: Score and keep a running average of the weights, over about this many epochs.
        mixed_precision: Train in bf16 where the hardware has it. Predictions are made in fp32.
    """

    VERSION = 1
    PARTS = (Classifier, KeepBest, Averaging, ByLength, Standardise, Padded)

    def __init__(
        self,
        network: Callable[[Shapes], nn.Module],
        audio: Input | None = None,
        text: Input | None = None,
        optimisation: Optimisation | None = DEFAULT_OPTIMISATION,
        batch_size: PositiveInt = 32,
        micro_batch_size: PositiveInt | None = None,
        max_epochs: PositiveInt = 100,
        patience: PositiveInt | None = 8,
        min_steps: NonNegativeInt = 0,
        gradient_clip: NonNegativeFloat | None = None,
        mixed_precision: bool = False,
        average_epochs: PositiveFloat | None = None,
    ) -> None:
        self.network, self.audio, self.text = network, audio, text
        self.inputs = {name: source for name, source in (("audio", audio), ("text", text)) if source}
        if not self.inputs:
            raise ValueError("a network needs `audio`, `text` or both.")
        self.optimisation = Optimisation.model_validate(optimisation or {})
        per_device = math.ceil(batch_size / distributed.world_size())
        # The largest that divides the batch, so that accumulating gives exactly the batch.
        self.micro_batch_size = max(n for n in range(1, (micro_batch_size or per_device) + 1) if per_device % n == 0)
        self.accumulated = per_device // self.micro_batch_size
        self.max_epochs, self.patience, self.min_steps = max_epochs, patience, min_steps
        self.gradient_clip, self.mixed_precision, self.average_epochs = gradient_clip, mixed_precision, average_epochs
        self.stops_early = patience is not None
        self.epochs: list[dict[str, Any]] = []

    @property
    def follows_precision(self) -> bool:
        return self.mixed_precision

    def prepare(self, clips: pd.DataFrame) -> None:
        for source in self.inputs.values():
            source.prepare(clips)

    def fit_inputs(self, train: pd.DataFrame, classes: int) -> Shapes:
        for source in self.inputs.values():
            source.fit(train)
        return self._shapes(classes)

    def _shapes(self, classes: int) -> Shapes:
        return Shapes(
            classes=classes,
            audio=self.audio.width if self.audio else 0,
            text=self.text.width if self.text else 0,
            text_checkpoint=self.text.checkpoint if self.text else "",
        )

    def new_modules(self, shapes: Shapes, train: pd.DataFrame | None, seed: int) -> list[nn.Module]:
        """The audio stage, text stage and network, untrained. `train` is None if weights are about to be loaded."""
        stages = [source.module(train) if source else nn.Identity() for source in (self.audio, self.text)]
        torch.manual_seed(seed)  # last: loading an encoder to fill the cache draws random numbers
        return [*stages, self.network(shapes)]

    def new_classifier(self, train: pd.DataFrame | None, context: Context) -> Classifier:
        shapes = self._shapes(context.classes) if train is None else self.fit_inputs(train, context.classes)
        audio, text, network = self.new_modules(shapes, train, context.seed)
        counts = [] if train is None else class_counts(train, context.classes)
        return Classifier(audio, text, network, self.optimisation, counts)

    def datamodule(self, splits: dict[str, pd.DataFrame], seed: int) -> ClipsDataModule:
        return ClipsDataModule(splits, self.audio, self.text, self.micro_batch_size, seed)

    def fit(self, train: pd.DataFrame, dev: pd.DataFrame, context: Context) -> None:
        expect_varying_shapes()
        self.prepare(pd.concat([train, dev]))
        self.classifier = self.new_classifier(train, context)
        self.classifier.strict_loading = False  # KeepBest saves no frozen weights
        last_epoch = context.workdir / "last-epoch" if context.workdir else None
        resume = distributed.agreed(last_epoch is not None and read_checked(last_epoch) is not None)
        stopping = Stopping(context.epochs or self.max_epochs, None if dev.empty else self.patience, self.min_steps)
        averaging = Averaging(self.average_epochs) if self.average_epochs else None
        watch = Watch(context) if context.estimate_time else None
        with self._memory_advice(), quiet_lightning(), progress(f"{context.title}, epoch", stopping.epochs) as tick:
            best = KeepBest(stopping, averaging, context.seed, last_epoch, tick)
            callbacks: list[lightning.Callback] = [each for each in (best, averaging, watch) if each]
            trainer = self._trainer(callbacks, context, has_dev=not dev.empty)
            datamodule = self.datamodule({"train": train, "dev": dev}, context.seed)
            with signals_passed_on(trainer):
                trainer.fit(self.classifier, datamodule=datamodule, ckpt_path=last_epoch if resume else None)
        self.classifier.load_state_dict(best.weights, strict=False)
        self.classifier.zero_grad()
        self.classifier.trainer = None  # frees the optimiser's state
        self.epochs = best.history

    def _trainer(self, callbacks: list[lightning.Callback], context: Context, has_dev: bool) -> lightning.Trainer:
        several = distributed.world_size() > 1
        return lightning.Trainer(
            accelerator=hardware.device().type,
            strategy=DDPStrategy(find_unused_parameters=True) if several else "auto",
            devices=distributed.world_size() // distributed.nodes(),
            num_nodes=distributed.nodes(),
            plugins=[CheckedFiles(), distributed.environment()],
            precision="bf16-mixed" if self.mixed_precision and hardware.trains_in_bf16() else "32-true",
            max_epochs=self.max_epochs,  # also in a refit, so that its schedule is that of the trial
            accumulate_grad_batches=self.accumulated,
            gradient_clip_val=self.gradient_clip,
            callbacks=callbacks,
            logger=CurveLogger(context.curve, context.log_epoch) if context.log_epoch else False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
            limit_val_batches=None if has_dev else 0,
        )

    @contextmanager
    def _memory_advice(self) -> Iterator[None]:
        try:
            yield
        except (MemoryError, RuntimeError) as error:
            if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "allocate memory" not in str(error):
                raise
            raise InputError(
                f"out of memory with {self.micro_batch_size} clips at once. Lower micro_batch_size, as in "
                f"SYSTEM:micro_batch_size={max(self.micro_batch_size // 2, 1)}; the batch size stays as it is"
            ) from None

    def predict(self, clips: pd.DataFrame) -> np.ndarray:
        batches, device = Batches(clips, self.audio, self.text), hardware.device()
        share = list(ByLength(batches.lengths, self.micro_batch_size))[distributed.rank() :: distributed.world_size()]
        classifier = self.classifier.to(device).eval()
        rows: dict[int, np.ndarray] = {}
        with self._memory_advice(), torch.no_grad():
            for positions in share:
                rows |= classifier.predict_step(classifier.transfer_batch_to_device(batches[positions], device, 0))
        rows = {position: row for part in distributed.gathered(rows) for position, row in part.items()}
        return np.array([rows[position] for position in range(len(clips))])

    def parameters(self) -> int:
        frozen = sum(source.frozen_parameters() for source in self.inputs.values())
        return frozen + sum(weight.numel() for weight in self.classifier.parameters())

    def trained_weights(self) -> int:
        return sum(weight.numel() for weight in self.classifier.parameters() if weight.requires_grad)

    def history(self) -> list[dict[str, Any]]:
        return self.epochs

    def best_epoch(self) -> int | None:
        return best_epoch(self.epochs) if self.epochs else None

    def save(self, folder: Path) -> None:
        weights = {
            name: weight.to("cpu", copy=True).contiguous() for name, weight in self.classifier.state_dict().items()
        }
        save_file(weights, folder / "weights.safetensors")
        for name, source in self.inputs.items():
            source.save(folder / name)

    def load(self, folder: Path, context: Context) -> None:
        for name, source in self.inputs.items():
            source.load(folder / name)
        self.classifier = self.new_classifier(None, context)
        self.classifier.load_state_dict(load_file(folder / "weights.safetensors"))
