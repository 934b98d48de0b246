"""`difference` against closed forms and brute force."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import surrogate_uq as suq
from surrogate_uq.analysis.engine.limit_state import Margin

INPUTS = suq.Inputs({"a": suq.normal(mean=0, std=1), "b": suq.normal(mean=0, std=1)})
OTHER = INPUTS | {"a": suq.normal(mean=0.05, std=1.02)}
BEFORE, AFTER = stats.norm(0, np.sqrt(2)), stats.norm(0.05, np.hypot(1, 1.02))


def total(X):
    return X[:, 0] + X[:, 1]


def wavy(X):
    return X[:, 0] + np.sin(1.5 * X[:, 1]) + 0.3 * X[:, 1] ** 2


def holds(found, truth):
    low, high = found.interval(0.999)
    return np.all((low <= truth) & (truth <= high))


def width(found):
    return found.high - found.low


@pytest.fixture(scope="module")
def model():
    """So few runs that the surrogate's error outweighs the sampling error."""
    X = suq.design(INPUTS, 16, widen=1.5, random_state=0)
    return suq.GaussianProcessSurrogate(INPUTS, transforms=False, random_state=0).fit(X, wavy(X))


@pytest.mark.parametrize(
    ("statistic", "exact"),
    [
        (suq.Mean(), lambda law: law.mean()),
        (suq.Std(), lambda law: law.std()),
        (suq.Quantile(0.95), lambda law: law.ppf(0.95)),
        (suq.Probability(above=1), lambda law: law.sf(1)),
        (suq.Probability(where=lambda Y: Y[:, 0] > 1), lambda law: law.sf(1)),
        (suq.Probability(above=7), lambda law: law.sf(7)),
        (np.median, lambda law: law.median()),
    ],
)
def test_closed_forms(statistic, exact):
    found = suq.difference(total, INPUTS, OTHER, statistic, random_state=0)
    truth = exact(AFTER) - exact(BEFORE)
    assert holds(found, truth) and width(found) < 0.2 * truth
    assert holds(found.before, exact(BEFORE)) and holds(found.after, exact(AFTER))
    assert found.trusted and "rises" in found.verdict


@pytest.mark.parametrize("statistic", [suq.Mean(), suq.Probability(above=3.5)])
def test_the_surrogates_error_cancels(model, statistic):
    found = suq.difference(model, INPUTS, OTHER, statistic, random_state=0)
    truth = suq.difference(wavy, INPUTS, OTHER, statistic, random_state=1).value
    assert holds(found, truth)
    assert width(found) < 0.5 * min(width(found.before), width(found.after))


def test_only_shared_measurements_cancel():
    first, second = np.random.default_rng(0).normal(size=(2, 30))
    inputs = INPUTS | {"b": suq.observed(first, "normal")}
    for again in (inputs["b"], suq.observed(first, "normal")):
        other = inputs | {"a": OTHER["a"], "b": again}
        shared = suq.difference(total, inputs, other, suq.Mean(), random_state=0)
        assert shared.input_error < 0.02 * shared.before.input_error
    other = inputs | {"b": suq.observed(second, "normal")}
    apart = suq.difference(total, inputs, other, suq.Mean(), random_state=0)
    exact = np.hypot(first.std(ddof=1), second.std(ddof=1)) / np.sqrt(30)
    assert apart.input_error == pytest.approx(exact, rel=0.25)


def test_the_support_of_each_side_is_checked(model):
    far = INPUTS | {"a": suq.normal(mean=5, std=1)}
    for pair, side in [((INPUTS, far), "other"), ((far, INPUTS), "inputs")]:
        with pytest.warns(suq.ExtrapolationWarning, match=f"Under {side}:"):
            found = suq.difference(model, *pair, suq.Mean(), n_samples=1024, random_state=0)
        assert found.supports[side].inputs_at_fault == ["a"]


def test_inputs_are_matched_by_name_and_label():
    def cost(size, metal):
        return size * {"steel": 1, "brass": 3}[metal]

    inputs = {"size": 2, "metal": suq.Categorical({"steel": 1})}
    other = {"metal": suq.Categorical({"brass": 1}), "size": 2.5}
    found = suq.difference(suq.from_function(cost), inputs, other, suq.Mean(), n_samples=256)
    assert found.value == pytest.approx(5.5) and list(found.changes.index) == ["size", "metal"]
    with pytest.raises(ValueError, match="same inputs"):
        suq.difference(total, INPUTS, {"a": 1}, suq.Mean())


def test_several_outputs_and_the_report(tmp_path):
    def both(X):
        return pd.DataFrame({"sum": total(X), "twice": -2 * X[:, 0]})

    found = suq.difference(both, INPUTS, OTHER, suq.Mean(), n_samples=4096, random_state=0)
    assert holds(found, np.array([0.05, -0.1])) and "falls" in found["twice"].verdict
    assert found.to_frame().loc[("twice", "difference"), "value"] == found["twice"].value
    assert len(found.plot()) == 2
    suq.report(found, path=tmp_path / "report.html")
    assert "Change in the mean of twice" in (tmp_path / "report.html").read_text()


def test_the_same_seed_gives_the_same_numbers(model):
    a, b = (
        suq.difference(model, INPUTS, OTHER, suq.Std(), n_samples=1024, n_jobs=k, random_state=3)
        for k in (1, 2)
    )
    assert repr(a) == repr(b) == repr(pickle.loads(pickle.dumps(a)))


@pytest.mark.parametrize(
    ("event", "exact"),
    [
        (suq.Probability(above=6), lambda law: law.sf(6)),
        (suq.Probability(above=1), lambda law: law.sf(1)),
        (suq.Probability(below=6), lambda law: law.cdf(6)),
        (suq.Probability(above=-7, below=6), lambda law: law.cdf(6) - law.cdf(-7)),
    ],
)
def test_a_probabilitys_sampling_error_cancels(event, exact):
    other = INPUTS | {"a": suq.normal(mean=0.02, std=1)}
    found = suq.difference(total, INPUTS, other, event, random_state=0)
    truth = exact(stats.norm(0.02, np.sqrt(2))) - exact(BEFORE)
    assert holds(found, truth) and holds(found.before, exact(BEFORE))
    assert width(found) < min(0.1 * abs(truth), width(found.before), width(found.after))


def test_a_tie_with_the_threshold_belongs_to_the_opposite_event():
    outputs = np.array([[-1.0], [0.0], [0.5], [1.0], [2.0], [np.nan]])
    for limits in ({"above": 0}, {"below": 0}, {"above": 0, "below": 1}):
        event = suq.Probability(**limits)
        margins = Margin(event, opposite=True)(outputs)
        np.testing.assert_array_equal(margins[:-1] < 0, 1 - event.marks(outputs)[:-1])


def test_a_quantile_beyond_any_sample_is_refused():
    with pytest.raises(ValueError, match="too far out"):
        suq.difference(total, INPUTS, OTHER, suq.Quantile(1 - 1e-7))


def test_a_curve_among_the_outputs_is_selected_whole():
    def simulator(X):
        return {"first": 100 * X[:, 0], "u": X[:, :1] * np.arange(1, 4), "last": -X[:, 0]}

    before, after = ({"a": suq.normal(mean=mean, std=1)} for mean in (0, 1))
    change = suq.difference(simulator, before, after, suq.Mean(), n_samples=256, random_state=0)
    assert change["u"].value == pytest.approx([1, 2, 3])
    assert change["u"][-1].names == ["u[2]"] and change["last"].value == pytest.approx(-1)
    assert "of u (3 values)" in str(change["u"])
