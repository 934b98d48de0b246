"""A result's figures, and the tables, verdicts and notes that are made from them."""

import numpy as np
import pandas as pd
import pytest

import surrogate_uq as suq
from surrogate_uq.core.diagnostics import Diagnostic

pytestmark = pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")

INPUTS = suq.Inputs({"a": suq.normal(mean=10, std=1), "b": suq.uniform(low=0, high=1)})
FEW = {"n_samples": 256, "random_state": 0}
ANALYSES = {
    "propagate": lambda model, inputs: suq.propagate(model, inputs, **FEW),
    "sobol": lambda model, inputs: suq.sobol_indices(model, inputs, random_state=0),
    "sweep": lambda model, inputs: suq.sweep(
        model, inputs, suq.Mean(), over="b", values=[0.3, 0.7], **FEW
    ),
    "difference": lambda model, inputs: suq.difference(
        model, inputs, inputs | {"b": suq.uniform(low=0.2, high=1)}, suq.Mean(), **FEW
    ),
    "box": lambda model, inputs: suq.probability_box(
        model, inputs | {"b": suq.Interval(0.3, 0.7)}, n_epistemic=4, n_aleatory=64, random_state=0
    ),
}
OF_ONE_OUTPUT = {
    "failure": lambda model, inputs: suq.failure_probability(model, inputs, above=11, **FEW),
    "mean": lambda model, inputs: suq.importance_mean(model, inputs, **FEW),
    "moments": lambda model, inputs: suq.approximate_moments(model, inputs, "quadrature"),
}
X = suq.design(INPUTS, 30, widen=2, random_state=0)


@pytest.fixture(scope="module")
def model():
    noise = np.random.default_rng(0).normal(size=len(X))
    y = pd.DataFrame({"good": X.sum(1), "poor": X[:, 1] + noise})
    return suq.PolynomialChaosSurrogate(INPUTS, degree=1, random_state=0).fit(X, y)


@pytest.mark.parametrize("name", ANALYSES)
def test_each_row_is_a_figure_with_its_own_verdict(model, name):
    result = ANALYSES[name](model, INPUTS)
    figures, table = result.figures(), result.to_frame()
    assert [figure.output for figure in figures] == list(table.index.get_level_values("output"))
    np.testing.assert_array_equal([figure.estimate.high for figure in figures], table["high"])
    assert {(f.output, f.estimate.trusted) for f in figures} == {("good", True), ("poor", False)}
    marks = result._readable().table["verdict"]
    assert (set(marks["good"]), set(marks["poor"])) == ({""}, {"not trusted"})
    assert "verdict" not in table and "trusted" not in str(result["good"])
    assert (
        [one.outputs for one in result]
        == [["good"], ["poor"]]
        == [result[k].outputs for k in (0, -1)]
    )


def test_a_lone_estimate_says_that_it_is_not_trusted():
    sound = suq.Estimate(2.0, 1.0, 3.0, 0.5, 0.0)
    doubted = sound.flagged([Diagnostic("few_runs", runs=3)])
    assert (str(sound), f"{sound:.1f}") == ("2 (95%: 1 to 3)", "2.0 (95%: 1.0 to 3.0)")
    assert str(doubted) == "2 (95%: 1 to 3; not trusted)" and "not trusted" in f"{doubted:.1f}"
    assert "trusted=False" in repr(doubted) and "trusted" not in repr(sound)
    rows = str(suq.Estimate.join([sound, doubted])).splitlines()
    assert [row.endswith("not trusted") for row in rows] == [False, False, True]


@pytest.mark.parametrize("name", [*ANALYSES, *OF_ONE_OUTPUT])
def test_every_result_notes_its_model_support_inputs_and_noise(name):
    values = 2 * np.random.default_rng(0).normal(5, 0.5, 40).round()  # a step of 2, so rounded
    inputs = INPUTS | {"a": suq.observed(values)}
    model = suq.PolynomialChaosSurrogate(INPUTS, degree=1, noise=0.01).fit(X, X.sum(1))
    notes = (ANALYSES | OF_ONE_OUTPUT)[name](model, inputs).summary().notes
    assert inputs.inferred and all(notes.count(text) == 1 for text in inputs.inferred)
    assert {"Surrogate", "Support", "Noise"} <= {note.partition(":")[0] for note in notes}
