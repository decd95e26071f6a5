"""Running networks fast on inputs whose shapes keep changing."""

import ctypes
import functools
import os
import platform
from collections.abc import Callable

import torch
from torch import nn

from speechtox.errors import InputError
from speechtox.features.quantised import QuantisedLinear, RowQuantiser
from speechtox.runtime import hardware
from speechtox.runtime.console import say

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h
TYPICAL_ROWS = 512  # a hint for oneDNN's weight layout; any number of rows works
NARROWEST = 128  # a narrower layer, such as a classifier's last, costs little and stays as it is


def expect_varying_shapes() -> None:
    """Without padding, nearly every batch has a new shape."""
    # oneDNN and PyTorch's layer over it each keep kernels for the last 1,024 shapes, and those fragment the heap by
    # gigabytes. Both settings are read once, at the first matrix product.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "64")
    torch.backends.cuda.enable_cudnn_sdp(False)  # cuDNN's attention builds a plan for each one
    # glibc hands each large tensor back to the system, and faulting its pages in again can take a third of a step.
    if glibc := _glibc():
        glibc.mallopt(M_MMAP_THRESHOLD, 64 * 2**20)
        glibc.mallopt(M_TRIM_THRESHOLD, 512 * 2**20)


@functools.cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


class PackedLinear(nn.Module):
    """A frozen linear layer whose weight is laid out for oneDNN once, instead of on every call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), TYPICAL_ROWS)
        self.bias = linear.bias

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(rows.contiguous(), self.packed, self.bias, "none", [], "")


def loading_dtype(precision: str) -> torch.dtype:
    """What `for_inference` should be given. Weights in fp32 are mapped from their file, and need no copy."""
    return torch.float32 if hardware.is_quantised(precision) else hardware.dtype()


def for_inference(model: nn.Module, precision: str) -> nn.Module:
    expect_varying_shapes()
    model.requires_grad_(False).eval()
    all_weights = weight_count(model)
    is_emulated = hardware.floats(precision) == "bf16" and not hardware.computes_in_bf16()
    if is_emulated:
        say("This hardware has no bf16, so it is emulated, slowly. Unset SPEECHTOX_PRECISION to avoid that.")
    if hardware.is_quantised(precision):
        _quantise(model)
    model.to(hardware.device(), hardware.dtype())
    if not is_emulated and hardware.has_onednn("mkldnn", "_reorder_linear_weight", "_linear_pointwise"):
        _replace_linear_layers(model, PackedLinear)
    # If most is left, it is a multilingual vocabulary, of which few rows are ever read.
    if weight_count(model) < all_weights / 2:
        _let_go_of_file(model)
    return model


def _quantise(model: nn.Module) -> None:
    if not hardware.computes_in_int8():
        raise InputError("int8 needs an x86 processor with AVX2, and no GPU. Unset SPEECHTOX_PRECISION.")
    quantise = RowQuantiser()
    _replace_linear_layers(model, lambda linear: QuantisedLinear(linear, quantise, TYPICAL_ROWS))


def weight_count(model: nn.Module) -> int:
    return sum(weight.numel() for weight in model.parameters())


def _let_go_of_file(model: nn.Module) -> None:
    """While any weight is mapped from the checkpoint, the pages of the replaced ones stay in memory too."""
    for weight in model.parameters():
        weight.data = weight.data.clone()


def _replace_linear_layers(model: nn.Module, faster: Callable[[nn.Linear], nn.Module]) -> None:
    # WavLM's attention reads its layers' weights instead of calling them.
    parents = [each for each in model.modules() if type(each) is not nn.Linear and "WavLM" not in type(each).__name__]
    for parent in parents:
        for name, child in parent.named_children():
            if type(child) is nn.Linear and min(child.weight.shape) >= NARROWEST:
                setattr(parent, name, faster(child))
                # The conversion's scratch tensors leave holes between the weights, of twice their size in all.
                if glibc := _glibc():
                    glibc.malloc_trim(0)
