"""A saved model's folder: model.json, the system's own files, and copies of any local encoders."""

import copy
import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from speechtox.data.task import Task
from speechtox.engine.tuning import new_system
from speechtox.errors import InputError, UnavailableError
from speechtox.recipe import Recipe, import_class, is_builtin, levels
from speechtox.runtime.hub import resolve
from speechtox.systems.base import Context, System

MODEL_FORMAT = 1
MANIFEST = "model.json"
OWN_PACKAGES = ("speechtox.systems.", "speechtox.features.", "speechtox.networks.")


def write(folder: Path, system: System, recipe: Recipe, task: Task, seed: int) -> None:
    """The folder appears whole or not at all."""
    folder = folder.absolute()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial-") as scratch:
        draft = Path(scratch, "model")
        (draft / "system").mkdir(parents=True)
        system.save(draft / "system")
        spec, transcriber = copy.deepcopy(recipe.system), task.card.transcriber
        for level in levels(spec, "checkpoint"):
            level["checkpoint"] = _pinned(level["checkpoint"], draft)
        with suppress(UnavailableError):  # only needed for recordings that come without a transcript
            transcriber = _pinned(transcriber, draft)
        for number, level in enumerate(levels(spec, "class_path")):
            file, _, name = level["class_path"].rpartition(":")
            if file:
                shutil.copyfile(file, draft / f"code{number}.py")
                level["class_path"] = f"code{number}.py:{name}"
        manifest = {
            "format": MODEL_FORMAT,
            "system": recipe.name,
            "profile": recipe.profile,
            "task": task.card.name,
            "data": task.fingerprint,
            "seed": seed,
            "classes": task.classes,
            "language": task.card.language,
            "transcriber": transcriber,
            "audio_optional": recipe.audio_optional,
            "recipe": spec,
        }
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")
        draft.replace(folder)


def _pinned(checkpoint: str, draft: Path) -> str:
    source = resolve(checkpoint)
    if not source.local:
        return f"{source.name}@{source.revision}"
    inside = f"./encoders/{source.revision[:16]}"
    (draft / inside).mkdir(parents=True, exist_ok=True)
    for file in Path(source.name).iterdir():
        if file.is_file():
            shutil.copyfile(file, draft / inside / file.name)
    return inside


def read(folder: Path, trust_code: bool) -> tuple[System, Recipe, dict[str, Any]]:
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        newer = manifest["format"] > MODEL_FORMAT
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{folder} has no readable {MANIFEST}. Give a folder that `speechtox train` saved.") from None
    if newer:
        raise InputError(f"{folder} has format {manifest['format']}, from a later speechtox. Upgrade to open it.")
    for level in levels(manifest, "class_path"):
        if not (trust_code or _is_known_part(level["class_path"])):
            raise InputError(
                f"{folder} needs code from outside speechtox ({level['class_path']}). "
                "If you trust its author, add --trust-code, or trust_code=True in Python."
            )
        if ":" in level["class_path"]:
            level["class_path"] = str(folder.absolute() / level["class_path"])
    for key in ("checkpoint", "transcriber"):
        for level in levels(manifest, key):
            if level[key].startswith("./"):
                level[key] = str(folder.absolute() / level[key])
    recipe = Recipe(
        manifest["system"], manifest["profile"], manifest["recipe"], audio_optional=manifest["audio_optional"]
    )
    system = new_system(recipe)
    try:
        system.load(folder / "system", Context(len(manifest["classes"]), manifest["seed"], manifest["language"]))
    except InputError:
        raise
    except Exception as error:  # each file format's library has errors of its own
        raise InputError(f"{folder} is incomplete or damaged ({error}). Copy it again.") from error
    return system, recipe, manifest


def _is_known_part(class_path: str) -> bool:
    """One of our systems, inputs or networks, or a scikit-learn estimator: classes whose constructors only build."""
    from sklearn.base import BaseEstimator

    if not is_builtin(class_path) or "._" in class_path or not isinstance(kind := import_class(class_path), type):
        return False
    return kind.__module__.startswith(OWN_PACKAGES) or issubclass(kind, BaseEstimator)
