"""What is stored of a run and of its task. docs/results.md describes the format."""

import re
from enum import Enum
from typing import Any

import pandas as pd
from pydantic import BaseModel, Field, computed_field, model_validator

from speechtox.data.audit import Finding, audit
from speechtox.data.task import Task
from speechtox.data.transfer import Target
from speechtox.runtime.files import digest, without_folders

RECORD_FORMAT = 3
OK = "ok"
CRASHED = "crashed: "  # how the status of a crash begins
NO_HELD_OUT_AUDIO = "no recordings for these clips"
SHUFFLED = "shuffled_"
OUTSIDE_PROFILE = "outside"  # of a row that was kept from a file of predictions


class Outcome(Enum):
    RAN = "ran"
    CRASHED = "crashed"
    UNAVAILABLE = "unavailable"

    @classmethod
    def of(cls, status: str) -> Outcome:
        if status == OK:
            return cls.RAN
        return cls.CRASHED if status.startswith(CRASHED) else cls.UNAVAILABLE


class Cost(BaseModel):
    parameters: int
    clips_per_second: float


class Trial(BaseModel):
    """One choice of the settings under `tune`, and how it did on the clips that choose among them."""

    settings: dict[str, Any]
    train_clips: int
    dev_clips: int
    dev_macro_f1: float
    dev_loss: float
    best_epoch: int | None
    history: list[dict[str, Any]]


class Probe(BaseModel):
    """A fitted system's answers on other clips: its held-out ones under a condition, or another task's."""

    asked: str  # a digest of the clips, and of what was done to them
    ids: list[str]
    probabilities: list[list[float]]  # [clips, classes]
    note: str = ""


class FitResult(BaseModel):
    name: str
    train_clips: int  # that the system which predicts has learned from
    train_seconds: float
    trained_weights: int = 0
    settings: dict[str, Any]  # the chosen value of each setting under `tune`
    trials: list[Trial] = Field(default_factory=list)  # format 1 has none
    history: list[dict[str, Any]]  # an entry per epoch, of the chosen trial if there are any
    refit_history: list[dict[str, Any]] = Field(default_factory=list)  # likewise, of the fit on all clips after it
    ids: list[str]
    probabilities: list[list[float]]  # [clips, classes]
    conditions: dict[str, list[int]]  # the class that it chose for each clip under each shuffle
    probes: dict[str, Probe] = Field(default_factory=dict)  # by condition, or by `to-<task>`
    diagnostics: dict[str, list[float]]  # [numerator, denominator]
    cost: Cost | None = Field(None, exclude_if=lambda cost: cost is None)  # a run's first fit has it

    @computed_field  # type: ignore[prop-decorator]
    @property
    def shuffled(self) -> dict[str, list[int]]:
        """The two shuffles by modality: a documented field, and in format 1 the only conditions."""
        return {
            name.removeprefix(SHUFFLED): each for name, each in self.conditions.items() if name.startswith(SHUFFLED)
        }

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: Any) -> Any:
        if isinstance(stored, dict) and "conditions" not in stored:
            return stored | {"conditions": {SHUFFLED + name: each for name, each in stored.get("shuffled", {}).items()}}
        return stored


class Provenance(BaseModel):
    versions: dict[str, str] = Field(default_factory=dict)  # the releases of Python and the main libraries
    hardware: str = ""
    precision: str = ""
    processes: int = 1
    finished: str = ""


class Record(BaseModel):
    """One system's run with one seed."""

    format: int = RECORD_FORMAT
    system: str
    profile: str
    audio: str
    seed: int
    status: str
    identity: str = ""  # of the system; format 1 has none
    setup: str  # a digest of the identity and the data: a run with the same one is not repeated
    data: str  # the task's fingerprint
    description: str
    control: bool
    outside_labels: bool
    compare_with: str | None
    classes: list[str] | None = None  # of its probabilities, if not the task's: harmless, then harmful
    labels_only: bool = False  # whether its probabilities are just ones and zeros that stand for labels
    recipe: dict[str, Any]
    revisions: dict[str, str]
    versions: dict[str, int] = Field(default_factory=dict)  # the VERSION of each part
    code_version: str  # a digest of them
    provenance: Provenance = Field(default_factory=Provenance)
    protocols: dict[str, list[FitResult]] = Field(default_factory=dict)
    not_run: dict[str, str] = Field(default_factory=dict)  # protocol: why it gave no result

    @property
    def row(self) -> str:
        """A file name that all its seeds share."""
        system = re.sub(r"[^a-z0-9-]+", "_", self.system)[:80]
        if system != self.system:
            system += f"_{digest(self.system)[:8]}"
        return f"{system}.{self.profile}.{self.audio}"

    @property
    def name(self) -> str:
        return f"{self.row}.seed{self.seed}"

    @property
    def outcome(self) -> Outcome:
        return Outcome.of(self.status)

    @property
    def fits(self) -> list[FitResult]:
        return [fit for fits in self.protocols.values() for fit in fits]

    @property
    def cost(self) -> Cost | None:
        return next((fit.cost for fit in self.fits if fit.cost), None)


class EvaluationRecord(BaseModel):
    protocol: str
    where: dict[str, Any]
    labels: str
    metric: str
    on_request: bool = False
    note: str
    rows: list[int]
    targets: list[int]


class PublishedRecord(BaseModel):
    system: str
    evaluation: str
    macro_f1: float
    precision: float | None = None
    recall: float | None = None
    accuracy: float | None = None
    audio: str = "real"
    source: str = "the card"


class ClipsRecord(BaseModel):
    """All that scoring needs of a table of clips, and no transcript or path."""

    data: str  # the fingerprint
    title: str
    classes: list[str]
    harmless: str | None
    ids: list[str]
    clusters: list[int]
    recorded: list[int]
    breakdowns: dict[str, list[Any]]


def _of_clips(task: Task, clips: pd.DataFrame) -> dict[str, Any]:
    return {
        "title": task.card.title or task.card.name,
        "ids": clips.id.tolist(),
        "clusters": clips.cluster.tolist(),
        "recorded": (clips.recording != "").astype(int).tolist(),
        "breakdowns": {column: without_folders(clips[column].tolist()) for column in task.card.breakdowns},
    }


class TargetRecord(ClipsRecord):
    """Of a transfer target."""

    evaluation: str
    targets: list[int]
    left_out: int
    note: str

    @classmethod
    def of(cls, target: Target) -> TargetRecord:
        return cls(
            data=target.fingerprint,
            classes=target.classes,
            harmless=target.harmless,
            evaluation=target.evaluation,
            targets=target.answers.tolist(),
            left_out=target.left_out,
            note=target.task.evaluations[target.evaluation].note,
            **_of_clips(target.task, target.clips),
        )


class TaskRecord(ClipsRecord):
    format: int = RECORD_FORMAT
    labelling: str = ""  # see `Task.labelling`; format 1 has none
    name: str
    language: str | None = None
    class_titles: dict[str, str] = Field(default_factory=dict)
    main_evaluation: str = ""  # the one that stands for the task; empty: the first
    test_only: bool = False
    synthetic: bool = False  # whether its own recordings are
    transfer: dict[str, TargetRecord] = Field(default_factory=dict)  # by evaluation
    harm_within: dict[str, list[Any]]
    evaluations: dict[str, EvaluationRecord]
    submission_ids: list[str]
    transcribed_by: str
    audit: list[Finding]
    published: list[PublishedRecord]
    notes: list[str]

    @classmethod
    def of(cls, task: Task) -> TaskRecord:
        card, clips, evaluations = task.card, task.clips, {}
        for name, evaluation in task.evaluations.items():
            key = task.answer_key(evaluation)
            where = {column: values[0] if len(values) == 1 else values for column, values in evaluation.where.items()}
            fields: dict[str, Any] = evaluation.model_dump() | {"where": where}
            evaluations[name] = EvaluationRecord(**fields, rows=key.rows.tolist(), targets=key.targets.tolist())
        return cls(
            data=task.fingerprint,
            labelling=task.labelling,
            name=card.name,
            class_titles=card.class_titles,
            main_evaluation=task.main_evaluation,
            test_only=task.is_test_only,
            synthetic=card.audio == "synthetic",
            language=card.language,
            classes=task.classes,
            harmless=task.harmless,
            harm_within={column: without_folders(clips[column].tolist()) for column in card.harm_within},
            evaluations=evaluations,
            submission_ids=clips.id[clips.split == "test"].tolist() if task.takes_submissions else [],
            transcribed_by=without_folders(task.transcribed_by),
            audit=audit(task),
            published=[PublishedRecord(**row.model_dump()) for row in card.published],
            notes=[*card.notes, *task.notes],
            **_of_clips(task, clips),
        )
