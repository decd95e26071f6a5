"""Transcripts as token numbers."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from speechtox.features import pretrained
from speechtox.features.base import Features, Input
from speechtox.runtime.hub import resolve

TOKENIZE_CLIPS = 4096  # at a time; the tokenizer's working objects are far larger than the numbers


def _as_features(tokens: list[list[int]]) -> Features:
    return Features(lambda position: np.array(tokens[position]), np.array([len(clip) for clip in tokens]))


class Tokens(Input):
    """A pretrained tokenizer.

    Args:
        markers: The first and last token, in place of the tokenizer's own.
        keep_case: Overrule a tokenizer that lower-cases.
    """

    def __init__(self, checkpoint: str, markers: list[str] | None = None, keep_case: bool = False) -> None:
        self.checkpoint, self.markers = checkpoint, markers
        self.source = resolve(checkpoint)
        self.options = {"do_lower_case": False} if keep_case else {}

    @property
    def tokenizer(self) -> Any:
        return pretrained.tokenizer(self.source, **self.options)

    @property
    def width(self) -> int:
        return len(self.tokenizer)

    def features(self, clips: pd.DataFrame) -> Features:
        texts, tokens = clips.text.tolist(), []
        for start in range(0, len(texts), TOKENIZE_CLIPS):
            # A transcript that spells out "[SEP]" or "<s>" is still only text.
            options = {"add_special_tokens": not self.markers, "split_special_tokens": True}
            tokens += self.tokenizer(texts[start : start + TOKENIZE_CLIPS], **options)["input_ids"]
        if self.markers:
            first, last = self.tokenizer.convert_tokens_to_ids(self.markers)
            tokens = [[first, *clip, last] for clip in tokens]
        return _as_features(tokens)

    def save(self, folder: Path) -> None:
        self.tokenizer.save_pretrained(folder)

    def load(self, folder: Path) -> None:
        self.source = resolve(str(folder))


class LearnedTokens(Input):
    """A SentencePiece vocabulary of at most `vocabulary` entries, learned from the training transcripts."""

    FILE = "sentencepiece.model"

    def __init__(self, vocabulary: int = 4000) -> None:
        self.vocabulary = vocabulary
        self.model = b""

    @property
    def _processor(self) -> Any:
        import sentencepiece

        return sentencepiece.SentencePieceProcessor(model_proto=self.model)

    @property
    def width(self) -> int:
        return len(self._processor)

    def fit(self, train: pd.DataFrame) -> None:
        import sentencepiece

        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(train.text.unique()),
            model_writer=model,
            model_type="bpe",
            vocab_size=max(self.vocabulary, len(set("".join(train.text))) + 100),  # room for every character
            hard_vocab_limit=False,
            character_coverage=1.0,
            max_sentence_length=2**17,  # bytes
            num_threads=1,
            minloglevel=2,
        )
        self.model = model.getvalue()

    def features(self, clips: pd.DataFrame) -> Features:
        return _as_features(self._processor.encode(clips.text.tolist(), add_bos=True, add_eos=True))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / self.FILE).write_bytes(self.model)

    def load(self, folder: Path) -> None:
        self.model = (folder / self.FILE).read_bytes()
