"""Someone else's classifier, as it is."""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import expit, logit

from speechtox.features.classifiers import AudioClassifier, TextClassifier
from speechtox.systems.base import System


class Untrained(System):
    """A clip is harmful if the classifier gives harm more than `threshold`, which is moved to one half."""

    VERSION = 1
    trains = False
    binary = True

    def __init__(
        self,
        text: TextClassifier | None = None,
        audio: AudioClassifier | None = None,
        threshold: Annotated[float, Field(gt=0, lt=1)] = 0.5,
    ) -> None:
        classifier = text or audio
        if classifier is None or (text and audio):
            raise ValueError("give either `text` or `audio`, as a class from speechtox.features.classifiers.")
        self.classifier, self.threshold = classifier, threshold

    def prepare(self, clips: pd.DataFrame) -> None:
        self.classifier.prepare(clips)

    def predict(self, clips: pd.DataFrame) -> np.ndarray:
        harm = expit(self.classifier.harm(clips) - logit(self.threshold))
        return np.stack([1 - harm, harm] if self.context.harmless == 0 else [harm, 1 - harm], axis=1)

    def parameters(self) -> int:
        return self.classifier.frozen_parameters()
