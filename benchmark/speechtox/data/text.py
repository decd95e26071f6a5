"""When two transcripts, labels or ids count as the same."""

import re
import unicodedata
from pathlib import PurePosixPath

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
