"""Which stored rows are no longer what their systems would give, and why."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from speechtox.engine.description import describe, engine_versions, stored_name
from speechtox.errors import InputError, some
from speechtox.recipe import OVERRIDE, Recipe, builtin_recipes, find_recipe, split_outside_brackets
from speechtox.results.records import OUTSIDE_PROFILE, Outcome, Record
from speechtox.runtime import cache, identity
from speechtox.runtime.files import digest, source_digest
from speechtox.runtime.specs import OUR_PARTS, import_class, levels


class Source(NamedTuple):
    recipe: str
    folder: str  # that its overrides' paths count from


def note_source(recipe: Recipe, record: Record) -> None:
    """Where a row's recipe is. It stays in the cache: a shared record must hold no path, nor name code to run."""
    shelf, source = cache.Shelf("recipe-sources"), Source(recipe.source, str(Path.cwd()))
    if shelf.get_json(_key(record)) != list(source):
        shelf.put_json(_key(record), source)


def _source(record: Record) -> Source | None:
    if record.system in builtin_recipes():
        return Source(record.system, ".")
    noted = cache.Shelf("recipe-sources").get_json(_key(record))
    if noted is None:
        return None
    source = Source(*noted)
    base = split_outside_brackets(source.recipe, OVERRIDE)[0]
    is_there = base in builtin_recipes() or Path(base).is_file()
    return source if is_there and Path(source.folder).is_dir() else None


def _key(record: Record) -> str:
    return digest(record.row, record.setup)


def outdated_rows(records: list[Record], language: str | None) -> dict[str, str]:
    """By `Record.row`. Each is judged in the precision that it ran in, so the answer is the same on any machine."""
    rows = {
        record.row: record for record in records if record.outcome is Outcome.RAN and record.profile != OUTSIDE_PROFILE
    }
    reasons = {row: _why_outdated(record, language) for row, record in rows.items()}
    return {row: reason for row, reason in reasons.items() if reason}


def _why_outdated(record: Record, language: str | None) -> str:
    if not record.identity:
        return "its record has no identity"
    source = _source(record)
    if source is None:  # the recipe is gone, or on another machine: only our own parts can be checked
        return _changed_parts(record, _versions_now(record))
    try:
        with contextlib.chdir(source.folder):
            found = find_recipe(source.recipe, record.profile, language)
            description = describe(found)
            revisions = description.revisions(record.revisions)
    except Exception:  # users' code may raise anything
        return "its recipe no longer builds"
    if description.identity(revisions, record.provenance.precision, found.audio_optional) == record.identity:
        return ""
    new = [stored_name(name) for name, each in revisions.items() if record.revisions.get(stored_name(name)) != each]
    if new:
        return f"the checkpoint {some(new)} has changed"
    return _changed_parts(record, description.run_versions()) or "its recipe or code has changed"


def _changed_parts(record: Record, versions: dict[str, int]) -> str:
    changed = [name for name, version in versions.items() if record.versions.get(name, version) != version]
    return f"{some(changed)} has a new version" if changed else ""


def _versions_now(record: Record) -> dict[str, int]:
    named = [level["class_path"] for level in levels(record.recipe, "class_path")]
    ours = sorted(path for path in named if path.startswith(OUR_PARTS) and ":" not in path)

    def work_out() -> dict[str, int]:
        versions: dict[str, int] = {}
        for path in ours:
            with contextlib.suppress(InputError):  # a part of a later release
                versions |= identity.versions(import_class(path))
        return versions

    return cache.remembered("versions", [ours, source_digest("**/*.py")], work_out) | engine_versions(listens=True)
