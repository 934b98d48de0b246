"""Independent streams of input samples, and the pass of a model over them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...core.alarms import OutsideSupportError
from ...core.arrays import Array
from ...sampling.stream import Stream
from ...sampling.weighted import thin_columns, thin_rows, thin_to_prefix
from .response import Response

MOST_SAMPLES = 10**10
KEPT_VALUES = 2**22  # of the outputs; a larger sample is thinned as it streams by
_BLOCK_VALUES = 2**19
_LEAST_ACCEPTED = 1e-3
_WEIGHED = 4  # times the probe's rows; they cost no draws of the surrogate


def admitted_rows(
    response: Response, draw: Callable[[int], Array], n: int
) -> tuple[Array, int, int]:
    """`n` rows that the `outside=` policy keeps, and how many it moved or removed of how many."""
    X = draw(n)
    if response.outside == "clip" and response.support is not None:
        rows = response.view(X)
        return X, int((response.support.clip(rows) != rows).any(1).sum()), n
    kept, seen = [X[response.admitted(X)]], n
    while (found := sum(map(len, kept))) < n:
        if seen > 20 / _LEAST_ACCEPTED and found < _LEAST_ACCEPTED * seen:
            raise OutsideSupportError(
                f"Only {found} of {seen:,} samples fall inside the support "
                "of the runs, so redrawing "
                "would describe another law altogether. Add runs where the inputs lie."
            )
        X = draw(int(np.clip(1.2 * (n - found) * seen / max(found, 1), 256, 2**16)))
        kept.append(X[response.admitted(X)])
        seen += len(X)
    return (kept[0] if len(kept) == 1 else np.vstack(kept)[:n]), seen - found, seen


@dataclass(frozen=True)
class Part:
    """What is kept of one replicate, or of all of them joined.

    Attributes
    ----------
    joint : array (rows, components)
        Whole rows in the order drawn: all, or the first of a thinned sample.
    values, weights
        Each component's values: `joint` itself, or thinned on its own.
    probe_X, probe_values, probe_weights
        A few rows that stand for all, tails first, on which the surrogate's functions are tried.
    probe_scores
        The normal scores of those rows' noise.
    weighed : (X, values, weights) or None
        More rows that stand for all, for the draws of measured inputs to weigh.
    """

    joint: Array
    values: Array
    weights: Array
    probe_X: Array
    probe_values: Array
    probe_weights: Array
    moved: int
    seen: int
    probe_scores: Array | None = None
    weighed: tuple[Array, ...] | None = None


@dataclass(frozen=True)
class Pass:
    """Evaluates replicates. `kept` and `probed` are the shares of rows that stay in memory."""

    response: Response
    disturb: Callable[[Array, Array, np.random.Generator], tuple[Array, Array]]
    width: int
    kept: float
    probed: float

    def __call__(self, job: tuple[Stream, int, tuple[Array, Array, int, int] | None]) -> Part:
        """Take a stream to `n` rows, after a first block if one is given."""
        stream, n, first = job
        rng, blocks, done = stream.rng.spawn(1)[0], [], 0
        size = 2 ** int(np.log2(max(_BLOCK_VALUES // max(self.width, stream.d), 16)))
        while done < n:
            X, values, moved, seen = first or evaluate(
                self.response, stream, min(size - done % size, n - done)
            )
            first, (values, scores) = None, self.disturb(X, values, rng)
            joint = values[: max(int(np.ceil(self.kept * n)) - done, 0)]
            thinned = thin_columns(values, int(np.ceil(self.kept * len(X))), rng)
            probed = self.probed * len(X)
            rows, weights = np.arange(0), np.ones(0)
            if probed >= 1:
                rows, weights = thin_rows(values[:, :6], int(np.ceil(probed)), rng)
            elif rng.random() < probed:
                rows, weights = rng.integers(len(X), size=1), np.array([len(X) / probed])
            probe, weighed = (X[rows], values[rows], weights), None
            if self.response.inputs.measured and self.probed * n >= 1 and self.probed * size >= 1:
                kept, factors = thin_to_prefix(values[:, :6], int(np.ceil(_WEIGHED * probed)))
                weighed = X[kept], values[kept], factors
            blocks.append(Part(joint.copy(), *thinned, *probe, moved, seen, scores[rows], weighed))
            done += len(X)
        return joined(blocks, whole=self.kept >= 1)


def evaluate(response: Response, stream: Stream, n: int) -> tuple[Array, Array, int, int]:
    """The next `n` rows, their components, and what the policy did."""
    X, moved, seen = admitted_rows(response, lambda k: response.inputs.from_unit(stream.take(k)), n)
    return X, response.components(X), moved, seen


def joined(parts: list[Part], *, whole: bool) -> Part:
    def gather(name: str) -> Array:
        return np.concatenate([getattr(part, name) for part in parts])

    joint, weighed = gather("joint"), [part.weighed for part in parts if part.weighed]
    return Part(
        joint,
        joint if whole else gather("values"),
        gather("weights"),
        gather("probe_X"),
        gather("probe_values"),
        gather("probe_weights"),
        sum(part.moved for part in parts),
        sum(part.seen for part in parts),
        gather("probe_scores"),
        tuple(map(np.concatenate, zip(*weighed))) if len(weighed) == len(parts) else None,
    )
