"""The draws on a few weighted rows, and how far they shift a statistic."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr

from ....core.alarms import TrustWarning
from ....core.arrays import Array
from ....core.estimate import Z95
from ....sampling.weighted import Weighted, rank_strata
from ....surrogates.reduction import Decoder
from ..input_draws import InputDraws
from ..statistics import Probability, Statistic
from .interval import standard_error

CHUNK_VALUES = 2**21  # that are held at once
# Density ratios average 1. With a median below this, their noise visibly widens the intervals.
_LEAST_RATIO = 0.03


@dataclass(frozen=True)
class Probe:
    """The model's `components` on weighted rows, and the draws' `errors` `(n, rows, components)`.

    `errors` is None for an exact model and where the error is `unknown`. Each draw, and the model
    beside it, has its weights multiplied by its row of `resampling`. `laws` are the draws of
    measured inputs, which weigh the rows `X` anew. So few rows leave noise in a figure under such
    weights, and `weighed` may give more for it: their inputs, components and weights.
    """

    decoder: Decoder
    components: Array
    weights: Array
    errors: Array | None
    resampling: Array
    unknown: bool
    laws: InputDraws | None = None
    X: Array | None = None
    weighed: tuple[Array, ...] | None = None
    _latest: dict[range, tuple[Weighted, Weighted]] = field(default_factory=dict, repr=False)

    def model(self, columns: slice) -> Weighted:
        """A sample for each output."""
        return Weighted.of(self.decoder(self.components, columns).T, self.weights)

    def shifts(self, statistic: Statistic, columns: range, whole: Any = None) -> Array | None:
        """Each draw's statistic less the model's: `(n, columns)`, or `(n, 1)` for `where=`.

        Given the model's probability on the `whole` sample, they are `proportional` to it.
        """
        if self.errors is None:
            return np.full((1, 1), np.nan) if self.unknown else None
        if isinstance(statistic, Probability) and statistic.where is not None:
            pairs: Any = [self._marks(statistic, columns)]
        else:
            step = max(CHUNK_VALUES // self.errors[..., 0].size, 1)
            pairs = (self._samples(columns[k : k + step]) for k in range(0, len(columns), step))
        figures = (map(statistic.sensitive_value, pair) for pair in pairs)
        n, copies = len(self.errors), len(self.resampling)
        shaped = [(own.reshape(copies, -1), drawn.reshape(n, -1)) for own, drawn in figures]
        own, drawn = map(np.hstack, zip(*shaped))
        return _less(own, drawn, whole)

    @cached_property
    def ratios(self) -> Array:
        """`(n, rows)`: the density of each draw of the inputs, over the inputs' own."""
        assert self.laws is not None and self.X is not None
        return self.laws.ratios(self.X, self.weights / self.weights.sum())

    @cached_property
    def _reweighted(self) -> tuple[Array, Array]:
        """Components, and their weights `(rows, 1 + n)`: the inputs' own, then each draw's."""
        assert self.laws is not None
        X, components, weights = self.weighed or (None, self.components, self.weights)
        ratios = self.ratios if X is None else self.laws.ratios(X, weights / weights.sum())
        return components, np.vstack([weights, weights * ratios]).T.copy()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_reweighted"}

    def input_shifts(self, statistic: Statistic, columns: range, whole: Any = None) -> Array | None:
        """The model's statistic under each draw of the inputs, less that under the inputs.

        Shaped as `shifts`; None where no input is measured. The weighted rows must stand for the
        inputs' own distribution.
        """
        if self.laws is None:
            return None
        (components, weights), figures = self._reweighted, []
        samples = self.decoder(components, slice(columns.start, columns.stop))
        if isinstance(statistic, Probability) and statistic.where is not None:
            samples = statistic.marks(samples)[:, None]
        starts = rank_strata(len(samples), len(self.weights))
        edges = np.r_[starts, len(samples)]
        for y in samples.T:  # each stratum of ranks stands at its middle, with its rows' weight
            order = np.argsort(y)
            pooled = (csr_array((np.ones(len(y)), order, edges)) @ weights).T
            middles = y[order[(starts + edges[1:]) // 2]]
            sample = Weighted.of(np.broadcast_to(middles, pooled.shape), pooled)
            figures.append(statistic.sensitive_value(sample))
        own, drawn = np.split(np.transpose(figures), [1])
        X = self.weighed[0] if self.weighed else self.X
        assert X is not None
        unseen = [self.laws.unseen_shifts(statistic, y, X, weights[:, 0]) for y in samples.T]
        return np.asarray(_less(own, drawn, whole) + np.transpose(unseen))

    def beyond(self, columns: slice) -> Array:
        """For each output, how much more probability a draw may have past the outermost rows."""
        assert self.laws is not None
        outermost = np.argsort(self.model(columns).values, axis=1)[:, [0, -1]]
        return np.asarray(np.quantile(self.ratios[:, outermost], ndtr(Z95), axis=0).max(1) - 1)

    def alarms(self) -> list[TrustWarning]:
        """Where so many laws vary at once that each draw's weight falls on a few rows."""
        if self.laws is None or self.X is None:
            return []
        names = [name for name in self.laws.names if not self.laws.inputs[name].source]
        fitted = replace(self.laws, names=names)  # a sample's ratios are uneven by design
        ratios = self.ratios if names == self.laws.names else fitted.ratios(self.X)
        typical = np.median(Weighted.of(ratios, self.weights).quantile(0.5))
        text = (
            f"{len(names)} inputs rest on so few measurements that their joint error is "
            "only roughly known. State the laws of those that matter little; sobol_indices finds "
            "them."
        )
        return [TrustWarning(text)] if typical < _LEAST_RATIO else []

    @cached_property
    def by_input(self) -> dict[str, "Probe"]:
        """For each measured input, a probe that draws its law alone."""
        if self.laws is None or len(self.laws.names) == 1:
            return dict.fromkeys(self.laws.names if self.laws else (), self)
        return {name: replace(self, laws=self.laws.only(name)) for name in self.laws.names}

    def input_errors(self, statistic: Statistic, columns: range) -> dict[str, Array]:
        """The standard error that each measured input gives by itself."""
        shifts = {k: probe.input_shifts(statistic, columns) for k, probe in self.by_input.items()}
        return {name: standard_error(each) for name, each in shifts.items() if each is not None}

    def under_input_draws(self) -> "Probe":
        """A probe whose `shifts` are each taken under that draw of the inputs.

        With `input_shifts` they then sum to the exact shift of both draws together.
        """
        if self.laws is None or self.errors is None:
            return self
        return replace(self, resampling=self.resampling * self.ratios, _latest={})

    def outputs(self, columns: range, rows: Array | slice = slice(None)) -> tuple[Array, Array]:
        """Of the model, `(1, rows, columns)`, and of the draws, `(n, rows, columns)`."""
        assert self.errors is not None
        own, chosen = self.components[rows], slice(columns.start, columns.stop)
        return self.decoder(own, chosen)[None], self.decoder(own, chosen, self.errors[:, rows])

    def _samples(self, columns: range) -> tuple[Weighted, Weighted]:
        """Keeps the last chunk's samples, so that several statistics sort them once."""
        if (found := self._latest.get(columns)) is None:
            self._latest.clear()
            found = self._latest[columns] = self._weighted(*self.outputs(columns))
        return found

    def _marks(self, event: Probability, columns: range) -> tuple[Weighted, Weighted]:
        assert self.errors is not None
        n, rows = self.errors.shape[:2]
        blocks = np.array_split(
            np.arange(rows), min(n * rows * len(columns) // CHUNK_VALUES + 1, rows)
        )
        marks = [[event.marks(Y) for Y in self.outputs(columns, block)] for block in blocks]
        return self._weighted(*(np.hstack(each)[..., None] for each in zip(*marks)))

    def _weighted(self, own: Array, drawn: Array) -> tuple[Weighted, Weighted]:
        weights, (_, rows, m) = self.weights * self.resampling, own.shape
        if len(weights) > 1:
            own, weights = own.repeat(len(weights), axis=0), weights.repeat(m, axis=0)
        model, draws = (
            Weighted.of(Y.swapaxes(1, 2).reshape(-1, rows), weights) for Y in (own, drawn)
        )
        return model, draws


def proportional(shifts: Array, value: Any, probed: Any) -> Array:
    """A probability's shifts, scaled so that a draw that never fails on the probe has exactly 0.

    The model's probability is `value` on the whole sample, and `probed` on the probe.
    """
    shares = np.maximum(shifts / np.maximum(probed, 1e-300), -1)  # no draw loses more than all
    return np.where(shifts < 0, shares * value, shifts)


def _less(own: Array, drawn: Array, whole: Any) -> Array:
    return np.asarray(drawn - own if whole is None else proportional(drawn - own, whole, own))
