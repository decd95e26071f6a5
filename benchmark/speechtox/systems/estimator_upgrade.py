"""Trees that scikit-learn 1.9 saved, in the layout of 1.10, which added splits on categories."""

import io
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

State = dict[str, Any]  # one object, as skops describes it in schema.json

SCHEMA = "schema.json"
EARLIER_TREE_ARGUMENTS = 3  # features, classes and outputs; the fourth is each feature's number of categories
NO_CATEGORIES = -1
LEAF, NUMERIC_SPLIT = -1, 0


def upgraded_archive(file: Path) -> bytes:
    """The skops file's content, with each earlier tree rewritten."""
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    schema = json.loads(members[SCHEMA])
    for tree in list(_trees(schema)):
        arguments = tree["__reduce__"]["args"]["content"]
        if len(arguments) == EARLIER_TREE_ARGUMENTS:
            features = int(arguments[0]["content"])
            categories = np.full(features, NO_CATEGORIES, np.intp)
            arguments.append(_stored(categories, f"categories-{features}.npy", members))
            fields = tree["content"]["content"]
            name = fields["nodes"]["file"]
            fields["nodes"] = _stored(_widened(np.load(io.BytesIO(members[name]))), f"widened-{name}", members)
    members[SCHEMA] = json.dumps(schema).encode()
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def add_new_attributes(part: Any) -> None:
    """An estimator with trees reads these when it predicts or is shown."""
    if type(part).__module__ in ("sklearn.tree._classes", "sklearn.ensemble._forest"):
        vars(part).setdefault("is_categorical_", None)
        vars(part).setdefault("categorical_features", None)


def _trees(state: Any) -> Iterator[State]:
    if isinstance(state, dict) and state.get("__loader__") == "TreeNode":
        yield state
    elif isinstance(state, dict | list):
        for child in state.values() if isinstance(state, dict) else state:
            yield from _trees(child)


def _widened(nodes: np.ndarray) -> np.ndarray:
    from sklearn.tree._tree import NODE_DTYPE

    widened = np.zeros(len(nodes), NODE_DTYPE)
    for field in nodes.dtype.fields or ():
        widened[field] = nodes[field]
    widened["split_kind"] = np.where(nodes["left_child"] == LEAF, LEAF, NUMERIC_SPLIT)
    return widened


def _stored(array: np.ndarray, name: str, members: dict[str, bytes]) -> State:
    content = io.BytesIO()
    np.save(content, array)
    members[name] = content.getvalue()
    return {"__class__": "ndarray", "__module__": "numpy", "__loader__": "NdArrayNode", "type": "numpy", "file": name}
