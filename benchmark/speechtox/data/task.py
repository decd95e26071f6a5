"""A task: its card and its checked table of clips."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from speechtox.data import checks, splits
from speechtox.data.audio.recordings import NO_RECORDING, Recordings
from speechtox.data.card import Card, Evaluation, find_card
from speechtox.data.readers import detoxy, dravidian
from speechtox.data.readers import table as own
from speechtox.data.text import sentence_key
from speechtox.errors import InputError, report_together, unknown
from speechtox.runtime.files import digest

READERS = {"table": own.read, "detoxy": detoxy.read, "dravidian": dravidian.read}
# What a system is given. Ids can spell out the label, so they stay behind; the path only finds the samples.
SYSTEM_COLUMNS = ["text", "sentence", "audio", "start", "end", "recording", "seconds", "cluster", "target"]


AUDIO_COLUMNS = ["audio", "start", "end", "recording", "seconds"]


@dataclass
class Task:
    """`clips` has a row per clip: id, text, audio (path), start and end (s), label, split, group, source, and

    sentence   the transcript, normalised for comparing
    recording  a digest of the decoded samples, or empty
    cluster    a number shared by clips that are linked by group, sentence or recording
    target     the label's index in `classes`, or -1
    """

    card: Card
    clips: pd.DataFrame
    classes: list[str]
    harmless: str | None
    audio: str = "real"  # or synthetic
    transcribed_by: str = ""  # the checkpoint, if speech recognition made the transcripts

    @cached_property
    def evaluations(self) -> dict[str, Evaluation]:
        """The card's evaluations, or the usual ones for the table's splits, less any with no clips."""
        candidates = self.card.evaluations or _usual_evaluations(self.clips)
        return {name: evaluation for name, evaluation in candidates.items() if len(self.members(evaluation)[0])}

    @property
    def protocols(self) -> list[str]:
        """Test clips are predicted even with no answer key, to be submitted."""
        scored = [evaluation.protocol for evaluation in self.evaluations.values()]
        return list(dict.fromkeys(scored + ["official"] * bool((self.clips.split == "test").any())))

    def members(self, evaluation: Evaluation) -> tuple[np.ndarray, np.ndarray]:
        """The rows that an evaluation scores, and their class indices."""
        clips = self.clips.iloc[splits.predicted_rows(self.clips, evaluation.protocol)]
        if clips.empty:
            return np.empty(0, int), np.empty(0, int)
        for column in (*evaluation.where, evaluation.labels):
            if column not in clips:
                raise unknown(f"column in the card of {self.card.name}:", column, clips.columns)
        for column, value in evaluation.where.items():
            clips = clips[clips[column].astype(str) == str(value)]
        targets = pd.Index(self.classes).get_indexer(checks.canonical(clips[evaluation.labels], self.classes))
        return clips.index.to_numpy()[targets >= 0], targets[targets >= 0]

    @cached_property
    def fingerprint(self) -> str:
        columns = ["id", "text", "target", "split", "cluster", "recording"]
        return digest(self.classes, [self.clips[column].tolist() for column in columns])[:16]

    @cached_property
    def has_audio(self) -> bool:
        return bool((self.clips.recording != "").any())

    @property
    def no_audio(self) -> str:
        return f"no recordings: {self.card.audio_help}"

    def rows(self, numbers: np.ndarray, need_audio: bool = False) -> pd.DataFrame:
        """Clips as a system sees them."""
        clips = self.clips.iloc[numbers][SYSTEM_COLUMNS]
        return clips[clips.recording != ""] if need_audio else clips

    def with_synthetic_audio(self) -> "Task":
        from speechtox.data.audio.synthesis import spoken

        if self.card.language is None:
            raise InputError("Synthetic speech needs the transcripts' language. Give --language, such as en.")
        return replace(self, clips=spoken(self.clips, self.card.language), audio="synthetic")


def load_task(
    task: str | Path | Card, data: str | Path | None = None, *, language: str | None = None, read_audio: bool = True
) -> Task:
    """Read and check a task. Every problem in its rows and recordings is reported in one error."""
    card = task if isinstance(task, Card) else find_card(task)
    card = replace(card, language=language or card.language)
    folder = Path(data).expanduser() if data else None
    if folder and not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give --data the folder that holds the task's files.")
    if card.reader not in READERS:
        raise unknown("reader", card.reader, READERS)
    clips = checks.completed(READERS[card.reader](card, folder))
    classes, harmless = checks.find_classes(card, clips)
    clips["label"] = checks.canonical(clips.label, classes)
    clips["target"] = pd.Index(classes).get_indexer(clips.label)

    unusable = {clip.Index: problem for clip in clips.itertuples() if (problem := checks.content_problem(clip))}
    if read_audio:
        readable = clips.assign(audio=clips.audio.mask(clips.index.isin(list(unusable)), ""))
        # DeToxy's spans come from subtitles, and some overrun their video.
        clips, unreadable = Recordings().attach(readable, clamp=card.reader == "detoxy")
        unusable |= unreadable
    else:
        clips = clips.assign(**NO_RECORDING)
    problems = [f"{clips.origin[row]}: {problem}" for row, problem in sorted(unusable.items())]
    problems += checks.labelling_problems(clips, classes, card)
    clips["split"] = clips.split.replace("", "train")
    clips = _linked(_grouped_by_file(clips))
    report_together(problems + _too_small(Task(card, clips, classes, harmless)))

    if read_audio and (clips.text == "").all():
        from speechtox.features.transcriber import Transcriber

        transcriber = Transcriber(card.transcriber, card.language)
        clips = _linked(clips.assign(text=transcriber.transcribe(clips)))
        transcribed = Task(card, clips, classes, harmless, card.audio, card.transcriber)
        report_together(_too_small(transcribed))
        return transcribed
    return Task(card, clips, classes, harmless, card.audio)


def _grouped_by_file(clips: pd.DataFrame) -> pd.DataFrame:
    """Spans of one file share a voice and a room, so they stay together unless that leaves too little to fold."""
    fold_by_file = (clips.split == "train").all() and (clips.group == "").all() and not clips.audio.is_unique
    if fold_by_file and (clips.audio.groupby(clips.target).nunique() >= splits.FOLDS).all():
        return clips.assign(group=clips.audio)
    return clips


def _linked(clips: pd.DataFrame) -> pd.DataFrame:
    clips = clips.assign(sentence=clips.text.map(sentence_key))
    seen = clips.sentence.isin(clips.sentence[(clips.split == "train") & (clips.sentence != "")])
    return clips.assign(seen=seen, cluster=splits.clusters(clips, ("group", "sentence", "recording")))


def _usual_evaluations(clips: pd.DataFrame) -> dict[str, Evaluation]:
    evaluations = {split: Evaluation(where={"split": split}) for split in ("test", "dev")}
    test = clips[clips.split == "test"]
    if test.empty:
        return {"cv-grouped": Evaluation("cv-grouped")} | evaluations
    if test.seen.any():
        evaluations["test-seen"] = Evaluation(where={"split": "test", "seen": True})
        evaluations["test-unseen"] = Evaluation(where={"split": "test", "seen": False})
    return evaluations


def _too_small(task: Task) -> list[str]:
    train = task.clips[task.clips.split == "train"]
    needed = splits.FOLDS if any(protocol.startswith("cv-") for protocol in task.protocols) else 2
    problems = []
    for name in task.classes:
        members = train[train.label == name]
        if (count := members.cluster.nunique()) < needed:
            problems.append(
                f"{members.origin.iloc[0] if count else task.card.name}: the class {name!r} has {count} independent "
                f"training clips and needs {needed} (clips that share a group, sentence or recording count as one). "
                "Add clips, or merge it into another class."
            )
    return problems
