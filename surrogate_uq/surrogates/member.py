"""One fitted model of one output, in the form that every family shares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, cast

import numpy as np

from ..core.arrays import Array
from .data.table import RunTable
from .error.calibration import spread_factor
from .error.draws import Draws
from .warps import OutputWarp

# No run shows how far an output follows its transform beyond them. So the draws are centred in turn
# on the predictions with these multiples of the `OutputWarp.margin`.
_MARGINS = (1, 2, 1, 4)


class Latent(Protocol):
    """A model of the warped output, with its own, uncalibrated, error.

    A Gaussian process, whose results share work, also gives the first two as `moments(X)` and all
    three as `paths(n, rng)`.
    """

    def mean(self, X: Array) -> Array: ...

    def variance(self, X: Array) -> Array: ...

    def errors(self, n: int, rng: np.random.Generator) -> Draws: ...


@dataclass(frozen=True)
class Member:
    """A latent model, its output warp, and its cross-validated predictions.

    Attributes
    ----------
    held_mean, held_std
        The prediction and its standard error for each run, by a fit without that run.
    factor
        What the latent error is multiplied by, so that it matches those residuals.
    nugget_std
        The standard deviation of the part of y that the fit could not explain.
    """

    latent: Latent
    warp: OutputWarp
    factor: float
    held_mean: Array
    held_std: Array
    family: str
    description: str
    nugget_std: float = 0.0

    @staticmethod
    def calibrated(
        latent: Latent,
        warp: OutputWarp,
        table: RunTable,
        held_out: list[tuple[Array, OutputWarp, Array, Array]],
        family: str,
        description: str,
        nugget_std: float = 0.0,
        left_out: tuple[Array, Array] | None = None,
    ) -> "Member":
        """`held_out` has, for each fold: its rows, its warp, and their latent mean and variance.

        `left_out` has each run's leave-one-out mean and variance under `latent` itself, where the
        folds' are those of other hyperparameters. It then gives `held_std`: a fit claims less error
        on the runs that it was tuned to, and it is that claim which a blend must calibrate.
        """
        residual, variance, noise, centre, spread = np.empty((5, len(table)))
        for rows, own, mean, own_variance in held_out:
            y = table.y[rows]
            residual[rows], variance[rows] = own.forward(y) - mean, own_variance
            noise[rows] = table.noise[rows] * own.slope(y) ** 2
        factor = spread_factor(residual, variance, noise)
        error = float(np.sqrt(np.mean(residual**2)))  # the latent values have a variance near 1
        for rows, own, mean, own_variance in held_out:
            own = own.tempered(
                np.delete(table.y, rows) if len(rows) < len(table) else table.y, error
            )
            centre[rows] = own.inverse(mean)
            spread[rows] = _spread(own, mean, factor * np.sqrt(own_variance))
        nugget_std *= float(np.sqrt(np.mean(warp.slope(table.y) ** -2.0)))
        warp = warp.tempered(table.y, error)
        if left_out:
            spread = _spread(warp, left_out[0], factor * np.sqrt(left_out[1]))
        return Member(latent, warp, factor, centre, spread, family, description, nugget_std)

    def predict(self, X: Array) -> Array:
        return self.warp.inverse(self.latent.mean(X))

    def predict_with_std(self, X: Array) -> tuple[Array, Array]:
        return self._unwarped(*_moments(self.latent, X))

    def _unwarped(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        return self.warp.inverse(mean), _spread(self.warp, mean, self.factor * np.sqrt(variance))

    def drawn(self, mean: Array, variance: Array, errors: Array) -> tuple[Array, Array, Array]:
        """The prediction, its standard error and draws of the output, from the latent ones."""
        own, std = self._unwarped(mean, variance)
        values = self.warp.inverse(mean + self.factor * errors)
        for k, factor in enumerate(_MARGINS):
            if factor > 1:
                values[k :: len(_MARGINS)] += self.warp.raised(factor).inverse(mean) - own
        return own, std, values


def latent_paths(
    latents: Sequence[Latent], counts: Sequence[int], rng: np.random.Generator
) -> Callable[[Array], list[tuple[Array, Array, Array]]]:
    """For each latent model: its mean, its variance, and its count of independent errors.

    A posterior path costs many times a variance. So the first Gaussian process gives the paths of
    all, and each scales its own to its variance: they share only the correlation function.
    """
    processes = [k for k, latent in enumerate(latents) if hasattr(latent, "paths")]
    ends = np.cumsum([counts[k] for k in processes])
    shared = cast(Any, latents[processes[0]]).paths(int(ends[-1]), rng) if processes else None
    others = {
        k: each.errors(counts[k], rng) for k, each in enumerate(latents) if k not in processes
    }

    def paths(X: Array) -> list[tuple[Array, Array, Array]]:
        found = {k: (*_moments(latents[k], X), errors(X)) for k, errors in others.items()}
        if shared:
            *first, errors = shared(X)
            for k, own in zip(processes, np.split(errors, ends[:-1])):
                mean, variance = first if k == processes[0] else _moments(latents[k], X)
                own *= np.sqrt(variance / first[1])
                found[k] = mean, variance, own
        return [found[k] for k in range(len(latents))]

    return paths


def held_out_moments(members: Sequence[Member]) -> tuple[Array, Array]:
    """The members' `held_mean` and `held_std`, each `(members, runs)`."""
    return np.array([m.held_mean for m in members]), np.array([m.held_std for m in members])


def _moments(latent: Latent, X: Array) -> tuple[Array, Array]:
    if hasattr(latent, "moments"):
        return cast(tuple[Array, Array], latent.moments(X))
    return latent.mean(X), latent.variance(X)


def _spread(warp: OutputWarp, mean: Array, std: Array) -> Array:
    if warp.power is None:
        return std * warp.scale
    # Beside a large offset both ends may round to one number; the error is at least one ulp.
    high = warp.inverse(mean + std)
    return np.maximum(abs(high - warp.inverse(mean - std)) / 2, np.spacing(abs(high)))
