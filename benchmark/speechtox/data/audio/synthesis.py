"""Speech for a task's transcripts, in voices that have nothing to do with the labels."""

import math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from speechtox.data.audio.decoding import SEGMENT_SECONDS
from speechtox.data.audio.recordings import Recordings
from speechtox.data.audio.samples import SAMPLE_RATE, levelled
from speechtox.data.audio.speaker import NATIVE_RATE, Request, speak
from speechtox.errors import InputError
from speechtox.runtime.console import progress
from speechtox.runtime.files import digest

VERSION = 1  # of this file and speaker.py: raise it when a request would give other samples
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
    return [levelled(resample_poly(wave, SAMPLE_RATE, NATIVE_RATE)[: SEGMENT_SECONDS * SAMPLE_RATE]) for wave in padded]


def spoken(clips: pd.DataFrame, language: str) -> pd.DataFrame:
    """The clips with synthetic recordings in place of their own. The draw sees the number of clips alone."""
    random, in_table_order = np.random.default_rng(0), clips.index
    clips = clips.sort_values("place")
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

    def batch_columns(start: int) -> list[dict[str, object]]:
        batch = requests[start : start + BATCH]
        key = digest("synthetic", VERSION, batch)
        columns = recordings.known_files.get_json(key)
        if columns is None or not all(row["recording"] in recordings.samples for row in columns):
            seconds = sum(len(request["text"]) for request in batch) * SECONDS_PER_CHARACTER
            recordings.samples.require_space(seconds * SAMPLE_RATE * 2)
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
    voiced = clips.assign(audio="", start=math.nan, end=math.nan, **pd.DataFrame(rows).to_dict("list"))
    return voiced.loc[in_table_order]
