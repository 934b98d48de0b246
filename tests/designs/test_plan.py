import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.stats import qmc

import surrogate_uq as suq
from surrogate_uq import design

pytestmark = pytest.mark.filterwarnings("error")
ANY_SIZE = ["lhs", "sobol", "halton", "random"]
CANNON = {"speed": suq.normal(mean=150, std=5), "angle": suq.uniform(low=40, high=50)}
METAL = suq.Categorical({"steel": 0.7, "tin": 0.2, "lead": 0.1})


def cube(d):
    return {f"x{j}": suq.uniform(low=0, high=1) for j in range(d)}


def is_latin(X):
    return (np.sort((X * len(X)).astype(int), axis=0) == np.arange(len(X))[:, None]).all()


@pytest.mark.parametrize(("n", "d"), [(8, 1), (1, 3), (2, 2), (100, 10), (130, 3), (30_000, 20)])
def test_one_point_in_each_stratum(n, d):
    X = design(cube(d), n, random_state=0)
    assert X.shape == (n, d)
    assert is_latin(X)


@pytest.mark.parametrize(("n", "d"), [(20, 2), (50, 8), (30, 20)])
def test_the_hypercube_beats_the_best_of_many_plain_ones(n, d):
    plain = min(qmc.discrepancy(qmc.LatinHypercube(d, rng=k).random(n)) for k in range(50))
    assert qmc.discrepancy(design(cube(d), n, random_state=0)) < plain


@pytest.mark.parametrize("method", [*ANY_SIZE, "factorial"])
def test_the_cannons_mean_range(method):
    speed, angle = design(CANNON, 2500, method=method, random_state=0).T
    error = 4 * 152.68 / 50 if method == "random" else 0.5
    assert np.mean(speed**2 * np.sin(np.radians(2 * angle)) / 9.8) == pytest.approx(
        2286.82, abs=error
    )


@pytest.mark.parametrize("method", ANY_SIZE)
def test_every_kind_of_input_in_a_design_and_its_extension(method):
    inputs = {"fixed": 7, "metal": METAL, "range": suq.Interval(9, 11), "count": stats.poisson(3)}
    inputs["vague"] = suq.normal(mean=suq.Interval(0, 10), std=0.1)
    options = {"method": method, "random_state": 0, "as_frame": True}
    first = design(inputs, 60, **options)
    X = pd.concat([first, design(inputs, 41, extend=first, **options)])
    assert set(X["fixed"]) == {7}
    assert set(X["metal"]) == set(METAL.labels)
    assert (X["count"] % 1 == 0).all()
    assert 9 < X["range"].min() < 9.2 < 10.8 < X["range"].max() < 11
    assert X["vague"].min() < 1 < 9 < X["vague"].max()
    assert not X.duplicated().any()


def test_a_constant_does_not_change_the_other_columns():
    X = design({"g": 9.8, **CANNON}, 20, random_state=0)
    assert_array_equal(X[:, 1:], design(CANNON, 20, random_state=0))
    assert design({"g": 9.8}, 2).tolist() == [[9.8], [9.8]]


def test_labels_come_in_proportion_and_an_extension_keeps_it():
    inputs = {"metal": METAL, **CANNON}
    X = design(inputs, 40, random_state=0)
    new = design(inputs, 20, extend=X, random_state=0)
    assert np.bincount(X[:, 0].astype(int)).tolist() == [28, 8, 4]
    assert np.bincount(new[:, 0].astype(int)).tolist() == [14, 4, 2]


def test_doubling_a_hypercube_gives_a_hypercube():
    X = design(cube(4), 25, random_state=0)
    assert is_latin(np.vstack([X, design(cube(4), 25, extend=X, random_state=0)]))


@pytest.mark.parametrize("method", ["lhs", "sobol", "halton"])
def test_an_extension_fills_a_hole_that_no_single_input_shows(method):
    X = design(cube(2), 80, random_state=1)
    X = X[(X[:, 0] < 0.5) == (X[:, 1] < 0.5)]
    new = design(cube(2), 30, method=method, extend=X, random_state=0)
    assert np.mean((new[:, 0] < 0.5) != (new[:, 1] < 0.5)) > 0.85


@pytest.mark.parametrize("method", ANY_SIZE[1:])
def test_a_sequence_goes_on_from_its_stored_rows(method):
    options = {"method": method, "random_state": 3}
    stored = design(CANNON, 40, **options).round(4)[::-1]
    assert_array_equal(
        design(CANNON, 20, extend=stored, **options), design(CANNON, 60, **options)[40:]
    )


@pytest.mark.parametrize("method", ANY_SIZE)
def test_an_extension_follows_the_seed_and_repeats_no_row(method):
    options = {"method": method, "random_state": 3}
    X = design(CANNON, 40, **options)[5:]
    new = design(CANNON, 20, extend=X, **options)
    assert_array_equal(new, design(CANNON, 20, extend=X, **options))
    assert not np.isin(new, X).any()
    assert_array_equal(design(CANNON, 9, extend=X[:0], **options), design(CANNON, 9, **options))


def test_failed_runs_count_as_taken():
    X = design(CANNON, 20, random_state=0, as_frame=True)
    runs = suq.Runs(X[5:], pd.DataFrame({"y": 0.0}, index=X.index[5:]), X[:5])
    new = design(CANNON, 9, extend=runs, random_state=0)
    assert_array_equal(new, design(CANNON, 9, extend=X[["angle", "speed"]], random_state=0))


def test_widen_stretches_tails_and_leaves_what_has_none():
    inputs = {**CANNON, "metal": METAL, "cut": suq.normal(mean=0, std=1, low=-2, high=2)}
    plain, wide = (design(inputs, 50, widen=widen, random_state=0) for widen in (1, 2))
    assert_allclose(wide[:, 0] - 150, 2 * (plain[:, 0] - 150), atol=1e-9)
    assert_allclose(wide[:, 1:3], plain[:, 1:3])
    assert abs(plain[:, 3]).max() < abs(wide[:, 3]).max() <= 2
    both = np.vstack([wide, design(inputs, 50, widen=2, extend=wide, random_state=0)])
    assert is_latin(stats.norm.cdf(both[:, :1], 150, 10))


def test_a_factorial_is_the_grid_of_stratum_middles():
    X = design({"fixed": 1, **cube(2)}, 4, method="factorial")
    assert X[:, 1:].tolist() == [[0.25, 0.25], [0.25, 0.75], [0.75, 0.25], [0.75, 0.75]]


def test_a_factorial_takes_every_label_and_no_row_twice():
    X = design({"metal": METAL, "on": stats.bernoulli(0.1), **cube(1)}, 24, method="factorial")
    assert [len(set(column)) for column in X.T] == [3, 2, 4]
    assert len(np.unique(X, axis=0)) == 24


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "n must be a whole number"),
        ({"n": 1e12}, "at most 200,000,000 values"),
        ({"method": "latin"}, "method must be one of 'lhs'"),
        ({"method": "factorial"}, "n can be 9 or 16; got n=10"),
        ({"method": "factorial", "extend": [[150, 45]]}, "cannot be extended"),
        ({"widen": 0}, "widen must be a number from 1"),
        ({"extend": [[150, np.nan]]}, "'angle' is nan in row 0"),
        ({"extend": [[150]]}, "the 2 columns"),
    ],
)
def test_a_faulty_request_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        design(CANNON, **{"n": 10, **options})
