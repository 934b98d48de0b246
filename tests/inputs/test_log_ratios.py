"""Density ratios of plausible inputs, against the densities themselves."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import surrogate_uq as suq
from surrogate_uq.inputs.joint.density import log_ratios


@pytest.mark.parametrize("names", [None, ["a"], ["alone"]])
def test_they_are_the_differences_of_the_log_densities(names):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(30, 2)) + rng.normal(size=(30, 1)), columns=["a", "b"])
    inputs = suq.Inputs.from_data(table, {"a": "normal", "b": "normal"}) | {
        "alone": suq.observed(rng.normal(size=20), "normal"),
        "stated": suq.uniform(low=0, high=1),
    }
    X, draws = inputs.sample(50, random_state=0), inputs.plausible(4, rng, names)
    direct = np.array([draw.log_density(X) for draw in draws]) - inputs.log_density(X)
    assert abs(direct).max() > 0.01
    assert_allclose(log_ratios(inputs, draws, X), direct, atol=1e-10)
