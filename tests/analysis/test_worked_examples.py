"""The cannon, the cantilever and the trailer, against 2^23 points of the true models."""

import numpy as np
import pandas as pd
import pytest

import surrogate_uq as suq

pytestmark = pytest.mark.filterwarnings("error::surrogate_uq.TrustWarning")
routes = pytest.mark.parametrize("fitted", [False, True], ids=["function", "surrogate"])


def propagated(model, laws, runs, fitted, widen=1):
    inputs = suq.Inputs(laws)
    if fitted:
        X = suq.design(inputs, runs, widen=widen, random_state=0)
        model = suq.AutoSurrogate(inputs, random_state=0).fit(X, model(X))
    return suq.propagate(model, inputs, random_state=0)


def assert_holds(estimate, values, decimals):
    """The 99.9% interval, as there are many figures; and the value within 1% besides."""
    low, high = estimate.interval(0.999)
    assert np.all((low - 10.0**-decimals <= values) & (values <= high + 10.0**-decimals))
    np.testing.assert_allclose(estimate.value, values, rtol=0.01)


@routes
def test_the_cannon(fitted):
    laws = {"speed": suq.normal(mean=150, std=5), "angle": suq.uniform(low=40, high=50)}
    result = propagated(
        lambda X: X[:, 0] ** 2 * np.sin(np.radians(2 * X[:, 1])) / 9.8, laws, 30, fitted
    )
    assert_holds(result.mean(), 2286.82, 2)
    assert_holds(result.std(), 152.68, 2)
    assert_holds(result.quantile([0.05, 0.5, 0.95]), [2040.1, 2284.3, 2542.3], 1)
    assert_holds(result.probability(above=2500), 0.0836, 4)
    assert result.mode().value == pytest.approx(2280, abs=5)
    assert result.nominal == pytest.approx(2296, abs=0.5)


@routes
def test_the_cantilever(fitted):
    laws = {"E": suq.normal(mean=10000, std=1500, low=1000)}
    # Unless widened, 20 runs end near the 2.5% quantile, and the event lies beyond them all.
    result = propagated(
        lambda X: 11 * 10 * 100**4 / (120 * X[:, 0] * 30**3 / 12), laws, 20, fitted, widen=1.5
    )
    assert_holds(result.mean(), 4.1728, 4)
    assert_holds(result.std(), 0.6767, 4)
    assert_holds(result.quantile([0.05, 0.5, 0.95]), [3.2678, 4.0741, 5.4085], 4)
    assert_holds(result.probability(above=6), 0.01618, 5)


@routes
def test_the_trailer(fitted):
    def trailer(X):
        k, v, m, y, L = X.T
        omega = 2 * np.pi * v / 3.6 / L
        return pd.DataFrame({"omega": omega, "amplitude": abs(k * y / (k - m * omega**2))})

    ranges = {"k": (159999, 160001), "v": (80, 150), "m": (100, 200), "y": (0, 100), "L": (1, 2)}
    laws = {name: suq.uniform(low=low, high=high) for name, (low, high) in ranges.items()}
    result = propagated(trailer, laws, 100, fitted)
    assert_holds(result["omega"].mean(), 139.124, 3)
    assert_holds(result["omega"].std(), 37.542, 3)
    assert_holds(result["amplitude"].mean(), 3.9255, 4)
    assert_holds(result["amplitude"].std(), 3.7600, 4)
    assert_holds(result["amplitude"].quantile(0.95), 11.330, 3)


@pytest.mark.parametrize("seed", range(4))
def test_an_exact_power_law_has_no_surrogate_error_to_speak_of(seed):
    """Claimed errors that round to zero must not blow the calibration up."""
    inputs = suq.Inputs({"v": suq.uniform(low=80, high=150), "L": suq.uniform(low=1, high=2)})
    X = suq.design(inputs, 60, random_state=seed)
    model = suq.AutoSurrogate(inputs, random_state=0).fit(X, 2 * np.pi * X[:, 0] / 3.6 / X[:, 1])
    mean = suq.propagate(model, inputs, n_samples=4096, random_state=0).mean()
    assert mean.value == pytest.approx(139.124, abs=0.05) and mean.surrogate_error < 1e-9
