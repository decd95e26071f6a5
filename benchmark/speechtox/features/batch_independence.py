"""A text gets the same numbers alone as in a batch."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class _ContiguousProducts(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if function is torch.matmul:
            args = tuple(operand.contiguous() for operand in args)
        return function(*args, **(kwargs or {}))


def same_in_any_batch(model: Any) -> AbstractContextManager[Any]:
    """To be held while a transformers model runs.

    Attention that is written out, as MPNet's is, copies a batch's heads for its product but reads a lone text's in
    place. With AVX2 the two round differently, and each int8 layer magnifies the difference.
    """
    return _ContiguousProducts() if model.config._attn_implementation == "eager" else nullcontext()
