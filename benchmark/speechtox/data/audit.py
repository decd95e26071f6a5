"""What a reviewer would ask about a dataset: coverage, duplicates across splits, conflicting labels."""

from typing import Any

import pandas as pd

from speechtox.data.task import Task

EXAMPLES = 4


def audit(task: Task) -> list[dict[str, Any]]:
    """Findings as `check`, `clips` (how many), `of` (out of how many) and `examples` (ids)."""
    clips, findings = task.clips, []

    def found(check: str, among: pd.DataFrame, hit: pd.Series) -> None:
        examples = among.id[hit].head(EXAMPLES).tolist()
        findings.append({"check": check, "clips": int(hit.sum()), "of": len(among), "examples": examples})

    found("No recording", clips, clips.recording == "")
    if clips.silent.any():
        found("The recording is silence", clips, clips.silent)
    if 0 < (ungrouped := (train := clips[clips.split == "train"]).group == "").sum() < len(train):
        found("train: no group, though other clips have one", train, ungrouped)
    if task.transcribed_by:
        found("Speech recognition heard no words", clips, clips.text == "")
    for column in ("sentence", "recording", "group"):
        having = clips[clips[column] != ""]
        if having.empty:
            continue
        for split, earlier in (("dev", "train"), ("test", "train"), ("test", "dev")):
            held_out, before = having[having.split == split], having[having.split == earlier]
            if len(held_out) and len(before):
                crosses = held_out[column].isin(before[column])
                found(f"{split}: the {column} is also in {earlier}", held_out, crosses)
                if (split, earlier, column) == ("test", "train", "sentence") and task.harmless and crosses.any():
                    harmful = held_out.label != task.harmless
                    found("test, harmful clips: the sentence is also in train", held_out[harmful], crosses[harmful])
        if column != "group":
            found(f"The {column} occurs more than once", having, having[column].duplicated(keep=False))
            labelled = having[having.label != ""]
            conflicting = labelled.groupby(column).label.transform("nunique") > 1
            found(f"The same {column} has conflicting labels", labelled, conflicting)
    return findings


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
