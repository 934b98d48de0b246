"""Which of the diagnostics of a model and its inputs concern one figure."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri

from ...core.diagnostics import Diagnostic, concerning
from ...sampling.stream import Stream
from .statistics import FEW, Statistic
from .subsample import Subsample

NEGLIGIBLE_FAILURES = 1e-3  # of a probability
_MOVES = -10, 10, -1e6, 1e6  # standard deviations of an output, to see if a predicate reads it
_CRASH_ROWS, _LEAST_TAIL = 4096, 1e-16


@dataclass(frozen=True, eq=False)
class SharedDiagnostics:
    """Those of all figures on these `rows`. `mass` is the probability of an event that is given."""

    diagnostics: list[Diagnostic]
    rows: Subsample
    mass: float
    _crash_chances: dict[int, float] = field(default_factory=dict, init=False, repr=False)

    def of(self, statistic: Statistic, columns: slice, tail: float) -> list[Diagnostic]:
        """Of the outputs that the statistic reads, for a figure with this `tail` probability."""
        names = self.rows.response.names[columns]
        found = concerning(self.diagnostics, names)
        if statistic.joint:
            flagged = [name for name in names if any(name in each.outputs for each in found)]
            found = concerning(found, read_among(self.rows, statistic, columns, flagged))
        others = [w for w in found if not (w.kind == "crash_region" and w.figures["local"])]
        return found if len(others) == len(found) or self._crashes_matter(tail) else others

    @np.errstate(all="ignore")
    def _crashes_matter(self, tail: float) -> bool:
        """Whether the probability of a crash region is not negligible beside the `tail`.

        The normal scores of a sample are widened until it reaches a half-space so improbable.
        """
        if self.rows.coverage.crashing.any():
            return True
        least = NEGLIGIBLE_FAILURES * np.fmax(tail * self.mass, _LEAST_TAIL)
        if (decade := int(np.floor(np.log10(least)))) not in self._crash_chances:
            response = self.rows.response
            scale = max(ndtri(10.0**decade) / ndtri(1 / _CRASH_ROWS), 1)
            scores = ndtri(Stream("sobol", response.d, np.random.default_rng(0)).take(_CRASH_ROWS))
            X = response.from_normal(scale * scores)
            self._crash_chances[decade] = response.crash_chance(X).max()
        return not self._crash_chances[decade] <= NEGLIGIBLE_FAILURES  # an unknown chance matters


@np.errstate(all="ignore")
def read_among(
    rows: Subsample, statistic: Statistic, columns: slice, names: list[str]
) -> list[str]:
    """A predicate reads an output if moving that output far changes a mark."""
    if not (statistic.joint and 0 < len(names) <= FEW):
        return names
    Y = rows.decoder(rows.components, columns)
    marks, size = statistic.read(Y), np.nanstd(Y, axis=0)

    def is_read(name: str) -> bool:
        step = np.where(size > 0, size, 1.0) * (np.array(rows.response.names[columns]) == name)
        moved = (statistic.read(Y + move * step) for move in _MOVES)
        return not all(np.array_equal(marks, each, equal_nan=True) for each in moved)

    return [*filter(is_read, names)] if np.nanstd(marks) else names
