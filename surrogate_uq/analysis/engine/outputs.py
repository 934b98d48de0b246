"""Choosing among the outputs of a result."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from ...core.alarms import Alarms
from ...core.names import OutputKey, output_position
from ...surrogates.reduction import SEPARATE_OUTPUTS

_SHOWN = 5


def shown_positions(m: int) -> list[int]:
    """Each of a few outputs; of a field, some that are spread along it."""
    return [int(k) for k in np.linspace(0, m - 1, m if m <= SEPARATE_OUTPUTS else _SHOWN)]


class OutputRange:
    """Base of a dataclass about the model's outputs in `columns`. Indexing selects one."""

    columns: range
    alarms: Alarms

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
        column = self.columns[output_position(self.names, output)]
        own = [str(alarm) for alarm in self.alarms(slice(column, column + 1))]
        one = replace(cast(Any, self), columns=range(column, column + 1), single=True, warnings=own)
        return cast(Self, one)

    def _one(self, what: str) -> int:
        """The column of the only output."""
        if len(self) > 1:
            raise ValueError(
                f"{what} needs one output. Select it first, as in result[{self.names[0]!r}]."
            )
        return self.columns[0]

    def _shown(self) -> list[Self]:
        return [self[self.names[k]] for k in shown_positions(len(self))]

    def _subject(self) -> str:
        """The outputs, as a title names them."""
        if len(self) == 1:
            return self.names[0]
        return f"{len(self)} outputs" + f" ({_SHOWN} shown)" * (len(self) > SEPARATE_OUTPUTS)
