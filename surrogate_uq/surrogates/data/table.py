"""One output's runs, prepared for fitting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.arrays import Array
from ...inputs.marginal import Marginal


@dataclass(frozen=True)
class RunTable:
    """Distinct rows and one output.

    Attributes
    ----------
    X, y
        Inputs `(n, d)`, categories as positions, and the output `(n,)`.
    noise
        The variance of each `y` that is known to be noise.
    fit_nugget
        Whether a fit may add a nugget, for variation in `y` that it cannot explain.
    groups
        Rows with the same number are near copies of each other, and are held out together.
    folds
        The fold of each row; a group lies in one fold.
    levels
        For each column, its number of categories, or 0 for a number.
    marginals
        The inputs' distributions, where the user gave them.
    """

    X: Array
    y: Array
    noise: Array
    fit_nugget: bool
    groups: Array
    folds: Array
    levels: Array
    marginals: Sequence[Marginal] | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n_groups(self) -> int:
        """The number of independent runs."""
        return 1 + int(self.groups.max())

    @property
    def allows_linear_trend(self) -> bool:
        """Whether there are three runs for each coefficient of a linear trend."""
        return bool(len(self) >= 3 * (self.X.shape[1] + self.levels.sum() + 1))

    @property
    def allows_ridges(self) -> bool:
        """Whether there are oblique directions, and runs enough to find one."""
        return self.allows_linear_trend and int(np.count_nonzero(np.ptp(self.X, axis=0))) > 1

    @cached_property
    def rare_values(self) -> list[float]:
        """Each input's 1e-5 quantile, where the distributions are known."""
        return [float(each.ppf(1e-5)) for each in self.marginals or ()]

    def rows(self, index: Array | slice) -> "RunTable":
        """The table of some rows."""
        names = ("X", "y", "noise", "groups", "folds")
        return replace(self, **{name: getattr(self, name)[index] for name in names})

    def part(self, rows: Array) -> "RunTable":
        """Some rows as a table of their own, with new groups and folds."""
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        return replace(self.rows(rows), groups=groups, folds=folds_of(groups))

    def with_column(self, column: Array) -> "RunTable":
        """With one more numeric input, whose distribution is unknown."""
        X = np.column_stack([self.X, column])
        return replace(self, X=X, levels=np.r_[self.levels, 0], marginals=None)

    def first_rows(self, n: int) -> Array:
        """A random sample of `n` rows, group by group: groups are numbered in a shuffled order."""
        return np.argsort(self.groups, kind="stable")[:n]

    def at_most(self, n: int) -> "RunTable":
        return self if len(self) <= n else self.rows(self.first_rows(n))

    def fold_masks(self) -> list[Array]:
        """For each fold, which rows it holds out."""
        return [self.folds == fold for fold in np.unique(self.folds)]

    def training_sets(self) -> list["RunTable"]:
        """For each fold, the other runs."""
        return [self.rows(~mask) for mask in self.fold_masks()]


def folds_of(groups: Array) -> Array:
    """Five folds, or ten for up to 50 groups."""
    return groups % (10 if groups.max() < 50 else 5)
