"""What Lightning is given beside the module: checked checkpoint files, a logger, the time estimate, and clean stops."""

import io
import logging
import signal
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import lightning
import psutil
import torch
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.io import CheckpointIO
from lightning.pytorch.utilities.exceptions import SIGTERMException

from speechtox.runtime.cache import read_checked, write_checked
from speechtox.runtime.console import say
from speechtox.systems.base import Context, LogEpoch

STEPS_BEFORE_ESTIMATE = 4
MEMORY_SHARE = 0.9  # beyond it the system would soon kill the process without a word


class CheckedFiles(CheckpointIO):
    """Checkpoints that are written atomically, with a checksum, and loaded without running code."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        write_checked(Path(path), buffer.getbuffer())

    def load_checkpoint(self, path: Any, map_location: Any = None, weights_only: bool | None = None) -> dict[str, Any]:
        return torch.load(io.BytesIO(read_checked(Path(path)) or b""), map_location="cpu", weights_only=True)

    def remove_checkpoint(self, path: Any) -> None:
        Path(path).unlink(missing_ok=True)


class CurveLogger(Logger):
    """Hands on what the module logs, at the end of each epoch."""

    name, version = "speechtox", ""

    def __init__(self, curve: str, log_epoch: LogEpoch) -> None:
        super().__init__()
        self.curve, self.log_epoch = curve, log_epoch

    def log_metrics(self, metrics: dict[str, float], step: int | None = None) -> None:
        figures = {name: value for name, value in metrics.items() if name != "epoch"}
        self.log_epoch(self.curve, int(metrics["epoch"]) + 1, figures)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """The record has the recipe, without its paths."""


class Watch(lightning.Callback):
    """Says early how long a fit may take, and gives up before the machine's memory does."""

    def __init__(self, context: Context) -> None:
        self.context, self.steps, self.started = context, 0, 0.0
        self.memory_limit = MEMORY_SHARE * psutil.virtual_memory().total

    def on_train_batch_end(self, trainer: lightning.Trainer, *_: Any, **__: Any) -> None:
        self.steps += 1
        if self.steps == 1:  # the first step pays for start-up
            self.started = time.monotonic()
        elif self.steps == STEPS_BEFORE_ESTIMATE and trainer.is_global_zero:
            epoch = (time.monotonic() - self.started) / (self.steps - 1) * trainer.num_training_batches / 60
            total = epoch * ((trainer.max_epochs or 1) - trainer.current_epoch)
            say(f"  {self.context.title}: estimated {epoch:.1f} min an epoch, up to {total:.0f} min for this fit")
        if psutil.Process().memory_info().rss > self.memory_limit:
            raise MemoryError


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Its notes on hardware and workers would otherwise be printed for every fold."""
    logging.disable(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            yield
    finally:
        logging.disable(logging.NOTSET)


@contextmanager
def signals_passed_on(trainer: lightning.Trainer) -> Iterator[None]:
    """Lightning answers SIGTERM with a successful exit, or with none in a fit's last moments. It answers Ctrl-C with
    a plain exit, and ignores Ctrl-C from then on."""
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SIGTERMException:
        raise SystemExit(128 + signal.SIGTERM) from None
    except SystemExit as stop:
        if not isinstance(stop.__context__, KeyboardInterrupt):
            raise
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, on_interrupt)
        raise KeyboardInterrupt from None
    if trainer.received_sigterm:
        raise SystemExit(128 + signal.SIGTERM)
