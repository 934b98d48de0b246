import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from scipy.integrate import solve_ivp

from surrogate_uq import (
    Categorical,
    Inputs,
    Interval,
    TrustWarning,
    evolve_density,
    lognormal,
    normal,
    uniform,
)
from surrogate_uq.analysis.density_evolution.fokker_planck import FokkerPlanck
from surrogate_uq.analysis.density_evolution.grid import Cloud, remesh
from surrogate_uq.analysis.density_evolution.solution import DifferentialEquation

pytestmark = pytest.mark.filterwarnings("error")
OSCILLATOR = np.array([[0.0, 1.0], [-1.0, -0.5]])
STANDARD = {"x": normal(mean=0, std=1)}


def decay(x, t):
    return -x


def linear_moments(A, noise, mean, covariance, times):
    d = len(A)

    def rates(t, y):
        C = y[d:].reshape(d, d)
        return np.r_[A @ y[:d], (A @ C + C @ A.T + np.diag(np.square(noise))).ravel()]

    start = np.r_[mean, np.ravel(covariance)]
    y = solve_ivp(rates, (0, times[-1]), start, t_eval=times, rtol=1e-10, atol=1e-14).y.T
    return y[:, :d], y[:, d:].reshape(-1, d, d)


def assert_moments(result, mean, variance, rtol=0.005):
    assert result.mean.shape == result.variance.shape == np.shape(mean)
    assert (abs(result.mean - mean) <= rtol * np.sqrt(variance) + 1e-12).all()
    np.testing.assert_allclose(result.variance, variance, rtol=rtol, atol=1e-25)


@pytest.mark.parametrize(
    "law, variance",
    [(normal(mean=2, std=0.5), 0.25), (uniform(low=1, high=3), 1 / 3), (2.0, 0.0)],
)
def test_ornstein_uhlenbeck(law, variance):
    t = np.array([[0], [0.01], [1], [8]])
    result = evolve_density(decay, {"x": law}, t.ravel(), 1.0)
    exact = 0.5 + (variance - 0.5) * np.exp(-2 * t)
    assert_moments(result, 2 * np.exp(-t), exact)
    assert (abs(result.variance - exact) <= result.variance_error + 1e-8).all()
    x = np.linspace(-3, 3, 41)
    np.testing.assert_allclose(result.pdf(x), stats.norm.pdf(x, 0, 0.5**0.5), atol=0.002)


@pytest.mark.parametrize("point", [True, False])
def test_two_state_ornstein_uhlenbeck(point):
    inputs, covariance, noise = {"x": 1, "v": 0}, np.zeros((2, 2)), [0, 1]
    if not point:
        laws = {"x": normal(mean=1, std=1), "v": normal(mean=0, std=0.1)}
        inputs = Inputs(laws, {("x", "v"): 6 / np.pi * np.arcsin(0.45)})
        covariance, noise = [[1, 0.09], [0.09, 0.01]], [0.1, 0.4]
    times = [0.3, 1, 4]
    result = evolve_density(lambda x, t: x @ OSCILLATOR.T, inputs, times, noise)
    mean, covariance = linear_moments(OSCILLATOR, noise, [1, 0], covariance, times)
    assert_moments(result, mean, np.diagonal(covariance, axis1=1, axis2=2))
    for time, *moments in zip(times, mean, covariance):
        law = stats.multivariate_normal(*moments)
        x = law.rvs(200, random_state=0)
        assert abs(result.pdf(x, time) - law.pdf(x)).max() < 0.005 * law.pdf(law.mean)
    frame = pd.DataFrame(x, columns=["x", "v"])[["v", "x"]]
    np.testing.assert_array_equal(result.pdf(frame), result.pdf(x))


def test_close_times_do_not_hide_the_error():
    t = np.linspace(0.01, 3, 300)
    result = evolve_density(decay, STANDARD, t, 1.0)
    miss = abs(result.variance[:, 0] - (1 + np.exp(-2 * t)) / 2)
    assert (miss <= result.variance_error[:, 0])[10:].all()


def test_double_well_reaches_its_stationary_law():
    result = evolve_density(lambda x, t: x - x**3, {"x": uniform(low=0, high=1)}, [30], 1.0)
    x, density = result.marginal("x")
    exact = np.exp(x**2 - x**4 / 2)
    exact /= np.trapezoid(exact, x)
    assert density.min() >= 0 and np.trapezoid(density, x) == pytest.approx(1)
    assert abs(density - exact).max() < 0.005 * exact.max()
    assert_moments(result, [[0]], [[np.trapezoid(x**2 * exact, x)]])


def test_duffing_oscillator_agrees_with_euler_maruyama():
    def drift(x, t):
        q, v = x.T
        return np.column_stack([v, q - q * q * q - 0.5 * v + 0.3 * np.cos(2 * t)])

    inputs = Inputs({"x": uniform(low=-0.5, high=1), "v": 0})
    result = evolve_density(drift, inputs, [2], {"v": 0.6})
    x, random, step = inputs.sample(20_000, random_state=0), np.random.default_rng(1), 0.002
    for t in np.arange(1000) * step:
        x += step * drift(x, t)
        x[:, 1] += 0.6 * np.sqrt(step) * random.standard_normal(len(x))
    assert_moments(result, [x.mean(axis=0)], [x.var(axis=0)], rtol=0.03)
    for state in range(2):
        values, density = result.marginal(state)
        cdf = (np.cumsum(density) - density / 2) / density.sum()
        assert stats.kstest(np.interp(x[:, state], values, cdf), "uniform").statistic < 0.014


def test_strong_advection_keeps_sharp_edges():
    result = evolve_density(lambda x, t: 1000.0, {"x": uniform(low=0, high=1)}, [1], 0.02)
    x = np.linspace(-0.2, 1.2, 141)
    exact = stats.norm.cdf(x / 0.02) - stats.norm.cdf((x - 1) / 0.02)
    np.testing.assert_allclose(result.pdf(1000 + x), exact, atol=0.005)


def test_strong_contraction():
    result = evolve_density(lambda x, t: -40 * (x - 3), STANDARD, [0.1, 0.5], 1e-4)
    fall = np.exp(-40 * np.array([[0.1], [0.5]]))
    assert_moments(result, 3 - 3 * fall, fall**2 + 1e-8 / 80 * (1 - fall**2))


@pytest.mark.parametrize("noise", [0, 0.3])
def test_time_dependent_drift(noise):
    def drift(x, t):
        return -2 * t * x + 30 * np.cos(30 * t) * np.exp(-(t**2))

    result = evolve_density(drift, STANDARD, [1.5], noise)
    s = np.linspace(0, 1.5, 5001)
    variance = np.exp(-4.5) * (1 + noise**2 * np.trapezoid(np.exp(2 * s**2), s))
    assert_moments(result, [[np.sin(45) * np.exp(-2.25)]], [[variance]])


@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_switch_in_time_and_a_late_start(noise):
    result = evolve_density(lambda x, t: 5 * (t > 11.1) - x, STANDARD, [12], noise, start=10)
    variance = np.exp(-4) + noise**2 / 2 * (1 - np.exp(-4))
    assert_moments(result, [[5 * (1 - np.exp(-0.9))]], [[variance]])


def test_dry_friction():
    result = evolve_density(lambda x, t: -np.sign(x), {"x": stats.laplace(0, 0.5)}, [1], 1.0)
    assert_moments(result, [[0]], [[0.5]])


@pytest.mark.parametrize("noise", [0, 0.5])
def test_units_and_offsets_change_nothing(noise):
    def solve(scale, offset, second):
        def drift(x, t):
            return ((x - offset) / scale) @ OSCILLATOR.T * scale / second

        laws = {name: normal(mean=m + s, std=s / 2) for name, m, s in zip("xv", offset, scale)}
        result = evolve_density(drift, laws, [second], [0, noise * scale[1] / second**0.5])
        return (result.mean - offset) / scale, result.variance / scale**2

    plain = solve(np.ones(2), np.zeros(2), 1.0)
    moved = solve(np.array([0.1, 1e-12]), np.array([1e6, 0]), 1e-6)
    np.testing.assert_allclose(moved, plain, atol=1e-4)


def test_states_that_never_move():
    def drift(x, t):
        return np.column_stack([-x[:, 1] * x[:, 0], np.zeros(len(x))])

    k = np.linspace(0.5, 1.5, 2001)[1::2]
    result = evolve_density(drift, {"x": 1, "k": uniform(low=0.5, high=1.5)}, [2], {"x": 0.3})
    variance = np.exp(-2 * k).var() + np.mean(0.045 / k * (1 - np.exp(-4 * k)))
    assert_moments(result, [[np.exp(-2 * k).mean(), 1]], [[variance, 1 / 12]])
    fixed = evolve_density(drift, {"x": 1, "k": 1}, [2], {"x": 0.3})
    assert_moments(fixed, [[np.exp(-2), 1]], [[0.045 * (1 - np.exp(-4)), 0]])
    with pytest.raises(ValueError, match="no joint density"):
        fixed.pdf([0, 1])
    with pytest.raises(ValueError, match="for certain"):
        fixed.marginal("k")


def test_remeshing_is_positive_and_keeps_mass_and_moments():
    random = np.random.default_rng(0)
    cloud = Cloud(random.random((7, 2)) @ [[1, 5], [0, 1e-2]], np.full(7, 1 / 7))
    grid = remesh(cloud, np.array([0, 1e-6]), 40)
    assert grid.masses.min() >= 0 and grid.masses.sum() == pytest.approx(1, abs=1e-13)
    np.testing.assert_allclose(grid.cloud()[0].mean, cloud.mean)
    np.testing.assert_allclose(grid.cloud()[0].covariance, cloud.covariance + np.diag([0, 1e-6]))


def test_liouville_in_five_states():
    A = np.diag(np.ones(4), 1) - np.diag(np.ones(4), -1) - 0.3 * np.eye(5)
    laws = {name: normal(mean=1, std=k + 1) for k, name in enumerate("abcde")}
    inputs = Inputs(laws, {("a", "b"): 6 / np.pi * np.arcsin(0.25)})
    start = np.diag(np.arange(1.0, 6) ** 2)
    start[0, 1] = start[1, 0] = 1
    result = evolve_density(lambda x, t: x @ A.T, inputs, [0, 1])
    mean, covariance = linear_moments(A, np.zeros(5), np.ones(5), start, [0, 1])
    assert_moments(result, mean, np.diagonal(covariance, axis1=1, axis2=2))
    law = stats.multivariate_normal(mean[1], covariance[1])
    x = law.rvs(50, random_state=0)
    np.testing.assert_allclose(result.pdf(x), law.pdf(x), rtol=1e-4)
    x, density = result.marginal("c")
    exact = stats.norm.pdf(x, mean[1, 2], covariance[1, 2, 2] ** 0.5)
    assert abs(density - exact).max() < 0.06 * exact.max()


def test_liouville_density_where_points_have_no_past():
    result = evolve_density(lambda x, t: -(x**3), STANDARD, [1])
    x = np.linspace(-0.65, 0.65, 27)
    exact = stats.norm.pdf(x / np.sqrt(1 - 2 * x**2)) / (1 - 2 * x**2) ** 1.5
    np.testing.assert_allclose(result.pdf(x), exact, rtol=1e-4)
    assert not result.pdf([0.8, -3, 1e9]).any()


def test_a_certain_start_without_noise_is_the_ordinary_equation():
    result = evolve_density(decay, {"x": 1}, [0, 3])
    np.testing.assert_allclose(result.mean, [[1], [np.exp(-3)]], rtol=1e-6)
    assert not result.variance.any()


@pytest.mark.parametrize("noise", [0, 0.05])
def test_blow_up_gives_a_warning_and_nan(noise):
    with pytest.warns(TrustWarning, match="blow up"):
        result = evolve_density(
            lambda x, t: x * x, {"x": uniform(low=0.9, high=1)}, [0.2, 2], noise
        )
    assert result.mean[0, 0] == pytest.approx(1.173, abs=0.002)
    assert np.isnan(result.mean[1, 0]) and not result.trusted
    with pytest.raises(ValueError, match="no density at t = 2"):
        result.pdf(1.0)


@pytest.mark.parametrize(("noise", "first"), [(0.04, 0.001), (0.2, 0.2)])
def test_not_even_the_coarsest_grid_outlives_a_blow_up(noise, first):
    inputs = Inputs({"x": uniform(low=0.9, high=1)})
    problem = DifferentialEquation(
        lambda x, t: x * x, inputs, np.array([noise]), 0.0, np.array([first, 2])
    )
    solution = FokkerPlanck(problem, 0, None)
    assert "blow up" in solution.stop and solution.reached == 1


def test_lost_mass_is_reported():
    with pytest.warns(TrustWarning) as caught:
        result = evolve_density(lambda x, t: 0 * np.sqrt(x), {"x": 3}, [1], 1.0)
    assert any("is lost" in str(each.message) for each in caught)
    # More than the paths that end below 0, less than all that touch it between two steps.
    assert stats.norm.sf(3) < result.lost_mass[0] < 2 * stats.norm.sf(3)


def test_an_unresolved_law_is_reported():
    with pytest.warns(TrustWarning, match="numerical error"):
        evolve_density(decay, {"x": lognormal(mean=1, std=2)}, [0.1], 0.2, max_refinements=1)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"times": [2, 1]}, "rising"),
        ({"times": [-1]}, "before start"),
        ({"times": []}, "times must list"),
        ({"noise": -1}, "at least 0"),
        ({"noise": [1, 1]}, "one for each"),
        ({"noise": {"y": 1}}, "unexpected"),
        ({"noise": np.sqrt}, "not a function"),
        ({"inputs": dict.fromkeys("abc", 0)}, "one or two states"),
        ({"inputs": {"x": Interval(0, 1)}}, "intervals"),
        ({"inputs": {"x": stats.cauchy()}}, "no variance"),
        ({"inputs": {"x": Categorical({"a": 1})}}, "categorical"),
        ({"inputs": {"x": 0, "v": 0}, "drift": lambda x, t: x.T}, "column_stack"),
        ({"max_refinements": 9}, "at most 4"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        evolve_density(**{"drift": decay, "inputs": STANDARD, "times": [1], "noise": 1} | change)


def test_table_and_plots():
    result = evolve_density(decay, {"x": 1, "$v$": normal(mean=0, std=1)}, [0, 0.5], 1.0)
    assert result.to_frame().loc[(0.5, "x"), "mean"] == result.mean[1, 0]
    assert "Fokker-Planck" in repr(result)
    first, second, joint = Figure().subplots(1, 3)
    result.plot(ax=[first, second])
    assert len(first.lines) == 2 and second.get_xlabel() == r"\$v\$"
    assert result.plot_joint(ax=joint) is joint and joint.collections
    with pytest.raises(ValueError, match="Add it to times"):
        result.marginal("x", 0.3)


def test_named_rates_are_matched_by_name():
    def drift(states, t):
        return pd.DataFrame({"v": -states[:, 0], "x": states[:, 1]})

    result = evolve_density(drift, {"x": 1.0, "v": 0.0}, [np.pi])
    np.testing.assert_allclose(result.mean, [[-1, 0]], atol=1e-3)


def test_a_drift_written_for_solve_ivp_is_refused():
    with pytest.raises(TypeError, match="states first"):
        evolve_density(lambda t, x: -x, {"x": 1.0}, [1.0])


def test_states_are_matched_by_name_in_a_dict_and_a_series():
    inputs = {"x": normal(mean=1, std=0.2), "v": normal(mean=0, std=0.2)}
    result = evolve_density(lambda x, t: {"v": -x[:, 0], "x": x[:, 1]}, inputs, [np.pi / 2])
    for point in (pd.Series({"v": -1.0, "x": 0.0}), {"v": [-1.0], "x": [0.0]}):
        assert result.pdf(point) == pytest.approx([1 / (2 * np.pi * 0.04)], rel=1e-3)
