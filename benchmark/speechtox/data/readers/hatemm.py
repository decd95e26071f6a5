"""HateMM (Das et al. 2023): whole videos, in the split of Jian-Lang/MoRE."""

from pathlib import Path

import pandas as pd

from speechtox.data.card import Card
from speechtox.data.readers.base import Reader
from speechtox.data.readers.files import files_under, found_or_downloaded, media_among, published_rows
from speechtox.data.tables.formats import TABLE_SUFFIXES
from speechtox.data.tables.reading import read_table
from speechtox.data.text import without_media_suffix
from speechtox.errors import InputError, some

SPLIT_FILES = {"train": "train.csv", "dev": "valid.csv", "test": "test.csv"}
TRANSCRIPT_COLUMNS = {
    "id": ("video videofilename videoid", "id filename file"),
    "text": ("transcript", "text transcription"),
}


class HateMM(Reader):
    fixed_order = True
    recordings_may_be_damaged = True
    clips_may_be_empty = True

    def read(self, card: Card, data: Path | None) -> pd.DataFrame:
        files = files_under(data)
        videos = {file.stem: str(file) for file in media_among(files) if "hate_video_" in file.stem}
        tables = [f for f in files if f.name.lower().startswith("transcript") and f.suffix.lower() in TABLE_SUFFIXES]
        if not (videos or tables):
            raise InputError(f"HateMM has no public transcripts, and no video was found. To run it, {card.audio_help}.")
        if len(tables) > 1:
            raise InputError(f"{data} holds several tables of transcripts: {some(map(str, tables))}. Keep one.")
        lists = [
            published_rows(found_or_downloaded(card, files, name), ["id"], names=["id"]).assign(split=split)
            for split, name in SPLIT_FILES.items()
        ]
        clips = pd.concat(lists, ignore_index=True)
        harmless, harmful = card.classes
        clips["label"] = [harmless if name.startswith("non_") else harmful for name in clips.id]
        clips["text"] = clips.id.map(self._transcripts(tables[0], clips.id)) if tables else ""
        return clips.assign(audio=clips.id.map(videos))

    def _transcripts(self, path: Path, known: pd.Series) -> pd.Series:
        """By video. One may have many rows, such as timed chunks, which are joined in the table's order."""
        rows = read_table(path, TRANSCRIPT_COLUMNS, [["id"], ["text"]]).rows
        videos = rows.id.map(lambda name: without_media_suffix(name).replace("\\", "/").rpartition("/")[2].lower())
        if not videos.isin(known).any():
            raise InputError(f"{rows.origin.iloc[0]}: {rows.id.iloc[0]!r} is no video. Write as in hate_video_1.")
        self.notes.append(f"The transcripts of {known.isin(videos).sum()} videos are from {path.name}.")
        return rows.text.groupby(videos).agg(" ".join)
