"""When two transcripts, labels or ids count as the same."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

MAIN_SCRIPT_SHARE = 0.2  # of the letters; less is a borrowed word here and there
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


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def sentence_key(text: str) -> str:
    """The transcript lower-cased, without punctuation."""
    return tidy(text.lower().translate(_WITHOUT_PUNCTUATION))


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


def share_in_script_of(texts: Iterable[str], references: Iterable[str]) -> float:
    """The mean share of a text's letters that are in a main script of the references, over texts with letters."""
    usual = _scripts("".join(references))
    own = [script for script, count in usual.items() if count >= MAIN_SCRIPT_SHARE * usual.total()]
    shares = [sum(found[script] for script in own) / found.total() for found in map(_scripts, texts) if found]
    return sum(shares) / len(shares) if shares else 1.0
