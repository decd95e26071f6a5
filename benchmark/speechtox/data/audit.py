"""What a reviewer would ask about a dataset: coverage, duplicates across splits, conflicting labels."""

from collections.abc import Iterator

import pandas as pd
from pydantic import BaseModel

from speechtox.data.task import Task

EXAMPLES = 4
SILENCE = "The recording is silence"
NO_WORDS = "Speech recognition heard no words"


class Finding(BaseModel):
    check: str
    clips: int
    of: int
    examples: list[str]  # ids


def audit(task: Task) -> list[Finding]:
    findings = list(_gaps(task))
    for column in ("sentence", "recording", "group"):
        having = task.clips[task.clips[column] != ""]
        findings += _crossings(having, column, task.harmless)
        if column != "group" and not having.empty:
            findings += _repeats(having, column)
    return findings


def _finding(check: str, among: pd.DataFrame, hit: pd.Series) -> Finding:
    return Finding(check=check, clips=int(hit.sum()), of=len(among), examples=among.id[hit].head(EXAMPLES).tolist())


def _gaps(task: Task) -> Iterator[Finding]:
    clips = task.clips
    yield _finding("No recording", clips, clips.recording == "")
    if clips.damaged.any():
        yield _finding("The recording cannot be read", clips, clips.damaged)
    if clips.silent.any():
        yield _finding(SILENCE, clips, clips.silent)
    train = clips[clips.split == "train"]
    ungrouped = train.group == ""
    if ungrouped.any() and not ungrouped.all():
        yield _finding("train: no group, though other clips have one", train, ungrouped)
    if task.transcribed_by:
        yield _finding(NO_WORDS, clips, clips.text == "")


def _crossings(clips: pd.DataFrame, column: str, harmless: str | None) -> Iterator[Finding]:
    for split, earlier in (("dev", "train"), ("test", "train"), ("test", "dev")):
        held_out, before = clips[clips.split == split], clips[clips.split == earlier]
        if held_out.empty or before.empty:
            continue
        crosses = held_out[column].isin(before[column])
        yield _finding(f"{split}: the {column} is also in {earlier}", held_out, crosses)
        if (split, earlier, column) == ("test", "train", "sentence") and harmless and crosses.any():
            harmful = held_out.label != harmless
            yield _finding("test, harmful clips: the sentence is also in train", held_out[harmful], crosses[harmful])


def _repeats(clips: pd.DataFrame, column: str) -> Iterator[Finding]:
    yield _finding(f"The {column} occurs more than once", clips, clips[column].duplicated(keep=False))
    labelled = clips[clips.label != ""]
    conflicting = labelled.groupby(column).label.transform("nunique") > 1
    yield _finding(f"The same {column} has conflicting labels", labelled, conflicting)


def coverage(task: Task) -> pd.DataFrame:
    """Clips and recordings by source corpus and split."""
    clips = task.clips.assign(recordings=task.clips.recording != "", minutes=task.clips.seconds / 60)
    keys = ["source", "split"] if clips.source.nunique() > 1 else ["split"]
    counts = clips.groupby(keys).agg(clips=("id", "size"), recordings=("recordings", "sum"), minutes=("minutes", "sum"))
    return counts.round(1).reset_index()


def class_counts(task: Task) -> list[pd.DataFrame]:
    """Clips per class by split, and by each column that the card suspects of giving the class away."""
    tables = []
    for column in ("split", *task.card.harm_within):
        clips = task.clips[task.clips[column] != ""]
        tables.append(pd.crosstab(clips[column], clips.label.replace("", "unlabelled")).reset_index())
    return tables
