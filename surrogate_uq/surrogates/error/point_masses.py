"""Values that an output takes exactly: a floor, a cap, a dead band, or whole numbers.

A smooth fit wavers about such a value, so a threshold there would split its probability at random.
Predictions and draws that come within the fit's error of it are therefore set to it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import expit, stdtr

from ...core.arrays import Array
from .record import Record, levels

_INWARD = (1.0, -1.0, 0.0)  # from the least value, the greatest, and the commonest between them
ROUNDING = 1e-9  # of an output's range
_SIGNIFICANCE = 0.01
_COINCIDENCE = 0.2  # the chance that one more tie at an end is an accident of printed digits
_UNDECIDED = 0.4  # the chance of a bound that the runs neither show nor rule out
_PRIOR_ODDS = 0.002  # of a bound just at the most extreme run


@dataclass(frozen=True)
class PointMasses:
    """For each output, up to three tied values: its least, its greatest, and one between.

    Attributes
    ----------
    values, bands : array (3, m)
        The tied values or possible bounds, NaN where there is none, and how near to each a
        prediction is set to it.
    bounding : array (3, m)
        The probability that the output cannot pass the value.
    whole : array (m,)
        How near to a whole number a prediction is set to it: 0.5 for a count, 0 for most outputs.
    in_predict : bool
        Whether `predict` applies them, as the draws and the analyses do.
    """

    values: Array
    bands: Array
    bounding: Array
    whole: Array
    in_predict: bool = True

    @staticmethod
    def of(runs: Record, bounds: Array | None = None) -> "PointMasses | None":
        """None if no output has any. Stated `bounds` `(2, m)` settle whether it can change sign."""
        Y, scattered = runs.Y, runs.scattered
        (n, m), tolerance = Y.shape, ROUNDING * np.ptp(Y, axis=0)
        distinct = 1 + (np.diff(np.sort(Y, axis=0), axis=0) > tolerance).sum(0)
        usable = runs.deterministic & (distinct > 1)
        # Round inputs give whole outputs too, but then there are no steps for the fit to miss.
        stepped = (distinct < n) & (np.median(abs(runs.predicted - Y), axis=0) > 0.1)
        counts = runs.discrete | (scattered & stepped)
        whole = np.where(counts, 0.5, tolerance) * (usable & (Y % 1 == 0).all(0))
        values, (bands, bounding) = np.full((3, m), np.nan), np.zeros((2, 3, m))
        values[:2], bounding[:2] = _possible_bounds(runs, usable, bounds)
        zero = scattered & ((Y.min(0) == 0) | (Y.max(0) == 0))
        if (tied := np.flatnonzero(usable & ((distinct < n) | zero))).size:
            found = _ties(Y[:, tied], tolerance[tied], distinct[tied], zero[tied])
            for k, (value, rows) in enumerate(zip(*found)):
                columns, value, rows = tied[rows.any(0)], value[rows.any(0)], rows[:, rows.any(0)]
                band = _band(_distance(runs.predicted[:, columns], value, _INWARD[k]), rows)
                values[k, columns], bands[k, columns] = value, scattered * band + tolerance[columns]
                # Runs that agree in some input may tie because it alone matters.
                apart = np.all([_differ(x, rows) for x in runs.X.T if np.ptp(x)], axis=0)
                sure = 1 - _COINCIDENCE ** (rows.sum(0) - (value != 0))
                bounding[k, columns] = np.where(apart & scattered, sure, _UNDECIDED) * abs(
                    _INWARD[k]
                )
        if np.isnan(values).all() and not whole.any():
            return None
        return PointMasses(values, bands, bounding, whole)

    def __call__(self, Y: Array, columns: slice) -> Array:
        """For predictions `(rows, columns)`, or draws `(n, rows, columns)`.

        Where the tied region ends is uncertain, so the draws' bands vary exponentially.
        """
        stretch = 0.25 - 1.25 * np.log(levels(Y, 0)) if Y.ndim == 3 else 1.0
        parts = (each[:, columns] for each in (self.values, self.bands, self.bounding))
        for inward, value, band, bounding in zip(_INWARD, *parts):
            if band.any():
                Y = np.where(abs(Y - value) <= stretch * band, value, Y)
            if (holds := levels(Y, 1) < bounding).any():
                Y = np.where(holds & (_distance(Y, value, inward) < 0), value, Y)
        if self.whole[columns].any():
            Y = np.where(abs(Y - Y.round()) <= self.whole[columns], Y.round(), Y)
        return Y


def _possible_bounds(runs: Record, usable: Array, stated: Array | None) -> tuple[Array, Array]:
    """A lower and an upper bound `(2, m)` that some draws keep to, and the share that do.

    An output that saturates stays short of where its held-out predictions go. The Bayes factor for
    a bound at the extreme run is the inverse chance that, without one, no run passed it. Failing
    that, an output of one sign may be unable to change it, unless its formula was found exactly.
    """
    ends, inward = np.array([runs.Y.min(0), runs.Y.max(0)]), np.array(_INWARD[:2])[:, None]
    scores = inward[:, None] * (runs.predicted - ends[:, None]) / np.maximum(runs.std, 1e-300)
    chance = expit(np.log(_PRIOR_ODDS) - np.log(stdtr(4, scores.clip(-1e3))).sum(1))
    inexact = usable & (abs(runs.predicted - runs.Y).max(0) > 1e3 * ROUNDING * np.ptp(ends, axis=0))
    saturating, signed = inexact & (chance > 0.05), inexact & (inward * ends > 0)
    signed &= True if stated is None else np.isinf(stated)
    values = np.where(saturating, ends, np.where(signed, 0.0, np.nan))
    return values, np.where(saturating, chance.clip(max=_UNDECIDED), _UNDECIDED * signed)


def _ties(Y: Array, tolerance: Array, distinct: Array, zero: Array) -> tuple[Array, Array]:
    """The values `(3, m)` that more runs share than rounding explains, and those runs `(3, n, m)`.

    The number of a value's repeats is taken as Poisson, at the rate seen among the other values.
    An end at exactly `zero` needs no repeat.
    """
    values = np.array([Y.min(0), Y.max(0), stats.mode(Y, axis=0).mode])
    rows = abs(Y - values[:, None]) <= tolerance
    rows[2] &= ~rows[0] & ~rows[1]
    counts = rows.sum(1)
    others = distinct - (counts > 0).sum(0)
    rate = (len(Y) - counts.sum(0) - others) / np.maximum(others, 1) + _SIGNIFICANCE / 2
    chance = stats.poisson.sf(counts - 2, rate)
    chance[2] = np.where(counts[2] >= len(Y) / 4, chance[2] * distinct, 1.0)  # the best of many
    chance[:2][zero & (values[:2] == 0)] = 0
    found = chance < _SIGNIFICANCE
    return np.where(found, values, np.nan), rows & found[:, None]


def _distance(Y: Array, value: Array, inward: float) -> Array:
    """From the value; negative beyond an end."""
    return np.asarray(inward * (Y - value) if inward else abs(Y - value))


def _band(distance: Array, tied: Array) -> Array:
    """Twice the tied runs' root mean square miss, but taking in no more runs than are tied."""
    distance, count = np.nan_to_num(distance).clip(0), tied.sum(0)
    miss = np.sqrt((distance**2 * tied).sum(0) / np.maximum(count, 1))
    following = np.take_along_axis(np.sort(distance, axis=0), count[None], axis=0)[0]
    return np.asarray(np.minimum(2 * miss, following))


def _differ(x: Array, rows: Array) -> Array:
    """For each column of the mask `rows`, whether `x` varies among them."""
    return np.asarray((rows & (x[:, None] != x[rows.argmax(0)])).any(0))
