"""Speech for a task's transcripts, in voices that have nothing to do with the labels."""

import math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from speechtox.data.audio.decoding import MAX_CLIP_SECONDS, SAMPLE_RATE, levelled
from speechtox.data.audio.recordings import Recordings
from speechtox.data.audio.speaker import NATIVE_RATE, Request, speak
from speechtox.errors import InputError
from speechtox.runtime.console import progress
from speechtox.runtime.files import digest
from speechtox.runtime.version import source_digest

VARIANTS = ("m1", "m2", "m3", "m4", "m7", "f1", "f2", "f3", "f4")
BATCH = 256
SECONDS_PER_CHARACTER = 0.07
TAIL_SAMPLES = SAMPLE_RATE // 10  # of silence, so that even a transcript with nothing to say gives a clip


def synthesise(requests: list[Request]) -> list[np.ndarray]:
    """Levelled int16 samples at 16 kHz."""
    from scipy.signal import resample_poly

    try:
        waves = speak(requests)
    except RuntimeError as error:
        raise InputError(f"Speech synthesis failed: {error}. Check the task's language.") from None
    padded = (np.pad(wave.astype(np.float32), (0, TAIL_SAMPLES)) for wave in waves)
    return [
        levelled(resample_poly(wave, SAMPLE_RATE, NATIVE_RATE)[: MAX_CLIP_SECONDS * SAMPLE_RATE]) for wave in padded
    ]


def spoken(clips: pd.DataFrame, language: str) -> pd.DataFrame:
    """The clips with synthetic recordings in place of their own. The draw sees the number of clips alone."""
    random = np.random.default_rng(0)
    requests = [
        Request(
            text=text,
            voice=f"{language}+{random.choice(VARIANTS)}",
            rate=int(random.integers(150, 200)),
            pitch=int(random.integers(30, 70)),
            range=int(random.integers(35, 65)),
        )
        for text in clips.text
    ]
    recordings = Recordings()
    version = source_digest("data/speaker.py", "data/synthesis.py")

    def batch_columns(start: int) -> list[dict[str, object]]:
        batch = requests[start : start + BATCH]
        key = digest(version, batch)
        columns = recordings.known_files.get_json(key)
        if columns is None or not all(row["recording"] in recordings.samples for row in columns):
            recordings.samples.require_space(
                sum(len(r["text"]) for r in batch) * SECONDS_PER_CHARACTER * SAMPLE_RATE * 2
            )
            columns = [recordings.remember(wave) for wave in synthesise(batch)]
            recordings.known_files.put_json(key, columns)
        return columns

    rows = []
    with (
        recordings.samples.lock(),
        ThreadPoolExecutor(os.cpu_count()) as pool,
        progress("speaking", len(clips)) as tick,
    ):
        for columns in pool.map(batch_columns, range(0, len(clips), BATCH)):
            rows += columns
            tick(len(columns))
    return clips.assign(audio="", start=math.nan, end=math.nan, **pd.DataFrame(rows).to_dict("list"))
