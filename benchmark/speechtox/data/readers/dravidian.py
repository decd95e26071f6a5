"""The DravidianLangTech 2025 multimodal hate speech task: Telugu, Tamil and Malayalam."""

import os
import re
import zipfile
from pathlib import Path

import pandas as pd

from speechtox.data.card import Card
from speechtox.data.readers.download import downloaded
from speechtox.data.tables import TABLE_SUFFIXES, parse_table, read_table
from speechtox.data.text import MEDIA_SUFFIXES, sentence_key, without_media_suffix
from speechtox.errors import InputError

COLUMNS = {"id": ("filename",), "text": ("transcript",), "label": ("classlabelshort",)}
TRAIN_COLUMNS = [["id"], ["text"], ["label"]]
TEST_COLUMNS = [["id"], ["text"]]
PUBLIC_TRAIN, PUBLIC_SUBMISSION = "data.csv", "cantnlp.zip"
KEY_BLOCK = 10  # consecutive test ids that share a class
TRAIN_ID = r"(?i)^N?H_[A-Z]+_(?P<subject>\d+)_(?P<kind>[A-Z]+)_(?P<gender>[A-Z])_(?P<video>\d+)_\d+"


def read(card: Card, data: Path | None) -> pd.DataFrame:
    files = _files_under(data) if data else []
    train = _release_table(card, files, "train")
    test = _release_table(card, files, "test")
    if train is None:
        if not card.downloads or (data and not any(file.name == PUBLIC_TRAIN for file in files)):
            raise InputError(
                f"{card.options['prefix']}-AT-train.xlsx was not found{f' under {data}' if data else ''}. "
                f"Ask the shared task's organisers for the release, and give its folder with --data."
            )
        train = read_table(_public_file(card, files, PUBLIC_TRAIN), COLUMNS, TRAIN_COLUMNS)
        test = _submitted_transcripts(card, _public_file(card, files, PUBLIC_SUBMISSION)) if test is None else test
    train = _with_id_fields(train[~train.id.str.upper().isin(card.options.get("also_in_test", []))])
    clips = pd.concat([train, *([] if test is None else [_with_keys(card, test)])], ignore_index=True).fillna("")
    recordings = {file.stem.upper(): str(file) for file in _preferred_last(files)}
    return clips.assign(audio=[recordings.get(name.upper(), "") for name in clips.id])


def _files_under(data: Path) -> list[Path]:
    walk = os.walk(data.absolute(), followlinks=True)
    return sorted(Path(folder, name) for folder, _, names in walk for name in names if not name.startswith((".", "~")))


def _preferred_last(files: list[Path]) -> list[Path]:
    media = [file for file in files if file.suffix.lower() in MEDIA_SUFFIXES]
    return sorted(media, key=lambda file: -MEDIA_SUFFIXES.index(file.suffix.lower()))


def _release_table(card: Card, files: list[Path], split: str) -> pd.DataFrame | None:
    stem = f"{card.options['prefix']}-AT-{split}".lower()
    paths = [file for file in files if file.stem.lower() == stem and file.suffix.lower() in TABLE_SUFFIXES]
    tables = [read_table(path, COLUMNS, TRAIN_COLUMNS if split == "train" else TEST_COLUMNS) for path in paths]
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
    return parse_table(content, f"{archive}:{member}", COLUMNS, TEST_COLUMNS).drop(columns="label").sort_values("id")


def _with_id_fields(train: pd.DataFrame) -> pd.DataFrame:
    fields = train.id.str.upper().str.extract(TRAIN_ID).fillna("")
    video = (fields.subject + "_" + fields.kind + "_" + fields.video).where(fields.video != "", "")
    return train.assign(split="train", group=video, subject=fields.subject, gender=fields.gender)


def _with_keys(card: Card, test: pd.DataFrame) -> pd.DataFrame:
    """The test clips with each answer key of the card; where it has none, with the table's own labels, if any."""
    blocks = [(int(number[0]) - 1) // KEY_BLOCK if (number := re.search(r"\d+$", name)) else -1 for name in test.id]
    keys = {
        column: [order[block] if 0 <= block < len(order) else "?" for block in blocks]
        for column, order in card.options.get("test_keys", {}).items()
    }
    return test.assign(split="test", **keys)
