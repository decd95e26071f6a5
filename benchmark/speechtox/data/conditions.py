"""Conditions: changes to the clips that a fitted system is asked about, to see how much of its score remains."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xxhash

from speechtox.data.audio import degradations
from speechtox.data.audio.recordings import Recordings
from speechtox.data.audio.samples import levelled
from speechtox.data.text import sentence_key
from speechtox.runtime.cache import Shelf
from speechtox.runtime.console import progress

CLIPS_AT_ONCE = 16


@dataclass(frozen=True)
class Means:
    """What a change may draw on."""

    seed: int  # the run's
    transcribe: Callable[[pd.DataFrame], list[str]] | None = None


Change = Callable[[pd.DataFrame, Means], pd.DataFrame]


@dataclass(frozen=True)
class Condition:
    """It is tried on the systems that use all that it `needs`."""

    description: str
    change: Change
    needs_listening: bool = False
    needs_reading: bool = False

    def suits(self, listens: bool, reads: bool) -> bool:
        return (listens or not self.needs_listening) and (reads or not self.needs_reading)


def _shuffle(what: str, columns: list[str]) -> Condition:
    def change(clips: pd.DataFrame, means: Means) -> pd.DataFrame:
        recorded, donors = np.flatnonzero(clips.recording != ""), np.arange(len(clips))
        donors[recorded] = np.random.default_rng(means.seed).permutation(recorded)
        return clips.assign(**{column: clips[column].to_numpy()[donors] for column in columns})

    return Condition(f"each clip gets another's {what}", change, needs_listening=True, needs_reading=True)


def _degradation(description: str, degrade: Callable[[np.ndarray, np.random.Generator], np.ndarray]) -> Condition:
    def alter(samples: np.ndarray) -> np.ndarray:
        # Seeded by the clip, so that every system and seed hears the same, and one encoding serves them all.
        random = np.random.default_rng(xxhash.xxh3_64_intdigest(samples.tobytes()))
        return levelled(degrade(samples / 32768, random))

    def change(clips: pd.DataFrame, _means: Means) -> pd.DataFrame:
        shelf, done = Shelf(f"condition-{degrade.__name__}", degradations.VERSION), []
        with progress(f"adding {degrade.__name__}", len(clips)) as advance:
            for start in range(0, len(clips), CLIPS_AT_ONCE):
                done.append(Recordings().altered(clips.iloc[start : start + CLIPS_AT_ONCE], shelf, alter))
                advance(len(done[-1]))
        return pd.concat(done)

    return Condition(description, change, needs_listening=True)


def _recognised(clips: pd.DataFrame, means: Means) -> pd.DataFrame:
    assert means.transcribe
    heard = means.transcribe(clips)
    return clips.assign(text=heard, sentence=[sentence_key(text) for text in heard])


# Controls, which every fit of a system that both listens and reads is given.
SHUFFLES = {
    "shuffled_audio": _shuffle("recording", ["recording", "seconds"]),
    "shuffled_text": _shuffle("transcript", ["text", "sentence"]),
}
CONDITIONS = SHUFFLES | {
    "noise": _degradation(f"white noise, {degradations.SIGNAL_TO_NOISE} dB below the clip", degradations.noise),
    "babble": _degradation(
        f"{degradations.TALKERS} synthetic English voices, {degradations.SIGNAL_TO_NOISE} dB below the clip",
        degradations.babble,
    ),
    "phone": _degradation("300 to 3,400 Hz, at 8 kHz in µ-law", degradations.phone),
    "codec": _degradation(f"Opus at {degradations.CODEC_BIT_RATE // 1000} kbit/s", degradations.codec),
    "silence": _degradation(f"{degradations.SILENCE_SECONDS} s of silence at each end", degradations.silence),
    "asr": Condition("recognised transcripts in place of the task's", _recognised, needs_reading=True),
}
