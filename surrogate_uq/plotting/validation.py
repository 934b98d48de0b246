"""Predicted against actual."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..core.arrays import Array
from .marks import BLUE, GREY, RED
from .style import panels, quantity, text, with_legend


def plot_validation(columns: Sequence[Array], q2: Mapping[str, str], ax: Any) -> Any:
    """A panel for each output in `q2`. Runs outside their bar stand out.

    `columns` are the actual values `(runs, outputs)`, their predictions and the bars' half-widths.
    """
    grid, (actual, predicted, bars) = panels(ax, len(q2)), columns
    size = min(1.0, (100 / len(actual)) ** 0.3)  # so that many runs do not merge into a blot
    for panel, name, y, guess, bar in zip(grid, q2, actual.T, predicted.T, bars.T):
        missed = abs(y - guess) > bar + 1e-12 * abs(y)
        panel.axline((guess.mean(), guess.mean()), slope=1, color=GREY, linewidth=1)
        for rows, colour, marker, label in (
            (~missed, BLUE, "o", "inside its 95% bar"),
            (missed, RED, "x", "outside"),
        ):
            if rows.any():
                panel.errorbar(
                    y[rows], guess[rows], bar[rows], fmt=marker, color=colour, ms=3.5 * size,
                    elinewidth=0.6 * size**2, alpha=0.8, label=label,
                )  # fmt: skip
        across, up = (quantity(label, name) for label in ("actual", "predicted, unseen"))
        panel.set(xlabel=across, ylabel=up, title=text(f"{name}: Q² = {q2[name]}"))
        panel.locator_params(nbins=5)
    return with_legend(grid)
