"""Our system: a ridge classifier over frozen views of a clip, calibrated out of fold. See docs/flagship.md."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, PositiveFloat
from safetensors.numpy import load_file, save_file

from speechtox.data.splits import FOLDS, folds
from speechtox.errors import unknown
from speechtox.features.vectors import Vectors
from speechtox.runtime.files import read_json_gz, write_json_gz
from speechtox.systems import calibration, ridge
from speechtox.systems.base import Context, System, log_likelihood
from speechtox.systems.controls import SentenceCounts

PREDICT_CLIPS = 4096  # at a time


class Flagship(System):
    """Two heads are fitted: `text` for clips without a recording, and `joint` for those with one.

    Args:
        text: The views of the transcript, by name.
        weights: Each view's share of the text kernel, by name; 1 if left out.
        audio: The view of the recording.
        audio_share: Its share of the joint kernel.
        penalties: The ridge's regularisation; the one with the best out-of-fold likelihood is kept.
        memory: Let the training labels of the same sentence update a prediction.
    """

    VERSION = 1  # also of ridge.py and calibration.py
    PARTS = (SentenceCounts,)

    def __init__(
        self,
        text: dict[str, Vectors | None],
        weights: dict[str, NonNegativeFloat] | None = None,
        audio: Vectors | None = None,
        audio_share: Annotated[float, Field(ge=0, le=1)] = 0.3,
        penalties: Annotated[Sequence[PositiveFloat], Field(min_length=1)] = (0.3, 1.0, 3.0),
        memory: bool = True,
    ) -> None:
        strangers = [name for name in weights or {} if name not in text]
        if strangers:
            raise unknown("view in `weights`:", strangers[0], text)
        self.text = {name: view for name, view in text.items() if view}
        self.weights = np.array([(weights or {}).get(name, 1.0) for name in self.text])
        if not self.weights.any():
            raise ValueError("`text` needs at least one view with a weight above 0.")
        self.audio, self.audio_share, self.penalties = audio, audio_share, penalties
        self.memory = memory
        self.heads: dict[str, np.ndarray] = {}  # "<head>.<view's number, scaling or memory>"

    @property
    def _has_joint_head(self) -> bool:
        return "joint.scaling" in self.heads

    def prepare(self, clips: pd.DataFrame) -> None:
        for view in self.text.values():
            view.prepare(clips)
        if self.audio:
            self.audio.prepare(clips[clips.recording != ""])

    def fit(self, train: pd.DataFrame, dev: pd.DataFrame, context: Context) -> None:
        self.seen = SentenceCounts.of(train if self.memory else train[:0], context.classes)
        shares = self.weights / self.weights.sum()
        text = [view.fit_transform(train) for view in self.text.values()]
        self._fit_head("text", list(zip(text, shares, strict=True)), train, context)
        recorded = (train.recording != "").to_numpy()
        if self.audio and train.target[recorded].nunique() == context.classes:
            audio = _spread(self.audio.fit_transform(train[recorded]), recorded)
            views = [*zip(text, shares * (1 - self.audio_share), strict=True), (audio, self.audio_share)]
            self._fit_head("joint", views, train, context)

    def _fit_head(self, head: str, views: list[tuple[Any, float]], train: pd.DataFrame, context: Context) -> None:
        targets, classes = train.target.to_numpy(), context.classes
        fold = folds(targets, train.cluster.to_numpy(), context.seed)
        # A problem for each penalty, inner fold (the last holds nothing out) and class.
        shape = (len(self.penalties), FOLDS + 1, classes)
        penalty_of, fold_of, class_of = np.indices(shape).reshape(3, -1)
        views = [*views, (np.ones((len(train), 1), np.float32), 1.0)]  # the intercept
        indicators, included = (targets[:, None] == class_of) - 1 / classes, fold[:, None] != fold_of
        coefficients = ridge.solve(views, indicators, included, np.array(self.penalties, np.float32)[penalty_of])
        scores = ridge.scores([rows for rows, _ in views], coefficients).reshape(-1, *shape)
        out_of_fold = scores[np.arange(len(train)), :, fold].swapaxes(0, 1)  # [penalties, clips, classes]
        scalings = [calibration.fit_scaling(each, targets) for each in out_of_fold]
        calibrated = [calibration.scaled(*pair) for pair in zip(out_of_fold, scalings, strict=True)]
        best = int(np.argmax([log_likelihood(each, targets) for each in calibrated]))
        scaling, strength = scalings[best], calibration.fit_memory(calibrated[best], self.seen(train), targets)
        self.heads |= {
            f"{head}.{n}": part.reshape(-1, *shape)[:, best, -1].copy() for n, part in enumerate(coefficients)
        }
        self.heads |= {f"{head}.scaling": scaling, f"{head}.memory": np.array([strength])}

    def predict(self, clips: pd.DataFrame) -> np.ndarray:
        self.prepare(clips if self._has_joint_head else clips.assign(recording=""))
        return np.concatenate(
            [self._predict(clips[at : at + PREDICT_CLIPS]) for at in range(0, len(clips), PREDICT_CLIPS)]
        )

    def _predict(self, clips: pd.DataFrame) -> np.ndarray:
        text, counts = [view.transform(clips) for view in self.text.values()], self.seen(clips)
        probabilities = self._apply_head("text", text, counts)
        recorded = (clips.recording != "").to_numpy()
        if self.audio and self._has_joint_head and recorded.any():
            audio = _spread(self.audio.transform(clips[recorded]), recorded)
            probabilities[recorded] = self._apply_head("joint", [*text, audio], counts)[recorded]
        return probabilities

    def _apply_head(self, head: str, matrices: list[Any], counts: np.ndarray) -> np.ndarray:
        matrices = [*matrices, np.ones((len(counts), 1), np.float32)]
        scores = ridge.scores(matrices, [self.heads[f"{head}.{number}"] for number in range(len(matrices))])
        probabilities = calibration.scaled(scores, self.heads[f"{head}.scaling"])
        return calibration.with_memory(probabilities, counts, self.heads[f"{head}.memory"][0])

    def _views_in_use(self) -> dict[str, Vectors]:
        views = {f"text-{name}": view for name, view in self.text.items()}
        return views | ({"audio": self.audio} if self.audio and self._has_joint_head else {})

    def parameters(self) -> int:
        frozen = sum(view.frozen_parameters() for view in self._views_in_use().values())
        return frozen + sum(part.size for part in self.heads.values())

    def save(self, folder: Path) -> None:
        write_json_gz(folder / "counts.json.gz", self.seen.counts)
        save_file(self.heads, folder / "heads.safetensors")
        for name, view in self._views_in_use().items():
            view.save(folder / name)

    def load(self, folder: Path, context: Context) -> None:
        self.seen = SentenceCounts(read_json_gz(folder / "counts.json.gz"), context.classes)
        self.heads = load_file(folder / "heads.safetensors")
        for name, view in self._views_in_use().items():
            view.load(folder / name)


def _spread(rows: np.ndarray, present: np.ndarray) -> np.ndarray:
    """A row for every clip. One without a recording gets zeros, which after standardising is the average."""
    if present.all():
        return rows
    spread = np.zeros((len(present), rows.shape[1]), np.float32)
    spread[present] = rows
    return spread
