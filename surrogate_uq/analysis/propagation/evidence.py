"""What a propagation keeps, and how a statistic's estimate is read from it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.estimate import Z95, Estimate
from ...sampling.half_widths import HalfWidths
from ...sampling.stream import REPLICATES
from ...sampling.weighted import Weighted
from ...surrogates.reduction import Decoder
from ..engine.estimator import CHUNK_VALUES, Estimator, Probe, Terms
from ..engine.sampling import Part
from ..engine.statistics import Probability, Statistic


@dataclass(frozen=True)
class Replicated:
    """Samples whose rows fall into independent replicates that begin at `starts`.

    `n` is the number of points behind each sample, and `failed` the share that gave no value.
    """

    sample: Weighted
    starts: Array
    n: Array
    failed: Array

    @staticmethod
    def of(values: Array, weights: Array, starts: Array) -> "Replicated":
        lost = ~np.isfinite(values) @ weights
        return Replicated(
            Weighted.of(values, weights), starts, weights.sum() - lost, lost / weights.sum()
        )

    def measure(self, statistic: Statistic) -> tuple[Array, Array, HalfWidths]:
        """The statistic, its sampling error, and the reach of that error."""
        sample, count = self.sample, len(self.starts)
        value = statistic.value(sample)
        influence = statistic.influence(sample, value)
        if influence is not None:
            parts = np.add.reduceat(influence * sample.weights, self.starts, axis=1)
            error = np.hypot.reduce(parts, axis=1) * np.sqrt(count / (count - 1))
            # Sobol points leave so little error that the rare far sample decides it, and the
            # replicates then seldom show it.
            error = np.hypot(error, abs(influence).max(1) / np.maximum(self.n, 1))
        else:
            error = jackknife_error(self.without_each(statistic))
        return value, *statistic.sampling(sample, value, error, count - 1, np.maximum(self.n, 1))

    def without_each(self, statistic: Statistic) -> Array:
        """`(replicates, samples)`: the statistic with each replicate left out in turn."""
        values, weights = self.sample.values, self.sample.weights
        owner = np.searchsorted(self.starts, np.arange(values.shape[1]), side="right") - 1
        kept = (owner != k for k in range(len(self.starts)))
        return np.array([statistic.value(Weighted.of(values[:, k], weights[:, k])) for k in kept])


def jackknife_error(figures: Array) -> Array:
    """The standard error, from the `figures` that each leave out one replicate."""
    count = len(figures)
    return np.asarray(np.hypot.reduce(figures - figures.mean(0)) * np.sqrt((count - 1) / count))


@dataclass(frozen=True)
class Evidence:
    """The kept sample, and the surrogate's draws on a `probe` of it.

    Attributes
    ----------
    starts, joint_starts
        Where each replicate begins in `part.values` and in `part.joint`.
    outside, failing : array (probe rows,)
        Whether each row lies outside the support, and the chance that the simulator fails there.
    bound : array (m,)
        How far the simulator's own error may move each output.
    unseen : array (m,)
        For an output that was the same in every run, the share of inputs where it may yet differ.
    """

    part: Part
    starts: Array
    joint_starts: Array
    probe: Probe
    outside: Array
    failing: Array
    bound: Array
    unseen: Array
    _latest: dict[tuple[int, int], Replicated] = field(default_factory=dict, repr=False)

    @staticmethod
    def of(
        estimator: Estimator, X: Array, values: Array, rows: Array, weights: Array
    ) -> "Evidence":
        """From equal replicates of rows `X` with these `values`, probed at the weighted `rows`."""
        response, starts = estimator.response, np.arange(REPLICATES) * (len(X) // REPLICATES)
        return Evidence(
            Part(values, values, np.ones(len(X)), X[rows], values[rows], weights, 0, len(X)),
            starts,
            starts,
            estimator.probe(X[rows], weights, values[rows]),
            np.zeros(len(rows), dtype=bool),
            response.failure_chance(X[rows]),
            np.zeros(len(response.names)),
            response.unseen(),
        )

    @property
    def decoder(self) -> Decoder:
        return self.probe.decoder

    def chunks(self, columns: range) -> Iterator[slice]:
        """The columns, so few at a time that their samples stay small."""
        drawn = 0 if self.probe.errors is None else self.probe.errors[..., 0].size
        step = max(CHUNK_VALUES // max(len(self.part.values), drawn), 1)
        for start in range(columns.start, columns.stop, step):
            yield slice(start, min(start + step, columns.stop))

    def sample(self, chunk: slice) -> Replicated:
        """Keeps the last chunk's samples, so that several statistics sort them once."""
        if (found := self._latest.get((chunk.start, chunk.stop))) is None:
            self._latest.clear()
            found = self._latest[chunk.start, chunk.stop] = Replicated.of(
                self.decoder(self.part.values, chunk).T, self.part.weights, self.starts
            )
        return found

    def estimate(self, statistic: Statistic, chunk: slice) -> Estimate:
        """Arrays with one entry per column, or one in all for a probability with `where=`."""
        return self.terms(statistic, chunk).estimate()

    def read(self, statistic: Statistic, chunk: slice) -> Replicated:
        """The samples that a statistic is taken of: the outputs, or the marks of a `where=`."""
        if isinstance(statistic, Probability) and statistic.where is not None:
            marks = self._marks(statistic, chunk, self.part.joint)
            return Replicated.of(marks, np.ones(marks.size), self.joint_starts)
        return self.sample(chunk)

    def terms(self, statistic: Statistic, chunk: slice) -> Terms:
        """The figure, and each of its errors."""
        own = self.read(statistic, chunk)
        bound, unseen, probe = self.bound[chunk], self.unseen[chunk], self.probe
        if isinstance(statistic, Probability) and statistic.where is not None:
            marks = partial(self._marks, statistic, chunk)
            joint = self.part.joint
            probed, unseen = Weighted.of(marks(probe.components), probe.weights), unseen.min()
            room = np.zeros((2, 1))
            if bound.any():  # a row is undetermined if any shift within the bound changes its mark
                moved = np.vstack([marks(joint, move * bound) for move in np.linspace(-1, 1, 9)])
                extremes = Weighted.of(np.array([moved.min(0), moved.max(0)])).mean
                room += abs(extremes[:, None] - own.sample.mean)
            value, error, reach = own.measure(statistic)
        else:
            probed = probe.model(chunk)
            value, error, reach = own.measure(statistic)
            room = np.zeros((2, len(value)))
            if bound.any():
                room += statistic.within(own.sample, value, bound)
        if own.failed.any():
            room += statistic.without(own.sample, value, own.failed)
        if isinstance(statistic, Probability):
            hits = statistic.holds(probed.values)
            room += statistic.without(own.sample, value, unseen)
            room += [probed.average(hits * self.failing), probed.average(~hits * self.failing)]
            if probe.laws is not None:  # with no row on one side, no weight can show its error
                excess = probe.beyond(chunk).clip(0)
                excess = excess if statistic.where is None else excess.max()
                room += np.array(reach(Z95)) * (value % 1 == 0) * excess
        columns = range(chunk.start, chunk.stop)
        whole = value if isinstance(statistic, Probability) else None
        drawn = probe.input_shifts(statistic, columns, whole)
        if whole is not None and drawn is not None:  # the surrogate's draws are taken under these
            whole = whole + drawn
        shifts = self._joint.shifts(statistic, columns, whole)
        limits = statistic.range(self.decoder, chunk)
        return Terms(value, error, shifts, drawn, reach, limits, room)

    @cached_property
    def _joint(self) -> Probe:
        return self.probe.under_input_draws()

    def _marks(
        self, event: Probability, columns: slice, components: Array, move: Any = 0.0
    ) -> Array:
        values = len(components) * (columns.stop - columns.start)
        blocks = np.array_split(components, values // CHUNK_VALUES + 1)
        return np.concatenate([event.marks(self.decoder(b, columns) + move) for b in blocks])[None]

    def extrapolated(self, statistic: Statistic, chunk: slice) -> Array:
        """The share of the statistic that rests on rows outside the support."""
        probe = self.probe.model(chunk)
        reliance = statistic.reliance(probe)
        return np.asarray(
            probe.average(reliance * self.outside) / np.maximum(probe.average(reliance), 1e-300)
        )

    def sampled_only(self) -> "Evidence":
        """With the sampling error alone."""
        probe = replace(self.probe, errors=None, unknown=False, laws=None)
        zeros = {name: 0 * getattr(self, name) for name in ("failing", "bound", "unseen")}
        return replace(self, probe=probe, _latest={}, **zeros)

    def prefix(self, share: float) -> "Evidence":
        """As if each replicate had stopped after this share of its rows; sampling error only."""
        sizes = np.maximum(
            np.diff(self.joint_starts, append=len(self.part.joint)) * share, 1
        ).astype(int)
        rows = self.part.joint[
            np.concatenate([start + np.arange(k) for start, k in zip(self.joint_starts, sizes)])
        ]
        part, starts = (
            replace(self.part, joint=rows, values=rows, weights=np.ones(len(rows))),
            np.cumsum(sizes) - sizes,
        )
        return replace(self.sampled_only(), part=part, starts=starts, joint_starts=starts)
