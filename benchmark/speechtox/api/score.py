"""Scoring anyone's predictions, and ranking them among ours."""

import re
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from speechtox.data.checks import canonical
from speechtox.data.tables import TABLE_SUFFIXES, check_size, parse_table
from speechtox.data.task import Task, load_task
from speechtox.data.text import without_media_suffix
from speechtox.errors import InputError, report_together, some
from speechtox.report.sections import Section, figure
from speechtox.results import metrics
from speechtox.results.comparison import COLUMNS, PUBLISHED
from speechtox.results.records import OK, Results
from speechtox.results.statistics import Bootstrap, interval

PREDICTION_COLUMNS = {
    "id": ("id", "filename", "file", "clipid", "audio", "path", "name"),
    "label": ("prediction", "predicted", "predictedlabel", "pred", "label", "labels", "class", "classlabelshort"),
}
YOURS = "your predictions"


def score(task: str | Path, file: str | Path, data: str | Path | None = None) -> dict[str, dict[str, float]]:
    """{evaluation: {metric: value}} for each evaluation whose clips the file covers."""
    return as_mapping(scored(load_task(task, data, read_audio=False), Path(file)))


def as_mapping(figures: pd.DataFrame) -> dict[str, dict[str, float]]:
    by_evaluation = figures.groupby("evaluation", sort=False)
    return {str(name): dict(zip(rows.metric, rows.value, strict=True)) for name, rows in by_evaluation}


def scored(task: Task, file: Path) -> pd.DataFrame:
    """The file's figures, in the columns of table.csv."""
    predicted = _predictions(task, file)
    members = {name: task.members(evaluation) for name, evaluation in task.evaluations.items()}
    # A file cannot show how it was cross-validated, so folds count only where the task has no held-out split.
    official = {name: pair for name, pair in members.items() if task.evaluations[name].protocol == "official"}
    members = official or members
    covered = {name: pair for name, pair in members.items() if (predicted[pair[0]] >= 0).all()}
    left_over = np.setdiff1d(
        np.flatnonzero(predicted >= 0), np.concatenate([[], *(rows for rows, _ in covered.values())])
    )
    if len(left_over):
        nearest = max(members, key=lambda name: (np.isin(left_over, members[name][0]).sum(), len(members[name][0])))
        rows = members[nearest][0]
        if not np.isin(left_over, rows).any():
            ids = some(task.clips.id.iloc[left_over.astype(int)])
            raise InputError(f"{file}: no evaluation with an answer key has these ids: {ids}. Remove them.")
        missing = task.clips.id.iloc[rows[predicted[rows] < 0]]
        raise InputError(f"{file}: {len(missing)} ids of {nearest} are missing: {some(missing)}. Add a row for each.")
    figures = []
    for name, (rows, targets) in covered.items():
        counts = Bootstrap(task.clips.cluster.to_numpy()[rows]).confusions(targets, predicted[rows], len(task.classes))
        harmless = task.classes.index(task.harmless) if task.harmless else None
        for metric, draws in metrics.of_evaluation(task.evaluations[name].metric, counts, harmless).items():
            figures.append((YOURS, "", "", name, metric, *interval(draws), len(rows), OK))
    return pd.DataFrame(figures, columns=COLUMNS)


def _id_key(name: str) -> str:
    # The apostrophe is what `predict` puts before an id that a spreadsheet would take for a formula.
    return without_media_suffix(name.replace("\\", "/").removeprefix("'")).casefold()


def _predictions(task: Task, file: Path) -> np.ndarray:
    """A class index per clip of the task, or -1."""
    row_of = {name: row for row, name in enumerate(task.clips.id)}
    loose: dict[str, int | None] = {}
    for name, row in row_of.items():
        loose[_id_key(name)] = None if _id_key(name) in loose else row  # None: it could be either of two clips

    def find(name: str) -> int | None:
        return row_of.get(name, loose.get(_id_key(name), loose.get(PurePosixPath(_id_key(name)).name)))

    tables, errors = {}, []
    for name, content in _files(file).items():
        try:
            tables[name] = parse_table(_with_header(content, find), name, PREDICTION_COLUMNS, [["id"], ["label"]])
        except InputError as error:
            errors.append(error)
    if len(tables) > 1:  # a submission holds a file per language
        tables = {name: table for name, table in tables.items() if any(find(each) is not None for each in table.id)}
    if len(tables) > 1:
        raise InputError(f"{file} holds several runs for this task: {some(tables)}. Unpack it and score one.")
    if not tables:
        raise (
            errors[0] if errors else InputError(f"{file} holds no table with ids of {task.card.name}. Check the task.")
        )
    (table,) = tables.values()
    labels = canonical(table.label, task.classes)
    if (
        len(task.classes) == 2
        and task.harmless == task.classes[0]
        and canonical(labels, ["0", "1"]).isin(["0", "1"]).all()
    ):
        labels = canonical(labels, ["0", "1"]).replace(dict(zip("01", task.classes, strict=True)))
    predicted, seen, problems = np.full(len(task.clips), -1), set(), []
    for name, label, origin in zip(table.id, labels, table.origin, strict=True):
        if (found := find(name)) is None:
            problems.append(f"{origin}: the id {name!r} is unknown to {task.card.name}. Correct or remove it.")
        elif found in seen:
            problems.append(f"{origin}: the id {name!r} is repeated. Keep one row.")
        elif label not in task.classes:
            problems.append(f"{origin}: the label {label!r} is unknown. Use one of: {some(task.classes)}.")
        else:
            predicted[found] = task.classes.index(label)
        seen.add(found)
    report_together(problems)
    return predicted


def _files(file: Path) -> dict[str, bytes]:
    if not file.is_file():
        raise InputError(f"{file} is not a file. Check the path.")
    check_size(str(file), file.stat().st_size)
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


def _with_header(content: bytes, find: Callable[[str], int | None]) -> bytes:
    """Shared tasks often ask for bare `id<TAB>label` lines."""
    first = re.match(r"([^\t,;\r\n]+)([\t,;])([^\t,;\r\n]+)[\r\n]", content[:1000].decode("utf-8-sig", "replace"))
    if not first or (id_first := find(first[1].strip()) is not None) == (find(first[3].strip()) is not None):
        return content
    return (
        first[2].join(["id", "label"][:: 1 if id_first else -1]).encode()
        + b"\n"
        + content.removeprefix(b"\xef\xbb\xbf")
    )


def rankings(task: Task, figures: pd.DataFrame, out: Path) -> list[Section]:
    """For each evaluation, the file among the published figures and our runs in `out`, or else in `out/reference`."""
    rows = [
        (row["system"], PUBLISHED, "", row["evaluation"], "macro_f1", row["macro_f1"]) for row in task.card.published
    ]
    others = pd.DataFrame(rows, columns=COLUMNS[:6])
    for results in (Results(out / task.card.name), Results(out / "reference" / task.card.name)):
        if (results.folder / "table.csv").exists() and results.task()["ids"] == task.clips.id.tolist():
            table = results.read_table()
            others = pd.concat([others, table[(table.status == OK) & (table.profile != PUBLISHED)]])
            break
    sections = []
    for name, yours in figures.groupby("evaluation", sort=False):
        evaluation = task.evaluations[str(name)]
        everyone = pd.concat([yours, others[others.evaluation == name]])
        everyone = everyone[everyone.metric == evaluation.metric].astype({"value": float, "low": float})
        ranks = everyone.value.round(4).rank(method="min", ascending=evaluation.metric == "false_positive_rate")
        everyone = everyone.assign(place=ranks.astype(int).to_numpy()).sort_values("place", kind="stable")
        lines = [[str(row.place), row.system, row.profile, row.audio, figure(row)] for row in everyone.itertuples()]
        notes = [f"Yours: {', '.join(f'{row.metric} {row.value:.4f}' for row in yours.itertuples())}.", evaluation.note]
        sections.append(Section(str(name), ["rank", *COLUMNS[:3], evaluation.metric], lines, [n for n in notes if n]))
    return sections
