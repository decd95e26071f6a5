"""From clips in memory to a label each, or to a note on why there is none."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from speechtox.api.evidence import deciding_words
from speechtox.api.saved import Saved
from speechtox.api.threshold import labels_of
from speechtox.data.audio.recordings import NO_RECORDING, Recordings
from speechtox.data.audio.speech import has_speech
from speechtox.data.text import sentence_key, share_in_scripts
from speechtox.engine import asking
from speechtox.runtime import cache

if TYPE_CHECKING:
    from speechtox.features.transcriber import Transcriber

NO_SPEECH, NO_WORDS = "no speech", "no words"
READABLE_SHARE, DOUBTFUL_SHARE = 0.2, 0.5  # of a text's letters, in scripts that the model knows
SCRIPTS = {"en": ["LATIN"], "te": ["TELUGU"], "ta": ["TAMIL"], "ml": ["MALAYALAM"], "zh": ["CJK"]}


@dataclass
class Clip:
    text: str = ""
    segments: list[np.ndarray] = field(default_factory=list)  # levelled samples; several only if it is very long
    is_speech: bool = False  # whether that is already known


@dataclass
class Verdict:
    label: str = ""
    probabilities: np.ndarray | None = None
    transcript: str = ""
    evidence: str = ""
    note: str = ""


class Judge:
    def __init__(self, model: Saved) -> None:
        self.model, self.system, self.manifest = model, model.system, model.manifest
        self.scripts = self.manifest.scripts or SCRIPTS.get(self.manifest.language or "", [])

    @cached_property
    def _transcriber(self) -> Transcriber | None:
        """One for a system that reads, or the one that a two-step system has."""
        from speechtox.features.encoders import SpeechEncoder
        from speechtox.features.transcriber import Transcriber

        manifest, parts = self.manifest, self.model.components
        if not self.system.reads:
            return next((part for part in parts if isinstance(part, Transcriber)), None)
        # Speech has been looked for by then.
        transcriber = Transcriber(manifest.transcriber, manifest.language, manifest.transcriber_stand_ins, False)
        transcriber.may_quantise = manifest.quantised
        transcriber.also_serve([part for part in parts if isinstance(part, SpeechEncoder)])
        return transcriber

    def verdicts(self, clips: list[Clip], with_evidence: bool) -> list[Verdict]:
        """Nothing is written to the cache."""
        verdicts = [Verdict(transcript=clip.text) for clip in clips]
        for clip, verdict in zip(clips, verdicts, strict=True):
            if clip.segments and not (clip.text or clip.is_speech or any(map(has_speech, clip.segments))):
                verdict.note = NO_SPEECH
        numbers = [number for number, verdict in enumerate(verdicts) if not verdict.note]
        if numbers:
            with cache.bypassed():
                self._judge([clips[n] for n in numbers], [verdicts[n] for n in numbers], with_evidence)
        return verdicts

    def _judge(self, clips: list[Clip], verdicts: list[Verdict], with_evidence: bool) -> None:
        table, has_verdict = self._table(clips), np.ones(len(clips), bool)
        for number, (clip, verdict) in enumerate(zip(clips, verdicts, strict=True)):
            verdict.transcript = table.text.iloc[number]
            if self.system.reads or (not clip.text and self._transcriber):
                verdict.note, has_verdict[number] = self._reading(verdict.transcript)
        table, verdicts = table[has_verdict], [verdicts[number] for number in np.flatnonzero(has_verdict)]
        probabilities, labels = self._asked(table)
        for verdict, row, label in zip(verdicts, probabilities, labels, strict=True):
            verdict.label, verdict.probabilities = self.manifest.classes[label], row
        if with_evidence and self.system.reads and self.manifest.harmless:
            for number, words in self._evidence(table, labels).items():
                verdicts[number].evidence = words

    def _table(self, clips: list[Clip]) -> pd.DataFrame:
        recordings = Recordings()
        heard = [
            recordings.joined([recordings.remember(each) for each in clip.segments]) if clip.segments else NO_RECORDING
            for clip in clips
        ]
        table = pd.DataFrame(heard).assign(text=[clip.text for clip in clips])
        unwritten = (table.text == "") & (table.recording != "")
        if unwritten.any() and self._transcriber:
            table.loc[unwritten, "text"] = self._transcriber.transcribe(self.system.heard(table[unwritten]))
        return table

    def _reading(self, text: str) -> tuple[str, bool]:
        """A note on the text, and whether the model can judge it."""
        if not any(sign.isalnum() for sign in text):
            return NO_WORDS, False
        share = share_in_scripts(text, self.scripts) if self.scripts else 1
        if share >= DOUBTFUL_SHARE:
            return "", True
        known = f"in a script that the model cannot read; it knows {' and '.join(self.scripts).title()}"
        return (f"mostly {known}", True) if share >= READABLE_SHARE else (known, False)

    def _asked(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities and labels."""
        context, table = self.model.context, table.assign(sentence=[sentence_key(text) for text in table.text])
        probabilities = asking.probabilities(self.system, table, context).astype(float)
        return probabilities, labels_of(probabilities, context.harmless, self.manifest.threshold)

    def _evidence(self, table: pd.DataFrame, labels: np.ndarray) -> dict[int, str]:
        def support(numbers: list[int], texts: list[str]) -> np.ndarray:
            probabilities, given = self._asked(table.iloc[numbers].assign(text=texts))
            return probabilities[np.arange(len(numbers)), given] * (given == labels[numbers])

        flagged = np.flatnonzero(labels != self.model.context.harmless).tolist()
        if flagged:  # a clip that gets its label with no words at all was decided by none
            flagged = [n for n, score in zip(flagged, support(flagged, [""] * len(flagged)), strict=True) if not score]
        return deciding_words({number: table.text.iloc[number] for number in flagged}, support)
