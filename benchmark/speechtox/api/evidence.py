"""The words that decided a harmful label: a short stretch that gets the same label on its own."""

import math
import re
from collections.abc import Callable

import numpy as np

from speechtox.data.text import sentence_spans

KEPT_SHARE = 0.6  # of a stretch's words, at each step
UNIT = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\s\u3040-\u30ff\u3400-\u9fff]+")  # a word, or a Chinese character

# For (clip, text) pairs: the probability of the clip's label with that text as its transcript; 0 if it gets another.
Support = Callable[[list[int], list[str]], np.ndarray]


def deciding_words(texts: dict[int, str], support: Support) -> dict[int, str]:
    """By clip. Each step keeps the part that supports the label most, until none gets it."""
    found, narrowing = dict(texts), list(texts)
    while tried := [(clip, part) for clip in narrowing for part in _parts(found[clip])]:
        scores = support([clip for clip, _ in tried], [part for _, part in tried])
        best: dict[int, float] = {}
        for (clip, part), score in zip(tried, scores, strict=True):
            if score > best.get(clip, 0):
                best[clip], found[clip] = score, part
        narrowing = list(best)
    return found


def _parts(text: str) -> list[str]:
    """Its sentences if it has several, and otherwise its start, middle and end."""
    sentences = sentence_spans(text)
    if len(sentences) > 1:
        return [text[start:end].strip() for start, end in sentences]
    words = list(UNIT.finditer(text))
    size = min(math.ceil(KEPT_SHARE * len(words)), len(words) - 1)
    spare = len(words) - size
    firsts = dict.fromkeys((0, spare // 2, spare)) if size > 0 else {}
    return [text[words[first].start() : words[first + size - 1].end()] for first in firsts]
