"""Which rows are repeats or near copies of each other, so that they are held out together."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ...core.arrays import Array

_SAME = 1e-9  # rows this close, in ranges of each input, are the same run
_NEAR = 0.02  # rows this much closer than is usual are held out together


def _components(n: int, first: Array, second: Array) -> Array:
    links = coo_array((np.ones(len(first)), (first, second)), shape=(n, n))
    return np.asarray(connected_components(links, directed=False)[1])


def _unit(X: Array) -> Array:
    return (X - X.min(0)) / np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1.0)


def distinct_rows(X: Array) -> Array:
    """For each row, the number of its distinct row. The numbers follow the rows' sorted order."""
    unique, inverse = np.unique(X, axis=0, return_inverse=True)
    pairs = KDTree(_unit(unique)).query_pairs(_SAME, p=np.inf, output_type="ndarray")
    return _components(len(unique), *pairs.T)[inverse.ravel()]


def related_rows(X: Array) -> Array:
    """A group number for each distinct row.

    Rows are related when they nearly coincide, or share the values of several continuous inputs, as
    in one-at-a-time and Saltelli designs. A new point has no such neighbour, so splitting them
    would make validation optimistic. Where all rows would be related, as on a grid, each stands
    alone.
    """
    n, alone = len(X), np.arange(len(X))
    if n < 8:
        return alone
    unit = _unit(X)
    probes = unit[:: -(-n // 500)]
    tree = KDTree(unit)
    usual = np.quantile(tree.query(probes, k=min(6, n // 2))[0][:, -1], 0.5)
    near = tree.query_pairs(_NEAR * usual, output_type="ndarray")
    pairs, shared = _sharing_pairs(X)
    for least in (2, max(2, X.shape[1] / 2), np.inf):
        groups = _components(n, *np.vstack([near, pairs[shared >= least]]).T)
        if np.bincount(groups).max() <= n / 3:
            return groups
    return alone


def _sharing_pairs(X: Array) -> tuple[Array, Array]:
    """Pairs of rows with equal values in two or more continuous columns, and in how many."""
    codes = np.array([np.unique(column, return_inverse=True)[1] for column in X.T])
    most = np.array([np.bincount(code).max() for code in codes])
    codes = codes[(most > 1) & (most <= len(X) / 4) & (codes.max(1) > 4)]
    found, counts = [np.empty((0, 2), dtype=int)], [np.empty(0, dtype=int)]
    for code in codes:
        order = np.argsort(code, kind="stable")
        for gap in range(1, min(int(np.bincount(code).max()), 16)):
            pairs = np.column_stack([order[:-gap], order[gap:]])
            pairs = pairs[code[pairs[:, 0]] == code[pairs[:, 1]]]
            shared = (codes[:, pairs[:, 0]] == codes[:, pairs[:, 1]]).sum(0)
            found.append(pairs[shared > 1])
            counts.append(shared[shared > 1])
    return np.vstack(found), np.concatenate(counts)


def shuffled(groups: Array, key: Array, rng: np.random.Generator) -> Array:
    """The same groups, numbered in a random order that depends on `key` and not on row order."""
    means = np.bincount(groups, key) / np.bincount(groups)
    number = np.empty(len(means), dtype=int)
    number[np.argsort(means, kind="stable")] = rng.permutation(len(means))
    return number[groups]
