"""Columns labelled by numbers keep their labels, and a number then selects by label."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import surrogate_uq as suq

INPUTS = suq.Inputs({"a": suq.uniform(low=0, high=2), "b": suq.uniform(low=0, high=1)})
X = suq.design(INPUTS, 16, random_state=0)
DAYS = [2, 1, 12]
QUICK = {"n_samples": 512, "random_state": 0}


def growth(X, days=DAYS):
    """Its mean on each day is the day."""
    return pd.DataFrame(np.outer(X[:, 0], np.array(days, dtype=float)), columns=days)


@pytest.fixture(scope="module")
def model():
    options = {"bounds": {12: (0, None)}, "units": {12.0: "mm"}, "random_state": 0}
    return suq.PolynomialChaosSurrogate(INPUTS, **options).fit(X, growth(X))


@pytest.mark.parametrize(
    ("labels", "day"),
    [
        (range(1, 21), 12),
        (range(0, 40, 2), 12),
        (np.arange(20), 12),
        (np.arange(20) * 0.1, 0.3),
        (np.arange(20, dtype=np.float32) / 10, 0.1),
        (np.arange(20) / 2, 2),
        (["1.0", "2.0", "3.0"], 2),
        ([-1, 0, 1], -1),
    ],
)
def test_a_number_selects_by_label(labels, day):
    result = suq.propagate(lambda X: growth(X, labels), INPUTS, **QUICK)
    assert result[day].mean().value == pytest.approx(day, rel=0.01)
    assert [one.names[0] for one in result] == result.names


def test_the_default_numbering_counts_by_position():
    result = suq.propagate(lambda X: pd.DataFrame(growth(X).to_numpy()), INPUTS, **QUICK)
    assert result.names == ["y0", "y1", "y2"]
    assert result[2].mean().value == pytest.approx(12, rel=0.01)


def test_a_number_that_is_no_label_is_refused(model):
    result = suq.propagate(model, INPUTS, **QUICK)
    with pytest.raises(KeyError, match="no output labelled 0"):
        result[0]
    with pytest.raises(ValueError, match="no output 0"):
        suq.failure_probability(model, INPUTS, output=0, above=1)
    assert result[-1].names == ["12"]


def test_every_question_selects_by_label(model, tmp_path):
    suq.save(model, tmp_path / "model.suq")
    model = suq.load(tmp_path / "model.suq")
    assert model.glossary.units == {"12": "mm"}
    assert_allclose(model.validation_.worst(16, output=1)["actual"].sort_index(), X[:, 0])
    failure = suq.failure_probability(model, INPUTS, output=2, above=3, random_state=0)
    assert failure.value == pytest.approx(0.25, abs=0.02)
    assert suq.sobol_indices(model, INPUTS, random_state=0)[1].outputs == ["1"]
    curve = suq.sweep(model, INPUTS, suq.Mean(), over="a", values=[0.5, 1], output=2, **QUICK)
    assert curve.at(1).value == pytest.approx(2, rel=0.01)
    other = INPUTS | {"a": suq.uniform(low=1, high=2)}
    change = suq.difference(model, INPUTS, other, suq.Mean(), **QUICK)
    assert change[1].value == pytest.approx(0.5, rel=0.02)
    shifted = suq.propagate(model, INPUTS, model_error={1: suq.normal(mean=5, std=0.1)}, **QUICK)
    assert_allclose(shifted.mean().value, [2, 6, 12], rtol=0.01)
    assert model.score(X, growth(X)[[12, 2, 1]]) == pytest.approx(1)


def test_results_are_shown_and_plotted(model):
    results = [suq.propagate(model, INPUTS, **QUICK), suq.sobol_indices(model, INPUTS, **QUICK)]
    for result in results:
        assert "12" in repr(result)
        result.plot()
    assert results[0].plot_joint().get_xlabel() == "2"


@pytest.mark.parametrize(
    ("observations", "noise"),
    [
        ({1: 0.5}, {1: 0.01}),
        (pd.DataFrame({1: [0.5], 2: [1.0]}), 0.01),
        (pd.Series({1: 0.5, 12: 9.0}), pd.Series({12: 100, 1: 0.01})),
        (pd.Series([0.5, 0.5], name=1), 0.01),
    ],
)
def test_observations_are_matched_by_label(observations, noise):
    result = suq.calibrate(growth, INPUTS, observations=observations, noise=noise, random_state=0)
    assert result.samples["a"].mean() == pytest.approx(0.5, abs=0.005)


@pytest.mark.parametrize(
    "simulator",
    [
        growth,
        lambda X: growth(X).iloc[0],
        suq.from_function(lambda a, b: {day: a * day for day in DAYS}),
        suq.from_function(lambda a, b: a * pd.Series(DAYS, DAYS)),
    ],
)
def test_runs_keep_a_simulators_labels(simulator):
    runs = suq.run(simulator, X, INPUTS)
    assert_allclose(runs.y["12"], 12 * X[:, 0])


def test_a_table_with_numbers_for_headers(tmp_path):
    pd.concat([INPUTS.to_frame(X), growth(X)], axis=1).to_csv(tmp_path / "runs.csv", index=False)
    runs = suq.read_runs(tmp_path / "runs.csv", ["2", "1", "12"], ["a", "b"])
    model = suq.PolynomialChaosSurrogate(INPUTS).fit(runs.X, runs.y)
    assert suq.propagate(model, INPUTS, **QUICK)[1].mean().value == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize("labels", [[10, 20], [1, 0], [0.5, 0.25]])
def test_inputs_are_matched_by_label(labels):
    frame, y = pd.DataFrame(X, columns=labels), X[:, 0] + 3 * X[:, 1]
    model = suq.PolynomialChaosSurrogate(random_state=0).fit(frame, y)
    assert_allclose(model.predict(frame[labels[::-1]]), y, atol=1e-6)
    inputs = {str(labels[1]): INPUTS["b"], str(labels[0]): INPUTS["a"]}
    assert suq.propagate(model, inputs, **QUICK).mean().value == pytest.approx(2.5, rel=0.01)


@pytest.mark.parametrize("inputs", [INPUTS, None])
def test_the_columns_of_a_headerless_file_count_by_position_unless_reordered(inputs):
    table = pd.DataFrame(np.c_[X[:, 0] + 3 * X[:, 1], X])
    model = suq.PolynomialChaosSurrogate(inputs, random_state=0).fit(table[[1, 2]], table[0])
    assert suq.propagate(model, INPUTS, **QUICK).mean().value == pytest.approx(2.5, rel=0.01)
    if inputs:
        with pytest.raises(ValueError, match="by position, give an array"):
            model.predict(table[[2, 1]])
