import numpy as np
import pytest
from scipy.stats import qmc

from surrogate_uq.designs import latin
from surrogate_uq.sampling.cube import METHODS, unit_points

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("n", "d"), [(1, 3), (7, 1), (125, 3), (1, 80)])
def test_points_lie_strictly_inside_and_follow_the_seed(method, n, d):
    rng = np.random.default_rng(0)
    points = unit_points(method, n, d, rng)
    assert points.shape == (n, d)
    assert ((points > 0) & (points < 1)).all()
    assert (points == unit_points(method, n, d, np.random.default_rng(0))).all()
    assert (points != unit_points(method, n, d, rng)).all()


@pytest.mark.parametrize("method", METHODS)
def test_replicates_average_to_the_integral(method):
    rng = np.random.default_rng(0)
    means = [np.prod(3 * unit_points(method, 25, 2, rng) ** 2, axis=1).mean() for _ in range(200)]
    assert abs(np.mean(means) - 1) < 4 * np.std(means) / np.sqrt(200)


def test_a_grid_names_the_sizes_that_it_can_have():
    with pytest.raises(ValueError, match="27 or 64; got n=30"):
        unit_points("factorial", 30, 3, np.random.default_rng(0))


def test_the_exchange_is_the_best_by_scipys_discrepancy(monkeypatch):
    monkeypatch.setattr(latin, "_EXCHANGES", 1)
    points, rows = np.random.default_rng(0).random((12, 3)), np.array([9, 2, 4, 11, 7, 5])
    slow = points.copy()
    for column in range(3):
        trials = []
        for a in rows:
            for b in rows:
                trials.append(slow.copy())
                trials[-1][[a, b], column] = slow[[b, a], column]
        slow = min(trials, key=qmc.discrepancy)
    assert (slow != points).any()
    latin._improve(points, rows)
    np.testing.assert_array_equal(points, slow)
