"""The model's sums as they grow, and the shares and sampling errors that follow from them."""

from dataclasses import replace
from functools import partial

import numpy as np

from ...core.arrays import Array
from ...core.parallel import each
from ...sampling.stream import REPLICATES
from ...sampling.weighted import Weighted
from ..engine.subsample import CHUNK_VALUES
from .schemes import Scheme
from .sums import Batch, Sums

_BATCH_ROWS = 2**12  # short replicates share a call of the model


class Accumulator:
    """The model's sums so far. `counts` holds each figure's pairs in one replicate.

    An output has no indices where the model fails with more than the probability `negligible`.
    """

    def __init__(self, sums: Sums, rng: np.random.Generator, negligible: float = 0.0) -> None:
        self.sums, self.negligible = sums, negligible
        self.streams = [sums.stream(own) for own in rng.spawn(REPLICATES)]
        self.replicates = np.zeros((REPLICATES, 1 + bool(sums.control), *sums.shape))
        self.counts, self.n, self.rows = np.zeros(sums.scheme.figures), 0, 0
        self.parts: list[Batch] = []

    def extend(self, scheme: Scheme, n: int, needed: Array | None = None) -> None:
        """Take each replicate to `n` pairs, and find all that follows from them anew.

        A sum that is not `needed` is scaled up instead, which keeps its share and its error.
        """
        sums, more = self.sums, n - self.n
        room = max(CHUNK_VALUES // (2 * REPLICATES * len(sums.names)), 1) - self.n
        work = partial(replace(sums, needed=needed).of_model, scheme, more, max(room, 0))
        size = 2 ** int(np.log2(np.clip(_BATCH_ROWS / (more * scheme.rows), 1, REPLICATES / 2)))
        batches = [self.streams[k : k + size] for k in range(0, REPLICATES, size)]
        found = each(work, batches, sums.response.n_jobs, "Sampling")
        self.streams = [stream for part in found for stream in part.streams]
        added, places = np.concatenate([part.sums for part in found]), scheme.places
        for j, own in enumerate(() if needed is None else needed.T):
            idle = ~np.isin(places, scheme.only(own).places)
            shares = more / self.counts[places[idle]]
            added[..., idle, j] = shares * self.replicates[..., places[idle], j]
        self.replicates[..., places, :] += added
        self.parts += [replace(part, sums=np.zeros(0)) for part in found]
        self.counts[scheme.places] += more
        self.n, self.rows = n, self.rows + REPLICATES * more * scheme.rows

        kept = np.concatenate([part.kept for part in self.parts])
        self.weights = np.concatenate([part.weights for part in self.parts])
        outputs = kept if sums.matrix is None else sums.response.decoder(kept)
        outputs = np.where(np.isnan(outputs).all(0), 0.0, outputs)
        self.sample = Weighted.of(outputs.T, self.weights)
        lost = sum(part.lost for part in self.parts) / (REPLICATES * n)
        self.failed = np.resize(np.where(lost > self.negligible, lost, 0.0), len(sums.names))
        self.variance = self._variance(self.replicates[:, 0])
        self.variance[self.variance <= (8 * np.spacing(abs(self.sample.mean))) ** 2] = 0  # rounding
        self.variance[self.failed > 0] = np.nan
        values, errors = zip(*map(self._ratios, self.replicates.swapaxes(0, 1)))
        better = errors[-1] < errors[0]  # an idle input has exactly 0 only without the control
        self.value, self.error = (np.where(better, each[-1], each[0]) for each in (values, errors))
        if sums.event is not None:
            # An event's share is a count, so even none at all leaves room for a few.
            carrying = self.carrying() * self.counts[:, None] / self.counts.min()
            self.error = np.hypot(self.error, 2 / carrying)

    def _variance(self, replicates: Array) -> Array:
        wholes = replicates[:, 1].mean(0) / self.counts[:, None]
        return np.concatenate([part.mean(0) for part in self.sums.decoded(wholes)])

    def _ratios(self, replicates: Array) -> tuple[Array, Array]:
        """The shares `(figures, m + groups)`, and their standard errors by the delta method."""
        values, errors = [], []
        variance = np.where(self.variance > 0, abs(self._variance(replicates)), self.variance)
        for part in self.sums.with_whole(replicates, variance):
            with np.errstate(divide="ignore", invalid="ignore"):
                parts, wholes = part.swapaxes(0, 1) / part[:, 1].sum(0)
            values.append(parts.sum(0))
            errors.append((parts - values[-1] * wholes).std(0, ddof=1) * np.sqrt(len(part)))
        return np.hstack(values), np.hstack(errors)

    def carrying(self) -> Array:
        """How many of the rows A and B carry each output's variance, in effect (Kish 1965)."""
        std = np.where(self.variance > 0, self.sample.std, np.nan)[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            parts = (self.sample.centred / std) ** 2 * self.sample.weights
            rows = 2 * REPLICATES * self.counts.min()
            return np.asarray(rows / len(self.weights) / (parts**2).sum(1))
