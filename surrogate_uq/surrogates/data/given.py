"""The runs that a fit is given, once they are checked."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.glossary import Glossary
from ...core.outputs.layout import OutputLayout
from .field import Field
from .grouping import related_rows, shuffled
from .replicates import Merged
from .schema import Schema
from .table import RunTable, folds_of


@dataclass(frozen=True)
class Given:
    """`Y` is `(n, m)`, its columns have `names`, and `single` says that it came as `(n,)`."""

    X: Array
    Y: Array
    index: pd.Index
    schema: Schema
    marginals: Any
    names: list[str]
    single: bool
    bounds: Array | None
    glossary: Glossary = field(default_factory=Glossary)
    fields: tuple[Field, ...] = ()
    layout: OutputLayout = field(default_factory=OutputLayout)

    @property
    def singles(self) -> list[int]:
        """The columns that are in no field."""
        taken = [column for field in self.fields for column in field.columns]
        return np.setdiff1d(np.arange(len(self.names)), taken).tolist()

    def rows(self, mask: Array) -> "Given":
        if mask.all():
            return self
        return replace(self, X=self.X[mask], Y=self.Y[mask], index=self.index[mask])


def template_of(
    merged: Merged, schema: Schema, rng: np.random.Generator, marginals: Any = None
) -> RunTable:
    """The distinct rows with their groups and folds, and the first output."""
    X = merged.X
    ranks = np.array([np.unique(x, return_inverse=True)[1] for x in X.T], dtype=float)
    # A hash of the ranks makes the folds independent of units and of row and column order.
    key = np.sort(np.sin(1 + ranks), axis=0).sum(0) + 1e-3 * (ranks**1.5).sum(0) / len(X)
    groups, y, noise = shuffled(related_rows(X), key, rng), merged.Y[:, 0], merged.noise[:, 0]
    return RunTable(X, y, noise, True, groups, folds_of(groups), schema.levels, marginals)
