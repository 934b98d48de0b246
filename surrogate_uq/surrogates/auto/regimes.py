"""An output that jumps, as a model for each side and a gate between them.

A smooth fit rings on both sides of a jump, and its error there is no longer symmetric. This is a
mixture of two experts with a hard gate.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from ...core.arrays import Array
from ..blend import Blend, Ranked
from ..constant import fit_constant, is_constant
from ..data.table import Table
from ..error.draws import Draws
from ..error.gaps import Gaps
from ..error.record import Record
from ..gaussian.fitting import Specification, Tuned, fit_process, start, tune, with_ridges
from ..member import Member, owners
from ..validation import LEAST_RUNS
from ..warps import OutputWarp

_SMOOTH = 0.1  # the share of draws from the smooth fit: a steep rise looks just like a jump


def _moments(gate: Array, below: Array, above: Array) -> tuple[Array, Array]:
    """The mean and standard error, from those `(2, rows)` of the gate and of each side."""
    own, other = np.where(gate[0] > 0, above, below), np.where(gate[0] > 0, below, above)
    wrong = ndtr(-abs(gate[0]) / np.maximum(gate[1], 1e-300))
    return own[0], np.sqrt(own[1] ** 2 + wrong * (other[0] - own[0]) ** 2)


@dataclass(frozen=True)
class Regimes:
    """`above` where the `gate`, a fit to the labels -1 and 1, is positive; else `below`."""

    gate: Blend
    below: Blend
    above: Blend
    smooth: Blend

    def mean(self, X: Array) -> Array:
        return np.where(self.gate.predict(X) > 0, self.above.predict(X), self.below.predict(X))

    def variance(self, X: Array) -> Array:
        parts = (np.array([b.predict(X), b.std(X)]) for b in (self.gate, self.below, self.above))
        return _moments(*parts)[1] ** 2

    def errors(self, n: int, rng: np.random.Generator) -> Draws:
        gate, below, above, smooth = (blend.functions(n, rng) for blend in vars(self).values())
        kinds = dict(owners(np.array([1 - _SMOOTH, _SMOOTH]), n, rng))

        def draws(X: Array) -> Array:
            values = np.where(gate(X) > 0, above(X), below(X))
            if 1 in kinds:
                values[kinds[1]] = smooth(X)[kinds[1]]
            return np.asarray(values - self.mean(X))

        return draws


def _search_gate(labels: Table) -> Tuned:
    """The trend keeps far inputs on their own side. Warps would make one side far less certain."""
    plain = tune(*start(Specification("matern32", linear_trend=labels.roomy), labels), labels)
    return tune(with_ridges(plain, labels, "one"), plain.trend, labels)


def _apart(table: Table, rows: Array) -> Table:
    """Some runs, with folds of their own."""
    groups = np.unique(table.groups[rows], return_inverse=True)[1]
    return replace(table.rows(rows), groups=groups, folds=groups % LEAST_RUNS)


def with_regimes(
    smooth: Blend, table: Table, fit: Callable[[Table, bool], Blend], n_jobs: int | None
) -> Blend:
    """Two regimes in place of the `smooth` fit, if the runs jump and that predicts them better.

    `fit(table, minor)` is the search, or a brief one.
    """
    y, missed = table.y, abs(smooth.held_mean - table.y)
    runs = Record(
        table.X,
        y[:, None],
        smooth.held_mean[:, None],
        smooth.held_std[:, None],
        not table.noise.any(),
        False,
    )
    gaps = Gaps.of(runs)
    if gaps is None:
        return smooth
    high = y > gaps.low[0, 0]
    if min(len(np.unique(table.groups[rows])) for rows in (high, ~high)) < LEAST_RUNS:
        return smooth
    labels, before = replace(table, y=2.0 * high - 1), missed**2
    masks = [~high, high]
    parts = [_apart(table, rows) for rows in masks]

    def fitted(minor: bool) -> list[Blend]:
        return [fit_constant(part) if is_constant(part.y) else fit(part, minor) for part in parts]

    # Beside a real jump, even a brief search of each side does better than the smooth fit.
    misses = [side.held_mean - part.y for side, part in zip(fitted(True), parts)]
    if np.median(np.concatenate(misses) ** 2) > np.median(before):
        return smooth
    gate, sides = Blend.of(labels, [fit_process(_search_gate, labels, n_jobs)]), fitted(False)
    records = [np.array([side.predict(table.X), side.std(table.X)]) for side in sides]
    for record, rows, side in zip(records, masks, sides):
        record[:, rows] = side.held_mean, side.held_std
    mean, std = _moments(np.array([gate.held_mean, gate.held_std]), *records)
    # A run on the wrong side of the gate is missed by the whole jump, which a climb would halve.
    squares = (mean - y) ** 2
    if np.median(squares) > np.median(before) / 4 or squares.mean() > 4 * before.mean():
        return smooth
    words = f"a jump between {gaps.low[0, 0]:.4g} and {gaps.high[0, 0]:.4g}"
    words += "".join(
        f"; {name}: {side.describe()}" for name, side in zip(("below", "above"), sides)
    )
    latent = Regimes(gate, sides[0], sides[1], smooth)
    member = Member(latent, OutputWarp(0.0, 1.0), 1.0, mean, std, "regimes", words)
    blend = Blend.of(table, [member])
    # Each part is calibrated already, and a scaled jump would land on neither side.
    unscaled = replace(blend.calibration, factor=1.0, freedom=1e6, local=0.0, bias=0.0, trend=0.0)
    ranking = (
        Ranked.of(member, table, 1.0),
        *(replace(r, weight=0 * r.weight) for r in smooth.ranking),
    )
    return replace(blend, calibration=unscaled, held_std=std, ranking=ranking)
