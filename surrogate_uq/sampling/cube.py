"""Randomised point sets in the unit cube."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import qmc

from ..core.arrays import Array, choice, count

EDGE = 2.0**-53  # how near to 0 or 1 a probability may come before it is inverted
METHODS = ("lhs", "sobol", "halton", "random", "factorial")
_SOBOL_BITS = 30


def unit_points(method: str, n: int, d: int, rng: np.random.Generator) -> Array:
    """`(n, d)` points strictly inside the unit cube; each call is an independent randomisation.

    These are for averaging over. The Latin hypercube is therefore not optimised, which would bias
    an average, and the factorial grid (`n` = kᵈ) is shifted at random within its cells.
    """
    choice("method", method, METHODS)
    n, d = count("n", n), count("d", d)
    match method:
        case "lhs":
            points = (latin_ranks(n, d, rng) + rng.random((n, d))) / n
        case "sobol":
            points = _sobol(n, d, rng)
        case "halton":
            points = qmc.Halton(d, rng=rng.integers(2**63)).random(n)
        case "random":
            points = rng.random((n, d))
        case _:
            k = round(n ** (1 / d))
            if k**d != n:
                below = k - (k**d > n)
                raise ValueError(
                    f"A factorial design in {d} inputs has k^{d} points, such as {below**d} or "
                    f"{(below + 1) ** d}; got n={n}. The other methods take any n."
                )
            points = grid([(np.arange(k) + shift) / k for shift in rng.random(d)])
    return np.clip(points, EDGE, 1 - EDGE, out=points)


def latin_ranks(n: int, d: int, rng: np.random.Generator) -> Array:
    """A permutation of `range(n)` in each column, paired as a scrambled Sobol set pairs them."""
    ranks = np.empty((n, d), dtype=np.intp)
    for j, column in enumerate(_sobol(n, d, rng).T):
        ranks[np.argsort(column), j] = np.arange(n)
    return ranks


def grid(levels: Sequence[Array]) -> Array:
    """Every combination of the columns' levels; the last column changes fastest."""
    rows = np.arange(np.prod([len(each) for each in levels]))
    points = np.empty((len(rows), len(levels)))
    for j in reversed(range(len(levels))):
        rows, level = np.divmod(rows, len(levels[j]))
        points[:, j] = levels[j][level]
    return points


def _sobol(n: int, d: int, rng: np.random.Generator) -> Array:
    engine = qmc.Sobol(d, bits=_SOBOL_BITS, rng=rng.integers(2**63))
    # scipy warns where the first draw is not a power of two; any length serves here.
    first = engine.random_base2(n.bit_length() - 1)
    points = first if len(first) == n else np.vstack([first, engine.random(n - len(first))])
    points += 2.0 ** -(_SOBOL_BITS + 1)  # the middle of each cell, so never 0
    return points
