"""Opening a saved scikit-learn estimator that someone else may have made.

skops builds only the types that it is told to trust. Some of scikit-learn's index their arrays in compiled code with
no bounds check, so a wrong number in the file would crash the process; those are checked here before they are used.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from speechtox.errors import InputError, some
from speechtox.systems.estimator_upgrade import NUMERIC_SPLIT, add_new_attributes, upgraded_archive

TREE = "sklearn.tree._tree.Tree"
BOOSTED_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"
SEARCH_TREES = ("sklearn.neighbors._kd_tree.KDTree", "sklearn.neighbors._ball_tree.BallTree")
CHECKED_TYPES = (TREE, BOOSTED_TREE, *SEARCH_TREES, "scipy.sparse._csr.csr_matrix", "scipy.sparse._csr.csr_array")
PLAIN_MODULES = (  # beyond skops's own list; their classes hold numbers and other estimators
    "sklearn.calibration",
    "sklearn.gaussian_process._gpc",
    "sklearn.gaussian_process.kernels",
    "sklearn.metrics._dist_metrics",
    "sklearn.neural_network._stochastic_optimizers",
)


def untrusted_types(file: Path) -> list[str]:
    import skops.io

    def is_known(name: str) -> bool:
        module, _, kind = name.rpartition(".")
        return name in CHECKED_TYPES or (module in PLAIN_MODULES and kind.lstrip("_")[:1].isupper())

    return [name for name in skops.io.get_untrusted_types(file=file) if not is_known(name)]


def load_estimator(file: Path, trust_code: bool) -> Any:
    import skops.io

    if not trust_code and (strangers := untrusted_types(file)):
        raise InputError(
            f"{file} holds types that speechtox cannot check ({some(strangers)}). "
            "If you trust its author, add --trust-code, or trust_code=True in Python."
        )
    estimator = skops.io.loads(upgraded_archive(file), trusted=skops.io.get_untrusted_types(file=file))
    for part in _parts(estimator):
        add_new_attributes(part)
    _check(estimator, getattr(estimator, "n_features_in_", 0))
    return estimator


def _check(part: Any, features: int) -> None:
    """Raises ValueError. `features` is the width of the rows that reach this part."""
    kind = f"{type(part).__module__}.{type(part).__qualname__}"
    if kind == TREE:
        inner = part.children_left != -1
        _check_nodes(part.children_left, part.children_right, part.feature, inner, features)
        _require(part.node_count == part.capacity)
        _require((part.split_kind[inner] == NUMERIC_SPLIT).all())  # our views have no categories
    elif kind == BOOSTED_TREE:
        nodes = part.nodes
        _check_nodes(nodes["left"], nodes["right"], nodes["feature_idx"], nodes["is_leaf"] == 0, features)
        _require(not nodes["is_categorical"].any())
    elif sparse.issparse(part):
        part.check_format(full_check=True)
    elif hasattr(part, "_fit_X") and getattr(part, "_tree", None) is not None:
        part._tree = type(part._tree)(
            part._fit_X, part.leaf_size, part.effective_metric_, **part.effective_metric_params_
        )
    else:
        _require(kind not in SEARCH_TREES)  # one that was not built afresh above
        for child in _children(part):
            # A pipeline or a bag hands its members rows of another width, which each checks for itself.
            checks_its_rows = hasattr(part, "steps") or hasattr(part, "estimators_features_")
            _check(child, getattr(child, "n_features_in_", features) if checks_its_rows or not features else features)


def _parts(part: Any) -> Iterator[Any]:
    yield part
    for child in _children(part):
        yield from _parts(child)


def _children(part: Any) -> Iterator[Any]:
    if isinstance(part, dict):
        part = list(part.values())
    elif hasattr(part, "__dict__") and not isinstance(part, type):
        part = list(vars(part).values())
    elif isinstance(part, np.ndarray) and part.dtype == object:
        part = list(part.flat)
    for child in part if isinstance(part, list | tuple) else ():
        yield from _children(child) if isinstance(child, list | tuple) else [child]


def _check_nodes(left: np.ndarray, right: np.ndarray, feature: np.ndarray, inner: np.ndarray, features: int) -> None:
    """Every path must run forwards, within the tree, and read columns that exist."""
    own = np.flatnonzero(inner)
    _require(len(inner) > 0)
    for children in (left[inner], right[inner]):
        _require(((children > own) & (children < len(inner))).all())
    _require(((feature[inner] >= 0) & (feature[inner] < features)).all())


def _require(condition: Any) -> None:
    if not condition:
        raise ValueError("a tree in the estimator points outside itself")
