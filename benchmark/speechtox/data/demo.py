"""The generator of the demo task: `speechtox.data.demo.generate(Path("datasets/demo"))`.

A clip is hostile if its words are rude or if it is snapped out. Each rude word sounds exactly like a harmless
one, so the recording cannot tell them apart; harmless sentences come in both deliveries, so the transcript
cannot either. Only a system that uses both can get every clip right.
"""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd

from speechtox.data.audio.samples import encode_opus
from speechtox.data.audio.speaker import Request
from speechtox.data.audio.synthesis import VARIANTS, synthesise
from speechtox.runtime.files import write_atomic

OPENERS = ("Well", "Look", "Oh", "Listen", "Honestly", "My word", "Dear me", "You know", "Ah")
FRAMES = (
    *("what a {}.", "that is a {}.", "such a {}.", "it was a {}."),
    *("quite a {}.", "a real {}.", "another {}.", "the same old {}."),
)
HOMOPHONES = {"boar": "bore", "lyre": "liar", "pane": "pain", "wine": "whine", "waist": "waste"}  # harmless: rude
DELIVERIES = {  # the ranges that rate, pitch and pitch range are drawn from
    "calm": ((145, 170), (25, 45), (20, 40)),
    "snapped": ((225, 260), (80, 99), (85, 99)),
}
CLIPS_BY_CUE = {"neither": 160, "delivery": 100, "words": 100}  # what makes the clip hostile
SPLIT_CYCLE = ("train", "train", "train", "dev", "test")
BIT_RATE = 12_000


def generate(folder: Path) -> None:
    random = np.random.default_rng(0)
    sentences = list(itertools.product(OPENERS, FRAMES, HOMOPHONES))
    draws = iter(random.permutation(len(sentences)))
    rows, requests = [], []
    for cue, count in CLIPS_BY_CUE.items():
        for number in range(count):
            opener, frame, word = sentences[next(draws)]
            rate, pitch, pitch_range = (
                int(random.integers(*span)) for span in DELIVERIES["snapped" if cue == "delivery" else "calm"]
            )
            voice = f"en+{random.choice([name for name in VARIANTS if name.startswith('m')])}"
            said = f"{opener}, {frame.format(word)}"
            requests.append(Request(text=said, voice=voice, rate=rate, pitch=pitch, range=pitch_range))
            rows.append(
                {
                    "transcript": f"{opener}, {frame.format(HOMOPHONES[word])}" if cue == "words" else said,
                    "label": "non-hostile" if cue == "neither" else "hostile",
                    "split": SPLIT_CYCLE[number % len(SPLIT_CYCLE)],
                    "cue": cue,
                }
            )
    order = random.permutation(len(rows))
    table = pd.DataFrame(rows).iloc[order]
    table.insert(0, "id", [f"clip{number:03}" for number in range(len(table))])
    table.insert(1, "audio", "audio/" + table.id + ".opus")
    for path, wave in zip(table.audio, synthesise([requests[i] for i in order]), strict=True):
        write_atomic(folder / path, encode_opus(wave, BIT_RATE))
    write_atomic(folder / "clips.csv", table.to_csv(index=False))
