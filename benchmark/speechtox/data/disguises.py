"""Undoing spellings that are meant to get past a filter."""

import functools
import re
import unicodedata

SPELLED_OUT = re.compile(r"(?<![\w'’])[A-Za-z]([ .*_-])[A-Za-z](?:\1[A-Za-z]){2,}(?![\w'’])")  # s p a c e d, d.o.t.s
JOINED = re.compile(r"(?<=[^\W\d_])_(?=[^\W\d_])")
WORD = re.compile(r"[^\W\d_]+")
LOOKALIKE_SCRIPTS = ("CYRILLIC", "GREEK")


def undisguised(text: str, is_english: bool) -> str:
    """Accents come off only in English, where they tell no words apart."""
    if not text.isascii():
        text = WORD.sub(lambda word: _in_latin(word[0], is_english), text)
    text = SPELLED_OUT.sub(lambda found: found[0].replace(found[1], ""), text)
    return JOINED.sub(" ", text)


def _in_latin(word: str, is_english: bool) -> str:
    """Only a word that mixes its scripts is touched, and only if that leaves it all Latin."""
    scripts = [unicodedata.name(letter, "").partition(" ")[0] for letter in word]
    if "LATIN" not in scripts or not {"LATIN", *LOOKALIKE_SCRIPTS}.issuperset(scripts):
        return word
    letters = [
        letter if script == "LATIN" else _lookalike(letter) for letter, script in zip(word, scripts, strict=True)
    ]
    if not all(letters):
        return word
    return "".join(unicodedata.normalize("NFD", letter)[0] if is_english else letter for letter in letters)


@functools.cache
def _lookalike(letter: str) -> str:
    """The plain letter that Unicode lists as confusable with it, if any."""
    from confusable_homoglyphs import confusables

    found = confusables.is_confusable(letter, preferred_aliases=["latin"]) or []
    return next((each["c"] for hit in found for each in hit["homoglyphs"] if each["c"].isascii()), "")
