"""Using a saved model on new text, recordings, folders and tables."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from speechtox.api import saved
from speechtox.api.predict_inputs import Request, requests_for
from speechtox.data import checks
from speechtox.data.audio import SAMPLE_RATE, decode, stream
from speechtox.data.audio.recordings import NO_RECORDING, Recordings
from speechtox.data.audio.samples import levelled
from speechtox.data.audio.segments import segments
from speechtox.data.text import sentence_key
from speechtox.engine import asking
from speechtox.errors import InputError, printable
from speechtox.runtime import cache
from speechtox.runtime.console import progress

GROUP_CLIPS, GROUP_TEXTS = 16, 512  # in memory at once, with and without audio
OPTIONAL_COLUMNS = ("start", "end", "error")


@dataclass
class Piece:
    """A row of the result in the making: a whole clip, or a segment of a long one."""

    number: int  # of its request
    request: Request
    samples: np.ndarray | None = None
    start: float = math.nan
    end: float = math.nan
    error: str = ""


def load(folder: str | Path, trust_code: bool = False) -> "Model":
    """Open a folder that `train` saved. `trust_code` allows a network or system from outside speechtox."""
    return Model(Path(folder).expanduser(), trust_code)


class Model:
    def __init__(self, folder: Path, trust_code: bool) -> None:
        opened = saved.read(folder, trust_code)
        self.system, self.manifest, self.classes = opened.system, opened.manifest, opened.manifest.classes
        self._columns = [f"p_{name}" if name in ("id", "label", *OPTIONAL_COLUMNS) else name for name in self.classes]

    @cached_property
    def _transcriber(self) -> Any:
        from speechtox.features.transcriber import Transcriber

        return Transcriber(self.manifest.transcriber, self.manifest.language)

    def predict(
        self, *inputs: str | Path | Iterable[str | Path], transcript: str | None = None, texts: Iterable[str] = ()
    ) -> pd.DataFrame:
        """`id`, `label` and a probability per class, for each sentence, recording, file in a folder or row of a table.

        `start` and `end` (seconds) are added if a long recording was segmented, and `error` if an input failed.
        `transcript` goes with a single recording. `texts` are sentences, even if they look like paths.
        Nothing is written to the cache.
        """
        given = [each for item in inputs for each in ([item] if isinstance(item, str | Path) else item)]
        requests = requests_for(given, [texts] if isinstance(texts, str) else texts, transcript)
        pieces, rows, done = self._pieces(requests), [], 0
        size = GROUP_CLIPS if any(request.audio for request in requests) else GROUP_TEXTS
        with progress("predicting", len(requests)) as advance:
            while group := list(islice(pieces, size)):
                rows += self._rows(group)
                advance(group[-1].number - done)
                done = group[-1].number
        result = pd.DataFrame(rows, columns=["id", "label", *self._columns, *OPTIONAL_COLUMNS])
        if result.start.isna().all():
            result = result.drop(columns=["start", "end"])
        return result.drop(columns="error") if (result.error == "").all() else result

    def _pieces(self, requests: list[Request]) -> Iterator[Piece]:
        for number, request in enumerate(requests):
            try:
                yield from self._pieces_of(number, request)
            except InputError as error:
                yield Piece(
                    number, request, error=printable(f"{request.origin}: {error}" if request.origin else str(error))
                )

    def _pieces_of(self, number: int, request: Request) -> Iterator[Piece]:
        if problem := request.error or checks.content_problem(request):
            raise InputError(problem)
        if self.system.listens and not (request.audio or self.manifest.audio_optional):
            raise InputError(f"{self.manifest.system} needs a recording. Give an audio file.")
        if not request.text:
            yield from self._segments(number, request)
        elif request.audio and self.system.listens:  # the transcript is of the whole clip, so that stays whole
            yield Piece(
                number, request, decode(request.audio, request.start, request.end, loudness=self.manifest.loudness)
            )
        else:
            yield Piece(number, request)

    def _segments(self, number: int, request: Request) -> Iterator[Piece]:
        parts = segments(stream(request.audio, request.start, request.end))
        opening = list(islice(parts, 2))
        begin = 0 if math.isnan(request.start) else request.start
        for offset, samples in chain(opening, parts):
            piece = Piece(number, request, levelled(samples, self.manifest.loudness))
            if len(opening) > 1:
                piece.start = round(begin + offset, 2)
                piece.end = round(begin + offset + len(samples) / SAMPLE_RATE, 2)
            yield piece

    def _rows(self, group: list[Piece]) -> list[dict[str, Any]]:
        usable = [piece for piece in group if not piece.error]
        answers = iter(self._probabilities(usable) if usable else [])
        rows = []
        for piece in group:
            row = {"id": piece.request.id, "label": "", "start": piece.start, "end": piece.end, "error": piece.error}
            if not piece.error:
                probabilities = next(answers)
                row |= dict(zip(self._columns, probabilities, strict=True))
                row["label"] = self.classes[int(np.argmax(probabilities))]
            rows.append(row)
        return rows

    def _probabilities(self, pieces: list[Piece]) -> np.ndarray:
        with cache.bypassed():
            recordings = Recordings()
            heard = [NO_RECORDING if piece.samples is None else recordings.remember(piece.samples) for piece in pieces]
            clips = pd.DataFrame(heard).assign(text=[piece.request.text for piece in pieces])
            unwritten = clips.text == ""
            if self.system.reads and unwritten.any():
                clips.loc[unwritten, "text"] = self._transcriber.transcribe(clips[unwritten])
            clips["sentence"] = clips.text.map(sentence_key)
            return asking.probabilities(self.system, clips, len(self.classes)).astype(float)
