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


@pytest.mark.parametrize("integer", [False, True])
def test_an_evaluator_gives_each_draw_s_own_density_and_scores(integer):
    rng = np.random.default_rng(0)
    measured = suq.observed(rng.poisson(20, 30), low=0, integer=integer)
    x = np.r_[-1, measured.rvs(50, rng), np.ceil(2 * measured.knots[-1])]
    evaluate = measured.evaluator(x)
    for draw in [measured, *measured.plausible(5, rng)]:
        with np.errstate(divide="ignore"):
            logs, scores = evaluate(draw)
        assert_allclose(np.exp(logs), draw.pdf(x), rtol=1e-9)
        assert_allclose(scores.clip(-37, 37), draw.to_normal(x).clip(-37, 37), atol=1e-9)


def test_the_rows_are_located_once_for_all_draws(monkeypatch):
    rng = np.random.default_rng(0)
    inputs = suq.Inputs.from_data(rng.normal(size=(30, 2)) + rng.normal(size=(30, 1)), "normal")
    X, draws = inputs.sample(50, random_state=0), inputs.plausible(20, rng)
    searches, search = [], np.searchsorted
    monkeypatch.setattr(np, "searchsorted", lambda *given: searches.append(1) or search(*given))
    log_ratios(inputs, draws, X)
    assert len(searches) == len(inputs)
