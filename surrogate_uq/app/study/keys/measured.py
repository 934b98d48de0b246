"""The inputs that a study file gives by values: measurements, samples and meshes."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, cast

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import stats

from ....inputs.joint import Inputs
from ....inputs.marginal import Marginal
from ....inputs.measured.observed import FEWEST_VALUES, observed
from ....inputs.measured.whole_numbers import AmbiguousCountsError
from ....inputs.random_field import RandomField
from .distributions import Stated
from .reading import TableFormat
from .section import Section


class FromTable(Stated, TableFormat):
    """An input that is read from columns of a file."""

    @property
    def file(self) -> str | None:
        (given,) = self.stated("observed", "data", "samples", "field").values()
        return given if isinstance(given, str) else None

    def read(
        self, folder: Path, columns: list[str], *, labels: bool = False, hint: str = ""
    ) -> pd.DataFrame:
        return self.columns_of(folder / Path(str(self.file)).expanduser(), columns, labels, hint)


_NAME_THE_COLUMN = ' Name the column with column = "...".'


class Measurements(FromTable):
    """The options of `observed`."""

    column: str | None = None
    law: str = "auto"
    low: float | None = None
    high: float | None = None
    integer: bool | None = None

    @property
    def options(self) -> dict[str, Any]:
        return self.stated("low", "high", "integer") | {"law": self.law.casefold()}


class Censoring(Section):
    """Which values are only limits. A number marks those that reach it; a column, its rows of 1.

    `upper` holds the other end of each value's interval.
    """

    left: float | str | None = None
    right: float | str | None = None
    upper: str | list[float] | None = None

    @property
    def columns(self) -> list[str]:
        return [each for each in (self.left, self.right, self.upper) if isinstance(each, str)]

    def apply(self, values: Any, table: Any) -> stats.CensoredData:
        low = np.array(values, dtype=float)
        upper = table[self.upper] if isinstance(self.upper, str) else self.upper
        high = np.array(values if upper is None else upper, dtype=float)
        if high.shape != low.shape or (high < low).any():
            raise ValueError(
                "censored.upper needs an end for each value, and none below its value."
            )
        left, right = (
            self._marked(self.left, high, table, -1),
            self._marked(self.right, low, table, 1),
        )
        if (left & right).any():
            raise ValueError(f"the value {low[left & right][0]:g} is censored both left and right.")
        return stats.CensoredData.interval_censored(
            np.where(left, -np.inf, low), np.where(right, np.inf, high)
        )

    @staticmethod
    def _marked(mark: float | str | None, values: Any, table: Any, sign: int) -> Any:
        if not isinstance(mark, str):
            return np.zeros(len(values), bool) if mark is None else sign * values >= sign * mark
        if not table[mark].isin([0, 1]).all():
            raise ValueError(f"the column {mark!r} must hold 1 for a censored value, and else 0.")
        return table[mark].to_numpy() == 1


class Observed(Measurements):
    observed: str | list[float]
    censored: Censoring | None = None
    cumulative: str | list[float] | None = None

    def build(self, name: str, folder: Path) -> Marginal:
        if isinstance(self.observed, str) == isinstance(self.cumulative, list) and self.cumulative:
            raise ValueError("cumulative is a column's name for a file, and a list for a list.")
        marks = self.censored.columns if self.censored else []
        if isinstance(self.observed, list):
            if marks:
                raise ValueError(f"censored names the column {marks[0]!r}, but there is no file.")
            return self._marginal(self.observed, self.cumulative, None)
        columns = [self.column or name, *[str(self.cumulative)] * bool(self.cumulative), *marks]
        table = self.read(folder, columns, hint=_NAME_THE_COLUMN * (self.column is None))
        table.columns = columns
        cumulative = table.iloc[:, 1] if self.cumulative else None
        return self._marginal(table.iloc[:, 0], cumulative, table)

    @property
    def to_learn(self) -> bool:
        """Whether the entry leaves its distribution to the values."""
        return not self.stated("law", "cumulative", "censored")

    def _marginal(self, values: Any, cumulative: Any, table: Any) -> Marginal:
        """Values too few to fit are taken as empirical; the study warns of it."""
        few = self.to_learn and (len(values) < FEWEST_VALUES or len(set(values)) == 1)
        options: dict[str, Any] = self.options | ({"law": "empirical"} if few else {})
        values = self.censored.apply(values, table) if self.censored else values
        return learned(values, cumulative=cumulative, **options)


def learned(values: Any, **options: Any) -> Marginal:
    """As `observed`. A study file must open, so ambiguous whole numbers are counts, and warn."""
    try:
        return observed(values, **options)
    except AmbiguousCountsError:
        options["integer"] = True
        counts: Any = observed(values, **options)
        fault = (
            "Its whole numbers were taken as counts, but may be rounded values, whose "
            "probabilities differ. State integer = true or integer = false."
        )
        return cast(Marginal, replace(counts, fault=fault))


class Data(Measurements):
    """A column of measurements. Those of one file are learned together."""

    data: str


class Samples(FromTable):
    """A column of a large sample. Those of one file keep their rows together."""

    samples: str
    column: str | None = None
    weights: str | None = None


class Mesh(FromTable):
    """A random field on the points of a file. `mean` and `std` may name its columns."""

    field: str
    coordinates: Annotated[list[str], Field(min_length=1)]
    mean: float | str
    std: float | str
    length: float | list[float]
    law: str = "normal"
    kernel: str | None = None
    explained: float | None = None
    modes: int | None = None

    def random_field(self, name: str, folder: Path) -> RandomField:
        options = self.stated("mean", "std", "length", "law", "kernel", "explained", "modes")
        named = {key: options[key] for key in ("mean", "std") if isinstance(options[key], str)}
        table = self.read(folder, list(dict.fromkeys([*self.coordinates, *named.values()])))
        options |= {key: table[column].to_numpy() for key, column in named.items()}
        return RandomField(table[self.coordinates], name=name, **options)


def joint_of(group: dict[str, Any], folder: Path) -> Inputs:
    """The joint distribution of the entries that share a file of data, or one of samples."""
    first, *others = group.values()
    samples = isinstance(first, Samples)
    if any(other.format and other.format != first.format for other in others):
        raise ValueError("they share a file, so give its reader's options with the first of them.")
    columns = [stated.column or name for name, stated in group.items()]
    table = first.read(folder, columns, labels=samples, hint=_NAME_THE_COLUMN)
    table.columns = list(group)
    if samples:
        if len(named := {stated.weights for stated in group.values()} - {None}) > 1:
            raise ValueError(
                f"they share a file, so name one column of weights; got {sorted(named)}."
            )
        weights = first.read(folder, list(named)).iloc[:, 0] if named else None
        return Inputs.from_samples(table, weights=weights)
    options = {name: stated.options for name, stated in group.items()}
    try:
        return Inputs.from_data(table, options)
    except AmbiguousCountsError:
        return Inputs.from_data(table, {n: learned(table[n], **own) for n, own in options.items()})
