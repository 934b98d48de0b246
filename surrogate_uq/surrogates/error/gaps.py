"""Ranges of values that an output jumps over.

A smooth fit interpolates across a jump, and so gives probability to values that never occur.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ...core.arrays import Array
from .held_out import HeldOutRuns, draw_uniforms

_MOST = 3  # gaps of one output
_NEIGHBOURS = 3  # spacings on each side that a gap is compared with
_SIGNIFICANCE = 0.01
_PRIOR_ODDS = 0.2
_MOST_CHANCE = 0.9  # a steep but continuous rise looks just the same


@dataclass(frozen=True)
class Gaps:
    """The `low` and `high` end of each output's gaps, and the `chance` of each; all `(gaps, m)`.

    `below` and `above` are how far the runs on either side typically lie from the gap, but at most
    its width: a jump cannot pull a smooth fit further than that.
    """

    low: Array
    high: Array
    below: Array
    above: Array
    chance: Array

    @staticmethod
    def of(runs: HeldOutRuns) -> "Gaps | None":
        """The spacings of the sorted outputs that are too wide for chance; None if there is none.

        Neighbouring spacings are exponential with one rate (Pyke 1965), so a spacing is r times the
        sum of k others with probability (1 + r)^-k. If c held-out predictions fall in a gap that
        holds no run, the Bayes factor for a jump is about e^c.
        """
        k, Y = _NEIGHBOURS, np.sort(runs.Y, axis=0)
        if not runs.scattered or len(Y) < 4 * k:
            return None
        widths = np.diff(Y, axis=0)[k:-k]
        around = Y[2 * k + 1 :] - Y[: -2 * k - 1] - widths
        # Beside tied values, as of a count or a rounded output, every spacing would seem wide.
        step = np.where(widths > 0, widths, np.inf).min(0, initial=np.inf)
        around = np.maximum(around, 2 * k * np.where(step < widths.max(0), step, 0.0))
        ratios = widths / (around + 1e-9 * np.ptp(Y, axis=0) + 1e-300)
        widest = np.argsort(-ratios, axis=0)[:_MOST]
        ratio, width, start, margin = (
            np.take_along_axis(each, widest, axis=0) for each in (ratios, widths, Y[k:], around / k)
        )
        low, high = start + margin / 2, start + width - margin / 2
        middle, half_width = start + width / 2, 0.4 * width
        inside = (abs(runs.predicted - middle[:, None]) < half_width[:, None]).sum(1)
        found = len(widths) * (1 + ratio) ** (-2.0 * k) < _SIGNIFICANCE
        # A fit whose residuals are all below the local spacing has resolved the output: no gap.
        found &= abs(runs.predicted - runs.Y).max(0) > margin
        chance = expit(np.log(_PRIOR_ODDS) + inside).clip(max=_MOST_CHANCE) * (
            found & runs.deterministic
        )
        if not (used := chance.any(1)).any():
            return None
        under = k + widest  # the rank of the run below each gap
        below, above = (
            np.minimum(abs(np.take_along_axis(Y, ranks, axis=0) - end), width)
            for ranks, end in ((under // 2, low), ((under + len(Y)) // 2, high))
        )
        return Gaps(*(each[used] for each in (low, high, below, above, chance)))

    def __call__(self, Y: Array, columns: slice, draws: Array | None = None) -> Array:
        """Predictions or draws, with those in a gap moved to one side of it.

        Two things are uncertain, and vary among the draws: the value within the gap at which the
        output jumps (`split`), and how far beyond the gap's end a moved value lands (`depth`).
        """
        split, depth = draw_uniforms(draws, 1), 3 * draw_uniforms(draws, 0) ** 3
        for low, high, below, above, chance in zip(*(a[:, columns] for a in vars(self).values())):
            inside = (low < Y) & (high > Y) & (draw_uniforms(draws, 2) < chance)
            if inside.any():  # few values are, and only those are worked on
                parts = np.broadcast_arrays(Y, low, high, below, above, split, depth)
                Y = Y.copy()
                Y[inside] = _moved(*(part[inside] for part in parts))
        return Y

    def describe(self, column: int) -> list[str]:
        return [
            f"a jump from about {low:.4g} to {high:.4g} (probability {chance:.2f})"
            for low, high, chance in zip(
                *(a[:, column] for a in (self.low, self.high, self.chance))
            )
            if chance
        ]


def _moved(
    y: Array, low: Array, high: Array, below: Array, above: Array, split: Array, depth: Array
) -> Array:
    position = (y - low) / (high - low)
    distance = depth * np.cbrt(2 * np.minimum(position, 1 - position))
    return np.where(position < split, low - distance * below, high + distance * above)
