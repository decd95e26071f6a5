"""MultiHateClip (Wang et al. 2024): short videos from YouTube, in English, and from Bilibili, in Chinese."""

import json
import re
from pathlib import Path

import pandas as pd

from speechtox.data.card import Card
from speechtox.data.readers.base import Reader
from speechtox.data.readers.files import files_under, found_or_downloaded, media_among, published_rows
from speechtox.errors import InputError, some

SPLIT_FILES = {"train": "train.tsv", "dev": "valid.tsv", "test": "test.tsv"}
COLUMNS = {"Video_ID": "id", "Majority_Voting": "label"}


class MultiHateClip(Reader):
    """`folder` is the language's, in the publishers' repository."""

    fixed_order = True
    recordings_may_be_damaged = True
    clips_may_be_empty = True

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def read(self, card: Card, data: Path | None) -> pd.DataFrame:
        files = files_under(data)
        # Both languages name their files alike. Those that were downloaded by hand lie in `data` itself.
        own = [file for file in files if self.folder in file.parts or (data and file.parent == data.absolute())]
        tables = [
            published_rows(found_or_downloaded(card, own, name), list(COLUMNS), sep="\t").assign(split=split)
            for split, name in SPLIT_FILES.items()
        ]
        clips = pd.concat(tables, ignore_index=True).rename(columns=COLUMNS)
        leaked = clips.id.duplicated(keep="last")
        if leaked.any():
            self.notes.append(f"Left out of training, as it is also held out: {some(clips.id[leaked])}.")
        clips = clips[~leaked]
        transcripts = _transcripts(found_or_downloaded(card, own, "text.json"))
        videos = {_video_id(file): str(file) for file in media_among(files)}
        return clips.assign(text=clips.id.map(transcripts), audio=clips.id.map(videos))


def _transcripts(path: Path) -> dict[str, str]:
    """Nothing else is taken: titles are not speech, and the file's `label` is a language model's."""
    try:
        return {video: fields["transcript"] for video, fields in json.loads(path.read_bytes()).items()}
    except OSError, ValueError, KeyError, TypeError, AttributeError:
        raise InputError(f"{path} is not the dataset's file as published. Download it again.") from None


def _video_id(file: Path) -> str:
    """From `<id>.mp4`, or from yt-dlp's `<title> [<id>].mp4`."""
    in_brackets = re.search(r"\[([\w-]+)\]$", file.stem)
    return in_brackets[1] if in_brackets else file.stem
