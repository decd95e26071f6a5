"""A whole bench on generated clips, to show how time and memory grow with their number."""

import wave
from pathlib import Path

import numpy as np
import pandas as pd

import speechtox
from speechtox.data.audio import SAMPLE_RATE
from speechtox.errors import InputError
from speechtox.features.tokens import Tokens
from speechtox.results.folder import Results
from speechtox.results.records import OK
from speechtox.speed.paths import Setting, Timing, timed

TEXT_ENCODER, SPEECH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2", "openai/whisper-tiny"
WORDS = 9
CLIP_SECONDS = 0.3, 0.7


def write_clips(count: int, folder: Path, tokenizer: str) -> Path:
    """A table split like DeToxy's, with a file of noise per clip. Some of the words make a sentence toxic."""
    random = np.random.default_rng(count)
    vocabulary = sorted(filter(str.isalpha, Tokens(tokenizer).tokenizer.get_vocab()))
    words = random.zipf(1.2, (count, WORDS)) * 7919 % len(vocabulary)
    names = [f"{number}.wav" for number in range(count)]
    table = {
        "audio": names,
        "text": [" ".join(vocabulary[word] for word in sentence) for sentence in words],
        "label": np.where((words % 23 == 0).any(1), "toxic", "non-toxic"),
        "split": random.choice(["train", "dev", "test"], count, p=[0.7, 0.15, 0.15]),
    }
    folder.mkdir()
    for name in names:
        with wave.open(str(folder / name), "wb") as file:
            file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            file.writeframes(random.bytes(2 * int(random.uniform(*CLIP_SECONDS) * SAMPLE_RATE)))
    path = folder / f"generated{count}.csv"
    pd.DataFrame(table).to_csv(path, index=False)
    return path


def bench_of(count: int, setting: Setting, text: str = TEXT_ENCODER, speech: str = SPEECH_ENCODER) -> Timing:
    """A linear system, a bimodal network and flagship. Two epochs each time, so that the work per clip is equal."""

    def small(text_setting: str, audio_setting: str) -> str:
        encoders = {text_setting: text, audio_setting: speech}
        return ":".join(f"{name}.checkpoint={checkpoint}:{name}.depth=1" for name, checkpoint in encoders.items())

    systems = [
        "ngram:estimator.C=1",
        f"cross-modal-mbert:{small('text', 'audio')}:max_epochs=2:optimisation.learning_rate=1e-3",
        f"flagship:text.second=null:{small('text.sentence.source', 'audio.source')}",
    ]
    clips = write_clips(count, setting.scratch / f"clips{count}", text)
    out = setting.scratch / "scale"
    seconds = timed(lambda: speechtox.bench(clips, systems=systems, out=out))
    failures = {record.status for record in Results(out / clips.stem).records()} - {OK}
    if failures:
        raise InputError(f"The scale path could not be timed: {failures.pop()}.")
    return seconds, "audio and text, three systems, one layer of MiniLM and of Whisper-tiny, cold"
