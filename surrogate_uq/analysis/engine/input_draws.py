"""Draws of the inputs' own distribution, as weights on rows that were run already."""

import math
from collections.abc import Collection
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ...core.arrays import Array
from ...core.diagnostics import Diagnostic
from ...inputs.copula import Blocks
from ...inputs.joint import Inputs
from ...inputs.joint.density import log_ratios
from ...sampling.stream import REPLICATES
from ...sampling.weighted import Weighted, rank_strata
from .interval import proportional, standard_error
from .statistics import ExpectedShortfall, Probability, Quantile, Statistic

# Density ratios average 1. With a median below this, their noise visibly widens the intervals.
_LEAST_RATIO = 0.03
_STRATA = 4096
_SIGNIFICANT = 4  # standard deviations above the mean error of reweighting
_TAIL_ROWS = 10  # of a sample, from which the scale of an output's tail is estimated
_TAIL_INDEX = 0.2  # so few rows cannot tell an exponential tail from one as heavy as a lognormal's


@dataclass(frozen=True, eq=False)
class InputDraws:
    """`n` distributions that the measurements allow. The inputs outside `names` stay as they are.

    A measured distribution is about the mixture of its draws, so rows of it cover each draw, tails
    included. A draw's figure then needs only density ratios, and no further run of the model.

    The measured distributions that `inputs` share with `paired` take its draws, and the rest are
    independent of it.
    """

    inputs: Inputs
    n: int
    seed: int
    names: Collection[str]
    paired: "InputDraws | None" = None

    @cached_property
    def draws(self) -> list[Inputs]:
        names = None if self.names == self.inputs.measured else self.names
        rng = np.random.default_rng([self.seed, 1, 2 if self.paired else 1])
        draws = self.inputs.plausible(self.n, rng, names)
        if self.paired:
            for own, theirs in zip(draws, self.paired.draws):
                _share(own, theirs, self.inputs, self.paired.inputs)
        return draws

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "draws"}

    def diagnostics(self, X: Array, weights: Array, ratios: Array) -> list[Diagnostic]:
        """Where so many distributions vary at once that each draw's weight falls on a few rows."""
        names = [name for name in self.names if not self.inputs[name].source]
        if names != self.names:  # a sample's ratios are uneven by design
            ratios = replace(self, names=names).ratios(X)
        typical = np.median(Weighted.of(ratios, weights).quantile(0.5))
        return [Diagnostic("few_measurements", count=len(names))] * bool(typical < _LEAST_RATIO)

    def ratios(self, X: Array, weights: Array | None = None) -> Array:
        """`(n, rows)`: each draw's density over the inputs' own. It is never quite 0.

        `weights` are the probabilities that the rows stand for; by default equal, with a sum of 1.
        """
        found = log_ratios(self.inputs, self.draws, X[:, : len(self.inputs)])
        weights = np.full(len(X), 1 / len(X)) if weights is None else weights
        for sample, columns, places in self.inputs.samples(self.names):
            found += np.log(sample.ratios(columns, X[:, places], weights, self.n) + 1e-300)
        return np.asarray(np.exp(np.where(found < np.inf, found, 0.0).clip(-200, 200)))

    def unseen(self, X: Array, weights: Array) -> Array:
        """`(n,)`: what rows beyond the inputs' samples add to the probability of an event.

        The event holds at the rows `X`, whose `weights` sum to its probability.
        """
        samples = self.inputs.samples(self.names)
        added = (each.unseen(own, X[:, places], weights, self.n) for each, own, places in samples)
        return sum(added, np.zeros(self.n))

    def unseen_deviations(self, statistic: Statistic, y: Array, X: Array, weights: Array) -> Array:
        """`(n,)`: how far `unseen` moves a statistic of `y`, the output or a `where=`'s marks."""
        if not (samples := self.inputs.samples(self.names)) or not (valid := np.isfinite(y)).any():
            return np.zeros(self.n)
        y, X, weights = y[valid], X[valid], weights[valid]

        def added(event: Array) -> Array:
            return np.asarray(self.unseen(X[event], weights[event]) / weights.sum())

        if isinstance(statistic, Probability):
            holds = statistic.holds(y)
            return added(holds) if weights @ holds < weights.sum() / 2 else -added(~holds)
        if not isinstance(statistic, Quantile | ExpectedShortfall):
            return np.zeros(self.n)
        # In a generalised Pareto tail of scale b and index c, more probability u beyond the
        # quantile of tail probability t moves it by b ((1 + u / t)^c - 1) / c. From k rows, b is
        # known to a factor of k / Gamma(k).
        size = min(each.size for each, *_ in samples)
        sign, tail = (1, 1 - statistic.p) if statistic.p >= 0.5 else (-1, statistic.p)
        y, outer = sign * y, min(_TAIL_ROWS / size / weights.sum(), 0.5)
        levels = 1 - np.array([tail, max(tail, outer)])
        quantile, threshold = np.quantile(y, levels, weights=weights, method="inverted_cdf")
        excess = np.average(y[y >= threshold] - threshold, weights=weights[y >= threshold])
        excess *= _TAIL_ROWS / np.random.default_rng(0).gamma(_TAIL_ROWS, size=self.n)
        growth = (1 + added(y >= quantile) / tail) ** _TAIL_INDEX - 1
        return np.asarray(sign * excess * growth / _TAIL_INDEX)


@dataclass(frozen=True, eq=False)
class Reweighting:
    """Rows `X` with these `weights`, weighted anew by each of the `draws` of the inputs.

    `mass` is the probability that they stand for together: below 1 if an event is given.
    """

    draws: InputDraws
    X: Array
    weights: Array
    mass: float

    @cached_property
    def _weights(self) -> Array:
        """`(rows, 1 + n)`: the inputs' own, then each draw's."""
        own = self.mass * self.weights / self.weights.sum()
        return np.vstack([own, own * self.draws.ratios(self.X, own)]).T.copy()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_weights"}

    def deviations(self, statistic: Statistic, samples: Array, value: Array) -> Array:
        """`(n, figures)`: the statistic of each of the `samples` under each draw, less `value`."""
        first, drawn = np.split(self._figures(statistic, samples), [1])
        event = isinstance(statistic, Probability)
        found = proportional(drawn - first, value, first) if event else drawn - first
        unseen = [
            self.draws.unseen_deviations(statistic, y, self.X, self._weights[:, 0]) for y in samples
        ]
        return np.asarray(found + np.transpose(unseen))

    def _figures(self, statistic: Statistic, samples: Array, rows: slice = slice(None)) -> Array:
        """`(1 + n, figures)`: the statistic of these rows under each column of the weights."""
        weights, figures = self._weights[rows], []
        for y in samples[:, rows]:
            if isinstance(statistic, Probability):
                figures.append((statistic.holds(y) @ weights) / (np.isfinite(y) @ weights))
                continue
            # Each stratum of ranks stands at its middle, with its rows' weight.
            strata = rank_strata(len(y), _STRATA * len(y) // len(self.X))
            edges, order = np.r_[strata, len(y)], np.argsort(y)
            pooled = (csr_array((np.ones(len(y)), order, edges)) @ weights).T
            middles = np.broadcast_to(y[order[(edges[:-1] + edges[1:]) // 2]], pooled.shape)
            figures.append(statistic.value(Weighted.of(middles, pooled)))
        return np.transpose(figures)

    def _detection_limit(self, statistic: Statistic, samples: Array) -> Array:
        """`(figures,)`: the most error that `deviations` would show if no input had any effect.

        Each of k independent blocks of the rows departs from their mean by sampling error alone,
        which is sqrt(k - 1) times that of all rows.
        """
        k = min(REPLICATES, math.isqrt(len(self.X)) + 1)
        edges = np.linspace(0, len(self.X), k + 1).astype(int)
        with np.errstate(invalid="ignore"):
            own = np.array([self._figures(statistic, samples, slice(*e)) for e in pairwise(edges)])
        changes = np.nan_to_num(own[:, 1:] - own[:, :1])
        errors = standard_error((changes - changes.mean(0)).swapaxes(0, 1))
        return np.asarray((errors.mean(0) + _SIGNIFICANT * errors.std(0)) / np.sqrt(k - 1))

    @cached_property
    def _alone(self) -> dict[str, "Reweighting"]:
        if len(names := self.draws.names) == 1:
            return dict.fromkeys(names, self)
        return {k: replace(self, draws=replace(self.draws, names=[k], paired=None)) for k in names}

    def errors(self, statistic: Statistic, samples: Array, value: Array) -> dict[str, Array]:
        """The standard error that each measured input gives by itself; 0 if none is detected."""
        found = {}
        for name, own in self._alone.items():
            error = standard_error(own.deviations(statistic, samples, value))
            found[name] = error * (error > own._detection_limit(statistic, samples))
        return found


def _share(draw: Inputs, theirs: Inputs, inputs: Inputs, paired: Inputs) -> None:
    """Give a `draw` of `inputs` each marginal and copula of `theirs` that `paired` shares."""
    draw.laws = [
        theirs[name] if inputs[name] is paired[name] else marginal
        for name, marginal in draw.items()
    ]
    if draw.copula and theirs.copula and inputs.copula and paired.copula:
        pairs = zip(paired.copula.blocks, theirs.copula.blocks)
        common = {id(part): drawn for (_, part), (_, drawn) in pairs}
        pairs = zip(inputs.copula.blocks, draw.copula.blocks)
        blocks = [(at, common.get(id(part), drawn)) for (at, part), (_, drawn) in pairs]
        draw.copula = Blocks(len(draw), blocks)


def tamed(inputs: Inputs) -> Inputs:
    """For an analysis that takes measured inputs as known, and would stray into their far tails."""
    known = copy(inputs)
    known.laws = [marginal.tamed for marginal in inputs.laws]
    return known


def left_out_error(inputs: Inputs, what: str) -> list[Diagnostic]:
    """For an analysis that takes the distributions of measured inputs as known."""
    found = Diagnostic("input_error_left_out", names=inputs.measured, subject=what)
    return [found] * bool(inputs.measured)
