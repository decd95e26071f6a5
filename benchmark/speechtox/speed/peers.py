"""The fastest other libraries for each path, in int8 where they offer it. They are the optional extra `peers`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from speechtox.data.audio import decode
from speechtox.features import pretrained
from speechtox.features.backbones import WINDOW_SAMPLES
from speechtox.runtime import hardware
from speechtox.runtime.hub import resolve
from speechtox.speed import paths
from speechtox.speed.paths import Setting, Timing

MODULES = ("faster_whisper", "sentence_transformers", "onnx")
BATCH_TEXTS = 32


def convert(setting: Setting) -> Timing:
    """In a process of its own, so that it counts towards no peer's memory."""
    return paths.timed(lambda: (_converted_whisper(setting), _converted_bert(setting))), "converted"


def _converted_whisper(setting: Setting) -> str:
    from ctranslate2.converters import TransformersConverter

    folder = setting.scratch / "whisper-int8"
    if not folder.exists():
        TransformersConverter(setting.whisper, copy_files=["tokenizer.json"]).convert(str(folder), quantization="int8")
    return str(folder)


def _faster_whisper(setting: Setting) -> Any:
    from faster_whisper import WhisperModel

    return WhisperModel(_converted_whisper(setting), "cpu", compute_type="int8", cpu_threads=torch.get_num_threads())


def _transcriber(setting: Setting) -> Callable[[np.ndarray], str]:
    """Greedy, with no timestamps and no second tries."""
    model = _faster_whisper(setting)

    def transcribe(wave: np.ndarray) -> str:
        options = {"beam_size": 1, "temperature": 0, "without_timestamps": True, "condition_on_previous_text": False}
        return "".join(part.text for part in model.transcribe(wave / np.float32(32768), "en", **options)[0])

    return transcribe


def transcription(setting: Setting) -> Timing:
    transcribe = _transcriber(setting)
    return paths.transcription(setting, lambda waves: [transcribe(wave) for wave in waves])


def cascade(setting: Setting) -> Timing:
    import transformers

    transcribe, classify = _transcriber(setting), transformers.pipeline("text-classification", "unitary/toxic-bert")
    return paths.labelling(setting, lambda file: classify(transcribe(decode(file))))


def whisper_encoder(setting: Setting) -> Timing:
    """Each window at its own length, which CTranslate2 allows. It gives the last layer alone, and has no stand-ins."""
    model = _faster_whisper(setting)

    def encode(waves: list[np.ndarray]) -> None:
        for wave in waves:
            for window in np.array_split(wave / np.float32(32768), -(-len(wave) // WINDOW_SAMPLES)):
                model.encode(model.feature_extractor(window)[:, :3000])

    return paths.speech_features(setting, encode)


def sentence_transformers(setting: Setting) -> Timing:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(setting.bert, device="cpu", model_kwargs={"dtype": hardware.dtype()})
    return paths.text_features(setting, lambda texts: model.encode(texts, batch_size=BATCH_TEXTS))


class _LastLayer(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.model(tokens, attention_mask=mask).last_hidden_state


def _converted_bert(setting: Setting) -> Path:
    from onnxruntime.quantization import QuantType, quantize_dynamic

    whole, small = setting.scratch / "bert.onnx", setting.scratch / "bert-int8.onnx"
    if not small.exists():
        model = _LastLayer(pretrained.model(resolve(setting.bert), None)).eval()
        example = torch.ones(2, 8, dtype=torch.long), (torch.arange(8) < torch.tensor([[8], [5]])).long()
        axes = {name: {0: "texts", 1: "positions"} for name in ("tokens", "mask")}
        torch.onnx.export(model, example, whole, input_names=list(axes), dynamic_axes=axes, dynamo=False)
        quantize_dynamic(whole, small, op_types_to_quantize=["MatMul"], weight_type=QuantType.QInt8)
    return small


def onnx_runtime(setting: Setting) -> Timing:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(_converted_bert(setting), options, providers=["CPUExecutionProvider"])
    tokenizer = pretrained.tokenizer(resolve(setting.bert))

    def encode(texts: list[str]) -> None:
        by_length = sorted(tokenizer(texts, truncation=True)["input_ids"], key=len)
        for start in range(0, len(by_length), BATCH_TEXTS):
            batch = tokenizer.pad({"input_ids": by_length[start : start + BATCH_TEXTS]}, return_tensors="np")
            session.run(None, {"tokens": batch["input_ids"], "mask": batch["attention_mask"]})

    return paths.text_features(setting, encode)
