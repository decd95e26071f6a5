"""A task card: where a dataset comes from, its classes, its evaluations and its published figures."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PrivateAttr, field_validator, model_validator

from speechtox.errors import InputError, unknown
from speechtox.runtime.checked import Checked, checked
from speechtox.runtime.files import bundled
from speechtox.runtime.specs import Spec, anchor_files
from speechtox.runtime.yamlfile import NamesLoader, read_mapping

CARDS = bundled("cards", "datasets")
WHISPER = "openai/whisper-small@973afd24965f72e36ca33b3055d56a652f456b4d"
TABLE_READER = "speechtox.data.readers.table.TableReader"
FOLDER_READER = "speechtox.data.readers.folder.FolderReader"
DEFAULT_SYSTEMS = (
    "majority",
    "lookup",
    "channel-probe",
    "ngram",
    "mbert",
    "whisper-small",
    "attentive-fusion",
    "cross-modal-telugubert",
    "cross-modal-mbert",
    "flagship-text",
    "flagship",
)
ENGLISH_SYSTEMS = ("toxic-bert",)

# What a table's cell holds. YAML reads 1 or true as something else, but in the table they are text.
Cell = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, int | float) else value)]
Share = Annotated[float, Field(ge=0, le=1)]
Protocol = Literal["official", "binary", "disjoint", "cv-grouped", "cv-random", "one-fold"]
Metric = Literal["macro_f1", "accuracy", "precision", "recall", "false_positive_rate"]
Column = Literal["id", "audio", "transcript", "label", "split", "group", "start", "end", "duration", "source"]
Split = Literal["train", "dev", "test"]
Where = dict[Cell, Annotated[list[Cell], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]]


class Evaluation(Checked):
    protocol: Protocol = "official"  # which fits predict its clips
    where: Where = Field(default_factory=dict)  # column: the values that its clips have
    labels: Cell = "label"  # the column that holds its answer key
    metric: Metric = "macro_f1"  # its headline figure
    optional: bool = False  # whether the data may have no clips for it
    on_request: bool = False  # whether it runs only when `--evaluations` names it
    note: str = ""


class Published(Checked):
    system: str
    evaluation: Cell
    macro_f1: Share
    precision: Share | None = None
    recall: Share | None = None
    accuracy: Share | None = None
    audio: Literal["real", "synthetic", "none"] = "real"
    source: str = "the card"


class Download(Checked):
    url: str
    sha256: str


class Card(Checked):
    name: str
    title: str = ""
    reader: Spec = Field(default_factory=lambda: {"class_path": TABLE_READER})
    table: str = ""  # the table or folder of clips, relative to the card
    columns: dict[Column, Cell | None] = Field(default_factory=dict)  # our name: the table's heading, or None for none
    labels: dict[Cell, Cell | None] = Field(default_factory=dict)  # the table's label: its class, or None to leave out
    splits: dict[Cell, Split | None] = Field(default_factory=dict)  # likewise
    where: Where = Field(default_factory=dict)  # column: the values of the rows that make up the task
    one_label: Cell | None = None  # of a cell's several labels, the one to tell from its absence
    language: str | None = None  # ISO 639-1; picks a recipe's encoders and the language of speech recognition
    classes: list[Cell] = Field(default_factory=list)  # empty: those in the table
    harmless: Cell | None = None  # the class that is not hate or toxicity
    evaluations: dict[Cell, Evaluation] = Field(default_factory=dict)  # empty: chosen from the table's splits
    stands_for_task: Cell = ""  # the evaluation for the leaderboard and for transfer to this task; empty: the first
    transfer: list[str] = Field(default_factory=list)  # the tasks that a bench also scores its systems on
    class_titles: dict[Cell, str] = Field(default_factory=dict)  # what the report calls a class
    breakdowns: list[Cell] = Field(default_factory=list)  # columns to score each value of
    harm_within: list[Cell] = Field(default_factory=list)  # columns within whose values harm is scored against none
    systems: list[str] = Field(default_factory=list)  # empty: see `line_up`
    spoken_if_silent: list[str] = Field(default_factory=list)  # of those: run on synthetic speech if there is no other
    folders: list[str] = Field(default_factory=list)  # what its folder may be called, among those of other datasets
    downloads: dict[str, Download] = Field(default_factory=dict)  # by file name
    audio: Literal["real", "synthetic"] = "real"  # what its own recordings are
    audio_help: str = "add an audio column to the table"
    transcriber: str = WHISPER  # makes the transcripts that the table lacks
    published: list[Published] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)

    _path: Path | None = PrivateAttr(None)

    @property
    def path(self) -> Path | None:
        """The card's file, or else the table or folder that stands for it."""
        return self._path

    @property
    def own_source(self) -> Path | None:
        """What tells a user's task from another of its name: its table or folder, or else its card."""
        if self.path is None or self.path.parent == CARDS:
            return None
        return Path(self.table or self.path).resolve()

    @property
    def named_columns(self) -> list[str]:
        """Those that it refers to, which a reader must therefore give."""
        names = [*self.where, *self.breakdowns, *self.harm_within]
        for evaluation in self.evaluations.values():
            names += [*evaluation.where, evaluation.labels]
        return list(dict.fromkeys(names))

    @property
    def line_up(self) -> list[str]:
        """The systems of a bench that names none."""
        return self.systems or [*DEFAULT_SYSTEMS, *(ENGLISH_SYSTEMS if self.language == "en" else ())]

    def folder_in(self, data: Path) -> Path | None:
        """Its own, if `data` holds a folder per dataset."""
        return next((data / name for name in self.folders if (data / name).is_dir()), None)

    def in_language(self, language: str | None) -> Card:
        return self.model_copy(update={"language": _language_code(language)}) if language else self

    @field_validator("name")
    @classmethod
    def _names_a_folder(cls, name: str) -> str:
        if not name.strip(". ") or re.search(r"[/\\]", name):
            raise ValueError(f"{name!r} cannot name a results folder. Write one with no slash.")
        return name

    @field_validator("reader", mode="before")
    @classmethod
    def _as_spec(cls, reader: Any) -> Any:
        if isinstance(reader, dict) and "class_path" not in reader:
            raise ValueError("it needs a `class_path`.")
        return {"class_path": reader} if isinstance(reader, str) else reader

    @model_validator(mode="after")
    def _speaks_for_its_own_systems(self) -> Card:
        strangers = [name for name in self.spoken_if_silent if name not in self.line_up]
        if strangers:
            raise ValueError(f"`spoken_if_silent` names {strangers[0]!r}, which is not under `systems`. Add it there.")
        return self

    @field_validator("language")
    @classmethod
    def _is_a_code(cls, language: str | None) -> str | None:
        return language and _language_code(language)


def _language_code(language: str) -> str:
    """Recipes and Whisper know `en`; under any other spelling they would quietly choose differently."""
    found = re.fullmatch(r"([A-Za-z]{2,3})([-_][A-Za-z0-9]+)*", language)
    if not found:
        raise InputError(f"{language!r} is no language code. Write one such as en or te.")
    return found[1].lower()


def builtin_cards() -> dict[str, Path]:
    return {path.stem: path for path in sorted(CARDS.glob("*.yaml"))}


def find_card(task: str | Path) -> Card:
    """The card for a built-in name, a card file, or a user's table or folder of clips."""
    path = builtin_cards().get(str(task), Path(task).expanduser())
    if path.is_dir():
        card = checked(Card, {"name": path.resolve().name, "table": str(path), "reader": FOLDER_READER}, path)
    elif not path.is_file():
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"{path} does not exist. Give a built-in task's name, a card, a table or a folder.")
        raise unknown("task", str(task), builtin_cards())
    elif path.suffix.lower() in (".yaml", ".yml"):
        card = _read_card(path)
    else:
        card = checked(Card, {"name": path.stem, "table": str(path)}, path)
    card._path = path
    return card


def _read_card(path: Path) -> Card:
    fields = {"name": path.stem} | read_mapping(path, NamesLoader)
    if isinstance(fields.get("table"), str):
        fields["table"] = str(path.parent / Path(fields["table"]).expanduser())
        if Path(fields["table"]).is_dir():
            fields.setdefault("reader", FOLDER_READER)
    card = checked(Card, fields, path)
    if not fields.keys() & {"table", "reader"}:
        raise InputError(f"{path}: `table` is missing. Add the path of the table of clips, or a `reader`.")
    anchor_files(card.reader, path.parent)
    return card
