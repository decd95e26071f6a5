"""The device, and the precision that frozen encoders run in."""

import ctypes
import functools
import os
import platform

import torch
from torch import nn

from speechtox.errors import unknown

PRECISIONS = {"bf16": torch.bfloat16, "fp32": torch.float32}
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h
TYPICAL_ROWS = 512  # a hint for oneDNN's weight layout; any number of rows works


@functools.cache
def device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    local_rank = int(os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID") or 0)
    return torch.device("cuda", local_rank % torch.cuda.device_count())


def precision() -> str:
    """bf16 where the hardware computes in it, unless SPEECHTOX_PRECISION says otherwise."""
    if chosen := os.environ.get("SPEECHTOX_PRECISION"):
        if chosen not in PRECISIONS:
            raise unknown("SPEECHTOX_PRECISION", chosen, PRECISIONS)
        return chosen
    if torch.cuda.is_available():
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    features = torch.cpu.get_capabilities()
    return "bf16" if features.get("avx512_bf16") or features.get("amx_bf16") else "fp32"


def description() -> str:
    if torch.cuda.is_available():
        return torch.cuda.get_device_name(device())
    return f"{torch.cpu.get_capabilities().get('cpu_name', 'CPU')}, {torch.get_num_threads()} threads"


def expect_varying_shapes() -> None:
    """Without padding, nearly every batch has a new shape."""
    torch.backends.cuda.enable_cudnn_sdp(False)  # cuDNN's attention builds a plan for each one
    # glibc hands each large tensor back to the system, and faulting its pages in again can take a third of a step.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 64 * 2**20)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 512 * 2**20)


class PackedLinear(nn.Module):
    """A frozen linear layer whose weight is laid out for oneDNN once, instead of on every call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), TYPICAL_ROWS)
        self.bias = linear.bias

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(rows.contiguous(), self.packed, self.bias, "none", [], "")


def for_inference(model: nn.Module) -> nn.Module:
    expect_varying_shapes()
    model = model.requires_grad_(False).eval().to(device(), PRECISIONS[precision()])
    if device().type == "cpu" and torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx2"):
        for parent in list(model.modules()):
            # WavLM's attention reads its layers' weights instead of calling them.
            for name, child in parent.named_children():
                if type(child) is nn.Linear and "WavLM" not in type(parent).__name__:
                    setattr(parent, name, PackedLinear(child))
    return model
