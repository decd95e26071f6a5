"""The paths that are timed. Each side of each runs in a process of its own, so that its peak memory is its own."""

import functools
import itertools
import json
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch

import speechtox
from speechtox.batch import Batch, Shapes
from speechtox.data.audio.recordings import Recordings
from speechtox.data.loading import load_task
from speechtox.data.splits import fits, hold_out
from speechtox.data.task import Task
from speechtox.engine.description import new_system
from speechtox.features.encoders import SpeechEncoder, TextEncoder
from speechtox.features.inference import expect_varying_shapes
from speechtox.networks.cross_modal import CrossModal
from speechtox.recipe import Recipe, find_recipe
from speechtox.results.folder import Results
from speechtox.results.records import OK
from speechtox.runtime import hardware
from speechtox.runtime.specs import levels
from speechtox.speed import usual
from speechtox.systems.base import Context
from speechtox.systems.datamodule import Batches, ByLength
from speechtox.systems.module import Classifier, Optimisation
from speechtox.systems.neural import Neural

SAMPLED_RECORDINGS, SAMPLED_TEXTS, BULK_CLIPS = 12, 256, 48
Timing = tuple[float, str]  # seconds, and what was measured


@dataclass(frozen=True)
class Setting:
    data: Path | None  # holds telugu/ and detoxy/; None takes the demo for both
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


def _usual_seconds_per_clip(encoder: Any, clips: pd.DataFrame) -> float:
    """Padding makes every clip cost the same, so a sample scales exactly."""
    count, batch = (SAMPLED_RECORDINGS, 4) if isinstance(encoder, usual.Whisper) else (SAMPLED_TEXTS, 32)
    encoder, sample = encoder.eval().to(hardware.device()), _spread(clips, count)
    usual.encode(encoder, sample[:1], 1)
    return timed(lambda: usual.encode(encoder, sample, batch)) / len(sample)


def whisper_usual(setting: Setting) -> Timing:
    clips = _recorded(setting.task("telugu", read_audio=False))
    seconds = _usual_seconds_per_clip(usual.Whisper(setting.whisper), clips) * len(clips)
    return seconds, f"{SAMPLED_RECORDINGS} clips, scaled up"


def whisper_ours(setting: Setting) -> Timing:
    clips, encoder = _recorded(setting.task("telugu", read_audio=False)), SpeechEncoder(setting.whisper)
    encoder.frozen_parameters()  # loads the model, which neither side's time includes
    return timed(lambda: encoder.prepare(Recordings().attach(clips)[0])), f"all {len(clips)} clips, cold"


def text_usual(setting: Setting) -> Timing:
    clips = setting.task("detoxy", read_audio=False).clips
    return _usual_seconds_per_clip(usual.Bert(setting.bert), clips) * len(clips), f"{SAMPLED_TEXTS} clips, scaled up"


def text_ours(setting: Setting) -> Timing:
    clips, encoder = setting.task("detoxy", read_audio=False).clips, TextEncoder(setting.bert)
    encoder.frozen_parameters()
    return timed(lambda: encoder.prepare(clips)), f"all {len(clips):,} clips, cold"


def _step_seconds(classifier: Classifier, batches: Iterable[Batch], mixed: bool, fused: bool) -> float:
    """The mean time of an optimiser step, after one that warms up."""
    device = hardware.device()
    classifier.to(device).train()
    optimiser = torch.optim.AdamW([w for w in classifier.parameters() if w.requires_grad], 1e-5, fused=fused)

    def step(batch: Batch) -> None:
        with torch.autocast(device.type, torch.bfloat16, enabled=mixed and hardware.precision() == "bf16"):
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


def table_ours(setting: Setting) -> Timing:
    return timed(lambda: speechtox.bench(*setting.source("telugu"), out=setting.scratch)), "the default line-up, cold"


def table_usual(setting: Setting) -> Timing:
    """The fits and epochs of our run, with each network's encoders rerun every epoch and padded in full.

    It errs low: only the kept learning rate's epochs count, heads cost nothing, and linear systems encode once.
    """
    task, total = setting.task("telugu"), 0.0

    @functools.cache
    def encoder_seconds(class_path: str, checkpoint: str) -> float:
        encoder = usual.Whisper(checkpoint) if class_path.endswith("SpeechEncoder") else usual.Bert(checkpoint)
        return _usual_seconds_per_clip(encoder, _recorded(task))

    for record in Results(setting.scratch / task.card.name).records():
        if record.status != OK:
            continue
        encoders = [level for level in levels(record.recipe, "class_path") if level["class_path"].endswith("Encoder")]
        per_clip = sum(encoder_seconds(level["class_path"], level["init_args"]["checkpoint"]) for level in encoders)
        clip_epochs = sum(fit.train_clips * len(fit.history) for fit in record.fits)
        if clip_epochs and not encoders:
            per_clip = _padded_training_seconds_per_clip(task, find_recipe(record.system, language=task.card.language))
        total += per_clip * (clip_epochs or len(task.clips))
    return total, "its epochs times sampled costs"


def _padded_training_seconds_per_clip(task: Task, recipe: Recipe) -> float:
    clips = hold_out(task.rows(fits(task.clips, "official", 0)[0].train, need_audio=True), 0)[0]
    classifier, batches = _training_batches(recipe, clips, 32, 4)
    frames = usual.MEL_FRAMES // recipe.system["init_args"]["audio"]["init_args"]["stride"]
    return _step_seconds(classifier, (usual.padded_in_full(batch, frames) for batch in batches), False, False) / 32


def _flagship(setting: Setting) -> tuple[Any, pd.DataFrame]:
    folder = setting.scratch / "flagship"
    if not folder.exists():
        task, data = setting.source("telugu")
        speechtox.train(task, "flagship", folder, data)
    model, clips = speechtox.load(folder), _recorded(setting.task("telugu"))
    model.predict(clips.audio.iloc[0], transcript=clips.text.iloc[0])
    return model, clips


def predict_one(setting: Setting) -> Timing:
    model, clips = _flagship(setting)
    nearest = clips.iloc[(clips.seconds - 10).abs().argsort()[:5]]
    seconds = timed(lambda: [model.predict(clip.audio, transcript=clip.text) for clip in nearest.itertuples()])
    return seconds / len(nearest), f"mean of 5 clips of {nearest.seconds.mean():.0f} s"


def predict_bulk(setting: Setting) -> Timing:
    model, clips = _flagship(setting)
    sample = _spread(clips, BULK_CLIPS)
    table = setting.scratch / "bulk.csv"
    sample[["audio", "text"]].to_csv(table, index=False)
    seconds = timed(lambda: model.predict(table))
    return seconds, f"{len(sample)} clips, {sample.seconds.sum() / seconds:.0f}x real time"


def quality(plain: bool, setting: Setting) -> Timing:
    """flagship's score with every shortcut, or with stock Whisper padded to 30 s and all encoders in fp32."""
    system = "flagship"
    if plain:
        os.environ["SPEECHTOX_PRECISION"] = "fp32"
        source: dict[str, Any] = {"class_path": "speechtox.speed.usual.PaddedSpeechEncoder"}
        source["init_args"] = {"checkpoint": setting.whisper, "output": "layers"}
        recipe = {"extends": "flagship", "init_args": {"audio": {"init_args": {"source": source}}}}
        system = str(setting.scratch / "plain.yaml")
        Path(system).write_text(json.dumps(recipe))
    first, started = next(iter(setting.task("telugu").evaluations)), time.perf_counter()
    out = setting.scratch / f"quality-{plain}"
    table = speechtox.bench(*setting.source("telugu"), system, seeds=3, out=out, evaluations=first)
    return time.perf_counter() - started, f"macro F1 {table.value[0]:.3f} on {first}, mean of 3 seeds"
