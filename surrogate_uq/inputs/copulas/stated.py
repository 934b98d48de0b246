"""The copula of a family's name and rank correlations."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from ...core.arrays import Array, choice, unmasked
from ...core.columns import column_names, positions
from ...core.frames import as_pandas
from ..copula import Blocks, Copula, as_correlation
from .archimedean import ARCHIMEDEAN
from .elliptical import GaussianCopula, StudentCopula, linear_correlation

COPULAS = ("gaussian", "student", *ARCHIMEDEAN)
_FREEDOM = 4.0
_STRONGEST = 0.999
_CLOSE = 0.05  # the most that a rank correlation may change to make a copula valid
_LEAST_EIGENVALUE = 1e-4  # keeps a density, and conditional distributions, well conditioned


def stated_copula(ranks: Array, names: Sequence[str], family: str, freedom: Any) -> Blocks:
    """A copula of the family for each group of inputs that the correlations link."""
    choice("copula", family, COPULAS)
    if freedom is not None and family != "student":
        raise ValueError(f'degrees_of_freedom applies only to copula="student", not {family!r}.')
    if freedom is not None and not (isinstance(freedom, Real) and 1 <= float(freedom) <= 1000):
        raise ValueError(f"degrees_of_freedom must be a number from 1 to 1000, got {freedom!r}.")
    if family == "student":
        freedom = float(freedom or _FREEDOM)
    blocks = []
    for columns in linked_groups(ranks != 0):
        own, block = [names[j] for j in columns], ranks[np.ix_(columns, columns)]
        if family in ARCHIMEDEAN:
            blocks.append((columns, _archimedean(block, own, family)))
        else:
            blocks.append((columns, _elliptical(block, own, freedom)))
    if family != "gaussian" and not blocks:
        raise ValueError(
            f"copula={family!r} needs the inputs that it joins, and how strongly: give rank "
            "correlations that are not zero, as in correlation={('a', 'b'): 0.5}."
        )
    return Blocks(len(names), blocks)


def linked_groups(links: Array) -> list[Array]:
    """The columns of each group of two or more that the matrix of links connects."""
    n, labels = connected_components(links, directed=False)
    return [group for k in range(n) if len(group := np.flatnonzero(labels == k)) > 1]


def _elliptical(ranks: Array, names: list[str], freedom: float | None) -> Copula:
    """Rank correlations that can occur may need linear ones that cannot, as for parts and a sum."""
    linear = linear_correlation(ranks, freedom)
    values, vectors = np.linalg.eigh(linear)
    if indefinite := values[0] < 1e-12:
        linear = _nearest_correlation(linear)
    copula = GaussianCopula(linear) if freedom is None else StudentCopula(linear, freedom)
    if not indefinite:
        copula.ranks = ranks
        return copula
    culprits = [name for name, part in zip(names, vectors[:, 0]) if abs(part) > 0.05]
    change = abs(copula.correlation - ranks).max()
    if change > _CLOSE or np.linalg.eigvalsh(ranks)[0] < -1e-9:
        raise ValueError(
            "The correlation matrix is not positive definite: the correlations among "
            f"{culprits} contradict each other. Weaken the strongest of them."
        )
    copula.inferred = (
        f"No {copula.name} copula has exactly the rank correlations of {culprits}, so the nearest "
        f"was taken, which changes them by up to {change:.2g}. If one input is a function of the "
        "others, compute it in the model."
    )
    return copula


def _nearest_correlation(matrix: Array) -> Array:
    """In the Frobenius norm, by alternating projections (Higham 2002)."""
    correction = np.zeros_like(matrix)
    for _ in range(100):
        values, vectors = np.linalg.eigh(start := matrix - correction)
        definite = vectors * np.maximum(values, _LEAST_EIGENVALUE) @ vectors.T
        correction, matrix = definite - start, np.where(np.eye(len(matrix)), 1.0, definite)
    return as_correlation(definite)


def _archimedean(ranks: Array, names: list[str], family: str) -> Copula:
    stated = ranks[np.triu_indices(len(ranks), 1)]
    if np.ptp(stated) > 1e-9:
        raise ValueError(
            f"The {family} copula has one parameter, so every pair of {names} needs the same "
            f"correlation; got {stated.min():g} to {stated.max():g}. State each pair alike, or use "
            'copula="student".'
        )
    if (rank := float(stated[0])) < 0 and (family != "frank" or len(names) > 2):
        raise ValueError(
            f"The {family} copula cannot give {names} the negative correlation {rank:g}. Use "
            'copula="student", or "frank" for two inputs.'
        )
    if abs(rank) > _STRONGEST:
        raise ValueError(f"The {family} copula takes correlations to {_STRONGEST}, got {rank:g}.")
    kind = ARCHIMEDEAN[family]
    signs = np.r_[np.ones(len(names) - 1), np.sign(rank)]
    copula = kind(kind.parameter(abs(rank)), signs)
    copula.ranks = ranks
    return copula


def rank_matrix(correlation: Any, names: Sequence[str]) -> Array:
    """The full matrix from a matrix, a labelled DataFrame or `{(a, b): value}`."""
    d, correlation = len(names), as_pandas(correlation)
    if isinstance(correlation, Mapping):
        matrix = _from_pairs(correlation, list(names))
    elif isinstance(correlation, pd.DataFrame) and (given := column_names(correlation)):
        if len(given) == d + 1 and given[0] not in names:  # a frame with no index names rows so
            correlation, given = correlation.set_index(given[0]), given[1:]
        columns = positions(given, names)
        rows = positions(labels, names) if (labels := column_names(correlation.T)) else columns
        matrix = correlation.to_numpy(dtype=float)[np.ix_(rows, columns)]
    else:
        matrix = np.array(unmasked(correlation), dtype=float)
    if matrix.shape != (d, d):
        raise ValueError(f"correlation must be {d} x {d}, for {list(names)}; got {matrix.shape}.")
    diagonal = np.eye(d, dtype=bool)
    for faulty, rule in (
        (diagonal & ~np.isclose(matrix, 1), "must be 1"),
        (~diagonal & ~(abs(matrix) < 1), "must lie strictly between -1 and 1"),
        (~np.isclose(matrix, matrix.T), "must be the same both ways round"),
    ):
        for i, j in np.argwhere(faulty)[:1]:
            raise ValueError(
                f"The correlation of {names[i]!r} and {names[j]!r} {rule}, got {matrix[i, j]:g}."
            )
    return (matrix + matrix.T) / 2


def _from_pairs(pairs: Mapping[Any, float], names: list[str]) -> Array:
    matrix = np.eye(len(names))
    for pair, value in pairs.items():
        if not (isinstance(pair, tuple) and len(pair) == 2 and set(pair) <= set(names)):
            raise ValueError(f"correlation: {pair!r} is not a pair of the inputs {names}.")
        i, j = map(names.index, pair)
        matrix[i, j], matrix[j, i] = unmasked([value, pairs.get(pair[::-1], value)])
    return matrix
