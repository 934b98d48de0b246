"""`calibrate`: from measured outputs to a posterior of the inputs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Seed, count, generator
from ...core.diagnostics import merged, sound
from ...core.parallel import serial_blas
from ...core.progress import stage, working
from ...sampling.tempering import GROUPS, convergence
from .checks import (
    misfit_diagnostics,
    noise_diagnostics,
    require_in_range,
    row_diagnostics,
    rows_used,
    sampler_diagnostics,
    scatter_diagnostics,
)
from .data.experiment import Experiment
from .inferred import Inferred
from .likelihood import Likelihood
from .posterior import PosteriorInputs
from .result import WIDENED, Calibration

SAMPLES, MOST_SAMPLES = 2**16, 2**21
_CHECKED, _MOST_RANGES = 2048, 3


def calibrate(
    model: Any,
    inputs: Any,
    *,
    observations: Any,
    noise: Any = None,
    conditions: Any = None,
    discrepancy: Any = None,
    include_noise: bool | None = None,
    n_samples: int = SAMPLES,
    support: Mapping[str, tuple[float, float]] | None = None,
    runs: Any = None,
    random_state: Seed = None,
) -> Calibration:
    """Bayesian calibration: the distribution of the inputs, given measurements of the outputs.

    All observations are of one system, whose inputs have one unknown value. The likelihood holds
    the noise, the surrogate's error, and a discrepancy of the simulator as far as the residuals
    show one (Kennedy and O'Hagan 2001).

    Parameters
    ----------
    model, support, runs
        As in `propagate`. The model is called on 100,000 rows or more.
    inputs : Inputs
        The prior, of up to 100 inputs.
    observations : array (k,) or (k, m), DataFrame or dict
        `k` measurements of one output, or of each of `m`. A table or a dict names the outputs that
        were measured, and in a dict each may have its own number of values. A curve or a map goes
        under its name; a curve may be a Series on coordinates of its own. NaN is a missing value.
    noise : float, str, array or dict, optional
        The standard deviation of a measurement's normal error: one, one for each observed output,
        or one for each observation. Or a share of the output, such as "5%", or a covariance
        matrix. Where it is left out or None, it is learned.
    conditions : DataFrame or dict, optional
        Inputs that were known in each test, with a row for each row of observations. A function
        gets those that `inputs` lacks as further columns.
    discrepancy : float, bool or dict, optional
        The standard deviation of the simulator's own error, for all outputs or by name. False
        allows neither for one nor for correlated noise. True says that there is one, of unknown
        size. By default the residuals decide: by a pattern along a curve, a map or the conditions,
        or by separate scalars that disagree.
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
    rng, n = generator(random_state), count("n_samples", n_samples)
    if n > MOST_SAMPLES:
        raise ValueError(f"n_samples is limited to {MOST_SAMPLES:,}, got {n:,}.")
    experiment = Experiment(
        model,
        inputs,
        rng,
        what="calibrate",
        observations=observations,
        noise=noise,
        conditions=conditions,
        discrepancy=discrepancy,
        include_noise=include_noise,
        support=support,
        runs=runs,
    )
    require_in_range(experiment, _MOST_RANGES)
    found = calibrated(experiment, n, rng)
    sound(found.warnings)
    return found


def calibrated(experiment: Experiment, n: int, rng: np.random.Generator) -> Calibration:
    """With `n` draws. It issues no warning."""
    prior = experiment.prior
    with serial_blas(), working("Calibrating"):
        likelihood = Likelihood.of(experiment, rng)
        X = prior.from_normal(scores := likelihood.sample(n, rng))
        effective, r_hat = convergence(X.reshape(GROUPS, -1, len(prior)))
        effective = np.minimum(effective, used := rows_used(prior, scores))
        stage("fitting the posterior's density")
        posterior = PosteriorInputs.of(likelihood, scores, effective, rng)
        inferred = Inferred.of(likelihood, rng.choice(scores, _CHECKED, replace=False))
        checked = experiment.support(inferred.X)
        widening = inferred.widening(rng).overall
        diagnostics = [
            *misfit_diagnostics(inferred, posterior.informed),
            *scatter_diagnostics(inferred),
            *noise_diagnostics(experiment, inferred.X, np.sum(inferred.variances(), axis=0)),
            *row_diagnostics(used, prior.names, [*map(prior.names.index, posterior.informed)]),
            *sampler_diagnostics(r_hat, prior.names),
            # Q² is of all the runs, and moot where their error leaves the posterior as it is.
            *(
                each
                for each in experiment.diagnostics
                if each.kind != "poor_fit" or widening > WIDENED
            ),
            *checked.warnings,
        ]
        return Calibration(
            experiment,
            experiment.response,
            prior.to_frame(X),
            inferred.outputs(),
            merged(diagnostics),
            posterior,
            inferred,
            inferred.discrepancy(),
            inferred.confounded(),
            widening,
            pd.Series(effective, prior.names, name="effective_sample_size"),
            pd.Series(r_hat, prior.names, name="r_hat"),
            experiment.evaluations,
            checked,
        )
