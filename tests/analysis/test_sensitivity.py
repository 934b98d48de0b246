from functools import cache
from itertools import permutations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import surrogate_uq as suq

NORMAL, UNIT = suq.normal(mean=0, std=1), suq.uniform(low=0, high=1)
PAIR = suq.Inputs({"a": NORMAL, "b": NORMAL})
ANGLES = suq.Inputs({name: suq.uniform(low=-np.pi, high=np.pi) for name in "abc"})
PARTS = np.array([(1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.08 * np.pi**8 / 225])
S1, S2, S13 = PARTS / PARTS.sum()
FIRST, TOTAL = np.array([S1, S2, 0]), np.array([S1 + S13, S2, S13])


def ishigami(X):
    return np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2


def chaos(function, inputs, n=60, method="lhs", seed=0, **options):
    X = suq.design(inputs, n, method=method, random_state=seed)
    return suq.PolynomialChaosSurrogate(inputs, random_state=seed, **options).fit(X, function(X))


@cache
def ishigami_chaos():
    return chaos(ishigami, ANGLES, 120)


def sobol(model, inputs, **options):
    return suq.sobol_indices(model, inputs, random_state=0, **options)


def holds(estimate, truth, confidence=0.999):
    low, high = estimate.interval(confidence)
    return bool(np.all((low <= truth) & (truth <= high)))


def test_ishigami_against_its_closed_form():
    found = sobol(ishigami, ANGLES)
    assert holds(found.first, FIRST) and holds(found.total, TOTAL)
    assert (found.total.high - found.total.low).max() < 0.005
    assert not found.first.surrogate_error.any() and found.trusted
    assert_allclose(
        found.second.value, [[np.nan, 0, S13], [0, np.nan, 0], [S13, 0, np.nan]], atol=0.004
    )
    assert "Strongest interaction: a with c" in repr(found)
    assert found.to_frame().loc[("y", "total", "c"), "value"] == found.total.value[2]


def test_sampling_intervals_hold_the_truth_as_often_as_they_claim(assert_coverage):
    def study(seed):
        return suq.sobol_indices(ishigami, ANGLES, n_samples=8192, random_state=seed).total

    assert_coverage(study, TOTAL, seeds=100)


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_a_rare_output_gives_no_confident_zero():
    def rare(X):
        return 1.0 * (X.sum(1) > 3.5)

    p = stats.norm.sf(3.5 / np.sqrt(2))
    first = (stats.norm.expect(lambda x: stats.norm.sf(3.5 - x) ** 2) - p**2) / (p - p**2)
    for seed in range(20):
        found = suq.sobol_indices(rare, PAIR, n_samples=2000, random_state=seed)
        assert found.undefined or holds(found.first, first, 0.99)


def test_agrees_with_salib():
    sample, analyze = (pytest.importorskip(f"SALib.{part}.sobol") for part in ("sample", "analyze"))

    def model(X):
        return X[:, 0] * np.exp(X[:, 1] * X[:, 2] * 2) + X[:, 2]

    problem = {"num_vars": 3, "names": list("abc"), "bounds": [[0, 1]] * 3}
    y = model(sample.sample(problem, 2**13, seed=1))
    theirs = analyze.analyze(problem, y, num_resamples=2, seed=1)
    ours, upper = sobol(model, dict.fromkeys("abc", UNIT)), np.triu_indices(3, 1)
    assert_allclose(ours.first.value, theirs["S1"], atol=0.005)
    assert_allclose(ours.total.value, theirs["ST"], atol=0.005)
    assert_allclose(ours.second.value[upper], theirs["S2"][upper], atol=0.005)


@pytest.mark.filterwarnings("ignore::surrogate_uq.ExtrapolationWarning")
@pytest.mark.parametrize("method", ["lhs", "sobol", "halton", "random", "factorial"])
def test_ishigami_under_every_design(method):
    # k levels tell polynomials apart up to degree k - 1, and sin² over two periods needs 12.
    model = chaos(ishigami, ANGLES, 14**3 if method == "factorial" else 120, method)
    found = sobol(model, ANGLES)
    assert found.method == "coefficients"
    assert_allclose(found.first.value, [0.3139, 0.4424, 0], atol=0.002)
    assert_allclose(found.total.value, [0.5576, 0.4424, 0.2437], atol=0.002)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::surrogate_uq.ExtrapolationWarning")
@pytest.mark.parametrize("method", ["lhs", "sobol", "halton", "random", "factorial"])
def test_the_indices_of_a_chaos_hold_under_every_design(method, assert_coverage):
    def study(seed):
        model = chaos(ishigami, ANGLES, 14**3 if method == "factorial" else 120, method, seed)
        found = suq.sobol_indices(model, ANGLES, random_state=seed)
        return [found.first, found.total]

    assert_coverage(study, [FIRST, TOTAL])


def test_a_grid_too_coarse_for_ishigami_is_not_trusted():
    with pytest.warns(suq.TrustWarning):
        assert not sobol(chaos(ishigami, ANGLES, 10**3, "factorial"), ANGLES).trusted


@pytest.mark.parametrize("fitted", [False, True])
def test_scales_and_offsets_change_nothing(fitted):
    inputs = {"a": suq.uniform(low=0, high=1e8), "b": suq.uniform(low=0, high=1e-9)}
    for function, first in (
        (lambda X: X[:, 0] / 1e8 + 2e9 * X[:, 1], [0.2, 0.8]),
        (lambda X: X[:, 0] / 1e8 + 2e9 * X[:, 1] + 1e9, [0.2, 0.8]),
        (lambda X: 1e-13 * X[:, 0] / 1e8, [1, 0]),
    ):
        found = sobol(chaos(function, inputs) if fitted else function, inputs)
        assert_allclose(found.first.value, first, atol=1e-4)


@pytest.mark.parametrize("analysis", [suq.sobol_indices, suq.shapley_effects])
@pytest.mark.parametrize("fitted", [False, True])
def test_an_output_that_varies_by_rounding_has_no_indices(analysis, fitted):
    def one(X):
        return np.sin(X[:, 0]) ** 2 + np.cos(X[:, 0]) ** 2

    with pytest.warns(suq.TrustWarning, match="undefined"):
        found = analysis(chaos(one, PAIR) if fitted else one, PAIR, random_state=0)
    assert found.to_frame()[["value", "low", "high"]].isna().all(axis=None)
    assert found.undefined == ["y"] and not found.trusted and "Undefined for y" in repr(found)


@pytest.mark.parametrize("family", [None, "PolynomialChaosSurrogate", "GaussianProcessSurrogate"])
def test_a_field_is_undefined_only_where_it_does_not_vary(family):
    def field(X):
        return X[:, :1] * np.linspace(0, 1, 30)

    X = suq.design(PAIR, 30, random_state=0)
    found = sobol(getattr(suq, family)(PAIR).fit(X, field(X)) if family else field, PAIR)
    assert found.first.value.shape == (30, 2) and np.isnan(found.first.value[0]).all()
    assert_allclose(found.first.value[1:], [[1, 0]] * 29, atol=1e-4)
    assert_allclose(found.aggregated.total.value, [1, 0], atol=1e-4)
    assert found.undefined == ["y0"] and found.trusted and "Undefined for y0" in repr(found)


@pytest.mark.parametrize("m", [3, 40])
def test_outputs_one_by_one_and_aggregated(m):
    t = np.linspace(0, 2, m)

    def field(X):
        return X[:, :1] + X[:, 1:] * t

    X = suq.design(PAIR, 30, random_state=0)
    for model in field, chaos(field, PAIR), suq.GaussianProcessSurrogate(PAIR).fit(X, field(X)):
        found = sobol(model, PAIR)
        allowed = 1e-3 + 3 * found.first.sampling_error.max()
        assert allowed < 0.005
        assert_allclose(found.first.value[:, 0], 1 / (1 + t**2), atol=allowed)
        assert found.aggregated.first.value[0] == pytest.approx(m / (m + t @ t), abs=allowed)
        assert_array_equal(found[-1].total.high, found.total.high[-1])
        assert found.second.value.shape == (m, 2, 2) and len(found.to_frame()) == 4 * m


@pytest.mark.parametrize("family", [None, "PolynomialChaosSurrogate", "GaussianProcessSurrogate"])
def test_the_aggregate_of_separate_outputs_does_not_depend_on_their_units(family):
    t, X = np.linspace(0, 2, 5), suq.design(PAIR, 30, widen=2, random_state=0)
    truth = np.mean([1, 0.2, 5 / (5 + t @ t)])
    for unit in (1e-6, 1e6):

        def model(X, unit=unit):
            u = X[:, :1] + X[:, 1:] * t
            return {"p": unit * X[:, 0], "u": u / unit, "q": X @ [1, 2], "still": 0 * X[:, 0]}

        fitted = getattr(suq, family)(PAIR).fit(X, model(X)) if family else model
        share = sobol(fitted, PAIR).aggregated.first[0]
        assert share.value == pytest.approx(truth, abs=0.005) and share.high - share.low < 0.02


def test_the_interval_covers_what_a_held_chaos_leaves_out(assert_coverage):
    inputs = dict.fromkeys("ab", suq.uniform(low=-1, high=1))

    def study(seed):
        model = chaos(lambda X: X[:, 0] + X[:, 1] ** 2, inputs, 500, seed=seed, degree=1)
        with pytest.warns(suq.PoorSurrogateWarning):
            return suq.sobol_indices(model, inputs, random_state=seed).first

    assert all(first.value[0] > 0.99 for first in assert_coverage(study, [15 / 19, 4 / 19], 5))


def test_coefficients_serve_only_where_the_basis_is_orthonormal():
    def product(X):
        return X[:, 0] + 2 * X[:, 1] + X[:, 0] * X[:, 1]

    model = chaos(product, PAIR)
    turned = sobol(model, {"b": stats.norm(), "a": stats.norm()})
    assert turned.method == "coefficients" and not turned.first.sampling_error.any()
    assert_allclose(turned.first.value, [4 / 6, 1 / 6], atol=1e-9)
    narrower = sobol(model, {"a": NORMAL, "b": suq.normal(mean=0, std=0.5)})
    assert narrower.method == "sampling" and holds(narrower.first, [1 / 2.25, 1 / 2.25])
    assert sobol(model, PAIR, outside="clip").method == "sampling"
    X = suq.design(PAIR, 60, random_state=0)
    piped = make_pipeline(StandardScaler(), suq.PolynomialChaosSurrogate())
    for other in piped, suq.PolynomialChaosSurrogate():
        found = sobol(other.fit(X, product(X)), PAIR)
        assert found.method == "sampling" and holds(found.first, [1 / 6, 4 / 6])


def test_groups():
    for model in ishigami, ishigami_chaos():
        found = sobol(model, ANGLES, groups={"a and c": ["c", "a"]})
        assert found.names == ["a and c", "b"]
        assert_allclose([found.first.value, found.total.value], [[S1 + S13, S2]] * 2, atol=0.002)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": {"g": ["a", "z"]}}, "names 'z'"),
        ({"groups": {"g": ["a"], "h": ["a", "b"]}}, "in both"),
        ({"groups": {"g": "ab"}}, "list of input names"),
        ({"groups": {"c": ["a", "b"]}}, "name of another input"),
        ({"n_samples": 100}, "between 512"),
        ({"outside": "redraw"}, "outside must be"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        sobol(ishigami, ANGLES, **options)


def test_correlated_inputs_are_refused_unless_grouped():
    inputs = suq.Inputs(dict.fromkeys("acb", NORMAL), correlation={("a", "b"): 0.4826})
    with pytest.raises(ValueError, match=r"'a' and 'b' are correlated.*shapley_effects"):
        sobol(lambda X: X.sum(1), inputs)
    found = sobol(lambda X: X.sum(1), inputs, groups={"ab": ["a", "b"]})
    assert_allclose(found.first.value, [0.75, 0.25], atol=1e-3)
    with pytest.raises(ValueError, match="probability_box"):
        sobol(ishigami, {"a": suq.Interval(0, 1)})


def test_failed_samples_give_no_silent_indices():
    def model(X):
        return pd.DataFrame({"lost": np.where(X[:, 0] > 0.9, np.nan, X[:, 0]), "kept": X[:, 1]})

    with pytest.warns(suq.FailedRunsWarning, match="10% of the samples"):
        found = sobol(model, dict.fromkeys("ab", UNIT))
    assert found.undefined == ["lost"] and np.isnan(found["lost"].first.value).all()
    assert_allclose(found["kept"].first.value, [0, 1], atol=1e-12)


def test_a_variance_that_does_not_exist_has_no_known_shares():
    with pytest.warns(suq.TrustWarning, match="heavy tails"):
        found = sobol(lambda X: X.sum(1), dict.fromkeys("ab", stats.cauchy()))
    assert not found.first.low.any() and (found.first.high == 1).all()


def test_foreign_regressors_and_the_support():
    X = suq.design(PAIR, 40, random_state=0)
    y = X @ [1, 2] + X[:, 0] ** 2
    model = LinearRegression().fit(X, y)
    with pytest.warns(suq.TrustWarning, match="error is unknown"):
        blind = sobol(model, PAIR)
    assert np.isnan(blind.first.low).all() and np.isfinite(blind.first.value).all()
    with pytest.warns(suq.PoorSurrogateWarning):
        judged = sobol(model, PAIR, runs=(X, y))
    assert judged.first.low[0] < judged.first.value[0] < 0.3 and judged.first.high[0] > 0.4
    ours, moved = chaos(lambda X: X.sum(1), PAIR), {"a": suq.normal(mean=3, std=1), "b": NORMAL}
    with pytest.warns(suq.ExtrapolationWarning, match="'a'"):
        sobol(ours, moved)
    with pytest.raises(suq.OutsideSupportError):
        sobol(ours, moved, outside="raise")


def test_the_seed_fixes_the_numbers_and_n_samples_the_rows():
    rows = []
    one = sobol(lambda X: rows.append(len(X)) or ishigami(X), ANGLES, n_samples=6400)
    assert rows[:2] == [100, 100]  # the check for a random function
    assert sum(rows[2:]) == one.n_samples == 6400
    assert one.to_frame().equals(sobol(ishigami, ANGLES, n_samples=6400, n_jobs=2).to_frame())


def test_main_effects():
    for model in ishigami, ishigami_chaos():
        curve = sobol(model, ANGLES).main_effect("a")
        truth = 3.5 + np.sin(curve.x) * (1 + 0.1 * np.pi**4 / 5)
        assert holds(curve.mean, truth) and abs(curve.mean.value - truth).max() < 0.03
    inputs = {"kind": suq.Categorical({"$oak": 0.5, "ash": 0.5}), "x": UNIT}
    found = sobol(lambda X: X.sum(1), inputs)
    assert found.main_effect("kind").to_frame()["value"].round(2).to_dict() == {
        "$oak": 0.5,
        "ash": 1.5,
    }
    assert len(found.plot_main_effects()) == 2
    plt.close("all")


def linear_gaussian_shapley(weights, covariance):
    """From the definition: the mean over all orders of the drop in conditional variance."""
    effects, d = np.zeros(len(weights)), len(weights)
    for order in map(list, permutations(range(d))):
        effects[order] += (
            weights[order] @ np.linalg.cholesky(covariance[np.ix_(order, order)])
        ) ** 2
    return effects / effects.sum()


def test_shapley_effects_of_a_linear_gaussian_model():
    linear = np.eye(5)
    linear[[0, 0, 1], [1, 3, 3]] = linear[[1, 3, 3], [0, 0, 1]] = 0.7, -0.4, -0.2
    stds, weights = np.array([1, 2, 1, 0.5, 1]), np.array([2, 0, 1, 3, 0])
    laws = {f"x{j}": suq.normal(mean=5, std=std) for j, std in enumerate(stds)}
    inputs = suq.Inputs(laws, correlation=6 / np.pi * np.arcsin(linear / 2))
    truth = linear_gaussian_shapley(weights, linear * np.outer(stds, stds))
    X = suq.design(inputs, 60, random_state=0)
    for model in (lambda X: X @ weights), suq.PolynomialChaosSurrogate(inputs).fit(X, X @ weights):
        found = suq.shapley_effects(model, inputs, random_state=0).effects
        assert holds(found, truth) and abs(found.value - truth).max() < 0.01
        assert found.value.sum() == pytest.approx(1) and found.value[4] < 1e-12


def test_shapley_effects_split_interactions_evenly():
    truth = [S1 + S13 / 2, S2, S13 / 2]
    assert holds(suq.shapley_effects(ishigami, ANGLES, random_state=0).effects, truth)
    exact = suq.shapley_effects(ishigami_chaos(), ANGLES, random_state=0)
    assert exact.method == "coefficients"
    assert_allclose(exact.effects.value, truth, atol=1e-4)


def test_shapley_effects_need_correlated_counts_grouped():
    laws = {"n": stats.binom(2, 0.5), "x": NORMAL, "z": NORMAL}
    inputs = suq.Inputs(laws, correlation={("n", "x"): 0.5})
    with pytest.raises(ValueError, match="'n' is correlated"):
        suq.shapley_effects(lambda X: X[:, 0], inputs)
    found = suq.shapley_effects(
        lambda X: X[:, 0] + X[:, 2], inputs, groups={"g": ["n", "x"]}, random_state=0
    )
    assert holds(found.effects, [1 / 3, 2 / 3])


def test_plots():
    found = sobol(ishigami, ANGLES, n_samples=4096)
    widths = sorted(bar.get_width() for bar in found.plot().patches)
    assert widths == sorted([*found.first.value, *found.total.value])
    field = suq.shapley_effects(lambda X: X @ np.vander(np.arange(20), 2).T, PAIR, random_state=0)
    assert [len(line.get_xdata()) for line in field.plot().lines] == [20, 20]
    plt.close("all")


def test_outputs_that_are_sampled_apart_keep_their_indices():
    inputs = suq.Inputs({name: suq.normal(mean=0, std=1) for name in "abcd"})

    def model(X):
        a, b, c, d = X.T
        return np.c_[a + 2 * b + a * b, 3 * c + d, a * d + c + 1]

    X = suq.design(inputs, 60, random_state=0)
    fit = suq.PolynomialChaosSurrogate(inputs, random_state=0).fit(X, model(X))
    shifted = inputs | {"a": suq.normal(mean=0.5, std=1)}  # so that no coefficients give them
    found = suq.sobol_indices(fit, shifted, random_state=0)
    total = np.array([[2, 7.25, 0, 0], [0, 0, 9, 1], [1, 0, 1, 1.25]]) / [[8.25], [10], [2.25]]
    for j, truth in enumerate(total):
        own = found[j].total
        assert (abs(own.value - truth) <= 4 * own.sampling_error + 1e-6).all()
        assert own.sampling_error.max() < 0.01


@pytest.mark.parametrize(("unit", "share"), [("mm", 101 / 105), ("kN", 0.6)])
def test_variances_are_added_only_in_one_unit(unit, share):
    X = suq.design(PAIR, 20, widen=2, random_state=0)
    model = suq.PolynomialChaosSurrogate(PAIR, units={"p": "mm", "q": unit})
    model.fit(X, {"p": 10 * X[:, 0], "q": X @ [1, 2]})
    assert sobol(model, PAIR).aggregated.first.value[0] == pytest.approx(share)
