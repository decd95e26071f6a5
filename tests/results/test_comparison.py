"""A number is right, or it is not shown."""

import re
from pathlib import Path

import pandas as pd
import pytest

import speechtox
from speechtox.systems.classical import Classical
from support.common import RESULTS, f1, saved, written

WORDS = {"calm": "lovely", "rude": "awful", "loud": "noisy"}


def table_of(*blocks):
    """Each block is (label, split, count, other columns)."""
    rows = [{"label": label, "split": split, **more} for label, split, count, more in blocks for _ in range(count)]
    table = pd.DataFrame(rows)
    return saved(table.assign(text=[f"{WORDS[label]} {number}" for number, label in enumerate(table.label)]))


def card(text):
    return written("card.yaml", f"name: clips\ntable: clips.csv\n{text}")


def details():
    return pd.read_csv(RESULTS.folder / "details.csv").set_index(["system", "evaluation", "metric"]).sort_index().value


TRAIN = [("calm", "train", 8, {}), ("rude", "train", 4, {})]


def test_harm_within_merges_the_harmful_classes_and_skips_a_slice_of_one_class():
    mixed, quiet = {"room": "a"}, {"room": "b"}
    test = [
        ("calm", "test", 6, mixed),
        ("rude", "test", 2, mixed),
        ("loud", "test", 2, mixed),
        ("calm", "test", 6, quiet),
    ]
    table_of(*TRAIN, ("loud", "train", 4, {}), *test)
    speechtox.bench(card("harmless: calm\nharm_within: [room]\nbreakdowns: [room]"), systems="majority,ngram")
    figures = details()
    assert figures["majority", "test/room=a", "harm_macro_f1"] == pytest.approx(0.75 / 2)  # calm has an F1 of 12 / 16
    assert figures["majority", "test/room=a", "macro_f1"] == pytest.approx(0.75 / 3)
    assert figures["ngram", "test/room=a", "harm_macro_f1"] == 1
    assert set(figures["majority", "test/room=b"].index) == {"accuracy"}


def test_an_evaluation_of_one_class_has_no_macro_f1(cli):
    printed = cli("bench", table_of(*TRAIN, ("calm", "test", 6, {})), "--systems", "majority")[1]
    table = RESULTS.read_table().set_index("metric")
    assert table.value.dropna().to_dict() == {"accuracy": 1}
    assert table.status["macro_f1"] == "not defined: every clip is calm"
    assert "clips: accuracy" in printed
    assert "Every clip is 'calm', so always saying that is perfect" in printed.replace("\n", "")


def test_one_group_gives_no_interval_and_no_test():
    table = speechtox.bench(
        table_of(*TRAIN, *((label, "test", 4, {"group": "g"}) for label in ("calm", "rude"))), systems="majority,ngram"
    )
    assert table.value.notna().all()
    assert table.low.isna().all()
    assert table.note.str.contains("no interval").all()
    assert "p_vs_best" not in details().index.get_level_values("metric")


def test_each_heading_names_its_metric_and_lower_rates_rank_first(cli):
    table_of(("calm", "train", 4, {}), ("rude", "train", 8, {}), ("calm", "test", 6, {}), ("rude", "test", 2, {}))
    evaluations = "{alarms: {metric: false_positive_rate}, right: {metric: accuracy}}"
    printed = cli("bench", card(f"harmless: calm\nevaluations: {evaluations}"), "--systems", "majority,ngram")[1]
    assert "clips: false-positive rate" in printed
    assert "right (n=8, accuracy)" in (RESULTS.folder / "table.md").read_text()
    assert re.search(r"(?s)ngram +none +0\.000.*majority.*none +1\.000.* 0\.250", printed)


@pytest.mark.parametrize(
    ("common", "rare", "is_known"),
    [("no hate", "hate", True), ("NonToxic", "insult", True), ("normal", "notorious", True), ("fine", "rude", False)],
)
def test_pr_auc_is_for_the_harmful_class_or_says_which(common, rare, is_known):
    rows = pd.read_csv(table_of(*TRAIN, ("calm", "test", 9, {}), ("rude", "test", 1, {})))
    table = speechtox.bench(saved(rows.replace({"calm": common, "rude": rare})), systems="majority").set_index("metric")
    assert table.value["pr_auc"] == pytest.approx(0.1)
    assert table.note["pr_auc"] == ("" if is_known else "for the class rude")


def test_compare_with_gives_the_paired_difference_even_if_added_later():
    table = table_of(*TRAIN, ("calm", "test", 10, {}), ("rude", "test", 10, {}))
    speechtox.bench(table, systems=["majority", written("mine.yaml", "extends: ngram")])
    before = RESULTS.records()[1].provenance
    speechtox.bench(table, systems=written("mine.yaml", "extends: ngram\ncompare_with: majority"))
    assert RESULTS.records()[1].provenance == before
    assert details()["mine", "test", "macro_f1_gain_over:majority"] == pytest.approx(1 - 1 / 3, abs=1e-5)
    assert details()["mine", "test", "macro_f1_p_vs:majority"] < 0.01
    assert speechtox.compare(table, "mine", "majority").p == pytest.approx(1 / 1001)


def test_a_crashed_seed_shows_in_its_row(texts, cli, monkeypatch):
    fit = Classical.fit
    monkeypatch.setattr(Classical, "fit", lambda *given: 1 / 0 if given[-1].seed == 1 else fit(*given))
    status, printed, _ = cli("bench", saved(texts), "--systems", "ngram", "--seeds", 3)
    assert status == 1
    assert set(RESULTS.read_table().status) == {
        "only 2 of 3 seeds; seed 1 crashed: ZeroDivisionError: division by zero"
    }
    assert re.search(r"(?s)1\.000! .*some seeds failed.*seed 1 crashed", printed)


def test_one_systems_missing_file_is_its_own_row(texts, monkeypatch):
    monkeypatch.setattr(Classical, "fit", lambda *_: Path("/home/someone/weights.pt").read_bytes())
    statuses = f1(speechtox.bench(saved(texts), systems="ngram,majority")).status
    assert statuses["majority", "test"] == "ok"
    assert re.fullmatch(r"crashed: FileNotFoundError: .* '~\w+/weights.pt'", statuses["ngram", "test"])


@pytest.mark.parametrize("dropped", [[], ["id", "split"]])
def test_the_order_of_rows_moves_no_score(rows, dropped):
    def scores(table, out):
        systems = "ngram,random-forest:estimator.n_estimators=5,mfcc-lstm:max_epochs=1:optimisation.learning_rate=0.01"
        return speechtox.bench(saved(table.drop(columns=dropped)), systems=systems, out=out)

    rows.loc[::3, "label"] = rows.label[::-3].to_numpy()  # so that no system is simply perfect
    pd.testing.assert_frame_equal(scores(rows, "first"), scores(rows.sample(frac=1, random_state=0), "second"))


def test_the_headline_has_the_clips_that_all_share_when_these_are_nearly_all(rows, cli):
    rows = rows.drop(columns="split")
    rows.loc[0, "audio"] = ""
    assert "the 40 clips of cv-grouped." in cli("bench", saved(rows), "--systems", "majority")[1]
    printed = cli("bench", saved(rows), "--systems", "channel-probe")[1]
    assert "the 39 clips of cv-grouped+audio" in printed
    assert re.search(r"channel-probe.*\d\*", printed)
    assert f1(RESULTS.read_table()).n["majority"].to_dict() == {"cv-grouped": 40, "cv-grouped+audio": 39}

    rows.loc[:9, "audio"] = ""
    cli("bench", saved(rows), "--systems", "majority,channel-probe")
    printed = (RESULTS.folder / "table.md").read_text()
    assert printed.index("cv-grouped (n=40)") < printed.index("cv-grouped+audio (n=30)")


def test_cells_that_were_predicted_from_text_alone_are_marked(rows, cli, checkpoints):
    rows.loc[rows.split == "test", "audio"] = ""
    system = f"flagship:text.second=null:text.sentence=null:audio.source.checkpoint={checkpoints['whisper']}"
    printed = cli("bench", saved(rows), "--systems", f"{system},ngram")[1]
    notes = f1(RESULTS.read_table()).note
    assert {evaluation.partition("@")[0]: note for (_, evaluation), note in notes.items() if note} == {
        "test": "from text alone for 8 of 8 clips"
    }
    assert printed.count("§") == 2  # the cell, and the key


@pytest.mark.parametrize(
    ("losses", "scores", "found"),
    [
        ([0.41, 0.24, 0.37, 0.52, 0.55], [0.89, 0.89, 0.66, 0.43, 0.43], "began in epoch 4"),
        ([0.3, 0.55, 0.55], [], "began in epoch 2"),
        ([0.4, 0.2, 0.55, 0.1], [], None),  # it recovered
        ([0.4, 0.01, 0.03], [0.8, 0.9, 0.8], None),
        ([0.69, 0.68, 0.7], [0.6, 0.6, 0.6], None),
        ([0.69, 0.68, 0.68], [0.43, 0.43, 0.43], "never did better than chance"),
    ],
)
def test_a_collapse_is_marked(texts, cli, monkeypatch, losses, scores, found):
    history = [{"train_loss": loss} for loss in losses]
    for epoch, score in zip(history, scores, strict=False):
        epoch["dev_macro_f1"] = score
    monkeypatch.setattr(Classical, "history", lambda _: history)
    printed = cli("bench", saved(texts), "--systems", "ngram")[1]
    note = f1(RESULTS.read_table()).note["ngram", "test"]
    assert ("¶" in printed) == note.startswith("collapsed: ") == bool(found)
    assert (found or "") in note
