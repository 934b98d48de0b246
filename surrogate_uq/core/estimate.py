"""A figure with its interval."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .arrays import Array, choice
from .diagnostics import Diagnostic, concerning, merged
from .glossary import Glossary, Measure

Z95 = float(ndtri(0.975))
# An interval's ends are kept at these normal scores, and interpolated between them.
_SCORES = ndtri([0.5, 0.75, 0.9, 0.95, 0.975, 0.99, 0.995, 0.9995, 1 - 1e-5, 1 - 1e-9])
_AT_95 = int(np.argmin(abs(_SCORES - Z95)))
FIELDS = ("value", "low", "high", "sampling_error", "surrogate_error")  # of every table
_ALL = (*FIELDS, "input_error")
_KEPT = (*_ALL, "diagnostics")


def _plain(values: Any) -> Any:
    array = np.asarray(values, dtype=float)
    return float(array) if array.ndim == 0 else array


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A figure and its 95% interval: floats for one output, arrays for several.

    Attributes
    ----------
    value
        The best single figure.
    low, high
        The 95% interval. NaN where the surrogate's error is unknown.
    sampling_error, surrogate_error
        Standard errors: from the finite sample, and from what the runs leave open.
    input_error
        The standard error from inputs that are known only from measurements. Tables show it only
        where there is one.
    trusted, warnings
        Whether nothing speaks against this figure, and what does.

    Examples
    --------
    >>> Estimate(10.0, 8.04, 11.96, 1.0, 0.0).interval(0.95, side="upper")  # doctest: +ELLIPSIS
    (-inf, 11.64...)
    """

    value: Any
    low: Any
    high: Any
    sampling_error: Any
    surrogate_error: Any
    input_error: Any = 0.0
    ends: Array | None = field(default=None, kw_only=True)
    # For each figure, a dict whose keys are its diagnostics: an ordered set, and no sequence.
    diagnostics: Any = field(default=None, kw_only=True)
    # What each figure is measured in, for a report. Figures computed from it have none.
    measure: Measure | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        own = np.asarray({} if self.diagnostics is None else self.diagnostics, dtype=object)
        shape = np.shape(self.value)
        object.__setattr__(self, "diagnostics", np.broadcast_to(own, shape) if shape else own)
        for name in _ALL:
            given = getattr(self, name)
            full = np.broadcast_to(given, shape).astype(float) if shape else float(given)
            object.__setattr__(self, name, full)

    @staticmethod
    def from_ends(
        value: Any,
        ends: Callable[[float], tuple[Any, Any]],
        sampling_error: Any,
        surrogate_error: Any,
        input_error: Any = 0.0,
    ) -> "Estimate":
        """Build from `ends(z)`: the bounds that each miss with probability Φ(-z)."""
        table = np.array([np.broadcast_arrays(*ends(z), value)[:2] for z in _SCORES], dtype=float)
        low, high = table[_AT_95]
        table = np.moveaxis(table, (0, 1), (-2, -1))
        return Estimate(value, low, high, sampling_error, surrogate_error, input_error, ends=table)

    @staticmethod
    def join(parts: "list[Estimate]", combine: Callable[[list[Any]], Any] = np.stack) -> "Estimate":
        """Several estimates as one, along a new first axis (or by `np.concatenate`)."""
        fields = {name: combine([getattr(part, name) for part in parts]) for name in _KEPT}
        joined = Estimate(**fields, ends=combine([part._table() for part in parts]))
        own = [part.measure for part in parts if part.measure]
        if len(own) < len(parts) or any(each.power != own[0].power for each in own):
            return joined
        return replace(joined, measure=replace(own[0], name=combine([each.name for each in own])))

    @property
    def warnings(self) -> list[Diagnostic]:
        return merged(each for own in self.diagnostics.flat for each in own)

    @property
    def trusted(self) -> bool:
        return not any(self.diagnostics.flat)

    def flagged(self, diagnostics: Sequence[Diagnostic], names: Sequence[str] = ()) -> "Estimate":
        """With more diagnostics. Given the outputs of its first axis, each gets only its own."""
        more: Any = dict.fromkeys(diagnostics)
        if names and any(each.outputs for each in diagnostics):
            own: Any = [dict.fromkeys(concerning(diagnostics, [name])) for name in names]
            more = np.reshape(own, (-1, *[1] * (np.ndim(self.value) - 1)))
        return replace(self.plain(), diagnostics=self.diagnostics | np.asarray(more, dtype=object))

    def measured(self, names: Any, power: int, glossary: Glossary) -> Self:
        """In the units of these inputs or outputs, which are broadcast to its shape."""
        names = np.broadcast_to(np.asarray(names, dtype=object), np.shape(self.value))
        return replace(self, measure=Measure(names, power, glossary))

    def plain(self) -> "Estimate":
        """Without what a subclass adds."""
        return Estimate(**{name: getattr(self, name) for name in (*_KEPT, "ends")})

    @property
    def fields(self) -> tuple[str, ...]:
        """The columns of its table."""
        return _ALL if np.any(self.input_error) else FIELDS

    def half_widths(self, z: float) -> tuple[Any, Any]:
        """How far down and up the bounds lie that each miss with probability Φ(-z)."""
        low, high = self._bounds(z)
        return self.value - low, high - self.value

    def _table(self) -> Array:
        if self.ends is not None:
            return self.ends
        value = np.asarray(self.value)[..., None, None]
        widths = np.stack([self.low, self.high], axis=-1)[..., None, :] - value
        stretch = _SCORES[:, None] / Z95
        return value + np.where(stretch > 0, widths, 0.0) * stretch

    def extended(self, down: float, up: float, limits: tuple[float, float]) -> "Estimate":
        """With `low` and `high` so much further out within `limits`, on the surrogate's account."""
        ends = self._table() + np.outer((_SCORES / Z95).clip(max=1), [-down, up])
        ends = ends.clip(*limits)
        low, high = np.moveaxis(ends[..., _AT_95, :], -1, 0)
        error = np.hypot(self.surrogate_error, max(down, up) / Z95)
        return replace(self.plain(), low=low, high=high, surrogate_error=error, ends=ends)

    def interval(self, confidence: float = 0.95, side: str = "both") -> tuple[Any, Any]:
        """The interval `(low, high)` at any confidence.

        `side="upper"` gives `(-inf, bound)` and `side="lower"` gives `(bound, inf)`.
        """
        choice("side", side, ("both", "lower", "upper"))
        least = 0.0 if side == "both" else 0.5
        if not least < confidence <= 1 - 2e-9:
            raise ValueError(f"confidence must lie between {least:g} and 1, got {confidence!r}.")
        low, high = self._bounds(ndtri(0.5 + confidence / 2 if side == "both" else confidence))
        if side == "upper":
            low = np.full_like(low, -np.inf)
        if side == "lower":
            high = np.full_like(high, np.inf)
        return _plain(low), _plain(high)

    def _bounds(self, z: float) -> Array:
        k = int(np.clip(np.searchsorted(_SCORES, z), 1, len(_SCORES) - 1))
        share = (z - _SCORES[k - 1]) / (_SCORES[k] - _SCORES[k - 1])
        before, after = self._table()[..., k - 1, :], self._table()[..., k, :]
        with np.errstate(invalid="ignore"):
            between = after + (1 - share) * (before - after)
        return np.moveaxis(np.where(np.isinf(after), after, between), -1, 0)

    def __getitem__(self, index: Any) -> "Estimate":
        fields = {name: getattr(self, name)[index] for name in _KEPT}
        kept = (*index, slice(None), slice(None)) if isinstance(index, tuple) else index
        ends = None if self.ends is None else self.ends[kept]
        return Estimate(**fields, ends=ends, measure=self.measure and self.measure[index])

    def __float__(self) -> float:
        return float(np.asarray(self.value).item())

    def keeping(self, kept: Callable[[Diagnostic], bool]) -> Self:
        """One figure with only some of its warnings."""
        own = replace(self, diagnostics=None).flagged(list(filter(kept, self.warnings)))
        return replace(self, diagnostics=own.diagnostics)

    def to_frame(self) -> pd.DataFrame:
        """One row per figure, one column per field."""
        return pd.DataFrame({name: np.ravel(getattr(self, name)) for name in self.fields})

    def __str__(self) -> str:
        if np.ndim(self.value):
            return str(marked(self.to_frame(), list(self.diagnostics.flat)))
        return self._text(*rounded(self.value, self.low, self.high))

    def __format__(self, spec: str) -> str:
        if not spec or np.ndim(self.value):
            return super().__format__(spec)
        return self._text(*(format(x, spec) for x in (self.value, self.low, self.high)))

    def _text(self, value: str, low: str, high: str) -> str:
        interval = "no interval" if np.isnan(self.low) else f"95%: {low} to {high}"
        return f"{value} ({interval}{'' if self.trusted else '; not trusted'})"

    def __repr__(self) -> str:
        names = [*self.fields, *["trusted"] * (not self.trusted)]
        return f"Estimate({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"


@dataclass(frozen=True, eq=False, repr=False)
class ProbabilityEstimate(Estimate):
    """An `Estimate` that also says in how many of the `runs` themselves the event occurs.

    Its text says so only if they are `representative` of the inputs.
    """

    runs_passed: int | None = None
    runs: int | None = None
    representative: bool = False

    def __str__(self) -> str:
        seen = f"; it occurs in {self.runs_passed} of the {self.runs} runs"
        return super().__str__() + seen * self.representative


def marked(table: pd.DataFrame, warnings: Sequence[Any]) -> pd.DataFrame:
    """With a column that says "not trusted" in the rows that have `warnings`, if any has."""
    marks = ["not trusted" if own else "" for own in warnings]
    return table.assign(verdict=marks) if any(marks) else table


def rounded(value: float, low: float, high: float) -> tuple[str, str, str]:
    """A figure and its bounds as text, with enough digits to tell the bounds apart."""
    size, width, digits = max(abs(value), abs(low), abs(high)), high - low, 6
    if np.isfinite(width) and width > 0:
        digits = int(np.clip(np.floor(np.log10(size)) - np.floor(np.log10(width)) + 2, 3, 12))
    if 1 <= size < 1e7:
        digits = max(digits, int(np.log10(size)) + 1)
    return f"{value:.{digits}g}", f"{low:.{digits}g}", f"{high:.{digits}g}"
