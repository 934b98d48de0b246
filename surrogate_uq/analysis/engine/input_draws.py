"""Draws of the inputs' own distribution, as weights on rows that were run already."""

from collections.abc import Collection
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...core.alarms import TrustWarning
from ...core.arrays import Array
from ...core.estimate import Estimate
from ...inputs.copula import Blocks
from ...inputs.joint import Inputs
from ...inputs.joint.density import log_ratios
from .statistics import ExpectedShortfall, Probability, Quantile, Statistic

_TAIL_ROWS = 10  # of a sample, from which the scale of an output's tail is estimated
_TAIL_INDEX = 0.2  # so few rows cannot tell an exponential tail from one as heavy as a lognormal's


@dataclass(frozen=True)
class InputDraws:
    """`n` distributions that the measurements allow. The inputs outside `names` stay as they are.

    A measured law is about the mixture of its draws, so rows of it cover each draw, tails
    included. A draw's figure then needs only density ratios, and no further run of the model.

    The measured laws that `inputs` share with `paired` take its draws, and the rest are
    independent of it.
    """

    inputs: Inputs
    n: int
    seed: int
    names: Collection[str]
    paired: "InputDraws | None" = None

    @staticmethod
    def of(
        inputs: Inputs, n: int, seed: int, paired: "InputDraws | None" = None
    ) -> "InputDraws | None":
        """None where no input was learned from measurements."""
        return InputDraws(inputs, n, seed, inputs.measured, paired) if inputs.measured else None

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

    def only(self, name: str) -> "InputDraws":
        """With one input's law varied alone."""
        return replace(self, names=[name], paired=None)

    def ratios(self, X: Array, weights: Array | None = None) -> Array:
        """`(n, rows)`: each draw's density over the inputs' own. It is never quite 0.

        `weights` are the probabilities that the rows stand for; by default equal, with a sum of 1.
        """
        found = log_ratios(self.inputs, self.draws, X)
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

    def unseen_shifts(self, statistic: Statistic, y: Array, X: Array, weights: Array) -> Array:
        """`(n,)`: how far `unseen` moves a statistic of `y`, the output or a `where=`'s marks."""
        if not (samples := self.inputs.samples(self.names)) or not (valid := np.isfinite(y)).any():
            return np.zeros(self.n)
        y, X, weights = y[valid], X[valid], weights[valid] / weights.sum()

        def added(event: Array) -> Array:
            return np.asarray(self.unseen(X[event], weights[event]) / weights.sum())

        if isinstance(statistic, Probability):
            holds = statistic.holds(y) if statistic.where is None else y > 0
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


def _share(draw: Inputs, theirs: Inputs, inputs: Inputs, paired: Inputs) -> None:
    """Give a `draw` of `inputs` each law and copula of `theirs` that `paired` has in common."""
    draw.laws = [
        theirs[name] if inputs[name] is paired[name] else law for name, law in draw.items()
    ]
    if draw.copula and theirs.copula and inputs.copula and paired.copula:
        pairs = zip(paired.copula.blocks, theirs.copula.blocks)
        common = {id(part): drawn for (_, part), (_, drawn) in pairs}
        pairs = zip(inputs.copula.blocks, draw.copula.blocks)
        blocks = [(at, common.get(id(part), drawn)) for (at, part), (_, drawn) in pairs]
        draw.copula = Blocks(len(draw), blocks)


def measurement_notes(
    inputs: Inputs,
    figures: Estimate,
    errors: pd.DataFrame,
    sampling_more: str = "a larger n_samples",
) -> list[str]:
    """Whether runs or measurements would narrow the figures more, and of which input.

    `errors` has a row for each figure, and a column for each measured input.
    """
    own, surrogate, sampling = (
        np.ravel(each)
        for each in (figures.input_error, figures.surrogate_error, figures.sampling_error)
    )
    if not (moved := own > 0).any():
        return inputs.inferred
    surrogate, sampling = (np.nan_to_num(e[moved] / own[moved]) ** 2 for e in (surrogate, sampling))
    share = np.mean(1 / (1 + surrogate + sampling))
    name = ((errors[moved].T / own[moved]) ** 2).sum(axis=1).idxmax()
    taken = inputs[str(name)].measurements
    measuring = f"further measurements of {name!r}" + f" ({taken:,} so far)" * bool(taken)
    if source := inputs[str(name)].source:
        measuring = f"a larger sample of {name!r} (worth {source[0].size:,.0f} independent rows)"
    running = "further runs" if np.mean(surrogate > sampling) > 0.5 else sampling_more
    first, second = (measuring, running) if share > 0.5 else (running, measuring)
    return [
        f"Measured inputs: they cause {share:.0%} of the error, so {first} would help more than "
        f"{second}.",
        *inputs.inferred,
    ]


def law_alarms(inputs: Inputs) -> list[TrustWarning]:
    """What the measurements say against the laws that were fitted to them."""
    pairs = zip(inputs.names, inputs.laws)
    faults = [f"Input {name!r}: {law.fault}" for name, law in pairs if law.fault]
    return [TrustWarning(text) for text in (*faults, *inputs.faults)]


def tamed(inputs: Inputs) -> Inputs:
    """For an analysis that takes measured laws as known, and would stray into their far tails."""
    known = copy(inputs)
    known.laws = [law.tamed for law in inputs.laws]
    return known


def uncarried_alarms(inputs: Inputs, what: str, instead: str) -> list[TrustWarning]:
    """For an analysis that takes measured laws as known."""
    text = (
        f"{inputs.measured} are known only from measurements, and {what} leaves out the error of "
        f"their laws. {instead}"
    )
    return [TrustWarning(text)] if inputs.measured else []
