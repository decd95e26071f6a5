"""Running networks fast on inputs whose shapes keep changing."""

import ctypes
import os
import platform

import torch
from torch import nn

from speechtox.runtime import hardware
from speechtox.runtime.console import say

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h
TYPICAL_ROWS = 512  # a hint for oneDNN's weight layout; any number of rows works


def expect_varying_shapes() -> None:
    """Without padding, nearly every batch has a new shape."""
    # oneDNN and PyTorch's layer over it each keep kernels for the last 1,024 shapes, and those fragment the heap by
    # gigabytes. Both settings are read once, at the first matrix product.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "64")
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
    model = model.requires_grad_(False).eval().to(hardware.device(), hardware.dtype())
    if hardware.precision() == "bf16" and not hardware.computes_in_bf16():
        say("This hardware has no bf16, so it is emulated, slowly. Unset SPEECHTOX_PRECISION to use fp32.")
    elif hardware.device().type == "cpu" and _can_pack():
        _pack_linear_layers(model)
    return model


def _can_pack() -> bool:
    """The two operators are private, so a PyTorch may lack them."""
    has_operators = all(hasattr(torch.ops.mkldnn, name) for name in ("_reorder_linear_weight", "_linear_pointwise"))
    return has_operators and torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx2"))


def _pack_linear_layers(model: nn.Module) -> None:
    for parent in list(model.modules()):
        # WavLM's attention reads its layers' weights instead of calling them.
        for name, child in parent.named_children():
            if type(child) is nn.Linear and "WavLM" not in type(parent).__name__:
                setattr(parent, name, PackedLinear(child))
