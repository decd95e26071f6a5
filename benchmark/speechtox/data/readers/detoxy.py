"""DeToxy-B (Ghosh et al. 2022), as Mandal et al. 2024 use it: seven corpora, less the rows with an empty span."""

import html
import re
from pathlib import Path

import pandas as pd

from speechtox.data.card import Card
from speechtox.data.readers.base import Reader
from speechtox.data.readers.detoxy_audio import CORPORA, locate
from speechtox.data.readers.download import downloaded
from speechtox.data.readers.files import published_rows

SPLIT_FILES = {"train": "train.csv", "dev": "valid.csv", "test": "test.csv"}
TRIGGER_FILE = "trigger_test.csv"
COLUMNS = {
    "Dataset": "source",
    "FileName": "id",
    "text": "text",
    "label2a": "label",
    "Starting": "from",
    "Ending": "to",
}

# UTF-8 punctuation that was read as code page 850, once or twice. Longest first.
GARBLED = {"óÔé¼Ôäó": "’", "óÔé¼ÔÇØ": "—", "óÔé¼ª": "…", "óÔé¼": ""} | {
    sign.encode().decode("cp850"): sign for sign in "’‘“”—–…♫♪"
}


def repair(text: str) -> str:
    for garbled, sign in GARBLED.items():
        text = text.replace(garbled, sign)
    return html.unescape(re.sub(r"</?c>|<\d\d:[\d:.]+>", "", text)).replace("’", "'")


class Detoxy(Reader):
    fixed_order = True
    spans_may_overrun = True  # they come from subtitles
    recordings_may_be_damaged = True
    searches_all_of_data = True  # the corpora may lie beside its folder

    def read(self, card: Card, data: Path | None) -> pd.DataFrame:
        homes = [data, data / "data", data / "detoxy", data / "detoxy/data"] if data else []
        folder = next((home for home in homes if (home / "train.csv").is_file()), None) or downloaded(card)
        clips = pd.concat([_rows(folder / file).assign(split=split) for split, file in SPLIT_FILES.items()])
        empty_span = (clips["from"] != "") & (clips["from"] == clips["to"])
        clips = clips[clips.source.isin(list(CORPORA)) & ~empty_span].reset_index(drop=True)
        clips["text"] = clips.text.map(repair)
        clips["label"] = clips.label.replace(dict(zip("01", card.classes, strict=False)))
        clips["trigger"] = clips.id.isin(_rows(folder / TRIGGER_FILE).id) & (clips.split != "train")
        if data:
            clips[["audio", "start", "end"]] = locate(clips, data, self.notes)
        return clips.drop(columns=["from", "to"])


def _rows(path: Path) -> pd.DataFrame:
    return published_rows(path, list(COLUMNS), encoding="latin-1").rename(columns=COLUMNS)
