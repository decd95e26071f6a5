"""From what a table's cells say to classes and splits."""

import re
from collections import Counter

import pandas as pd

from speechtox.data.card import Card
from speechtox.data.text import label_key, tidy
from speechtox.errors import InputError, nearest, some, unknown

MAX_CLASSES = 100
SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("dev", "development", "val", "valid", "validation"), "dev"
)
HARMLESS_NAMES = {"0", "false", "no", "none", "n", "ok", "clean", "neutral", "normal", "safe", "benign", "harmless"}
HARMS = ("hat", "toxic", "offens", "abus", "hostil", "harm", "profan")  # how words begin that a "non" may be joined to
LIST_SEPARATOR = re.compile(r"(?<=\S)\s*[,;|+]\s*(?=\S)")


def as_the_card_says(clips: pd.DataFrame, card: Card, notes: list[str]) -> pd.DataFrame:
    """The rows that the card keeps, with its labels and splits. What it leaves out is added to `notes`."""
    for column, values in card.where.items():
        kept = matching(clips, column, values, "the card's `where`")
        notes.append(f"Left out {(~kept).sum()} rows whose {column} is not {' or '.join(values)}.")
        clips = clips[kept]
    for column, mapping in (("label", card.labels), ("split", card.splits)):
        by_key = {label_key(old): new for old, new in mapping.items()}
        present = {label_key(cell): cell for cell in clips[column].unique()} if mapping else {}
        absent = [old for old in mapping if label_key(old) not in present]
        if absent:
            hint = nearest(absent[0], present.values())
            raise InputError(f"The card's `{column}s` maps {absent[0]!r}, which no row has. {hint}")
        if mapping:
            cells = clips[column].map({cell: by_key.get(label_key(cell), cell) for cell in clips[column].unique()})
            if cells.isna().any():
                notes.append(f"Left out {cells.isna().sum()} rows whose {column} the card maps to null.")
            clips = clips.assign(**{column: cells})[cells.notna()]
    if card.one_label:
        clips = clips.assign(label=_one_label(clips.label, card.one_label))
    splits = {cell: SPLITS.get(label_key(cell), cell) for cell in clips.split.unique()}
    return clips.assign(split=clips.split.map(splits)).reset_index(drop=True)


def has_value(cells: pd.Series, values: list[str]) -> pd.Series:
    """YAML and spreadsheets each have their own spelling of true and false."""
    texts = cells.astype(str)
    return texts.isin(values) | texts.str.title().isin({"True", "False"}.intersection(values))


def matching(clips: pd.DataFrame, column: str, values: list[str], source: str) -> pd.Series:
    """Which rows have one of the values. A value that no row has is taken for a mistake."""
    if column not in clips:
        raise unknown(f"column in {source}:", column, clips.columns)
    for value in values:
        if not has_value(clips[column], [value]).any():
            hint = nearest(value, clips[column].astype(str).unique()[:1000])
            raise InputError(f"{source} matches no clip: none has {column} = {value!r}. {hint}")
    return has_value(clips[column], values)


def _parts(label: str) -> list[str]:
    """The labels in a cell such as `rude, loud` or `['rude', 'loud']`."""
    return [part.strip("[]{}()'\" ") for part in LIST_SEPARATOR.split(label)]


def _one_label(labels: pd.Series, wanted: str) -> pd.Series:
    has_it = {label: label_key(wanted) in map(label_key, _parts(label)) for label in labels.unique()}
    if not any(has_it.values()):
        raise unknown("label in the card's `one_label`:", wanted, {part for label in has_it for part in _parts(label)})
    return labels.map({label: wanted if present else f"not {wanted}" for label, present in has_it.items()})


def _check_one_label_each(clips: pd.DataFrame, card: Card) -> None:
    """A separator may be part of a name. It lists several labels if one of them also occurs in another cell."""
    parts = {label: {label_key(part): part for part in _parts(label)} for label in clips.label.unique()}
    cells_with = Counter(key for each in parts.values() for key in each)
    for label, each in parts.items():
        shared = [part for key, part in each.items() if cells_with[key] > 1]
        if len(each) > 1 and shared:
            raise InputError(
                f"{clips.origin[clips.label == label].iloc[0]}: {label!r} is several labels, and a task has one for "
                f"each clip. Run one task per label: save this as {shared[0]}.yaml beside the table, and bench that:\n"
                f"  table: {card.table.rpartition('/')[2]}\n  one_label: {shared[0]}\n"
                "If it is one class after all, list it under the card's `classes`."
            )


def find_classes(card: Card, clips: pd.DataFrame) -> tuple[list[str], str | None]:
    """The classes, each in its commonest spelling, and the harmless one, which comes first unless a card says."""
    held_out = clips.split.isin(["dev", "test"])
    counts = Counter(clips.label[(clips.label != "") & (~held_out | held_out.all())])
    spellings: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        spellings.setdefault(label_key(label), tidy(label))
    classes = card.classes or [spellings[key] for key in sorted(spellings)]
    if not card.classes:
        _check_one_label_each(clips, card)
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"{card.table or card.name} has {len(classes):,} training classes ({some(classes, 5)}), and the limit is "
            f"{MAX_CLASSES}. Check that the label column holds classes."
        )
    if len({label_key(name) for name in classes}) < len(classes):
        raise InputError(f"The card's `classes` name one class twice: {some(classes)}. Remove one.")
    harmless = _harmless(card, classes)
    if harmless and not card.classes:
        classes = [harmless, *(name for name in classes if name != harmless)]
    return classes, harmless


def _harmless(card: Card, classes: list[str]) -> str | None:
    by_key = {label_key(name): name for name in classes}
    if card.harmless:
        if label_key(card.harmless) not in by_key:
            raise unknown("class in the card's `harmless`:", card.harmless, classes)
        return by_key[label_key(card.harmless)]

    def sounds_harmless(key: str, name: str) -> bool:
        rests = [key.removeprefix(prefix) for prefix in ("no", "non", "not") if key.startswith(prefix)]
        if HARMLESS_NAMES.intersection(rests, by_key):  # "not safe", beside "safe"
            return False
        denies_a_harm = any(rest in by_key or rest.startswith(HARMS) for rest in rests)
        return key in HARMLESS_NAMES or denies_a_harm or bool(re.match(r"(?i)no[nt]?[-_ ]", name))

    guesses = [name for key, name in by_key.items() if sounds_harmless(key, name)]
    return guesses[0] if len(guesses) == 1 else None


def canonical(labels: pd.Series, classes: list[str]) -> pd.Series:
    """Labels in the classes' spelling; unknown ones as they were."""
    by_key = {label_key(name): name for name in classes}
    return labels.map({label: by_key.get(label_key(label), label) for label in labels.unique()})


def reading_notes(typed: pd.Series, classes: list[str], harmless: str | None, card: Card) -> list[str]:
    """What was merged or guessed."""
    spellings = pd.Series(typed.unique(), dtype=str)
    merged = [
        f"{old!r} as {new!r}" for old, new in zip(spellings, canonical(spellings, classes), strict=True) if old != new
    ]
    notes = [f"Labels read as another spelling: {some(merged)}."] if merged else []
    if harmless is None:
        notes.append("No class is taken as harmless; a card's `harmless` can name one.")
    elif card.harmless:
        notes.append(f"The harmless class is {harmless!r}.")
    else:
        notes.append(f"{harmless!r} is taken as the harmless class; a card's `harmless` can name another.")
    return notes
