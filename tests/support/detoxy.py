"""DeToxy's files and corpora in miniature."""

import numpy as np
import pandas as pd

from speechtox.data.audio.recordings import Recordings
from support.media import pitch, tone, write_audio

# (corpus, name, start, end): the file in the corpus's own layout
LAYOUTS = {
    ("Common Voice", "common_voice_en_1", "", ""): "cv-corpus-17.0/en/clips/common_voice_en_1.mp3",
    ("MELD", "train_dia1_utt0", "", ""): "MELD.Raw/train/train_splits/dia1_utt0.mp4",
    ("MELD", "dev_dia1_utt0", "", ""): "MELD.Raw/dev_splits_complete/dia1_utt0.mp4",
    ("MELD", "test_dia1_utt0", "", ""): "MELD.Raw/output_repeated_splits_test/dia1_utt0.mp4",
    ("LJ Speech", "LJ001-0001", "", ""): "LJSpeech-1.1/wavs/LJ001-0001.wav",
    ("VCTK", "s5_001_mic1", "", ""): "VCTK/wav48_silence_trimmed/s5/s5_001_mic1.flac",
    ("CMU-MOSI", "-ab_c_2", "", ""): "MOSI/Raw/Audio/WAV_16000/Segmented/-ab_c_2.wav",
    ("CMU-MOSEI", "x_y_3", "3.0", "4.0"): "MOSEI/Raw/Audio/Full/WAV_16000/x_y.wav",
    ("Social-IQ", "v1_trimmed-out42", "0:00:03", "0:00:09"): "siq/raw/acoustic/wav/v1_trimmed-out.wav",
}


def write_detoxy(folder):
    columns = ["Dataset", "FileName", "Starting", "Ending", "text", "label2a"]
    train = [(*clip, f"sentence {n}", n % 2) for n, clip in enumerate(LAYOUTS)]
    train += [("IEMOCAP", "ses", "", "", "left out", 1), ("Social-IQ", "e1", "0:00:05", "0:00:05", "no span", 1)]
    files = {
        "train": train,
        "valid": [("MELD", "dev_dia9_utt9", "", "", "&gt;&gt; itÔÇÖs<00:01:58.751><c> fine</c>\nnow", 0)],
        "test": [("LJ Speech", "LJ9", "", "", "Sentence 1!", 1), ("LJ Speech", "LJ8", "", "", "NA", 0)],
    }
    files["trigger_test"] = [train[0], files["test"][1]]
    folder.mkdir(exist_ok=True)
    for name, rows in files.items():
        pd.DataFrame(rows, columns=columns).to_csv(folder / f"{name}.csv", index=False, encoding="latin-1")
    return folder


def pitches(task):
    clips = task.clips[task.clips.recording != ""]
    return {clip.id: pitch(Recordings().waveform(clip.recording)) for clip in clips.itertuples()}


def write_corpora(folder):
    """Returns each clip's pitch."""
    expected = {}
    for number, ((corpus, name, start, _), file) in enumerate(LAYOUTS.items()):
        expected[name] = hertz = 300 + 100 * number
        if start:  # another pitch outside the span, and in Social-IQ's first 0.2 s
            before, after = (3.2, 0) if corpus == "Social-IQ" else (3, 2)
            write_audio(folder / file, np.r_[tone(3000, before), tone(hertz, 1), tone(3000, after)])
        else:
            layout = "5.1" if corpus == "MELD" else "mono"
            write_audio(folder / file, tone(hertz, 1, 48_000), 48_000, layout, video=corpus == "MELD")
    return expected
