"""The DravidianLangTech 2025 multimodal hate speech task: Telugu, Tamil and Malayalam."""

import os
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from speechtox.data.card import Card
from speechtox.data.readers.base import Reader
from speechtox.data.readers.download import downloaded
from speechtox.data.tables.formats import TABLE_SUFFIXES
from speechtox.data.tables.reading import parse_table, read_table
from speechtox.data.text import MEDIA_SUFFIXES, sentence_key, without_media_suffix
from speechtox.errors import InputError

COLUMNS = {"id": ("filename",), "text": ("transcript",), "label": ("classlabelshort", "classlabel label labels class")}
TRAIN_COLUMNS = [["id"], ["text"], ["label"]]
TEST_COLUMNS = [["id"], ["text"]]
PUBLIC_TRAIN, PUBLIC_SUBMISSION = "data.csv", "cantnlp.zip"
TABLE_LABEL = "table_label"
KEY_BLOCK = 10  # consecutive test ids that share a class
TRAIN_ID = r"(?i)^N?H_[A-Z]+_(?P<subject>\d+)_(?P<kind>[A-Z]+)_(?P<gender>[A-Z])_(?P<video>\d+)_\d+"


class Dravidian(Reader):
    """
    Args:
        prefix: Of the release's files: TE, TA or ML.
        test_keys: For each answer column, the class of each block of ten test ids.
        also_in_test: The ids of training rows that are test clips.
    """

    fixed_order = True
    recordings_may_be_damaged = True
    takes_submissions = True

    def __init__(self, prefix: str, test_keys: dict[str, str] | None = None, also_in_test: Sequence[str] = ()) -> None:
        self.prefix, self.test_keys, self.also_in_test = prefix, test_keys or {}, also_in_test

    def read(self, card: Card, data: Path | None) -> pd.DataFrame:
        files = _files_under(data) if data else []
        train, test = (_release_table(self.prefix, files, split) for split in ("train", "test"))
        if train is None:
            if not card.downloads or (data and not any(file.name == PUBLIC_TRAIN for file in files)):
                raise InputError(
                    f"{self.prefix}-AT-train.xlsx was not found{f' under {data}' if data else ''}. "
                    f"Ask the shared task's organisers for the release, and give its folder with --data."
                )
            train = read_table(_public_file(card, files, PUBLIC_TRAIN), COLUMNS, TRAIN_COLUMNS).rows
            if test is None:
                test = _submitted_transcripts(card, _public_file(card, files, PUBLIC_SUBMISSION))
        clips = _with_id_fields(train[~train.id.str.upper().isin(self.also_in_test)])
        if test is not None:
            clips = pd.concat([clips, self._with_keys(test)], ignore_index=True)
        clips = clips.assign(**{column: "" for column in (*self.test_keys, TABLE_LABEL) if column not in clips})
        recordings = {file.stem.upper(): str(file) for file in _preferred_last(files)}
        return clips.fillna("").assign(audio=[recordings.get(name.upper(), "") for name in clips.id])

    def _with_keys(self, test: pd.DataFrame) -> pd.DataFrame:
        """The test clips with each of our answer keys. Labels that the table has itself stay a key of their own."""
        if self.test_keys and "label" in test and (test.label != "").any():
            test = test.assign(**{TABLE_LABEL: test.label})
            self.notes.append("The test table has labels of its own. They are scored as `test`, beside our keys.")
        keys = {column: [_in_block(name, order) for name in test.id] for column, order in self.test_keys.items()}
        return test.assign(split="test", **keys)


def _in_block(name: str, order: str) -> str:
    number = re.search(r"\d+$", name)
    block = (int(number[0]) - 1) // KEY_BLOCK if number else -1
    return order[block] if 0 <= block < len(order) else "?"


def _files_under(data: Path) -> list[Path]:
    walk = os.walk(data.absolute(), followlinks=True)
    return sorted(Path(folder, name) for folder, _, names in walk for name in names if not name.startswith((".", "~")))


def _preferred_last(files: list[Path]) -> list[Path]:
    media = [file for file in files if file.suffix.lower() in MEDIA_SUFFIXES]
    return sorted(media, key=lambda file: -MEDIA_SUFFIXES.index(file.suffix.lower()))


def _release_table(prefix: str, files: list[Path], split: str) -> pd.DataFrame | None:
    stem = f"{prefix}-AT-{split}".lower()
    paths = [file for file in files if file.stem.lower() == stem and file.suffix.lower() in TABLE_SUFFIXES]
    tables = [read_table(path, COLUMNS, TRAIN_COLUMNS if split == "train" else TEST_COLUMNS).rows for path in paths]
    for path, table in zip(paths[1:], tables[1:], strict=True):
        if table.text.map(sentence_key).tolist() != tables[0].text.map(sentence_key).tolist():
            raise InputError(f"{paths[0]} and {path} are different {split} tables. Remove one.")
    return tables[0].assign(id=tables[0].id.map(without_media_suffix)) if tables else None


def _public_file(card: Card, files: list[Path], name: str) -> Path:
    return next((file for file in files if file.name == name), None) or downloaded(card) / name


def _submitted_transcripts(card: Card, archive: Path) -> pd.DataFrame:
    """The test transcripts inside a team's submission. Its labels are predictions, and are left behind."""
    member = f"cantnlp/cantnlp_multimodal_{card.name}.tsv"
    try:
        content = zipfile.ZipFile(archive).read(member)
    except (zipfile.BadZipFile, KeyError):
        raise InputError(f"{archive} does not hold {member}. Download it again.") from None
    table = parse_table(content, f"{archive}:{member}", COLUMNS, TEST_COLUMNS)
    return table.rows.drop(columns="label").sort_values("id")


def _with_id_fields(train: pd.DataFrame) -> pd.DataFrame:
    fields = train.id.str.upper().str.extract(TRAIN_ID).fillna("")
    video = (fields.subject + "_" + fields.kind + "_" + fields.video).where(fields.video != "", "")
    return train.assign(split="train", group=video, subject=fields.subject, gender=fields.gender)
