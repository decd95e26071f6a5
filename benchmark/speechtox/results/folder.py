"""A task's results folder. The records in it are the source of every table, plot and dashboard."""

import zlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from speechtox.data.task import Task
from speechtox.data.transfer import Target
from speechtox.errors import InputError, some
from speechtox.results.records import RECORD_FORMAT, Outcome, Record, TargetRecord, TaskRecord
from speechtox.runtime.console import say
from speechtox.runtime.files import read_json_gz, write_json_gz
from speechtox.runtime.locks import locked

TASK_FILE = "task.json.gz"
TABLES = ("table.csv", "details.csv", "cost.csv")
TEXT_COLUMNS = ["system", "profile", "audio", "evaluation", "metric", "status", "note"]
UNREADABLE = (OSError, EOFError, ValueError, KeyError, TypeError, zlib.error)


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.records_folder, self.superseded = folder / "records", folder / "superseded"
        self.task_file = self.records_folder / TASK_FILE
        # Apart from the records, which can then be shared: transcripts and paths for the report's error browser.
        self.private_file = folder / "clips.json.gz"

    def lock(self, name: str, wait: bool = True) -> AbstractContextManager[None]:
        (self.folder / "locks").mkdir(parents=True, exist_ok=True)
        return locked(self.folder / "locks" / name, f"{name} in {self.folder}", wait)

    def require_ours(self, inputs: list[Path]) -> None:
        """Before anything is written. `inputs` are the files that the task was read from."""
        remedy = "Give another --out."
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file, and the results would go there. {remedy}")
        for file in inputs:
            if file.name in TABLES and file.resolve().parent == self.folder.resolve():
                raise InputError(f"{file} is the task's own table, and the results would replace it. {remedy}")
        present = sorted(path.name for path in self.folder.glob("[!.]*"))
        if present and not (self.task_file.exists() or (self.folder / "locks").is_dir()):
            raise InputError(f"{self.folder} holds files that speechtox did not write ({some(present, 5)}). {remedy}")

    def open_task(self, task: Task, targets: Sequence[Target] = ()) -> None:
        """Make this data the current one. Records of other data are set aside, and return with it."""
        now = TaskRecord.of(task)
        source = task.card.own_source
        with self.lock("task"):
            before = self.task() if self.task_file.exists() else now
            if before.data != now.data:
                self._require_same_task(before, now, source)
                self._set_aside_data(before.data)
            earlier = self.superseded / f"data-{now.data}"
            if earlier.exists() and not self.records_folder.exists():
                earlier.rename(self.records_folder)
                say(f"Earlier results on this data are back from {earlier}.")
            now.transfer = self.task().transfer if self.task_file.exists() else {}
            now.transfer |= {target.name: TargetRecord.of(target) for target in targets}
            write_json_gz(self.task_file, now.model_dump())
            shown = self._private().get("targets", {}) | {each.fingerprint: _shown(each.clips) for each in targets}
            current = {each.data: shown[each.data] for each in now.transfer.values() if each.data in shown}
            private = {"data": now.data, "source": str(source or ""), "clips": _shown(task.clips), "targets": current}
            write_json_gz(self.private_file, private)

    def _require_same_task(self, before: TaskRecord, now: TaskRecord, source: Path | None) -> None:
        """Edited data replaces the old. Another table of the same name, or a forgotten folder, is a mistake."""
        earlier = self._private().get("source")
        if earlier is not None and earlier != str(source or "") and Path(earlier).exists():  # a built-in task's is ""
            raise InputError(
                f"{self.folder} holds the results of {earlier or before.title}, another task of the same name. "
                "Give another --out, or a card with a `name` of its own."
            )
        if any(before.recorded) and not any(now.recorded) and set(before.ids) == set(now.ids):
            raise InputError(
                f"The results in {self.folder} had {sum(before.recorded)} recordings, and now none is found. "
                "Give --data as before; or, to go on without recordings, another --out."
            )

    def _set_aside_data(self, fingerprint: str) -> None:
        aside = self.superseded / f"data-{fingerprint}"
        aside.mkdir(parents=True, exist_ok=True)
        # The task's file goes last: should we be killed, the next bench then finishes the move.
        for path in sorted(self.records_folder.iterdir(), key=lambda path: path == self.task_file):
            path.replace(aside / path.name)
        self.records_folder.rmdir()
        say(f"The data has changed, so the earlier results move to {aside}. They return if it changes back.")

    def require_data(self, fingerprint: str) -> None:
        if self.task().data != fingerprint:
            raise InputError(f"Another bench put other data in {self.folder} meanwhile. Run this one again.")

    def task(self) -> TaskRecord:
        return _read(self.task_file, TaskRecord)

    def _private(self) -> dict[str, Any]:
        try:
            return dict(read_json_gz(self.private_file))
        except FileNotFoundError:
            return {}
        except UNREADABLE:
            say(f"{self.private_file} is damaged, so the report has no transcripts. The next bench writes it again.")
            return {}

    def clips(self) -> dict[str, pd.DataFrame]:
        """Transcripts and paths of the task and its targets, by fingerprint; none if it was shared without them."""
        stored = self._private()
        tables = stored.get("targets", {}) | ({stored["data"]: stored["clips"]} if stored else {})
        return {fingerprint: pd.DataFrame(columns) for fingerprint, columns in tables.items()}

    def records(self) -> list[Record]:
        data = self.task().data
        records = (_read(path, Record) for path in sorted(self.records_folder.glob("*.seed*.json.gz")))
        return [record for record in records if record.data == data]

    def row(self, planned: Record) -> list[Record]:
        """The stored seeds of its row, whatever their setup."""
        return [_read(path, Record) for path in sorted(self.records_folder.glob(f"{planned.row}.seed*.json.gz"))]

    def find(self, planned: Record) -> Record | None:
        """The record of that run, if one was made with the same setup."""
        path = self._path(self.records_folder, planned)
        record = _read(path, Record) if path.exists() else None
        return record if record and record.setup == planned.setup else None

    def write(self, record: Record) -> None:
        """The row's records from another setup are set aside, so that seeds of different systems never mix."""
        with self.lock("task"):
            self.require_data(record.data)
            for other in self.row(record):
                if other.setup != record.setup:
                    self._set_aside(other)
            write_json_gz(self._path(self.records_folder, record), record.model_dump())

    def _set_aside(self, record: Record) -> None:
        path, aside = self._path(self.records_folder, record), self.superseded / f"setup-{record.setup}"
        if record.outcome is not Outcome.RAN:
            path.unlink()
            return
        aside.mkdir(parents=True, exist_ok=True)
        path.replace(aside / path.name)
        say(f"  The earlier run of {record.system} (seed {record.seed}) moves to {aside}.")

    def forget(self, records: list[Record]) -> Path:
        """Take them out of the tables. Returns the folder that they move to, from which no bench brings them back."""
        aside = self.superseded / f"forgotten-{datetime.now(UTC):%Y%m%d-%H%M%S}"
        with self.lock("task"):
            aside.mkdir(parents=True, exist_ok=True)
            for record in records:
                self._path(self.records_folder, record).replace(self._path(aside, record))
        return aside

    def restore(self, planned: Record) -> None:
        """Bring back the run's record if it was set aside, as when a recipe is changed and then changed back."""
        path = self._path(self.superseded / f"setup-{planned.setup}", planned)
        if path.exists():
            if not self.find(planned):
                self.write(_read(path, Record))
            path.unlink()

    @staticmethod
    def _path(folder: Path, record: Record) -> Path:
        return folder / f"{record.name}.json.gz"

    def read_table(self) -> pd.DataFrame:
        blank = {column: [""] for column in ("value", "low", "high", "n")}
        types = dict.fromkeys(TEXT_COLUMNS, str) | {"n": "Int64"}
        return pd.read_csv(self.folder / "table.csv", dtype=types, keep_default_na=False, na_values=blank)


def _shown(clips: pd.DataFrame) -> dict[Any, Any]:
    return clips[["text", "audio", "start", "end", "recording"]].to_dict("list")


def _read[Stored: BaseModel](path: Path, model: type[Stored]) -> Stored:
    try:
        content = read_json_gz(path)
        if content["format"] > RECORD_FORMAT:
            raise InputError(f"{path} has format {content['format']}, from a later speechtox. Upgrade to open it.")
        return model.model_validate(content)
    except UNREADABLE:
        raise InputError(f"{path} is missing or damaged. Restore it, or delete it and run the bench again.") from None
