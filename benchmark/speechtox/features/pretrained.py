"""Loading from transformers: quietly, at a fixed revision, and never running a checkpoint's own code."""

import functools
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar
from unittest import mock

import torch

from speechtox.errors import UnavailableError
from speechtox.runtime import hardware
from speechtox.runtime.hub import Checkpoint, resolve

# Heads that we drop, and the mask embedding that only SpecAugment reads.
UNUSED_WEIGHTS = ("pooler", "masked_spec_embed", "decoder.")


class Pretrained:
    """An input with a `checkpoint`. It is looked for when first needed, so a recipe can be checked without it."""

    LOADS_CHECKPOINT: ClassVar[bool] = True
    checkpoint: str
    may_quantise = True  # a saved model that was trained without int8 turns this off

    @property
    def precision(self) -> str:
        return hardware.precision(self.may_quantise)

    @functools.cached_property
    def source(self) -> Checkpoint:
        return resolve(self.checkpoint)


def from_pretrained(
    auto_class: str, checkpoint: Checkpoint, is_whole: Callable[[Any], bool] = lambda _: True, **options: Any
) -> Any:
    """The hub is asked only if the files at hand give nothing, or something that `is_whole` rejects."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    load = functools.partial(getattr(transformers, auto_class).from_pretrained, trust_remote_code=False, **options)
    # transformers would ask a service on the hub to convert weights that are in a .bin file.
    with mock.patch.dict(os.environ, DISABLE_SAFETENSORS_CONVERSION="1"):
        try:
            if checkpoint.local:
                return load(checkpoint.name)
            with suppress(Exception):  # each loader fails in its own way when a file has not been downloaded
                downloaded = load(checkpoint.name, revision=checkpoint.revision, local_files_only=True)
                if is_whole(downloaded):
                    return downloaded
            return load(checkpoint.name, revision=checkpoint.revision)
        except Exception as error:  # besides its own, transformers passes on those of the hub's HTTP library
            raise checkpoint.unavailable(error) from error


@functools.cache
def config(checkpoint: Checkpoint) -> Any:
    return from_pretrained("AutoConfig", checkpoint)


@functools.cache
def tokenizer(checkpoint: Checkpoint, as_published: bool = False, **options: Any) -> Any:
    if not as_published:  # BERT's and ALBERT's normalisers strip "accents", and with them Telugu's vowel signs
        options |= {"strip_accents": False, "keep_accents": True}
    loaded = from_pretrained("AutoTokenizer", checkpoint, _has_vocabulary, **options)
    if not _has_vocabulary(loaded):
        raise UnavailableError(f"{checkpoint.name} has no tokenizer files; save the tokenizer beside the model")
    return loaded


def _has_vocabulary(loaded: Any) -> bool:
    """With no files, transformers makes a tokenizer of the special tokens alone, and at most a word boundary."""
    return len(loaded) > len(loaded.added_tokens_decoder) + 1


def model(checkpoint: Checkpoint, depth: int | None, dtype: torch.dtype = torch.float32, **settings: Any) -> Any:
    """The model up to layer `depth`, in training mode: transformers hands it over with dropout off."""
    changed = from_pretrained("AutoConfig", checkpoint)
    changed.update(settings)
    changed.num_hidden_layers = min(depth or changed.num_hidden_layers, changed.num_hidden_layers)
    loaded, report = from_pretrained("AutoModel", checkpoint, config=changed, dtype=dtype, output_loading_info=True)
    missing = [name for name in report["missing_keys"] if not any(part in name for part in UNUSED_WEIGHTS)]
    if missing:
        raise UnavailableError(f"{checkpoint.name} lacks weights that the encoder needs, such as {missing[0]}")
    if hasattr(loaded, "pooler"):
        loaded.pooler = None
    return loaded.train()
