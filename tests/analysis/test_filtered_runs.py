"""Runs that were kept only where an output was plausible, under laws that reach the rest."""

import numpy as np
import pandas as pd
import pytest

import surrogate_uq as suq

pytestmark = pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
INPUTS = suq.Inputs({f"x{j}": suq.uniform(low=-1, high=1) for j in range(12)})
SEED = {"random_state": 0}


def simulator(X):
    """The first output is linear where the runs are kept, and levels off below."""
    balance = X[:, :8].sum(1)
    outputs = np.maximum(balance, -1 + 0.6 * (balance + 1)), X[:, 8:] @ [1, -1, 1, -1]
    return pd.DataFrame(dict(zip(["balance", "other"], outputs)))


def fit(X):
    return suq.GaussianProcessSurrogate(INPUTS, transforms=False, **SEED).fit(X, simulator(X))


def filtered(seed):
    X = INPUTS.sample(400, random_state=seed)
    return X[abs(simulator(X).balance) < 1][:100]


@pytest.fixture(scope="module")
def kept():
    return filtered(0)


@pytest.fixture(scope="module")
def model(kept):
    return fit(kept)


def test_a_filtered_ensemble_is_extrapolation(model):
    with pytest.warns(suq.ExtrapolationWarning, match="'balance' beyond every run.*from_samples"):
        result = suq.propagate(model, INPUTS, **SEED)
    exact = suq.propagate(simulator, INPUTS, **SEED)["balance"]
    assert not result.trusted
    assert set(result.support.inputs_at_fault) <= set(INPUTS.names[:8])
    assert result.support.fraction_outside > exact.probability(above=1).value * 2


def test_a_quantile_beyond_the_filter_holds(assert_coverage):
    def study(seed):
        result = suq.propagate(fit(filtered(seed)), INPUTS, n_samples=4096, random_state=seed)
        return result["balance"].quantile(0.05)

    exact = suq.propagate(simulator, INPUTS, **SEED)["balance"]
    assert_coverage(study, exact.quantile(0.05).value, seeds=5)


def test_another_inputs_fault_does_not_hide_it(model):
    faults = suq.propagate(
        model, INPUTS | {"x11": suq.uniform(low=-1, high=1.5)}, **SEED
    ).support.faults
    assert "beyond every run" in next(iter(faults.values())) and "x11" in faults


def test_the_functions_spread_beyond_the_runs_outputs(model):
    rows = np.outer([0, -0.5], np.arange(12) < 8)
    inside, beyond = model.sample_functions(200, **SEED)(rows)[..., 0].std(0)
    assert inside < 0.01
    assert beyond == pytest.approx(0.3 * 3, rel=0.2)


def test_the_runs_own_law_is_inside(model, kept):
    own = suq.Inputs.from_samples(INPUTS.to_frame(kept))
    assert not suq.propagate(model, own, **SEED).support.faults
    supports = suq.difference(model, own, INPUTS, suq.Mean(), n_samples=1024, **SEED).supports
    assert [bool(check.faults) for check in supports.values()] == [False, True]


def test_a_saved_model_is_checked_alike(model, tmp_path):
    suq.save(model, tmp_path / "model.suq")
    assert suq.propagate(suq.load(tmp_path / "model.suq"), INPUTS, **SEED).support.faults


@pytest.mark.parametrize("method", ["lhs", "sobol", "random"])
def test_a_design_of_the_inputs_is_not(method):
    model = fit(suq.design(INPUTS, 60, method=method, **SEED))
    assert not suq.propagate(model, INPUTS, **SEED).support.faults
