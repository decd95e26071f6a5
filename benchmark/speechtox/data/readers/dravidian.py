"""The DravidianLangTech 2025 multimodal hate speech task: Telugu, Tamil and Malayalam."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from speechtox.data.card import Card
from speechtox.data.readers.base import Reader
from speechtox.data.readers.files import files_under, found_or_downloaded, media_among
from speechtox.data.tables.formats import TABLE_SUFFIXES
from speechtox.data.tables.reading import parse_table, read_table
from speechtox.data.text import sentence_key, without_media_suffix
from speechtox.errors import InputError

COLUMNS = {"id": ("filename",), "text": ("transcript",), "label": ("classlabelshort", "classlabel label labels class")}
TRAIN_COLUMNS = [["id"], ["text"], ["label"]]
TEST_COLUMNS = [["id"], ["text"]]
PUBLIC_TRAIN, PUBLIC_SUBMISSION = "data.csv", "cantnlp.zip"
TABLE_LABEL = "table_label"
TEST_CLIPS = 50
ID_FIELDS = ("subject", "gender")
TRAIN_ID = r"(?i)^N?H_[A-Z]+_(?P<subject>\d+)_(?P<kind>[A-Z]+)_(?P<gender>[A-Z])_(?P<video>\d+)_\d+"


class Dravidian(Reader):
    """
    Args:
        prefix: Of the release's files: TE, TA or ML.
        test_keys: For each answer column, the classes of the test ids in order: a letter each, or per equal block.
        also_in_test: The ids of training rows that are test clips.
    """

    fixed_order = True
    recordings_may_be_damaged = True
    takes_submissions = True

    def __init__(self, prefix: str, test_keys: dict[str, str] | None = None, also_in_test: Sequence[str] = ()) -> None:
        self.prefix, self.test_keys, self.also_in_test = prefix, test_keys or {}, also_in_test

    def read(self, card: Card, data: Path | None) -> pd.DataFrame:
        files = files_under(data)
        train, test = (_release_table(self.prefix, files, split) for split in ("train", "test"))
        if train is None:
            train, test = self._without_release(card, data, files, test)
        parts = [] if train is None else [_with_id_fields(train[~train.id.str.upper().isin(self.also_in_test)])]
        if test is not None:
            parts.append(self._with_keys(test))
        clips = pd.concat(parts, ignore_index=True)
        clips = clips.assign(
            **{column: "" for column in (*self.test_keys, TABLE_LABEL, *ID_FIELDS) if column not in clips}
        )
        recordings = {file.stem.upper(): str(file) for file in media_among(files)}
        return clips.fillna("").assign(audio=[recordings.get(name.upper(), "") for name in clips.id])

    def _without_release(
        self, card: Card, data: Path | None, files: list[Path], test: pd.DataFrame | None
    ) -> tuple[pd.DataFrame | None, pd.DataFrame]:
        """The transcripts that participants have published: Telugu's training table, and each language's test clips."""
        has_public_train = PUBLIC_TRAIN in card.downloads
        if has_public_train:
            is_wrong_folder = data is not None and not any(file.name == PUBLIC_TRAIN for file in files)
        else:
            is_wrong_folder = (
                any(f"_{self.prefix}_" in file.name.upper() for file in media_among(files)) and test is None
            )
        if is_wrong_folder:
            raise InputError(
                f"{self.prefix}-AT-train.xlsx was not found under {data}. "
                f"Ask the shared task's organisers for the release, and give its folder with --data."
            )
        if test is None:
            test = self._submitted_transcripts(card, files)
        if not has_public_train:
            self.notes.append(f"{self.prefix}-AT-train.xlsx was not found, so the task is its test clips alone.")
            return None, test
        return read_table(found_or_downloaded(card, files, PUBLIC_TRAIN), COLUMNS, TRAIN_COLUMNS).rows, test

    def _submitted_transcripts(self, card: Card, files: list[Path]) -> pd.DataFrame:
        """From a team's submission, zipped or not. Its labels are predictions, and are left behind."""
        unpacked = [read_table(file, COLUMNS, TEST_COLUMNS).rows for file in files if file.match("cantnlp*.tsv")]
        rows = next((each for each in unpacked if each.id.str.startswith(self.prefix).all()), None)
        if rows is None:
            archive = found_or_downloaded(card, files, PUBLIC_SUBMISSION)
            member = f"cantnlp/cantnlp_multimodal_{card.name}.tsv"
            try:
                content = zipfile.ZipFile(archive).read(member)
            except zipfile.BadZipFile, KeyError:
                raise InputError(f"{archive} does not hold {member}. Download it again.") from None
            rows = parse_table(content, f"{archive}:{member}", COLUMNS, TEST_COLUMNS).rows
        return rows.drop(columns="label").sort_values("id")

    def _with_keys(self, test: pd.DataFrame) -> pd.DataFrame:
        """The test clips with each of our answer keys. Labels that the table has itself stay a key of their own."""
        if self.test_keys and "label" in test and (test.label != "").any():
            test = test.assign(**{TABLE_LABEL: test.label})
            self.notes.append("The test table has labels of its own. They are scored as `test`, beside our keys.")
        keys = {column: [_in_block(name, order) for name in test.id] for column, order in self.test_keys.items()}
        return test.assign(split="test", **keys)


def _in_block(name: str, order: str) -> str:
    number = re.search(r"\d+$", name)
    block = (int(number[0]) - 1) * len(order) // TEST_CLIPS if number else -1
    return order[block] if 0 <= block < len(order) else "?"


def _release_table(prefix: str, files: list[Path], split: str) -> pd.DataFrame | None:
    stem = f"{prefix}-AT-{split}".lower()
    paths = [file for file in files if file.stem.lower() == stem and file.suffix.lower() in TABLE_SUFFIXES]
    tables = [read_table(path, COLUMNS, TRAIN_COLUMNS if split == "train" else TEST_COLUMNS).rows for path in paths]
    for path, table in zip(paths[1:], tables[1:], strict=True):
        if table.text.map(sentence_key).tolist() != tables[0].text.map(sentence_key).tolist():
            raise InputError(f"{paths[0]} and {path} are different {split} tables. Remove one.")
    return tables[0].assign(id=tables[0].id.map(without_media_suffix)) if tables else None


def _with_id_fields(train: pd.DataFrame) -> pd.DataFrame:
    fields = train.id.str.upper().str.extract(TRAIN_ID).fillna("")
    video = (fields.subject + "_" + fields.kind + "_" + fields.video).where(fields.video != "", "")
    return train.assign(split="train", group=video, subject=fields.subject, gender=fields.gender)
