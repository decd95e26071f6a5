"""Which clips each fit trains on and predicts."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from speechtox.data.text import sentence_key
from speechtox.errors import UnavailableError
from speechtox.runtime.files import digest

VERSION = 1  # raise it when clips would be divided differently
FOLDS = 5
DISJOINT_SHARES = (0.70, 0.85)  # where train ends and dev ends


@dataclass(frozen=True)
class Fit:
    """Row numbers. With no `dev` rows, a system that needs them holds some out of `train`."""

    name: str
    train: np.ndarray
    dev: np.ndarray
    predict: np.ndarray


def clusters(clips: pd.DataFrame, columns: tuple[str, ...]) -> np.ndarray:
    """A number per clip, shared by all clips that are linked through an equal, non-empty value in any column."""
    rows = np.arange(len(clips))
    starts, ends = [], []
    for column in columns:
        having = rows[(clips[column] != "").to_numpy()]
        values = pd.factorize(clips[column].iloc[having])[0]
        _, first, value_of = np.unique(values, return_index=True, return_inverse=True)
        starts.append(having)
        ends.append(having[first][value_of])  # each clip is tied to the first with its value
    ties = np.concatenate(starts), np.concatenate(ends)
    graph = sparse.coo_array((np.ones(len(ties[0])), ties), shape=(len(rows), len(rows)))
    return pd.factorize(connected_components(graph, directed=False)[1])[0]


def folds(targets: np.ndarray, groups: np.ndarray, seed: int, count: int = FOLDS) -> np.ndarray:
    """A fold per clip, stratified by class, with each group whole. Linear in the number of clips.

    Groups are dealt out, largest first, to the fold that has the least of their classes.
    """
    groups = pd.factorize(groups)[0]
    counts = np.zeros((groups.max() + 1, targets.max() + 1))
    np.add.at(counts, (groups, targets), 1)
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    # Jittered sizes: in strict order the largest groups would meet the same way under every seed.
    order = np.argsort(-counts.sum(axis=1) * np.random.default_rng(seed).uniform(0.25, 1, len(counts)))
    filled = np.zeros((count, counts.shape[1]))
    fold_of = np.empty(len(counts), int)
    for group in order:
        fold_of[group] = np.argmin(filled @ shares[group] + 1e-12 * filled.sum(axis=1))
        filled[fold_of[group]] += shares[group]
    return fold_of[groups]


def hold_out(train: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """An inner train and dev split that keeps groups whole and every class in train."""
    fold = folds(train.target.to_numpy(), train.cluster.to_numpy(), seed)
    for held in (fold == number for number in reversed(range(FOLDS))):
        if held.any() and train.target[~held].nunique() == train.target.nunique():
            return train[~held], train[held]
    raise UnavailableError("too few groups of clips to hold some out for early stopping")


def fits(clips: pd.DataFrame, protocol: str, seed: int) -> list[Fit]:
    """Rows are dealt out, and listed, by their `place`. Their order in the table then changes nothing."""
    rows = np.argsort(clips.place.to_numpy())
    if protocol == "binary":  # the same clips, with the harmful classes as one
        return [replace(fits(clips, "official", seed)[0], name=protocol)]
    if protocol in ("official", "disjoint"):
        split = (clips.split if protocol == "official" else disjoint_split(clips)).to_numpy()[rows]
        held_out = split != "train" if protocol == "official" else split == "test"
        return [Fit(protocol, rows[split == "train"], rows[split == "dev"], rows[held_out])]
    if protocol == "one-fold":  # the same clips under every seed
        return [replace(fits(clips, "cv-grouped", seed=0)[0], name=protocol)]
    pool = rows[clips.split.to_numpy()[rows] == "train"]
    groups = clips.cluster.to_numpy()[pool] if protocol == "cv-grouped" else pool
    fold = folds(clips.target.to_numpy()[pool], groups, seed)
    return [Fit(f"{protocol}-{k}", pool[fold != k], rows[:0], pool[fold == k]) for k in range(FOLDS)]


def predicted_rows(clips: pd.DataFrame, protocol: str) -> np.ndarray:
    """The rows that a protocol's fits predict between them, under any seed."""
    if protocol.startswith("cv-") or (protocol == "one-fold" and not (clips.split == "train").any()):
        return np.flatnonzero(clips.split == "train")
    return np.sort(fits(clips, protocol, seed=0)[0].predict)


def disjoint_split(clips: pd.DataFrame) -> pd.Series:
    """A 70/15/15 split that no sentence crosses. It follows from the sentences alone, so it is the same anywhere."""
    parts = np.searchsorted(DISJOINT_SHARES, _lots(clips))
    return pd.Series(np.array(["train", "dev", "test"])[parts], clips.index)


def halves(clips: pd.DataFrame, strata: pd.Series) -> np.ndarray:
    """`dev` or `test` for each clip. Linked clips go together, and each stratum's go to the two in turn."""
    lots = pd.Series(_lots(clips.assign(sentence=clips.text.map(sentence_key))), clips.index)
    turn = lots.groupby(strata.groupby(lots).transform("min")).rank(method="dense")
    return np.where(turn % 2 == 1, "test", "dev")


def _lots(clips: pd.DataFrame) -> np.ndarray:
    """A number from 0 to 1 that clips linked by group or sentence share."""
    linked = clusters(clips, ("group", "sentence"))
    names = clips.sentence.where(clips.sentence != "", clips.id).groupby(linked).transform("min")
    return np.array([int(digest(name)[:8], 16) / 16**8 for name in names])
