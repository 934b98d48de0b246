"""Whether the model, the prior and the noise can account for the observations.

At a draw of the posterior, each χ² here has the distribution that it has at the true inputs
(Johnson 2007). So its median over the draws passes the level α in at most 2α of sound studies.
"""

import numpy as np
from scipy.special import chdtrc, chdtri

from ...core.alarms import FailedRunsWarning, TrustWarning
from ...core.arrays import Array
from .likelihood import Fit, Likelihood
from .observations import Observations

_LEVEL = 1e-3
MOST_R_HAT = 1.01


def misfit_alarms(
    likelihood: Likelihood, fit: Fit, scores: Array, names: list[str]
) -> list[TrustWarning]:
    """`fit` is that of draws of the posterior, and `scores` theirs in the prior of `names`."""
    observed = likelihood.observed
    if np.median(fit.misfit) > chdtri(len(observed.names), _LEVEL):
        misses = (observed.mean - fit.outputs) / np.sqrt(observed.variance + fit.errors**2)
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


def scatter_alarms(observed: Observations) -> list[TrustWarning]:
    """Where repeated observations differ by more than their stated noise."""
    freedom = observed.counts - 1
    chances = np.where(freedom > 0, chdtrc(np.maximum(freedom, 1), observed.scatter), 1)
    if chances[j := int(chances.argmin())] * len(chances) > _LEVEL:
        return []
    text = (
        f"The observations of {observed.names[j]!r} scatter "
        f"{np.sqrt(observed.scatter[j] / freedom[j]):.2g} times as much as noise= says, so the "
        "posterior is too narrow. Raise the noise. All observations must share one true value of "
        "the inputs."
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
