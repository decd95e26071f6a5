"""Greedy decoding with Whisper's decoder layers.

transformers' `generate` copies its cache at each step and carries finished clips along until the last one ends.
"""

from typing import Any

import torch

from speechtox.errors import unknown

PROMPT_TOKENS = 4  # at most: start, language, task, no timestamps
LONGEST_LOOP, LOOP_REPEATS, LOOP_TOKENS = (
    40,
    3,
    16,
)  # a loop is a phrase up to so long, so often, filling so many tokens
MULTILINGUAL_VOCABULARY = 51_865  # the English-only models have fewer tokens


class _Decoder:
    """The keys and values of the unfinished clips, [clips, heads, positions, head width] per layer."""

    def __init__(self, model: Any, states: torch.Tensor, bias: torch.Tensor | None, length: int) -> None:
        self.bias = None if bias is None else bias[:, None, None]
        self.decoder, self.to_logits, self.position = model.get_decoder(), model.proj_out, 0
        self.heads = model.config.decoder_attention_heads
        shape = (len(states), self.heads, length, states.shape[2] // self.heads)
        self.memory = [
            [
                self._split(layer.encoder_attn.k_proj(states)).contiguous(),
                self._split(layer.encoder_attn.v_proj(states)).contiguous(),
                states.new_zeros(shape),
                states.new_zeros(shape),
            ]
            for layer in self.decoder.layers
        ]

    def _split(self, rows: torch.Tensor) -> torch.Tensor:
        return rows.unflatten(2, (self.heads, -1)).transpose(1, 2)

    def _attend(
        self,
        attention: Any,
        hidden: torch.Tensor,
        keys: torch.Tensor,
        values: torch.Tensor,
        bias: torch.Tensor | None = None,
    ) -> torch.Tensor:
        # For one query, plain products are several times as fast as PyTorch's fused kernel.
        scores = self._split(attention.q_proj(hidden) * attention.scaling) @ keys.mT
        scores = scores if bias is None else scores + bias
        return attention.out_proj((scores.softmax(-1) @ values).transpose(1, 2).flatten(2))

    def logits_after(self, tokens: torch.Tensor) -> torch.Tensor:
        """[clips] to [clips, vocabulary]."""
        hidden = self.decoder.embed_tokens(tokens[:, None]) + self.decoder.embed_positions.weight[self.position]
        now, so_far = slice(self.position, self.position + 1), slice(self.position + 1)
        for layer, (audio_keys, audio_values, keys, values) in zip(self.decoder.layers, self.memory, strict=True):
            normed = layer.self_attn_layer_norm(hidden)
            keys[:, :, now] = self._split(layer.self_attn.k_proj(normed))
            values[:, :, now] = self._split(layer.self_attn.v_proj(normed))
            hidden = hidden + self._attend(layer.self_attn, normed, keys[:, :, so_far], values[:, :, so_far])
            normed = layer.encoder_attn_layer_norm(hidden)
            hidden = hidden + self._attend(layer.encoder_attn, normed, audio_keys, audio_values, self.bias)
            hidden = hidden + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(hidden))))
        self.position += 1
        return self.to_logits(self.decoder.layer_norm(hidden))[:, 0].float()

    def keep(self, unfinished: torch.Tensor) -> None:
        self.bias = None if self.bias is None else self.bias[unfinished]
        for number, parts in enumerate(self.memory):
            self.memory[number] = [part[unfinished] for part in parts]


def complete_prompt_settings(model: Any, tokenizer: Any) -> None:
    """A fine-tuned Whisper is often saved with no generation config. Its tokenizer knows the prompt's tokens too."""
    from transformers.models.whisper.tokenization_whisper import LANGUAGES

    settings, tokens = model.generation_config, tokenizer.get_added_vocab()
    implied = {
        "is_multilingual": model.config.vocab_size >= MULTILINGUAL_VOCABULARY,
        "lang_to_id": {name: number for name, number in tokens.items() if name.strip("<|>") in LANGUAGES},
        "task_to_id": {"transcribe": tokens.get("<|transcribe|>")},
        "no_timestamps_token_id": tokens.get("<|notimestamps|>"),
    }
    for name, value in implied.items():
        if getattr(settings, name, None) is None:
            setattr(settings, name, value)


def loops(tokens: list[int]) -> bool:
    """Whether they end in one phrase over and over."""
    for period in range(1, LONGEST_LOOP + 1):
        span = max(LOOP_REPEATS * period, LOOP_TOKENS)
        if span <= len(tokens) and tokens[-span:-period] == tokens[period - span :]:
            return True
    return False


def greedy(
    model: Any, states: torch.Tensor, language: str | None, caps: list[int], bias: torch.Tensor | None = None
) -> list[list[int]]:
    """At most `caps` tokens per clip, from its [positions, width] encoder states. No language: detect each clip's.

    `bias` is [clips, positions], for states with stand-ins. A clip then also ends as soon as it `loops`.
    """
    decoder, settings = _Decoder(model, states, bias, PROMPT_TOKENS + max(caps)), model.generation_config

    def for_all(token: int) -> torch.Tensor:
        return torch.full((len(states),), token, device=states.device)

    logits = decoder.logits_after(for_all(settings.decoder_start_token_id))
    if getattr(settings, "is_multilingual", False):
        known = {name.strip("<|>"): token for name, token in settings.lang_to_id.items()}
        if language not in (None, *known):
            raise unknown("language code", str(language), known)
        choices = torch.tensor([known[language]] if language else list(known.values()), device=states.device)
        decoder.logits_after(choices[logits[:, choices].argmax(1)])
        logits = decoder.logits_after(for_all(settings.task_to_id["transcribe"]))
    if no_timestamps := getattr(settings, "no_timestamps_token_id", None):
        logits = decoder.logits_after(for_all(no_timestamps))
    logits[:, settings.begin_suppress_tokens or []] = -torch.inf
    suppressed = torch.tensor(settings.suppress_tokens or [], dtype=torch.long, device=states.device)

    heard: list[list[int]] = [[] for _ in caps]
    live = list(range(len(caps)))

    def has_ended(clip: int) -> bool:
        tokens = heard[clip]
        return tokens[-1] == settings.eos_token_id or len(tokens) >= caps[clip] or (bias is not None and loops(tokens))

    while True:
        tokens = logits.index_fill_(1, suppressed, -torch.inf).argmax(1)
        for clip, token in zip(live, tokens.tolist(), strict=True):
            heard[clip].append(token)
        going = [not has_ended(clip) for clip in live]
        if not any(going):
            return heard
        if not all(going):
            unfinished = torch.tensor(going, device=states.device)
            decoder.keep(unfinished)
            tokens, live = tokens[unfinished], [clip for clip, goes in zip(live, going, strict=True) if goes]
        logits = decoder.logits_after(tokens)
