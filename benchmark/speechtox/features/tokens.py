"""Transcripts as token numbers."""

import io
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from speechtox.errors import UnavailableError
from speechtox.features import pretrained
from speechtox.features.base import Features, Input
from speechtox.runtime.hub import resolve

TOKENIZE_CLIPS = 4096  # at a time; the tokenizer's working objects are far larger than the numbers
CHECKED_CLIPS = 500
KNOWN_SHARE = 0.5  # of the transcripts' letters; a tokenizer that knows fewer is refused

# Unicode lays out nine Indian scripts alike, from Devanagari to Malayalam, so a letter keeps its place in its block.
DEVANAGARI, BLOCK, SHARED_PLACES = 0x0900, 0x80, 0x70
TO_DEVANAGARI = {
    DEVANAGARI + script * BLOCK + place: chr(DEVANAGARI + place)
    for script in range(1, 9)
    for place in range(SHARED_PLACES)
}
TO_DEVANAGARI |= {ord(final): f"{letter}्" for final, letter in zip("ൺൻർൽൾൿ", "णनरलळक", strict=True)}  # Malayalam's


def _as_features(tokens: list[list[int]]) -> Features:
    return Features(lambda position: np.array(tokens[position]), np.array([len(clip) for clip in tokens]))


class Tokens(pretrained.Pretrained, Input):
    """A pretrained tokenizer.

    Args:
        markers: The first and last token, in place of the tokenizer's own.
        keep_case: Overrule a tokenizer that lower-cases.
        fold_accents: For a tokenizer that lower-cases, drop the accents and marks that its vocabulary lacks.
            Left to itself it would drop them all, and with them Telugu's vowel signs.
        script: Write India's scripts as `devanagari`, for a vocabulary that was learned that way.
    """

    VERSION = 1

    def __init__(
        self,
        checkpoint: str,
        markers: Annotated[list[str], Field(min_length=2, max_length=2)] | None = None,
        keep_case: bool = False,
        fold_accents: bool = True,
        script: Literal["devanagari"] | None = None,
    ) -> None:
        self.checkpoint, self.markers, self.fold_accents, self.script = checkpoint, markers, fold_accents, script
        self.options = {"do_lower_case": False} if keep_case else {}

    @property
    def tokenizer(self) -> Any:
        return pretrained.tokenizer(self.source, **self.options)

    @property
    def width(self) -> int:
        return len(self.tokenizer)

    def fit(self, train: pd.DataFrame) -> None:
        """Nothing is learned, but a score from text that reached the network as "unknown" would mislead."""
        texts = self._spelled(train.text.iloc[:: max(len(train) // CHECKED_CLIPS, 1)].tolist())
        read = self.tokenizer.batch_decode(self._numbers(texts, add_special_tokens=False), skip_special_tokens=True)
        letters, known = (sum(map(str.isalpha, "".join(each))) for each in (texts, read))
        if known < KNOWN_SHARE * letters:
            raise UnavailableError(
                f"the tokenizer of {self.source.name} knows only {known / letters:.0%} of these transcripts; "
                "choose a checkpoint for their language"
            )

    def features(self, clips: pd.DataFrame) -> Features:
        tokens = self._numbers(self._spelled(clips.text.tolist()), add_special_tokens=not self.markers)
        if self.markers:
            first, last = self.tokenizer.convert_tokens_to_ids(self.markers)
            tokens = [[first, *clip, last] for clip in tokens]
        return _as_features(tokens)

    def _spelled(self, texts: list[str]) -> list[str]:
        """The texts in the letters that the vocabulary was learned from."""
        if self.script:
            texts = [text.translate(TO_DEVANAGARI) for text in texts]
        if self.fold_accents and getattr(self.tokenizer, "do_lower_case", False):
            unknown = [letter for letter in set("".join(texts)) if not letter.isascii() and not self._knows(letter)]
            folded = {ord(letter): self._without_unknown_marks(letter) for letter in unknown}
            texts = [text.translate(folded) for text in texts]
        return texts

    def _knows(self, letter: str) -> bool:
        unknown = self.tokenizer.unk_token_id
        within_words = self.tokenizer.convert_tokens_to_ids(f"##{letter.lower()}") not in (unknown, None)
        return within_words or unknown not in self._numbers([letter], add_special_tokens=False)[0]

    def _without_unknown_marks(self, letter: str) -> str:
        parts = unicodedata.normalize("NFD", letter)
        return "".join(part for part in parts if unicodedata.category(part) != "Mn" or self._knows(part))

    def _numbers(self, texts: list[str], add_special_tokens: bool) -> list[list[int]]:
        # A transcript that spells out "[SEP]" or "<s>" is still only text.
        options = {"add_special_tokens": add_special_tokens, "split_special_tokens": True}
        tokens = []
        for start in range(0, len(texts), TOKENIZE_CLIPS):
            tokens += self.tokenizer(texts[start : start + TOKENIZE_CLIPS], **options)["input_ids"]
        return tokens

    def save(self, folder: Path) -> None:
        self.tokenizer.save_pretrained(folder)

    def load(self, folder: Path) -> None:
        self.source = resolve(str(folder))


class LearnedTokens(Input):
    """A SentencePiece vocabulary of at most `vocabulary` entries, learned from the training transcripts."""

    VERSION = 1
    FILE = "sentencepiece.model"

    def __init__(self, vocabulary: PositiveInt = 4000) -> None:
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
