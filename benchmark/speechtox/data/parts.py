"""A long clip is one row of the task, and several for a system. Its worst part decides."""

import numpy as np
import pandas as pd

from speechtox.data.audio.recordings import SEGMENTED, Recordings
from speechtox.data.text import sentence_key

PART_CHARACTERS = 20_000  # the most that a system reads at once


def in_parts(clips: pd.DataFrame) -> pd.DataFrame:
    """A row per part, indexed by its clip's position. A segment of a recording gets its share of the transcript."""
    clips = clips.reset_index(drop=True)
    is_long = clips.recording.str.endswith(SEGMENTED) | (clips.text.str.len() > PART_CHARACTERS)
    if not is_long.any():
        return clips
    parts, recordings = [clips[~is_long]], Recordings()
    for position in clips.index[is_long]:
        clip = clips.loc[position]
        heard = pd.DataFrame(recordings.segments(clip.recording, clip.seconds))
        shares = _shares(clip.text, heard.seconds.to_numpy() + 1e-9)
        texts = [_shares(share, np.ones(len(share) // PART_CHARACTERS + 1)) for share in shares]
        rows = heard.assign(text=texts).explode("text")
        rows["sentence"] = rows.text.map(sentence_key)
        parts.append(clips.loc[[position] * len(rows)].assign(**rows.to_dict("list")))
    return pd.concat(parts).sort_index(kind="stable")


def _shares(text: str, weights: np.ndarray) -> list[str]:
    """Cut at the next space, if the script has any."""
    cuts = [0]
    for due in (np.cumsum(weights)[:-1] / weights.sum() * len(text)).astype(int):
        space = text.find(" ", due, due + 50)
        cuts.append(max(due, space))
    return [text[start:end].strip() for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True)]


def worst_of_each(probabilities: np.ndarray, clip_of: np.ndarray, harmless: int | None) -> np.ndarray:
    """[parts, classes] to [clips, classes]. With no harmless class there is no worst, and the parts are averaged."""
    if harmless is None:
        return pd.DataFrame(probabilities).groupby(clip_of).mean().to_numpy()
    return probabilities[worst_rows(probabilities, clip_of, harmless)]


def worst_rows(probabilities: np.ndarray, clip_of: np.ndarray, harmless: int) -> np.ndarray:
    """For each clip, the part that is least likely to be harmless, of those with a harmful label if it has any."""
    order = np.lexsort((probabilities[:, harmless], probabilities.argmax(1) == harmless, clip_of))
    return order[np.unique(clip_of[order], return_index=True)[1]]
