"""Turning a reader's rows into the table of clips, and finding what is wrong with them."""

import math
from collections import Counter
from typing import Any

import pandas as pd

from speechtox.data.card import Card
from speechtox.data.text import label_key, tidy
from speechtox.errors import some

MAX_TRANSCRIPT_CHARACTERS = 20_000
MAX_CLASSES = 100
DEFAULTS = {"text": "", "audio": "", "start": math.nan, "end": math.nan} | dict.fromkeys(
    ("label", "split", "group", "source"), ""
)
SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("dev", "development", "val", "valid", "validation"), "dev"
)
HARMLESS_NAMES = {"0", "false", "no", "none", "n", "ok", "clean", "neutral", "normal", "safe", "benign", "harmless"}


def completed(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with every standard column."""
    clips = rows.assign(**{name: value for name, value in DEFAULTS.items() if name not in rows}).reset_index(drop=True)
    return clips.assign(text=clips.text.map(tidy), split=[SPLITS.get(label_key(name), name) for name in clips.split])


def find_classes(card: Card, clips: pd.DataFrame) -> tuple[list[str], str | None]:
    """The classes, each in its commonest spelling, and the harmless one, which comes first unless a card says."""
    spellings: dict[str, str] = {}
    for label, _ in Counter(clips.label[(clips.label != "") & ~clips.split.isin(["dev", "test"])]).most_common():
        spellings.setdefault(label_key(label), tidy(label))
    classes = card.classes or [spellings[key] for key in sorted(spellings)]
    if card.harmless:
        harmless = [name for name in classes if label_key(name) == label_key(card.harmless)]
    else:
        keys = {name: label_key(name) for name in classes}
        harmless = [name for name, key in keys.items() if key in HARMLESS_NAMES or key.startswith(("non", "not"))]
    if len(harmless) != 1:
        return classes, None
    return card.classes or [*harmless, *(name for name in classes if name not in harmless)], harmless[0]


def canonical(labels: pd.Series, classes: list[str]) -> pd.Series:
    """Labels in the classes' spelling; unknown ones as they were."""
    by_key = {label_key(name): name for name in classes}
    return labels.map({label: by_key.get(label_key(label), label) for label in labels.unique()})


def content_problem(clip: Any) -> str | None:
    """What rules out a row's transcript or span."""
    begin = 0 if math.isnan(clip.start) else clip.start
    if len(clip.text) > MAX_TRANSCRIPT_CHARACTERS:
        return f"the transcript is over the limit of {MAX_TRANSCRIPT_CHARACTERS:,} characters. Split the clip."
    if not clip.text and not clip.audio:
        return "the transcript is empty and there is no audio. Add one, or remove the row."
    if -math.inf in (clip.start, clip.end):
        return "start or end is not a clear time. Write seconds, as in 12.5, or 0:01:12.5."
    if begin < 0 or clip.end <= begin:
        return f"the span {begin:g}–{clip.end:g} s is empty or negative. Give 0 ≤ start < end, in seconds."
    return None


def labelling_problems(clips: pd.DataFrame, classes: list[str], card: Card) -> list[str]:
    """Rows whose id, label, split or missing transcript rules out a benchmark."""
    problems: list[str] = []

    def flag(rows: pd.Series, message: str) -> None:
        problems.extend(f"{clip['origin']}: {message.format(**clip)}" for clip in clips[rows].to_dict("records"))

    has_text = clips.text != ""
    flag(~has_text & (clips.audio != "") & has_text.any(), "the transcript is empty. Fill it in, or remove the row.")
    flag(clips.id == "", "the id is empty. Give every row one, or remove the column.")
    flag(clips.id.duplicated() & (clips.id != ""), "the id {id!r} is used by an earlier row. Make ids unique.")
    if (clips.split != "").any():
        flag(~clips.split.isin(list(SPLITS)), "the split {split!r} is unknown. Use train, dev or test.")
    flag((clips.label == "") & ((clips.split != "test") | (card.reader == "table")), "the label is empty. Fill it in.")
    listed = some(classes).replace("{", "{{").replace("}", "}}")
    flag(~clips.label.isin([*classes, ""]), f"the label {{label!r}} is not a training class. Use one of: {listed}.")
    if not 2 <= len(classes) <= MAX_CLASSES:
        problems.append(f"{card.table}: {len(classes)} training classes ({some(classes)}). Use 2 to {MAX_CLASSES}.")
    return problems
