"""Reading task cards and recipes."""

import re
from pathlib import Path
from typing import Any

import yaml

from speechtox.errors import InputError

TAG = "tag:yaml.org,2002:"


class SettingsLoader(yaml.SafeLoader):
    """Refuses a repeated key, and reads 1e-3 as a number, where YAML 1.1 insists on 1.0e-3."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} is repeated", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return node


class NamesLoader(SettingsLoader):
    """For files that name classes and cells: `no`, `off`, `007`, `1:30` and dates stay the text that was typed."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012


SettingsLoader.add_implicit_resolver(f"{TAG}float", re.compile(r"^[-+]?\d+\.?\d*[eE][-+]?\d+$"), "-+0123456789")
for _kind, _pattern in {
    "null": r"~|null|",
    "merge": r"<<",
    "bool": r"true|false|True|False|TRUE|FALSE",
    "int": r"-?(0|[1-9]\d*)",
    "float": r"-?\d*\.\d+",
}.items():
    NamesLoader.add_implicit_resolver(TAG + _kind, re.compile(f"^(?:{_pattern})$"), None)


def parse_yaml(text: str | bytes, source: object, loader: type[SettingsLoader] = SettingsLoader) -> Any:
    try:
        return yaml.load(text, loader)
    except yaml.YAMLError as error:
        raise InputError(f"{source} is not valid YAML: {error}") from None


def read_mapping(path: Path, loader: type[SettingsLoader] = SettingsLoader) -> dict[str, Any]:
    mapping = parse_yaml(path.read_bytes(), path, loader)
    if not isinstance(mapping, dict):
        raise InputError(f"{path} must hold `key: value` pairs.")
    return mapping
