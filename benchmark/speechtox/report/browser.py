"""What the page's script needs to list any system's predictions on any evaluation."""

import base64
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from speechtox.data.audio.recordings import SEGMENTED, Recordings, note_origins
from speechtox.data.audio.samples import encode_opus
from speechtox.errors import InputError
from speechtox.report.sections import class_titles, full_name
from speechtox.results.comparison import Comparison
from speechtox.results.entries import Entry
from speechtox.results.records import ClipsRecord, TaskRecord
from speechtox.results.subsets import Subset
from speechtox.runtime.cache import Shelf
from speechtox.runtime.files import without_folders

NONE = 255  # in place of a class or a percentage
BIT_RATE = 16_000
HELD_BYTES, HELD_CLIPS = 16 * 10**6, 1000  # of sound in the page, about two hours; it links to the other files
PLAYED_BY_BROWSERS = (".wav", ".flac", ".mp3", ".opus", ".ogg", ".oga", ".m4a", ".aac", ".mp4", ".webm", ".weba")
CLIPS_AT_ONCE = 16

Blocks = dict[str, Any]  # JSON values by name. The script parses each only when it is needed


def _packed(values: np.ndarray, kind: str = "u1") -> str:
    return base64.b64encode(values.astype(kind).tobytes()).decode()


def public_blocks(comparison: Comparison) -> Blocks:
    subsets = [*comparison.whole, *comparison.transfer, *comparison.conditioned]
    subsets = [subset for subset in subsets if any(entry.predicted(subset) for entry in comparison.ranked)]
    blocks: Blocks = {"evaluations": [subset.name for subset in subsets]}
    for number, subset in enumerate(subsets):
        clips = subset.clips.record
        blocks[f"evaluation-{number}"] = {
            "clips": clips.data,
            "classes": class_titles(comparison.task, subset),
            "rows": _packed(subset.rows, "<u4"),
            "truth": _packed(subset.targets),
            "systems": [_answers(entry, subset) for entry in comparison.ranked if entry.predicted(subset)],
        }
        if f"clips-{clips.data}" not in blocks:
            blocks[f"clips-{clips.data}"] = {"ids": without_folders(clips.ids), "slices": _slices(clips)}
    return blocks


def _answers(entry: Entry, subset: Subset) -> dict[str, Any]:
    answers, probabilities = entry.answers[subset.source], entry.probabilities(subset)
    is_missing = np.isnan(probabilities[..., 0])
    labels = entry.labels(subset)
    confidence = np.nan_to_num(np.take_along_axis(probabilities, labels[..., None], -1)[..., 0])
    percentages = np.where(is_missing | answers.labels_only, NONE, (confidence * 100).round())
    seeds = zip(answers.seeds, np.where(is_missing, NONE, labels), percentages, strict=True)
    return {
        "name": full_name(entry),
        "seeds": [{"seed": seed, "labels": _packed(said), "percent": _packed(sure)} for seed, said, sure in seeds],
    }


def _slices(clips: ClipsRecord) -> list[dict[str, Any]]:
    columns = clips.breakdowns | (clips.harm_within if isinstance(clips, TaskRecord) else {})
    coded = {column: np.unique(np.array(cells, str), return_inverse=True) for column, cells in columns.items()}
    return [
        {"column": column, "values": values.tolist(), "codes": _packed(codes, "<u4")}
        for column, (values, codes) in coded.items()
    ]


def private_blocks(tables: dict[str, pd.DataFrame]) -> Blocks:
    """Transcripts, and for each clip the name of its sound's block, its file's address, or nothing."""
    if not tables:
        return {}
    held = _held_sound(pd.concat(tables.values()))
    blocks: Blocks = {f"sound-{recording}": opus for recording, opus in held.items()}
    for fingerprint, clips in tables.items():
        sounds = [
            f"sound-{clip.recording}" if clip.recording in held else _address(clip) for clip in clips.itertuples()
        ]
        blocks[f"words-{fingerprint}"] = {"texts": clips.text.tolist(), "sounds": sounds}
    return blocks


def _address(clip: Any) -> str:
    if not (clip.recording and clip.audio):
        return ""
    span = ",".join(f"{time:g}" for time in (np.nan_to_num(clip.start), clip.end) if not np.isnan(time))
    return Path(clip.audio).as_uri() + ("" if span == "0" else f"#t={span}")


def _held_sound(clips: pd.DataFrame) -> dict[str, str]:
    """Base64 Opus by recording, first of those whose files a browser cannot play."""
    note_origins(clips)
    recorded = clips[(clips.recording != "") & ~clips.recording.str.endswith(SEGMENTED)].drop_duplicates("recording")
    is_playable = recorded.audio.str.lower().str.endswith(PLAYED_BY_BROWSERS).to_numpy()
    names = recorded.recording.iloc[np.argsort(is_playable, stable=True)]
    recordings, shelf = Recordings(), Shelf("report-audio", BIT_RATE)

    def encoded(recording: str) -> bytes:
        opus = shelf.get(recording)
        if opus is None:
            try:
                opus = np.frombuffer(encode_opus(recordings.waveform(recording), BIT_RATE), np.uint8)
            except InputError:  # the file has moved since the run; the page says so when it is asked to play it
                return b""
            shelf.put(recording, opus)
        return opus.tobytes()

    held, size = {}, 0
    unplayable = int((~is_playable).sum())
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for start in range(0, min(len(names), max(HELD_CLIPS, unplayable)), CLIPS_AT_ONCE):
            batch = names.iloc[start : start + CLIPS_AT_ONCE]
            for recording, opus in zip(batch, pool.map(encoded, batch), strict=True):
                size += len(opus)
                if opus:
                    held[recording] = base64.b64encode(opus).decode()
            if size > HELD_BYTES:
                break
    return held
