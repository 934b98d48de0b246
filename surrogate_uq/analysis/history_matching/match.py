"""`history_match`: the inputs that are not ruled out, and their share of the prior."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp, ndtri

from ...core.arrays import Array, Seed, count, generator
from ...core.diagnostics import Diagnostic, sound
from ...core.estimate import Estimate
from ...core.parallel import serial_blas
from ...core.progress import working
from ...sampling.half_widths import binomial_half_widths, student_half_widths
from ...sampling.stream import Stream
from ...sampling.tempering import GROUPS, Tempered
from ..calibration.checks import noise_diagnostics, require_in_range
from ..calibration.data.experiment import Experiment
from ..engine.interval import Terms
from .implausibility import Implausibility
from .result import HistoryMatch

_PLAIN, _DRAWS = 2**14, 2**14
_COMMON = 0.1  # from this share on, the plain sample has rows enough
_LEAST_SHARE = 1e-9  # the search ends below this
_EDGE = 0.1  # of the threshold: the width of the soft edge that is tempered towards
_ROUGH = 0.4  # a relative error from which one or two groups decide the share
_USUAL_THRESHOLD, _MISSED = 3.0, 0.05


def history_match(
    model: Any,
    inputs: Any,
    *,
    observations: Any,
    noise: Any,
    conditions: Any = None,
    discrepancy: Any = None,
    threshold: float | None = None,
    rank: int = 1,
    include_noise: bool | None = None,
    support: Mapping[str, tuple[float, float]] | None = None,
    runs: Any = None,
    random_state: Seed = None,
) -> HistoryMatch:
    """Rule out the inputs at which the model is implausibly far from the observations.

    The implausibility is abs(observed - model) / √(noise² + discrepancy² + error²), with
    the surrogate's error at those inputs (Vernon, Goldstein and Bower 2010).

    Parameters
    ----------
    model, inputs, observations, conditions, include_noise, support, runs
        As in `calibrate`.
    noise : float, str, array or dict
        As in `calibrate`, but it must be given. Of a covariance matrix only the diagonal counts.
    discrepancy : float or dict, optional
        The standard deviation of the simulator's own error; by default none.
    threshold : float, optional
        Inputs above it are ruled out. By default 3, or for over 18 observed values as much more as
        keeps the true inputs in 95% of studies.
    rank : int
        1 takes the largest implausibility among the observed values, 2 the second largest.
    random_state : int, optional

    Returns
    -------
    HistoryMatch
        Its `.inputs` are those not ruled out, for the next wave's `design`.

    Examples
    --------
    >>> from surrogate_uq import uniform
    >>> prior = {"x": uniform(low=0, high=10)}
    >>> result = history_match(lambda X: X[:, 0], prior, observations=4, noise=0.5, random_state=0)
    >>> round(result.fraction.value, 2), result.implausibility([[5.0]])
    (0.3, array([2.]))
    """
    if threshold is not None and not (
        isinstance(threshold, Real) and 0 < float(threshold) < np.inf
    ):
        raise ValueError(f"threshold must be a number above 0, got {threshold!r}.")
    experiment = Experiment(
        model,
        inputs,
        rng := generator(random_state),
        what="history_match",
        observations=observations,
        noise=noise,
        conditions=conditions,
        discrepancy=discrepancy,
        include_noise=include_noise,
        support=support,
        runs=runs,
    )
    require_in_range(experiment, np.inf)  # other observations that are far off leave nothing
    prior, observed = experiment.prior, experiment.observed
    # Bonferroni's bound, which holds whatever the dependence.
    limit = threshold or max(_USUAL_THRESHOLD, float(-ndtri(_MISSED / 2 / len(observed.mean))))
    with serial_blas(), working("History matching"):
        measure = Implausibility(experiment, count("rank", rank))
        X = prior.from_unit(Stream("sobol", len(prior), rng).take(_PLAIN))
        distances = np.vstack([measure.distances(block) for block in np.split(X, 8)])
        kept = measure.of_distances(distances) <= limit
        if kept.mean() >= _COMMON:
            X, fraction, found = X[kept], _counted(float(kept.mean())), list[Diagnostic]()
        else:
            X, fraction, found = _searched(measure, limit, rng)
        noise_variances = observed.variances(observed.mean)
        if len(X):
            some = rng.permutation(X)[:2048]
            found += experiment.support(some).warnings
            variances = noise_variances + measure.discrepancy**2
            found += noise_diagnostics(
                experiment, some, variances + experiment.error_variances(some).mean(0)
            )
    columns = {
        "observed": observed.mean,
        "noise": np.sqrt(noise_variances),
        "rules_out": (distances > limit).mean(0),
    }
    outputs = pd.DataFrame(columns, pd.Index(experiment.labels, name="output"))
    warnings = sound([*found, *experiment.diagnostics])
    shared = experiment, experiment.response, prior.to_frame(X), outputs, warnings
    return HistoryMatch(*shared, measure, limit, fraction.flagged(warnings))


def _counted(share: float) -> Estimate:
    error = np.sqrt(share * (1 - share) / _PLAIN)
    return Terms(share, error, None, half_widths=binomial_half_widths(share, _PLAIN)).estimate()


def _searched(
    measure: Implausibility, limit: float, rng: np.random.Generator
) -> tuple[Array, Estimate, list[Diagnostic]]:
    """By tempering towards a likelihood that is 1 on the region and falls off around it.

    The region's share is the evidence times the share of the draws inside. Unlike subset
    simulation, tempering adapts its steps to a thin region.
    """
    prior = measure.experiment.prior

    def log_likelihood(scores: Array) -> Array:
        excess = (measure(prior.from_normal(scores)) / limit - 1).clip(0)
        with np.errstate(over="ignore"):
            return np.asarray(-((excess / _EDGE) ** 2) / 2)

    tempered = Tempered.of(log_likelihood, len(prior), rng, least=np.log(_LEAST_SHARE))
    tempered = tempered.repeated() if tempered.power >= 1 else tempered
    X = prior.from_normal(tempered.draws(_DRAWS if tempered.power >= 1 else 1, most_thinning=2))
    inside = (values := measure(X)) <= limit
    evidence = np.exp(logsumexp(tempered.log_evidence)) / GROUPS
    if not inside.any():
        high = max(evidence * 3 / len(X), _LEAST_SHARE)
        nearest = _nothing_left(measure, X[[values.argmin()]], limit)
        return X[:0], Estimate(0.0, 0.0, high, high / 3, 0.0), [nearest]
    # Each group is an estimate of its own. A product of many factors is near lognormal, so the
    # error is Cox's for the mean of such, which allows for the large ones that 16 seldom show.
    shares = np.exp(tempered.log_evidence) * inside.reshape(GROUPS, -1).mean(1).clip(1 / len(X))
    value, variance = shares.mean(), np.log(shares).var(ddof=1)
    error = value * np.sqrt(variance / GROUPS + variance**2 / (2 * GROUPS - 2))

    def ends(z: float) -> tuple[float, float]:
        factor = np.exp(min(student_half_widths(error / value, GROUPS - 1)(z)[0], 700))
        return value / factor, min(value * factor, 1.0)

    found = [Diagnostic("region_unresolved", error=error / value)] * bool(error > _ROUGH * value)
    return X[inside], Estimate.from_ends(value, ends, error, 0.0), found


def _nothing_left(measure: Implausibility, best: Array, limit: float) -> Diagnostic:
    experiment, distances = measure.experiment, measure.distances(best)[0]
    j = distances.argsort()[-measure.rank]
    return Diagnostic(
        "nothing_left",
        best=distances[j],
        threshold=limit,
        name=experiment.labels[j],
        observed=experiment.observed.mean[j],
        predicted=experiment(best)[0, j],
    )
