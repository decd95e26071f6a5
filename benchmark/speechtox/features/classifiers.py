"""A Hugging Face classifier with its own head, as an input that gives one logit of harm."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from pydantic import PositiveFloat
from scipy.special import logsumexp

from speechtox.data.audio import SAMPLE_RATE
from speechtox.data.audio.recordings import Recordings
from speechtox.errors import UnavailableError, unknown
from speechtox.features import pretrained
from speechtox.features.backbones import MAX_WINDOW_TOKENS, TextBackbone
from speechtox.features.base import Arrays, CachedInput, TextInput, batches_of_equal_length
from speechtox.features.batch_independence import same_in_any_batch
from speechtox.features.encoders import Frozen, TextEncoder
from speechtox.features.inference import for_inference, loading_dtype
from speechtox.features.spectral import RecordingInput, waveform
from speechtox.runtime import hardware, identity
from speechtox.runtime.cache import Shelf

OVERLAP_SHARE = 0.05  # of a window's tokens, so that a phrase on its edge is whole in the next
TEXTS_AT_ONCE = 4096


class HarmClassifier(pretrained.Pretrained, CachedInput):
    """Its features are [windows, outputs] logits. A long clip passes in windows, and the worst decides.

    Args:
        checkpoint: A Hugging Face name, `name@revision`, or a folder.
        harmful: The outputs that mean harm, by their names in the checkpoint's `id2label`.
        harmless: Or those that do not.
        multi_label: Whether each output is a probability of its own. By default, as the checkpoint says.
    """

    VERSION = 1
    AUTO_CLASS: ClassVar[str]
    shelf_name = "logits"

    def __init__(
        self,
        checkpoint: str,
        harmful: Sequence[str] = (),
        harmless: Sequence[str] = (),
        multi_label: bool | None = None,
    ) -> None:
        if bool(harmful) == bool(harmless):
            raise ValueError("name the classifier's outputs under either `harmful` or `harmless`.")
        self.checkpoint, self.harmful, self.harmless, self.multi_label = checkpoint, harmful, harmless, multi_label

    @property
    def follows_precision(self) -> bool:
        return True

    @property
    def width(self) -> int:
        return pretrained.config(self.source).num_labels

    @cached_property
    def _is_harmful(self) -> np.ndarray:
        """[outputs]."""
        names = [name for _, name in sorted(pretrained.config(self.source).id2label.items())]
        strangers = [name for name in (*self.harmful, *self.harmless) if name not in names]
        if strangers:
            raise unknown(f"output of {self.source.title}:", strangers[0], names)
        return np.isin(names, self.harmful) if self.harmful else ~np.isin(names, self.harmless)

    def harm(self, clips: pd.DataFrame) -> np.ndarray:
        """[clips] log-odds."""
        return np.array([self._harm_by_window(logits).max() for logits in self.features(clips)], float)

    def _harm_by_window(self, logits: np.ndarray) -> np.ndarray:
        harmful, harmless = logits[:, self._is_harmful], logits[:, ~self._is_harmful]
        says_multi_label = pretrained.config(self.source).problem_type == "multi_label_classification"
        if self.width == 1 or (says_multi_label if self.multi_label is None else self.multi_label):
            return harmful.max(1) if harmful.size else -harmless.max(1)
        if not (harmful.size and harmless.size):
            raise UnavailableError(f"{self.source.title} chooses one output, so name only some, or set multi_label")
        return logsumexp(harmful, axis=1) - logsumexp(harmless, axis=1)

    @cached_property
    def _loaded(self) -> tuple[Any, int]:
        model, report = pretrained.from_pretrained(
            self.AUTO_CLASS, self.source, dtype=loading_dtype(self.precision), output_loading_info=True
        )
        missing = sorted(name for name in report["missing_keys"] if "masked_spec_embed" not in name)
        if missing:  # transformers would make up a random head
            raise UnavailableError(f"{self.source.name} is no trained classifier: it lacks {missing[0]}")
        parameters = model.num_parameters()
        return for_inference(model, self.precision), parameters

    def frozen_parameters(self) -> int:
        return self._loaded[1]

    def shelves(self) -> dict[str, Shelf]:
        classifier = identity.of(self, without=("checkpoint", "harmful", "harmless", "multi_label"))
        settings = classifier, self.source.revision, self.precision, hardware.device().type
        return {self.shelf_name: Shelf(f"{self.source.title}-logits", *settings)}

    def bytes_needed(self, clips: pd.DataFrame) -> float:
        return len(clips) * 4096

    def prepare(self, clips: pd.DataFrame) -> None:
        self._harm_by_window(np.zeros((1, self.width)))  # a wrong name is found before any clip is read
        super().prepare(clips)

    def compute(self, clips: pd.DataFrame) -> Iterator[tuple[int, Arrays]]:
        for position, logits in self._clip_logits(clips):
            yield position, {self.shelf_name: logits}

    @abstractmethod
    def _clip_logits(self, clips: pd.DataFrame) -> Iterator[tuple[int, np.ndarray]]: ...

    @torch.inference_mode()
    def _output(self, inputs: dict[str, torch.Tensor], every_layer: bool = False) -> Any:
        placed = {
            name: values.to(hardware.device(), hardware.dtype() if values.is_floating_point() else None)
            for name, values in inputs.items()
        }
        model = self._loaded[0]
        with same_in_any_batch(model):
            return model(**placed, output_hidden_states=every_layer)


def _logits(output: Any) -> np.ndarray:
    return output.logits.float().cpu().numpy()


class TextClassifier(HarmClassifier, TextInput):
    VERSION = 1
    AUTO_CLASS = "AutoModelForSequenceClassification"
    _served: TextEncoder | None = None

    def also_serve(self, encoders: list[TextEncoder]) -> None:
        """One that reads the same checkpoint then shares its weights, and takes its features from this one's pass."""
        self._served = next((each for each in encoders if each.can_share_with(self)), None)
        if self._served:
            self._served.share(lambda: Frozen(TextBackbone(self._loaded[0].base_model).eval(), parameters=0))

    def bytes_needed(self, clips: pd.DataFrame) -> float:
        return super().bytes_needed(clips) + (self._served.bytes_needed(clips) if self._served else 0)

    def _clip_logits(self, clips: pd.DataFrame) -> Iterator[tuple[int, np.ndarray]]:
        for start in range(0, len(clips), TEXTS_AT_ONCE):
            for position, logits in self._text_logits(clips.iloc[start : start + TEXTS_AT_ONCE]):
                yield start + position, logits

    def _text_logits(self, clips: pd.DataFrame) -> Iterator[tuple[int, np.ndarray]]:
        windows, text_of = self._windows(clips.text.tolist())
        expected, served = np.bincount(text_of), self._served
        served_keys = served.keys_by_tokens(clips) if served else {}
        found: dict[int, list[np.ndarray]] = {}
        for batch in batches_of_equal_length(np.array([len(window) for window in windows])):
            tokens = torch.tensor([windows[number] for number in batch])
            output = self._output({"input_ids": tokens}, every_layer=bool(served_keys))
            for row, (number, logits) in enumerate(zip(batch, _logits(output), strict=True)):
                if served and (keys := served_keys.pop(tuple(windows[number]), None)):
                    served.keep(keys, torch.stack([layer[row] for layer in output.hidden_states]))
                text = text_of[number]
                found.setdefault(text, []).append(logits)
                if len(found[text]) == expected[text]:
                    yield text, np.stack(found.pop(text))

    def _windows(self, texts: list[str]) -> tuple[list[list[int]], list[int]]:
        """Each window's tokens, and the position of its text."""
        tokenizer = pretrained.tokenizer(self.source, as_published=True)
        positions = getattr(pretrained.config(self.source), "max_position_embeddings", MAX_WINDOW_TOKENS)
        size = min(tokenizer.model_max_length, positions, MAX_WINDOW_TOKENS)
        overlap = int(size * OVERLAP_SHARE)
        cut = tokenizer(texts, truncation=True, max_length=size, stride=overlap, return_overflowing_tokens=True)
        return cut["input_ids"], cut["overflow_to_sample_mapping"]


class AudioClassifier(HarmClassifier, RecordingInput):
    """`window_seconds` is the most that it hears at once."""

    VERSION = 1
    AUTO_CLASS = "AutoModelForAudioClassification"

    def __init__(
        self,
        checkpoint: str,
        harmful: Sequence[str] = (),
        harmless: Sequence[str] = (),
        multi_label: bool | None = None,
        window_seconds: PositiveFloat = 10,
    ) -> None:
        super().__init__(checkpoint, harmful, harmless, multi_label)
        self.window_seconds = window_seconds

    def _clip_logits(self, clips: pd.DataFrame) -> Iterator[tuple[int, np.ndarray]]:
        from torchaudio.functional import resample

        extractor, recordings = pretrained.from_pretrained("AutoFeatureExtractor", self.source), Recordings()
        rate = extractor.sampling_rate
        for position, recording in enumerate(clips.recording):
            samples = resample(waveform(recordings, recording), SAMPLE_RATE, rate)
            windows = samples.tensor_split(-(-len(samples) // round(self.window_seconds * rate)))
            inputs = (extractor(window.numpy(), sampling_rate=rate, return_tensors="pt") for window in windows)
            yield position, np.concatenate([_logits(self._output(each)) for each in inputs])
