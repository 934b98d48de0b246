"""The rows at which to run a model, and the sums of its values that estimate shares of variance.

Both schemes start from two independent rows A and B, and let them exchange some inputs. They use
differences of the outputs alone, so an offset costs no digits and an idle input gets exactly 0.

In a scheme each pair gives `rows` rows: those that come from A, led by A itself, then likewise
those from B. All pairs together give `figures` ratios. A scheme may be for `only` some factors; it
then gives the figures at `places`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtr, ndtri

from ...core.arrays import Array
from ...inputs.joint import Inputs
from ...sampling.cube import EDGE
from ...sampling.mixture import Mixture
from .factors import Factors

Product: TypeAlias = Callable[[Array, Array], Array]  # two of (..., n, components), summed over n


@dataclass(frozen=True)
class Pairs:
    """A and B as independent normal `scores` `(2, n, d)`, and a random order of the factors."""

    scores: Array
    turns: Array
    weights: Array | None = None

    @staticmethod
    def dimension(scheme: "Scheme", biasing: Mixture | None) -> int:
        return 2 * len(scheme.inputs) + scheme.ordered + 2 * (biasing is not None)

    @staticmethod
    def of(scheme: "Scheme", biasing: Mixture | None, unit: Array) -> "Pairs":
        """From points of the unit cube.

        With a `biasing` distribution q, one of a pair's rows, chosen at random, is drawn from it.
        Every exchange is its own inverse and keeps the inputs' distribution p, so the pair's
        density is that under p times the mean of q / p over its rows. The weight is therefore small
        whichever row is extreme: the balance heuristic of Veach and Guibas (1995).
        """
        d, extra = len(scheme.inputs), 2 * (biasing is not None)
        chosen, A, B, order = np.hsplit(unit.clip(EDGE, 1 - EDGE), extra + d * np.arange(3))
        turns = order.argsort(1).argsort(1)
        if biasing is None:
            return Pairs(ndtri([A, B]), turns)
        start = np.array([biasing.place(np.hstack([chosen[:, :1], A]))[0], ndtri(B)])
        row = (chosen[:, 1] * (scheme.rows // 2)).astype(int)
        scores = scheme.exchanged(Pairs(start, turns))[:, row, np.arange(len(unit))]
        ratios = 1 / biasing.weights(scheme.exchanged(Pairs(scores, turns)).reshape(-1, d))
        return Pairs(scores, turns, 1 / ratios.reshape(scheme.rows, -1).mean(0))

    def __getitem__(self, which: slice) -> "Pairs":
        weights = None if self.weights is None else self.weights[which]
        return Pairs(self.scores[:, which], self.turns[which], weights)

    def under(self, inputs: Inputs) -> Array:
        """A and B themselves. Only a biased sample needs the slower way, exact far in the tails."""
        scores = np.concatenate(self.scores)
        X = inputs.from_unit(ndtr(scores)) if self.weights is None else inputs.from_normal(scores)
        return X.reshape(self.scores.shape)


def _swapped(both: Array, mask: Array) -> Array:
    """`(2, steps, n, d)`: A and B `(2, n, d)`, with the inputs of each step's mask exchanged."""
    return np.where(mask, both[::-1, None], both[:, None])


@dataclass(frozen=True)
class PickFreeze:
    """Sobol indices: first-order, total, then those of `pairs`. A and B exchange one factor."""

    inputs: Inputs
    factors: Factors
    second_order: bool
    divisible: bool = True  # whether some factors may be sampled more than others
    chosen: Array | None = None
    ordered = 0

    @property
    def active(self) -> Array:
        """Which factors are sampled."""
        return np.ones(len(self.factors), dtype=bool) if self.chosen is None else self.chosen

    def only(self, chosen: Array) -> "PickFreeze":
        return replace(self, chosen=chosen) if self.divisible else self

    @property
    def pairs(self) -> tuple[Array, ...]:
        return np.triu_indices(len(self.factors) if self.second_order else 0, 1)

    @property
    def rows(self) -> int:
        return 2 * int(self.active.sum()) + 2

    @property
    def figures(self) -> int:
        return 2 * len(self.factors) + len(self.pairs[0])

    @property
    def places(self) -> Array:
        active, (i, j) = self.active, self.pairs
        return np.flatnonzero(np.r_[active, active, active[i] & active[j]])

    def by_factor(self, figures: Array) -> Array:
        """The larger of each factor's own two figures."""
        return np.asarray(figures[: 2 * len(self.factors)].reshape(2, -1).max(0))

    @property
    def _masks(self) -> Array:
        members = self.factors.members[self.active]
        return np.vstack([np.zeros_like(members[0]), members])[:, None]

    def exchanged(self, pairs: Pairs) -> Array:
        """The independent scores of all rows, `(2, rows / 2, n, d)`."""
        return _swapped(pairs.scores, self._masks)

    def points(self, pairs: Pairs, inputs: Inputs) -> Array:
        """The rows under these inputs, `(2, rows / 2, n, d)`."""
        return _swapped(pairs.under(inputs), self._masks)

    def sums(self, pairs: Pairs, values: Array, product: Product) -> Array:
        """Numerators and denominators `(2, places, ...)`, from `(rows, ..., n, components)`."""
        # p and q are the effects of one change of a factor, on two independent backgrounds. With a
        # variance of its own for each factor, the ratio stays accurate near 1 as well as near 0.
        (a, ab), (b, ba) = ((half[0], half[1:]) for half in np.split(values, 2))
        p, q, apart = a - ab, ba - b, ab - ba
        variance = (product(a - b, a - b) + product(apart, apart)) / 4
        parts = [product(p, q) / 2, (product(p, p) + product(q, q)) / 4]
        wholes = [variance, variance]
        for i in range(len(p) - 1 if self.second_order else 0):
            # Of the four products in qᵢ pⱼ, one shares i and j, one i, one j, and one nothing.
            parts.append(-(product(q[i], p[i + 1 :]) + product(p[i], q[i + 1 :])) / 2)
            wholes.append((variance[i] + variance[i + 1 :]) / 2)
        return np.array([np.concatenate(parts), np.concatenate(wholes)])

    def of_terms(self, active: Array) -> Array:
        """`(figures, terms)`: each figure's part of orthogonal terms in the `active` inputs."""
        within, (i, j) = self.factors.members @ active.T, self.pairs
        order = within.sum(0)
        return np.vstack([within & (order == 1), within, within[i] & within[j] & (order == 2)])


@dataclass(frozen=True)
class Permutations:
    """Shapley effects. A and B exchange one factor after another, in a random order.

    The factors not yet exchanged follow their conditional distribution, so every row has the
    inputs' distribution.
    """

    inputs: Inputs
    factors: Factors
    divisible = False

    def only(self, chosen: Array) -> "Permutations":
        return self

    @property
    def ordered(self) -> int:
        return len(self.factors)

    @property
    def rows(self) -> int:
        return 2 * len(self.factors)

    @property
    def figures(self) -> int:
        return len(self.factors)

    @property
    def places(self) -> Array:
        return np.arange(self.figures)

    def by_factor(self, figures: Array) -> Array:
        return figures

    def _done(self, pairs: Pairs) -> Array:
        """`(steps, n, d)`: the inputs that have had their turn."""
        steps = np.arange(len(self.factors))[:, None, None]
        return np.asarray(pairs.turns[:, self.factors.owner] < steps)

    def _marginal(self, pairs: Pairs, inputs: Inputs) -> Array:
        assert inputs.copula is not None
        a, b = map(inputs.copula.to_marginal, pairs.scores)
        return inputs.copula.exchange(a, b, pairs.turns[:, self.factors.owner], len(self.factors))

    def exchanged(self, pairs: Pairs) -> Array:
        copula, scores = self.inputs.copula, _swapped(pairs.scores, self._done(pairs))
        assert copula is not None
        # Inputs that depend on each other only within a factor change sides as they are.
        blocks = connected_components(copula.pairs)[1]
        if (linked := np.isin(blocks, blocks[self.factors.dependent_pairs(copula)])).any():
            given = np.concatenate(np.concatenate(self._marginal(pairs, self.inputs)))
            scores[..., linked] = copula.to_independent(given).reshape(scores.shape)[..., linked]
        return scores

    def points(self, pairs: Pairs, inputs: Inputs) -> Array:
        X = _swapped(pairs.under(inputs), done := self._done(pairs))
        if not inputs.independent:
            given = self._marginal(pairs, inputs)
            redrawn = ~done & (given != given[:, :1])
            for j in np.flatnonzero(inputs.dependent):
                rows = redrawn[..., j]
                X[rows, j] = inputs.laws[j].from_normal(given[rows, j])
        return X

    def sums(self, pairs: Pairs, values: Array, product: Product) -> Array:
        from_a, from_b = np.split(values, 2)
        a, b = from_a[:1], from_b[:1]
        # Step by step: half the mean of p q is the variance that the exchanged factors explain.
        p, q = a - np.concatenate([from_a, b]), np.concatenate([from_b, a]) - b
        turns = pairs.turns.T.reshape(len(from_a), *[1] * (values.ndim - 3), -1, 1)
        before, after = (
            product(np.take_along_axis(p, step, 0), np.take_along_axis(q, step, 0))
            for step in (turns, turns + 1)
        )
        return np.array(np.broadcast_arrays(after - before, product(a - b, a - b))) / 2

    def of_terms(self, active: Array) -> Array:
        within = self.factors.members @ active.T
        return np.asarray(within / np.maximum(within.sum(0), 1))


Scheme: TypeAlias = PickFreeze | Permutations
