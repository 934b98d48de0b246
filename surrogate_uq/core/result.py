"""What every result offers: a verdict, its figures, a table, a text form and a notebook form."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from html import escape
from inspect import cleandoc
from typing import TYPE_CHECKING, Any, TypeVar, cast

import pandas as pd

from .diagnostics import Diagnostic, concerning, merged
from .estimate import marked, rounded
from .figure import Figure, frame
from .glossary import Glossary, plotting_with

_MOST_ROWS = 80
_MOST_DESCRIPTIONS = 12
_DEPTH = 3  # a result, its parts, and their parts
_PURE_COLUMNS = ("coverage", "effective_samples", "below", "rate", "distance", "failed runs")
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
        with plotting_with(arguments[0] if arguments else None):
            return plot(*arguments, **options)

    return cast(Plot, with_units)


class Limits(str):
    """The note that says what a result's intervals leave out. A report gives it only once."""


def left_out(measured: Sequence[str] = ()) -> Limits:
    """The usual limits, of a result that carries the error of these `measured` inputs."""
    which = " that were stated, not measured" if measured else ""
    return Limits(
        "The intervals leave out errors of the simulator itself and of the input "
        f"distributions{which}."
    )


@dataclass(frozen=True)
class Summary:
    """A result as a reader sees it: a title, a table, and sentences below the table.

    `figures` are the table's rows, where those are estimates.
    """

    title: str
    table: pd.DataFrame
    notes: Sequence[str] = ()
    figures: Sequence[Figure] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "notes", [note for note in self.notes if note])

    @staticmethod
    def of(title: str, figures: Sequence[Figure], notes: Sequence[str] = ()) -> "Summary":
        """With the figures' frame. The title names a single output, so the rows do not."""
        table = frame(figures)
        if "output" in table.index.names and len(table.index.unique("output")) == 1:
            table = table.droplevel("output")
        return Summary(title, table, notes, figures=figures)

    def annotated(self, glossary: Glossary, warnings: Sequence[Diagnostic] = ()) -> pd.DataFrame:
        """The table with each row's unit and verdict, where there are any.

        A figure has its own. A row that is named after an input or an output has that one's unit,
        and an output's row is judged by those of the `warnings` that concern it.
        """
        table, names = self.table.copy(), self.table.index
        units = [figure.unit(glossary) for figure in self.figures]
        own = [figure.estimate.warnings for figure in self.figures]
        if not self.figures and names.name in ("input", "output"):
            units = list(map(glossary.unit, names))
            own = [concerning(warnings, [name]) for name in names if names.name == "output"]
        if any(units):
            # The unit ends the columns that it applies to.
            pure = [k for k, column in enumerate(table) if column in _PURE_COLUMNS]
            table.insert(min(pure, default=table.shape[1]), "unit", units)
        return marked(table, own)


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

    def figures(self) -> list[Figure]:
        """Each estimate, with what it is of.

        Returns
        -------
        list of Figure
            Empty for a result whose numbers have no intervals.
        """
        return []

    def to_frame(self) -> pd.DataFrame:
        """The result's figures as a table.

        Returns
        -------
        DataFrame
        """
        return frame(self.figures())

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
        table, rows = readable(summary.annotated(glossary, self.warnings)), summary.table.index
        levels = [None if name is None else glossary.label(str(name)) for name in rows.names]
        seen = {*summary.title.replace(",", " ").split(), *names, *rows.names}
        seen.update(*(rows.get_level_values(k) for k in range(rows.nlevels)))
        about = [f"{name}: {text}" for name, text in glossary.descriptions.items() if name in seen]
        notes = [*about * (len(about) <= _MOST_DESCRIPTIONS), *summary.notes]
        return replace(summary, table=table.set_axis(rows.set_names(levels)), notes=notes)

    def _cautions(self, figures: Sequence[Figure]) -> list[Diagnostic]:
        """The warnings that some of the figures have, of kinds that the result itself has not."""
        said = {each.kind for each in self.warnings}
        own = merged(each for figure in figures for each in figure.estimate.warnings)
        return [each for each in own if each.kind not in said]

    def __repr__(self) -> str:
        summary = self._readable()
        table = summary.table.to_string(max_rows=_MOST_ROWS, float_format="{:.4g}".format)
        warnings = [
            f"WARNING: {text}" for text in [*self.warnings, *self._cautions(summary.figures)]
        ]
        return "\n".join([summary.title, *warnings, "", table, "", *summary.notes]).rstrip()

    __str__ = __repr__  # for a result that is an `Estimate` too

    def _repr_html_(self) -> str:
        summary = self._readable()
        table = summary.table.to_html(max_rows=_MOST_ROWS, float_format="{:.4g}".format)
        found = [*self.warnings, *self._cautions(summary.figures)]
        warnings = "".join(f"<p><b>Warning:</b> {escape(text)}</p>" for text in found)
        notes = "<br>".join(map(escape, summary.notes))
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{escape(summary.title)}</b></p>{warnings}{table}<p>{notes}</p></div>"
        )
