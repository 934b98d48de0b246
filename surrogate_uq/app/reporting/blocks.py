"""The pieces of a page: sections of sentences, tables and pictures. All text is plain."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...core.result import readable

MOST_ROWS = 200
_DPI = 150


@dataclass(frozen=True)
class Grid:
    """A table as text. The first `labels` columns name the rows."""

    caption: str
    head: list[str]
    rows: list[list[str]]
    labels: int
    numeric: list[bool]
    omitted: int

    @staticmethod
    def of(frame: pd.DataFrame, caption: str = "") -> "Grid":
        shown = readable(frame.head(MOST_ROWS)) if len(frame) else frame
        depth = frame.index.nlevels
        head = [name or "" for name in frame.index.names]
        head += [" ".join(name) if isinstance(name, tuple) else name for name in shown.columns]
        head = [_HEADINGS.get(name, str(name)) for name in head]
        rows = []
        before: tuple[Any, ...] = ()
        for label, *cells in shown.itertuples(name=None):
            labels = label if depth > 1 else (label,)
            repeated = [labels[: k + 1] == before[: k + 1] for k in range(depth - 1)] + [False]
            names = ["" if same else _text(name) for name, same in zip(labels, repeated)]
            rows.append([*names, *map(_text, cells)])
            before = labels
        numeric = [False] * depth + [pd.api.types.is_numeric_dtype(kind) for kind in frame.dtypes]
        return Grid(caption, head, rows, depth, numeric, len(frame) - len(shown))


_HEADINGS = {
    "sampling_error": "sampling error",
    "surrogate_error": "surrogate error",
    "narrowed_by": "narrowed by",
    "q2": "Q²",
    "rmse": "RMSE",
}


def _text(cell: Any) -> str:
    if isinstance(cell, float | np.floating):
        return "–" if np.isnan(cell) else f"{cell:.5g}"
    return str(cell)


@dataclass(frozen=True)
class Picture:
    """A PNG in base 64. A `wide` one has several panels, and gets a row of its own."""

    description: str
    png: str
    wide: bool

    @staticmethod
    def of(draw: Callable[[], Any], description: str) -> "Picture":
        """`draw` makes a new figure and returns its axes. The figure is never shown."""
        import matplotlib.pyplot as plt

        with plt.ioff():
            figure = np.ravel(draw())[0].figure
            try:
                panels = len(figure.axes)
                if panels == 1:  # smaller, so that its lettering can be read on a phone
                    figure.set_size_inches(figure.get_size_inches() * 0.82)
                buffer = io.BytesIO()
                figure.savefig(buffer, format="png", dpi=_DPI, facecolor="white")
            finally:
                plt.close(figure)
        return Picture(description, base64.b64encode(buffer.getvalue()).decode(), panels > 1)


@dataclass(frozen=True)
class Section:
    """`folded` tables and the `listing` stay closed until the reader opens them."""

    heading: str
    sentences: Sequence[str] = ()
    grids: Sequence[Grid] = ()
    pictures: Sequence[Picture] = ()
    folded: Sequence[Grid] = ()
    listing: tuple[str, str] | None = None
