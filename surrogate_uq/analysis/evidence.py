"""What a propagation keeps, and how a statistic's estimate is read from it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.arrays import Array
from ..core.estimate import Estimate
from ..surrogates.reduction import Decoder
from .intervals import Reach, combine
from .sampling import Part
from .statistics import Probability, Statistic
from .weighted import Weighted

_CHUNK_VALUES = 2**21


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

    def measure(self, statistic: Statistic) -> tuple[Array, Array, Reach]:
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
        else:  # the delete-a-replicate jackknife
            owner = (
                np.searchsorted(self.starts, np.arange(sample.values.shape[1]), side="right") - 1
            )
            others = (
                Weighted.of(sample.values[:, owner != k], sample.weights[:, owner != k])
                for k in range(count)
            )
            values = np.array([statistic.value(each) for each in others])
            error = np.hypot.reduce(values - values.mean(0)) * np.sqrt((count - 1) / count)
        return value, *statistic.sampling(sample, value, error, count - 1, np.maximum(self.n, 1))


@dataclass(frozen=True)
class Evidence:
    """The kept sample, and the surrogate's `errors` `(functions, rows, components)` on its probe.

    Attributes
    ----------
    starts, joint_starts
        Where each replicate begins in `part.values` and in `part.joint`.
    outside, failing : array (probe rows,)
        Whether each row lies outside the support, and the chance that the simulator fails there.
    bound : array (m,)
        How far the simulator's own error may move each output.
    jitter : array (functions, probe rows), optional
        Bootstrap weights. Where all functions share one large error, as against a foreign
        regressor, their spread would not otherwise show the probe's own sampling error.
    unseen : array (m,), optional
        For an output that was the same in every run, the share of inputs where it may yet differ.
    """

    part: Part
    starts: Array
    joint_starts: Array
    decoder: Decoder
    errors: Array | None
    outside: Array
    failing: Array
    bound: Array
    jitter: Array | None = None
    unseen: Array | None = None
    _latest: dict[tuple[str, int, int], object] = field(default_factory=dict, repr=False)

    def chunks(self, columns: range) -> Iterator[slice]:
        """The columns, so few at a time that their samples stay small."""
        drawn = 0 if self.errors is None else self.errors[..., 0].size
        step = max(_CHUNK_VALUES // max(len(self.part.values), drawn), 1)
        for start in range(columns.start, columns.stop, step):
            yield slice(start, min(start + step, columns.stop))

    def _cached(self, what: str, chunk: slice, make: Callable[[], object]) -> object:
        """Keeps the last chunk's samples, so that several statistics sort them once."""
        key = (what, chunk.start, chunk.stop)
        if (found := self._latest.get(key)) is None:
            for old in [old for old in list(self._latest) if old[1:] != key[1:]]:
                self._latest.pop(old, None)
            found = self._latest[key] = make()
        return found

    def sample(self, chunk: slice) -> Replicated:
        def make() -> Replicated:
            return Replicated.of(
                self.decoder(self.part.values, chunk).T, self.part.weights, self.starts
            )

        return self._cached("sample", chunk, make)  # type: ignore[return-value]

    def probe(self, chunk: slice) -> Weighted:
        return Weighted.of(self.decoder(self.part.probe_values, chunk).T, self.part.probe_weights)

    def _drawn(self, chunk: slice) -> Array:
        """The functions' outputs on the probe, `(functions, rows, columns)`."""
        assert self.errors is not None
        if self.decoder.matrix is None:
            return np.asarray(self.part.probe_values[:, chunk] + self.errors[..., chunk])
        moves = self.errors @ self.decoder.matrix[: self.errors.shape[2], chunk]
        return np.asarray(self.decoder(self.part.probe_values, chunk) + moves)

    def _per_function(self, values: Array) -> Weighted:
        """Values `(functions, columns, probe rows)` as one sample each."""
        weights = self.part.probe_weights
        if self.jitter is not None:
            weights = np.repeat(weights * self.jitter, values.shape[1], axis=0)
        return Weighted.of(values.reshape(-1, values.shape[2]), weights)

    def _draws(self, chunk: slice) -> Weighted:
        def make() -> Weighted:
            values = self._drawn(chunk).transpose(0, 2, 1)
            return self._per_function(values)

        return self._cached("draws", chunk, make)  # type: ignore[return-value]

    @property
    def unknown(self) -> bool:
        return self.errors is not None and bool(np.isnan(self.errors[0]).all())

    def estimate(self, statistic: Statistic, chunk: slice) -> Estimate:
        """Arrays with one entry per column."""
        own, probe = self.sample(chunk), self.probe(chunk)
        draws = None if self.errors is None or self.unknown else self._draws(chunk)
        unseen = 0.0 if self.unseen is None else self.unseen[chunk]
        return self._combined(statistic, own, probe, draws, self.bound[chunk], unseen)

    def of_set(self, statistic: Probability, columns: slice) -> Estimate:
        """The probability of `statistic.where`, which sees whole rows."""

        def marks(components: Array, move: float = 0.0) -> Array:
            blocks = np.array_split(components, len(components) * len(bound) // _CHUNK_VALUES + 1)
            return np.concatenate(
                [statistic.marks(self.decoder(b, columns) + move * bound) for b in blocks]
            )[None]

        part, bound, draws = self.part, self.bound[columns], None
        own = Replicated.of(marks(part.joint), np.ones(len(part.joint)), self.joint_starts)
        if self.errors is not None and not self.unknown:
            added = np.zeros(
                (len(part.probe_values), part.probe_values.shape[1] - self.errors.shape[2])
            )
            drawn = [marks(part.probe_values + np.hstack([error, added])) for error in self.errors]
            draws = self._per_function(np.array(drawn))
        slack = np.zeros((2, 1))
        if bound.any():  # a row is in doubt if any common shift within the bound changes its mark
            moved = np.vstack([marks(part.joint, move) for move in np.linspace(-1, 1, 9)])
            extremes = Weighted.of(np.array([moved.min(0), moved.max(0)])).mean
            slack = abs(extremes[:, None] - own.sample.mean)
        probe = Weighted.of(marks(part.probe_values), part.probe_weights)
        unseen = 0.0 if self.unseen is None else self.unseen[columns].min()
        return self._combined(statistic, own, probe, draws, np.zeros(1), unseen, slack)

    def _combined(
        self,
        statistic: Statistic,
        own: Replicated,
        probe: Weighted,
        draws: Weighted | None,
        bound: Array,
        unseen: Array | float,
        slack: Array | float = 0.0,
    ) -> Estimate:
        value, error, reach = own.measure(statistic)
        shifts = np.full((1, len(value)), np.nan) if self.unknown else None
        if draws is not None:
            drawn = statistic.sensitive_value(draws).reshape(-1, len(value))
            base = probe
            if self.jitter is not None:
                base = self._per_function(np.tile(probe.values, (len(drawn), 1, 1)))
            shifts = drawn - statistic.sensitive_value(base).reshape(-1, len(value))
        room = np.zeros((2, len(value))) + slack
        if own.failed.any():
            room += statistic.without(own.sample, value, own.failed)
        if bound.any():
            room += statistic.within(own.sample, value, bound)
        if isinstance(statistic, Probability):
            room += statistic.without(own.sample, value, np.asarray(unseen))
        if self.failing.any() and isinstance(statistic, Probability):
            hits = statistic.holds(probe.values)
            room += [probe.average(hits * self.failing), probe.average(~hits * self.failing)]
        return combine(
            value, error, shifts, reach=reach, limits=statistic.limits, slack=(room[0], room[1])
        )

    def extrapolated(self, statistic: Statistic, chunk: slice) -> Array:
        """The share of the statistic that rests on rows outside the support."""
        probe = self.probe(chunk)
        reliance = statistic.reliance(probe)
        return np.asarray(
            probe.average(reliance * self.outside) / np.maximum(probe.average(reliance), 1e-300)
        )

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
        return Evidence(
            part, starts, starts, self.decoder, None, self.outside, 0 * self.failing, 0 * self.bound
        )
