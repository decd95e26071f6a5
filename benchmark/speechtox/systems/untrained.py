"""Someone else's classifier, as it is."""

import math
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import expit, logit

from speechtox.data.parts import worst_of_each
from speechtox.features.classifiers import AudioClassifier, TextClassifier
from speechtox.systems.base import System
from speechtox.systems.pieces import Sizes, in_pieces

SENTENCES = Sizes(sentences=1, characters=100, longest=250, seconds=math.inf)


class Untrained(System):
    """
    Args:
        threshold: A clip is harmful if the classifier gives harm more than this, which is moved to one half.
        by_sentence: Score each sentence of a text alone, and let the worst decide.
    """

    VERSION = 1
    trains = False
    binary = True

    def __init__(
        self,
        text: TextClassifier | None = None,
        audio: AudioClassifier | None = None,
        threshold: Annotated[float, Field(gt=0, lt=1)] = 0.5,
        by_sentence: bool = False,
    ) -> None:
        classifier = text or audio
        if classifier is None or (text and audio):
            raise ValueError("give either `text` or `audio`, as a class from speechtox.features.classifiers.")
        self.classifier, self.threshold, self.by_sentence = classifier, threshold, by_sentence and text is not None

    def _pieces(self, clips: pd.DataFrame) -> pd.DataFrame:
        return in_pieces(clips, SENTENCES) if self.by_sentence else clips.reset_index(drop=True)

    def prepare(self, clips: pd.DataFrame) -> None:
        self.classifier.prepare(self._pieces(clips))

    def predict(self, clips: pd.DataFrame) -> np.ndarray:
        pieces = self._pieces(clips)
        harm = expit(self.classifier.harm(pieces) - logit(self.threshold))
        probabilities = np.stack([1 - harm, harm] if self.context.harmless == 0 else [harm, 1 - harm], axis=1)
        return worst_of_each(probabilities, pieces.index.to_numpy(), self.context.harmless)

    def parameters(self) -> int:
        return self.classifier.frozen_parameters()
