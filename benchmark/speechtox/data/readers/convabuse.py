"""ConvAbuse (Cercas Curry et al. 2021): what people said to two chat assistants, with a row per rating."""

from pathlib import Path

import pandas as pd

from speechtox.data.card import Card
from speechtox.data.readers.base import Reader
from speechtox.data.readers.files import files_under, found_or_downloaded, published_rows
from speechtox.data.splits import halves

COLUMNS = {"example_no": "id", "conv_id": "group", "user": "text", "bot": "source"}
ABUSIVE_RATINGS = ["is_abuse.-1", "is_abuse.-2", "is_abuse.-3"]


class ConvAbuse(Reader):
    fixed_order = True

    def read(self, card: Card, data: Path | None) -> pd.DataFrame:
        path = found_or_downloaded(card, files_under(data), "ConvAbuseEMNLPfull.csv")
        ratings = published_rows(path, [*COLUMNS, *ABUSIVE_RATINGS]).rename(columns=COLUMNS)
        ratings["share"] = (ratings[ABUSIVE_RATINGS] == "1").any(axis=1).groupby(ratings.text).transform("mean")
        # A turn counts as of the first conversation that has it: "yes" alone would otherwise link hundreds.
        turns = ratings.drop_duplicates("text")
        tied = turns.share == 0.5
        self.notes.append(f"Left out {tied.sum()} turns on which the raters were evenly divided.")
        harmless, harmful = card.classes
        turns = turns[~tied].assign(label=(turns.share > 0.5).map({False: harmless, True: harmful}))
        return turns.drop(columns=[*ABUSIVE_RATINGS, "share"]).assign(split=halves(turns, turns.label))
