"""What every result offers: a verdict, a table, a text form and a notebook form."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from inspect import cleandoc
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd

from .estimate import rounded

LEFT_OUT = "The intervals leave out errors of the simulator itself and of the input laws."
_MOST_ROWS = 80
_AXES = """
ax : Axes or list of Axes, optional
    Where to draw, one for each panel; by default a new figure.

Returns
-------
Axes, or a list of them for several panels"""

Plot = TypeVar("Plot", bound=Callable[..., Any])


def draws_on_axes(plot: Plot) -> Plot:
    """End a plot's docstring with the `ax` parameter and the return value that all plots share."""
    own = cleandoc(plot.__doc__ or "")
    plot.__doc__ = own + ("" if "Parameters" in own else "\n\nParameters\n----------") + _AXES
    return plot


def left_out(measured: Sequence[str]) -> str:
    """`LEFT_OUT`, for a result that carries the error of these `measured` inputs."""
    return LEFT_OUT.removesuffix(".") + " that were stated, not measured." if measured else LEFT_OUT


@dataclass(frozen=True)
class Summary:
    """A result as a reader sees it: a title, a table, and sentences below the table."""

    title: str
    table: pd.DataFrame
    notes: Sequence[str] = ()


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """A table of estimates with each row rounded to the width of its interval."""
    # A mean needs the digits that its spread reaches.
    if {"mean", "std"} <= set(table.select_dtypes("number").columns):
        pairs = table[["mean", "std"]].to_numpy(dtype=float)
        table = table.assign(mean=[rounded(m, m - s / 100, m + s / 100)[0] for m, s in pairs])
    if not {"value", "low", "high"} <= set(table.columns):
        return table
    bounds = ["value", "low", "high"]
    text = [rounded(*row) for row in table[bounds].to_numpy()]
    shown = table.assign(**dict(zip(bounds, map(list, zip(*text)))))
    errors = [name for name in table.columns if str(name).endswith("_error")]
    shown = shown.assign(**{name: table[name].map("{:.2g}".format) for name in errors})
    return shown.rename(columns={"low": "95% low", "high": "95% high"})


class Result(ABC):
    """Base of all results. A dataclass that derives from it sets `repr=False`."""

    if TYPE_CHECKING:

        @property
        def warnings(self) -> Sequence[str]:
            """Why the result should not be trusted; empty where nothing speaks against it."""

    @property
    def trusted(self) -> bool:
        """Whether the result carries no warning."""
        return not self.warnings

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The result's figures as a table.

        Returns
        -------
        DataFrame
        """

    @abstractmethod
    def summary(self) -> Summary:
        """What the text and notebook forms show.

        Returns
        -------
        Summary
            A `title`, a `table` and `notes`.
        """

    def __repr__(self) -> str:
        summary = self.summary()
        table = readable(summary.table).to_string(max_rows=_MOST_ROWS, float_format="{:.4g}".format)
        alarms = [f"WARNING: {text}" for text in self.warnings]
        return "\n".join([summary.title, *alarms, "", table, "", *summary.notes]).rstrip()

    def _repr_html_(self) -> str:
        summary = self.summary()
        table = readable(summary.table).to_html(max_rows=_MOST_ROWS, float_format="{:.4g}".format)
        alarms = "".join(f"<p><b>Warning:</b> {escape(text)}</p>" for text in self.warnings)
        notes = "<br>".join(map(escape, summary.notes))
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{escape(summary.title)}</b></p>{alarms}{table}<p>{notes}</p></div>"
        )
