import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import surrogate_uq as suq
from surrogate_uq import learning_curve
from surrogate_uq.studies.comparison.learning import drifts, outlook

INPUTS = suq.Inputs({"a": suq.uniform(low=0, high=1), "b": suq.uniform(low=0, high=1)})
X = suq.design(INPUTS, 200, method="random", random_state=0)
QUICK = {"statistics": [suq.Mean()], "n_samples": 2**13, "random_state": 0}


def curve(errors, sampling=0.0, values=0.0):
    table = {"runs": [10, 20, 40, 80], "value": values, "surrogate_error": errors}
    rows = pd.DataFrame(table).assign(sampling_error=sampling)
    reach = 2 * np.hypot(errors, sampling)
    return rows.assign(low=rows["value"] - reach, high=rows["value"] + reach)


def test_noisy_runs_follow_the_square_root_law():
    y = 10 * X.sum(1) + np.random.default_rng(0).normal(0, 0.5, 200)
    model = suq.PolynomialChaosSurrogate(INPUTS, degree=1, noise=0.5)
    result = learning_curve(model, X, y, INPUTS, sizes=[25, 50, 100], **QUICK)
    assert result.rate.iloc[0] == pytest.approx(0.5, abs=0.15)
    assert 500 < result.table["runs_to_halve"].iloc[0] < 1500 and "would halve" in repr(result)
    history = result.to_frame()
    assert len(history) == 10 and ((history["low"] < 10) & (history["high"] > 10)).mean() > 0.85
    assert list(result.plot(ax=Figure().subplots()).lines[0].get_xdata()) == [25, 50, 100, 200]


def test_verdicts():
    assert outlook(curve([8, 4, 2, 1]))["runs_to_halve"] == 160
    assert "more samples" in outlook(curve([8, 4, 2, 1], sampling=1))["verdict"]
    assert "not clearly" in outlook(curve([1, 1.2, 0.8, 1]))["verdict"]
    assert "over 10 times" in outlook(curve([1, 0.95, 0.9, 0.85]))["verdict"]
    assert "no width" in outlook(curve([0, 0, 0, 0]))["verdict"]
    assert not drifts(curve([8, 4, 2, 1], values=[9, 3, 1, 0]))
    assert drifts(curve([1, 1, 1, 1], values=[9, 7, 1, 0]))


@pytest.mark.filterwarnings("ignore:As runs were added")
def test_named_outputs_and_threads():
    y = pd.DataFrame({"p": np.sin(4 * X[:24, 0]), "q": X[:24].prod(1)})
    arguments = suq.GaussianProcessSurrogate(), INPUTS.to_frame(X[:24]), y, INPUTS
    one, two = (
        learning_curve(*arguments, sizes=[12], repeats=1, n_jobs=n, **QUICK) for n in (1, 2)
    )
    pd.testing.assert_frame_equal(one.history, two.history)
    assert one.table["value"].tolist() == pytest.approx([(1 - np.cos(4)) / 4, 0.25], abs=0.01)
    assert "mean of q" in one.verdict


def test_only_the_finest_level_is_thinned():
    level = np.repeat([0, 1], [30, 10])
    y = np.sin(3 * X[:40, 0]) + X[:40, 1] * (1 + 0.1 * level)
    arguments = suq.MultiFidelitySurrogate(family="gaussian"), X[:40], y, INPUTS
    result = learning_curve(*arguments, sizes=[6], repeats=1, fidelity=level, **QUICK)
    assert result.history["runs"].tolist() == [6, 10]
    assert result.history["value"].tolist() == pytest.approx([1.2133] * 2, abs=0.01)
    with pytest.raises(ValueError, match="fidelity="):
        learning_curve(*arguments)


@pytest.mark.parametrize(
    "runs, options, message",
    [
        (7, {}, "at least 8 runs"),
        (20, {"sizes": [30]}, "up to the 20"),
        (20, {"repeats": 0}, "rep"),
    ],
)
def test_bad_input(runs, options, message):
    with pytest.raises(ValueError, match=message):
        learning_curve(suq.AutoSurrogate(), X[:runs], X[:runs, 0], INPUTS, **options)


def test_a_curve_has_its_coordinates():
    t, model = np.array([0.5, 1, 4]), suq.PolynomialChaosSurrogate(INPUTS, degree=1, units="mm")
    runs, options = (X[:60], X[:60, :1] * t + X[:60, 1:], INPUTS), {"statistics": [suq.Mean()]}
    for found in (
        learning_curve(model, *runs, coordinates=t, sizes=[40], repeats=1, **QUICK),
        suq.compare_surrogates([model], *runs, coordinates={"t": t}, random_state=0, **options),
    ):
        means = {figure.output: figure.estimate.value for figure in found.figures()}
        assert means == pytest.approx({"y[0.5]": 0.75, "y[1]": 1, "y[4]": 2.5}, abs=0.01)
        assert found.glossary.unit("y[4]") == "mm"


def test_an_output_is_selected_by_its_name():
    y = {"p": X[:60].sum(1), "u": X[:60, :1] * [1, 2, 3]}
    model = suq.PolynomialChaosSurrogate(INPUTS, degree=1)
    result = learning_curve(model, X[:60], y, INPUTS, sizes=[40], repeats=1, **QUICK)
    assert result["u"].outputs == ["u[0]", "u[1]", "u[2]"] and len(result["u"].history) == 6
    for one in (result["u[2]"], result[-1]):
        assert one.figures()[0].estimate.value == pytest.approx(1.5, abs=0.01)
        assert len(one.table) == 1 and "Learning curve" in repr(one)
    with pytest.raises(KeyError, match="no output 'q'"):
        result["q"]
