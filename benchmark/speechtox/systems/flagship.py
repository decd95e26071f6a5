"""Our system: a ridge classifier over frozen views of a clip, calibrated out of fold. See docs/flagship.md."""

from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, PositiveFloat
from safetensors.numpy import load_file, save_file
from scipy import sparse

from speechtox.data.audio.trimming import trimmed
from speechtox.data.disguises import undisguised
from speechtox.data.parts import worst_of_each
from speechtox.data.splits import FOLDS, folds
from speechtox.data.text import sentence_key
from speechtox.errors import unknown
from speechtox.features.classifiers import TextClassifier
from speechtox.features.encoders import TextEncoder
from speechtox.features.vectors import Pooled, Vectors
from speechtox.runtime.files import read_json_gz, write_json_gz
from speechtox.systems import calibration, ridge
from speechtox.systems.anchors import anchors_for
from speechtox.systems.base import Context, System, log_likelihood
from speechtox.systems.controls import SentenceCounts
from speechtox.systems.pieces import Sizes, in_pieces

PREDICT_CLIPS = 4096  # at a time
ANCHOR_WEIGHT = 5  # training clips that each counts for
PRIOR_QUANTILE = 0.97  # of the harmless training sentences: the prior's logit counts from there, and never below 0
PRIOR_GAIN = 2  # log-odds of harm for each unit above that

Share = Annotated[float, Field(ge=0, le=1)]


class Flagship(System):
    """Two heads are fitted: `text` for clips without a recording, and `joint` for those with one.

    Args:
        text: The views of the transcript, by name.
        weights: Each view's share of the text kernel, by name; 1 if left out.
        audio: The view of the recording.
        audio_share: Its share of the joint kernel.
        penalties: The ridge's regularisation; the one with the best out-of-fold likelihood is kept.
        memory: Let the training labels of the same sentence update a prediction.
        balances: How far to raise rare classes, from 0 to 1; out-of-fold macro F1 chooses among them.
        prior: An outside classifier. Where it finds more harm than in nearly all harmless training clips, it counts.
        anchors: The language of model-written sentences to learn from as well.
        pieces: Score a long clip in pieces of the training clips' size, and let the worst decide.
        undisguise: Undo spaced and look-alike spellings.
        trim: Take the silence off each recording's ends.
    """

    VERSION = 2  # also of ridge.py, calibration.py, pieces.py, the anchors, disguises.py and trimming.py
    PARTS = (SentenceCounts,)

    def __init__(
        self,
        text: dict[str, Vectors | None],
        weights: dict[str, NonNegativeFloat] | None = None,
        audio: Vectors | None = None,
        audio_share: Share = 0.3,
        penalties: Annotated[Sequence[PositiveFloat], Field(min_length=1)] = (0.3, 1.0, 3.0),
        memory: bool = True,
        balances: Annotated[Sequence[Share], Field(min_length=1)] = (0.0,),
        prior: TextClassifier | None = None,
        anchors: Literal["en"] | None = None,
        pieces: bool = False,
        undisguise: bool = False,
        trim: bool = False,
    ) -> None:
        strangers = [name for name in weights or {} if name not in text]
        if strangers:
            raise unknown("view in `weights`:", strangers[0], text)
        self.text = {name: view for name, view in text.items() if view}
        self.weights = np.array([(weights or {}).get(name, 1.0) for name in self.text])
        if not self.weights.any():
            raise ValueError("`text` needs at least one view with a weight above 0.")
        self.audio, self.audio_share, self.penalties = audio, audio_share, penalties
        self.memory, self.balances, self.prior, self.anchors = memory, balances, prior, anchors
        self.pieces, self.undisguise, self.trim = pieces, undisguise, trim
        self.heads: dict[str, np.ndarray] = {}  # "<head>.<view's number, scaling or memory>", "sizes", "prior.level"

    @property
    def _has_joint_head(self) -> bool:
        return "joint.scaling" in self.heads

    def heard(self, clips: pd.DataFrame) -> pd.DataFrame:
        return trimmed(clips) if self.trim and self.audio else clips

    def _read(self, clips: pd.DataFrame) -> pd.DataFrame:
        if not self.undisguise:
            return clips
        texts = [undisguised(text, self.context.language == "en") for text in clips.text]
        return clips.assign(text=texts, sentence=[sentence_key(text) for text in texts])

    def prepare(self, clips: pd.DataFrame) -> None:
        self._fill_cache(self._read(self.heard(clips)))

    def _fill_cache(self, clips: pd.DataFrame) -> None:
        if self.prior and self.context.harmless is not None:
            sources = [view.source for view in self.text.values() if isinstance(view, Pooled)]
            self.prior.also_serve([source for source in sources if isinstance(source, TextEncoder)])
            self.prior.prepare(clips)
        for view in self.text.values():
            view.prepare(clips)
        if self.audio:
            self.audio.prepare(clips[clips.recording != ""])

    def fit(self, train: pd.DataFrame, dev: pd.DataFrame, context: Context) -> None:
        train = self._read(self.heard(train))
        self._fill_cache(train)
        self.seen = SentenceCounts.of(train if self.memory else train[:0], context.classes)
        if self.pieces:
            self.heads["sizes"] = np.array(astuple(Sizes.of(train)), float)
        if self.prior and context.harmless is not None:
            harmless = train[train.target == context.harmless].drop_duplicates("sentence")
            self.heads["prior.level"] = np.quantile(self.prior.harm(harmless), [PRIOR_QUANTILE]).clip(0)
        anchors, anchor_targets = anchors_for(self.anchors, context)
        shares = self.weights / self.weights.sum()
        text = [_stacked(view.fit_transform(train), view, anchors) for view in self.text.values()]
        self._fit_head("text", list(zip(text, shares, strict=True)), train, anchor_targets, context)
        recorded = (train.recording != "").to_numpy()
        if self.audio and train.target[recorded].nunique() == context.classes:
            audio = _spread(self.audio.fit_transform(train[recorded]), np.r_[recorded, np.zeros(len(anchors), bool)])
            views = [*zip(text, shares * (1 - self.audio_share), strict=True), (audio, self.audio_share)]
            self._fit_head("joint", views, train, anchor_targets, context)

    def _fit_head(
        self, head: str, views: list[tuple[Any, float]], train: pd.DataFrame, anchors: np.ndarray, context: Context
    ) -> None:
        """Each view has a row per training clip, then one for each of the `anchors`' targets."""
        targets, classes = train.target.to_numpy(), context.classes
        fold = folds(targets, train.cluster.to_numpy(), context.seed)
        views = [*views, (np.ones((len(train) + len(anchors), 1), np.float32), 1.0)]  # the intercept
        problems = ridge.Problems(
            targets=np.vstack([np.eye(classes)[targets], anchors]) - 1 / classes,
            weights=np.r_[np.ones(len(train)), np.full(len(anchors), ANCHOR_WEIGHT)],
            # An inner fold each, and a last one that holds nothing out.
            included=np.r_[fold, np.full(len(anchors), -1)][:, None] != np.arange(FOLDS + 1),
            penalties=np.array(self.penalties),
        )
        solution = ridge.solve(views, problems)
        out_of_fold = solution.scores[np.arange(len(train)), :, fold].swapaxes(0, 1)  # [penalties, clips, classes]
        scalings = [calibration.fit_scaling(each, targets) for each in out_of_fold]
        calibrated = [calibration.scaled(*pair) for pair in zip(out_of_fold, scalings, strict=True)]
        best = int(np.argmax([log_likelihood(each, targets) for each in calibrated]))
        scaling = calibration.balanced(scalings[best], out_of_fold[best], targets, self.balances)
        strength = calibration.fit_memory(calibrated[best], self.seen(train), targets)
        coefficients = ridge.coefficients(views, solution.duals[:, best, -1])
        self.heads |= {f"{head}.{number}": part for number, part in enumerate(coefficients)}
        self.heads |= {f"{head}.scaling": scaling, f"{head}.memory": np.array([strength])}

    def predict(self, clips: pd.DataFrame) -> np.ndarray:
        clips = self._read(self.heard(clips if self._has_joint_head else clips.assign(recording="")))
        if not self.pieces:
            return self._predict_all(clips)
        sentences, characters, longest, seconds = self.heads["sizes"]
        pieces = in_pieces(clips, Sizes(int(sentences), int(characters), int(longest), seconds))
        return worst_of_each(self._predict_all(pieces), pieces.index.to_numpy(), self.context.harmless)

    def _predict_all(self, clips: pd.DataFrame) -> np.ndarray:
        self._fill_cache(clips)
        return np.concatenate(
            [self._predict(clips.iloc[at : at + PREDICT_CLIPS]) for at in range(0, len(clips), PREDICT_CLIPS)]
        )

    def _predict(self, clips: pd.DataFrame) -> np.ndarray:
        text, counts = [view.transform(clips) for view in self.text.values()], self.seen(clips)
        probabilities = self._apply_head("text", text, counts)
        recorded = (clips.recording != "").to_numpy()
        if self.audio and self._has_joint_head and recorded.any():
            audio = _spread(self.audio.transform(clips[recorded]), recorded)
            probabilities[recorded] = self._apply_head("joint", [*text, audio], counts)[recorded]
        if self.prior is None or self.context.harmless is None:
            return probabilities
        excess = np.maximum(self.prior.harm(clips) - self.heads["prior.level"], 0)
        return calibration.with_harm_raised(probabilities, self.context.harmless, PRIOR_GAIN * excess)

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
        frozen += self.prior.frozen_parameters() if self.prior and "prior.level" in self.heads else 0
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


def _stacked(rows: Any, view: Vectors, anchors: pd.DataFrame) -> Any:
    if anchors.empty:
        return rows
    more = view.transform(anchors)
    return sparse.vstack([rows, more], format="csr") if sparse.issparse(rows) else np.vstack([rows, more])


def _spread(rows: np.ndarray, present: np.ndarray) -> np.ndarray:
    """A row for every clip. One without a recording gets zeros, which after standardising is the average."""
    if present.all():
        return rows
    spread = np.zeros((len(present), rows.shape[1]), np.float32)
    spread[present] = rows
    return spread
