"""A scheme's sums: of the model, replicate by replicate, and of the surrogate's draws."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.arrays import Array
from ...core.parallel import on_threads, slices
from ...core.progress import working
from ...sampling.mixture import Mixture
from ...sampling.stream import Stream
from ..engine.draws import DRAWS, Draws
from ..engine.input_draws import InputDraws
from ..engine.response import Response
from ..engine.subsample import CHUNK_VALUES
from .control import ControlVariate
from .importance import Event
from .schemes import Pairs, Scheme

_SUBSAMPLE_ROWS = 2**13  # of the draws, where the factors get pairs by their size; else twice that
_LEAST_SUBSAMPLED = 32  # pairs
_MINOR = 0.003  # factors with a smaller share all get as many rows of the subsample


def _weighed(values: Array, weights: Array) -> Array:
    """The sums are products of two values of one pair, so each takes the root of its weight."""
    return np.asarray(np.sqrt(weights)[:, None, :, None] * values)


@dataclass(frozen=True)
class Sums:
    """Of the outputs, or of an `event`'s 0 and 1, on pairs that may follow a `biasing`
    distribution.

    A field keeps the sums of each pair of components, and decodes them last. With `needed`,
    `(factors, outputs)`, an output is computed only for its own factors, and its other sums mean
    nothing.
    """

    response: Response
    scheme: Scheme
    event: Event | None = None
    biasing: Mixture | None = None
    needed: Array | None = None
    control: ControlVariate | None = None

    @property
    def separable(self) -> bool:
        """Whether each output can be sampled by itself."""
        response = self.response
        single = not response.decoder.fields and response.only(slice(0, 1)) is not response
        return single and self.event is None and self.scheme.divisible

    @property
    def names(self) -> list[str]:
        """Of what has its variance shared."""
        if self.event is None:
            return self.response.names
        return [self.event.statistic.describe()]

    @property
    def matrix(self) -> Array | None:
        return self.response.decoder.matrix if self.event is None else None

    @property
    def width(self) -> int:
        return len(self.names if self.matrix is None else self.matrix)

    @property
    def shape(self) -> tuple[int, int, int]:
        return 2, self.scheme.figures, self.width ** (1 + (self.matrix is not None))

    def values(self, components: Array, draws: Array | None = None) -> Array:
        """What is summed: the outputs, a field's components, or the event's marks.

        With `draws`, their positions among all, the components have a first axis for them.
        """
        if self.event is not None:
            outputs = self.response.decoder(components, self.event.columns, draws=draws)
            return self.event.statistic.marks(outputs)[..., None]
        return self.response.decoder(components, draws=draws) if self.matrix is None else components

    def stream(self, rng: np.random.Generator) -> Stream:
        return Stream("sobol", Pairs.dimension(self.scheme, self.biasing), rng)

    @property
    def _dimensions(self) -> Array:
        """The dimension of the stream behind each column of a pair.

        A short Sobol sequence is even in its first dimensions only, so A and B of the inputs that
        matter most to a surrogate get those.
        """
        fits, names = self.response.fits, self.scheme.inputs.names
        dimensions = np.arange(Pairs.dimension(self.scheme, self.biasing))
        if self.response.surrogate is not None:
            relevance = dict(zip(fits[0].support.names, fits[0].support.relevance))
            order = np.argsort([-relevance.get(name, 1.0) for name in names], kind="stable")
            start, places = 2 * (self.biasing is not None), 2 * np.argsort(order)
            dimensions[start : start + 2 * len(names)] = start + np.r_[places, places + 1]
        return dimensions

    @property
    def _decoded_width(self) -> int:
        return self.width if self.event is None else len(self.response.names)

    def _blocks(self, scheme: Scheme, streams: list[Stream], n: int, held: int) -> Iterator[Pairs]:
        """Each stream's next `n` pairs, so few at a time that `held` values for each row fit."""
        per_pair = len(streams) * scheme.rows * max(held, 4 * streams[0].d)
        for start in range(0, n, size := max(CHUNK_VALUES // per_pair, 1)):
            unit = np.vstack([stream.take(min(size, n - start)) for stream in streams])
            yield Pairs.of(scheme, self.biasing, unit[:, self._dimensions])

    def _rows(self, scheme: Scheme, pairs: Pairs) -> Array:
        return scheme.points(pairs, scheme.inputs).reshape(-1, len(scheme.inputs))

    def _product(self, left: Array, right: Array) -> Array:
        if self.matrix is None:
            return np.asarray(np.einsum("...nk,...nk->...k", left, right))
        pairs = left.swapaxes(-1, -2) @ right
        return np.asarray(pairs.reshape(*pairs.shape[:-2], -1))

    def _of(self, scheme: Scheme, pairs: Pairs, values: Array) -> Array:
        """`(functions, 2, places, ...)`, from values `(functions, rows, pairs, width)`."""
        values = values if pairs.weights is None else _weighed(values, pairs.weights[None])
        with np.errstate(invalid="ignore"):
            return np.moveaxis(scheme.sums(pairs, values.swapaxes(0, 1), self._product), 2, 0)

    def _components(self, X: Array) -> Array:
        if self.needed is None:
            return self.response.components(X)
        found, needed = np.zeros((len(X), self.width)), self.needed[self.needed.any(1)]
        for j, own in enumerate(needed.T):
            rows = np.tile(np.r_[True, own], 2).repeat(len(X) // (2 * len(own) + 2))
            found[rows, j] = self.response.only(slice(j, j + 1)).components(X[rows])[:, j]
        return found

    def _at(self, scheme: Scheme, X: Array) -> Array:
        """The model's values, `(rows, pairs, width)`."""
        with np.errstate(all=None if self.biasing is None else "ignore"):
            values = self.values(self._components(X))
        return np.where(np.isfinite(values), values, np.nan).reshape(scheme.rows, -1, self.width)

    def of_model(self, scheme: Scheme, n: int, room: int, streams: list[Stream]) -> "Batch":
        """Each stream's next `n` pairs, less those with a row that failed; `room` are kept.

        The sums are `(streams, 2 or 1, 2, places, ...)`: plain, then less the control's error.
        """
        total, lost, kept, kept_weights = np.zeros(()), np.zeros(self.width), [], []
        for pairs in self._blocks(scheme, streams, n, self._decoded_width):
            self.response.admitted(X := self._rows(scheme, pairs))
            values = self._at(scheme, X)
            weights = np.ones(values.shape[1]) if pairs.weights is None else pairs.weights
            lost += weights @ (failed := np.isnan(values)).mean(0)
            good = np.where(failed.any(0), 0, values)[None]
            if self.control:
                scores = np.concatenate(scheme.exchanged(pairs))
                good = np.concatenate([good, self.control(scores)[None]])
            owned = np.arange(len(weights)).reshape(len(streams), -1)
            parts = (slice(own[0], own[-1] + 1) for own in owned)
            total = total + np.array([self._of(scheme, pairs[k], good[:, :, k]) for k in parts])
            first, room = owned[:, :room].ravel(), max(room - owned.shape[1], 0)
            kept.append(np.concatenate(values[:: scheme.rows // 2, first]))
            kept_weights.append(np.tile(weights[first], 2))
        if self.control:
            total[:, 1] = total[:, 0] - total[:, 1] + n * self._of_control[:, scheme.places]
        return Batch(streams, total, lost, np.concatenate(kept), np.concatenate(kept_weights))

    @cached_property
    def _of_control(self) -> Array:
        """What the control's sums are for one pair, on average."""
        assert self.control is not None
        terms = self.control.coefficients[:, None]
        variances = self._product(terms, terms)
        parts = self.scheme.of_terms(self.control.indices > 0)
        return np.array(np.broadcast_arrays(parts @ variances, variances.sum(0)))

    @working("Surrogate error")
    def of_draws(
        self, draws: Draws, extrapolating: bool, sizes: Array, rng: np.random.Generator
    ) -> Array:
        """`(functions, 2, figures, ...)` on common pairs: the model, then its draws.

        A foreign regressor comes first once for each draw, under that draw's resampling.
        """
        blocks, errors = (
            itertools.count(),
            self.response.errors(draws.n, extrapolating=extrapolating),
        )

        def both(scheme: Scheme, pairs: Pairs) -> Array:
            own, n = self.response.in_blocks(X := self._rows(scheme, pairs)), len(pairs.turns)
            moves, weights = errors(X, own), draws.resampling(n, next(blocks))

            def summed(which: Array | None, some: slice) -> Array:
                """Of these draws, or else of the model, on some of the pairs."""
                chosen = own if which is None else own + moves[which]
                lead, width = chosen.shape[:-2], own.shape[1]
                rows = chosen.reshape(*lead, scheme.rows, n, width)[..., some, :]
                values = self.values(rows.reshape(*lead, -1, width), which)
                values = values.reshape(-1, *rows.shape[-3:-1], values.shape[-1])
                if len(weights) > 1:
                    each = weights[slice(None) if which is None else which, some]
                    values = _weighed(values - values[:, :1], each)
                return self._of(scheme, pairs[some], values)

            size, order = scheme.rows * self._decoded_width, np.arange(draws.n)
            parts = slices(n, len(weights) * size, CHUNK_VALUES)
            found = on_threads(
                lambda which: sum(summed(which, some) for some in parts),
                [None, *(order[block] for block in slices(draws.n, n * size))],
                self.response.n_jobs,
            )
            return np.concatenate(found)

        depth = draws.n + len(draws.resampling(1))
        # A surrogate's draws lie nearer to the model than a regressor's or an event's do.
        near = depth == draws.n + 1 and self.scheme.divisible and self.event is None
        rows = _SUBSAMPLE_ROWS // 2 if near else _SUBSAMPLE_ROWS
        # Each block calls every member of every output, so they are four times the usual size.
        return self._subsampled(both, depth, -(-self.response.width // 4), sizes, rows, rng)

    @working("Input errors")
    def of_input_draws(
        self, input_draws: InputDraws, sizes: Array, rows: int, rng: np.random.Generator
    ) -> Array:
        """As `of_draws`: the model under the inputs, then under each draw of their distributions.

        A draw weighs the same pairs anew, and about `rows` rows serve all. Where it would also
        change the conditional distributions that an exchange follows, it needs rows of its own.
        """
        inputs = self.scheme.inputs
        assert inputs.copula is not None
        linked = {inputs.names[j] for j in self.scheme.factors.dependent_pairs(inputs.copula).flat}

        def reweighed(scheme: Scheme, pairs: Pairs) -> Array:
            values = self._at(scheme, self._rows(scheme, pairs))
            ratios = np.prod(
                np.hsplit(input_draws.ratios(np.concatenate(pairs.under(inputs))), 2), axis=0
            )
            weights = np.vstack([np.ones(ratios.shape[1]), ratios])
            values = np.where(np.isnan(values).any(0), 0, values - values[0])
            return self._of(scheme, pairs, _weighed(values, weights))

        def redrawn(scheme: Scheme, pairs: Pairs) -> Array:
            points = (scheme.points(pairs, each) for each in (inputs, *input_draws.draws))
            values = [self._at(scheme, X.reshape(-1, len(inputs))) for X in points]
            return self._of(scheme, pairs, np.array(values))

        shape = input_draws.n + 1, self._decoded_width
        if linked.isdisjoint(name for name in input_draws.names if not inputs[name].source):
            return self._subsampled(reweighed, *shape, sizes, rows, rng)
        return self._subsampled(redrawn, *shape, sizes, rows // 16, rng)

    def _subsampled(
        self,
        function: Callable[[Scheme, Pairs], Array],
        depth: int,
        width: int,
        sizes: Array,
        rows: int,
        rng: np.random.Generator,
    ) -> Array:
        """The `function`'s sums of `depth` models, which each hold `width` values for a row.

        A factor's noise grows with its share `sizes`, so it gets a number of pairs in proportion to
        the root of that (Neyman 1934).
        """
        roots = np.sqrt(np.maximum(sizes, _MINOR))
        wanted = rows / 2 * roots / (roots.sum() + roots.max())
        if not self.scheme.divisible:
            wanted[:] = max(2 * rows / self.scheme.rows, 4 * _LEAST_SUBSAMPLED)
        counts = 2 ** np.round(
            np.log2(wanted.clip(_LEAST_SUBSAMPLED, max(rows / 8, _LEAST_SUBSAMPLED)))
        ).astype(int)
        total, stream, ends = np.zeros((depth, *self.shape)), self.stream(rng), np.unique(counts)
        for end, n in zip(ends, np.diff(ends, prepend=0).tolist()):
            scheme = self.scheme.only(counts >= end)
            total[:, :, scheme.places] += sum(
                function(scheme, pairs)
                for pairs in self._blocks(scheme, [stream], n, depth * width)
            )
        return total

    def decoded(self, sums: Array) -> Iterator[Array]:
        """The sums of a few outputs at a time, along the last axis."""
        # The same chunks for any number of functions, up to two for each draw.
        step = max(CHUNK_VALUES // max(4 * DRAWS * self.scheme.figures, sums.shape[-1]), 1)
        for start in range(0, len(self.names), step):
            if self.matrix is None:
                yield sums[..., start : start + step]
            else:
                modes = self.matrix[:, start : start + step]
                yield sums @ (modes[:, None] * modes).reshape(-1, modes.shape[1])

    def groups(self, variance: Array) -> Array:
        """`(m, groups)`: each output's weight in each whole curve or map, and last in all.

        Where their units differ, or may as beside a curve, each is scaled to unit variance there.
        """
        fields = self.response.fields if self.event is None else []
        weights, sizes = np.zeros((len(self.names), len(fields) + 1)), np.nan_to_num(variance)
        for k, field in enumerate(fields):
            weights[field.columns, k] = field.widths
            sizes[field.columns] = sizes[field.columns] @ field.widths / field.widths
        weights[:, -1] = 1 / np.where(sizes > 0, sizes, 1) if self.mixed_units else 1
        return weights

    @cached_property
    def mixed_units(self) -> bool:
        """Whether the outputs' variances cannot be added."""
        units = {self.response.glossary.unit(name) for name in self.names} - {""}
        return len(units) > 1 or any(len(f.columns) < len(self.names) for f in self.response.fields)

    def with_whole(self, sums: Array, variance: Array) -> Iterator[Array]:
        """`decoded`, with NaN for outputs without indices; then the totals of the `groups`."""
        whole, start, groups = np.zeros(()), 0, self.groups(variance)
        for part in self.decoded(sums):
            own = slice(start, start := start + part.shape[-1])
            whole = whole + np.where(variance[own] > 0, part, 0) @ groups[own]
            yield np.where(variance[own] > 0, part, np.nan)
        yield np.where(np.isnan(variance) @ groups > 0, np.nan, whole)


@dataclass(frozen=True)
class Batch:
    """Some replicates' sums, each component's failed weight, and weighted values at A and B."""

    streams: list[Stream]
    sums: Array
    lost: Array
    kept: Array
    weights: Array
