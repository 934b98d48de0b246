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
from .data.experiment import Experiment
from .inferred import Inferred

_LEVEL = 1e-3
MOST_R_HAT = 1.01
_MATERIAL = 0.25  # of the likelihood's variance: so much more widens a posterior by 12%
_FEWEST_ROWS, _WIDE_ROWS = 100, 1024
_LARGE = 0.5  # of the model's own variation: with such a discrepancy it explains little
_FAR = 10  # times the model's range, or times its nearest value
# No ratio reveals these offsets. Fahrenheit is left out: too many other misfits would match it.
_TEMPERATURES = {"kelvin for a model in Celsius": -273.15, "Celsius for a model in kelvin": 273.15}
_FEWEST_SITES = 4  # fewer values of any quantity often match an offset by chance
_NEARLY_ALL = 0.75  # of an output's sites


def misfit_diagnostics(inferred: Inferred, informed: list[str]) -> list[Diagnostic]:
    """Raises where the observations are so far off that they must be in other units."""
    experiment, fit = inferred.likelihood.experiment, inferred.fit
    observed, names = experiment.observed, experiment.prior.names
    scores = inferred.scores[:, [names.index(name) for name in informed]]
    conflict = informed and np.median((scores**2).sum(1)) > chdtri(len(informed), _LEVEL)
    noise, discrepancy, error = inferred.variances()
    _require_units(experiment, fit.outputs[: 0 if conflict else None], noise + error, _FAR, _FAR)
    # How unlike scalars err is a guess, so they are checked against their noise alone.
    for k in experiment.scalars:
        discrepancy[observed.groups[k].sites] = 0
    misfit = np.quantile(fit.misfit, 0.5, weights=fit.plain, method="inverted_cdf")
    if misfit > chdtri(len(observed.names), _LEVEL):
        misses = np.median(abs(observed.mean - fit.outputs), 0) / np.sqrt(
            noise + discrepancy + error
        )
        j = int(misses.argmax())
        return [
            Diagnostic(
                "observations_missed",
                name=experiment.labels[j],
                observed=observed.mean[j],
                predicted=np.median(fit.outputs[:, j]),
                distance=misses[j],
            )
        ]
    if conflict:
        distances = np.median(abs(scores), axis=0)
        name = informed[distances.argmax()]
        return [Diagnostic("prior_conflict", name=name, distance=distances.max())]
    # The process's size is mostly its prior's where the inputs take up its trend.
    squares = np.median((observed.mean - fit.outputs) ** 2, axis=0)
    sizes = [min(discrepancy[g.sites][0], squares[g.sites].mean()) ** 0.5 for g in observed.groups]
    return [
        Diagnostic("large_discrepancy", subject=group.name, size=size, scale=scale)
        for group, size, scale in zip(observed.groups, sizes, experiment.scales)
        if size > _LARGE * scale and group.name not in experiment.stated
    ]


def require_in_range(experiment: Experiment, ranges: float = _FAR) -> None:
    """Before sampling, refuse observations so many `ranges` beyond a wide sample's outputs."""
    prior, observed = experiment.prior, experiment.observed
    scores = 2 * experiment.response.rng(9).standard_normal((_WIDE_ROWS, len(prior)))
    with np.errstate(all="ignore"):
        outputs = experiment(prior.from_normal(scores))
    _require_units(experiment, outputs, observed.variances(0 * observed.mean), ranges, np.inf)


def _require_units(
    experiment: Experiment, outputs: Array, variances: Array, ranges: float, ratio: float
) -> None:
    """Refuse an output whose sites nearly all lie on one side of these `outputs` and the prior's:
    by so many of their `ranges`, by this `ratio`, or as on another scale of temperature."""
    observed = experiment.observed
    both = np.ma.masked_invalid(np.vstack([experiment.outputs, outputs]))
    low, high = both.min(0).filled(np.nan), both.max(0).filled(np.nan)
    nearest = observed.mean.clip(low, high)
    gaps, sizes = observed.mean - nearest, np.sort(abs(np.array([observed.mean, nearest])), axis=0)
    far = (abs(gaps) / ranges > high - low) & (high > low) | (sizes[1] / ratio > sizes[0])
    for group in observed.groups:
        own, stated = group.sites, experiment.stated.get(group.name, 0.0)
        clear = gaps[own] ** 2 > 25 * (stated**2 + variances[own] * (not group.learned))
        values, prior = observed.mean[own], experiment.outputs[:, own]
        scale = _other_scale(values, prior)
        if abs(np.mean(np.sign(gaps[own]) * (far[own] | bool(scale)) * clear)) > _NEARLY_ALL:
            hint = f"If they are temperatures, they look like {scale}. " * bool(scale)
            raise ValueError(
                f"The observations of {group.name!r} {_span(values)}, but under the prior the "
                f"model's values {_span(prior)}. {hint}Give them and their noise in the model's "
                "units, or check the prior"
                f"{' and the conditions' * bool(experiment.conditions.shape[1])}."
            )


def _other_scale(values: Array, prior: Array) -> str:
    """The scales of temperature, if any, that would bring `values` into the range of the `prior`'s
    outputs from over half of that range away."""
    low, high = prior.min(0), prior.max(0)
    outside = abs(values - (low + high) / 2) > high - low
    if len(values) >= _FEWEST_SITES and outside.mean() > _NEARLY_ALL:
        for words, offset in _TEMPERATURES.items():
            converted = values + offset
            if np.mean((low <= converted) & (converted <= high)) > _NEARLY_ALL:
                return words
    return ""


def _span(values: Array) -> str:
    low, high = values.min(), values.max()
    return f"lie from {low:.4g} to {high:.4g}" if low < high else f"lie at {low:.4g}"


def scatter_diagnostics(inferred: Inferred) -> list[Diagnostic]:
    """Where repeated observations differ by more than their noise."""
    experiment = inferred.likelihood.experiment
    observed, freedom = experiment.observed, experiment.observed.freedom
    scatter = observed.scatter * observed.noise.diagonal() / inferred.variances()[0]
    stated = [
        group for group in observed.groups if not group.learned and freedom[group.sites].any()
    ]
    for group in stated:
        total, count = scatter[group.sites].sum(), freedom[group.sites].sum()
        if chdtrc(count, total) * len(stated) < _LEVEL and total > (1 + _MATERIAL) * count:
            return [
                Diagnostic("observations_scatter", name=group.name, ratio=(total / count) ** 0.5)
            ]
    return []


def noise_diagnostics(experiment: Experiment, X: Array, variances: Array) -> list[Diagnostic]:
    """Where a random simulator's noise was left out by default, and would add to `variances`."""
    fits = experiment.response.fits
    if experiment.include_noise is not None or not any(
        np.any(f.surrogate.noise_std_) for f in fits
    ):
        return []
    ratios = (experiment.run_noise(X[:32], 64) ** 2).mean((0, 1)) / variances
    if not ratios[j := int(ratios.argmax())] > _MATERIAL:
        return []
    name = experiment.observed.names[j]
    return [Diagnostic("noise_left_out", name=name, ratio=np.sqrt(1 + ratios[j]))]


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


def sampler_diagnostics(r_hat: Array, names: list[str]) -> list[Diagnostic]:
    if not r_hat.max() > MOST_R_HAT:
        return []
    name = names[r_hat.argmax()]
    return [Diagnostic("not_converged", r_hat=r_hat.max(), name=name, limit=MOST_R_HAT)]
