"""Discrete laws of scipy and chaospy as tables, which are exact and quick to sample."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.arrays import Array
from .continuous import NewScipyLaw, ScipyLaw
from .law import Law
from .tabulated import Atoms

MOST_VALUES = 2**20
_NEGLIGIBLE = 1e-14  # the probability that a table may leave out of each tail


def scipy_table(law: ScipyLaw) -> Law:
    """The table of a frozen discrete law; the law itself where it has too many values."""
    # scipy gives no probability to k + loc where subtracting loc does not give k back exactly.
    family, options = law.frozen.dist, dict(law.frozen.kwds)
    shapes, rest = law.frozen.args[: family.numargs], law.frozen.args[family.numargs :]
    shift = rest[0] if rest else options.pop("loc", 0)
    base = family(*shapes, **options)
    values = family.xk if hasattr(family, "xk") else _likely_integers(ScipyLaw(base))
    return law if values is None else _table(values + shift, base.pmf(values), law)


def new_scipy_table(law: NewScipyLaw) -> Law:
    """The same for a discrete random variable of scipy's newer kind."""
    values = _likely_integers(law)
    return law if values is None else _table(values, law.variable.pmf(values), law)


def chaospy_table(distribution: Any) -> Law:
    """The table of a chaospy distribution on the integers."""
    low, high = np.ceil(distribution.lower[0]), np.floor(distribution.upper[0])
    if high - low >= MOST_VALUES:
        raise ValueError(
            f"a discrete chaospy distribution may take at most {MOST_VALUES:,} values, and "
            f"{distribution} takes more. Use a continuous law or one from scipy.stats."
        )
    values = np.arange(int(low), int(high) + 1)
    # chaospy spreads the mass of an integer k over k - 1/2 to k + 1/2.
    return _table(values, np.diff(distribution.fwd(values + 0.5), prepend=0.0), distribution)


def _likely_integers(law: Law) -> Array | None:
    median, (low, high) = float(law.ppf(0.5)), law.support()

    def reach(tail: Callable[[int], Any]) -> float:
        steps = (2**k for k in range(MOST_VALUES.bit_length()))
        return next((step for step in steps if tail(step) < _NEGLIGIBLE), np.inf)

    low = max(low, median - reach(lambda step: law.cdf(median - step)))
    high = min(high, median + reach(lambda step: law.sf(median + step)))
    return np.arange(low, high + 1) if high - low < MOST_VALUES else None


def _table(values: Array, shares: Array, source: Any) -> Atoms:
    kept = shares > 0
    return Atoms(values[kept].astype(float), shares[kept] / shares[kept].sum(), repr(source))
