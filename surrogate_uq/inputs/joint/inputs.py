"""`Inputs`: a distribution for each name, and their dependence."""

import warnings
from collections.abc import Collection, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.glossary import Glossary, checked_texts
from ...core.result import draws_on_axes
from ...core.warnings import TrustWarning
from ..adapters import as_marginal, chaospy_marginals, check_unshared, is_chaospy, naming_input
from ..categorical import Categorical
from ..copula import Blocks
from ..copulas.learned import LearnedCopula
from ..copulas.stated import rank_matrix, stated_copula
from ..epistemic import Interval
from ..measured.averaging import Measured
from .base import JointDistribution
from .joining import joined_copula
from .plausible import learned_copulas, plausible_draws
from .table import checked_frame, learned_marginals, row_weights, sample_parts

_FEWEST_SAMPLES = 100
_FEWEST_MEASUREMENTS = 5
_MOST_MEASURED = 50


class Inputs(JointDistribution):
    """The uncertain inputs of a simulator: a distribution for each, and their dependence.

    It is a mapping from names to distributions. `a | b` joins two, or one and a dict, and keeps the
    dependence of each. A name in both takes its distribution from `b`; it keeps its links to the
    inputs of `a`, unless `b` links it too or makes it a constant, an `Interval` or a `Categorical`.

    Parameters
    ----------
    mapping : dict, Inputs or chaospy joint distribution
        For each name: one of this package's distributions, a scipy or chaospy distribution, a
        number, `Interval`, `Categorical` or `observed(values)`.
    correlation : array (d, d), DataFrame or dict, optional
        Rank (Spearman) correlations. A dict lists the pairs that are not zero:
        `{("a", "b"): 0.5}`.
    copula : {"gaussian", "student", "clayton", "gumbel", "frank"}
        What joins each group of correlated inputs. Extremes come together in both tails with
        "student", in the lower with "clayton", and in the upper with "gumbel".
    degrees_of_freedom : float, optional
        Of the Student copula, 4 by default. With fewer, extremes come together more often.
    units, descriptions : dict, optional
        Text for some of the inputs, by name. They change no number.

    Attributes
    ----------
    names, laws : list
        Each input's name and marginal distribution.
    units, descriptions : dict
    copula : Copula or None
        None where the joint distribution was given whole, as a dependent one of chaospy is.

    Examples
    --------
    >>> from surrogate_uq import normal, uniform
    >>> inputs = Inputs({"speed": normal(mean=150, std=5), "angle": uniform(low=40, high=50)})
    >>> inputs.sample(100, random_state=0).shape
    (100, 2)
    """

    _fields: Mapping[str, int] = {}  # by name, the identity of each `RandomField` among them

    def __init__(
        self,
        mapping: Any,
        correlation: Any = None,
        *,
        copula: str = "gaussian",
        degrees_of_freedom: float | None = None,
        units: Mapping[str, str] | None = None,
        descriptions: Mapping[str, str] | None = None,
    ) -> None:
        self._joint, self.named = None, not is_chaospy(mapping)
        if not self.named:
            self._joint = mapping if mapping.stochastic_dependent else None
            mapping = {f"x{i}": marginal for i, marginal in enumerate(chaospy_marginals(mapping))}
        if not isinstance(mapping, Mapping) or not mapping:
            raise TypeError(
                f"Inputs needs a dict of at least one name and distribution, got {mapping!r}."
            )
        check_unshared(mapping)
        self.names, self.laws = list(mapping), []
        for name, value in mapping.items():
            if not isinstance(name, str) or not name:
                raise TypeError(f"An input's name must be text, got {name!r}.")
            with naming_input(name):
                self.laws.append(as_marginal(value))
        self.copula = Blocks(len(self)) if self._joint is None else None
        self.units = checked_texts("units", units, self.names, "input")
        self.descriptions = checked_texts("descriptions", descriptions, self.names, "input")
        if isinstance(mapping, Inputs):
            self._joint, self.named, self.copula = mapping._joint, mapping.named, mapping.copula
            self.units = mapping.units | self.units
            self.descriptions = mapping.descriptions | self.descriptions
        if correlation is not None or copula != "gaussian" or degrees_of_freedom is not None:
            ranks = rank_matrix({} if correlation is None else correlation, self.names)
            self._correlate(ranks, copula, degrees_of_freedom)

    def _correlate(self, ranks: Array, family: str, freedom: float | None) -> None:
        if self.copula is None:
            raise ValueError("This chaospy distribution has its own dependence; drop correlation=.")
        for j in np.flatnonzero(np.count_nonzero(ranks, axis=0) > 1):
            if isinstance(marginal := self.laws[j], Categorical | Interval):
                raise ValueError(
                    f"Input {self.names[j]!r} is {marginal!r}, which has no rank correlation."
                )
        before, self.copula = self.copula, stated_copula(ranks, self.names, family, freedom)
        for text in (part.inferred for _, part in self.blocks if part.inferred):
            warnings.warn(text, stacklevel=3)
        for i, j in np.argwhere(before.pairs & ~self.copula.pairs)[:1]:
            warnings.warn(
                f"correlation= replaces the dependence that the inputs had, so {self.names[i]!r} "
                f"no longer depends on {self.names[j]!r}. To keep it, correlate the others apart "
                "and join them with |; to drop it, pass dict(inputs).",
                stacklevel=3,
            )

    @classmethod
    def from_samples(
        cls,
        table: Any,
        *,
        weights: Any = None,
        units: Mapping[str, str] | None = None,
        descriptions: Mapping[str, str] | None = None,
    ) -> "Inputs":
        """A large sample, such as a posterior from MCMC, taken as the joint distribution itself.

        Every draw is one of its rows, so curves, modes and bounds are kept exactly. Analyses carry
        the sample's own error as `Estimate.input_error`, events beyond its rows included.

        Parameters
        ----------
        table : DataFrame, dict of columns or array (n, d)
            At least 100 rows; those of a Markov chain in their order. A column of labels becomes a
            `Categorical`.
        weights : array (n,), optional
            Each row's relative probability, as from importance sampling; equal by default.
        units, descriptions : dict, optional

        Returns
        -------
        Inputs

        Examples
        --------
        >>> x = np.random.default_rng(0).normal(size=1000)
        >>> a, b = Inputs.from_samples({"a": x, "b": x**2}).sample(50, random_state=0).T
        >>> np.allclose(b, a**2)
        True
        """
        advice = "For a few measurements, use Inputs.from_data."
        frame, named = checked_frame(table, "Inputs.from_samples", _FEWEST_SAMPLES, advice)
        marginals, copula = sample_parts(frame, row_weights(weights, frame))
        inputs = cls(marginals, units=units, descriptions=descriptions)
        inputs.named, inputs.copula = named, copula
        return inputs

    @classmethod
    def from_data(
        cls,
        table: Any,
        laws: Any = None,
        *,
        units: Mapping[str, str] | None = None,
        descriptions: Mapping[str, str] | None = None,
    ) -> "Inputs":
        """Learn the marginals and their copula from measurements, with the uncertainty of both.

        Analyses carry that uncertainty as `Estimate.input_error`. `plot_fit` shows the fit.

        Parameters
        ----------
        table : DataFrame, dict of columns or array (n, d)
            A row for each specimen, on which all the inputs were measured.
        laws : dict or str, optional
            For some columns, or for all: the name of a family, a dict of options for `observed`
            such as `{"low": 0}`, or a distribution that is known.
        units, descriptions : dict, optional

        Returns
        -------
        Inputs

        Examples
        --------
        >>> a, b = np.random.default_rng(0).normal(size=(2, 40))
        >>> Inputs.from_data({"E": 200 + 5 * a, "yield": 350 + 9 * (a + b)}, "normal").measured
        ['E', 'yield']
        """
        advice = "With fewer, state a distribution or an Interval for each input."
        frame, named = checked_frame(table, "Inputs.from_data", _FEWEST_MEASUREMENTS, advice)
        n, d = frame.shape
        if d > min(n - 3, _MOST_MEASURED):
            raise ValueError(
                f"Inputs.from_data takes up to {_MOST_MEASURED} columns, and three more rows than "
                f"columns; got {n} rows of {d}. Learn groups of them apart, and join those with |."
            )
        inputs = cls(learned_marginals(frame, laws), units=units, descriptions=descriptions)
        inputs.named = named
        if d > 1:
            inputs.copula = Blocks(d, [(np.arange(d), LearnedCopula(frame.to_numpy(dtype=float)))])
        for fault in inputs.faults:
            warnings.warn(fault, TrustWarning, stacklevel=2)
        return inputs

    @property
    def glossary(self) -> Glossary:
        """The `units` and `descriptions` together, as results read them."""
        return Glossary(self.units, self.descriptions)

    @property
    def faults(self) -> list[str]:
        """A warning for each learned copula that fails its goodness-of-fit test."""
        return [
            f"No copula that Inputs.from_data knows fits how {names[part.misfit[0]]!r} and "
            f"{names[part.misfit[1]]!r} depend on each other; see inputs.plot_fit(). With many "
            "rows use Inputs.from_samples; else compute one from the other in the model."
            for names, part in learned_copulas(self)
            if part.misfit
        ]

    @property
    def inferred(self) -> list[str]:
        """A sentence for each thing that was not stated but inferred, such as a count."""
        own = [f"Input {name!r}: {each.inferred}" for name, each in self.items() if each.inferred]
        return own + [part.inferred for _, part in self.blocks if part.inferred]

    def __or__(self, other: Mapping[str, Any]) -> "Inputs":
        if not isinstance(other, Mapping):
            return NotImplemented
        return _joined(self, as_inputs(other)) if other else Inputs(self)

    def __ror__(self, other: Mapping[str, Any]) -> "Inputs":
        if not isinstance(other, Mapping):
            return NotImplemented
        return _joined(as_inputs(other), self) if other else Inputs(self)

    @property
    def measured(self) -> list[str]:
        """The inputs whose distributions or dependence come from measurements or a sample."""
        linked = {name for names, _ in learned_copulas(self) for name in names}
        return [
            name
            for name, marginal in self.items()
            if marginal.measurements or marginal.source or name in linked
        ]

    def plausible(
        self, n: int, rng: np.random.Generator, names: Collection[str] | None = None
    ) -> list["Inputs"]:
        """Draws of the joint distribution itself, from its posterior given the measurements.

        The columns of `from_samples` stay as they are; analyses weigh their rows anew.

        Parameters
        ----------
        n : int
        rng : Generator
        names : list of str, optional
            Vary only these inputs' distributions, and any copula that joins none but them.

        Returns
        -------
        list of n Inputs
        """
        return plausible_draws(self, n, rng, names)

    @draws_on_axes
    def plot(self, support: Any = None, *, ax: Any = None) -> Any:
        """Each input's distribution, with the range of `support` shaded.

        Parameters
        ----------
        support : dict, Support or array (n, d), optional
            `{name: (low, high)}`, a surrogate's `support_`, or the rows of a design.
        """
        from ...plotting.inputs import plot_inputs

        bounds = getattr(support, "bounds", support)
        if bounds is not None and not isinstance(bounds, Mapping):
            X = self.to_array(bounds)
            bounds = dict(zip(self.names, zip(X.min(0), X.max(0))))
        return plot_inputs(self, bounds or {}, ax)

    @draws_on_axes
    def plot_fit(self, *, ax: Any = None) -> Any:
        """What was learned, against the measurements.

        Each input has a panel with its CDF. The ten most dependent pairs have one with their rows
        over draws of the fit.
        """
        from ...plotting.inputs import plot_fit

        values = {name: each.values for name, each in self.items() if isinstance(each, Measured)}
        pairs: list[tuple[str, str]] = []
        for names, part in learned_copulas(self):
            values |= dict(zip(names, part.values.T))
            pairs += combinations(names, 2)
        if not values:
            raise ValueError("No input was learned from measurements. Use plot().")
        rng = np.random.default_rng(0)
        marginals = {name: [self[name], *self[name].plausible(200, rng)] for name in values}
        drawn = pd.DataFrame(self.from_unit(rng.random((3000, len(self)))), columns=self.names)
        return plot_fit(marginals, values, pairs, drawn, ax)

    def __repr__(self) -> str:
        if self.copula is None:
            return f"Inputs({self._joint})"
        linked = ""
        if self.correlation is not None and not self.copula.rows:
            linked = f", correlation={self.correlation.round(12).tolist()}"
        if any(part.name != "gaussian" for _, part in self.blocks):
            linked += f", copula={self.copula!r}"
        return f"Inputs({dict(self)}{linked})"


def as_inputs(inputs: Any) -> Inputs:
    """`inputs` itself, or the `Inputs` of a mapping or a chaospy joint distribution."""
    return inputs if isinstance(inputs, Inputs) else Inputs(inputs)


def _joined(a: Inputs, b: Inputs) -> Inputs:
    if a.copula is None or b.copula is None:
        raise ValueError(
            "A dependent chaospy distribution cannot be joined with |. Join a large sample of it: "
            "Inputs.from_samples(inputs.sample(100_000, as_frame=True))."
        )
    joined = Inputs(
        {**a, **b}, units=a.units | b.units, descriptions=a.descriptions | b.descriptions
    )
    joined.named, joined._fields = a.named or b.named, {**a._fields, **b._fields}
    for name in (name for name, field in a._fields.items() if field != joined._fields[name]):
        warnings.warn(
            f"Two random fields are named {name!r}, so they share their inputs and move together. "
            "Give each its own name=.",
            stacklevel=3,
        )
    joined.copula = joined_copula(a, b, joined.names)
    return joined
