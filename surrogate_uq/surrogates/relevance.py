"""Which inputs a fit depends on."""

from collections.abc import Callable

import numpy as np

from ..core.arrays import Array


def relevance(predict: Callable[[Array], Array], X: Array) -> Array:
    """Each input's rough share of the output's variance: the change as its column is shuffled."""
    rows = X[:: -(-len(X) // 128)]
    n, d = rows.shape
    changed = np.tile(rows, (d + 1, 1, 1))
    for j in range(d):
        order = np.argsort(rows[:, j], kind="stable")
        changed[j + 1, order, j] = rows[np.roll(order, max(n // 3, 1)), j]
    values = predict(changed.reshape(-1, d)).reshape(d + 1, n)
    effects = np.mean(abs(values[1:] - values[0]), axis=1)
    if not effects.max() > 0:
        return np.full(d, 1 / d)
    shares = (effects / effects.max()) ** 2
    return np.asarray(shares / shares.sum())
