import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from surrogate_uq.core.estimate import Z95, Estimate, rounded

pytestmark = pytest.mark.filterwarnings("error")


def normal(value, error=1.0):
    return Estimate(value, value - Z95 * error, value + Z95 * error, error, 0.0)


def skewed(value):
    return Estimate.from_ends(
        value, lambda z: (value * np.exp(-z / 4), value * np.exp(z / 4)), 1, 0
    )


@pytest.mark.parametrize("confidence", [0.1, 0.6, 0.95, 0.999, 1 - 1e-7])
def test_a_normal_interval_at_any_confidence(confidence):
    assert_allclose(normal(10.0, 2).interval(confidence), stats.norm.interval(confidence, 10, 2))


def test_one_sided_bounds():
    assert_allclose(normal(0.0).interval(0.9, side="upper"), (-np.inf, stats.norm.ppf(0.9)))
    assert_allclose(normal(0.0).interval(0.9, side="lower"), (stats.norm.ppf(0.1), np.inf))


@pytest.mark.parametrize("confidence", [0.3, 0.68, 0.9, 0.997])
def test_a_skewed_interval_keeps_its_shape(confidence):
    estimate = skewed(3.0)
    exact = stats.lognorm.interval(confidence, 0.25, scale=3)
    assert_allclose(estimate.interval(confidence), exact, rtol=0.005)
    assert_allclose(estimate.interval(), (estimate.low, estimate.high))


def test_unbounded_and_unknown_ends_stay_so():
    assert Estimate(1.0, 1.0, np.inf, 0, 0).interval(0.2) == (1.0, np.inf)
    unknown = Estimate(1.0, np.nan, np.nan, 0.1, np.nan)
    assert np.isnan(unknown.interval(0.2)).all()
    assert str(unknown) == "1 (no interval)"


def test_an_end_that_is_infinite_only_beyond_the_confidence_stays_finite():
    estimate = Estimate.from_ends(0.0, lambda z: (-z, z if z < 2 else np.inf), 1, 0)
    assert_allclose(estimate.interval(0.95), (-Z95, Z95))
    assert estimate.interval(0.97)[1] == np.inf


@pytest.mark.parametrize("make", [normal, skewed])
@pytest.mark.parametrize("index", [1, (1, 2), (..., 0), np.s_[:, 1:], [1, 0], np.eye(2, 3) > 0])
def test_indexing_keeps_every_interval(make, index):
    whole = make(np.arange(1.0, 7).reshape(2, 3))
    part = pickle.loads(pickle.dumps(whole))[index]
    assert_allclose(part.value, whole.value[index])
    assert_allclose(part.interval(0.8), [end[index] for end in whole.interval(0.8)])


def test_joined_estimates_come_apart_again():
    joined = Estimate.join([skewed(2.0), normal(5.0)])
    assert joined[0].interval(0.99) == skewed(2.0).interval(0.99)
    assert type(joined[1].low) is float
    assert float(joined[1]) == 5
    assert joined.to_frame()["value"].tolist() == [2, 5]


@pytest.mark.parametrize("arguments", [(95,), (0,), (1,), (np.nan,), (0.3, "upper"), (0.9, "up")])
def test_a_faulty_request_is_refused(arguments):
    with pytest.raises(ValueError, match=r"confidence must|side must"):
        normal(0.0).interval(*arguments)


def test_text_tells_the_bounds_apart():
    assert rounded(2286.82, 2281.3, 2292.4) == ("2287", "2281", "2292")
    assert rounded(1e6, 1e6 - 0.02, 1e6 + 0.02) == ("1000000", "999999.98", "1000000.02")
    assert rounded(0, 0, 0) == ("0", "0", "0")
