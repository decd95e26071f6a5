"""A task card: where a dataset comes from, its classes, its evaluations and its published figures."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from speechtox.errors import InputError, unknown
from speechtox.runtime.yamlfile import read_mapping

CARDS = Path(__file__).parents[1] / "cards"
WHISPER = "openai/whisper-small"
PROTOCOLS = ("official", "disjoint", "cv-grouped", "cv-random")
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


@dataclass(frozen=True)
class Evaluation:
    protocol: str = "official"  # which fits predict its clips
    where: dict[str, Any] = field(default_factory=dict)  # column: value that its clips have
    labels: str = "label"  # the column that holds its answer key
    metric: str = "macro_f1"  # its headline figure
    note: str = ""


@dataclass
class Card:
    name: str
    title: str = ""
    reader: str = "table"  # table, detoxy or dravidian
    table: str = ""  # for the table reader: the table of clips, relative to the card
    language: str | None = None  # ISO 639-1; picks a recipe's encoders and the language of speech recognition
    classes: list[str] = field(default_factory=list)  # empty: those in the table
    harmless: str | None = None  # the class that is not hate or toxicity
    evaluations: dict[str, Evaluation] = field(default_factory=dict)  # empty: chosen from the table's splits
    breakdowns: list[str] = field(default_factory=list)  # columns to score each value of
    harm_within: list[str] = field(default_factory=list)  # columns within whose values harm is scored against none
    systems: list[str] = field(default_factory=lambda: list(DEFAULT_SYSTEMS))
    downloads: dict[str, dict[str, str]] = field(default_factory=dict)  # file name: url and sha256
    audio: str = "real"  # or synthetic: what its own recordings are
    audio_help: str = "add an audio column to the table"
    transcriber: str = WHISPER  # makes the transcripts of a table that has none
    options: dict[str, Any] = field(default_factory=dict)  # the reader's own settings
    published: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def builtin_cards() -> dict[str, Path]:
    return {path.stem: path for path in sorted(CARDS.glob("*.yaml"))}


def find_card(task: str | Path) -> Card:
    """The card for a built-in name, a card file, or a user's table of clips."""
    path = builtin_cards().get(str(task), Path(task).expanduser())
    if not path.is_file():
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"{path} is not a file. Give a built-in task's name, a card, or a table of clips.")
        raise unknown("task", str(task), builtin_cards())
    if path.suffix.lower() not in (".yaml", ".yml"):
        return Card(name=path.stem, table=str(path))
    fields: dict[str, Any] = {"name": path.stem} | read_mapping(path)
    try:
        fields["evaluations"] = {name: Evaluation(**spec) for name, spec in fields.get("evaluations", {}).items()}
        card = Card(**fields)
    except TypeError as error:
        raise InputError(f"{path}: {error}. docs/own-data.md lists a card's keys.") from None
    for evaluation in card.evaluations.values():
        if evaluation.protocol not in PROTOCOLS:
            raise unknown(f"protocol in {path}:", evaluation.protocol, PROTOCOLS)
    card.classes = [str(name) for name in card.classes]
    card.harmless = None if card.harmless is None else str(card.harmless)
    card.table = card.table and str(path.parent / card.table)
    return card
