"""A saved model's model.json, and the migrations that open an earlier release's."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from speechtox.errors import InputError
from speechtox.runtime.specs import Spec, levels

MODEL_FORMAT = 3
MANIFEST = "model.json"

# When a part's VERSION is raised, add an entry here, or its saved models are refused. For (part, old version), it
# gives by class path the settings that make the next version compute what the old one did at prediction: {} if
# nothing changed there.
UPGRADES: dict[tuple[str, int], dict[str, dict[str, Any]]] = {
    ("Transcriber", 1): {"speechtox.features.transcriber.Transcriber": {"stand_ins": False, "speech_only": False}},
    ("Flagship", 1): {},
}

# The settings that format 1 did not store, and whose defaults differ or may come to.
IMPLIED_BY_FORMAT_1: dict[str, dict[str, Any]] = {
    "speechtox.features.tokens.Tokens": {"fold_accents": False, "script": None},
    "speechtox.features.encoders.TextEncoder": {"fold_accents": False},
    "speechtox.features.encoders.SpeechEncoder": {"stand_ins": True},
}
# Format 1 stored these unchecked, so they may hold values that are now refused. They have no part in predicting.
UNCHECKED_IN_FORMAT_1 = {
    "speechtox.systems.flagship.Flagship": ("weights", "audio_share", "penalties", "memory"),
    "speechtox.systems.neural.Neural": ("optimisation", "max_epochs", "patience", "min_steps", "gradient_clip"),
}


class Manifest(BaseModel):
    format: int = MODEL_FORMAT
    system: str
    profile: str
    task: str
    data: str  # the task's fingerprint
    seed: int
    classes: list[str]
    harmless: str | None
    language: str | None
    transcriber: str
    transcriber_stand_ins: bool = False  # before format 3, it had Whisper's full padding
    audio_optional: bool
    scripts: list[str] = Field(default_factory=list)  # of the training transcripts; empty: go by the language
    threshold: float | None = None  # a clip is harmful above this probability of harm; None: the likeliest class wins
    loudness: float  # that recordings were levelled to
    precision: str | None  # that it was trained in, if any part follows it
    quantised: bool = False  # whether its frozen models run in int8, where the hardware has that
    versions: dict[str, int]  # of its parts; one that is not listed is at 1
    recipe: Spec


def read_manifest(folder: Path) -> Manifest:
    try:
        stored = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        if stored["format"] > MODEL_FORMAT:
            raise InputError(f"{folder} has format {stored['format']}, from a later speechtox. Upgrade to open it.")
        return Manifest.model_validate(_from_format_1(stored) if stored["format"] == 1 else stored)
    except OSError, ValueError, KeyError, TypeError:
        raise InputError(f"{folder} has no readable {MANIFEST}. Give a folder that `speechtox train` saved.") from None


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    _fill_in(stored["recipe"], IMPLIED_BY_FORMAT_1)
    for level in levels(stored["recipe"], "class_path"):
        for name in UNCHECKED_IN_FORMAT_1.get(level["class_path"], ()):
            level["init_args"].pop(name, None)
    return stored | {"harmless": None, "loudness": 0.05, "precision": None, "versions": {}}


def _fill_in(recipe: Spec, settings: dict[str, dict[str, Any]]) -> None:
    for level in levels(recipe, "class_path"):
        level["init_args"] = settings.get(level["class_path"], {}) | (level.get("init_args") or {})


def upgrade(manifest: Manifest, versions: dict[str, int], folder: Path) -> None:
    """Bring the manifest's recipe to today's `versions`, so that the model is fed what it was trained on."""
    for part, current in versions.items():
        trained_on = manifest.versions.get(part, 1)
        if trained_on > current:
            raise InputError(f"{folder} needs version {trained_on} of {part}, from a later speechtox. Upgrade.")
        for version in range(trained_on, current):
            if (part, version) not in UPGRADES:
                raise InputError(
                    f"{folder} was trained on version {version} of {part}, which this speechtox cannot compute. "
                    "Train it again, or use the release that saved it."
                )
            _fill_in(manifest.recipe, UPGRADES[part, version])
