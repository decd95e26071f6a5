"""A scikit-learn classifier on one view."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from speechtox.features.vectors import Vectors
from speechtox.systems.base import Context, System
from speechtox.systems.estimators import load_estimator


class Classical(System):
    VERSION = 1

    def __init__(self, estimator: Any, text: Vectors | None = None, audio: Vectors | None = None) -> None:
        vectors = text or audio
        if vectors is None or (text and audio):
            raise ValueError("give either `text` or `audio`, as a class from speechtox.features.vectors.")
        if not (hasattr(type(estimator), "predict_proba") or hasattr(type(estimator), "decision_function")):
            raise ValueError("`estimator` needs the class_path of a scikit-learn classifier.")
        self.estimator, self.vectors = estimator, vectors

    def prepare(self, clips: pd.DataFrame) -> None:
        self.vectors.prepare(clips)

    def fit(self, train: pd.DataFrame, dev: pd.DataFrame, context: Context) -> None:
        if "random_state" in self.estimator.get_params():
            self.estimator.set_params(random_state=context.seed)
        self.estimator.fit(self.vectors.fit_transform(train), train.target.to_numpy())

    def predict(self, clips: pd.DataFrame) -> np.ndarray:
        rows = self.vectors.transform(clips)
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(rows)
        margins = self.estimator.decision_function(rows)  # ranked rightly, but not calibrated
        return softmax(np.stack([-margins, margins], axis=1) if margins.ndim == 1 else margins, axis=1)

    def parameters(self) -> int:
        nodes = sum(
            tree.tree_.node_count for tree in getattr(self.estimator, "estimators_", []) if hasattr(tree, "tree_")
        )
        return self.vectors.frozen_parameters() + nodes + np.size(getattr(self.estimator, "coef_", []))

    def save(self, folder: Path) -> None:
        import skops.io

        self.vectors.save(folder)
        skops.io.dump(self.estimator, folder / "estimator.skops")

    def load(self, folder: Path, context: Context) -> None:
        self.vectors.load(folder)
        self.estimator = load_estimator(folder / "estimator.skops", context.trust_code)
