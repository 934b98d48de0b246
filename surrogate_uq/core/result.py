"""What every result offers: a verdict, a table, a text form and a notebook form."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, wraps
from html import escape
from inspect import cleandoc
from typing import TYPE_CHECKING, Any, TypeVar, cast

import pandas as pd

from .estimate import rounded
from .glossary import PLOTTED, Glossary

LEFT_OUT = "The intervals leave out errors of the simulator itself and of the input laws."
_MOST_ROWS = 80
_MOST_DESCRIPTIONS = 12
_DEPTH = 3  # a result, its parts, and their parts
_PURE_COLUMNS = ("coverage", "effective_samples", "below", "rate", "distance")
_AXES = """
ax : Axes or list of Axes, optional
    Where to draw, one for each panel; by default a new figure.

Returns
-------
Axes, or a list of them for several panels"""

Plot = TypeVar("Plot", bound=Callable[..., Any])


def draws_on_axes(plot: Plot) -> Plot:
    """Give a result's plot the units on its axes, and the end of the docstring that all share."""
    own = cleandoc(plot.__doc__ or "")
    plot.__doc__ = own + ("" if "Parameters" in own else "\n\nParameters\n----------") + _AXES

    @wraps(plot)
    def with_units(*arguments: Any, **options: Any) -> Any:
        token = PLOTTED.set(Glossary.of(arguments[:1]))
        try:
            return plot(*arguments, **options)
        finally:
            PLOTTED.reset(token)

    return cast(Plot, with_units)


def left_out(measured: Sequence[str]) -> str:
    """`LEFT_OUT`, for a result that carries the error of these `measured` inputs."""
    return LEFT_OUT.removesuffix(".") + " that were stated, not measured." if measured else LEFT_OUT


@dataclass(frozen=True)
class Summary:
    """A result as a reader sees it: a title, a table, and sentences below the table.

    `units` holds each row's unit. Without it, they follow from the rows' output and statistic.
    """

    title: str
    table: pd.DataFrame
    notes: Sequence[str] = ()
    units: Sequence[str] | None = None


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


def parts_of(result: Any, whole: tuple[type, ...] = ()) -> list[Any]:
    """The result's fields, and theirs, the nearest first. What is `whole` is not taken apart."""

    def opens(part: Any) -> bool:
        ours = type(part).__module__.startswith("surrogate_uq.") or isinstance(part, Result)
        return ours and hasattr(part, "__dict__") and not isinstance(part, whole)

    found: list[Any] = []
    level: list[Any] = [result]
    for _ in range(_DEPTH):
        level = [part for p in level if opens(p) for part in vars(p).values()]
        level = [one for p in level for one in (p[:2] if isinstance(p, list | tuple) else [p])]
        found += level
    return found


class Result(ABC):
    """Base of all results. A dataclass that derives from it sets `repr=False`."""

    if TYPE_CHECKING:

        @property
        def warnings(self) -> Any:
            """Why the result should not be trusted; empty where nothing speaks against it."""

    @property
    def trusted(self) -> bool:
        """Whether the result carries no warning."""
        return not self.warnings

    @cached_property  # which, unlike a property, a field of the same name may replace
    def glossary(self) -> Glossary:
        """The `units` and `descriptions` of the inputs and outputs behind the result."""
        return Glossary.of(parts_of(self))

    @property
    def surrogates(self) -> list[Any]:
        """The fitted surrogates whose error the figures include."""
        found = [each for part in parts_of(self) for each in getattr(part, "fits", ())]
        return list({id(fit.surrogate.fitted_): fit.surrogate for fit in found}.values())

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

    def _readable(self) -> Summary:
        """The summary with its figures rounded, their units beside them and descriptions below."""
        summary, glossary, names = self.summary(), self.glossary, list(getattr(self, "names", ()))
        table, rows, units = readable(summary.table), summary.table.index, summary.units
        if units is None:
            units = glossary.by_row(rows, names[0] if len(names) == 1 else "")
        if any(units):
            # The unit ends the columns that it applies to.
            pure = [k for k, column in enumerate(table) if column in _PURE_COLUMNS]
            table = table.copy()
            table.insert(min(pure, default=table.shape[1]), "unit", list(units))
        levels = [None if name is None else glossary.label(str(name)) for name in rows.names]
        seen = {*summary.title.replace(",", " ").split(), *names, *rows.names}
        seen.update(*(rows.get_level_values(k) for k in range(rows.nlevels)))
        about = [f"{name}: {text}" for name, text in glossary.descriptions.items() if name in seen]
        notes = [*about * (len(about) <= _MOST_DESCRIPTIONS), *summary.notes]
        return Summary(summary.title, table.set_axis(rows.set_names(levels)), notes)

    def __repr__(self) -> str:
        summary = self._readable()
        table = summary.table.to_string(max_rows=_MOST_ROWS, float_format="{:.4g}".format)
        alarms = [f"WARNING: {text}" for text in self.warnings]
        return "\n".join([summary.title, *alarms, "", table, "", *summary.notes]).rstrip()

    def _repr_html_(self) -> str:
        summary = self._readable()
        table = summary.table.to_html(max_rows=_MOST_ROWS, float_format="{:.4g}".format)
        alarms = "".join(f"<p><b>Warning:</b> {escape(text)}</p>" for text in self.warnings)
        notes = "<br>".join(map(escape, summary.notes))
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{escape(summary.title)}</b></p>{alarms}{table}<p>{notes}</p></div>"
        )
