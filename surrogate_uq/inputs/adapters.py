"""Whatever a user gives for an input, as a `Marginal`. Discrete ones become exact tables."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import stats

from ..core.arrays import Array
from ..sampling.cube import EDGE
from .continuous import NewScipyMarginal, ScipyMarginal, SplinedMarginal
from .marginal import Marginal
from .tabulated import Atoms, constant, empirical

_MOST_VALUES = 2**20
_NEGLIGIBLE = 1e-14  # the probability that a table may leave out of each tail


def is_chaospy(value: Any) -> bool:
    """Whether `value` is a chaospy distribution, told without importing chaospy."""
    return any(kind.__module__.startswith("chaospy.") for kind in type(value).__mro__)


@dataclass(eq=False, repr=False)
class ChaospyMarginal(SplinedMarginal):
    """A one-dimensional chaospy distribution."""

    distribution: Any

    def ppf(self, u: Any) -> Array:
        inside = np.clip(np.ravel(u), EDGE, 1 - EDGE)
        return np.reshape(self.distribution.inv(inside) if inside.size else inside, np.shape(u))

    def cdf(self, x: Any) -> Array:
        return np.reshape(self.distribution.fwd(np.ravel(x).astype(float)), np.shape(x))

    @cached_property
    def _bounds(self) -> tuple[float, float]:
        return super().support()

    def support(self) -> tuple[float, float]:
        return self._bounds

    def __repr__(self) -> str:
        return str(self.distribution)


def check_chaospy(distribution: Any) -> None:
    """Refuse a distribution that chaospy itself cannot sample, such as `2 * Normal() + 1`."""
    try:
        distribution.inv(np.full((len(distribution), 2), 0.5))
    except (AssertionError, AttributeError, ValueError) as error:
        raise ValueError(
            f"chaospy cannot sample {distribution} ({error}). Give a simpler one, and do the "
            "arithmetic in the model."
        ) from None


def chaospy_marginals(joint: Any) -> list[Any]:
    """The parts of a joint distribution; if they depend on each other, those of a large sample."""
    if not joint.stochastic_dependent:
        return [joint] if len(joint) == 1 else [joint[i] for i in range(len(joint))]
    check_chaospy(joint)
    unit = stats.qmc.Sobol(len(joint), rng=0).random_base2(14).clip(EDGE, 1 - EDGE)
    return [empirical(values, np.ones(len(unit))) for values in chaospy_rows(joint, unit).T]


def chaospy_rows(joint: Any, unit: Array) -> Array:
    """Rows of a dependent distribution, with counts rounded as its `sample` rounds them."""
    X = np.reshape(joint.inv(unit.T), unit.T.shape).T
    return np.where([part.interpret_as_integer for part in joint], X.round(), X)


def check_unshared(mapping: Mapping[str, Any]) -> None:
    """Refuse chaospy marginals that are built on one variable, and so depend on each other."""
    owners: dict[int, str] = {}
    for name, value in mapping.items():
        # For each dimension chaospy keeps the set of its underlying variables, in no public place.
        for variable in set().union(*value._dependencies) if is_chaospy(value) else ():
            if (first := owners.setdefault(variable, name)) != name:
                raise ValueError(
                    f"Inputs {first!r} and {name!r} share a chaospy variable, but the entries of a "
                    "dict are independent. To keep the dependence, pass Inputs(chaospy.J(...)). If "
                    "one is a function of the other, compute it in the model. If they are meant to "
                    "be independent, build a new distribution for each."
                )


@contextmanager
def naming_input(name: str) -> Iterator[None]:
    """Errors within it say which input they concern."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise type(error)(f"Input {name!r}: {error}") from None


def as_marginal(value: Any) -> Marginal:
    """The `Marginal` of a scipy or chaospy distribution, a number, or a `Marginal`."""
    if isinstance(value, Marginal):
        return value
    if isinstance(value, type):
        raise TypeError(f"{value.__name__} is a class; call it with its parameters.")
    if isinstance(value, Real):
        return constant(int(value) if isinstance(value, Integral) else float(value))
    if isinstance(value, stats.rv_continuous | stats.rv_discrete):
        if value.numargs:
            raise ValueError(f"scipy.stats.{value.name} needs its parameters: {value.shapes}.")
        value = value()
    if hasattr(value, "dist") and hasattr(value, "ppf"):
        frozen = ScipyMarginal(value)
        return _scipy_table(frozen) if frozen.discrete else frozen
    if hasattr(value, "icdf"):
        variable = NewScipyMarginal(value)
        values = _likely_integers(variable) if variable.discrete else None
        return variable if values is None else _table(values, variable.pdf(values), variable)
    if is_chaospy(value):
        if len(value) != 1:
            raise ValueError("a joint chaospy distribution must be the whole of Inputs(...).")
        check_chaospy(value)
        return _chaospy_table(value) if value.interpret_as_integer else ChaospyMarginal(value)
    raise TypeError(
        "expected a distribution such as normal(mean=, std=), one of scipy or chaospy, a number, "
        f"Interval, Categorical or observed(values); got {type(value).__name__}."
    )


def _scipy_table(marginal: ScipyMarginal) -> Marginal:
    """The table of a frozen discrete distribution, unless it has too many values."""
    # scipy gives no probability to k + loc where subtracting loc does not give k back exactly.
    family, options = marginal.frozen.dist, dict(marginal.frozen.kwds)
    shapes, rest = marginal.frozen.args[: family.numargs], marginal.frozen.args[family.numargs :]
    shift = rest[0] if rest else options.pop("loc", 0)
    base = family(*shapes, **options)
    values = family.xk if hasattr(family, "xk") else _likely_integers(ScipyMarginal(base))
    return marginal if values is None else _table(values + shift, base.pmf(values), marginal)


def _chaospy_table(distribution: Any) -> Marginal:
    """The table of a chaospy distribution on the integers."""
    low, high = np.ceil(distribution.lower[0]), np.floor(distribution.upper[0])
    if high - low >= _MOST_VALUES:
        raise ValueError(
            f"a discrete chaospy distribution may take at most {_MOST_VALUES:,} values, and "
            f"{distribution} takes more. Use a continuous distribution or one from scipy.stats."
        )
    values = np.arange(int(low), int(high) + 1)
    # chaospy spreads the mass of an integer k over k - 1/2 to k + 1/2.
    return _table(values, np.diff(distribution.fwd(values + 0.5), prepend=0.0), distribution)


def _likely_integers(marginal: Marginal) -> Array | None:
    median, (low, high) = float(marginal.ppf(0.5)), marginal.support()

    def extent(tail: Callable[[int], Any]) -> float:
        steps = (2**k for k in range(_MOST_VALUES.bit_length()))
        return next((step for step in steps if tail(step) < _NEGLIGIBLE), np.inf)

    low = max(low, median - extent(lambda step: marginal.cdf(median - step)))
    high = min(high, median + extent(lambda step: marginal.sf(median + step)))
    return np.arange(low, high + 1) if high - low < _MOST_VALUES else None


def _table(values: Array, shares: Array, source: Any) -> Atoms:
    kept = shares > 0
    return Atoms(values[kept].astype(float), shares[kept] / shares[kept].sum(), repr(source))
