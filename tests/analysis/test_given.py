"""`given` against closed forms and brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import surrogate_uq as suq

INPUTS = suq.Inputs({name: suq.normal(mean=0, std=1) for name in ("idle", "minor", "major")})


def linear(X):
    """Standard normal."""
    return 0.6 * X[:, 1] + 0.8 * X[:, 2]


def both(X):
    return pd.DataFrame({"y": linear(X) + 0.3 * np.sin(2 * X[:, 1]), "z": X[:, 2]})


def holds(found, truth):
    low, high = found.interval(0.999)
    return low <= truth <= high


@pytest.fixture(scope="module")
def exact():
    return suq.propagate(linear, INPUTS, random_state=0)


@pytest.mark.parametrize("limits", [(1, np.inf), (5, np.inf), (-np.inf, -3), (0.5, 0.6)])
def test_a_truncated_normal(exact, limits):
    event = {k: x for k, x in zip(("above", "below"), limits) if np.isfinite(x)}
    found, law = exact.given(**event), stats.truncnorm(*limits)
    assert holds(found.mean(), law.mean()) and found.mean().sampling_error < 0.02 * law.std()
    assert holds(found.quantile(0.9), law.ppf(0.9)) and holds(found.std(), law.std())
    assert holds(found.causes.chance, -np.diff(stats.norm.sf(limits))[0])
    assert found.causes.chance.value == exact.probability(**event).value
    X = found.inputs.sample(4000, random_state=0)
    assert X.mean(0) == pytest.approx(law.mean() * np.array([0, 0.6, 0.8]), abs=0.07)
    assert (limits[0] < linear(X)).all() and (linear(X) < limits[1]).all()
    assert list(found.causes.to_frame().index) == ["major", "minor", "idle"]


def test_a_predicate_and_added_error(exact):
    tails = exact.given(where=lambda Y: abs(Y[:, 0]) > 3)
    assert holds(tails.probability(above=0), 0.5)
    error = suq.normal(mean=0, std=1)
    found = suq.propagate(linear, INPUTS, model_error=error, random_state=0).given(above=4)
    assert found.n_samples > 1500
    assert holds(found.mean(), stats.truncnorm(4 / 2**0.5, np.inf, scale=2**0.5).mean())


@pytest.mark.parametrize("limit", [1.0, 2.3])
def test_each_draw_has_its_own_event(limit):
    X = suq.design(INPUTS, 24, widen=1.5, random_state=0)
    model = suq.GaussianProcessSurrogate(INPUTS, transforms=False, random_state=0).fit(X, both(X))
    found = suq.propagate(model, INPUTS, random_state=0).given(above=limit, output="y")["z"].mean()
    # z is predicted exactly, so all of its error is in where the event lies.
    rows = suq.design(INPUTS, 2**14, method="sobol", random_state=1)
    drawn = [
        Y[Y[:, 0] > limit, 1].mean() for Y in model.sample_functions(200, random_state=1)(rows)
    ]
    assert found.high - found.low == pytest.approx(np.ptp(np.quantile(drawn, [0.025, 0.975])), 0.4)
    assert holds(found, both(rows).query(f"y > {limit}")["z"].mean())


def test_measured_inputs_move_the_figure():
    values = np.random.default_rng(0).normal(size=30)
    inputs = INPUTS | {"major": suq.observed(values, "normal")}
    found = suq.propagate(linear, inputs, random_state=0).given(above=1).mean()
    laws = inputs["major"].plausible(400, np.random.default_rng(1))
    centre, spread = np.array([(0.8 * d.mean(), np.hypot(0.6, 0.8 * d.std())) for d in laws]).T
    means = stats.truncnorm((1 - centre) / spread, np.inf, centre, spread).mean()
    assert found.input_error == pytest.approx(means.std(), rel=0.3)


def test_labels_keep_their_positions():
    inputs = {
        "x": suq.normal(mean=0, std=1),
        "make": suq.Categorical({"b": 0.5, "c": 0.3, "a": 0.2}),
    }
    found = suq.propagate(lambda X: X.sum(1), inputs, random_state=0).given(above=2)
    odds = np.array([0.5, 0.3, 0.2]) * stats.norm.sf([2, 1, 0])
    assert found.inputs["make"].labels == ("b", "c", "a")
    assert found.inputs["make"].probabilities == pytest.approx(odds / odds.sum(), abs=0.01)
    assert (found.inputs.sample(500, random_state=0).sum(1) > 2).all()
    assert len(found.plot_inputs()) == 2


def test_an_event_out_of_reach_is_refused():
    unit = {"u": suq.uniform(low=0, high=1)}
    with pytest.raises(ValueError, match="No inputs were found for which y > 2"):
        suq.propagate(lambda X: X[:, 0], unit, random_state=0).given(above=2)
    few = suq.propagate(linear, INPUTS, n_samples=512, random_state=0)
    with pytest.raises(ValueError, match=r"512 samples give only \d+ .* y > 2.*n_samples="):
        few.given(above=2)
    assert holds(few.given(above=2, n_samples=8192).mean(), stats.truncnorm(2, np.inf).mean())


def test_the_inputs_given_a_rare_failure():
    causes = suq.failure_probability(linear, INPUTS, above=5, random_state=0).given()
    centre = stats.truncnorm(5, np.inf).mean() * np.array([0, 0.6, 0.8])
    assert causes.inputs.nominal == pytest.approx(centre, abs=0.07)
    assert causes.plot(most=1).get_xlabel() == "major"


def test_the_report_names_the_condition(exact, tmp_path):
    suq.report([exact, exact.given(above=1)], tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Mean of y given y &gt; 1" in page and "Chance that y &gt; 1" in page


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_an_event_at_the_edge_of_the_runs_is_described_as_that():
    inputs = {"a": suq.uniform(low=0, high=1), "b": suq.uniform(low=0, high=1)}
    X = suq.design(inputs, 30, random_state=0)
    model = suq.GaussianProcessSurrogate(inputs, transforms=False, random_state=0).fit(X, X[:, 0])
    top = X[:, 0].max()
    beyond = suq.propagate(model, inputs, random_state=0).given(above=top).support
    assert beyond.fraction_outside > 0.8 and "usual" not in beyond.describe()
    edge = inputs | {"a": suq.uniform(low=top - 0.0995, high=top + 0.0005)}
    (warning,) = suq.propagate(model, edge, n_samples=256, random_state=0).support.warnings
    assert "mostly at the edge" in warning and "0.5% beyond" in warning


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_a_margin_that_no_run_exhausts_has_intervals_if_it_fails_at_all():
    """Some draws then keep the output positive, and have no failures to describe."""

    def margin(X):
        return 3 - linear(X) + 0.05 * np.sin(X[:, 1])

    X = suq.design(INPUTS, 30, random_state=0)
    assert margin(X).min() > 0
    model = suq.GaussianProcessSurrogate(INPUTS, transforms=False, random_state=0).fit(X, margin(X))
    found, truth = (
        (
            suq.propagate(each, INPUTS, random_state=0).given(below=0),
            suq.sobol_indices(each, INPUTS, below=0, random_state=0),
        )
        for each in (model, margin)
    )
    assert holds(found[0].mean(), truth[0].mean().value)
    minor = found[1].total[1]
    assert holds(minor, truth[1].total[1].value) and minor.high - minor.low < 0.3
    for result in found:
        assert any("whether the event occurs at all" in text for text in result.warnings)
