"""The problem on one fixed sample, which makes it deterministic: sample average approximation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from ...core.arrays import Array
from ...sampling.mixture import Mixture, fit_mixture
from ...sampling.resampling import resample
from ...sampling.search import WIDE
from ...sampling.stream import Stream
from ...sampling.weighted import Weighted
from ..engine.common_rows import CommonRows
from ..engine.response import Response
from ..engine.subsample import RARE
from .criteria import Criterion, smoothed_quantile
from .problem import DesignSpace

_CROSS_ENTROPY_ROWS, _SUBSAMPLE = 1024, 12
_ELITE = 0.1  # the share of its rows to which a cross-entropy step fits the next density
_MOST_STEPS = 12
_BLOCK_VALUES = 2**21
_LEAST_TAIL = 1e-9


@dataclass(frozen=True, eq=False)
class Approximation:
    """Every design gets the same normal `scores`. The first of the `criteria` is the objective.

    A sample that is not `plain` is an importance sample of the tails that decide one design.
    With `confidence`, each excess is that quantile of its values under the surrogate's `draws`.
    These are evaluated on a `subsample`, whose weights are the factors of each criterion's errors.
    """

    response: Response
    space: DesignSpace
    criteria: Sequence[Criterion]
    scores: Array
    weights: Array
    plain: bool = True
    confidence: float | None = None
    draws: int = 64
    subsample: "Approximation | None" = None

    @staticmethod
    def of(
        response: Response, space: DesignSpace, criteria: Sequence[Criterion], n: int
    ) -> "Approximation":
        scores = ndtri(Stream("sobol", response.d, response.rng(10)).take(n))
        return Approximation(response, space, criteria, scores, np.ones(n))

    @cached_property
    def _rows(self) -> CommonRows:
        return CommonRows(self.response, self.scores)

    def rows(self, point: Array) -> Array:
        return self._rows.at(self.space.values(point))

    @np.errstate(all="ignore")  # the search may go where a model is undefined
    def components(self, points: Sequence[Array] | Array) -> Array:
        """`(points × rows, components)`."""
        return self.response.components(np.vstack([self.rows(point) for point in points]))

    def margins(self, criterion: Criterion, components: Array) -> Array:
        """`(designs, rows)`."""
        found = self.response.decoder(components, criterion.columns)
        return criterion.margins(found.reshape(-1, len(self.scores), found.shape[-1]))

    def excesses(self, points: Array, nearby: bool = False) -> tuple[Array, Array]:
        """`Criterion.excess` at each point, as two arrays `(points, criteria)`.

        Points that are `nearby` differ so little from the first that they rank the rows as it does.
        """
        width = max(self.response.d, len(self.response.names))
        blocks = min(len(points) * len(self.scores) * width // _BLOCK_VALUES + 1, len(points))
        if nearby and self.response.fits:
            found = self._block(points, self._nearby_components(points))
        else:
            parts = np.array_split(points, blocks)
            found = np.concatenate([self._block(own, self.components(own)) for own in parts], -1)
        excess = found[:, 0].T
        if self.confidence is not None and self.subsample:
            moved = self.deviations(points).reshape(self.draws, -1).T
            drawn = Weighted.of(moved, np.ones(self.draws))
            margin = smoothed_quantile(drawn, self.confidence, True)[0]
            excess = excess + margin.reshape(excess.shape)
        return excess, found[:, 1].T

    def _by_response(self) -> list[tuple[Response, list[int]]]:
        """The statistical criteria, grouped by what the model has to compute for them."""
        groups: dict[int | None, tuple[Response, list[int]]] = {}
        for k, each in enumerate(self.criteria):
            if each.statistical:
                own = self.response.only(each.columns)
                groups.setdefault(own.model.only, (own, []))[1].append(k)
        return list(groups.values())

    @np.errstate(all="ignore")
    def _nearby_components(self, points: Array) -> Array:
        """`components`; but a row that decides no criterion keeps those of the first point."""
        first, X = self.components(points[:1]), np.array([self.rows(x) for x in points[1:]])
        found = first[None].repeat(len(points), axis=0)
        for own, group in self._by_response():
            rows = np.zeros(len(first), dtype=bool)
            for each in (self.criteria[k] for k in group):
                rows |= each.deciding(self.margins(each, first)[0], self.weights, self.plain)
            read = slice(None) if own.model.only is None else own.model.only
            moved = own.components(X[:, rows].reshape(-1, X.shape[2]))
            found[1:, rows, read] = moved.reshape(len(X), -1, first.shape[1])[..., read]
        return found.reshape(-1, first.shape[1])

    def _block(self, points: Array, components: Array) -> Array:
        found = []
        for each in self.criteria:
            if each.statistical:
                found.append(each.excess(self.margins(each, components), self.weights, self.plain))
            else:
                values = np.array([self.space.value_of(each.quantity, point) for point in points])
                found.append((each.beyond(values), 0 * values))
        return np.array(found)

    def derivatives(self, point: Array) -> Array:
        """`(criteria, rows)`: of each excess by each row's margin, at this design."""
        components = self.components([point])
        found = np.zeros((len(self.criteria), len(self.scores)))
        for k, each in enumerate(self.criteria):
            if each.statistical:
                found[k] = each.derivatives(
                    self.margins(each, components)[0], self.weights, self.plain
                )
        return found

    def with_subsample(self, point: Array, size: int = _SUBSAMPLE) -> "Approximation":
        """With `size` rows for each statistic, resampled by their derivatives at this design."""
        derivatives, rng = self.derivatives(point), self.response.rng(13)
        factors = np.zeros_like(derivatives)
        for k in np.flatnonzero(derivatives.any(1)):
            total = abs(derivatives[k]).sum()
            rows = resample(abs(derivatives[k]) / total, size, rng.random())
            np.add.at(factors[k], rows, np.sign(derivatives[k, rows]) * total / size)
        kept = factors.any(0)
        few = replace(self, scores=self.scores[kept], weights=factors[:, kept], subsample=None)
        return replace(self, subsample=few if kept.any() else None)

    @np.errstate(all="ignore")
    def errors(self, points: Array) -> Array:
        """`(draws, points, criteria, rows)`: how far the surrogate's draws move the margins."""
        all_rows = np.array([self.rows(point) for point in points])
        found = np.zeros((self.draws, len(points), len(self.criteria), len(self.scores)))
        for own, group in self._by_response():
            if not (rows := self.weights[group].any(0)).any():
                continue
            components = own.components(X := np.concatenate(all_rows[:, rows]))
            errors = own.errors(self.draws)(X, components)
            for k in group:
                each, decoder = self.criteria[k], own.decoder
                model, drawn = (decoder(components, each.columns, e) for e in (None, errors))
                moved = each.margins(drawn) - each.margins(model)
                found[:, :, k, rows] = moved.reshape(self.draws, len(points), -1)
        return np.where(np.isfinite(found), found, 0.0)

    def deviations(self, points: Array) -> Array:
        """`(draws, points, criteria)`: how far each draw moves each excess, to first order."""
        if self.subsample is None:
            return np.zeros((self.draws, len(points), len(self.criteria)))
        return np.asarray((self.subsample.errors(points) * self.subsample.weights).sum(-1))

    def of_one_draw(self, rng: np.random.Generator) -> "Approximation":
        """The problem as it is if a new draw of the surrogate is the simulator."""
        few = self.subsample and replace(
            self.subsample, response=self.response.reseeded(rng), draws=1
        )
        return replace(self, subsample=few, draws=1, confidence=0.5)

    def adapted(self, point: Array, rows: int) -> "Approximation":
        """With a sample that reaches the tail of each criterion at this design."""
        criteria, rng = list(self.criteria), self.response.rng(11)
        if criteria[0].event:
            chance = np.nan_to_num(
                ndtr(replace(self, confidence=None).excesses(point[None])[0][0, 0]), nan=0.5
            )
            criteria[0] = replace(criteria[0], tail=float(np.clip(chance, _LEAST_TAIL, 0.99)))
        tails = [self._tail(each, point, rng) for each in criteria if each.tail < RARE]
        standard = Mixture.wide(self.response.d)
        mixture = Mixture.join((0.3 * max(len(tails), 1), standard), *((0.7, t) for t in tails))
        n = rows if all(each.event or not each.statistical for each in criteria) else 2 * rows
        scores, weights = mixture.draw(min(n * max(len(tails) // 2, 1), 4 * rows), rng)
        own = replace(self, criteria=criteria, scores=scores, weights=weights, plain=False)
        return own.with_subsample(point) if self.response.fits else own

    def _tail(self, criterion: Criterion, point: Array, rng: np.random.Generator) -> Mixture | None:
        """The cross-entropy method (Rubinstein 1999), down to the criterion's own quantile."""
        response = self.response.only(criterion.columns)
        # A stepwise margin does not lead towards the tail, so the first sample has to reach it.
        mixture = Mixture.wide(response.d, WIDE if criterion.stepwise else (1.0,))
        for _ in range(_MOST_STEPS):
            scores, weights = mixture.draw(_CROSS_ENTROPY_ROWS, rng)
            components = replace(self, response=response, scores=scores).components([point])
            margins = criterion.margins(self.response.decoder(components, criterion.columns))
            ranked = np.argsort(margins)
            in_tail = (weights[ranked].cumsum() < criterion.tail).sum()
            elite = ranked[: max(int(_ELITE * len(scores)), in_tail)]
            inside = margins < margins[elite[-1]]  # none, where the margin is flat
            if (fitted := fit_mixture(scores, weights * inside, rng, 6)) is None:
                break
            mixture = fitted
            if weights @ inside < 2 * criterion.tail:
                break
        return mixture
