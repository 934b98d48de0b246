"""A table of runs, split by fidelity."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.columns import check_row_order
from ...core.frames import as_pandas
from ..data.given import template_of
from ..data.grouping import distinct_rows
from ..data.replicates import Merged, merge
from ..data.schema import Schema
from ..data.table import RunTable

MOST_LEVELS = 10


def level_numbers(fidelity: Any, X: Any) -> tuple[Array, list[str]]:
    """Each run's level, counted from the coarsest, and the levels as the user wrote them."""
    check_row_order(X, fidelity, "fidelity")
    X, fidelity = as_pandas(X), as_pandas(fidelity)
    if np.ndim(fidelity) != 1 or len(fidelity) != len(X):
        raise ValueError(
            f"fidelity must hold one level for each of the {len(X)} runs, got {fidelity!r:.60}."
        )
    given = pd.Series(fidelity).infer_objects()
    if given.isna().any():
        raise ValueError(f"fidelity is missing in row {int(np.argmax(given.isna()))}.")
    if not (pd.api.types.is_numeric_dtype(given) or getattr(given.dtype, "ordered", False)):
        raise ValueError(
            f"fidelity must be numbers that rise with accuracy, got {given.unique().tolist()[:4]}. "
            "Give labels their order: pd.Categorical(labels, ['coarse', 'fine'], ordered=True)."
        )
    numbers, values = pd.factorize(given, sort=True)
    if len(values) > MOST_LEVELS:
        raise ValueError(
            f"fidelity has {len(values)} different values; the limit is {MOST_LEVELS} levels. "
            "Group them, or make a continuous resolution an input."
        )
    return numbers, [f"{value:g}" if isinstance(value, float) else str(value) for value in values]


@dataclass(frozen=True)
class Levels:
    """The runs of each level, coarsest first. The tables are templates, without an output.

    Attributes
    ----------
    distinct : RunTable
        The rows at which any level was run.
    places : list of arrays
        Where each level's rows stand among those.
    """

    labels: list[str]
    merged: list[Merged]
    templates: list[RunTable]
    distinct: RunTable
    places: list[Array]

    @staticmethod
    def of(
        labels: list[str],
        merged: list[Merged],
        schema: Schema,
        marginals: Any,
        rng: np.random.Generator,
    ) -> "Levels":
        for label, level in zip(labels, merged):
            if len(level.X) < 2:
                raise ValueError(
                    f"Each level needs at least 2 distinct runs, but fidelity {label} has 1. "
                    "Add a run, or leave that level out."
                )
        X = np.vstack([level.X for level in merged])
        places = np.split(distinct_rows(X), np.cumsum([len(level.X) for level in merged])[:-1])
        distinct = template_of(merge(X, np.zeros((len(X), 1)), None), schema, rng)
        templates = [template_of(level, schema, rng, marginals) for level in merged]
        return Levels(labels, merged, templates, distinct, places)

    def parts(self, rows: Sequence[Array]) -> "Levels":
        """With the templates and places of some `rows` of each level."""
        templates = [template.part(own) for template, own in zip(self.templates, rows)]
        return replace(self, templates=templates, places=[p[k] for p, k in zip(self.places, rows)])

    @property
    def joined(self) -> RunTable:
        """All levels' rows in order. Runs of one row at several levels are held out together."""
        return self.distinct.rows(np.concatenate(self.places))

    def tables(
        self, values: Sequence[Array], noises: Sequence[Array], column: int | None
    ) -> list[RunTable]:
        """Each level's table of one output (`column`), or of a component of all (None)."""
        fit_nugget = [
            m.fit_nugget.any() if column is None else m.fit_nugget[column] for m in self.merged
        ]
        return [
            replace(template, y=np.array(y), noise=np.array(noise), fit_nugget=bool(free))
            for template, y, noise, free in zip(self.templates, values, noises, fit_nugget)
        ]
