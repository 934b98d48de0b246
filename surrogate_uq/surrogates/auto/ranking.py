"""How `AutoSurrogate` judges its candidates and weighs them."""

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from ...core.arrays import Array
from ..averaging import fold_weights, heaviest_first, mixture, pruned
from ..blend import Blend
from ..data.table import RunTable
from ..member import Member, held_out_moments

_SAMPLE_SIZE = 1024
_LEAST_WEIGHT = 0.06


def tail_sample(table: RunTable, rng: np.random.Generator) -> tuple[Array, Array]:
    """An importance sample of the inputs that oversamples their tails, and its weights."""
    d = table.X.shape[1]
    scores = ndtri(qmc.Sobol(d, rng=rng).random(_SAMPLE_SIZE).clip(1e-9, 1 - 1e-9))
    # The density is a mixture of d normal ones, each 1.8 times as wide in one input.
    scores[np.arange(_SAMPLE_SIZE), np.arange(_SAMPLE_SIZE) % d] *= 1.8
    weights = 1 / np.mean(np.exp(scores**2 / 2 * (1 - 1 / 1.8**2)) / 1.8, axis=1)
    columns = []
    for j, (z, x) in enumerate(zip(scores.clip(-4.2, 4.2).T, np.sort(table.X, axis=0).T)):
        if table.marginals and x[0] < x[-1]:
            columns.append(table.marginals[j].from_normal(z))
        else:
            columns.append(_empirical_quantiles(x, ndtr(z), whole=bool(table.levels[j])))
    return np.column_stack(columns), weights / weights.sum()


def _empirical_quantiles(x: Array, u: Array, *, whole: bool) -> Array:
    """Quantiles of the sorted values `x`, with exponential tails as wide as their outer gaps."""
    n = len(x)
    if whole:
        return x[np.minimum((u * n).astype(int), n - 1)]
    k = min(5, n - 1)
    low, high = np.mean(x[k] - x[:k]), np.mean(x[-k:] - x[-k - 1])
    tails = low * np.log(np.minimum(u * (n + 1), 1)) - high * np.log(
        np.minimum((1 - u) * (n + 1), 1)
    )
    return np.asarray(np.interp(u, np.arange(1, n + 1) / (n + 1), x) + tails / 4)


def expected_error(member: Member, points: tuple[Array, Array]) -> float:
    """The root mean square of the member's calibrated standard error over the inputs."""
    X, weights = points
    return float(np.sqrt(weights @ member.predict_with_std(X)[1] ** 2))


def student_loss(residual: Array, spread: Array, weights: Array | None = None) -> float:
    """The residuals' mean negative log density under Student's t, which resists outliers."""
    return float(
        np.average(np.log(spread) + 2.5 * np.log1p((residual / spread) ** 2 / 2.5), weights=weights)
    )


def score(
    member: Member, table: RunTable, expected: float = 0.0, rows: Array | slice = slice(None)
) -> float:
    """About the log of the member's error; lower is better.

    It is 0.5 `student_loss` + 0.3 log RMSE + 0.2 log `expected`. The first two come from the
    held-out runs; the `expected` error also covers tails in which there is no run.
    """
    floor = 1e-15 * float(table.y.std())
    residual, noise = (table.y - member.held_mean)[rows], table.noise[rows]
    spread = np.sqrt(member.held_std[rows] ** 2 + noise) + floor
    # The likelihood of runs that tie at a floor or a cap is unbounded, so they count as one run.
    y, shares = table.y[rows], np.ones(len(residual))
    for end in (y.min(), y.max()):
        shares[y == end] = 1 / np.sum(y == end)
    density = student_loss(residual, spread, shares)
    rms = np.sqrt(np.mean(residual**2)) + floor
    ahead = np.sqrt(expected**2 + noise.mean()) + floor if expected else rms
    total = 0.5 * density + 0.3 * np.log(rms) + 0.2 * np.log(ahead)
    return float(total) if np.isfinite(total) else np.inf


def blend(members: list[Member], expected: list[float], table: RunTable) -> tuple[Blend, Array]:
    """The blend, and each member's weight, ∝ exp(-2.5 max(1, √(n / 100)) score) for n runs.

    A fold is predicted with the mean of the weights that are set with it and without it. The first
    are optimistic. The second are pessimistic: the one run that exposes a member's overshoot is
    then always predicted by that member.
    """

    def weigh(rows: Array | slice) -> Array:
        scores = np.array([score(m, table, e, rows) for m, e in zip(members, expected)])
        steepness = 2.5 * max(1.0, np.sqrt(len(table) / 100))
        return pruned(np.exp(-steepness * (scores - scores.min())), _LEAST_WEIGHT)

    weights = weigh(slice(None))
    per_run = (weights[:, None] + fold_weights(table, weights, lambda mask: weigh(~mask))) / 2
    used = per_run.any(1)
    means, stds = (each[used] for each in held_out_moments(members))
    # Members disagree more in the folds than on all runs. Counted here, that would shrink the
    # calibration.
    held_out = mixture(per_run[used], means, stds)[0], np.sqrt((per_run[used] * stds**2).sum(0))
    return Blend.of(table, *heaviest_first(members, weights), held_out), weights
