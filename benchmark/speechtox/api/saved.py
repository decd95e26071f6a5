"""A saved model's folder: model.json, the system's own files, and copies of any local encoders and code."""

import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from speechtox.api.manifest import MANIFEST, Manifest, read_manifest, upgrade
from speechtox.data.audio import decoding
from speechtox.data.audio.samples import LOUDNESS
from speechtox.data.card import WHISPER
from speechtox.data.task import BINARY_CLASSES, Task
from speechtox.data.text import scripts_of
from speechtox.engine.description import Description, build_description, describe, new_system
from speechtox.engine.fit import classes_for
from speechtox.errors import InputError, UnavailableError
from speechtox.features.pretrained import Pretrained
from speechtox.recipe import Recipe, find_recipe
from speechtox.runtime import hardware, user_code
from speechtox.runtime.hub import resolve
from speechtox.runtime.identity import Component, constructed
from speechtox.runtime.specs import (
    OUR_PARTS,
    Spec,
    anchor_files,
    checkpoint_arguments,
    import_class,
    is_builtin,
    levels,
    with_defaults,
)
from speechtox.systems.base import Context, System

ENCODERS = "./encoders/"


@dataclass(frozen=True)
class Saved:
    system: System
    manifest: Manifest
    context: Context
    components: list[Component]  # the system, and all that it is made of


def write(folder: Path, system: System, recipe: Recipe, task: Task, seed: int, threshold: float | None) -> None:
    """The folder appears whole or not at all."""
    folder = folder.absolute()
    folder.parent.mkdir(parents=True, exist_ok=True)
    description = build_description(recipe)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial-") as scratch:
        draft = Path(scratch, "model")
        (draft / "system").mkdir(parents=True)
        if system.trains:
            system.save(draft / "system")
        spec, transcriber = with_defaults(recipe.system), task.card.transcriber
        for arguments in checkpoint_arguments(spec):
            arguments["checkpoint"] = _pinned(arguments["checkpoint"], draft)
        if "@" not in transcriber:
            with suppress(UnavailableError):  # only needed for recordings that come without a transcript
                transcriber = _pinned(transcriber, draft)
        _copy_code(spec, draft)
        classes, harmless = classes_for(task, description.binary)
        manifest = Manifest(
            system=recipe.name,
            profile=recipe.profile,
            task=task.card.name,
            data=task.fingerprint,
            seed=seed,
            classes=classes,
            harmless=None if harmless is None else classes[harmless],
            transcriber_stand_ins=True,
            scripts=scripts_of(task.clips.text[task.clips.split != "test"]),
            threshold=threshold,
            language=task.card.language,
            transcriber=transcriber,
            audio_optional=recipe.audio_optional,
            loudness=LOUDNESS,
            precision=description.arithmetic(hardware.precision()),
            quantised=hardware.is_quantised(hardware.precision()),
            versions=_versions(description),
            recipe=spec,
        )
        (draft / MANIFEST).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")
        draft.replace(folder)


def _versions(description: Description) -> dict[str, int]:
    return description.versions | {"decoding": decoding.VERSION} if description.listens else description.versions


def _pinned(checkpoint: str, draft: Path) -> str:
    source = resolve(checkpoint)
    if not source.local:
        return f"{source.name}@{source.revision}"
    inside = ENCODERS + source.revision[:16]
    (draft / inside).mkdir(parents=True, exist_ok=True)
    for file in Path(source.name).iterdir():
        if file.is_file():
            shutil.copyfile(file, draft / inside / file.name)
    return inside


def _copy_code(spec: Spec, draft: Path) -> None:
    """Each file that the spec names, with those beside it that it imports."""
    homes: dict[Path, str] = {}
    for level in levels(spec, "class_path"):
        file, _, name = level["class_path"].rpartition(":")
        if not file:
            continue
        source = Path(os.path.normpath(file))
        home = homes.setdefault(source.parent, f"code{len(homes)}")
        for each in user_code.local_files(source):
            if each.is_relative_to(source.parent):
                copy = draft / home / each.relative_to(source.parent)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(each, copy)
        level["class_path"] = f"{home}/{source.name}:{name}"


def read(folder: Path, trust_code: bool) -> Saved:
    manifest = read_manifest(folder)
    for level in levels(manifest.recipe, "class_path"):
        if not (trust_code or _is_known_part(level["class_path"])):
            raise InputError(
                f"{folder} needs code from outside speechtox ({level['class_path']}). "
                "If you trust its author, add --trust-code, or trust_code=True in Python."
            )
    anchor_files(manifest.recipe, folder)
    for arguments in levels(manifest.recipe, "checkpoint"):
        arguments["checkpoint"] = _located(arguments["checkpoint"], folder)
    manifest.transcriber = _located(manifest.transcriber, folder)
    recipe = Recipe(manifest.system, manifest.profile, manifest.recipe)
    upgrade(manifest, _versions(build_description(recipe)), folder)
    return _started(recipe, manifest, folder, trust_code)


def without_training(name: str) -> Saved:
    """A system that needs no training, by its name or recipe."""
    recipe = find_recipe(name)
    description = describe(recipe)
    if description.trains or not description.binary:
        raise InputError(
            f"{recipe.name} learns its classes from a task. Run `speechtox train TASK --system {name} --save DIR`, "
            "and give that folder; or use one that needs no training, such as toxic-bert."
        )
    manifest = Manifest(
        system=recipe.name,
        profile=recipe.profile,
        task="",
        data="",
        seed=0,
        classes=BINARY_CLASSES,
        harmless=BINARY_CLASSES[0],
        language=recipe.language,
        transcriber=WHISPER,
        transcriber_stand_ins=True,
        audio_optional=recipe.audio_optional,
        loudness=LOUDNESS,
        precision=None,
        quantised=True,
        versions=_versions(description),
        recipe=recipe.system,
    )
    return _started(recipe, manifest, Path(), trust_code=False)


def _started(recipe: Recipe, manifest: Manifest, folder: Path, trust_code: bool) -> Saved:
    with constructed() as components:
        system = new_system(recipe)
    for component in components:
        if isinstance(component, Pretrained):
            component.may_quantise = manifest.quantised
    harmless = manifest.classes.index(manifest.harmless) if manifest.harmless else None
    context = Context(tuple(manifest.classes), harmless, manifest.seed, manifest.language, trust_code=trust_code)
    system.start(context)
    try:
        if system.trains:
            system.load(folder / "system", context)
    except InputError:
        raise
    except Exception as error:  # each file format's library has errors of its own
        raise InputError(f"{folder} is incomplete or damaged ({error}). Copy it again.") from error
    return Saved(system, manifest, context, components)


def _located(checkpoint: str, folder: Path) -> str:
    return str(folder.absolute() / checkpoint) if checkpoint.startswith(ENCODERS) else checkpoint


def _is_known_part(class_path: str) -> bool:
    """One of our systems, inputs or networks, or a scikit-learn estimator: classes whose constructors only build."""
    from sklearn.base import BaseEstimator

    if not is_builtin(class_path) or "._" in class_path:
        return False
    kind = import_class(class_path)
    return isinstance(kind, type) and (kind.__module__.startswith(OUR_PARTS) or issubclass(kind, BaseEstimator))
