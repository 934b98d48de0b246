"""Many outputs in one picture."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .marks import DARK
from .style import FULL_WIDTH, axes, text, unwrapped

_MOST_INPUTS = 15
_LEAST_SHARE = 0.05  # a smaller one gets no number


def plot_share_map(shares: pd.DataFrame, ax: Axes | None) -> Any:
    """Shares of variance, a row per input and a column per output; the leading inputs on top."""
    shown = shares.loc[shares.mean(axis=1).fillna(0).nlargest(_MOST_INPUTS).index]
    names = [text(name) for name in shown.columns]
    if ax is None:
        ax = axes(None)
        below = max(map(len, names)) / 13
        size = min(3.5 + 0.4 * len(names), FULL_WIDTH), 1 + below + 0.26 * len(shown)
        ax.figure.set_size_inches(size)  # type: ignore[union-attr]
    ax.imshow(shown, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for row, column in np.argwhere(shown.to_numpy() >= _LEAST_SHARE):
        value = shown.iat[row, column]
        colour = "white" if value > 0.55 else DARK
        ax.text(column, row, f"{100 * value:.0f}", ha="center", va="center", c=colour, size=8)
    ax.set_xticks(range(len(names)), names, rotation=90 * (max(map(len, names)) > 2), size=9)
    ax.set_yticks(range(len(shown)), [text(name) for name in shown.index])
    some = f" ({len(shown)} of {len(shares)} inputs)" * (len(shown) < len(shares))
    ax.set_title(f"Percent of each output's variance{some}", size="medium")
    ax.spines[:].set_visible(False)
    return unwrapped([ax])
