"""A folder of recordings: Hugging Face's audiofolder with its metadata file, or a folder per class."""

from pathlib import Path

import pandas as pd

from speechtox.data.audio.folders import contents_of
from speechtox.data.card import Card
from speechtox.data.labels import SPLITS
from speechtox.data.readers.base import Reader
from speechtox.data.readers.table import clips_of, labelled_table
from speechtox.data.tables.formats import TABLE_SUFFIXES
from speechtox.errors import InputError, some


class FolderReader(Reader):
    """Either layout may sit within folders named train, dev and test."""

    def read(self, card: Card, data: Path | None) -> pd.DataFrame:
        top = Path(card.table)
        contents = contents_of(top)
        tables = [file for file in contents.skipped if file.stem == "metadata" and file.suffix in TABLE_SUFFIXES]
        contents.skipped = [file for file in contents.skipped if file not in tables]
        if contents.note:
            self.notes.append(contents.note)
        if not tables:
            return self._by_class(top, contents.recordings)
        clips = pd.concat([self._described(top, file, card) for file in tables], ignore_index=True)
        listed = set(clips.get("audio", []))
        unlisted = [file for file in contents.recordings if str(file.absolute()) not in listed]
        if unlisted:
            names = some(file.relative_to(top).as_posix() for file in unlisted)
            self.notes.append(f"Skipped {len(unlisted)} recordings that the metadata does not list: {names}.")
        return clips

    def _described(self, top: Path, file: Path, card: Card) -> pd.DataFrame:
        table, place = labelled_table(file, card), file.parent.relative_to(top)
        clips = clips_of(table, file.parent)
        self.notes.append(table.description(file.relative_to(top).as_posix()))
        if "id" not in table.headings:
            clips["id"] = [(place / name).as_posix() for name in clips.id]
        if "split" not in clips:
            clips["split"] = [_split_of(Path(name)) or _split_of(place) for name in clips.id]
        return clips

    def _by_class(self, top: Path, recordings: list[Path]) -> pd.DataFrame:
        rows = []
        for file in recordings:
            name = file.relative_to(top)
            folders = [folder for folder in name.parts[:-1] if folder.lower() not in SPLITS]
            if not folders:
                raise InputError(
                    f"{file} is in no class's folder. Put each recording in a folder named for its class, "
                    "or add a metadata.csv with `file_name` and `label`."
                )
            clip = {"id": name.as_posix(), "audio": str(file.absolute()), "origin": str(file)}
            rows.append(clip | {"label": folders[0], "split": _split_of(name)})
        if not rows:
            raise InputError(f"{top} holds no recordings. Give a table, or a folder with a folder per class.")
        self.notes.append("Each recording's class is the name of its folder.")
        return pd.DataFrame(rows)


def _split_of(name: Path) -> str:
    return next((folder for folder in name.parts if folder.lower() in SPLITS), "")
