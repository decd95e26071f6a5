import numpy as np
import pytest
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge

from speechtox.systems import calibration, ridge


def test_the_ridge_solver_equals_scikit_learn():
    random = np.random.default_rng(0)
    dense, other = (random.normal(size=(60, width)).astype(np.float32) / 4 for width in (20, 9))
    targets, included = random.normal(size=(60, 2)), np.c_[np.arange(60) < 40, np.ones(60, bool)]
    views = [(dense, 0.7), (sparse.csr_matrix(other), 0.3)]
    ours = ridge.scores([rows for rows, _ in views], ridge.solve(views, targets, included, np.float32([0.5, 2])))
    kernel = 0.7 * dense @ dense.T + 0.3 * other @ other.T
    for problem, (count, penalty) in enumerate([(40, 0.5), (60, 2)]):
        model = KernelRidge(alpha=penalty, kernel="precomputed").fit(kernel[:count, :count], targets[:count, problem])
        assert ours[:, problem] == pytest.approx(model.predict(kernel[:, :count]), abs=0.01)


def test_calibration_recovers_true_probabilities():
    random = np.random.default_rng(0)
    scores = random.normal(size=(5000, 3))
    truth = calibration.scaled(scores, np.array([2.0, 0.5, 0, -0.5]))
    targets = (truth.cumsum(1) < random.random((5000, 1))).sum(1)
    assert calibration.scaled(scores, calibration.fit_scaling(scores, targets)) == pytest.approx(truth, abs=0.05)


def test_memory_is_trusted_only_where_repeats_agree():
    even, targets = np.full((8, 2), 0.5), np.array([0, 0, 1, 1] * 2)
    assert calibration.fit_memory(even, 2 * np.eye(2)[targets], targets) < 0.1
    assert calibration.fit_memory(even, np.ones((8, 2)), targets) > 100
