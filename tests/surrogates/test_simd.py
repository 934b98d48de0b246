import numpy as np
import pytest
from scipy.linalg import solve_triangular

from surrogate_uq.surrogates import simd
from surrogate_uq.surrogates.compiling import compiled
from surrogate_uq.surrogates.gaussian.substitution import whiten_in_place
from surrogate_uq.surrogates.warps import OutputWarp, standardised

rng = np.random.default_rng(0)


@compiled()
def elementary(x, out):
    for at in range(0, len(x), simd.WIDTH):
        vector = simd.load(x, at)
        simd.store(out[0], at, simd.exp(vector, 1.0))
        simd.store(out[1], at, simd.expm1(vector))
        simd.store(out[2], at, simd.log_ratio(abs(vector), 1.0))


def test_elementary_functions_are_exact_to_rounding():
    x = np.r_[rng.uniform(-1, 1, 999) * 10 ** rng.uniform(-30, 2.8, 999), 1 + np.arange(9) * 1e-15]
    elementary(x, found := np.empty((3, len(x))))
    exact = np.array([np.exp(x), np.expm1(x), np.log(abs(x))])
    conditioning = np.array([1 + abs(x), 1 + abs(x), np.ones(len(x))])
    assert (abs(found - exact) <= 5e-16 * conditioning * abs(exact)).all()


@pytest.mark.parametrize("n", [0, 1, simd.WIDTH - 1, simd.WIDTH, simd.WIDTH + 1])
def test_nothing_is_stored_past_the_end(n):
    memory = np.zeros(3 * n + simd.WIDTH)
    elementary(np.full(n, 2.0), memory[: 3 * n].reshape(3, n))
    assert memory[: 3 * n] == pytest.approx(np.repeat([np.e**2, np.e**2 - 1, np.log(2)], n))
    assert not memory[3 * n :].any()


@pytest.mark.parametrize("n", [1, 2, 3, 4, 50])
def test_substitution_matches_lapack_whatever_the_other_columns(n):
    lower, columns = np.tril(rng.random((n, n))) + n * np.eye(n), rng.random((n, 70))
    white = whiten_in_place(lower, columns.copy())
    assert white == pytest.approx(solve_triangular(lower, columns, lower=True), rel=1e-11)
    assert np.array_equal(whiten_in_place(lower, columns[:, 65:66].copy()), white[:, 65:66])
    half = np.vstack([white[: n // 2], columns[n // 2 :]])
    assert whiten_in_place(lower[n // 2 :], half) == pytest.approx(white, rel=1e-13)


def test_a_logarithm_keeps_its_digits_and_goes_on_straight_below_its_floor():
    x, pivot = np.array([1e9 + 1e-3, 3e12, 2.0, 0.5, -4.0]), 1e9
    found = standardised(x[None].copy(), np.ones(1), np.array([pivot]))[0]
    exact = np.r_[np.log1p((x[0] - pivot) / pivot), np.log([3e3, 2e-9]), np.log(1e-9) + x[3:] - 1]
    assert found == pytest.approx(exact, rel=1e-15, abs=0)


@pytest.mark.parametrize("power", [0.0, 1e-8, -0.7, 0.4, 1.0, 2.5])
def test_the_inverse_of_a_warp(power):
    y = -np.exp(rng.standard_normal((7, 11)))
    warp = OutputWarp.of(y.ravel(), power)
    assert warp.inverse(warp.forward(y)) == pytest.approx(y, rel=1e-13 * 10 ** max(power, 0))
    far = warp.inverse(np.array([-np.inf, -1e6, -10, 0, 10, 1e6, np.nan]))
    assert (np.diff(far[:-1]) <= 0).all() and np.isfinite(far[:-1]).all() and np.isnan(far[-1])
