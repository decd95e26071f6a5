import json

import pytest

import speechtox
from speechtox.errors import InputError
from support.common import saved


def test_score_ranks_a_file_and_names_bad_ids(clips_table, rows, cli):
    speechtox.bench(clips_table, systems="ngram,majority")
    test = rows[rows.split == "test"][["label", "id"]][::-1].reset_index(drop=True)
    test.loc[0, "label"] = "CALM "
    test.assign(id=test.id + ".wav").to_csv("bare.tsv", sep="\t", index=False, header=False)
    assert json.loads(cli("score", clips_table, "bare.tsv", "--json")[1])["test"]["accuracy"] == 7 / 8
    ranking = [line.split()[:2] for line in cli("score", clips_table, "bare.tsv")[1].splitlines()[4:7]]
    assert ranking == [["1", "ngram"], ["2", "your"], ["3", "majority"]]
    faults = {
        "missing: 039": test[1:],
        "'039' is repeated": test.iloc[[0, *range(8)]],
        "'x' is unknown": test.replace("039", "x"),
    }
    for message, table in faults.items():
        with pytest.raises(InputError, match=message):
            speechtox.score(clips_table, saved(table, "mine.csv"))
