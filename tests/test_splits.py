import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from speechtox.data import splits
from speechtox.data.audio.decoding import SAMPLE_RATE
from speechtox.data.audio.segments import segments
from speechtox.data.text import sentence_key
from speechtox.systems.datamodule import ByLength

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


@given(st.lists(st.floats(0, 30), min_size=1, max_size=200), st.integers(1, 9), st.none() | st.integers(0, 9))
def test_batches_hold_each_clip_once(lengths, size, seed):
    sampler = ByLength(np.array(lengths), size, seed)
    assert sorted(position for batch in sampler for position in batch) == list(range(len(lengths)))
    assert len(list(sampler)) == len(sampler)


@given(st.integers(1, 130 * SAMPLE_RATE), st.integers(1, 40))
def test_segments_add_up_to_the_recording(length, chunks):
    samples = np.random.default_rng(length).random(length, np.float32)
    starts, parts = zip(*segments(iter(np.array_split(samples, chunks))), strict=True)
    assert np.array_equal(np.concatenate(parts), samples)
    assert np.allclose(starts, np.cumsum([0, *map(len, parts)])[:-1] / SAMPLE_RATE)
    assert max(map(len, parts)) <= 30 * SAMPLE_RATE


def test_sentences_match_without_case_or_punctuation_and_keep_vowel_signs():
    assert sentence_key(" You’re  a FOOL!") == sentence_key("you're a fool") == "youre a fool"
    assert sentence_key("కులంలో, పుట్టాలని.") == "కులంలో పుట్టాలని"
