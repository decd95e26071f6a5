"""Turning a reader's rows into the table of clips, and finding what is wrong with them."""

import math
from typing import Any

import pandas as pd

from speechtox.data.labels import SPLITS
from speechtox.data.text import plain
from speechtox.errors import some

MAX_TRANSCRIPT_CHARACTERS = 300_000  # over three hours of speech
TEXT_COLUMNS = ("id", "text", "audio", "label", "split", "group", "source", "origin")


def completed(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    """The rows with every standard column, in its standard type."""
    clips = rows.reset_index(drop=True)
    if "id" not in clips:
        clips["id"] = [f"row{number + 1}" for number in clips.index]
    if "origin" not in clips:
        clips["origin"] = [f"{name}, row {number + 1}" for number in clips.index]
    for column in TEXT_COLUMNS:
        clips[column] = clips[column].astype(str).fillna("") if column in clips else ""
    for column in ("start", "end"):
        clips[column] = clips[column].astype(float) if column in clips else math.nan
    return clips.assign(text=clips.text.map(plain))


def content_problem(clip: Any, may_be_empty: bool = False) -> str | None:
    """What rules out a row's transcript or span."""
    begin = 0 if math.isnan(clip.start) else clip.start
    if len(clip.text) > MAX_TRANSCRIPT_CHARACTERS:
        return f"the transcript is over the limit of {MAX_TRANSCRIPT_CHARACTERS:,} characters. Split the clip."
    if not (clip.text or clip.audio or may_be_empty):
        return "the transcript is empty and there is no audio. Add one, or remove the row."
    if -math.inf in (clip.start, clip.end):
        return (
            "start or end is not a clear time. Write seconds, as in 12.5, or 0:01:12.5; "
            "an Excel cell in h:mm, or a timecode with frames, is ambiguous."
        )
    if begin < 0 or clip.end <= begin:
        return f"the span {begin:g}–{clip.end:g} s is empty or negative. Give 0 ≤ start < end, in seconds."
    return None


def labelling_problems(clips: pd.DataFrame, classes: list[str], unlabelled_test: bool) -> list[str]:
    """Rows whose id, label or split rules out a benchmark."""
    problems = []
    for clip in clips[clips.id == ""].itertuples():
        problems.append(f"{clip.origin}: the id is empty. Give every row one, or remove the column.")
    for clip in clips[clips.id.duplicated() & (clips.id != "")].itertuples():
        problems.append(f"{clip.origin}: the id {clip.id!r} is used by an earlier row. Make ids unique.")
    if (clips.split != "").any():
        for clip in clips[~clips.split.isin(list(SPLITS))].itertuples():
            problems.append(
                f"{clip.origin}: the split {clip.split!r} is unknown. Use train, dev or test, or a card's `splits`."
            )
    needs_label = (clips.split != "test") | (not unlabelled_test)
    for clip in clips[(clips.label == "") & needs_label].itertuples():
        problems.append(f"{clip.origin}: the label is empty. Fill it in.")
    if not classes:  # reported once, and not for each row
        return problems
    listed = some(classes)
    for clip in clips[~clips.label.isin([*classes, ""])].itertuples():
        problems.append(f"{clip.origin}: the label {clip.label!r} is not a training class. Use one of: {listed}.")
    return problems
