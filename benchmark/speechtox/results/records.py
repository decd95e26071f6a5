"""A task's results folder. The records in it are the source of every table, plot and dashboard."""

import re
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from speechtox.data.audit import audit
from speechtox.data.task import Task
from speechtox.errors import InputError
from speechtox.runtime.files import digest, read_json_gz, write_json_gz

RECORD_FORMAT = 1
OK = "ok"
NO_HELD_OUT_AUDIO = "no recordings for these clips"
TASK_FILE = "task.json.gz"
TEXT_COLUMNS = ["system", "profile", "audio", "evaluation", "metric", "status"]


@dataclass
class Record:
    """One system's run with one seed. docs/results.md describes the format."""

    format: int
    system: str
    profile: str
    audio: str
    seed: int
    status: str
    setup: str  # a digest of recipe, checkpoints, data and code: a run with the same one is not repeated
    data: str  # the task's fingerprint
    description: str
    control: bool
    outside_labels: bool
    compare_with: str | None
    recipe: dict[str, Any]
    revisions: dict[str, str]
    code_version: str
    provenance: dict[str, Any] = field(default_factory=dict)
    protocols: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # a result per fit
    not_run: dict[str, str] = field(default_factory=dict)  # protocol: why it could not run

    @property
    def row(self) -> str:
        """A file name that all its seeds share."""
        system = re.sub(r"[^a-z0-9-]+", "_", self.system)[:80]
        return f"{system}{'' if system == self.system else '_' + digest(self.system)[:8]}.{self.profile}.{self.audio}"

    @property
    def name(self) -> str:
        return f"{self.row}.seed{self.seed}"

    @property
    def fits(self) -> list[dict[str, Any]]:
        return [fit for fits in self.protocols.values() for fit in fits]

    @property
    def cost(self) -> dict[str, float]:
        return next((fit["cost"] for fit in self.fits if "cost" in fit), {})


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.records_folder, self.superseded = folder / "records", folder / "superseded"

    def lock(self, name: str) -> FileLock:
        (self.folder / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / "locks" / name)

    def open_task(self, task: Task) -> None:
        """Make this data the current one. Records of other data are set aside, and return with it."""
        with self.lock("task"):
            if (self.records_folder / TASK_FILE).exists() and (before := self.task()["data"]) != task.fingerprint:
                self.superseded.mkdir(exist_ok=True)
                self.records_folder.rename(self.superseded / f"data-{before}")
            if not self.records_folder.exists() and (earlier := self.superseded / f"data-{task.fingerprint}").exists():
                earlier.rename(self.records_folder)
            write_json_gz(self.records_folder / TASK_FILE, _answer_keys(task))
            # Apart from the records, which can then be shared: transcripts and paths for the report's error browser.
            shown = task.clips[["text", "audio", "start", "end", "recording"]].to_dict("list")
            write_json_gz(self.folder / "clips.json.gz", {"data": task.fingerprint, "clips": shown})

    def task(self) -> dict[str, Any]:
        return _read(self.records_folder / TASK_FILE)

    def clips(self) -> pd.DataFrame | None:
        """Transcripts and paths, unless the folder was shared without them."""
        path = self.folder / "clips.json.gz"
        stored = read_json_gz(path) if path.exists() else {}
        return pd.DataFrame(stored["clips"]) if stored.get("data") == self.task()["data"] else None

    def records(self) -> list[Record]:
        data = self.task()["data"]
        records = (Record(**_read(path)) for path in sorted(self.records_folder.glob("*.seed*.json.gz")))
        return [record for record in records if record.data == data]

    def find(self, planned: Record) -> Record | None:
        """The record of that run, if one was made with the same setup."""
        path = self.records_folder / f"{planned.name}.json.gz"
        record = Record(**_read(path)) if path.exists() else None
        return record if record and record.setup == planned.setup else None

    def write(self, record: Record) -> None:
        """The row's records from another setup are set aside, so that seeds of different recipes never mix."""
        with self.lock("task"):
            for path in self.records_folder.glob(f"{record.row}.seed*.json.gz"):
                if (setup := _read(path)["setup"]) != record.setup:
                    (self.superseded / f"setup-{setup}").mkdir(parents=True, exist_ok=True)
                    path.replace(self.superseded / f"setup-{setup}" / path.name)
            write_json_gz(self.records_folder / f"{record.name}.json.gz", asdict(record))

    def restore(self, planned: Record) -> None:
        """Bring back the run's record if it was set aside, as when a recipe is changed and then changed back."""
        if (path := self.superseded / f"setup-{planned.setup}" / f"{planned.name}.json.gz").exists():
            if not self.find(planned):
                self.write(Record(**_read(path)))
            path.unlink()

    def read_table(self) -> pd.DataFrame:
        blank = {column: [""] for column in ("value", "low", "high", "n")}
        types = dict.fromkeys(TEXT_COLUMNS, str) | {"n": "Int64"}
        return pd.read_csv(self.folder / "table.csv", dtype=types, keep_default_na=False, na_values=blank)


def _read(path: Path) -> dict[str, Any]:
    try:
        content = read_json_gz(path)
    except (OSError, EOFError, ValueError, zlib.error):
        raise InputError(
            f"{path} is missing or damaged. Restore it, or delete it and run the benchmark again."
        ) from None
    if content["format"] > RECORD_FORMAT:
        raise InputError(f"{path} has format {content['format']}, from a later speechtox. Upgrade to open it.")
    return content


def _answer_keys(task: Task) -> dict[str, Any]:
    """All that scoring needs, and no transcript or path."""
    card, clips, evaluations = task.card, task.clips, {}
    for name, evaluation in task.evaluations.items():
        rows, targets = task.members(evaluation)
        evaluations[name] = asdict(evaluation) | {"rows": rows.tolist(), "targets": targets.tolist()}
    return {
        "format": RECORD_FORMAT,
        "data": task.fingerprint,
        "name": card.name,
        "title": card.title or card.name,
        "classes": task.classes,
        "harmless": task.harmless,
        "ids": clips.id.tolist(),
        "clusters": clips.cluster.tolist(),
        "recorded": (clips.recording != "").astype(int).tolist(),
        "breakdowns": {column: clips[column].tolist() for column in card.breakdowns if column in clips},
        "harm_within": {column: clips[column].tolist() for column in card.harm_within if column in clips},
        "evaluations": evaluations,
        "submission_ids": clips.id[clips.split == "test"].tolist() if card.reader == "dravidian" else [],
        "transcribed_by": task.transcribed_by,
        "audit": audit(task),
        "published": card.published,
        "notes": card.notes,
    }
