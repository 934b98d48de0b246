"""Bayesian model averaging over families (Hoeting and others 1999)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import chdtrc, expit, ndtr, ndtri, softmax

from ...core.arrays import Array
from .candidates import CANDIDATES, ParametricFamily, origin
from .cells import FAR, Cells, masses, score, scores_between
from .free_form import FreeForm
from .posterior import ParameterPosterior, adapt_proposal
from .scored import Scored

MEMBERS = 1000
FREE_FORM = "free form"
# With more values, a misfit too small to detect is still larger than a family's own error.
_MOST_FOR_FAMILIES = 1000
_LEVELS = np.sinh(np.linspace(-1, 1, 241) * np.arcsinh(8.5 / 3)) * 3  # the knots' normal scores
# A family that fits the bulk says little of the tails, so the free form always keeps this share.
_LEAST_FREE_FORM = 0.4
_TESTED = 100  # members, whose mixture is tested for goodness of fit
_SIGNIFICANCE = 1e-3
_WINSORISED = 0.02  # of the members, on each side; they lie beyond a 95% interval

Members = Callable[[Array], Array]  # from points, to some members' normal scores `(k, points)`


@dataclass(frozen=True, eq=False, repr=False)
class Measured(Scored):
    """The posterior predictive distribution of measurements: the mixture of its `members`.

    Only `options` and `values` (or `intervals`) are saved: `observed` builds it again from them.

    Attributes
    ----------
    values : array (n,)
        A censored one is the middle of its interval, or its limit.
    options : dict
        `law`, `low`, `high` and `integer`, as they were given.
    families : dict
        The probability of each family, the likeliest first.
    members : array (k, knots)
        The normal scores of draws from the posterior, in the order of their means.
    fault : str
        A warning, where it does not fit the values.
    inferred : str
        How the values were read, where that was not stated.
    intervals : array (n, 2) or None
        The least and the greatest that each value may be, if any is censored.
    """

    values: Array
    options: dict[str, str | float | bool | None]
    families: dict[str, float]
    members: Array
    fault: str
    inferred: str = ""
    intervals: Array | None = None

    @property
    def measurements(self) -> int:  # type: ignore[override]
        return len(self.values)

    def plausible(self, n: int, rng: np.random.Generator) -> list[Scored]:  # type: ignore[override]
        rows = ((rng.permutation(n) + rng.random(n)) * len(self.members) / max(n, 1)).astype(int)
        return [Scored(self.knots, self.members[k], self.low, self.high, self.whole) for k in rows]

    @cached_property
    def tamed(self) -> Scored:
        """Beyond about the outermost values, its tails are no longer than normal ones."""
        z = np.linspace(-FAR, FAR, 2961)
        x, edge = np.interp(z, self.scores, self.knots), -ndtri(1 / len(self.values))
        a, b, c, d = np.interp([-edge, 1 - edge, edge - 1, edge], self.scores, self.knots)
        x = x.clip(a + (b - a) * np.minimum(z + edge, 0), d + (d - c) * np.maximum(z - edge, 0))
        knots, first = np.unique(x, return_index=True)
        return Scored(knots, z[first], self.low, self.high, self.whole)

    def __repr__(self) -> str:
        given = [f"{k}={v!r}" for k, v in self.options.items() if v is not None and v != "auto"]
        span = f"{len(self.values)} values from {self.values.min():g} to {self.values.max():g}"
        if self.intervals is not None:
            given.append(f"{np.count_nonzero(np.ptp(self.intervals, axis=1))} censored")
        if self.inferred:
            given.append("taken as counts" if self.whole else "taken as rounded")
        return f"observed({', '.join([span, *given])})"


def learn(cells: Cells, options: dict[str, Any], values: Array) -> Measured:
    """The continuous distribution of the `values`, which the `cells` count."""
    rng, law, free, fault = np.random.default_rng(0), options["law"], 1.0, ""
    compared = law != "auto" or cells.n <= _MOST_FOR_FAMILIES
    posteriors, shares = _fit_families(cells, law) if compared else ({}, {})

    def groups(n: int) -> list[Members]:
        sizes = np.diff(np.rint(np.cumsum([0, *shares.values()]) * n)).astype(int)
        drawn = {name: posteriors[name].draw(size) for name, size in zip(shares, sizes) if size}
        return [partial(_truncated, cells, CANDIDATES[name], own) for name, own in drawn.items()]

    if law != "auto":
        if not shares:
            raise ValueError(
                f'No {law} distribution comes near these values. Leave law= at "auto".'
            )
        free, (knots, members) = 0.0, _tabulate(cells, groups(MEMBERS), np.empty(0))
        deviance, freedom = _goodness_of_fit(cells, groups(_TESTED))
        if chdtrc(freedom, deviance) < _SIGNIFICANCE:
            fault = f'The values do not follow a {law} distribution. Leave law= at "auto".'
    else:
        if shares:  # Akaike's weight of the saturated multinomial model, against the families
            deviance, freedom = _goodness_of_fit(cells, groups(_TESTED))
            free = max(float(expit(deviance / 2 - freedom)), _LEAST_FREE_FORM)
        form = FreeForm.of(cells, size := round(free * MEMBERS), rng)
        knots, members = _tabulate(cells, [*groups(MEMBERS - size), form], form.edges)
    shares = {name: share * (1 - free) for name, share in shares.items()} | {FREE_FORM: free}
    families = {k: round(v, 3) for k, v in sorted(shares.items(), key=lambda pair: -pair[1])}
    means = masses(members) @ (knots[1:] + knots[:-1])
    members = members[np.argsort(means, kind="stable")]
    scores = _mixture(members)
    if free == _LEAST_FREE_FORM:  # a family fits, so the free form's steps are sampling noise
        scores = _smoothed(knots, scores, cells.n**-0.5)
    families, bounds = {k: v for k, v in families.items() if v}, (cells.low, cells.high)
    return Measured(knots, scores, *bounds, False, values, options, families, members, fault)


def _fit_families(cells: Cells, law: str) -> tuple[dict[str, ParameterPosterior], dict[str, float]]:
    """For each family that may hold, the posterior of its parameters, and its probability."""
    priors = {law: 1.0}
    if law == "auto":
        priors = {k: f.weight for k, f in CANDIDATES.items() if f.weight and f.allows(cells)}
    elif not CANDIDATES[law].allows(cells):
        raise ValueError(
            f"A {law} distribution needs values above 0, unlike these. State where it begins with "
            'low=, or leave law= at "auto".'
        )

    def likelihood(name: str, parameters: Array) -> Array:
        return cells.log_likelihood(CANDIDATES[name].scores(cells, parameters, cells.edges))

    pilots = {k: adapt_proposal(partial(likelihood, k), CANDIDATES[k].prior) for k in priors}
    least = max(pilot.evidence for pilot in pilots.values()) - np.log(10 * MEMBERS)
    size = 1024 if len(pilots) > 1 else 8192
    found = {k: pilot.next_round(size) for k, pilot in pilots.items() if pilot.evidence > least}
    logs = [np.log(priors[name]) + each.evidence for name, each in found.items()]
    shares = dict(zip(found, softmax(logs).tolist())) if found else {}
    return found, shares


def _goodness_of_fit(cells: Cells, groups: list[Members]) -> tuple[float, int]:
    """The deviance of the members' mixture from the counts in bins, and its degrees of freedom."""
    bins = int(min(1.3 * np.sqrt(cells.n), 30))
    kept = cells.at_ranks(np.sin(np.pi / 2 * np.arange(1, bins) / bins) ** 2)  # finer in the tails
    kept = np.unique(np.r_[kept, kept[cells.counts[kept] > 1] - 1].clip(0, len(cells.counts) - 2))
    counts = np.diff(np.r_[0, np.cumsum(cells.counts)[kept], cells.n])
    edges = (cells.ends[kept] + cells.starts[kept + 1]) / 2
    scores = _mixture(np.vstack([group(edges) for group in groups]))
    shares = np.maximum(masses(np.r_[-np.inf, scores, np.inf]), 1e-300)
    return cells.deviance(edges, counts, shares), len(edges)


def _truncated(cells: Cells, family: ParametricFamily, parameters: Array, x: Array) -> Array:
    """A family's scores, truncated to the bounds."""
    return scores_between(masses(family.scores(cells, parameters, np.r_[cells.low, x, cells.high])))


def _mixture(members: Array) -> Array:
    """Winsorised, or the few most extreme members would decide the far tails and the moments."""
    members = members.clip(*np.quantile(members, [_WINSORISED, 1 - _WINSORISED], axis=0))
    tails, upper = ndtr(-abs(members)), members > 0
    sides = (np.where(upper == side, tails, 1 - tails).mean(0) for side in (False, True))
    return np.asarray(np.maximum.accumulate(score(*sides)))


def _smoothed(knots: Array, scores: Array, width: float) -> Array:
    """The kernel quantile estimator (Sheather and Marron 1990), over normal scores."""
    z, step = np.linspace(-10, 10, 2001, retstep=True)
    x = gaussian_filter1d(np.interp(z, scores, knots), width / step, mode="nearest")
    return np.asarray(np.interp(knots, np.maximum.accumulate(x), z))


def _tabulate(cells: Cells, groups: list[Members], fixed: Array) -> tuple[Array, Array]:
    """Knots at even steps of the mixture's scores, and the members' scores there."""
    out = cells.spread * np.r_[2.0 ** np.arange(-4, 5), 8.0 ** np.arange(2, 12)]
    near = np.r_[2.0 ** -np.arange(1, 4), 16.0 ** -np.arange(1, 13)]
    first, last = cells.starts[0], cells.ends[-1]
    trial = [first - out, cells.summary[0][1:-1:2], [last], last + out, fixed]
    for bound, inner in (origin(cells), cells.ends[0]), (cells.high, cells.starts[-1]):
        trial += [bound + (inner - bound) * near] if np.isfinite(bound) else []

    def table(x: Array) -> tuple[Array, Array]:
        x = np.unique(x[(cells.low < x) & (x < cells.high)])
        return x, np.maximum.accumulate(np.vstack([group(x) for group in groups]), axis=1)

    coarse, members = table(np.concatenate(trial))
    levels = _mixture(members)
    reached = coarse[max(np.searchsorted(levels, -9) - 1, 0) : np.searchsorted(levels, 9) + 1]
    knots = np.unique(np.r_[np.interp(_LEVELS, levels, coarse), reached, fixed])
    return table(knots[np.r_[True, np.diff(knots) > 1e-12 * abs(knots[1:])]])
