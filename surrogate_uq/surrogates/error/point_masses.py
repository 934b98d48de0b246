"""Values that an output takes exactly: a floor, a cap, a dead band, or whole numbers.

A smooth fit oscillates about such a value, so a threshold there would split its probability at
random. Predictions and draws that come within the fit's error of it are therefore set to it.

Runs also tie by accident of printed digits, and an output less its minimum has one run at 0. So
each point mass has a posterior probability, and only that share of the draws has it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np
from scipy import stats
from scipy.special import expit, logit, stdtr

from ...core.arrays import Array
from .held_out import HeldOutRuns, draw_uniforms

ROUNDING = 1e-9  # of an output's range
LEAST_CHANCE = 0.05  # a less probable feature is left out: it could not move a 95% interval
_DEAD_BANDS = 3  # of one output
_FREEDOM = 4  # of the Student t that held-out errors follow
_TIE_RATE = 0.001  # accidental repeats of a value, where nothing shows that it was rounded
# The prior odds of a point mass at an end and between the ends, and their factor at exactly 0.
_END_ODDS, _INNER_ODDS, _AT_ZERO = 0.1, 0.05, 20.0
_OVERSHOOT = 0.25  # how far the smooth trend misses a tied run, in the output's standard deviations
_UNDECIDED = 0.4  # the probability of a bound that the runs neither show nor rule out
_SATURATION_ODDS = 0.002  # of a bound just at the most extreme run


@dataclass(frozen=True)
class PointMasses:
    """Each output's tied values: in row 0 a floor, in row 1 a cap, and then dead bands.

    Attributes
    ----------
    values : array (k, m)
        The tied values or possible bounds, NaN where there is none.
    bands, widest : array (k, m)
        How near to each a prediction is set to it, and a draw at most.
    chances, bounding : array (k, m)
        The probabilities that the value is a point mass, and that the output cannot pass it.
    whole : array (m,)
        How near to a whole number a prediction is set to it: 0.5 for a count, 0 for most outputs.
    in_predict : bool
        Whether `predict` applies them, as the draws and the analyses do.
    """

    values: Array
    bands: Array
    widest: Array
    chances: Array
    bounding: Array
    whole: Array
    in_predict: bool = True

    @staticmethod
    def of(runs: HeldOutRuns, bounds: Array | None = None) -> "PointMasses | None":
        """None if no output has any. Stated `bounds` `(2, m)` settle whether it can change sign."""
        Y, scattered = runs.Y, runs.scattered
        (n, m), tolerance = Y.shape, ROUNDING * np.ptp(Y, axis=0)
        distinct = 1 + (np.diff(np.sort(Y, axis=0), axis=0) > tolerance).sum(0)
        usable = runs.deterministic & (distinct > 1)
        # Round inputs give whole outputs too, but only a count leaves residuals from its steps.
        stepped = (distinct < n) & (np.median(abs(runs.predicted - Y), axis=0) > 0.1)
        counts = runs.discrete | (scattered & stepped)
        whole = np.where(counts, 0.5, tolerance) * (usable & (Y % 1 == 0).all(0))
        values = np.full((2 + _DEAD_BANDS, m), np.nan)
        bands, widest, chances, bounding = np.zeros((4, *values.shape))
        values[:2], bounding[:2] = _possible_bounds(runs, usable, bounds)
        tied = np.flatnonzero(usable & ((distinct < n) | (scattered & (Y == 0).any(0))))
        for k, (value, log_odds) in enumerate(_ties(Y[:, tied], tolerance[tied])):
            inward, rows = _inward(k), abs(Y[:, tied] - value) <= tolerance[tied]
            evidence = _held_out_evidence(runs, tied, value, rows, inward)
            found = (chance := expit(log_odds + evidence)) > LEAST_CHANCE
            columns, value, rows = tied[found], value[found], rows[:, found]
            distance = _distance(runs.predicted[:, columns], value, inward)
            both = _bands(distance, runs.std[:, columns], rows)
            values[k, columns], chances[k, columns] = value, chance[found]
            bands[k, columns], widest[k, columns] = scattered * both + tolerance[columns]
            # Runs that agree in some input may tie because it alone matters: no sign of a bound.
            apart = np.all([_differ(x, rows) for x in runs.X.T if np.ptp(x)], axis=0)
            undecided = np.minimum(log_odds, logit(_UNDECIDED))[found]
            log_odds = np.where(
                scattered & (apart | (rows.sum(0) == 1)), log_odds[found], undecided
            )
            bounding[k, columns] = abs(inward) * expit(log_odds + evidence[found])
        if np.isnan(values).all() and not whole.any():
            return None
        used = 3 + np.flatnonzero(bands[2:].any(1)).max(initial=-1)
        return PointMasses(
            values[:used], bands[:used], widest[:used], chances[:used], bounding[:used], whole
        )

    def __call__(self, Y: Array, columns: slice, draws: Array | None = None) -> Array:
        """For predictions `(rows, columns)`, or draws `(n, rows, columns)`.

        Where the tied region ends is uncertain, so the draws' bands vary exponentially.
        """
        stretch = 0.25 - 1.25 * np.log(draw_uniforms(draws, 0)) if draws is not None else 1.0
        level = draw_uniforms(draws, 1)
        parts = self.values, self.bands, self.widest, self.chances, self.bounding
        for k in range(len(self.values)):
            value, band, widest, chance, bounding = (part[k, columns] for part in parts)
            if band.any():
                band = np.minimum(stretch * band, widest) * (level < chance)
                Y = np.where(abs(Y - value) <= band, value, Y)
            if (holds := level < bounding).any():
                limit = np.where(holds, value, -_inward(k) * np.inf)
                Y = np.maximum(Y, limit) if _inward(k) > 0 else np.minimum(Y, limit)
        if self.whole[columns].any():
            Y = np.where(abs(Y - Y.round()) <= self.whole[columns], Y.round(), Y)
        return Y

    def describe(self, column: int) -> list[str]:
        """What was inferred of one output, such as "a floor at 0 (probability 0.8)"."""
        kinds = chain(["a floor", "a cap"], repeat("a dead band"))
        chances = np.vstack([self.bounding[:2], self.chances[2:]])[:, column]
        found: dict[str, str] = {}  # values that read the same are named once
        for kind, value, band, chance in zip(
            kinds, self.values[:, column], self.bands[:, column], chances
        ):
            if band and chance > LEAST_CHANCE:
                doubt = f" (probability {chance:.2f})" * bool(chance < 0.995)
                found.setdefault(f"{value:.6g}", f"{kind} at {value:.6g}{doubt}")
        return ["whole numbers only"] * bool(self.whole[column] == 0.5) + [*found.values()]


def _inward(row: int) -> float:
    """The direction from a tied value to the other values; 0 for a dead band."""
    return {0: 1.0, 1: -1.0}.get(row, 0.0)


def _possible_bounds(runs: HeldOutRuns, usable: Array, stated: Array | None) -> tuple[Array, Array]:
    """A lower and an upper bound `(2, m)` that some draws keep to, and the share that do.

    An output that saturates stays short of where its held-out predictions go. The Bayes factor for
    a bound at the extreme run is the inverse chance that, without one, no run passed it. Failing
    that, an output of one sign may be unable to change it, unless its formula was found exactly.
    """
    ends, inward = np.array([runs.Y.min(0), runs.Y.max(0)]), np.array([[1.0], [-1.0]])
    scores = inward[:, None] * (runs.predicted - ends[:, None]) / np.maximum(runs.std, 1e-300)
    chance = expit(np.log(_SATURATION_ODDS) - np.log(stdtr(_FREEDOM, scores.clip(-1e3))).sum(1))
    inexact = usable & (abs(runs.predicted - runs.Y).max(0) > 1e3 * ROUNDING * np.ptp(ends, axis=0))
    saturating, signed = inexact & (chance > LEAST_CHANCE), inexact & (inward * ends >= 0)
    signed &= True if stated is None else np.isinf(stated)
    values = np.where(saturating, ends, np.where(signed, 0.0, np.nan))
    return values, np.where(saturating, chance.clip(max=_UNDECIDED), _UNDECIDED * signed)


def _ties(Y: Array, tolerance: Array) -> Iterator[tuple[Array, Array]]:
    """The least, the greatest and the likeliest inner values, with a point mass's log odds at each.

    A point mass holds k of n runs with probability 1 / (k log n). Without one, a value's repeats
    are Poisson, at the rate of all values, of its neighbours or of its printed digits.
    """
    (n, m), ordered = Y.shape, np.sort(Y, axis=0)
    if not m:
        return
    columns = np.broadcast_to(np.arange(m), Y.shape)
    ranks = np.cumsum(np.diff(ordered, axis=0, prepend=ordered[:1]) > tolerance, axis=0)
    counts, values, last = np.zeros(Y.shape), np.full(Y.shape, np.nan), ranks[-1]
    np.add.at(counts, (ranks, columns), 1)
    values[ranks, columns] = ordered
    repeats, place = (counts - 1).clip(0), np.arange(n)[:, None]
    inner = (place > 0) & (place < last)
    # The most repeated inner values may be point masses themselves, and are left out of the rate.
    usual = np.sort(repeats * inner, axis=0)[:-_DEAD_BANDS].sum(0) / np.maximum(last - 1, 1)
    # The ranks of five distinct values around each one.
    around = ((place - 2).clip(0, (last - 4).clip(0)) + np.arange(5)[:, None, None]).clip(max=last)
    beside, printed = (repeats * inner)[around, columns], np.zeros(Y.shape)
    if (shown := (repeats > 0) & (last >= 4)).any():
        printed[shown] = _printed_step(np.diff(values[around, columns][:, shown], axis=0))
    local = inner * np.minimum(beside[:2].max(0), beside[3:].max(0))
    rate = np.maximum(usual, np.maximum(local, printed)) + _TIE_RATE
    # Any of the inner values might have been the one.
    prior = np.where(inner, _INNER_ODDS / np.where(values == 0, 1, last), _END_ODDS)
    prior = np.where(values == 0, _AT_ZERO * prior, prior * (repeats > 0)) * (counts > 0)
    with np.errstate(divide="ignore"):
        log_odds = np.log(prior / (counts.clip(1) * np.log(n + 1)))
    log_odds -= np.log(stats.poisson.sf(repeats - 1, rate).clip(1e-300))
    best = np.argsort(np.where(inner, -log_odds, np.inf), axis=0)[:_DEAD_BANDS]
    yield values[0], log_odds[0]
    yield ordered[-1], log_odds[last, columns[0]]
    for row in best:
        yield values[row, columns[0]], np.where(inner, log_odds, -np.inf)[row, columns[0]]


def _printed_step(spacings: Array) -> Array:
    """The greatest common divisor of spacings `(k, n)` over their mean, by Euclid's algorithm.

    It is the rate at which rounding makes ties, in any units, and about 0 for unrounded values.
    """
    step, *others = spacings / spacings.mean(0)
    for rest in others:
        while (going := rest > 1e-5).any():
            divisor = np.where(going, rest, step)
            step, rest = divisor, going * abs(step - divisor * np.round(step / divisor))
    return np.asarray(step)


def _held_out_evidence(
    runs: HeldOutRuns, columns: Array, value: Array, rows: Array, inward: float
) -> Array:
    """The log Bayes factor for a point mass, from the held-out predictions of its tied `rows`.

    A smooth output is predicted to within its standard error s. Under a point mass the prediction
    misses by up to about τ, and at an end outwards: p = F(z) / τ against f(z) / s. Of k tied runs,
    all but two may instead be predicted well because the fit has learned the flat region from the
    others.
    """
    spread = runs.Y[:, columns].std(0)
    std = runs.std[:, columns] + ROUNDING * spread
    z = ((value - runs.predicted[:, columns]) / std).clip(-1e6, 1e6)
    missing = stdtr(_FREEDOM, inward * z) / np.hypot(_OVERSHOOT * spread, 1.25 * std)
    ratios = missing * std / stats.t.pdf(z, _FREEDOM)
    learned = (1 - 2 / rows.sum(0).clip(1)).clip(0)
    return np.asarray((np.log(learned + (1 - learned) * ratios + 1e-300) * rows).sum(0))


def _distance(Y: Array, value: Array, inward: float) -> Array:
    """From the value; negative beyond an end."""
    return np.asarray(inward * (Y - value) if inward else abs(Y - value))


def _bands(distance: Array, std: Array, tied: Array) -> Array:
    """Twice the k tied runs' RMS error, but containing at most k held-out predictions.

    A draw may miss by more than the fit, so the error is at least what one `std` reaches inside.
    Then the widest band, which takes in the Poisson upper limit k + 2√k + 2 of the predictions.
    """
    errors = np.nan_to_num(np.maximum(distance, distance.clip(max=0) + std)).clip(0)
    distance, k = np.nan_to_num(distance).clip(0), tied.sum(0)
    miss = np.sqrt((errors**2 * tied).sum(0) / np.maximum(k, 1))
    ranks = np.array([k, k + 2 * np.sqrt(k) + 2], dtype=int).clip(max=len(distance) - 1)
    band, widest = np.take_along_axis(np.sort(distance, axis=0), ranks, axis=0)
    return np.array([np.minimum(2 * miss, band), widest])


def _differ(x: Array, rows: Array) -> Array:
    """For each column of the mask `rows`, whether `x` varies among them."""
    return np.asarray((rows & (x[:, None] != x[rows.argmax(0)])).any(0))
