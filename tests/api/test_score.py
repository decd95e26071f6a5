import json

import pandas as pd
import pytest

import speechtox
from speechtox.errors import InputError
from support.common import saved, written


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


@pytest.fixture
def key(texts):
    saved(texts)
    return texts[texts.split == "test"][["id", "label"]]


@pytest.mark.parametrize("heading", ["y_pred", "Predicted Label", "prediction"])
def test_predictions_beside_the_key_are_the_ones_scored(key, heading):
    scores = speechtox.score("clips.csv", saved(key.assign(**{heading: "calm"}), "mine.csv"))
    assert scores["test"]["macro_f1"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("other", [{"model_b": "calm"}, {"score": 0.25}])
def test_a_label_column_that_may_be_the_key_is_refused(key, other):
    with pytest.raises(InputError, match="could each hold the predictions"):
        speechtox.score("clips.csv", saved(key.assign(**other), "mine.csv"))


@pytest.mark.parametrize("names", [{}, {"calm": "+", "rude": "-"}, {"calm": "0", "rude": "1"}])
def test_score_takes_what_predict_wrote(texts, cli, names):
    table = saved(texts.replace({"label": names}).assign(id="=" + texts.id))
    cli("predict", speechtox.train(table, "ngram", "model"), table, "--output", "mine.csv")
    status, printed, errors = cli("score", table, "mine.csv", "--json")
    assert (status, json.loads(printed)["test"]["macro_f1"]) == (0, 1)
    assert "Not scored, as no held-out evaluation has them: 24 rows" in errors


def test_a_folders_paths_and_segments_are_matched_to_clips(rows):
    task = written("card.yaml", f"table: {saved(rows.drop(columns='id'))}\nharmless: calm")
    test = rows[rows.split == "test"]
    segments = pd.concat([test.assign(start=0, label="calm"), test.assign(start=15)])[["audio", "label", "start"]]
    assert speechtox.score(task, saved(segments, "mine.csv"))["test"]["accuracy"] == 1


@pytest.mark.parametrize("row", [0, 4])  # a training clip, and a test clip
def test_runs_on_older_labels_are_not_ranked(texts, key, cli, row):
    speechtox.bench("clips.csv", systems="ngram")
    assert "ngram" in cli("score", saved(texts[::-1]), saved(key, "mine.csv"))[1]
    texts.loc[row, "label"] = "rude"
    _, printed, errors = cli("score", saved(texts), "mine.csv")
    assert ("ngram" in printed, "not ranked" in errors) == (False, True)


def test_ids_that_are_row_numbers_are_said_to_be(texts, cli):
    answers = texts.assign(id=[f"row{number + 2}" for number in texts.index])[["id", "label"]]
    assert "ids are row numbers" in cli("score", saved(texts.drop(columns="id")), saved(answers, "mine.csv"))[2]
