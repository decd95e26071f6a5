"""Reading task cards and recipes."""

import re
from pathlib import Path
from typing import Any

import yaml

from speechtox.errors import InputError


class _Loader(yaml.SafeLoader):
    """Also reads 1e-3 as a number; YAML 1.1 insists on 1.0e-3."""


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+\.?\d*[eE][-+]?\d+$"), "-+0123456789")


def parse_yaml(text: str | bytes, source: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{source} is not valid YAML: {error}") from None


def read_mapping(path: Path) -> dict[str, Any]:
    mapping = parse_yaml(path.read_bytes(), path)
    if not isinstance(mapping, dict):
        raise InputError(f"{path} must hold `key: value` pairs.")
    return mapping
