"""What the shortcuts cost in macro F1: stand-ins for Whisper's padding, int8 and bf16, all together."""

import json
import time
from pathlib import Path
from typing import Any

import speechtox
from speechtox.results.records import OK
from speechtox.speed.paths import Setting, Timing

SEEDS, FIRST_SEED = 3, 100  # development folds, which no table reports
PLAIN = {"SPEECHTOX_PRECISION": "fp32"}  # the variables of the plain path's process


def _with_stock_whisper(setting: Setting) -> list[str]:
    """Recipe files for flagship and one network, with Whisper padded to 30 s."""

    def whisper(output: str) -> dict[str, Any]:
        arguments = {"checkpoint": setting.whisper, "output": output}
        return {"class_path": "speechtox.speed.usual.PaddedSpeechEncoder", "init_args": arguments}

    audio = {"flagship": {"init_args": {"source": whisper("layers")}}, "cross-modal-mbert": whisper("frames")}
    files = {system: Path(setting.scratch, f"plain-{system}.yaml") for system in audio}
    for system, file in files.items():
        file.write_text(json.dumps({"extends": system, "init_args": {"audio": audio[system]}}))
    return [str(file) for file in files.values()]


def scores(plain: bool, setting: Setting) -> Timing:
    systems = _with_stock_whisper(setting) if plain else ["flagship", "cross-modal-mbert"]
    evaluation, started = setting.task("telugu").main_evaluation, time.perf_counter()
    out = setting.scratch / f"quality-{plain}"
    options: dict[str, Any] = {"seeds": SEEDS, "first_seed": FIRST_SEED, "evaluations": evaluation}
    table = speechtox.bench(*setting.source("telugu"), systems, out=out, **options)
    ours = table[(table.evaluation == evaluation) & (table.metric == "macro_f1") & (table.status == OK)]
    found = ", ".join(f"{row.system} {row.value:.3f}" for row in ours.itertuples())
    return time.perf_counter() - started, f"macro F1 on {evaluation}, mean of {SEEDS} seeds: {found}"
