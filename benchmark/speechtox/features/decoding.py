"""Greedy decoding with Whisper's decoder layers.

transformers' `generate` copies its cache at each step and carries finished clips along until the last one ends.
"""

from typing import Any

import torch

from speechtox.errors import unknown

PROMPT_TOKENS = 4  # at most: start, language, task, no timestamps
LONGEST_LOOP = 40  # tokens in the phrase that repeats
LOOP_REPEATS, LOOP_TOKENS = 3, 16  # it counts once it has come this often, and filled this many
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
        # For so few queries, plain products are several times as fast as PyTorch's fused kernel.
        scores = self._split(attention.q_proj(hidden) * attention.scaling) @ keys.mT
        scores = scores if bias is None else scores + bias
        return attention.out_proj((scores.softmax(-1) @ values).transpose(1, 2).flatten(2))

    def logits_after(self, tokens: torch.Tensor) -> torch.Tensor:
        """[clips, new tokens] to [clips, vocabulary]. Several cost little more than one: the weights are read once."""
        start, end = self.position, self.position + tokens.shape[1]
        now, so_far = slice(start, end), slice(end)
        hidden = self.decoder.embed_tokens(tokens) + self.decoder.embed_positions.weight[now]
        causal = hidden.new_full((end, end), -torch.inf).triu(1)[now] if end - start > 1 else None
        for layer, (audio_keys, audio_values, keys, values) in zip(self.decoder.layers, self.memory, strict=True):
            normed = layer.self_attn_layer_norm(hidden)
            keys[:, :, now] = self._split(layer.self_attn.k_proj(normed))
            values[:, :, now] = self._split(layer.self_attn.v_proj(normed))
            hidden = hidden + self._attend(layer.self_attn, normed, keys[:, :, so_far], values[:, :, so_far], causal)
            normed = layer.encoder_attn_layer_norm(hidden)
            hidden = hidden + self._attend(layer.encoder_attn, normed, audio_keys, audio_values, self.bias)
            hidden = hidden + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(hidden))))
        self.position = end
        return self.to_logits(self.decoder.layer_norm(hidden[:, -1])).float()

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


def _logits_after_prompt(decoder: _Decoder, settings: Any, language: str | None, like: torch.Tensor) -> torch.Tensor:
    """`like` has a row per clip, on the decoder's device."""

    def for_all(token: int) -> torch.Tensor:
        return torch.full((len(like), 1), token, device=like.device)

    unread = [for_all(settings.decoder_start_token_id)]
    if getattr(settings, "is_multilingual", False):
        known = {name.strip("<|>"): token for name, token in settings.lang_to_id.items()}
        if language is None:
            choices = torch.tensor(list(known.values()), device=like.device)
            likeliest = decoder.logits_after(unread.pop())[:, choices].argmax(1, keepdim=True)
            unread.append(choices[likeliest])
        elif language in known:
            unread.append(for_all(known[language]))
        else:
            raise unknown("language code", language, known)
        unread.append(for_all(settings.task_to_id["transcribe"]))
    if no_timestamps := getattr(settings, "no_timestamps_token_id", None):
        unread.append(for_all(no_timestamps))
    return decoder.logits_after(torch.cat(unread, dim=1))


def greedy(
    model: Any, states: torch.Tensor, language: str | None, caps: list[int], bias: torch.Tensor | None = None
) -> list[list[int]]:
    """At most `caps` tokens per clip, from its [positions, width] encoder states. No language: detect each clip's.

    `bias` is [clips, positions], for states with stand-ins. A clip then also ends as soon as it `loops`.
    """
    decoder, settings = _Decoder(model, states, bias, PROMPT_TOKENS + max(caps)), model.generation_config
    logits = _logits_after_prompt(decoder, settings, language, states)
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
        logits = decoder.logits_after(tokens[:, None])
