"""`calibrate`: from measured outputs to a posterior of the inputs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array, Seed, count, generator
from ...core.diagnostics import concerning, sound
from ...core.parallel import serial_blas
from ...core.progress import stage, working
from ...inputs.joint import as_inputs
from ...sampling.tempering import CHAINS, GROUPS, convergence, sample
from ..engine.response import Response
from ..engine.support_check import check_support
from .checks import (
    misfit_diagnostics,
    noise_diagnostics,
    require_repeatable,
    row_diagnostics,
    rows_used,
    sampler_diagnostics,
    scatter_diagnostics,
)
from .likelihood import Likelihood, Residuals
from .observations import Observations
from .posterior import Posterior
from .result import Calibration

SAMPLES, MOST_SAMPLES = 2**16, 2**21
MOST_INPUTS = 100
_CHECKED = 2048


def calibrate(
    model: Any,
    inputs: Any,
    *,
    observations: Any,
    noise: Any,
    include_noise: bool | None = None,
    n_samples: int = SAMPLES,
    support: Mapping[str, tuple[float, float]] | None = None,
    runs: Any = None,
    random_state: Seed = None,
) -> Calibration:
    """Bayesian calibration: the distribution of the inputs, given measurements of the outputs.

    All observations are of one system, whose inputs have one unknown value. The surrogate's error
    is in the likelihood, and repeated observations do not average it away.

    Parameters
    ----------
    model, support, runs
        As in `propagate`. The model is called on 100,000 rows or more.
    inputs : Inputs
        The prior, of up to 100 inputs.
    observations : array (k,) or (k, m), DataFrame or dict
        `k` measurements of one output, or of each of `m`. A table or a dict names the outputs that
        were measured, and in a dict each may have its own number of values.
    noise : float, array or dict
        The standard deviation of a measurement's error, which is taken as normal and independent:
        one, one for each observed output, or one for each observation.
    include_noise : bool, optional
        For the surrogate of a random simulator. True takes each observation as one run, such as one
        epidemic, and adds the variance of a run to `noise`. False takes it as a measurement of the
        mean, as where the noise is numerical. By default it is left out, with a warning if it
        would matter.
    n_samples : int
        Draws of the posterior, rounded up to a multiple of 2,048.
    random_state : int, optional

    Returns
    -------
    Calibration
        Its `.inputs` is the posterior, for `propagate` or `failure_probability`.

    Examples
    --------
    >>> from surrogate_uq import normal
    >>> prior = {"x": normal(mean=0, std=1)}
    >>> result = calibrate(lambda X: X[:, 0], prior, observations=[2.0], noise=1, random_state=0)
    >>> round(result.inputs["x"].mean(), 3), round(result.inputs["x"].std(), 3)
    (1.0, 0.707)
    """
    prior, rng, n = as_inputs(inputs), generator(random_state), count("n_samples", n_samples)
    prior.require_aleatory("calibrate")
    if n > MOST_SAMPLES:
        raise ValueError(f"n_samples is limited to {MOST_SAMPLES:,}, got {n:,}.")
    if len(prior) > MOST_INPUTS:
        raise ValueError(
            f"calibrate takes up to {MOST_INPUTS} inputs, got {len(prior)}. Leave out those that "
            "the observed outputs do not depend on, and join them afterwards with |."
        )
    response = Response(model, prior, rng, support=support, runs=runs)
    outputs = response(X := prior.sample(CHAINS * 2, random_state=rng))  # which names them
    observed = Observations.of(observations, noise, response.names)
    require_repeatable(response, observed)
    if include_noise and not (response.surrogate or response.exact):
        raise ValueError("include_noise=True needs a surrogate itself, or a regressor with runs=.")
    likelihood = Likelihood(response, observed, bool(include_noise))
    lost = ~np.isfinite(outputs[:, observed.columns])

    def of_scores(scores: Array) -> Array:
        return likelihood(prior.from_normal(scores))

    with serial_blas(), working("Calibrating"):
        likelihood.negligible = likelihood.is_negligible(X)
        scores = sample(of_scores, len(prior), n, rng)
        spaced = prior.from_normal(scores[:: len(scores) // _CHECKED])
        if likelihood.negligible and not likelihood.is_negligible(spaced):
            likelihood.negligible = False  # the observations lead to where the fit is worse
            scores = sample(of_scores, len(prior), n, rng)
        X = prior.from_normal(scores)
        effective, r_hat = convergence(X.reshape(GROUPS, -1, len(prior)))
        effective = np.minimum(effective, used := rows_used(prior, scores))
        stage("fitting the posterior's density")
        posterior = Posterior.of(likelihood, scores, effective, rng)
    some = rng.choice(len(X), _CHECKED, replace=False)
    fit, checked = likelihood.fit(X[some]), check_support(response, X[some])
    informed = [prior.names.index(name) for name in posterior.informed]
    diagnostics = [
        *misfit_diagnostics(likelihood, fit, scores[some][:, informed], posterior.informed),
        *scatter_diagnostics(observed, fit),
        *noise_diagnostics(
            observed, fit, likelihood.run_variance(X[some]) * (include_noise is None)
        ),
        *row_diagnostics(used, prior.names, informed),
        *sampler_diagnostics(r_hat, prior.names, lost.any(1).mean()),
        *concerning(response.diagnostics, observed.names),
        *checked.warnings,
    ]
    return Calibration(
        response,
        posterior,
        prior.to_frame(X),
        _compared(observed, fit),
        pd.Series(effective, prior.names, name="effective_sample_size"),
        pd.Series(r_hat, prior.names, name="r_hat"),
        likelihood.evaluations,
        checked,
        sound(diagnostics),
    )


def _compared(observed: Observations, fit: Residuals) -> pd.DataFrame:
    columns = {
        "observations": observed.counts.astype(int),
        "observed": observed.mean,
        "noise": np.sqrt(fit.noise.mean(0)),
        "predicted": fit.outputs.mean(0),
        "surrogate_error": np.sqrt(np.mean(fit.errors**2, axis=0)),
    }
    return pd.DataFrame(columns, pd.Index(observed.names, name="output"))
