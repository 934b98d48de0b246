"""An event as a margin, which is negative inside it, for the search of a rare one."""

from dataclasses import dataclass, field

import numpy as np

from ...core.arrays import Array
from ...sampling.distances import nearest_distances
from .response import Response
from .statistics import Probability

_KNOWN_POINTS = 256


@dataclass(eq=False)
class Margin:
    """Of the outputs `(n, m)` that an event reads, or its `opposite`. NaN where they are.

    A predicate has no margin of its own. The distance from the nearest outputs that it is known to
    hold for stands in, which guides the search and has no part in the estimate.
    """

    event: Probability
    opposite: bool = False
    _known: tuple[Array, Array, Array] | None = field(default=None, repr=False)

    def marks(self, outputs: Array) -> Array:
        return np.asarray(abs(self.event.marks(outputs) - self.opposite))

    def __call__(self, outputs: Array) -> Array:
        if self.event.where is None:
            (low, high), y = self.event.bounds, outputs[:, 0]
            margins = np.where(np.isfinite(y), np.maximum(low - y, y - high), np.nan)
            return -margins - np.finfo(float).tiny if self.opposite else margins  # 0 is outside
        margins = -self.marks(outputs)
        if (safe := margins == 0).any():
            centre, scale, known = self._known = self._known or self._survey(outputs[safe])
            margins[safe] = 1.0
            if len(known):
                margins[safe] = nearest_distances((outputs[safe] - centre) / scale, known)
        return margins

    def _survey(self, outputs: Array) -> tuple[Array, Array, Array]:
        """Try the predicate on outputs stretched ever further; keep the first that it takes."""
        centre, scale = np.median(outputs, axis=0), outputs.std(0)
        scale = np.where(scale > 0, scale, 1.0)
        offsets, found = (outputs[:4096] - centre) / scale, []
        for stretch in 1.3 ** np.arange(1, 30):
            for tried in (stretch * offsets, -stretch * offsets):
                found.append(tried[self.marks(centre + scale * tried) == 1][: _KNOWN_POINTS // 8])
            if sum(map(len, found)) >= _KNOWN_POINTS:
                break
        return centre, scale, np.vstack(found)


@dataclass(eq=False)
class LimitState:
    """The margin of a model's outputs in `columns`, as a function of independent normal scores."""

    response: Response
    margin: Margin
    columns: slice
    evaluations: int = 0

    def __call__(self, scores: Array) -> Array:
        return self.at(self.response.from_normal(scores))

    def at(self, X: Array) -> Array:
        """The margins of rows."""
        response, self.evaluations = self.response.only(self.columns), self.evaluations + len(X)
        with np.errstate(all="ignore"):  # the search goes further out than a model may be defined
            margins = self.margin(response.decoder(response.in_blocks(X), self.columns))
        return (
            np.where(response.admitted(X), margins, np.inf)
            if response.outside == "redraw"
            else margins
        )

    def classes(self, components: Array) -> Array:
        """1 for rows in the event, 0 for the others, and 2 for those without a value."""
        marks = self.margin.marks(self.response.decoder(components, self.columns))
        return np.asarray(np.nan_to_num(marks, nan=2))
