"""HateCheck (Röttger et al. 2021): written test cases, each of one function."""

from pathlib import Path

import pandas as pd

from speechtox.data.card import Card
from speechtox.data.readers.base import Reader
from speechtox.data.readers.files import files_under, found_or_downloaded, published_rows
from speechtox.data.splits import halves

COLUMNS = {
    "case_id": "id",
    "test_case": "text",
    "label_gold": "label",
    "templ_id": "group",
    "functionality": "function",
    "target_ident": "target_group",
}
# Functions that mean the same under a toxicity task's labels as under HateCheck's.
THEMES = {
    "threat_dir_h": "threats",
    "threat_norm_h": "threats",
    "ident_neutral_nh": "identity mentions",
    "ident_pos_nh": "identity mentions",
}


class HateCheck(Reader):
    fixed_order = True

    def read(self, card: Card, data: Path | None) -> pd.DataFrame:
        path = found_or_downloaded(card, files_under(data), "test_suite_cases.csv")
        cases = published_rows(path, list(COLUMNS)).rename(columns=COLUMNS)
        cases = cases[~cases.function.str.startswith("spell_")]  # misspellings cannot be spoken
        return cases.assign(theme=cases.function.map(THEMES).fillna(""), split=halves(cases, cases.function))
