"""Choosing among the outputs of a model or a result."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import numpy as np

from ...core.diagnostics import Diagnostic, concerning
from ...core.estimate import Estimate
from ...core.glossary import Glossary
from ...core.names import OutputKey, output_position, whole_name
from ...core.outputs.layout import GriddedOutput
from ...core.outputs.numbered import fields_among, scalars_among, shown_positions
from .response import Response
from .statistics import Probability, Statistic

S = TypeVar("S", bound=Statistic)


def output_column(names: Sequence[str], output: OutputKey | None, what: str) -> int:
    """The position of the one output that `what` is about."""
    if output is None and len(names) > 1:
        raise ValueError(
            f"{what} needs one output, but the model has {len(names)}. "
            f"Select it, as in output={names[0]!r}."
        )
    try:
        return 0 if output is None else output_position(list(names), output)
    except (LookupError, TypeError) as error:
        if any(whole_name(name) == output for name in names):
            raise ValueError(error.args[0]) from None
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


def fields_within(fields: Sequence[GriddedOutput], columns: range) -> list[GriddedOutput]:
    """The curves and maps that lie wholly in these columns, placed from the first of them."""
    first, stop = columns.start, columns.stop
    own = (f for f in fields if first <= f.start and f.columns.stop <= stop)
    return [replace(field, start=field.start - first) for field in own]


class ByOutput:
    """Base of a result about several `outputs`. Indexing selects one, and iterating gives each."""

    if TYPE_CHECKING:

        @property
        def outputs(self) -> list[str]: ...

        def _only(self, k: int) -> Self:
            """The result for the k-th of its outputs."""

    @property
    def gridded(self) -> list[GriddedOutput]:
        """The curves and maps among its outputs."""
        return fields_among(self.outputs)

    def __iter__(self) -> Iterator[Self]:
        return map(self._only, range(len(self.outputs)))

    def __getitem__(self, output: OutputKey) -> Self:
        return self._only(output_position(self.outputs, output))

    def _require_one(self, what: str) -> None:
        if len(names := self.outputs) > 1:
            raise ValueError(
                f"{what} needs one output. Select it first, as in result[{names[0]!r}]."
            )

    def _shown(self) -> list[Self]:
        return [self._only(k) for k in shown_positions(len(self.outputs), self.gridded)]

    def _subject(self) -> str:
        """The outputs, as a title names them."""
        if (m := len(self.outputs)) == 1:
            return self.outputs[0]
        shown = len(shown_positions(m, self.gridded))
        return f"{m} outputs" + f" ({shown} shown)" * (shown < m)


class ByField(ByOutput):
    """The name of a curve or a map selects it whole."""

    if TYPE_CHECKING:

        def _whole(self, field: GriddedOutput) -> Self:
            """The result for one of its `gridded`."""

    def __getitem__(self, output: OutputKey) -> Self:
        for field in self.gridded:
            if field.name == output and output not in self.outputs:
                return self._whole(field)
        if self.gridded and isinstance(output, str) and output not in self.outputs:
            scalars = (self.outputs[k] for k in scalars_among(len(self.outputs), self.gridded))
            output_position([*(field.name for field in self.gridded), *scalars], output)  # raises
        return super().__getitem__(output)

    @property
    def _field(self) -> GriddedOutput | None:
        """The curve or map that it is about, if it is about nothing else."""
        whole = (f for f in self.gridded if not f.start and len(self.outputs) <= f.span.stop)
        return next(whole, None)

    def parts(self) -> list[Self]:
        """The result for each scalar, and for each whole curve or map, in their order."""
        own = {k: self._only(k) for k in scalars_among(len(self.outputs), self.gridded)}
        own |= {field.start: self._whole(field) for field in self.gridded}
        return [own[k] for k in sorted(own)]

    @property
    def _covered(self) -> GriddedOutput | None:
        """The curve or map whose cells are its outputs."""
        field = self._field
        return field if field and len(field.cells) == len(self.outputs) > 1 else None

    def _on_grid(self, estimate: Estimate) -> Estimate:
        """A figure of each output, in the shape of a map if those are its cells."""
        return grid.estimate_on_grid(estimate) if (grid := self._covered) else estimate

    def _subject(self) -> str:
        return (
            f"{self._field.name} ({len(self.outputs)} values)"
            if self._field
            else super()._subject()
        )


class OutputArrays(ByField):
    """Base of a dataclass that keeps no model, only arrays over the outputs of these `names`."""

    names: Sequence[str]
    fields: Sequence[GriddedOutput]
    warnings: Sequence[Diagnostic]

    if TYPE_CHECKING:

        def _arrays(self, columns: slice) -> dict[str, Any]:
            """By attribute, what differs for some of the outputs."""

    @property
    def outputs(self) -> list[str]:
        return list(self.names)

    @property
    def gridded(self) -> list[GriddedOutput]:
        return list(self.fields)

    def _only(self, k: int) -> Self:
        return self._part(range(k, k + 1))

    def _whole(self, field: GriddedOutput) -> Self:
        return self._part(field.columns)

    def _part(self, columns: range) -> Self:
        names = self.names[own := slice(columns.start, columns.stop)]
        about = {"names": names, "fields": fields_within(self.fields, columns)}
        warnings, arrays = concerning(self.warnings, names), self._arrays(own)
        return cast(Self, replace(cast(Any, self), warnings=warnings, **about, **arrays))


class OutputRange(ByField):
    """Base of a dataclass about the model's outputs in `columns`."""

    columns: range
    warnings: list[Diagnostic]

    if TYPE_CHECKING:

        @property
        def response(self) -> Response: ...

    @property
    def names(self) -> list[str]:
        """The outputs."""
        return self.response.names[self._slice]

    outputs = names

    @property
    def _slice(self) -> slice:
        return slice(self.columns.start, self.columns.stop)

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def gridded(self) -> list[GriddedOutput]:
        return fields_within(self.response.fields, self.columns)

    def _only(self, k: int) -> Self:
        return self._part(range(self.columns[k], self.columns[k] + 1), True)

    def _whole(self, field: GriddedOutput) -> Self:
        return self._part(self.columns[field.start : field.columns.stop], False)

    def _part(self, columns: range, single: bool) -> Self:
        own = concerning(self.warnings, self.response.names[columns.start : columns.stop])
        return cast(Self, replace(cast(Any, self), columns=columns, single=single, warnings=own))

    def _measured(self, estimate: Estimate, statistic: Statistic) -> Estimate:
        """The estimate of a statistic with its units. Its last axes are the outputs' own."""
        names = np.array(self.names if len(self) > 1 else self.names[0], dtype=object)
        names = grid.on_grid(names, None) if (grid := self._covered) else names
        return estimate.measured(names, statistic.power, Glossary.of([self]))

    def _one(self, what: str) -> int:
        """The column of the only output."""
        self._require_one(what)
        return self.columns[0]


def one_figure(
    names: Sequence[str], statistic: Statistic, output: OutputKey | None = None
) -> tuple[Statistic, slice]:
    """As `selected`, for an analysis that takes one figure only."""
    if not statistic.joint:
        output_column(names, statistic.output if output is None else output, statistic.label)
    return selected(names, statistic, output)
