"""Typed models for what users write, and pydantic's findings as messages that name the nearest right thing."""

import re
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from speechtox.errors import InputError, nearest


class Checked(BaseModel):
    """Refuses a key that it does not know."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _has_only_known_keys(cls, given: Any) -> Any:
        strangers = [str(key) for key in given if key not in cls.model_fields] if isinstance(given, dict) else []
        if strangers:
            raise ValueError(" ".join(f"Unknown key {key!r}. {nearest(key, cls.model_fields)}" for key in strangers))
        return given


def checked[Model: BaseModel](model: type[Model], given: Any, source: object) -> Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise InputError(f"{source}: {described(error)}") from None


def described(error: ValidationError, setting: str = "") -> str:
    """One line, with a sentence for each wrong value. `setting` is the dotted name of what was checked."""
    sentences: dict[str, str] = {}
    for finding in error.errors():
        # A union's alternatives appear in the location by their type's name, and each reports the same value.
        steps = [str(step) for step in finding["loc"] if not re.search(r"\[|^(int|float|str|bool)$", str(step))]
        place = ".".join(filter(None, [setting, *steps]))
        sentences.setdefault(place, _sentence(place, finding))
    return " ".join(sentences.values())


def _sentence(place: str, finding: Any) -> str:
    given = finding["input"]
    if finding["type"] == "missing":
        return f"`{place}` is missing. Add it."
    if finding["type"] == "value_error":
        message = str(finding["ctx"]["error"])
        return f"`{place}`: {message}" if place else message
    if finding["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", finding["ctx"]["expected"])
        return f"`{place}` cannot be {given!r}. {nearest(str(given), choices)}"
    shown = repr(given) if isinstance(given, str | int | float | list | dict | None) else f"a {type(given).__name__}"
    wanted = finding["msg"].removeprefix("Input ").removeprefix("Value ").removeprefix("List ")
    wanted = re.sub(r"a valid dictionary.*", "`key: value` pairs", wanted).replace(" after validation", "")
    return f"`{place}` is {shown[:80]}, but {wanted}."
