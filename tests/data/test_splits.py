import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from speechtox.data import splits
from speechtox.data.audit import audit
from speechtox.data.loading import load_task
from speechtox.data.splits import fits
from speechtox.data.text import sentence_key
from support.common import saved


def test_without_a_split_duplicates_and_groups_stay_together(rows):
    rows = rows.drop(columns="split").assign(group=["a", "a"] + [""] * 38)
    rows.loc[2, "transcript"] = rows.transcript[1].upper() + "!"
    rows.loc[3, "audio"] = rows.audio[2]
    task = load_task(saved(rows))
    assert list(task.evaluations) == ["cv-grouped"]
    for seed in range(5):
        assert any({0, 1, 2, 3} <= set(fit.predict) for fit in fits(task.clips, "cv-grouped", seed))


def test_the_audit_finds_planted_leaks(rows):
    rows = rows.assign(group=["a", "", "", "", "a"] + [""] * 35)
    rows.loc[4, "transcript"], rows.loc[9, "audio"] = rows.transcript[20], rows.audio[0]
    found = {finding.check: finding.examples for finding in audit(load_task(saved(rows)))}
    assert found["test: the sentence is also in train"] == found["test: the group is also in train"] == ["004"]
    assert found["test: the recording is also in train"] == ["009"]
    assert found["The same sentence has conflicting labels"] == ["004", "020"]
    assert found["The same recording has conflicting labels"] == []


values = st.sampled_from(["", "", *"abcdefgh"])


@given(st.lists(st.tuples(values, values), min_size=1, max_size=25))
def test_clusters_are_the_connected_components(pairs):
    found = splits.clusters(pd.DataFrame(pairs, columns=["x", "y"]), ("x", "y"))
    linked = np.array([[any(p and p == q for p, q in zip(a, b, strict=True)) for b in pairs] for a in pairs])
    reachable = np.linalg.matrix_power(linked + np.eye(len(pairs)), len(pairs)) > 0
    assert ((found[:, None] == found) == reachable).all()


@given(st.lists(st.integers(1, 6), min_size=15, max_size=80), st.integers(0, 99))
def test_folds_keep_groups_whole_and_have_every_class(sizes, seed):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    fold = splits.folds(groups % 3, groups, seed)
    assert (pd.Series(fold).groupby(groups).nunique() == 1).all()
    counts = pd.crosstab(fold, groups % 3)
    assert len(counts) == splits.FOLDS
    assert counts.min().min() > 0
    assert (counts.max() - counts.min()).max() <= max(sizes)


@given(st.lists(st.sampled_from([f"sentence {n}" for n in range(40)]), min_size=1, max_size=100))
def test_no_sentence_crosses_the_disjoint_split_in_any_row_order(sentences):
    clips = pd.DataFrame({"sentence": sentences, "group": "", "id": [str(n) for n in range(len(sentences))]})
    split = splits.disjoint_split(clips)
    assert (split.groupby(clips.sentence).nunique() == 1).all()
    assert splits.disjoint_split(clips[::-1]).sort_index().tolist() == split.tolist()


def test_sentences_match_without_case_or_punctuation_and_keep_vowel_signs():
    assert sentence_key(" You’re  a FOOL!") == sentence_key("you're a fool") == "youre a fool"
    assert sentence_key("కులంలో, పుట్టాలని.") == "కులంలో పుట్టాలని"
