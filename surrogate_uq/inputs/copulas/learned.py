"""A copula learned from measurements, by Bayesian model averaging over families and groupings.

It rests on the ranks alone (Genest, Ghoudi and Rivest 1995). Each candidate is weighed by Schwarz's
criterion, tempered, and gives draws of its parameters from their large-sample posterior.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import stats
from scipy.optimize import minimize_scalar
from scipy.special import chdtrc, logsumexp, ndtr, ndtri, softmax, xlogy

from ...core.arrays import Array
from ...sampling.cube import EDGE
from ..copula import Blocks, Copula, ProductCopula, as_correlation
from .archimedean import Archimedean, Clayton, Frank, Gumbel
from .elliptical import GaussianCopula, StudentCopula, student_values
from .stated import linked_groups

_FREEDOMS = (2.0, 3.0, 4.0, 5.5, 8.0, 12.0, 20.0)
_POOLINGS = 12
# The pseudo-likelihood takes the marginals as exact, and so overstates the information about
# twofold: it is raised to this power. benchmarks/dependence.py shows the coverage.
_TEMPERING = 0.5
_SIGNIFICANCE = 1e-3


@dataclass(frozen=True)
class FittedFamily:
    """A family at its best parameters, the logarithm of its weight, and a way to draw others."""

    copula: Copula
    evidence: float
    draw: Callable[[np.random.Generator], Copula]


@dataclass(frozen=True)
class ColumnGroup:
    """Columns that one copula joins, and the candidates for it."""

    columns: Array
    candidates: list[FittedFamily]

    @property
    def evidence(self) -> float:
        return float(logsumexp([each.evidence for each in self.candidates]))

    @property
    def shares(self) -> Array:
        return softmax([each.evidence for each in self.candidates])

    def best(self) -> Copula:
        """The likeliest member of the likeliest family."""
        names = np.array([each.copula.name for each in self.candidates])
        totals = (names[:, None] == names) @ self.shares
        return self.candidates[np.lexsort((self.shares, totals))[-1]].copula

    def draw(self, rng: np.random.Generator) -> Copula:
        return self.candidates[rng.choice(len(self.candidates), p=self.shares)].draw(rng)


class LearnedCopula(ProductCopula):
    """The likeliest copula of the measurements `values` `(n, d)`, and the other candidates.

    Every pair counts as dependent, since no sample can rule that out.
    """

    name = "learned"

    def __init__(self, values: Array, best: Copula | None = None) -> None:
        n, d = values.shape
        self.values, self.measurements, self.pairs = values, n, ~np.eye(d, dtype=bool)
        self._scores = ndtri(stats.rankdata(values, axis=0) / (n + 1))
        if best is None:
            groups = self._groupings[0][self._groupings[1].argmax()]
            best = Blocks(d, [(group.columns, group.best()) for group in groups])
        self.best, self.blocks = best, [(np.arange(d), best)]

    @cached_property
    def _groupings(self) -> tuple[list[list[ColumnGroup]], Array]:
        """All inputs in one group, or split where no correlation shows; and their probabilities."""
        n, d = self.values.shape
        significant = abs(np.corrcoef(self._scores.T)) * np.sqrt(n - 1) > -ndtri(0.05 / d / (d - 1))
        options = [[np.arange(d)], linked_groups(significant)]
        options = options[: 1 if [len(each) for each in options[1]] == [d] else 2]
        found = [
            [ColumnGroup(own, _candidates(self._scores[:, own])) for own in way] for way in options
        ]
        return found, softmax([sum(group.evidence for group in way) for way in found])

    def plausible(self, n: int, rng: np.random.Generator) -> list[Copula]:
        ways, shares = self._groupings
        return [
            Blocks(len(self.pairs), [(group.columns, group.draw(rng)) for group in ways[k]])
            for k in rng.choice(len(ways), n, p=shares)
        ]

    @cached_property
    def misfit(self) -> tuple[int, int] | None:
        """Two columns whose dependence it misses, by a χ² test against its own draws."""
        n, d = self.values.shape
        bins = int(np.clip(np.sqrt(n / 6), 2, 6))
        unit = stats.qmc.Sobol(d, rng=0).random_base2(max(12, n.bit_length() + 1))
        drawn = ndtr(self.to_marginal(ndtri(unit.clip(EDGE, 1 - EDGE))))
        seen, expected = np.empty((n, d), int), np.empty(drawn.shape, int)
        for j, values in enumerate(self.values.T):  # tied values share a bin
            edges = np.unique(np.quantile(values, np.arange(1, bins) / bins, method="lower"))
            seen[:, j] = edges.searchsorted(values)
            expected[:, j] = (values[:, None] <= edges).mean(0).searchsorted(drawn[:, j])
        found = {}
        for i, j in combinations(range(d), 2):
            counts, shares = (
                np.bincount(cells[:, i] * bins + cells[:, j], minlength=bins**2)
                for cells in (seen, expected)
            )
            # Freeman and Tukey's form, which stays valid for nearly empty cells.
            gaps = np.sqrt(counts + 0.25) - np.sqrt(n * shares / len(drawn) + 0.25)
            found[i, j] = chdtrc((bins - 1) ** 2, 4 * (gaps**2).sum())
        worst = min(found, key=found.__getitem__)
        return worst if found[worst] * len(found) < _SIGNIFICANCE else None

    def take(self, columns: Array) -> Copula:
        return LearnedCopula(self.values[:, columns], self.best.take(columns))

    def __repr__(self) -> str:
        return f"{self.best!r}, the likeliest for {self.measurements:,} measurements"


def _candidates(scores: Array) -> list[FittedFamily]:
    """The prior is a quarter Gaussian, a quarter Student, and half Archimedean."""
    signs = np.where(np.linalg.eigh(np.corrcoef(scores.T))[1][:, -1] < 0, -1.0, 1.0)
    signs *= signs[0]
    return [
        _elliptical(scores, signs, None, 1 / 4),
        *(_elliptical(scores, signs, each, 1 / 4 / len(_FREEDOMS)) for each in _FREEDOMS),
        *(_archimedean(scores, k, s * signs, 1 / 10) for k in (Clayton, Gumbel) for s in (1, -1)),
        _archimedean(scores, Frank, signs, 1 / 10),
    ]


def _evidence(copula: Copula, scores: Array) -> float:
    """Schwarz's criterion, for one parameter."""
    return float(copula.log_density(scores).sum() - np.log(len(scores)) / 2)


def _elliptical(scores: Array, signs: Array, freedom: float | None, prior: float) -> FittedFamily:
    """The pairs' correlations scatter about a common one, by an amount that is averaged over.

    In the normal hierarchical model (Gelman and others 2013, section 5.4) each is then pooled with
    the common one by a share from 1/n, as in Schwarz's criterion, to 1. Were they all free, a
    family with one parameter would win for many columns, whatever their tails.
    """
    n, d = scores.shape

    def exchangeable(linear: Array) -> Array:
        level = (signs @ linear @ signs - d) / (d * (d - 1))
        return np.where(np.eye(d), 1.0, level * np.outer(signs, signs))

    def unit(scatter: Array) -> Array:
        # Ranks cannot tell a correlation from 1 more finely than 1/n².
        linear = as_correlation(scatter)
        return np.where(np.eye(d), 1.0, (linear + linear.T) / 2 * (1 - 1 / n**2))

    def member(scatter: Array) -> Copula:
        linear = unit(scatter)
        return GaussianCopula(linear) if freedom is None else StudentCopula(linear, freedom)

    linear, efficiency = unit(scores.T @ scores), 1.0
    if freedom is not None:
        x, efficiency = student_values(scores, freedom), (freedom + d) / (freedom + d + 2)
        for _ in range(20):  # expectation maximisation
            linear = unit(x.T / (freedom + (x * np.linalg.solve(linear, x.T).T).sum(1)) @ x)
    rows, contrasts = max(efficiency * n - 1, d + 1), d * (d - 1) // 2 - 1
    pools = 1 / np.geomspace(1, n, _POOLINGS) if contrasts else np.zeros(1)
    own, common = (_evidence(member(each), scores) for each in (linear, exchangeable(linear)))
    logs = pools * common + (1 - pools) * own + xlogy(contrasts / 2, pools) - np.log(len(pools))
    shares = softmax(logs)

    def draw(rng: np.random.Generator) -> Copula:
        pool, drawn = rng.choice(pools, p=shares), stats.invwishart.rvs(rows, linear, 1, rng)
        if not pool:
            return member(drawn)
        centre = pool * exchangeable(unit(drawn)) + (1 - pool) * linear
        return member(stats.invwishart.rvs(rows / max(1 - pool, 1e-6), centre, 1, rng))

    pool = pools @ shares
    best = member(pool * exchangeable(linear) + (1 - pool) * linear)
    return FittedFamily(best, _TEMPERING * logsumexp(logs) + np.log(prior), draw)


def _archimedean(
    scores: Array, kind: type[Archimedean], signs: Array, prior: float
) -> FittedFamily:
    """The parameter is s = log(1 + θ - θ₀), in which the likelihood is nearly normal."""
    least, most, step = 1e-4, np.log(kind.strongest), 0.02

    def member(s: float) -> Archimedean:
        return kind(kind.weakest + float(np.expm1(np.clip(s, least, most))), signs)

    def loss(s: float) -> float:
        return -float(member(s).log_density(scores).sum())

    s = minimize_scalar(loss, bounds=(least, most), options={"xatol": 1e-3}).x
    # The likelihood's curvature takes the ranks as exact, and gives half the true variance. This is
    # that of Spearman's ρ (Bonett and Wright 2000), as an intraclass correlation of all the pairs.
    (n, d), start = scores.shape, min(s, most - step)
    rank, after = (abs(member(each).ranks[0, 1]) for each in (start, start + step))
    variance = (1 + rank**2 / 2) / (n - 3) * 2 / d / (d - 1)
    variance *= ((1 - rank) * (1 + (d - 1) * rank)) ** 2
    std = np.sqrt(variance) * step / (after - rank)
    evidence = _TEMPERING * _evidence(member(s), scores) + np.log(prior)
    return FittedFamily(member(s), evidence, lambda rng: member(rng.normal(s, std)))
