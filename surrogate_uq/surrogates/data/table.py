"""One output's runs, prepared for fitting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.arrays import Array
from ...inputs.law import Law


@dataclass(frozen=True)
class Table:
    """Distinct rows and one output.

    Attributes
    ----------
    X, y
        Inputs `(n, d)`, categories as positions, and the output `(n,)`.
    noise
        The variance of each `y` that is known to be noise.
    scatter
        Whether a fit may put part of `y` down to unexplained scatter.
    groups
        Rows with the same number are near copies of each other, and are held out together.
    folds
        The fold of each row; a group lies in one fold.
    levels
        For each column, its number of categories, or 0 for a number.
    laws
        The inputs' laws, where the user gave them.
    """

    X: Array
    y: Array
    noise: Array
    scatter: bool
    groups: Array
    folds: Array
    levels: Array
    laws: Sequence[Law] | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n_groups(self) -> int:
        """The number of independent runs."""
        return 1 + int(self.groups.max())

    @property
    def roomy(self) -> bool:
        """Whether there are three runs for each coefficient of a linear trend."""
        return bool(len(self) >= 3 * (self.X.shape[1] + self.levels.sum() + 1))

    @cached_property
    def rare_values(self) -> list[float]:
        """Where the laws are known, how low each input falls once in 100,000 samples."""
        return [float(law.ppf(1e-5)) for law in self.laws or ()]

    def rows(self, index: Array | slice) -> "Table":
        """The table of some rows."""
        names = ("X", "y", "noise", "groups", "folds")
        return replace(self, **{name: getattr(self, name)[index] for name in names})

    def with_column(self, column: Array) -> "Table":
        """With one more numeric input, whose distribution is unknown."""
        X = np.column_stack([self.X, column])
        return replace(self, X=X, levels=np.r_[self.levels, 0], laws=None)

    def first_rows(self, n: int) -> Array:
        """A fair sample of `n` rows, group by group: groups are numbered in a shuffled order."""
        return np.argsort(self.groups, kind="stable")[:n]

    def at_most(self, n: int) -> "Table":
        return self if len(self) <= n else self.rows(self.first_rows(n))

    def fold_masks(self) -> list[Array]:
        """For each fold, which rows it holds out."""
        return [self.folds == fold for fold in np.unique(self.folds)]

    def training_sets(self) -> list["Table"]:
        """For each fold, the other runs."""
        return [self.rows(~mask) for mask in self.fold_masks()]
