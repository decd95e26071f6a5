"""Model-written sentences that flagship learns from beside a task's own. docs/flagship.md says why."""

import numpy as np
import pandas as pd

from speechtox.data.text import sentence_key
from speechtox.recipe import RECIPES
from speechtox.systems.base import Context


def anchors_for(language: str | None, context: Context) -> tuple[pd.DataFrame, np.ndarray]:
    """Their clips, and [clips, classes] targets. Harm is shared evenly among the harmful classes."""
    texts: list[str] = []
    is_harmful: list[bool] = []
    if language and context.harmless is not None:
        for line in (RECIPES / f"anchors-{language}.txt").read_text(encoding="utf-8").splitlines():
            if line.startswith("["):
                heading = line
            elif line and not line.startswith("#"):
                texts.append(line)
                is_harmful.append(heading == "[harmful]")
    harmless = np.arange(context.classes) == context.harmless
    targets = np.where(np.array(is_harmful, bool)[:, None], ~harmless / (context.classes - 1), harmless)
    return pd.DataFrame(
        {"text": texts, "sentence": [sentence_key(text) for text in texts], "recording": "", "seconds": 0.0}
    ), targets
