"""When two transcripts, labels or ids count as the same."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from pathlib import PurePosixPath

STYLES = ("<wide>", "<narrow>", "<font>", "<circle>", "<square>")  # Unicode's tags for a letter's variants
MAIN_SCRIPT_SHARE = 0.2  # of the letters; less is a borrowed word here and there
FEW_TEXTS, FEW_TEXTS_SHARE = 100, 0.05  # too few to learn a script from
SENTENCE_END = re.compile(r"(?<!\bMr)(?<!\bMrs)(?<!\bMs)(?<!\bDr)(?<!\bSt)[.!?…।]+[\"'”’)]*\s+|[。！？]+")
MEDIA_SUFFIXES = (
    *(".wav", ".flac", ".mp3", ".opus", ".ogg", ".oga", ".m4a", ".aac", ".aif", ".aiff", ".wma", ".amr", ".caf", ".au"),
    *(".mp4", ".m4v", ".mkv", ".mka", ".mov", ".avi", ".webm", ".wmv", ".flv", ".3gp", ".mpg", ".mpeg"),
    *(".m4b", ".weba", ".gsm", ".sph", ".ac3", ".mp2", ".w64", ".wv", ".spx", ".ul", ".al"),
)


class _WithoutPunctuation(dict[int, int | None]):
    # By Unicode category: the regex [^\w\s] would also delete Telugu vowel signs, which are marks.
    def __missing__(self, code: int) -> int | None:
        category = unicodedata.category(chr(code))
        self[code] = None if category[0] == "P" or category in ("Cf", "Sm", "Sk", "Sc") else code
        return self[code]


_WITHOUT_PUNCTUATION = _WithoutPunctuation()


class _Unstyled(dict[int, str]):
    # NFKC on the whole text would also rewrite punctuation, such as the ellipsis and Chinese commas.
    def __missing__(self, code: int) -> str:
        sign, folded = chr(code), unicodedata.normalize("NFKC", chr(code))
        self[code] = folded if folded.isalnum() and unicodedata.decomposition(sign).startswith(STYLES) else sign
        return self[code]


_UNSTYLED = _Unstyled()


def plain(text: str) -> str:
    """A transcript as every system gets it: tidy, with full-width and styled letters as ordinary ones."""
    return tidy(text if text.isascii() else text.translate(_UNSTYLED))


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def sentence_key(text: str) -> str:
    """The transcript lower-cased, without punctuation."""
    return tidy(text.lower().translate(_WITHOUT_PUNCTUATION))


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each sentence, in characters. Together they are the whole text."""
    cuts = [0, *(found.end() for found in SENTENCE_END.finditer(text) if found.end() < len(text)), len(text)]
    return list(pairwise(cuts))


def label_key(label: str) -> str:
    """Case, width, a closing full stop, what joins its words, and `1.0` for `1` do not make another label."""
    key = tidy(unicodedata.normalize("NFKC", label)).casefold()
    key = re.sub(r"(?<=[^\W\d_])[-_ ‐–]+(?=[^\W\d_])", "", key)
    return re.sub(r"(?<=\d)\.0+$|(?<=\w)\.$", "", key)


def without_media_suffix(name: str) -> str:
    suffix = PurePosixPath(name).suffix
    return name.removesuffix(suffix) if suffix.lower() in MEDIA_SUFFIXES else name


def _scripts(text: str) -> Counter[str]:
    """Letters by the first word of their Unicode name: LATIN, TELUGU, CJK."""
    return Counter(unicodedata.name(letter, "").partition(" ")[0] for letter in text if letter.isalpha())


def scripts_of(texts: Iterable[str]) -> list[str]:
    """Those that are a main script of more than a few of the texts."""
    found = [each for each in map(_scripts, texts) if each]
    main = Counter(name for each in found for name, count in each.items() if count >= MAIN_SCRIPT_SHARE * each.total())
    return sorted(name for name, count in main.items() if count >= min(FEW_TEXTS, FEW_TEXTS_SHARE * len(found)))


def share_in_scripts(text: str, scripts: Iterable[str]) -> float:
    """Of its letters; 1 if it has none."""
    found = _scripts(text)
    return sum(found[script] for script in scripts) / found.total() if found else 1.0


def share_in_script_of(texts: Iterable[str], references: Iterable[str]) -> float:
    """The mean share of a text's letters that are in a main script of the references, over texts with letters."""
    usual = _scripts("".join(references))
    own = [script for script, count in usual.items() if count >= MAIN_SCRIPT_SHARE * usual.total()]
    shares = [share_in_scripts(text, own) for text in texts if _scripts(text)]
    return sum(shares) / len(shares) if shares else 1.0
