"""A task: its card and its checked table of clips."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from speechtox.data import labels, splits
from speechtox.data.card import Card, Evaluation
from speechtox.errors import InputError
from speechtox.runtime.files import digest

BINARY_CLASSES = ["harmless", "harmful"]


class AnswerKey(NamedTuple):
    rows: np.ndarray
    targets: np.ndarray  # class indices


@dataclass
class Task:
    """`clips` has a row per clip: id, text, audio (path), start and end (s), label, split, group, source, and

    sentence   the transcript, normalised for comparing
    seen       whether a training clip has the same sentence
    recording  a digest of the decoded samples, or empty
    damaged    whether it has a file that cannot be read
    place      its turn in training and in dealing out folds
    cluster    a number shared by clips that are linked by group, sentence or recording
    target     the label's index in `classes`, or -1
    """

    card: Card
    clips: pd.DataFrame
    classes: list[str]
    harmless: str | None
    audio: str = "real"  # or synthetic
    takes_submissions: bool = False
    transcribed_by: str = ""  # the checkpoint, if speech recognition made any of the transcripts
    notes: list[str] = field(default_factory=list)  # on how the data was read

    @cached_property
    def evaluations(self) -> dict[str, Evaluation]:
        """The card's evaluations, or the usual ones for the table's splits, less any with no clips."""
        candidates = self.card.evaluations or _usual_evaluations(self.clips)
        return {name: evaluation for name, evaluation in candidates.items() if len(self.answer_key(evaluation).rows)}

    @property
    def is_test_only(self) -> bool:
        return not (self.clips.split == "train").any()

    @property
    def main_evaluation(self) -> str:
        """The one that stands for the task."""
        wanted = self.card.stands_for_task
        return wanted if wanted in self.evaluations else next(iter(self.evaluations))

    @property
    def protocols(self) -> list[str]:
        """Test clips are predicted even with no answer key, to be submitted."""
        names: list[str] = [each.protocol for each in self.evaluations.values() if not each.on_request]
        if (self.clips.split == "test").any():
            names.append("official")
        return list(dict.fromkeys(names))

    def members(self, evaluation: Evaluation) -> pd.DataFrame:
        clips = self.clips.iloc[splits.predicted_rows(self.clips, evaluation.protocol)]
        for column, values in evaluation.where.items():
            clips = clips[labels.has_value(clips[column], values)]
        return clips

    def answer_key(self, evaluation: Evaluation) -> AnswerKey:
        """Of the evaluation's clips that have an answer."""
        clips = self.members(evaluation)
        answers = clips[evaluation.labels].astype(str).fillna("")
        targets = pd.Index(self.classes).get_indexer(labels.canonical(answers, self.classes))
        return AnswerKey(clips.index.to_numpy()[targets >= 0], targets[targets >= 0])

    @property
    def harmless_index(self) -> int | None:
        return None if self.harmless is None else self.classes.index(self.harmless)

    @cached_property
    def fingerprint(self) -> str:
        columns = ["id", "text", "target", "split", "cluster", "recording"]
        return digest(self.classes, [self.clips[column].tolist() for column in columns])[:16]

    @cached_property
    def labelling(self) -> str:
        """A digest of each id's label and split: the same in any order of rows, and with or without recordings."""
        return digest(sorted(zip(self.clips.id, self.clips.label, self.clips.split, strict=True)))[:16]

    @cached_property
    def has_audio(self) -> bool:
        return bool((self.clips.recording != "").any())

    @property
    def no_audio(self) -> str:
        return f"no recordings: {self.card.audio_help}"

    @property
    def no_training(self) -> str:
        return f"the task has no training clips: bench another, with --transfer {self.card.name}"

    def rows(self, numbers: np.ndarray, need_audio: bool = False) -> pd.DataFrame:
        clips = self.clips.iloc[numbers]
        return clips[clips.recording != ""] if need_audio else clips

    def as_binary(self) -> Task:
        """For training, with the harmful classes as one."""
        target = (self.clips.target != self.harmless_index).astype(int).mask(self.clips.target < 0, -1)
        return replace(self, clips=self.clips.assign(target=target), classes=BINARY_CLASSES, harmless=BINARY_CLASSES[0])

    def with_synthetic_audio(self) -> Task:
        from speechtox.data.audio.synthesis import spoken

        if self.card.language is None:
            raise InputError("Synthetic speech needs the transcripts' language. Give --language, such as en.")
        return replace(self, clips=spoken(self.clips, self.card.language), audio="synthetic")


def _usual_evaluations(clips: pd.DataFrame) -> dict[str, Evaluation]:
    evaluations = {split: Evaluation(where={"split": [split]}) for split in ("test", "dev")}
    test = clips[clips.split == "test"]
    if test.empty:
        return {"cv-grouped": Evaluation(protocol="cv-grouped")} | evaluations
    if test.seen.any():
        evaluations["test-seen"] = Evaluation(where={"split": ["test"], "seen": ["True"]})
        evaluations["test-unseen"] = Evaluation(where={"split": ["test"], "seen": ["False"]})
    return evaluations
