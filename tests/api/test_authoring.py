"""What an author does after the run."""

import json
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import f1_score

import speechtox
from speechtox.errors import InputError
from support.common import RESULTS, f1, saved, written


@pytest.fixture
def table(texts):
    return speechtox.bench(saved(texts), systems="ngram,majority,svm", seeds=2)


def test_compare_gives_the_tables_difference(table, cli):
    found = json.loads(cli("compare", "clips.csv", "majority", "ngram", "--evaluation", "dev", "--json")[1])
    assert found["difference"] == pytest.approx(
        f1(table).value["majority", "dev"] - f1(table).value["ngram", "dev"], abs=1e-5
    )
    assert found["low"] < found["difference"] < found["high"] < 0 < found["p"] <= 0.05
    assert speechtox.compare("clips", "ngram", "ngram").p == 1
    assert "Did you mean 'ngram'" in cli("compare", "clips", "ngrm", "svm")[2]


def test_a_system_with_several_rows_is_named_by_profile(table):
    speechtox.bench("clips.csv", systems="ngram", profile="paper")
    with pytest.raises(InputError, match="ngram@paper@none"):
        speechtox.compare("clips", "ngram", "majority")
    assert speechtox.compare("clips", "ngram@paper", "majority").difference > 0


def test_predictions_give_the_tables_scores(table, texts):
    said = speechtox.predictions("clips.csv")
    assert list(said.columns[:8]) == ["system", "seed", "evaluation", "id", "truth", "label", "calm", "rude"]
    assert said.truth.tolist() == texts.set_index("id").label[said.id].tolist()
    by_seed = said.groupby(["system", "evaluation", "seed"]).apply(
        lambda rows: f1_score(rows.truth, rows.label, average="macro")
    )
    assert by_seed.groupby(level=[0, 1]).mean().to_dict() == pytest.approx(f1(table).value.to_dict(), abs=1e-5)


def test_forget_takes_a_row_out_and_loses_nothing(table, cli):
    assert cli("forget", "clips.csv", "svm")[0] == 0
    assert (
        set(RESULTS.read_table().system) == set(pd.read_csv("results/leaderboard.csv").system) == {"ngram", "majority"}
    )
    assert len(list(RESULTS.superseded.glob("forgotten-*/svm.*"))) == 2
    assert cli("forget", "clips", "ngram")[0] == cli("forget", "clips", "majority")[0] == cli("report")[0] == 0
    assert cli("forget", "clips", "svm")[0] == 1


def test_a_table_of_chosen_rows_and_columns(table, cli):
    for name in ("t.tex", "t.md", "t.csv") * 2:
        assert cli("report", "--systems", "majority,ngram", "--evaluations", "dev,clips/test", "--to", name)[0] == 0
    lines = Path("t.tex").read_text().splitlines()
    heading, majority, ngram = (line for line in lines if " & " in line)
    assert (heading, majority.count("textbf"), ngram.count(r"\textbf{1.000}")) == (r"system & dev & test \\", 0, 2)
    assert len(next(line for line in lines if line.startswith(r"\caption"))) < 100
    assert "| ngram | **1.000**" in Path("t.md").read_text()
    assert pd.read_csv("t.csv").test.tolist() == pytest.approx([1 / 3, 1], abs=1e-5)
    for theirs in (written("paper.tex", r"\begin{document}"), "clips.csv", "results/clips/table.csv"):
        assert "Name a new file" in cli("report", "--to", theirs)[2]


def test_outside_predictions_are_kept_as_a_row(texts, cli):
    held_out = texts[texts.split == "test"]
    saved(held_out[["id"]].assign(prediction=["rude", *held_out.label[1:]]), "theirs.csv")
    assert cli("score", saved(texts), "theirs.csv", "--keep", "their model")[0] == 0
    table = speechtox.bench("clips.csv", systems="ngram")
    theirs = table[(table.system == "their model") & (table.evaluation == "test")].set_index("metric")
    assert (theirs.value["accuracy"], theirs.profile["accuracy"], theirs.note["accuracy"]) == (7 / 8, "outside", "")
    assert "roc_auc" not in theirs.index
    assert speechtox.compare("clips", "ngram", "their model").difference == pytest.approx(
        1 - theirs.value["macro_f1"], abs=1e-5
    )
    assert "built-in" in cli("score", "clips.csv", "theirs.csv", "--keep", "ngram")[2]
