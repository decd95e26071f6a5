"""The self-contained HTML report: report.html with transcripts and audio, report-public.html with neither."""

import base64
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from speechtox.data.audio.decoding import SAMPLE_RATE, encode_opus
from speechtox.data.audio.recordings import Recordings
from speechtox.errors import InputError
from speechtox.report.sections import Section, label, ranked
from speechtox.results.comparison import Comparison
from speechtox.results.records import Results
from speechtox.runtime.cache import Shelf
from speechtox.runtime.files import write_atomic

ERRORS_PER_SYSTEM = 25
PLAYABLE_CLIPS = 120
PLAYABLE_SECONDS = 30
BIT_RATE = 16_000


def write_reports(results: Results, comparison: Comparison, headline: list[Section], supporting: list[Section]) -> None:
    import jinja2

    from speechtox.report.plots import figures

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    template, view = environment.get_template("page.html.j2"), comparison.primary
    entries = [entry for entry in ranked(comparison) if len(entry.predicted(view).rows)]
    errors = {" · ".join(label(entry)): _errors(comparison, entry) for entry in entries}
    with ThreadPoolExecutor(1) as pool:  # audio is encoded while the plots are drawn
        shown = pool.submit(_shown_clips, results.clips(), [error["row"] for each in errors.values() for error in each])
        plots, png = figures(comparison)
    if png:
        write_atomic(results.folder / "comparison.png", png)
    page = {
        "title": comparison.task["title"],
        "evaluation": view.name,
        "classes": comparison.classes,
        "headline": headline,
        "supporting": supporting,
        "plots": plots,
        "confusions": {" · ".join(label(entry)): comparison.confusion(entry, view).tolist() for entry in entries},
        "errors": list(errors.items()),
        "limits": {"errors": ERRORS_PER_SYSTEM, "clips": PLAYABLE_CLIPS, "seconds": PLAYABLE_SECONDS},
    }
    write_atomic(results.folder / "report-public.html", template.render(page, clips={}))
    write_atomic(results.folder / "report.html", template.render(page, clips=shown.result()))


def _errors(comparison: Comparison, entry: Any) -> list[dict[str, Any]]:
    """The first seed's most confident mistakes."""
    view, classes = entry.predicted(comparison.primary), comparison.classes
    probabilities = entry.probabilities[view.protocol][0, view.rows]
    wrong = np.flatnonzero(probabilities.argmax(1) != view.targets)
    return [
        {
            "row": int(view.rows[i]),
            "id": comparison.task["ids"][view.rows[i]],
            "truth": classes[view.targets[i]],
            "predicted": classes[probabilities[i].argmax()],
            "probability": f"{probabilities[i].max():.2f}",
        }
        for i in wrong[np.argsort(-probabilities[wrong].max(1), stable=True)][:ERRORS_PER_SYSTEM]
    ]


def _shown_clips(clips: pd.DataFrame | None, rows: list[int]) -> dict[int, dict[str, str]]:
    if clips is None:
        return {}
    chosen = clips.iloc[list(dict.fromkeys(rows))]
    shown = {clip.Index: {"text": clip.text} for clip in chosen.itertuples()}
    recordings, shelf = Recordings(), Shelf("report-audio", BIT_RATE, PLAYABLE_SECONDS)
    for clip in chosen[chosen.recording != ""].head(PLAYABLE_CLIPS).itertuples():
        if (opus := shelf.get(clip.recording)) is None:
            try:
                samples = recordings.waveform(clip)[: PLAYABLE_SECONDS * SAMPLE_RATE]
            except InputError:  # the file has moved since the run; the page says that it has no audio
                continue
            shelf.put(clip.recording, opus := np.frombuffer(encode_opus(samples, BIT_RATE), np.uint8))
        shown[clip.Index]["audio"] = base64.b64encode(opus.tobytes()).decode()
    return shown
