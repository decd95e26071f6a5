import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference
from torchmetrics.functional.classification import multiclass_calibration_error

from speechtox.results import metrics
from speechtox.results.statistics import Bootstrap, behind_best, interval, paired_difference


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=60))
def test_label_metrics_equal_scikit_learn(pairs):
    targets, predicted = np.array(pairs).T
    ours = metrics.label_metrics(Bootstrap(np.arange(len(pairs)) // 3, 2).confusions(targets, predicted, 5))
    *macro, _ = reference.precision_recall_fscore_support(targets, predicted, average="macro", zero_division=0)
    expected = [*macro, reference.accuracy_score(targets, predicted)]
    assert [ours[name][0] for name in ("precision", "recall", "macro_f1", "accuracy")] == pytest.approx(expected)


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_ranking_metrics_equal_scikit_learn_in_every_resample(seed, decimals):
    random = np.random.default_rng(seed)
    positive = random.random(400) < 0.3
    scores = (random.random(400) + 0.4 * positive).round(decimals)  # with ties
    bootstrap = Bootstrap(np.arange(400) // 2, draws=2)
    ours = metrics.ranking_metrics(scores, positive, bootstrap)
    areas = metrics.roc_auc(scores, positive, bootstrap)
    for draw, weights in enumerate(bootstrap.counts[bootstrap.group_of].T):
        false, true, _ = reference.roc_curve(positive, scores, sample_weight=weights, drop_intermediate=False)
        precision = reference.average_precision_score(positive, scores, sample_weight=weights)
        assert areas[draw] == pytest.approx(reference.roc_auc_score(positive, scores, sample_weight=weights))
        assert ours["pr_auc"][draw] == pytest.approx(precision)
        assert ours["recall_at_1pct_fpr"][draw] == pytest.approx(true[false <= 0.01].max())


def test_calibration_error_equals_torchmetrics():
    random = np.random.default_rng(0)
    probabilities, targets = random.dirichlet([0.5] * 3, 300), random.integers(3, size=300)
    expected = multiclass_calibration_error(torch.tensor(probabilities), torch.tensor(targets), 3, n_bins=10)
    ours = metrics.calibration_error(probabilities, targets, Bootstrap(np.arange(300), 0))
    assert ours[0] == pytest.approx(float(expected), abs=1e-5)


def simulated(random, accuracies, groups=100, size=4):
    """The clips of a group share their label and each system's luck."""
    targets = np.repeat(random.integers(2, size=groups), size)
    predictions = [np.where(np.repeat(random.random(groups) < each, size), targets, 1 - targets) for each in accuracies]
    return np.repeat(np.arange(groups), size), targets, predictions


def f1_draws(groups, targets, predictions):
    bootstrap = Bootstrap(groups, draws=300)
    return np.stack([metrics.macro_f1(bootstrap.confusions(targets, predicted, 2)) for predicted in predictions])


def test_intervals_over_groups_cover_and_those_over_clips_do_not():
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        groups, *data = simulated(random, [0.8])
        ends = [interval(f1_draws(unit, *data)[0])[1:] for unit in (groups, np.arange(len(groups)))]
        covered.append([low <= 0.8 <= high for low, high in ends])
    by_group, by_clip = np.mean(covered, axis=0)
    assert 0.92 <= by_group <= 0.98
    assert by_clip < 0.8


def p_against_best(scores, groups):
    return np.array([each.p for each in behind_best(scores, groups)])


def test_equal_systems_are_rarely_told_apart_and_a_worse_one_is():
    random = np.random.default_rng(0)
    false_alarms = [p_against_best(f1_draws(*simulated(random, [0.8] * 8)), 100).min() <= 0.05 for _ in range(400)]
    assert 0.01 <= np.mean(false_alarms) <= 0.075
    found = [p_against_best(f1_draws(*simulated(random, [0.85, 0.85, 0.55])), 100)[2] <= 0.05 for _ in range(50)]
    assert np.mean(found) > 0.9


def test_identical_systems_tie():
    groups, targets, (predicted,) = simulated(np.random.default_rng(0), [0.8])
    assert p_against_best(f1_draws(groups, targets, [predicted, predicted]), 100).tolist() == [1, 1]


@given(st.integers(0, 10**6), st.integers(5, 60), st.floats(0.5, 0.9))
def test_an_interval_leaves_out_zero_exactly_when_p_is_small(seed, groups, accuracy):
    scores = f1_draws(*simulated(np.random.default_rng(seed), [0.85, accuracy, 0.7], groups))
    for each in (*behind_best(scores, groups), paired_difference(scores[1], scores[0], groups)):
        assert (each.low > 1e-9 or each.high < -1e-9) == (each.p <= 0.05)


def test_draws_in_blocks_give_the_same_figures(monkeypatch):
    random = np.random.default_rng(0)
    scores, positive = random.random(200), random.random(200) < 0.4

    def figures():
        bootstrap = Bootstrap(np.arange(200) // 2, draws=50)
        counts = bootstrap.confusions(positive.astype(int), (scores > 0.5).astype(int), 2)
        ranked = metrics.ranking_metrics(scores, positive, bootstrap).values()
        return np.stack([metrics.macro_f1(counts), metrics.roc_auc(scores, positive, bootstrap), *ranked])

    whole = figures()
    monkeypatch.setattr("speechtox.results.statistics.BLOCK_CELLS", 1500)
    assert figures() == pytest.approx(whole)
