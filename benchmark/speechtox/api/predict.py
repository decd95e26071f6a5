"""Using a saved model on new text, recordings, folders and tables."""

import math
import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from speechtox.api import saved
from speechtox.data import checks
from speechtox.data.audio import decoding as audio
from speechtox.data.audio.recordings import NO_RECORDING, Recordings
from speechtox.data.audio.segments import segments
from speechtox.data.readers import table as own
from speechtox.data.tables import TABLE_SUFFIXES
from speechtox.data.text import MEDIA_SUFFIXES, sentence_key
from speechtox.errors import InputError
from speechtox.runtime import cache
from speechtox.runtime.console import progress

GROUP_CLIPS, GROUP_TEXTS = 16, 512  # in memory at once, with and without audio
RESERVED_COLUMNS = ("id", "label", "start", "end", "error")

Piece = dict[str, Any]  # a row of the result in the making


def load(folder: str | Path, trust_code: bool = False) -> "Model":
    """Open a folder that `train` saved. `trust_code` allows a network or system from outside speechtox."""
    return Model(Path(folder).expanduser(), trust_code)


class Model:
    def __init__(self, folder: Path, trust_code: bool) -> None:
        self.system, self.recipe, self.manifest = saved.read(folder, trust_code)
        self.classes: list[str] = self.manifest["classes"]
        self._listens = self.recipe.uses("audio")
        self._reads = self.recipe.uses("text") or not self._listens

    @cached_property
    def _transcriber(self) -> Any:
        from speechtox.features.transcriber import Transcriber

        return Transcriber(self.manifest["transcriber"], self.manifest["language"])

    def predict(self, *inputs: str | Path | Iterable[str | Path], transcript: str | None = None) -> pd.DataFrame:
        """`id`, `label` and a probability per class, for each sentence, recording, file in a folder or row of a table.

        `start` and `end` (seconds) are added if a long recording was segmented, and `error` if an input failed.
        `transcript` goes with a single recording. Nothing is written to the cache.
        """
        given = [each for item in inputs for each in ([item] if isinstance(item, str | Path) else item)]
        clips = checks.completed(_requests(given, transcript))
        pieces, rows = self._pieces(clips), []
        size = GROUP_CLIPS if (clips.audio != "").any() else GROUP_TEXTS
        with progress("predicting", len(clips)) as advance:
            done = 0
            while group := list(islice(pieces, size)):
                rows += self._predicted(group)
                advance(group[-1]["row"] - done)
                done = group[-1]["row"]
        result = pd.DataFrame(rows, columns=["id", "label", *self._columns, "start", "end", "error"])
        unused = ["start", "end"] * bool(result.start.isna().all()) + ["error"] * bool((result.error == "").all())
        return result.drop(columns=unused)

    @property
    def _columns(self) -> list[str]:
        return [f"p_{name}" if name in RESERVED_COLUMNS else name for name in self.classes]

    def _pieces(self, clips: pd.DataFrame) -> Iterator[Piece]:
        for clip in clips.itertuples():
            piece = {"row": clip.Index, "id": clip.id, "text": clip.text, "label": "", "error": "", "samples": None}
            try:
                if problem := clip.error or checks.content_problem(clip):
                    raise InputError(problem)
                if self.recipe.needs_audio and not clip.audio:
                    raise InputError(f"{self.recipe.name} needs a recording. Give an audio file.")
                if clip.text and not (clip.audio and self._listens):
                    yield piece
                elif clip.text:  # the transcript is of the whole clip, so that stays whole
                    yield piece | {"samples": audio.decode(clip.audio, clip.start, clip.end)}
                else:
                    yield from (piece | segment for segment in _segments(clip))
            except InputError as error:
                yield piece | {"error": f"{clip.origin}: {error}" if clip.origin else str(error)}

    def _predicted(self, group: list[Piece]) -> list[Piece]:
        with cache.bypassed():
            recordings = Recordings()
            for piece in group:
                samples = piece.pop("samples")
                piece |= NO_RECORDING if samples is None else recordings.remember(samples)
            if not (usable := [piece for piece in group if not piece["error"]]):
                return group
            clips = pd.DataFrame(usable)[["text", *NO_RECORDING]].assign(target=-1)
            if self._reads and (unheard := clips.text == "").any():
                clips.loc[unheard, "text"] = self._transcriber.transcribe(clips[unheard])
            probabilities = self.system.predict(clips.assign(sentence=clips.text.map(sentence_key)))
        for piece, row in zip(usable, probabilities.astype(float), strict=True):
            piece |= {"label": self.classes[int(np.argmax(row))], **dict(zip(self._columns, row, strict=True))}
        return [{key: piece.get(key) for key in (*RESERVED_COLUMNS, *self._columns)} for piece in group]


def _segments(clip: Any) -> Iterator[Piece]:
    begin = 0 if math.isnan(clip.start) else clip.start
    parts = segments(audio.stream(clip.audio, clip.start, clip.end))
    first, second = next(parts), next(parts, None)
    for offset, samples in chain([first, second], parts) if second else [first]:
        times = {"start": round(begin + offset, 2), "end": round(begin + offset + len(samples) / audio.SAMPLE_RATE, 2)}
        yield {"samples": audio.levelled(samples)} | (times if second else {})


def _requests(inputs: list[str | Path], transcript: str | None) -> pd.DataFrame:
    """A row per clip, with `id`, `origin`, `error`, and `text` or `audio` or both."""
    rows: list[dict[str, Any]] = []
    for number, item in enumerate(inputs, 1):
        try:
            rows += _expanded(item, number)
        except InputError as error:
            rows.append({"id": str(item), "error": str(error)})
    if not rows:
        raise InputError("Give at least one sentence, recording, folder or table.")
    if transcript is not None:
        if len(rows) != 1 or not rows[0].get("audio"):
            raise InputError("A transcript goes with exactly one recording. For several, give a table.")
        rows[0]["text"] = transcript
    return pd.DataFrame([{"text": "", "audio": "", "origin": "", "error": ""} | row for row in rows])


def _expanded(item: str | Path, number: int) -> list[dict[str, Any]]:
    path = Path(item)
    is_table = path.suffix.lower() in TABLE_SUFFIXES
    exists = str(item).strip(". ") != "" and os.path.exists(item)  # noqa: PTH110  # Path.exists raises on a long sentence
    # A mistyped path must not be classified as if it were a sentence.
    looks_like_path = is_table or path.suffix.lower() in MEDIA_SUFFIXES or re.fullmatch(r"[\w.~:-]*[/\\]\S*", str(item))
    if not (exists or looks_like_path or isinstance(item, Path) or item == "."):
        return [{"id": f"text{number}", "text": item}]
    if path.is_dir():
        files = [f for f in sorted(path.rglob("*")) if f.suffix.lower() in MEDIA_SUFFIXES and f.name[0] != "."]
        if not files:
            raise InputError(f"{path} holds no audio or video files. Check the folder.")
        return [{"id": str(file), "audio": str(file)} for file in files]
    if is_table:
        rows = own.read_clips(path, None, labelled=False)
        return rows.drop(columns=["label", "split", "group", "source"], errors="ignore").to_dict("records")
    return [{"id": str(item), "audio": str(item)}]
