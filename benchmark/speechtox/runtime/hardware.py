"""The device, and the precision that frozen encoders run in. PyTorch is imported only when it must be asked."""

import functools
import os
import platform
import warnings
from importlib.metadata import version
from typing import TYPE_CHECKING

import psutil

from speechtox.errors import unknown
from speechtox.runtime import cache
from speechtox.runtime.console import say

if TYPE_CHECKING:
    import torch

QUANTISED = "int8+"  # before the name of the floats: frozen linear layers are in integers, and the rest in those
PRECISIONS = ("int8+bf16", "int8+fp32", "bf16", "fp32")


@functools.cache
def device() -> torch.device:
    import torch

    if not torch.cuda.is_available():
        return torch.device("cpu")
    local_rank = int(os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID") or 0)
    gpu = torch.device("cuda", local_rank % max(torch.cuda.device_count(), 1))
    # PyTorch calls a GPU available even if this build has no kernels for it. Running one is the only sure test.
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=gpu).add(1).item()
    except torch.OutOfMemoryError:
        raise
    except (RuntimeError, AssertionError) as error:
        cause = str(error).partition("\n")[0]
        say(
            f"This PyTorch cannot use the GPU ({cause}), so the CPU is used. For a P100 or V100, install its build "
            "for CUDA 12.6: see pytorch.org/get-started/locally."
        )
        return torch.device("cpu")
    return gpu


def computes_in_bf16() -> bool:
    import torch

    if device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def has_avx512() -> bool:
    import torch

    return bool(torch.cpu.get_capabilities().get("avx512_f"))


def has_onednn(namespace: str, *operators: str) -> bool:
    """Whether those operators of oneDNN are there, and fast. They are private, so a PyTorch may lack them."""
    import torch

    has_operators = all(hasattr(getattr(torch.ops, namespace), name) for name in operators)
    is_x86 = device().type == "cpu" and bool(torch.cpu.get_capabilities().get("avx2"))
    return has_operators and is_x86 and torch.backends.mkldnn.is_available()


def computes_in_int8() -> bool:
    return has_onednn("onednn", "qlinear_prepack", "qlinear_pointwise")


def chosen_precision() -> str | None:
    chosen = os.environ.get("SPEECHTOX_PRECISION")
    if chosen and chosen not in PRECISIONS:
        raise unknown("SPEECHTOX_PRECISION", chosen, PRECISIONS)
    return chosen


def precision(may_quantise: bool = True) -> str:
    """The fastest that the hardware computes in, unless SPEECHTOX_PRECISION says otherwise."""
    return chosen_precision() or (_native_precision() if may_quantise else floats(_native_precision()))


@functools.cache
def _native_precision() -> str:
    def fastest() -> str:
        return (QUANTISED if computes_in_int8() else "") + ("bf16" if computes_in_bf16() else "fp32")

    visible_gpus = os.environ.get("CUDA_VISIBLE_DEVICES")
    machine = [platform.node(), psutil.boot_time(), visible_gpus, version("torch"), PRECISIONS]
    return cache.remembered("precision", machine, fastest)


def is_quantised(precision: str) -> bool:
    return precision.startswith(QUANTISED)


def floats(precision: str) -> str:
    return precision.removeprefix(QUANTISED)


def trains_in_bf16() -> bool:
    return floats(precision()) == "bf16"


def dtype() -> torch.dtype:
    import torch

    return torch.bfloat16 if floats(precision()) == "bf16" else torch.float32


def description() -> str:
    import torch

    if device().type == "cuda":
        return torch.cuda.get_device_name(device())
    return f"{torch.cpu.get_capabilities().get('cpu_name', 'CPU')}, {torch.get_num_threads()} threads"
