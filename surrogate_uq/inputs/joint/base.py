"""A joint distribution as named marginals and a copula, and its map to and from rows."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ...core import columns
from ...core.arrays import Array, Seed, count, generator, unmasked
from ...core.frames import as_pandas
from ...sampling.cube import EDGE
from ..adapters import chaospy_rows
from ..categorical import Categorical
from ..copula import Blocks, Copula
from ..marginal import Marginal
from ..sample import InputSample


class JointDistribution(Mapping[str, Marginal]):
    """The state of `Inputs`, with its rows and their density. `Inputs` builds and joins these."""

    names: list[str]
    laws: list[Marginal]
    copula: Blocks | None
    named: bool
    _joint: Any  # a chaospy distribution whose parts depend on each other, or None

    # A Mapping would compare the marginals alone, and could not be hashed.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __getitem__(self, name: str) -> Marginal:
        if name not in self.names:
            raise KeyError(name)
        return self.laws[self.names.index(name)]

    @property
    def correlation(self) -> Array | None:
        """The rank correlations `(d, d)`; None where none was stated."""
        return None if self.copula is None else self.copula.correlation

    @property
    def blocks(self) -> list[tuple[Array, Copula]]:
        """The columns and the copula of each group of dependent inputs."""
        return self.copula.blocks if self.copula else []

    @property
    def dependent(self) -> Array:
        """`(d,)`: whether each input depends on another."""
        return np.asarray(self.copula.pairs.any(0) if self.copula else [True] * len(self))

    @property
    def independent(self) -> bool:
        """Whether no input depends on another."""
        return not self.dependent.any()

    @property
    def epistemic(self) -> list[str]:
        """The inputs given as an `Interval`, or with one as a parameter."""
        return [name for name, marginal in zip(self.names, self.laws) if marginal.epistemic]

    @property
    def categories(self) -> dict[str, tuple[Hashable, ...]]:
        """The labels of each categorical input, in the declared order."""
        pairs = zip(self.names, self.laws)
        return {name: each.labels for name, each in pairs if isinstance(each, Categorical)}

    @property
    def integers(self) -> list[str]:
        """The inputs whose values are counts, and the constants that were given as integers."""
        return [name for name, marginal in zip(self.names, self.laws) if marginal.integer]

    @property
    def nominal(self) -> Array:
        """The means; for a category the likeliest label, and the median where no mean exists."""
        return np.array([_nominal(marginal) for marginal in self.laws])

    def samples(self, names: Collection[str]) -> list[tuple[InputSample, list[int], list[int]]]:
        """Each sample that holds one of `names`, with its columns and their places in the inputs.

        Columns that no longer keep their rows together, as in `dict(inputs)`, come one by one.
        """
        leaders = {j: own[0] for own, part in self.blocks if part.rows for j in own}
        groups: dict[tuple[InputSample, int], dict[int, int]] = {}
        for j, marginal in enumerate(self.laws):
            if marginal.source:
                sample, column = marginal.source
                groups.setdefault((sample, leaders.get(j, j)), {})[j] = column
        return [
            (sample, list(own.values()), list(own))
            for (sample, _), own in groups.items()
            if any(self.names[j] in names for j in own)
        ]

    def require_aleatory(self, what: str) -> None:
        """Refuse intervals, which have no distribution to sample.

        Parameters
        ----------
        what : str
            The name of what needs the distributions, for the error message.
        """
        if self.epistemic:
            raise ValueError(
                f"{what} needs a distribution for every input, but {self.epistemic} are known only "
                "as intervals. Use probability_box(model, inputs), or give them distributions."
            )

    def from_unit(self, unit: Array) -> Array:
        """Inputs from independent uniform points of the unit cube.

        Parameters
        ----------
        unit : array (n, d)

        Returns
        -------
        array (n, d)
        """
        unit = np.clip(unmasked(unit), EDGE, 1 - EDGE)
        if self.copula is None:
            return chaospy_rows(self._joint, unit)
        if not self.independent:
            return self.from_normal(ndtri(unit))
        return np.array([marginal.draw(u) for marginal, u in zip(self.laws, unit.T)]).T

    def from_normal(self, scores: Array) -> Array:
        """Inputs from independent standard normal scores, accurate far into the tails.

        Parameters
        ----------
        scores : array (n, d)

        Returns
        -------
        array (n, d)
        """
        scores = unmasked(scores)
        if self.copula is None:
            return self.from_unit(ndtr(scores))
        scores = self.copula.to_marginal(scores)
        return np.array([marginal.from_normal(z) for marginal, z in zip(self.laws, scores.T)]).T

    def to_normal(self, X: Any, *, spread: np.random.Generator | None = None) -> Array:
        """The Rosenblatt transform: the inverse of `from_normal`.

        Parameters
        ----------
        X : array (n, d) or DataFrame
        spread : Generator, optional
            A discrete value maps to the middle of its probability. With this, the rows that share
            it are spaced evenly across that probability, in random order.

        Returns
        -------
        array (n, d)
        """
        X = self.to_array(X)
        if self.copula is None:
            return ndtri(np.clip(self._joint.fwd(X.T).T, EDGE, 1 - EDGE))
        return self.copula.to_independent(self.marginal_scores(X, spread))

    @np.errstate(divide="ignore")
    def log_density(self, X: Array, names: Collection[str] | None = None) -> Array:
        """The logarithm of the joint density; a discrete input counts by its probability.

        Parameters
        ----------
        X : array (n, d)
        names : list of str, optional
            Count only these inputs' marginals beside the copula, as where others cancel in a ratio.
            A sample that holds none of them cancels too.

        Returns
        -------
        array (n,)
        """
        if self.copula is None:
            return np.log(np.reshape(self._joint.pdf(X.T), len(X)))
        counted = np.array([names is None or name in names for name in self.names])
        total = np.zeros(len(X))
        for j in np.flatnonzero(counted):
            total += np.log(self.laws[j].pdf(X[:, j]))
        scores = X if self.independent else self.marginal_scores(X)
        for own, part in self.blocks:
            if part.pairs.any() and (counted[own].any() or not part.rows):
                total += part.log_density(scores[:, own])
        return total

    def to_unit(self, X: Any) -> Array:
        """The inverse of `from_unit`.

        Parameters
        ----------
        X : array (n, d) or DataFrame

        Returns
        -------
        array (n, d)
        """
        return ndtr(self.to_normal(X))

    def to_array(self, X: Any) -> Array:
        """Rows in the declared order of the inputs; a DataFrame is matched by name.

        Parameters
        ----------
        X : array (n, d) or DataFrame

        Returns
        -------
        array (n, d)
        """
        X = X if self.named else np.asarray(as_pandas(X))
        return columns.to_array(X, self.names, self.categories)

    def to_frame(self, X: Array) -> pd.DataFrame:
        """Rows as a DataFrame, with labels for categories and integers for counts.

        Parameters
        ----------
        X : array (n, d)

        Returns
        -------
        DataFrame (n, d)
        """
        # A constant such as 200_000 stays a float: its powers would overflow in an integer column.
        counts = [name for name in self.integers if np.ptp(self[name].support()) > 0]
        return columns.to_frame(X, self.names, self.categories, counts)

    def sample(self, n: int, *, random_state: Seed = None, as_frame: bool = False) -> Any:
        """Independent draws.

        Parameters
        ----------
        n : int
        random_state : int or Generator, optional
        as_frame : bool

        Returns
        -------
        array (n, d) or DataFrame
        """
        self.require_aleatory("Inputs.sample")
        X = self.from_unit(generator(random_state).random((count("n", n), len(self))))
        return self.to_frame(X) if as_frame else X

    def marginal_scores(self, X: Array, spread: np.random.Generator | None = None) -> Array:
        """Each input's normal score under its own distribution."""
        scores = np.array([marginal.to_normal(x, spread) for marginal, x in zip(self.laws, X.T)]).T
        return scores if self.independent else capped(scores)


def capped(scores: Array) -> Array:
    """A value on its bound scores ±37, which would dominate the copula's density; it gets ±9."""
    return np.where(abs(scores) > 37, 9 * np.sign(scores), scores)


def _nominal(marginal: Marginal) -> float:
    if isinstance(marginal, Categorical):
        return float(marginal.values[np.argmax(marginal.probabilities)])
    return marginal.mean() if np.isfinite(marginal.mean()) else float(marginal.ppf(0.5))
