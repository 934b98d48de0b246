import dataclasses

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import surrogate_uq as suq
from surrogate_uq import GaussianProcessSurrogate, MultiFidelitySurrogate
from surrogate_uq.surrogates.multifidelity.link_errors import LinkErrors

INPUTS = suq.Inputs({name: suq.uniform(low=0, high=1) for name in "abc"})
TEST = suq.design(INPUTS, 512, method="sobol", random_state=99)
quiet = pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")


def fine(X):
    return np.sin(5 * X[:, 0]) + 2 * X[:, 1] * X[:, 2]


def coarse(X):
    return 0.7 * fine(X) + 0.1 * X[:, 1] - 3


def useless(X):
    return np.cos(7 * X[:, 1] - 4 * X[:, 2])


def runs(models, sizes, seed=0, inputs=INPUTS):
    rng = np.random.default_rng(seed)
    Xs = [suq.design(inputs, n, random_state=rng) for n in sizes]
    y = np.concatenate([model(X) for model, X in zip(models, Xs)])
    return np.vstack(Xs), y, np.repeat(np.arange(len(sizes)), sizes)


def fit(*table, family="gaussian", **options):
    return MultiFidelitySurrogate(family=family, random_state=0).fit(*table, **options)


def error(model):
    return np.sqrt(np.mean((model.predict(TEST) - fine(TEST)) ** 2))


def against_fine_alone(X, y, level, **options):
    top = level == level.max()
    alone = GaussianProcessSurrogate(random_state=0).fit(X[top], y[top])
    return error(fit(X, y, level, **options)) / error(alone)


@pytest.fixture(scope="module")
def model():
    return fit(*runs([coarse, fine], [60, 10]), failed=np.ones((1, 3)))


class Plain(MultiFidelitySurrogate):
    """The contract is about `fit` and `predict`, so it can do without the search for a kernel."""

    def _family(self):
        return GaussianProcessSurrogate(kernel="matern52", transforms=False, n_jobs=self.n_jobs)


@quiet
@parametrize_with_checks([Plain(random_state=0)])
def test_estimator_contract(estimator, check):
    check(estimator)


def test_one_level_is_the_family_itself():
    X, y, level = runs([fine], [20])
    expected = GaussianProcessSurrogate(random_state=0).fit(X, y).predict(TEST)
    for table in ((X, y), (X, y, level)):
        np.testing.assert_array_equal(fit(*table).predict(TEST), expected)


@pytest.mark.parametrize("family", ["auto", "gaussian"])
def test_a_good_level_helps(family):
    assert against_fine_alone(*runs([coarse, fine], [60, 10]), family=family) < 0.2


@pytest.mark.parametrize("lower", [useless, lambda X: 0 * X[:, 0], lambda X: np.sin(1e4 * X[:, 0])])
def test_a_useless_level_costs_little(lower):
    ratios = [against_fine_alone(*runs([lower, fine], [40, 16], seed)) for seed in range(3)]
    assert np.exp(np.log(ratios).mean()) < 1.2


@pytest.mark.slow
def test_a_poor_level_costs_nothing_on_average():
    def poor(X):
        return fine(X) * (0.8 + 0.3 * np.sin(9 * X[:, 1])) + 0.3 * np.cos(8 * X[:, 2])

    ratios = [against_fine_alone(*runs([poor, fine], [60, 20], seed)) for seed in range(4)]
    assert np.exp(np.log(ratios).mean()) < 1.1


@pytest.mark.parametrize("lead, least, most", [(1.5, 0.1, 0.3), (10, 0, 0), (1 / 10, 1, 1)])
def test_only_a_clear_lead_in_cross_validation_takes_all_the_weight(lead, least, most):
    squares = np.outer([lead**2, 1], np.ones(20))
    none, freedom, sources = np.zeros(2), np.full(2, 19), np.array([-1, 0])
    errors = LinkErrors(squares, none, none, none, none, np.ones(2), freedom, sources)
    assert least <= errors.weights()[0] <= most


def test_four_levels_with_a_useless_one_between():
    models = [coarse, useless, lambda X: np.exp(X[:, 0]), fine]
    assert against_fine_alone(*runs(models, [60, 20, 12, 8])) < 0.3


def test_functions_carry_the_coarse_error_and_validation_sees_it():
    rows = suq.design(INPUTS, 14, random_state=0)
    X, level = np.vstack([rows, rows[:8]]), np.repeat([0, 1], [14, 8])
    nested = fit(X, fine(X) + level, level)  # the correction is exact; the coarse fit is not
    mean, std = nested.predict(TEST, return_std=True)
    miss = np.sqrt(np.mean((mean - fine(TEST) - 1) ** 2))
    assert miss > 0.05 and nested.validation_.rmse > miss / 2
    assert np.mean(abs(mean - fine(TEST) - 1) < 1.96 * std) > 0.85
    spread = nested.sample_functions(400, random_state=0)(TEST).std(0)
    assert 0.9 < np.median(spread / std) < 1.8


@quiet
@pytest.mark.slow
def test_the_interval_holds_the_finest_levels_mean(assert_coverage):
    def study(seed):
        model = fit(*runs([coarse, fine], [60, 10], seed))
        return suq.propagate(model, INPUTS, n_samples=2**13, random_state=seed).mean()

    found = assert_coverage(study, (1 - np.cos(5)) / 5 + 0.5, seeds=5)
    assert np.median([mean.high - mean.low for mean in found]) < 0.1


def test_analyses_see_the_finest_level(model):
    with pytest.warns(suq.FailedRunsWarning, match="1 of 71"):
        mean = suq.propagate(model, INPUTS, n_samples=2**13, random_state=0).mean()
    assert mean.value == pytest.approx((1 - np.cos(5)) / 5 + 0.5, abs=0.05)
    assert model.levels_ == {"0": 60, "1": 10} and model.validation_.rows == list(range(60, 70))
    assert (model.support_.low < 1 / 60).all() and "level 0" in model.description_


def test_the_fitted_state_is_plain_data(model):
    def check(value):
        if dataclasses.is_dataclass(value):
            assert value.__dataclass_params__.frozen
            value = tuple(getattr(value, field.name) for field in dataclasses.fields(value))
        if isinstance(value, tuple):
            return all(map(check, value))
        return isinstance(value, np.ndarray | np.generic | int | float | str | None)

    assert check(model.fitted_)


def test_labels_row_order_and_units_change_nothing(model):
    X, y, level = runs([coarse, fine], [60, 10])
    order = np.random.default_rng(0).permutation(70)
    labels = pd.Categorical.from_codes(level[order], ["rough", "exact"], ordered=True)
    other = fit(INPUTS.to_frame(1e3 * X[order]), 1e-9 * y[order], labels)
    found = 1e9 * other.predict(INPUTS.to_frame(1e3 * TEST)[["c", "b", "a"]])
    np.testing.assert_allclose(found, model.predict(TEST), atol=error(model))
    assert other.levels_ == {"rough": 60, "exact": 10}


def test_declared_noise_of_the_coarse_level_is_not_the_fine_level_s():
    X, y, level = runs([coarse, fine], [100, 12])
    noise = np.where(level, 0, 0.02)
    noisy = fit(X, y + np.random.default_rng(0).normal(0, noise), level, noise_std=noise)
    assert noisy.noise_std_ == 0 and error(noisy) < 0.05


def test_a_field_from_three_fine_runs_is_close_and_not_trusted():
    t = np.linspace(0, 1, 49)
    inputs = suq.Inputs({name: suq.uniform(low=0, high=1) for name in "abcde"})

    def low(X):
        return np.outer(np.sin(2 * X[:, 0]) + X[:, 1], 1 + t) + np.outer(X[:, 2:].sum(1), t**2)

    def high(X):
        return low(X) + np.outer(1 + 0.05 * X[:, 3], np.cos(4 * t)) / 3

    with pytest.warns(suq.PoorSurrogateWarning, match="3 distinct runs"):
        field = fit(*runs([low, high], [40, 3], inputs=inputs))
        assert not suq.propagate(field, inputs, n_samples=1024, random_state=0).trusted
    X = inputs.sample(100, random_state=1)
    mean, std = field.predict(X, return_std=True)
    assert np.std(mean - high(X)) < 0.1 * high(X).std(0).mean()
    assert np.mean(abs(mean - high(X)) < 1.96 * std) > 0.9


@pytest.mark.slow
def test_many_unrelated_outputs_are_not_taken_for_a_field():
    inputs = suq.Inputs({name: suq.uniform(low=0, high=1) for name in "abcdefg"})

    def high(X):
        return np.c_[np.sin(5 * X), (X[:, :6] - 0.5) ** 2]

    model = fit(*runs([lambda X: 0.9 * high(X) + 0.1, high], [24, 8], inputs=inputs))
    X = inputs.sample(100, random_state=1)
    assert np.mean((model.predict(X) - high(X)).std(0) / high(X).std(0)) < 0.05


@quiet
def test_two_fine_runs_several_outputs_and_categories():
    X, y, level = runs([fine, lambda X: fine(X) + 1], [50, 2])
    frame = INPUTS.to_frame(X).assign(kind=np.resize(["p", "q", "r"], 52))
    both = fit(frame, pd.DataFrame({"y": y, "fixed": 7.0}), level)
    mean, std = both.predict(INPUTS.to_frame(TEST).assign(kind="r"), return_std=True)
    assert (mean[:, 1] == 7).all() and np.mean(
        abs(mean[:, 0] - fine(TEST) - 1) < 2 * std[:, 0]
    ) > 0.9


@pytest.mark.parametrize(
    "fidelity, message",
    [
        (np.zeros(5), "each of the 24 runs"),
        ("mesh", "each of the 24 runs"),
        (["low"] * 16 + ["high"] * 8, "ordered=True"),
        (np.r_[np.zeros(23), np.nan], "missing in row 23"),
        (np.arange(24), "limit is 10 levels"),
        (np.r_[np.zeros(23), 1], "fidelity 1 has 1"),
    ],
)
def test_bad_fidelity(fidelity, message):
    with pytest.raises(ValueError, match=message):
        fit(*runs([coarse, fine], [16, 8])[:2], fidelity)


def test_likely_slips_are_caught():
    X, y, level = runs([coarse, fine], [16, 8])
    with pytest.raises(ValueError, match="'x3' changes only with the fidelity"):
        fit(np.column_stack([X, level]), y, level)
    with pytest.warns(UserWarning, match="mesh size"):
        fit(X, y, np.where(level, 0.1, 0.4))
    with pytest.raises(ValueError, match="another order"):
        fit(INPUTS.to_frame(X), y, pd.Series(level)[::-1])
