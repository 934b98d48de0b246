"""Whether the model, the prior and the noise can account for the observations.

At a draw of the posterior, each χ² here has the distribution that it has at the true inputs
(Johnson 2007). So its median over the draws passes the level α in at most 2α of sound studies.
"""

import numpy as np
from scipy.special import chdtrc, chdtri

from ...core.alarms import FailedRunsWarning, TrustWarning
from ...core.arrays import Array
from ...inputs.copulas.empirical import EmpiricalCopula
from ...inputs.joint import Inputs
from .likelihood import Fit, Likelihood
from .observations import Observations

_LEVEL = 1e-3
MOST_R_HAT = 1.01
_MATERIAL = 0.25  # of the likelihood's variance: so much more widens a posterior by 12%
_FEWEST_ROWS = 100


def misfit_alarms(
    likelihood: Likelihood, fit: Fit, scores: Array, names: list[str]
) -> list[TrustWarning]:
    """`fit` is that of draws of the posterior, and `scores` theirs in the prior of `names`."""
    observed = likelihood.observed
    if np.median(fit.misfit) > chdtri(len(observed.names), _LEVEL):
        misses = (observed.mean - fit.outputs) / np.sqrt(fit.noise + fit.errors**2)
        j = int(np.median(abs(misses), axis=0).argmax())
        text = (
            f"No input can explain the observations: for {observed.names[j]!r} they average "
            f"{observed.mean[j]:.4g}, but the posterior gives {np.median(fit.outputs[:, j]):.4g}, "
            f"{np.median(abs(misses[:, j])):.3g} standard errors away."
        )
    elif names and np.median((scores**2).sum(1)) > chdtri(len(names), _LEVEL):
        distances = np.median(abs(scores), axis=0)
        text = (
            f"No likely input can explain the observations: they put {names[distances.argmax()]!r} "
            f"{distances.max():.2g} standard deviations out in its prior."
        )
    else:
        return []
    return [TrustWarning(f"{text} Check the units, the noise, the priors and the simulator.")]


def scatter_alarms(observed: Observations, fit: Fit) -> list[TrustWarning]:
    """Where repeated observations differ by more than their stated noise."""
    freedom, scatter = observed.counts - 1, observed.scatter * observed.variance / fit.noise.mean(0)
    chances = np.where(freedom > 0, chdtrc(np.maximum(freedom, 1), scatter), 1)
    if chances[j := int(chances.argmin())] * len(chances) > _LEVEL:
        return []
    text = (
        f"The observations of {observed.names[j]!r} scatter "
        f"{np.sqrt(scatter[j] / freedom[j]):.2g} times as much as noise= says, so the "
        "posterior is too narrow. Raise the noise. All observations must share one true value of "
        "the inputs."
    )
    return [TrustWarning(text)]


def require_repeatable(observed: Observations, first: Array, again: Array) -> None:
    """Two calls on the same rows. A chain would stay wherever a random model was once lucky."""
    with np.errstate(invalid="ignore"):
        changes = (first[: len(again)] - again)[:, observed.columns] ** 2 / 2
    variance = np.where(np.isfinite(changes), changes, 0).mean(0)
    for j in np.flatnonzero(variance > _MATERIAL * observed.variance)[:1]:
        raise ValueError(
            f"The model gives another {observed.names[j]!r} at each call, with a standard "
            f"deviation of {np.sqrt(variance[j]):.2g}. Fit a surrogate to its runs with "
            'noise="random", and calibrate that.'
        )


def noise_alarms(observed: Observations, fit: Fit, left_out: Array) -> list[TrustWarning]:
    """Where a random simulator's variance was `left_out` by default, and would matter."""
    ratios = left_out.mean(0) / (fit.noise + fit.errors**2).mean(0)
    if not ratios[j := int(ratios.argmax())] > _MATERIAL:
        return []
    text = (
        f"The simulator's {observed.names[j]!r} is random, and the observations were taken as "
        "measurements of its mean. If each is like one run, the posterior is up to "
        f"{np.sqrt(1 + ratios[j]):.2g} times too narrow: set include_noise to true. If the noise "
        "is only numerical, set it to false."
    )
    return [TrustWarning(text)]


def rows_used(prior: Inputs, scores: Array) -> Array:
    """For each input of a sample, the effective number of its rows that the draws rest on."""
    used = np.full(len(prior), np.inf)
    for columns, part in prior.copula.blocks if prior.copula else []:
        if isinstance(part, EmpiricalCopula):
            both = np.vstack([part.scores, part.to_marginal(scores[:, columns])])
            kinds = np.unique(both, axis=0, return_inverse=True)[1].ravel()
            copies = np.bincount(kinds[: part.rows])
            shares = np.bincount(kinds[part.rows :], minlength=len(copies)) / len(scores)
            used[columns] = 1 / (shares**2 / copies).sum()  # Kish's, of the rows' weights
    return used


def row_alarms(used: Array, names: list[str], informed: list[int]) -> list[TrustWarning]:
    """Where the observations leave few rows of a prior that is a sample."""
    if not (few := [j for j in informed if used[j] < _FEWEST_ROWS]):
        return []
    text = (
        f"The posterior of {[names[j] for j in few]} rests on about {used[few].min():.0f} rows of "
        "the prior's sample. Use a larger sample, or a prior with a density, as from "
        "Inputs.from_data."
    )
    return [TrustWarning(text)]


def sampler_alarms(r_hat: Array, names: list[str], lost: float) -> list[TrustWarning]:
    """`lost` is the prior's probability of no output."""
    alarms: list[TrustWarning] = []
    if r_hat.max() > MOST_R_HAT:
        text = (
            f"The sampler has not converged: R-hat is {r_hat.max():.3f} for "
            f"{names[r_hat.argmax()]!r}, above {MOST_R_HAT}. Raise n_samples."
        )
        alarms.append(TrustWarning(text))
    if lost:
        text = (
            f"The model gave NaN or infinity for {100 * lost:.2g}% of the prior. The posterior "
            "rules those inputs out."
        )
        alarms.append(FailedRunsWarning(text))
    return alarms
