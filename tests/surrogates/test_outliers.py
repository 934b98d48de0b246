"""Runs that the other runs contradict."""

import numpy as np
import pandas as pd
import pytest

import surrogate_uq as suq
from surrogate_uq.surrogates.auto import outliers

pytestmark = pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
CUBE = suq.Inputs({name: suq.uniform(low=0, high=1) for name in "abc"})
X = suq.design(CUBE, 40, random_state=0)


def smooth(X):
    return 2 + np.exp(X[:, 0] * X[:, 1]) + np.sin(2 * X[:, 2] + X[:, 0])


def scaled(y, factors):
    return y * [factors.get(row, 1) for row in range(len(y))]


def fit(X, y, **options):
    return suq.AutoSurrogate(n_jobs=1, random_state=0, **options).fit(X, y)


def named(result):
    return sorted(each.figures["subject"] for each in result.warnings if each.kind == "outlier")


@pytest.mark.parametrize(
    "factors",
    [{7: 1.03}, {7: 1.3}, {7: 10}, {7: 0}, {7: -1e30}, {7: 1.3, 20: 0.7}, {7: 1000, 20: 1.1}],
    ids=str,
)
def test_wrong_runs_are_named_with_what_the_others_predict(factors):
    y = scaled(smooth(X), factors)
    checked = fit(X, y).validation_
    assert named(checked) == sorted(factors)
    for each in checked.warnings[: len(factors)]:
        row = each.figures["subject"]
        assert each.figures["value"] == y[row]
        assert each.figures["predicted"] == pytest.approx(smooth(X)[row], abs=0.02)


def test_intervals_hold_though_a_run_is_wrong(assert_coverage):
    def study(seed):
        X = suq.design(CUBE, 40, random_state=seed)
        result = suq.propagate(fit(X, scaled(smooth(X), {7: 10})), CUBE, random_state=seed)
        assert named(result.mean()) == [7] and not result.mean().trusted
        return [result.mean(), result.std()]

    y = smooth(suq.design(CUBE, 2**16, method="sobol", random_state=0))
    assert_coverage(study, [y.mean(), y.std()], seeds=6)


def test_the_standard_error_allows_for_a_run_to_be_wrong(tmp_path):
    for row in range(8):
        model = fit(X, scaled(smooth(X), {row: 1.3}))
        mean, std = model.predict(X, return_std=True)
        assert abs(mean - smooth(X))[row] < 2 * std[row]
    suq.export(model, tmp_path / "model.c")  # which refuses another standard error


def test_a_true_peak_is_kept_and_runs_near_it_end_the_warning():
    def peaked(rows):
        return smooth(rows) + np.exp(-((rows - X[7]) ** 2).sum(1) / 0.003)

    model = fit(X, peaked(X))
    draws = model.sample_functions(200, random_state=0)(X[7:8])[:, 0]
    assert named(model.validation_) == [7]
    assert np.mean(abs(draws - smooth(X)[7]) < 0.02) == pytest.approx(0.5, abs=0.05)
    assert draws.max() > peaked(X)[7] - 0.1
    more = np.vstack([X, X[7] + 0.02 * np.eye(3), X[7] - 0.02 * np.eye(3)])
    assert not named(fit(more, peaked(more)).validation_)


def test_only_the_output_with_the_outlier_loses_trust(tmp_path):
    labels = [f"case {k}" for k in range(len(X))]
    y = pd.DataFrame({"sound": smooth(X) ** 2, "wrong": scaled(smooth(X), {7: 1.3})}, labels)
    y.loc["case 2", "wrong"] = np.nan
    model = fit(pd.DataFrame(X, labels, CUBE.names), y)
    suq.save(model, tmp_path / "model.suq")
    loaded = suq.load(tmp_path / "model.suq")
    result = suq.propagate(loaded, CUBE, random_state=0)
    assert result.mean(output="sound").trusted
    assert named(result.mean(output="wrong")) == ["case 7"]
    assert named(suq.propagate(lambda X: 2 * model.predict(X)[:, 1], CUBE)) == ["case 7"]
    for n in (1, 20):
        ours, theirs = (each.sample_functions(n, random_state=0)(X) for each in (model, loaded))
        assert np.array_equal(ours, theirs)
    y.loc["case 7", "wrong"] = np.nan
    assert fit(pd.DataFrame(X, labels, CUBE.names), y).validation_.trusted


def test_suggest_names_the_run_to_repeat():
    model = fit(X, scaled(smooth(X), {7: 1.3}))
    with pytest.warns(suq.TrustWarning, match="Run '7' is an outlier"):
        suq.suggest(model, CUBE, 1, random_state=0)


def test_stated_noise_counts():
    y = scaled(smooth(X), {7: 1.3}) + np.random.default_rng(0).normal(0, 0.01, len(X))
    assert named(fit(X, y, noise=0.01).validation_) == [7]
    assert not named(fit(X, y, noise=0.5).validation_)


SOUND = {
    "kink": abs(X[:, 0] - 0.4) + X[:, 1],
    "jump": smooth(X) + 3 * (X[:, 0] + X[:, 1] > 1),
    "heavy tail": 1 / (0.02 + X[:, 0] * X[:, 1]) + X[:, 2],
    "noise": smooth(X) + np.random.default_rng(0).normal(0, 0.05, len(X)),
    "one run on a floor": np.maximum(X.sum(1), np.sort(X.sum(1))[:2].mean()),
    "rounding": X.sum(1) + 1e-6 * (np.arange(len(X)) == 7),
}


@pytest.mark.parametrize("name", SOUND)
def test_sound_runs_are_no_outliers(name):
    assert not named(fit(X, SOUND[name]).validation_)


def test_the_only_run_at_a_level_is_no_outlier():
    switch = np.arange(len(X)) == 7
    assert not named(fit(np.column_stack([X, switch]), smooth(X) + 3 * switch).validation_)


def test_a_smooth_table_is_fitted_once(monkeypatch):
    monkeypatch.setattr(outliers, "_confirmed", lambda *_: pytest.fail("It was fitted again."))
    fit(X, smooth(X))
    fit(X, SOUND["noise"])
