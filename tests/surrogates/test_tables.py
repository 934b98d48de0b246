"""Tables as they really are: exact laws, repeats, noise, kinks, categories, fields, failures."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import surrogate_uq as suq

FAMILIES = [suq.GaussianProcessSurrogate, suq.PolynomialChaosSurrogate, suq.AutoSurrogate]
families = pytest.mark.parametrize("family", FAMILIES)


def cube(d, n, low=0.0, high=1.0, seed=0):
    inputs = suq.Inputs({f"x{j}": suq.uniform(low=low, high=high) for j in range(d)})
    return inputs, suq.design(inputs, n, random_state=seed), inputs.sample(1000, random_state=1)


@pytest.mark.parametrize(
    "law",
    [lambda a, b, c: 3 + a * b**2 - c**3 + a, lambda a, b, c: -7 * a**2.5 * b**-0.3 * c],
    ids=["polynomial", "power"],
)
def test_exact_laws_are_recovered_to_rounding(law):
    inputs, X, new = cube(3, 30)
    model = suq.AutoSurrogate(inputs, random_state=0).fit(X, law(*X.T))
    np.testing.assert_allclose(model.predict(new), law(*new.T), rtol=1e-10)
    assert np.isfinite(model.predict([[0, 0, 0], [-1, -2, 3]], return_std=True)).all()


def test_auto_ranks_and_says_what_it_chose():
    inputs, X, new = cube(3, 40, 1, 4)
    model = suq.AutoSurrogate(inputs, random_state=0).fit(X, X[:, 0] / np.hypot(X[:, 1], X[:, 2]))
    ranking = model.ranking_
    assert ranking["weight"].sum() == pytest.approx(1) and ranking["family"].nunique() >= 2
    assert ranking["description"].iloc[0] in model.description_
    assert np.isfinite(model.predict(new - 2.5, return_std=True)).all()


@pytest.mark.slow
def test_a_positive_margin_can_turn_negative_beyond_the_runs():
    inputs = suq.Inputs({"r": suq.normal(mean=10, std=1), "s": suq.normal(mean=5, std=1)})
    scores = []
    for seed, family in itertools.product(range(5), FAMILIES):
        X = suq.design(inputs, 25, random_state=seed)
        y = X[:, 0] - X[:, 1] + 0.2 * np.sin(X[:, 0])
        mean, std = family(inputs, random_state=seed).fit(X, y).predict([[7.0, 8.0]], True)
        assert y.min() > 0 > mean
        scores.append(abs(mean - (-1 + 0.2 * np.sin(7))) / std)
    assert np.mean(np.less(scores, 3)) > 0.9


@families
@pytest.mark.parametrize("gap", [0, 1e-12])
def test_repeated_rows_neither_change_the_fit_nor_flatter(family, gap):
    inputs, X, new = cube(2, 25)
    twice = np.vstack([X, X + gap])
    one, two = (
        family(inputs, random_state=0).fit(Z, np.sin(5 * Z[:, 0] * Z[:, 1])) for Z in (X, twice)
    )
    assert np.std(one.predict(new) - two.predict(new)) < 0.1 * one.validation_.rmse
    assert two.validation_.rmse == pytest.approx(one.validation_.rmse, rel=0.1)


@families
def test_the_error_near_a_kink_is_covered(family):
    def kinked(x):  # the square of |x| alone is smooth, and would leave only rounding to judge
        return abs(x) + x / 2

    inputs, X, _ = cube(1, 500, -1, 1)
    near = np.linspace(-0.02, 0.02, 201)
    mean, std = family(inputs, random_state=0).fit(X, kinked(X[:, 0])).predict(near[:, None], True)
    assert np.mean(abs(mean - kinked(near)) <= 3 * std) > 0.95


@families
def test_two_inputs_among_thirty(family):
    inputs, X, new = cube(30, 150)
    assert family(inputs).fit(X, X[:, 0] + X[:, 1]).score(new, new[:, 0] + new[:, 1]) > 0.99


@pytest.mark.parametrize("f", [lambda x: 1e-6 * np.sin(x), lambda x: 1e12 * x])
def test_the_mlp_needs_no_scaling(f):
    _, X, new = cube(1, 200, 0, 6)
    model = suq.MLPSurrogate(random_state=0).fit(X, f(X[:, 0]))
    assert model.score(new, f(new[:, 0])) > 0.99


@families
def test_constant_outputs_and_constant_or_collinear_columns(family):
    _, X, _ = cube(1, 20)
    X = np.column_stack([X, np.full(20, 5.0), 2 * X])
    model = family(random_state=0).fit(X, np.column_stack([np.full(20, 7.0), np.exp(X[:, 0])]))
    mean, std = model.predict([[0.5, 5, 1.0]], return_std=True)
    assert (mean[0, 0], std[0, 0]) == (7, 0) and mean[0, 1] == pytest.approx(np.exp(0.5), 1e-4)
    assert model.support_.contains([[0.5, 5, 1], [0.5, 5.1, 1], [0.2, 5, 1.6]]).tolist() == [
        1,
        0,
        0,
    ]


@pytest.mark.parametrize("family", [*FAMILIES, suq.MLPSurrogate])
def test_two_runs_are_never_a_silent_constant(family):
    with pytest.warns(suq.PoorSurrogateWarning, match="2 distinct runs"):
        model = family().fit([[0.0], [1.0]], [0.0, 1.0])
    assert np.isfinite(model.predict([[0.5]], return_std=True)).all()


def noisy_fit(family, known, seed):
    inputs, X, new = cube(2, 40 if known == "replicates" else 120, seed=seed)
    X = np.repeat(X, 120 // len(X), axis=0)
    y = 2 * X[:, 0] + X[:, 1] + 0.3 * np.random.default_rng(seed).normal(size=120)
    model = family(inputs, noise=0.3 if known == "declared" else "auto", random_state=seed)
    return model.fit(X, y, noise_std=np.full(120, 0.3) if known == "per row" else None), inputs, new


@families
@pytest.mark.parametrize("known", ["declared", "per row", "replicates"])
def test_noise_is_told_apart_from_the_surrogate_s_error(family, known):
    model, inputs, new = noisy_fit(family, known, 0)
    assert model.noise_std_ == pytest.approx(0.3, rel=0.2)
    assert model.predict(new, return_std=True)[1].mean() < 0.18
    bare, noisy = (
        suq.propagate(model, inputs, include_noise=k, random_state=0) for k in (False, True)
    )
    assert bare.trusted and "Noise: left out" in str(bare) and "Noise: included" in str(noisy)
    assert noisy.std().value ** 2 - bare.std().value ** 2 == pytest.approx(0.09, rel=0.4)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
@families
@pytest.mark.parametrize("known", ["declared", "per row", "replicates"])
def test_the_spread_holds_with_the_noise_and_without(family, known, assert_coverage):
    def study(seed):
        model, inputs, _ = noisy_fit(family, known, seed)
        options = {"n_samples": 2**13, "random_state": seed}
        return [
            suq.propagate(model, inputs, include_noise=k, **options).std() for k in (False, True)
        ]

    assert_coverage(study, np.sqrt([5 / 12, 5 / 12 + 0.09]))


def test_zero_noise_with_disagreeing_repeats_is_refused():
    with pytest.raises(ValueError, match="repeated runs disagree"):
        suq.GaussianProcessSurrogate(noise=0).fit([[0.0], [0.0], [1.0]], [1.0, 2.0, 3.0])


@families
@pytest.mark.parametrize("declared", [True, False])
def test_categories_and_integers(family, declared):
    metal = suq.Categorical({"steel": 0.5, "alu": 0.3, "brass": 0.2})
    inputs = suq.Inputs({"metal": metal, "bolts": stats.randint(1, 5), "x": stats.uniform()})
    X = suq.design(inputs, 50, random_state=0, as_frame=True)
    y = X["metal"].map({"steel": 3.0, "alu": -1.0, "brass": 8.0}) * (1 + X["x"]) + X["bolts"] ** 2
    model = family(inputs if declared else None, random_state=0).fit(X, y)
    assert suq.propagate(model, inputs, random_state=0).mean().value == pytest.approx(
        11.7, rel=1e-3
    )
    with pytest.raises(ValueError, match="label 'wood'"):
        model.predict(X.assign(metal="wood"))


@pytest.mark.slow
@families
def test_a_field_with_its_truncation_error(family, assert_coverage):
    t = np.linspace(0, 4, 300)

    def field(X):
        return t * X[:, 1:] * np.exp(-X[:, :1] * t)

    def study(seed):
        inputs, X, new = cube(2, 40, seed=seed)
        model = family(inputs, random_state=seed).fit(X, field(X))
        mean, std = model.predict(new, return_std=True)
        assert np.std(mean - field(new)) < 1e-2
        held.append(np.mean(abs(mean - field(new)) <= 2 * std))
        result = suq.propagate(model, inputs, n_samples=4096, random_state=seed)
        assert result.plot(coordinate=pd.Series(t, name="time")).get_xlabel() == "time"
        return result.mean()[::30]

    held = []
    assert_coverage(study, (1 - np.exp(-t[::30])) / 2, seeds=4)
    assert np.mean(held) > 0.85


def test_the_region_where_the_simulator_fails_is_learned(assert_coverage):
    def study(seed):
        inputs, X, _ = cube(2, 100, seed=seed)
        good = X[:, 0] + X[:, 1] < 1.4
        model = suq.GaussianProcessSurrogate(inputs, random_state=seed)
        model.fit(X[good], X[good, 0] ** 2 + X[good, 1], failed=X[~good])
        with pytest.warns(suq.TrustWarning):
            result = suq.propagate(model, inputs, n_samples=2**13, random_state=seed)
        assert result.failed_fraction == pytest.approx(0.18, abs=0.04)
        assert result.support.fraction_outside > 0.15 and not result.trusted
        return result.probability(below=-1)

    assert_coverage(study, 0.15, seeds=4)  # as if most of the failed region lay below


@pytest.mark.slow
def test_rows_that_share_values_do_not_flatter(shared_data):
    table = pd.read_csv(shared_data / "truss/Sobol_CSV_data_1000.csv")
    X, y = table.iloc[:, :6], table["deflection"]
    for family in (suq.GaussianProcessSurrogate, suq.PolynomialChaosSurrogate):
        model = family(random_state=0).fit(X[:280], y[:280])
        assert model.validation_.q2 == pytest.approx(model.score(X[280:], y[280:]), abs=0.05)


def test_ctrl_c_leaves_no_half_trained_network(monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("surrogate_uq.surrogates.mlp.network._FULL_BATCH_RUNS", 10)
    monkeypatch.setattr("sklearn.neural_network.MLPRegressor._backprop", interrupted)
    inputs, X, _ = cube(2, 30)
    with pytest.raises(KeyboardInterrupt):
        suq.MLPSurrogate(inputs).fit(X, X.sum(1))
