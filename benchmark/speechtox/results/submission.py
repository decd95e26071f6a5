"""Reading anyone's file of predictions."""

import re
import zipfile
from collections import Counter
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from speechtox.data.labels import canonical
from speechtox.data.tables.formats import TABLE_SUFFIXES, check_size
from speechtox.data.tables.reading import Table, heading_key, parse_table
from speechtox.data.tables.writing import undefused
from speechtox.data.task import BINARY_CLASSES, Task
from speechtox.data.text import without_media_suffix
from speechtox.errors import InputError, printable, report_together, some
from speechtox.runtime.console import say

PREDICTED = "prediction predictions predicted predictedlabel predictedclass pred preds predlabel labelpred ypred yhat"
COLUMNS = {
    "id": ("id", "filename file clipid audio path name"),
    "label": (PREDICTED, "label", "labels class classlabelshort"),
    "start": ("start",),  # of a segment, in what `predict` writes
    "note": ("note",),  # likewise: why a clip has no label
}


class Ids:
    """Finds a clip by its id, or by a name that differs in case, in its suffix or by folders in front."""

    def __init__(self, task: Task) -> None:
        self.exact = {name: row for row, name in enumerate(task.clips.id)}
        self.loose: dict[str, int | None] = {}
        for name, row in self.exact.items():
            key = self._key(name)
            self.loose[key] = None if key in self.loose else row  # None: it could be either of two clips

    @staticmethod
    def _key(name: str) -> str:
        return without_media_suffix(printable(undefused(name)).replace("\\", "/")).casefold()

    def row(self, name: str) -> int | None:
        if name in self.exact:
            return self.exact[name]
        parts = self._key(name).split("/")
        endings = ("/".join(parts[first:]) for first in range(len(parts)))
        return next((self.loose[ending] for ending in endings if ending in self.loose), None)


def read_predictions(task: Task, file: Path) -> np.ndarray:
    """A class index per clip of the task, or -1."""
    ids = Ids(task)
    name, table = _the_table(task, file, ids)
    labels = _as_classes(_with_unjudged(table.rows, task), task)
    predicted, seen, problems = np.full(len(task.clips), -1), set(), []
    rows = _whole_clips(table.rows.assign(label=labels), task)
    for clip_id, label, origin in zip(rows.id, rows.label, rows.origin, strict=True):
        found = ids.row(clip_id)
        if found is None:
            problems.append(f"{origin}: the id {clip_id!r} is unknown to {task.card.name}. Correct or remove it.")
        elif found in seen:
            problems.append(f"{origin}: the id {clip_id!r} is repeated. Keep one row.")
        elif label not in task.classes:
            problems.append(f"{origin}: the label {label!r} is unknown. Use one of: {some(task.classes)}.")
        else:
            predicted[found] = task.classes.index(label)
        seen.add(found)
    report_together(problems)
    _require_one_reading(name, table, task, is_perfect=(predicted == task.clips.target)[predicted >= 0].all())
    say(table.description(PurePosixPath(name).name))
    return predicted


def _with_unjudged(rows: pd.DataFrame, task: Task) -> pd.Series:
    """The labels. `predict` gives none where it finds no speech, and nothing was then flagged."""
    if "note" not in rows or task.harmless is None:
        return rows.label
    unjudged = (rows.label == "") & (rows.note != "")
    if unjudged.any():
        say(f"{unjudged.sum()} rows have a note in place of a label, and count as {task.harmless!r}.")
    return rows.label.mask(unjudged, task.harmless)


def _as_classes(cells: pd.Series, task: Task) -> pd.Series:
    """In the classes' spelling. With a harmless class and one other, 0 and 1 mean those two."""
    labels = canonical(cells.map(undefused), task.classes)
    if len(task.classes) == 2 and task.harmless and not set(BINARY_CLASSES) & set(task.classes):  # as toxic-bert says
        labels = labels.replace(dict(zip(BINARY_CLASSES, sorted(task.classes, key=task.harmless.__ne__), strict=True)))
    digits = canonical(labels, ["0", "1"])
    if (
        len(task.classes) == 2
        and task.harmless
        and digits.isin(["0", "1"]).all()
        and not labels.isin(task.classes).any()
    ):
        harmful = next(name for name in task.classes if name != task.harmless)
        return digits.map({"0": task.harmless, "1": harmful})
    return labels


def _require_one_reading(name: str, table: Table, task: Task, is_perfect: bool) -> None:
    """A column called `label` may well be the answer key, with the predictions beside it under some other name."""
    chosen = table.headings["label"]
    if heading_key(chosen) in PREDICTED.split():
        return
    probabilities = {heading_key(prefix + each) for each in task.classes for prefix in ("", "p_")}
    for heading, values in table.unused.items():
        if not values or heading_key(heading) in {*probabilities, "end", "evidence", "transcript"}:
            continue
        cells = pd.Series(sorted(values))
        holds_classes = _as_classes(cells, task).isin(task.classes).all()
        holds_scores = pd.to_numeric(cells, errors="coerce").notna().all()
        if holds_classes or (holds_scores and is_perfect):
            raise InputError(
                f"{name}: `{chosen}` and `{heading}` could each hold the predictions. "
                "Call the column with the predicted classes `prediction`."
            )


def _whole_clips(rows: pd.DataFrame, task: Task) -> pd.DataFrame:
    """`predict` gives a long recording a row per segment. The clip gets their commonest harmful label, if any."""
    if "start" not in rows or not rows.id.duplicated().any() or rows.duplicated(["id", "start"]).any():
        return rows

    def verdict(labels: pd.Series) -> str:
        harmful = [label for label in labels if label != task.harmless]
        return Counter(harmful or labels).most_common(1)[0][0]

    say("A recording with a row for each segment gets its segments' commonest harmful label, if there is one.")
    return rows.assign(label=rows.groupby("id").label.transform(verdict)).drop_duplicates("id")


def _the_table(task: Task, file: Path, ids: Ids) -> tuple[str, Table]:
    tables, errors = {}, []
    for name, content in _files(file).items():
        try:
            tables[name] = parse_table(_with_header(content, ids), name, COLUMNS, [["id"], ["label"]])
        except InputError as error:
            errors.append(error)
    if len(tables) > 1:  # a submission holds a file per language
        tables = {name: each for name, each in tables.items() if any(ids.row(id_) is not None for id_ in each.rows.id)}
    if len(tables) > 1:
        raise InputError(f"{file} holds several runs for this task: {some(tables)}. Unpack it and score one.")
    if tables:
        return next(iter(tables.items()))
    raise errors[0] if errors else InputError(f"{file} holds no table with ids of {task.card.name}. Check the task.")


def require_readable(file: Path) -> None:
    if not file.is_file():
        raise InputError(f"{file} is not a file. Check the path.")
    check_size(str(file), file.stat().st_size)


def _files(file: Path) -> dict[str, bytes]:
    if file.suffix.lower() != ".zip":
        return {str(file): file.read_bytes()}
    try:
        with zipfile.ZipFile(file) as archive:
            paths = {member: PurePosixPath(member.filename) for member in archive.infolist()}
            members = [m for m, path in paths.items() if path.suffix.lower() in TABLE_SUFFIXES and path.name[0] != "."]
            check_size(str(file), sum(member.file_size for member in members))
            return {f"{file}:{member.filename}": archive.read(member) for member in members}
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise InputError(f"{file} cannot be unpacked ({error}). Zip the predictions again.") from None


def _with_header(content: bytes, ids: Ids) -> bytes:
    """Shared tasks often ask for bare `id<TAB>label` lines."""
    first = re.match(r"([^\t,;\r\n]+)([\t,;])([^\t,;\r\n]+)[\r\n]", content[:1000].decode("utf-8-sig", "replace"))
    if not first:
        return content
    left, separator, right = first.groups()
    id_is_left, id_is_right = (ids.row(cell.strip()) is not None for cell in (left, right))
    if id_is_left == id_is_right:
        return content
    header = f"id{separator}label\n" if id_is_left else f"label{separator}id\n"
    return header.encode() + content.removeprefix(b"\xef\xbb\xbf")
