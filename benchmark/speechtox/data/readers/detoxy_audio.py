"""Finding DeToxy's recordings in the corpora's own layouts, unpacked or in archives, or as already-cut files."""

import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from speechtox.data.readers import archives
from speechtox.errors import InputError

SEARCH_DEPTH = 7
SOCIAL_IQ_SHIFT_SECONDS = 0.2
MELD_FOLDERS = {"train": "train_splits", "dev": "dev_splits_complete", "test": "output_repeated_splits_test"}
# Folders of recordings. Files in them are asked for by name: Common Voice's holds over 1.5 million.
NEVER_LISTED = {"clips", "wavs", "wav48_silence_trimmed", "segmented", "wav", *MELD_FOLDERS.values()}
FINAL_FOLDER = "final_audio"  # DeToxy's notebook leaves each clip in Audio/, and a converted copy here


class Place(NamedTuple):
    folder: str  # how its path ends, in lower case
    file: str
    start: float = math.nan
    end: float = math.nan


def _meld(clip: Any) -> Place:
    split, _, name = clip["id"].partition("_")  # the three folders reuse names
    return Place(MELD_FOLDERS.get(split, split), f"{name}.mp4")


def _mosei(clip: Any) -> Place:
    video = clip["id"].rpartition("_")[0]
    return Place("full/wav_16000", f"{video}.wav", max(float(clip["from"]), 0), float(clip["to"]))


def _social_iq(clip: Any) -> Place:
    start, end = (pd.Timedelta(clip[edge]).total_seconds() + SOCIAL_IQ_SHIFT_SECONDS for edge in ("from", "to"))
    return Place("wav", re.sub(r"\d+$", "", clip["id"]) + ".wav", start, end)


CORPORA: dict[str, Callable[[Any], Place]] = {
    "Common Voice": lambda clip: Place("clips", f"{clip['id']}.mp3"),
    "MELD": _meld,
    "LJ Speech": lambda clip: Place("wavs", f"{clip['id']}.wav"),
    "VCTK": lambda clip: Place("wav48_silence_trimmed", f"{clip['id'].partition('_')[0]}/{clip['id']}.flac"),
    "CMU-MOSI": lambda clip: Place("wav_16000/segmented", f"{clip['id']}.wav"),
    "CMU-MOSEI": _mosei,
    "Social-IQ": _social_iq,
}


@dataclass
class Survey:
    folders: list[Path] = field(default_factory=list)
    loose: dict[str, list[Path]] = field(default_factory=dict)  # .wav files outside the corpora's folders, by name
    archives: list[Path] = field(default_factory=list)


def locate(clips: pd.DataFrame, data: Path, notes: list[str]) -> pd.DataFrame:
    """`audio` (empty where there is none), `start` and `end` for each clip. Unpacked files come before archives."""
    survey = _survey(data)
    found = _unpacked(clips, survey)
    if not survey.archives:
        return found
    places = [CORPORA[clip["source"]](clip) for clip in clips.to_dict("records")]
    wanted = {f"{place.folder}/{place.file}" for place in places}
    for archive in survey.archives:
        missing = found.audio == ""
        if not missing.any():
            break
        taken = archives.take(archive, wanted)
        found.loc[missing] = _unpacked(clips[missing], _survey(taken.folder))
        if taken.problem:
            notes.append(f"{archive.name} cannot be read to its end ({taken.problem}). Download it again.")
    return found


def _unpacked(clips: pd.DataFrame, survey: Survey) -> pd.DataFrame:
    folders, loose = survey.folders, survey.loose
    ending_in: dict[str, list[Path]] = {}
    # MOSEI's own segments have names like DeToxy's and other boundaries, so `Segmented` is no place for cut files.
    cut_folders = [folder for folder in folders if folder.name.lower() in ("clips", "wavs", "wav")]
    rows = []
    for clip in clips.to_dict("records"):
        place = CORPORA[clip["source"]](clip)
        if place.folder not in ending_in:
            ending_in[place.folder] = [each for each in folders if each.as_posix().lower().endswith(f"/{place.folder}")]
        original, cut = _first_existing(ending_in[place.folder], place.file), f"{clip['id']}.wav"
        if original:
            rows.append((original, place.start, place.end))
        elif cut in loose:
            rows.append((_one_of(loose[cut]), math.nan, math.nan))
        else:
            rows.append((_first_existing(cut_folders, cut), math.nan, math.nan))
    return pd.DataFrame(rows, columns=["audio", "start", "end"], index=clips.index)


def _one_of(copies: list[Path]) -> str:
    copies = [copy for copy in copies if copy.parent.name.lower() == FINAL_FOLDER] or copies
    if len({copy.stat().st_size for copy in copies}) > 1:
        raise InputError(f"{copies[0]} and {copies[1]} are different files for one clip. Remove one.")
    return str(copies[0])


def _first_existing(folders: list[Path], file: str) -> str:
    return next((str(folder / file) for folder in folders if (folder / file).is_file()), "")


def _survey(data: Path) -> Survey:
    """Of everything under `data`, links followed."""
    survey, visited = Survey(), set()
    pending = [(data.absolute(), 0)]
    for folder, depth in pending:
        survey.folders.append(folder)
        if folder.name.lower() in NEVER_LISTED or folder.resolve() in visited or not os.access(folder, os.R_OK):
            continue
        visited.add(folder.resolve())
        with os.scandir(folder) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                if entry.is_dir() and depth < SEARCH_DEPTH and not entry.name.startswith("."):
                    pending.append((Path(entry), depth + 1))
                elif entry.name.endswith(".wav") and "segmented" not in (part.lower() for part in folder.parts[-2:]):
                    survey.loose.setdefault(entry.name, []).append(Path(entry))
                elif archives.is_archive(entry.name) and entry.is_file():
                    survey.archives.append(Path(entry))
    return survey
