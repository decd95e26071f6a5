"""The self-contained HTML report: report.html with transcripts and audio, report-public.html with neither."""

import base64
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from speechtox.data.audio.recordings import Recordings, note_origins
from speechtox.data.audio.samples import SAMPLE_RATE, encode_opus
from speechtox.errors import InputError
from speechtox.report.sections import Section, label
from speechtox.results.comparison import Comparison
from speechtox.results.entries import Entry
from speechtox.results.folder import Results
from speechtox.runtime.cache import Shelf
from speechtox.runtime.files import without_folders, write_atomic

ERRORS_PER_SYSTEM = 25
PLAYABLE_CLIPS = 120
PLAYABLE_SECONDS = 30
BIT_RATE = 16_000


def write_pages(results: Results, comparison: Comparison, headline: list[Section], supporting: list[Section]) -> None:
    import jinja2

    from speechtox.report.plots import figures

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    template, subset = environment.get_template("page.html.j2"), comparison.primary
    entries = [entry for entry in comparison.ranked if entry.predicted(subset)]
    errors = {" · ".join(label(entry)): _errors(comparison, entry) for entry in entries}
    with ThreadPoolExecutor(1) as pool:  # audio is encoded while the plots are drawn
        shown = pool.submit(
            _shown_clips,
            results.clips(comparison.task.data),
            [error["row"] for each in errors.values() for error in each],
        )
        plots, png = figures(comparison)
    if png:
        write_atomic(results.folder / "comparison.png", png)
    page = {
        "title": comparison.task.title,
        "evaluation": subset.name,
        "classes": comparison.classes,
        "headline": headline,
        "supporting": supporting,
        "plots": plots,
        "confusions": {" · ".join(label(entry)): comparison.confusion(entry, subset).tolist() for entry in entries},
        "errors": list(errors.items()),
        "limits": {"errors": ERRORS_PER_SYSTEM, "clips": PLAYABLE_CLIPS, "seconds": PLAYABLE_SECONDS},
    }
    write_atomic(results.folder / "report-public.html", template.render(page, clips={}))
    write_atomic(results.folder / "report.html", template.render(page, clips=shown.result()))


def _errors(comparison: Comparison, entry: Entry) -> list[dict[str, Any]]:
    """The first seed's most confident mistakes."""
    subset, classes = entry.predicted(comparison.primary), comparison.classes
    probabilities = entry.probabilities[subset.protocol][0, subset.rows]
    wrong = np.flatnonzero(probabilities.argmax(1) != subset.targets)
    return [
        {
            "row": int(subset.rows[i]),
            "id": without_folders(comparison.task.ids[subset.rows[i]]),
            "truth": classes[subset.targets[i]],
            "predicted": classes[probabilities[i].argmax()],
            "probability": f"{probabilities[i].max():.2f}",
        }
        for i in wrong[np.argsort(-probabilities[wrong].max(1), stable=True)][:ERRORS_PER_SYSTEM]
    ]


def _shown_clips(clips: pd.DataFrame | None, rows: list[int]) -> dict[int, dict[str, str]]:
    if clips is None:
        return {}
    chosen = clips.iloc[list(dict.fromkeys(rows))]
    note_origins(chosen)
    shown = {clip.Index: {"text": clip.text} for clip in chosen.itertuples()}
    recordings, shelf = Recordings(), Shelf("report-audio", BIT_RATE, PLAYABLE_SECONDS)
    for clip in chosen[chosen.recording != ""].head(PLAYABLE_CLIPS).itertuples():
        opus = shelf.get(clip.recording)
        if opus is None:
            try:
                samples = recordings.waveform(clip.recording)[: PLAYABLE_SECONDS * SAMPLE_RATE]
            except InputError:  # the file has moved since the run; the page says that it has no audio
                continue
            opus = np.frombuffer(encode_opus(samples, BIT_RATE), np.uint8)
            shelf.put(clip.recording, opus)
        shown[clip.Index]["audio"] = base64.b64encode(opus.tobytes()).decode()
    return shown
