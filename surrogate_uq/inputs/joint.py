"""The joint law of a simulator's inputs."""

import copy
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from ..core import columns
from ..core.arrays import Array, Seed, count, generator
from ..core.frames import as_pandas
from ..core.result import draws_on_axes
from .adapters import as_law, check_chaospy, check_unshared, is_chaospy
from .categorical import Categorical
from .copula import Copula, GaussianCopula, rank_matrix
from .epistemic import Interval
from .law import EDGE, Law
from .tabulated import observed


class Inputs:
    """The uncertain inputs of a simulator: a law for each, and their dependence.

    Parameters
    ----------
    mapping : dict or chaospy joint distribution
        For each name: one of this package's laws, a scipy or chaospy distribution, a number,
        `Interval`, `Categorical` or `observed(values)`.
    correlation : array (d, d), DataFrame or dict, optional
        Rank (Spearman) correlations, joined by a Gaussian copula. A dict lists the pairs that are
        not zero: `{("a", "b"): 0.5}`.

    Attributes
    ----------
    names, laws : list
        Each input's name and marginal distribution.
    copula : Copula or None
        None where the joint distribution was given whole, as a dependent one of chaospy is.

    Examples
    --------
    >>> from surrogate_uq import normal, uniform
    >>> inputs = Inputs({"speed": normal(mean=150, std=5), "angle": uniform(low=40, high=50)})
    >>> inputs.sample(100, random_state=0).shape
    (100, 2)
    """

    def __init__(self, mapping: Any, correlation: Any = None) -> None:
        self._joint: Any = None  # a chaospy distribution whose parts depend on each other
        self.named = not is_chaospy(mapping)
        if not self.named:
            self._joint = mapping if mapping.stochastic_dependent else None
            mapping = {f"x{i}": law for i, law in enumerate(_marginals(mapping))}
        if not isinstance(mapping, Mapping) or not mapping:
            raise TypeError(f"Inputs needs a dict of at least one name and law, got {mapping!r}.")
        check_unshared(mapping)
        self.names: list[str] = list(mapping)
        self.laws: list[Law] = [_named_law(name, value) for name, value in mapping.items()]
        self.copula = Copula(len(self)) if self._joint is None else None
        if correlation is not None:
            self._correlate(rank_matrix(correlation, self.names))

    def _correlate(self, ranks: Array) -> None:
        if self.copula is None:
            raise ValueError("This chaospy distribution has its own dependence; drop correlation=.")
        for j in np.flatnonzero(linked := np.count_nonzero(ranks, axis=0) > 1):
            if isinstance(law := self.laws[j], Categorical | Interval):
                raise ValueError(
                    f"Input {self.names[j]!r} is {law!r}, which has no rank correlation."
                )
        if linked.any():
            self.copula = GaussianCopula(ranks, self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, name: str) -> Law:
        return dict(zip(self.names, self.laws))[name]

    @property
    def correlation(self) -> Array | None:
        """The rank correlations `(d, d)`; None where none was stated."""
        return None if self.copula is None else self.copula.correlation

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
        return [name for name, law in zip(self.names, self.laws) if law.epistemic]

    @property
    def categories(self) -> dict[str, tuple[Hashable, ...]]:
        """The labels of each categorical input, in the declared order."""
        pairs = zip(self.names, self.laws)
        return {name: law.labels for name, law in pairs if isinstance(law, Categorical)}

    @property
    def integers(self) -> list[str]:
        """The inputs whose values are counts, and the constants that were given as integers."""
        return [name for name, law in zip(self.names, self.laws) if law.integer]

    @property
    def nominal(self) -> Array:
        """The means; for a category the likeliest label, and the median where no mean exists."""
        return np.array([_nominal(law) for law in self.laws])

    @property
    def measured(self) -> list[str]:
        """The inputs whose laws were learned from measurements, and are therefore uncertain."""
        return [name for name, law in zip(self.names, self.laws) if law.measurements]

    def plausible(
        self, n: int, rng: np.random.Generator, names: Collection[str] | None = None
    ) -> list["Inputs"]:
        """Draws of the joint distribution itself, from what the measurements leave open.

        Parameters
        ----------
        n : int
        rng : Generator
        names : list of str, optional
            Vary only these inputs' laws.

        Returns
        -------
        list of n Inputs
        """
        marginals = [
            law.plausible(n, own) if names is None or name in names else [law] * n
            for name, law, own in zip(self.names, self.laws, rng.spawn(len(self)))
        ]
        draws = [copy.copy(self) for _ in range(n)]
        for draw, laws in zip(draws, zip(*marginals)):
            draw.laws = list(laws)
        return draws

    def require_aleatory(self, what: str) -> None:
        """Refuse intervals, which have no law to sample.

        Parameters
        ----------
        what : str
            The name of what needs the distributions, for the error message.
        """
        if self.epistemic:
            raise ValueError(
                f"{what} needs a law for every input, but {self.epistemic} are known only as "
                "intervals. Use probability_box(model, inputs), or state a law for them."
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
        unit = np.clip(unit, EDGE, 1 - EDGE)
        if self.copula is None:
            return _invert(self._joint, unit)
        if not self.independent:
            return self.from_normal(ndtri(unit))
        return np.array([law.draw(u) for law, u in zip(self.laws, unit.T)]).T

    def from_normal(self, scores: Array) -> Array:
        """Inputs from independent standard normal scores, accurate far into the tails.

        Parameters
        ----------
        scores : array (n, d)

        Returns
        -------
        array (n, d)
        """
        if self.copula is None:
            return self.from_unit(ndtr(scores))
        marginal = self.copula.to_marginal(scores)
        return np.array([law.from_normal(z) for law, z in zip(self.laws, marginal.T)]).T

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
        return self.copula.to_independent(self._marginal_scores(X, spread))

    def _marginal_scores(self, X: Array, spread: np.random.Generator | None = None) -> Array:
        scores = np.array([law.to_normal(x, spread) for law, x in zip(self.laws, X.T)]).T
        # A value at the very end of its range scores ±37, which would swamp its partners.
        return (
            scores if self.independent else np.where(abs(scores) > 37, 9 * np.sign(scores), scores)
        )

    @np.errstate(divide="ignore")
    def log_density(self, X: Array, names: Collection[str] | None = None) -> Array:
        """The logarithm of the joint density; a discrete input counts by its probability.

        Parameters
        ----------
        X : array (n, d)
        names : list of str, optional
            Count only these inputs' marginals beside the copula, as where others cancel in a ratio.

        Returns
        -------
        array (n,)
        """
        if self.copula is None:
            return np.log(np.reshape(self._joint.pdf(X.T), len(X)))
        total = np.zeros(len(X))
        for name, law, x in zip(self.names, self.laws, X.T):
            if names is None or name in names:
                total += np.log(law.pdf(x))
        return (
            total if self.independent else total + self.copula.log_density(self._marginal_scores(X))
        )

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

    @draws_on_axes
    def plot(self, support: Any = None, *, ax: Any = None) -> Any:
        """Each input's distribution, with the range of `support` shaded.

        Parameters
        ----------
        support : dict, Support or array (n, d), optional
            `{name: (low, high)}`, a surrogate's `support_`, or the rows of a design.
        """
        from ..plotting.inputs import plot_inputs

        bounds = getattr(support, "bounds", support)
        if bounds is not None and not isinstance(bounds, Mapping):
            X = self.to_array(bounds)
            bounds = dict(zip(self.names, zip(X.min(0), X.max(0))))
        return plot_inputs(dict(zip(self.names, self.laws)), bounds or {}, ax)

    def __repr__(self) -> str:
        if self.copula is None:
            return f"Inputs({self._joint})"
        laws = ", ".join(f"{name!r}: {law!r}" for name, law in zip(self.names, self.laws))
        linked = "" if self.correlation is None else f", correlation={self.correlation.tolist()}"
        return f"Inputs({{{laws}}}{linked})"


def as_inputs(inputs: Any) -> Inputs:
    """`inputs` itself, or the `Inputs` of a mapping or a chaospy joint distribution."""
    return inputs if isinstance(inputs, Inputs) else Inputs(inputs)


def _named_law(name: Any, value: Any) -> Law:
    if not isinstance(name, str) or not name:
        raise TypeError(f"An input's name must be text, got {name!r}.")
    try:
        return as_law(value)
    except (TypeError, ValueError) as error:
        raise type(error)(f"Input {name!r}: {error}") from None


def _marginals(joint: Any) -> list[Any]:
    if not joint.stochastic_dependent:
        return [joint] if len(joint) == 1 else [joint[i] for i in range(len(joint))]
    check_chaospy(joint)
    unit = qmc.Sobol(len(joint), rng=0).random_base2(14).clip(EDGE, 1 - EDGE)
    return [observed(values) for values in _invert(joint, unit).T]


def _invert(joint: Any, unit: Array) -> Array:
    """Rows of a dependent chaospy distribution, with counts rounded as its `sample` rounds them."""
    X = np.reshape(joint.inv(unit.T), unit.T.shape).T
    return np.where([part.interpret_as_integer for part in joint], X.round(), X)


def _nominal(law: Law) -> float:
    if isinstance(law, Categorical):
        return float(law.values[np.argmax(law.probabilities)])
    return law.mean() if np.isfinite(law.mean()) else float(law.ppf(0.5))
