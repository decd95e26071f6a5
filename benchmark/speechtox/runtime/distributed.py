"""Several processes under torchrun or SLURM. All follow the same steps; the first alone decides and writes."""

import atexit
import gc
import os
from datetime import timedelta
from typing import Any

from speechtox.errors import InputError
from speechtox.runtime.hardware import device

INTERACTIVE_JOBS = ("bash", "interactive")  # the names by which Lightning knows them too
PATIENCE = timedelta(days=1)  # one process may be encoding while the others wait


def world_size() -> int:
    if "WORLD_SIZE" in os.environ:
        return int(os.environ["WORLD_SIZE"] or 1)
    # A shell from `srun --pty` or salloc counts its step's tasks, but a command typed into it runs once.
    if "SLURM_PTY_PORT" in os.environ or os.environ.get("SLURM_JOB_NAME") in INTERACTIVE_JOBS:
        return 1
    # Set by srun only, and not in a batch script that starts a single process.
    return int(os.environ.get("SLURM_STEP_NUM_TASKS") or 1)


def environment() -> Any:
    from lightning.fabric.plugins.environments import LightningEnvironment, SLURMEnvironment, TorchElasticEnvironment

    class Srun(SLURMEnvironment):
        @staticmethod
        def _validate_srun_variables() -> None:
            """Lightning insists on --ntasks-per-node. The step's own variables say as much after `srun -n`."""

    if world_size() == 1:
        return LightningEnvironment()
    return TorchElasticEnvironment() if "WORLD_SIZE" in os.environ else Srun(auto_requeue=False)


def rank() -> int:
    return 0 if world_size() == 1 else environment().global_rank()


def nodes() -> int:
    if world_size() == 1:
        return 1
    per_node = int(os.environ.get("LOCAL_WORLD_SIZE") or 0)
    count = world_size() // per_node if per_node else int(os.environ.get("SLURM_STEP_NUM_NODES") or 1)
    if world_size() % count:
        raise InputError(f"{world_size()} tasks do not divide among {count} nodes. Give srun --ntasks-per-node.")
    return count


def gathered[T](value: T) -> list[T]:
    """Every process's value, by rank."""
    if world_size() == 1:
        return [value]
    import torch
    import torch.distributed as dist

    if not dist.is_initialized():
        cluster = environment()
        os.environ.update(MASTER_ADDR=cluster.main_address, MASTER_PORT=str(cluster.main_port))
        if device().type == "cuda":
            torch.cuda.set_device(device())
        backend = "nccl" if device().type == "cuda" else "gloo"
        dist.init_process_group(backend, rank=rank(), world_size=world_size(), timeout=PATIENCE)
        atexit.register(_disband)
    values: list[Any] = [None] * world_size()
    dist.all_gather_object(values, value)
    return values


def agreed[T](value: T) -> T:
    """The first process's value."""
    return gathered(value)[0]


def _disband() -> None:
    """End gloo's threads while Python still runs: one that frees a tensor any later aborts the process."""
    import torch.distributed as dist

    if dist.is_initialized():
        dist.destroy_process_group()
    gc.collect()  # the threads end with the last reference to the group, and old Trainers hold some in cycles
