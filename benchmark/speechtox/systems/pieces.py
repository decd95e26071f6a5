"""Cutting a clip into pieces of the size that a system was trained on. One rude sentence then is not diluted."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from speechtox.data.audio.recordings import Recordings
from speechtox.data.audio.samples import SAMPLE_RATE, levelled
from speechtox.data.text import sentence_key, sentence_spans

USUAL, MOST, NEARLY_ALL = 0.75, 0.9, 0.95  # quantiles of the training clips
LONG_TEXT = 1.5  # times the length that nearly all stay within
LONG_RECORDING = 2  # times the longest in training

Span = tuple[int, int]  # of characters


@dataclass(frozen=True)
class Sizes:
    sentences: int  # that most clips stay within
    characters: int  # in a usual one
    longest: int  # characters; a longer text is always cut
    seconds: float  # of the longest recording

    @classmethod
    def of(cls, train: pd.DataFrame) -> Sizes:
        texts = train.text[train.text != ""]
        sentences, characters = [len(_sentences(text)) for text in texts] or [1], [len(text) for text in texts] or [1]
        longest = int(LONG_TEXT * np.quantile(characters, NEARLY_ALL))
        usual = max(int(np.quantile(characters, USUAL)), 2)
        has_passages = np.mean(np.greater(sentences, 1)) > 1 - NEARLY_ALL
        return cls(
            max(int(np.quantile(sentences, MOST)), 2 if has_passages else 1),
            usual,
            max(longest, usual),
            train.seconds.max(),
        )

    def spans(self, text: str) -> list[Span]:
        sentences = _sentences(text)
        is_one_piece = len(sentences) == 1 or len(text) <= self.characters
        if len(text) <= self.longest and (is_one_piece or self.sentences > 1):  # above 1, it has learned from passages
            return [(0, len(text))]
        runs = [sentences[at : at + self.sentences] for at in range(0, len(sentences), self.sentences)]
        return [span for run in runs for span in self._windows(text, run[0][0], run[-1][1])]

    def _windows(self, text: str, start: int, end: int) -> list[Span]:
        """Where punctuation is no guide: half overlapping, and from one space to another if there are any."""
        if end - start <= self.longest:
            return [(start, end)]
        count = max(round(2 * (end - start) / self.characters), 3)
        cuts = [max(at, text.find(" ", at, min(at + 15, end))) for at in np.linspace(start, end, count + 1).astype(int)]
        return list(zip([start, *cuts[1:-2]], cuts[2:], strict=True))


def _sentences(text: str) -> list[Span]:
    """Those that have words."""
    return [(start, end) for start, end in sentence_spans(text) if re.search(r"\w", text[start:end])] or [
        (0, len(text))
    ]


def in_pieces(clips: pd.DataFrame, sizes: Sizes) -> pd.DataFrame:
    """A row per piece, indexed by its clip's position. It keeps the whole recording, unless that is far too long."""
    rows, positions = [], []
    for position, clip in enumerate(clips.to_dict("records")):
        spans = sizes.spans(clip["text"])
        positions += [position] * len(spans)
        if len(spans) == 1:
            rows.append(clip)
            continue
        is_long = clip["recording"] and clip["seconds"] > LONG_RECORDING * sizes.seconds
        for start, end in spans:
            text = clip["text"][start:end].strip()
            heard = _share_of(clip["recording"], start / len(clip["text"]), end / len(clip["text"])) if is_long else {}
            rows.append(clip | heard | {"text": text, "sentence": sentence_key(text)})
    return pd.DataFrame(rows, index=positions, columns=clips.columns)


def _share_of(recording: str, start: float, end: float) -> dict[str, object]:
    """Speech is taken to run at an even pace."""
    recordings = Recordings()
    samples = recordings.waveform(recording)
    margin = SAMPLE_RATE // 10
    return recordings.remember(
        levelled(samples[max(int(start * len(samples)) - margin, 0) : int(end * len(samples)) + margin])
    )
