"""Loading from transformers: quietly, at a fixed revision, and never running a checkpoint's own code."""

import functools
from typing import Any

import torch

from speechtox.errors import UnavailableError
from speechtox.runtime.hub import Checkpoint

# Heads that we drop, and the mask embedding that only SpecAugment reads.
UNUSED_WEIGHTS = ("pooler", "masked_spec_embed", "decoder.")


def from_pretrained(auto_class: str, checkpoint: Checkpoint, **options: Any) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    revision = {} if checkpoint.local else {"revision": checkpoint.revision}
    loader = functools.partial(
        getattr(transformers, auto_class).from_pretrained,
        checkpoint.name,
        trust_remote_code=False,
        **revision,
        **options,
    )
    try:
        return loader()
    except (OSError, ValueError) as error:
        raise checkpoint.unavailable(error) from error


@functools.cache
def config(checkpoint: Checkpoint) -> Any:
    return from_pretrained("AutoConfig", checkpoint)


@functools.cache
def tokenizer(checkpoint: Checkpoint, **options: Any) -> Any:
    # BERT's and ALBERT's normalisers strip "accents" by default, and with them Telugu's vowel signs.
    return from_pretrained("AutoTokenizer", checkpoint, strip_accents=False, keep_accents=True, **options)


def model(checkpoint: Checkpoint, depth: int | None, dtype: torch.dtype = torch.float32, **settings: Any) -> Any:
    """The model up to layer `depth`, in training mode: transformers hands it over with dropout off."""
    changed = from_pretrained("AutoConfig", checkpoint)
    changed.update(settings)
    changed.num_hidden_layers = min(depth or changed.num_hidden_layers, changed.num_hidden_layers)
    loaded, report = from_pretrained("AutoModel", checkpoint, config=changed, dtype=dtype, output_loading_info=True)
    if missing := [name for name in report["missing_keys"] if not any(part in name for part in UNUSED_WEIGHTS)]:
        raise UnavailableError(f"{checkpoint.name} lacks weights that the encoder needs, such as {missing[0]}")
    if hasattr(loaded, "pooler"):
        loaded.pooler = None
    return loaded.train()
