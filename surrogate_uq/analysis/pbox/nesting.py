"""The two loops: epistemic points outside, and one common aleatory sample inside."""

import numpy as np
from scipy.special import ndtri

from ...core.arrays import Array
from ...inputs.epistemic import Interval
from ...inputs.joint import Inputs
from ...sampling.cube import EDGE
from ...sampling.stream import REPLICATES
from ..engine.common_rows import CommonRows
from ..engine.response import Response
from ..engine.sample import streams
from ..engine.variables import Variable, intervals, with_values


def aleatory_columns(inputs: Inputs) -> list[int]:
    """The inputs that vary by chance."""
    return [
        j
        for j, marginal in enumerate(inputs.laws)
        if not isinstance(marginal, Interval) and np.ptp(marginal.support()) > 0
    ]


class Nesting:
    """Runs a model at points of the unit cube of `unknowns`.

    All points share `n` aleatory rows (common random numbers), so a statistic is continuous in
    the point. Row i belongs to replicate i mod 16, so the first rows are a good sample too.
    """

    def __init__(self, response: Response, n: int) -> None:
        self.response, self.n, inputs = response, n, response.inputs
        self.unknowns, unit = intervals(inputs), np.empty((n, len(inputs)))
        for k, stream in enumerate(streams(response)[:n]):
            unit[k::REPLICATES] = stream.take(len(unit[k::REPLICATES]))
        self._rows = CommonRows(response, ndtri(unit.clip(EDGE, 1 - EDGE)))

    def values_at(self, point: Array) -> dict[Variable, float]:
        return {unknown: unknown.at(share) for unknown, share in zip(self.unknowns, point)}

    def response_at(self, point: Array) -> Response:
        return self.response.under(with_values(self.response.inputs, self.values_at(point)))

    def rows(self, point: Array, which: slice | Array = slice(None)) -> Array:
        """The inputs at one point, `(rows, d)`."""
        return self._rows.at(self.values_at(point), which)

    def run(self, points: Array, n: int, columns: slice = slice(None)) -> tuple[Array, Array]:
        """Outputs `(points, columns, n)` on the first `n` rows, and which rows the policy admits.

        An output is NaN where the model failed, or the row was not admitted.
        """
        parts = [self.rows(point, slice(n)) for point in points]
        X = parts[0] if len(parts) == 1 else np.concatenate(parts)
        admitted = self.response.admitted(X)
        values = self.response.decoder(self.response.components(X), columns)
        if not (good := np.isfinite(values)).all() or not admitted.all():
            values = np.where(good & admitted[:, None], values, np.nan)
        return values.reshape(len(points), n, -1).swapaxes(1, 2), admitted.reshape(len(points), n)
