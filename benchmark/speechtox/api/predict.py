"""Using a model on new text, recordings, folders, tables and live sound."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from speechtox.api import saved
from speechtox.api.classify_inputs import requests_of
from speechtox.api.predict_inputs import Request, requests_for
from speechtox.api.predict_output import OPTIONAL_COLUMNS, Row, as_table
from speechtox.api.verdicts import Clip, Judge, Verdict
from speechtox.data import checks
from speechtox.data.audio import SAMPLE_RATE, decoding, live
from speechtox.data.audio.samples import levelled
from speechtox.data.audio.segments import segments
from speechtox.data.audio.speech import stretches
from speechtox.errors import InputError, printable
from speechtox.recipe import OVERRIDE, builtin_recipes, split_outside_brackets
from speechtox.runtime.console import progress

GROUP_CLIPS, GROUP_TEXTS = 16, 512  # in memory at once, with and without audio
ROW_SECONDS = 30  # the most of a recording without a transcript that one row covers


@dataclass
class Piece:
    """A row of the result in the making: a whole clip, or a segment of a long one."""

    number: int  # of its request
    request: Request
    clip: Clip = field(default_factory=Clip)
    start: float = math.nan
    end: float = math.nan
    error: str = ""


def load(model: str | Path, trust_code: bool = False) -> Model:
    """Open a folder that `train` saved, or a system that needs no training, such as toxic-bert.

    `trust_code` allows a saved network or system from outside speechtox.
    """
    folder, base = Path(model).expanduser(), split_outside_brackets(str(model), OVERRIDE)[0]
    is_recipe = (base in builtin_recipes() or base.endswith((".yaml", ".yml"))) and not (
        folder / saved.MANIFEST
    ).exists()
    return Model(saved.without_training(str(model)) if is_recipe else saved.read(folder, trust_code))


def group_size(requests: list[Request]) -> int:
    return GROUP_CLIPS if any(request.has_audio for request in requests) else GROUP_TEXTS


class Model:
    """Results have `id`, `label` and a probability per class, then those of OPTIONAL_COLUMNS that apply.

    `evidence=False` saves the search for the words that decided each harmful label. Nothing is written to the cache.
    """

    def __init__(self, opened: saved.Saved) -> None:
        self.system, self.manifest, self.classes = opened.system, opened.manifest, opened.manifest.classes
        self._judge = Judge(opened)
        self._columns = [f"p_{name}" if name in ("id", "label", *OPTIONAL_COLUMNS) else name for name in self.classes]

    def predict(
        self,
        *inputs: str | Path | Iterable[str | Path],
        transcript: str | None = None,
        texts: Iterable[str] = (),
        evidence: bool = True,
    ) -> pd.DataFrame:
        """For each sentence, recording, file in a folder or row of a table, told apart as on the command line.

        `transcript` goes with a single recording. `texts` are sentences, even if they look like paths.
        """
        return as_table(list(chain.from_iterable(self.row_groups(requests_for(inputs, texts, transcript), evidence))))

    def classify(
        self, texts: Any = None, *, audio: Any = None, sample_rate: int | None = None, evidence: bool = True
    ) -> pd.DataFrame:
        """`texts` is a string or a list of them. `audio` is a clip or a list of them: an array at `sample_rate`, the
        bytes of a file, or a path. Given both, each text is the transcript of the clip in its place."""
        with tempfile.TemporaryDirectory() as folder:
            requests = requests_of(texts, audio, sample_rate, Path(folder))
            rows = list(chain.from_iterable(self.row_groups(requests, evidence)))
        for row in rows:
            row["error"] = row["error"].replace(f"{folder}/", "")
        return as_table(rows) if rows else pd.DataFrame(columns=["id", "label", *self._columns])

    def stream(self, chunks: Iterable[Any], sample_rate: int, evidence: bool = True) -> Iterator[Row]:
        """A row, as a dict, as each stretch of speech ends. Chunks are arrays, or bytes of 16-bit mono, of any size."""
        chunks = [chunks] if isinstance(chunks, np.ndarray | bytes) else chunks
        return self.stretch_rows(live.resampled(live.from_pcm(chunks), live.checked_rate(sample_rate)), evidence)

    def stretch_rows(self, chunks: Iterator[np.ndarray], evidence: bool) -> Iterator[Row]:
        """`stream`, for float samples at 16 kHz."""
        for number, (start, samples) in enumerate(stretches(chunks), 1):
            clip = Clip(segments=[levelled(samples, self.manifest.loudness)], is_speech=True)
            end = start + len(samples) / SAMPLE_RATE
            piece = Piece(number, Request(f"speech{number}", samples=samples), clip, round(start, 2), round(end, 2))
            (row,) = self._rows([piece], evidence)
            del row["error"]
            yield row

    def row_groups(self, requests: list[Request], evidence: bool) -> Iterator[list[Row]]:
        """With every optional column, as soon as they are ready."""
        pieces, done = self._pieces(requests), 0
        size = group_size(requests)
        with progress("predicting", len(requests)) as advance:
            while group := list(islice(pieces, size)):
                yield self._rows(group, evidence)
                advance(group[-1].number - done)
                done = group[-1].number

    def _pieces(self, requests: list[Request]) -> Iterator[Piece]:
        for number, request in enumerate(requests):
            try:
                yield from self._pieces_of(number, request)
            except InputError as error:
                yield Piece(
                    number, request, error=printable(f"{request.origin}: {error}" if request.origin else str(error))
                )

    def _pieces_of(self, number: int, request: Request) -> Iterator[Piece]:
        if problem := request.error or checks.content_problem(request, may_be_empty=not request.origin):
            raise InputError(problem)
        if self.system.listens and not (request.has_audio or self.manifest.audio_optional):
            raise InputError(f"{self.manifest.system} needs a recording. Give an audio file.")
        if request.has_audio and not request.text:
            yield from self._segments(number, request)
        elif request.has_audio and self.system.listens:  # the transcript is of the whole clip, so that gets one row
            yield Piece(number, request, Clip(request.text, self._whole(request)))
        else:
            yield Piece(number, request, Clip(request.text))

    def _whole(self, request: Request) -> list[np.ndarray]:
        loudness = self.manifest.loudness
        if request.samples is None:
            return list(decoding.decode_segments(request.audio, request.start, request.end, loudness=loudness))
        return [levelled(each, loudness) for each in segments([request.samples], decoding.SEGMENT_SECONDS)]

    def _segments(self, number: int, request: Request) -> Iterator[Piece]:
        is_file = request.samples is None
        chunks: Any = decoding.stream(request.audio, request.start, request.end) if is_file else [request.samples]
        parts = segments(chunks, ROW_SECONDS)
        opening = list(islice(parts, 2))
        start = 0.0 if math.isnan(request.start) else request.start
        for samples in chain(opening, parts):
            piece = Piece(number, request, Clip(segments=[levelled(samples, self.manifest.loudness)]))
            end = start + len(samples) / SAMPLE_RATE
            if len(opening) > 1:
                piece.start, piece.end = round(start, 2), round(end, 2)
            start = end
            yield piece

    def _rows(self, group: list[Piece], evidence: bool) -> list[Row]:
        verdicts = iter(self._judge.verdicts([piece.clip for piece in group if not piece.error], evidence))
        rows = []
        for piece in group:
            verdict = Verdict() if piece.error else next(verdicts)
            probabilities = [math.nan] * len(self.classes) if verdict.probabilities is None else verdict.probabilities
            rows.append(
                {
                    "id": piece.request.id,
                    "label": verdict.label,
                    **dict(zip(self._columns, map(float, probabilities), strict=True)),
                    "start": piece.start,
                    "end": piece.end,
                    "transcript": verdict.transcript if piece.request.has_audio else "",
                    "evidence": verdict.evidence,
                    "note": verdict.note,
                    "error": piece.error,
                }
            )
        return rows
