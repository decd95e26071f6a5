"""The paths that are timed. Each side of each runs in a process of its own, so that its peak memory is its own."""

import functools
import itertools
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import speechtox
from speechtox.batch import Batch, Shapes
from speechtox.data.audio import SAMPLE_RATE, decode
from speechtox.data.audio.recordings import Recordings
from speechtox.data.loading import load_task
from speechtox.data.task import Task
from speechtox.engine.description import new_system
from speechtox.features.encoders import SpeechEncoder, TextEncoder
from speechtox.features.inference import expect_varying_shapes
from speechtox.features.transcriber import Transcriber
from speechtox.networks.cross_modal import CrossModal
from speechtox.recipe import Recipe, find_recipe
from speechtox.runtime import cache, hardware
from speechtox.speed import usual
from speechtox.systems.base import Context
from speechtox.systems.datamodule import Batches, ByLength
from speechtox.systems.module import Classifier, Optimisation
from speechtox.systems.neural import Neural

SAMPLED_RECORDINGS, DEMO_UTTERANCES, LABELLED_CLIPS, SAMPLED_TEXTS = 16, 32, 6, 2000
Timing = tuple[float, str]  # seconds, and what was measured


@dataclass(frozen=True)
class Setting:
    data: Path | None  # holds telugu/, detoxy/ and speechocean762/; None takes the demo for each
    scratch: Path
    whisper: str = "openai/whisper-small"
    bert: str = "google-bert/bert-base-multilingual-cased"

    def source(self, name: str) -> tuple[str, Path | None]:
        return (name, self.data / name) if self.data else ("demo", None)

    def task(self, name: str, read_audio: bool = True) -> Task:
        return load_task(*self.source(name), read_audio=read_audio)


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    if hardware.device().type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - started


def _spread(clips: pd.DataFrame, count: int) -> pd.DataFrame:
    return clips.iloc[:: max(len(clips) // count, 1)].head(count)


def _recorded(task: Task) -> pd.DataFrame:
    return task.clips[task.clips.audio != ""]


def _spoken(setting: Setting) -> pd.DataFrame:
    """English utterances with `audio` and `text`."""
    if setting.data is None:
        return _spread(load_task("demo", read_audio=False).clips, DEMO_UTTERANCES)
    home = setting.data / "speechocean762"
    table = pd.read_csv(home / "clips.csv")
    return pd.DataFrame({"audio": [str(home / file) for file in table.audio], "text": table.transcript})


def transcription(setting: Setting, transcribe: Callable[[list[np.ndarray]], list[str]]) -> Timing:
    """`transcribe` takes int16 samples."""
    from torchmetrics.functional.text import word_error_rate
    from whisper.normalizers import EnglishTextNormalizer

    clips, normalised, heard = _spoken(setting), EnglishTextNormalizer(), list[str]()
    waves = [decode(file) for file in clips.audio]
    transcribe(waves[:1])
    seconds = timed(lambda: heard.extend(transcribe(waves)))
    rate = word_error_rate(list(map(normalised, heard)), list(map(normalised, clips.text)))
    return seconds, f"{len(clips)} utterances, word error rate {rate:.3f}"


def _in_memory(waves: list[np.ndarray]) -> pd.DataFrame:
    return pd.DataFrame([Recordings().remember(wave) for wave in waves])


def transcription_ours(setting: Setting) -> Timing:
    transcriber = Transcriber(setting.whisper, "en")

    def transcribe(waves: list[np.ndarray]) -> list[str]:
        with cache.bypassed():
            return transcriber.transcribe(_in_memory(waves))

    return transcription(setting, transcribe)


def labelling(setting: Setting, label: Callable[[str], object]) -> Timing:
    """From a file to its label, one at a time."""
    files = sorted(_spoken(setting).audio, key=lambda file: abs(len(decode(file)) / SAMPLE_RATE - 5))[:LABELLED_CLIPS]
    label(files[0])
    seconds = timed(lambda: [label(file) for file in files]) / len(files)
    return seconds, f"mean of the {len(files)} clips nearest 5 s"


def labelling_ours(setting: Setting) -> Timing:
    return labelling(setting, speechtox.load("toxic-bert").predict)


def labelling_flagship(setting: Setting) -> Timing:
    return labelling(setting, speechtox.load(setting.scratch / "english-flagship").predict)


def train_english_flagship(setting: Setting) -> Timing:
    """On the demo, which has audio. Its clips are short, so some of those to label take another pass, in pieces."""
    return timed(lambda: speechtox.train("demo", "flagship", setting.scratch / "english-flagship")), "the demo"


def speech_features(setting: Setting, encode: Callable[[list[np.ndarray]], object]) -> Timing:
    clips = _spread(_recorded(setting.task("telugu", read_audio=False)), SAMPLED_RECORDINGS)
    waves = [decode(file) for file in clips.audio]
    encode([waves[0][:-1]])
    return timed(lambda: encode(waves)), f"{len(waves)} clips of {np.mean(list(map(len, waves))) / SAMPLE_RATE:.0f} s"


def whisper_ours(setting: Setting) -> Timing:
    encoder = SpeechEncoder(setting.whisper)
    return speech_features(setting, lambda waves: encoder.prepare(_in_memory(waves)))


def text_features(setting: Setting, encode: Callable[[list[str]], object]) -> Timing:
    distinct = setting.task("detoxy", read_audio=False).clips.drop_duplicates("text")
    texts = _spread(distinct, SAMPLED_TEXTS).text.tolist()
    encode(["A sentence to warm up with."])
    return timed(lambda: encode(texts)), f"{len(texts):,} distinct transcripts"


def text_ours(setting: Setting) -> Timing:
    encoder = TextEncoder(setting.bert, "layers")
    return text_features(setting, lambda texts: encoder.prepare(pd.DataFrame({"text": texts})))


def _step_seconds(classifier: Classifier, batches: Iterable[Batch], mixed: bool, fused: bool) -> float:
    """The mean time of an optimiser step, after one that warms up."""
    device = hardware.device()
    classifier.to(device).train()
    optimiser = torch.optim.AdamW([w for w in classifier.parameters() if w.requires_grad], 1e-5, fused=fused)

    def step(batch: Batch) -> None:
        with torch.autocast(device.type, torch.bfloat16, enabled=mixed and hardware.trains_in_bf16()):
            logits = classifier(classifier.transfer_batch_to_device(batch, device, 0))
        logits.float().logsumexp(1).mean().backward()
        optimiser.step()
        optimiser.zero_grad()

    seconds = [timed(functools.partial(step, batch)) for batch in batches][1:]
    return sum(seconds) / len(seconds)


def _training_batches(recipe: Recipe, clips: pd.DataFrame, size: int, count: int) -> tuple[Classifier, list[Batch]]:
    system = new_system(recipe)
    assert isinstance(system, Neural)
    expect_varying_shapes()
    classifier = system.new_classifier(clips, Context(tuple(map(str, range(clips.target.max() + 1)))))
    batches = Batches(clips, system.audio, system.text)
    drawn = itertools.islice(ByLength(batches.lengths, size, seed=0), count + 1)
    return classifier, [batches[positions].batch for positions in drawn]


def _fusion_batches(setting: Setting, count: int) -> tuple[Classifier, list[Batch], int]:
    # Padded in full, a batch of 32 needs more memory than a laptop has.
    size = 32 if hardware.device().type == "cuda" else 4
    task = setting.task("detoxy", read_audio=False)
    clips = replace(task, clips=_spread(task.clips, 512).reset_index(drop=True)).with_synthetic_audio().clips
    return *_training_batches(find_recipe("attentive-fusion-spm", "paper"), clips, size, count), size


def _steps(on_cpu: int) -> int:
    return 12 if hardware.device().type == "cuda" else on_cpu


def fusion_step_usual(setting: Setting) -> Timing:
    classifier, batches, size = _fusion_batches(setting, _steps(1))
    return _step_seconds(classifier, map(usual.padded_in_full, batches), False, False), f"{size} clips of 3,000 frames"


def fusion_step_ours(setting: Setting) -> Timing:
    classifier, batches, size = _fusion_batches(setting, _steps(12))
    return _step_seconds(classifier, batches, True, True), f"{size} synthetic clips, mean of {len(batches) - 1} steps"


def finetune_step_usual(setting: Setting) -> Timing:
    clips = _spread(_recorded(setting.task("telugu", read_audio=False)), 4)
    whisper, bert = usual.Whisper(setting.whisper), usual.Bert(setting.bert)
    network = CrossModal(Shapes(5, whisper.encoder.config.hidden_size, bert.model.config.hidden_size))
    batches = [Batch(whisper.inputs(clips), bert.inputs(clips))] * (1 + _steps(1))
    return _step_seconds(Classifier(whisper, bert, network, Optimisation()), batches, False, False), "4 clips of 30 s"


def finetune_step_ours(setting: Setting) -> Timing:
    clips = Recordings().attach(_spread(_recorded(setting.task("telugu", read_audio=False)), 4 * 13))[0]
    checkpoints = {"audio.checkpoint": setting.whisper, "text.checkpoint": setting.bert}
    classifier, batches = _training_batches(
        find_recipe("cross-modal-mbert", "paper").with_settings(checkpoints), clips, 4, 12
    )
    return _step_seconds(classifier, batches, True, True), f"4 clips, mean of {len(batches) - 1} steps"


def table_of(name: str, setting: Setting) -> Timing:
    task, data = setting.source(name) if name != "demo" else (name, None)
    return timed(lambda: speechtox.bench(task, data, out=setting.scratch, rerun=True)), "the default line-up, cold"
