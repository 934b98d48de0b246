"""Whether the model, the prior and the noise can account for the observations.

At a draw of the posterior, each χ² here has the distribution that it has at the true inputs
(Johnson 2007). So its median over the draws passes the level α in at most 2α of sound studies.
"""

import numpy as np
from scipy.special import chdtrc, chdtri

from ...core.arrays import Array
from ...core.diagnostics import Diagnostic
from ...inputs.copulas.empirical import EmpiricalCopula
from ...inputs.joint import Inputs
from ..engine.response import Response
from .likelihood import Likelihood, Residuals
from .observations import Observations

_LEVEL = 1e-3
MOST_R_HAT = 1.01
_MATERIAL = 0.25  # of the likelihood's variance: so much more widens a posterior by 12%
_FEWEST_ROWS = 100


def misfit_diagnostics(
    likelihood: Likelihood, fit: Residuals, scores: Array, names: list[str]
) -> list[Diagnostic]:
    """`fit` is that of draws of the posterior, and `scores` theirs in the prior of `names`."""
    observed = likelihood.observed
    if np.median(fit.misfit) > chdtri(len(observed.names), _LEVEL):
        misses = (observed.mean - fit.outputs) / np.sqrt(fit.noise + fit.errors**2)
        j = int(np.median(abs(misses), axis=0).argmax())
        return [
            Diagnostic(
                "observations_missed",
                name=observed.names[j],
                observed=observed.mean[j],
                predicted=np.median(fit.outputs[:, j]),
                distance=np.median(abs(misses[:, j])),
            )
        ]
    if names and np.median((scores**2).sum(1)) > chdtri(len(names), _LEVEL):
        distances = np.median(abs(scores), axis=0)
        return [
            Diagnostic("prior_conflict", name=names[distances.argmax()], distance=distances.max())
        ]
    return []


def scatter_diagnostics(observed: Observations, fit: Residuals) -> list[Diagnostic]:
    """Where repeated observations differ by more than their stated noise."""
    freedom, scatter = observed.counts - 1, observed.scatter * observed.variance / fit.noise.mean(0)
    chances = np.where(freedom > 0, chdtrc(np.maximum(freedom, 1), scatter), 1)
    if chances[j := int(chances.argmin())] * len(chances) > _LEVEL:
        return []
    ratio = np.sqrt(scatter[j] / freedom[j])
    return [Diagnostic("observations_scatter", name=observed.names[j], ratio=ratio)]


def require_repeatable(response: Response, observed: Observations) -> None:
    """A chain would stay wherever a random model was once lucky."""
    least = np.full(len(response.names), np.inf)
    least[observed.columns] = _MATERIAL * observed.variance
    response.require_repeatable("calibrate", least=least)


def noise_diagnostics(observed: Observations, fit: Residuals, left_out: Array) -> list[Diagnostic]:
    """Where a random simulator's variance was `left_out` by default, and would matter."""
    ratios = left_out.mean(0) / (fit.noise + fit.errors**2).mean(0)
    if not ratios[j := int(ratios.argmax())] > _MATERIAL:
        return []
    return [Diagnostic("noise_left_out", name=observed.names[j], ratio=np.sqrt(1 + ratios[j]))]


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


def row_diagnostics(used: Array, names: list[str], informed: list[int]) -> list[Diagnostic]:
    """Where the observations leave few rows of a prior that is a sample."""
    if not (few := [j for j in informed if used[j] < _FEWEST_ROWS]):
        return []
    return [Diagnostic("few_prior_rows", names=[names[j] for j in few], rows=used[few].min())]


def sampler_diagnostics(r_hat: Array, names: list[str], lost: float) -> list[Diagnostic]:
    """`lost` is the prior's probability of no output."""
    worst = Diagnostic(
        "not_converged", r_hat=r_hat.max(), name=names[r_hat.argmax()], limit=MOST_R_HAT
    )
    missing = Diagnostic("prior_no_output", percent=100 * lost)
    return [worst] * bool(r_hat.max() > MOST_R_HAT) + [missing] * bool(lost)
