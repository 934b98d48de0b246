"""`Posterior` as the target of `refine` and `suggest`."""

import numpy as np
import pytest

import surrogate_uq as suq

PRIOR = suq.Inputs({"a": suq.normal(mean=0, std=1), "load": suq.Interval(0, 2)})
LOADS = np.array([0.5, 1.5])
TESTS = {"noise": 0.005, "conditions": {"load": LOADS}, "n_samples": 4096}


def simulator(X):
    return X[:, 0] * X[:, 1] + 0.3 * np.sin(3 * X[:, 0] + X[:, 1])


OBSERVED = simulator(np.c_[[0.2, 0.2], LOADS])


@pytest.mark.slow
def test_refine_reaches_the_posterior_of_the_simulator_itself():
    target, model = suq.Posterior(observations=OBSERVED, **TESTS), suq.GaussianProcessSurrogate()
    result = suq.refine(simulator, PRIOR, target=target, surrogate=model, random_state=0)
    exact = suq.calibrate(simulator, PRIOR, observations=OBSERVED, **TESTS, random_state=0)
    found, wanted = result.calibration.estimate("a"), exact.estimate("a")
    assert result.converged and len(result.runs) < 30 and "Calibration to 2" in repr(result)
    assert found.interval() == pytest.approx(wanted.interval(), abs=0.5 * wanted.input_error)
    assert result.plot() is not None
    rows = suq.suggest(result.surrogate, PRIOR, 2, target=target, random_state=0)
    assert set(rows[:, 1]) <= set(LOADS) and len(rows) == 2
    near = result.runs.X[abs(result.runs.X["a"] - 0.2) < 0.1]
    assert set(LOADS) <= set(near["load"])  # a run near the posterior under each condition


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"conditions": {"speed": LOADS}}, "must be among the inputs"),
        ({"conditions": None}, "intervals"),
        ({"observations": {"z": OBSERVED}}, "the outputs are"),
    ],
)
def test_a_mistake_costs_one_run_at_most(options, message):
    calls = []

    def counted(X):
        calls.extend(X)
        return simulator(X)

    with pytest.raises(ValueError, match=message):
        suq.refine(
            counted, PRIOR, target=suq.Posterior(**{"observations": OBSERVED} | TESTS | options)
        )
    assert len(calls) <= 1
