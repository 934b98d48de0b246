"""A failure set as a margin over independent standard normal scores: negative means failure."""

from collections.abc import Sequence

import numpy as np

from ...core.arrays import Array
from ...core.names import output_position
from ...sampling.distances import squared_distances
from ...sampling.stream import Stream
from ..engine.response import Response
from ..engine.statistics import Probability

_LANDMARKS = 256


def output_column(names: Sequence[str], output: str | int | None, what: str) -> int:
    """The position of the one output that `what` is about."""
    if output is None and len(names) > 1:
        raise ValueError(
            f"{what} needs one output, but the model has {len(names)}. "
            f"Select it, as in output={names[0]!r}."
        )
    try:
        return 0 if output is None else output_position(list(names), output)
    except (LookupError, TypeError):
        raise ValueError(
            f"There is no output {output!r}; the outputs are {list(names)[:20]}."
        ) from None


class LimitState:
    """The margin of `event`. It is NaN where the model gives no value.

    A predicate has no margin of its own. The distance from the nearest outputs that it is known to
    hold for stands in, which guides the search and has no part in the estimate.
    """

    def __init__(
        self,
        response: Response,
        event: Probability,
        output: str | int | None,
        rng: np.random.Generator,
    ) -> None:
        self.response, self.event, self.output, self.rng = response, event, output, rng
        self.inputs, self.d, self.evaluations = response.inputs, len(response.inputs), 0
        self._landmarks: tuple[Array, Array, Array] | None = None
        self.admitted_share = 1.0
        if response.outside in ("redraw", "raise"):
            X = self.inputs.from_unit(Stream("sobol", self.d, rng).take(2**14))
            self.admitted_share = float(response.admitted(X).mean())

    @property
    def columns(self) -> slice:
        """The outputs that the event reads."""
        if self.event.where is not None and self.output is None:
            return slice(None)
        column = output_column(self.response.names, self.output, "A threshold")
        return slice(column, column + 1)

    def __call__(self, scores: Array) -> Array:
        return self.at(self.inputs.from_normal(scores))

    def at(self, X: Array) -> Array:
        """The margins of rows of inputs."""
        self.evaluations += len(X)
        with np.errstate(all="ignore"):  # the search goes further out than a model may be defined
            margins = self.of_outputs(self.response(X))
        if self.response.outside == "redraw":
            margins[~self.response.admitted(X)] = np.inf
        return margins

    def of_outputs(self, outputs: Array) -> Array:
        """The margins of outputs `(n, m)`."""
        outputs = outputs[:, self.columns]
        if self.event.where is None:
            (low, high), y = self.event.bounds, outputs[:, 0]
            y = np.where(np.isfinite(y), y, np.nan)
            return np.asarray(np.maximum(low - y, y - high))
        marks = self.event.marks(outputs)
        margins, safe = -marks, marks == 0
        if safe.any():
            centre, scale, known = self._landmarks = self._landmarks or self._survey(outputs[safe])
            margins[safe] = 1.0
            if len(known):
                gaps = squared_distances((outputs[safe] - centre) / scale, known)
                margins[safe] = np.sqrt(gaps.min(1))
        return np.asarray(margins)

    def fails(self, outputs: Array) -> Array:
        """Whether outputs `(..., m)` lie in the set."""
        return np.asarray(self.event.marks(outputs[..., self.columns]) == 1)

    def _survey(self, outputs: Array) -> tuple[Array, Array, Array]:
        """Try the predicate on outputs stretched ever further; keep the first that it takes."""
        centre, scale = np.median(outputs, axis=0), outputs.std(0)
        scale = np.where(scale > 0, scale, 1.0)
        offsets, found = (outputs[:4096] - centre) / scale, []
        for stretch in 1.3 ** np.arange(1, 30):
            for tried in (stretch * offsets, -stretch * offsets):
                found.append(
                    tried[self.event.marks(centre + scale * tried) == 1][: _LANDMARKS // 8]
                )
            if sum(map(len, found)) >= _LANDMARKS:
                break
        return centre, scale, np.vstack(found)
