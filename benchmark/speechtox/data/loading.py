"""From a card to a checked task."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from speechtox.data import card_checks, checks, labels, splits
from speechtox.data.audio.recordings import NO_RECORDING, Recordings
from speechtox.data.card import Card, find_card
from speechtox.data.readers.base import Reader
from speechtox.data.task import Task
from speechtox.data.text import sentence_key
from speechtox.errors import InputError, report_together, some
from speechtox.runtime.files import digest
from speechtox.runtime.specs import build

Transcribe = Callable[[Card, pd.DataFrame], list[str]]


def load_task(
    task: str | Path | Card,
    data: str | Path | None = None,
    *,
    language: str | None = None,
    read_audio: bool = True,
    transcribe: Transcribe | None = None,
    for_testing: bool = False,
) -> Task:
    """Read and check a task. Every problem in its rows and recordings is reported in one error.

    `transcribe` makes the transcripts that clips with a recording lack. `for_testing`: nothing will be trained on it,
    so a table without splits is all test clips, and may be as small as it likes.
    """
    card = (task if isinstance(task, Card) else find_card(task)).in_language(language)
    folder = Path(data).expanduser() if data else None
    if folder and not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give --data the folder that holds the task's files.")
    reader = _reader(card)
    if folder and not reader.searches_all_of_data:
        folder = card.folder_in(folder) or folder
    clips = checks.completed(reader.read(card, folder), card.name)
    notes = list(reader.notes)
    clips = labels.as_the_card_says(clips, card, notes)
    if for_testing and not card.evaluations and (clips.split == "").all():
        clips["split"] = "test"
    classes, harmless = labels.find_classes(card, clips)
    notes += labels.reading_notes(clips.label, classes, harmless, card)
    clips["label"] = labels.canonical(clips.label, classes)
    clips["target"] = pd.Index(classes).get_indexer(clips.label)

    clips, problems = _with_recordings(clips, reader, read_audio)
    if clips.damaged.any():
        notes.append(
            f"{clips.damaged.sum()} recordings cannot be read, and are left out: {some(clips.id[clips.damaged])}."
        )
    problems += checks.labelling_problems(clips, classes, reader.takes_submissions)
    clips["split"] = clips.split.replace("", "train")
    clips = _linked(_grouped_by_file(clips), reader)
    loaded = Task(card, clips, classes, harmless, card.audio, reader.takes_submissions)
    report_together(problems if for_testing else problems + card_checks.size_problems(loaded))

    unheard = (clips.text == "") & (clips.recording != "")
    if transcribe and unheard.any():
        clips.loc[unheard, "text"] = transcribe(card, clips[unheard])
        loaded = replace(loaded, clips=_linked(clips, reader), transcribed_by=card.transcriber)
        notes.append(f"{unheard.sum()} of {len(clips)} transcripts were made by speech recognition.")
        report_together([] if for_testing else card_checks.size_problems(loaded))
    report_together(card_checks.card_problems(loaded, reader.unused_columns))
    loaded.notes = notes + card_checks.evaluation_notes(loaded)
    return loaded


def _reader(card: Card) -> Reader:
    try:
        reader = build(card.reader, "reader").value
    except InputError as error:
        raise InputError(f"{card.path or card.name}: {error}") from None
    if not isinstance(reader, Reader):
        raise InputError(f"{card.path or card.name}: `reader` must name a subclass of speechtox.Reader.")
    return reader


def _with_recordings(clips: pd.DataFrame, reader: Reader, read_audio: bool) -> tuple[pd.DataFrame, list[str]]:
    """The clips with their recordings' columns, and what is wrong with any row's content."""
    found = {clip.Index: checks.content_problem(clip, reader.clips_may_be_empty) for clip in clips.itertuples()}
    unusable = {row: problem for row, problem in found.items() if problem}
    clips = clips.assign(damaged=False, **NO_RECORDING)
    if read_audio:
        readable = clips.assign(audio=clips.audio.mask(clips.index.isin(list(unusable)), ""))
        clips, unreadable = Recordings().attach(readable, clamp=reader.spans_may_overrun)
        if reader.recordings_may_be_damaged:
            clips["damaged"] = clips.index.isin(list(unreadable))
            clips["audio"] = clips.audio.mask(clips.damaged, "")
        else:
            unusable |= unreadable
    return clips, [f"{clips.origin[row]}: {problem}" for row, problem in sorted(unusable.items())]


def _grouped_by_file(clips: pd.DataFrame) -> pd.DataFrame:
    """Spans of one file share a voice and a room, so they stay together unless that leaves too little to fold."""
    fold_by_file = (clips.split == "train").all() and (clips.group == "").all() and not clips.audio.is_unique
    if fold_by_file and (clips.audio.groupby(clips.target).nunique() >= splits.FOLDS).all():
        return clips.assign(group=clips.audio)
    return clips


def _linked(clips: pd.DataFrame, reader: Reader) -> pd.DataFrame:
    clips = clips.assign(sentence=clips.text.map(sentence_key))
    order = np.arange(len(clips)) if reader.fixed_order else _order_of_content(clips)
    place = np.argsort(order)
    cluster = splits.clusters(clips.iloc[order], ("group", "sentence", "recording"))[place]
    seen = clips.sentence.isin(clips.sentence[(clips.split == "train") & (clips.sentence != "")])
    return clips.assign(seen=seen, place=place, cluster=cluster)


def _order_of_content(clips: pd.DataFrame) -> np.ndarray:
    """Row numbers in an order that follows from what the clips hold. Labels and groups only settle ties."""
    content = [digest(text, recording) for text, recording in zip(clips.text, clips.recording, strict=True)]
    return clips.assign(content=content).sort_values(["content", "split", "group", "target", "id"]).index.to_numpy()
