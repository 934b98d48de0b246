"""Choosing among the outputs of a model or a result."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import numpy as np

from ...core.diagnostics import Diagnostic, concerning
from ...core.names import OutputKey, output_position
from ...surrogates.reduction import SEPARATE_OUTPUTS
from .statistics import Probability, Statistic

S = TypeVar("S", bound=Statistic)
FEW_OUTPUTS = SEPARATE_OUTPUTS  # more are shown as a field
_SHOWN = 5


def output_column(names: Sequence[str], output: OutputKey | None, what: str) -> int:
    """The position of the one output that `what` is about."""
    if output is None and len(names) > 1:
        raise ValueError(
            f"{what} needs one output, but the model has {len(names)}. "
            f"Select it, as in output={names[0]!r}."
        )
    try:
        return 0 if output is None else output_position(list(names), output)
    except (LookupError, TypeError):
        raise ValueError(
            f"There is no output {output!r}; the outputs are {list(names)[:20]}."
        ) from None


def selected(
    names: Sequence[str], statistic: S, output: OutputKey | None = None
) -> tuple[S, slice]:
    """The statistic, told its outputs' names, and their columns: all, or the one chosen."""
    chosen = {output_column(names, k, "") for k in (output, statistic.output) if k is not None}
    if len(chosen) > 1:
        raise ValueError(f"output={output!r} contradicts the statistic's, {statistic.output!r}.")
    if not chosen and isinstance(statistic, Probability) and not statistic.joint:
        chosen = {output_column(names, None, "A threshold")}
    columns = slice(min(chosen), min(chosen) + 1) if chosen else slice(0, len(names))
    return statistic.named(names[columns]), columns


def shown_positions(m: int) -> list[int]:
    """Each of a few outputs; of a field, some that are spread along it."""
    return [int(k) for k in np.linspace(0, m - 1, m if m <= FEW_OUTPUTS else _SHOWN)]


class OutputRange:
    """Base of a dataclass about the model's outputs in `columns`. Indexing selects one."""

    columns: range
    warnings: list[Diagnostic]

    if TYPE_CHECKING:

        @property
        def names(self) -> list[str]: ...

    @property
    def _slice(self) -> slice:
        return slice(self.columns.start, self.columns.stop)

    def __len__(self) -> int:
        return len(self.columns)

    def __iter__(self) -> Iterator[Self]:
        return (self[name] for name in self.names)

    def __getitem__(self, output: OutputKey) -> Self:
        k = output_position(names := self.names, output)
        column, own = self.columns[k], concerning(self.warnings, [names[k]])
        one = replace(cast(Any, self), columns=range(column, column + 1), single=True, warnings=own)
        return cast(Self, one)

    def _one(self, what: str) -> int:
        """The column of the only output."""
        if len(self) > 1:
            raise ValueError(
                f"{what} needs one output. Select it first, as in result[{self.names[0]!r}]."
            )
        return self.columns[0]

    def _select(self, statistic: S) -> tuple[S, Self]:
        """The statistic as `selected` gives it, and the result for the outputs that it reads."""
        if statistic.output is None and isinstance(statistic, Probability) and not statistic.joint:
            self._one("A threshold")
        own = self if statistic.output is None else self[statistic.output]
        return statistic.named(own.names), own

    def _shown(self) -> list[Self]:
        return [self[self.names[k]] for k in shown_positions(len(self))]

    def _subject(self) -> str:
        """The outputs, as a title names them."""
        if len(self) == 1:
            return self.names[0]
        return f"{len(self)} outputs" + f" ({_SHOWN} shown)" * (len(self) > FEW_OUTPUTS)
