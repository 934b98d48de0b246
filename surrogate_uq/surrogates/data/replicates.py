"""Repeated runs merged into one row each, and what is known of the noise."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ...core.arrays import Array
from ...core.columns import in_output_order
from ...core.names import check_known, whole_name, with_named_keys
from .grouping import distinct_rows

_ENOUGH = 8  # repeats from which their pooled variance is taken as the whole noise


@dataclass(frozen=True)
class Merged:
    """Distinct rows with their mean outputs.

    Attributes
    ----------
    source : array (runs,)
        The distinct row of each run.
    noise, run_noise : arrays
        The known noise variance of each distinct row's mean, and of each run.
    fit_nugget : array (m,) of bool
        Whether the fit may add a nugget, for noise beyond that which is known.
    weights : array (runs,)
        The runs' sample weights, with a mean of 1.
    declared : bool
        Whether the noise is as the user gave it.
    """

    X: Array
    Y: Array
    source: Array
    noise: Array
    run_noise: Array
    fit_nugget: Array
    weights: Array
    declared: bool

    def with_variance(self, j: int, variance: Array, present: Array) -> "Merged":
        """With all the noise of output `j` known: each run has this `variance`, if `present`."""
        noise, run_noise, fit_nugget = map(np.array, (self.noise, self.run_noise, self.fit_nugget))
        noise[:, j] = 1 / (np.bincount(self.source, present / variance) + np.isnan(self.Y[:, j]))
        run_noise[:, j], fit_nugget[j] = variance, False
        return replace(self, noise=noise, run_noise=run_noise, fit_nugget=fit_nugget)


def declared_variance(noise: Any, noise_std: Any, Y: Array, outputs: list[str]) -> Array | None:
    """The noise variance of each value in `Y`, as the user gave it; None if it is learned.

    The columns of `noise_std` are in the order of `outputs`.
    """
    automatic = isinstance(noise, str) and noise in ("auto", "random")
    if noise_std is None and automatic:
        return None
    if noise_std is not None and not automatic:
        raise ValueError("Give the noise once: as noise= or as fit(noise_std=), not both.")
    name = "noise" if noise_std is None else "noise_std"
    given = _by_column(noise, outputs) if noise_std is None else noise_std
    shape = Y.shape
    allowed = '"auto", "random", or a standard deviation (one, or one per output)'
    if noise_std is not None:
        allowed = f"a standard deviation per run, with shape ({shape[0]},) or {shape}"
    try:
        std = np.asarray(given, dtype=float)
        std = np.broadcast_to(
            std[:, None] if noise_std is not None and std.ndim == 1 else std, shape
        )
        # A missing value needs no noise of its own.
        std = np.where(np.isnan(Y), np.fmax.reduce(np.where(np.isnan(Y), np.nan, std)), std)
    except (TypeError, ValueError):
        std = np.array(np.nan)
    if not (np.isfinite(std) & (std >= 0)).all():
        raise ValueError(f"{name} must be {allowed}, finite and not negative; got {given!r:.80}.")
    return std**2


def _by_column(noise: Any, outputs: list[str]) -> Any:
    """`noise=` in the order of the columns. A curve or a map may have one entry for all of its."""
    if isinstance(noise, Mapping):
        noise = pd.Series(with_named_keys(noise, outputs))
        check_known("noise", noise.index, [*outputs, *map(whole_name, outputs)], "output")
    if not isinstance(noise, list | tuple) and np.ndim(noise) != 1:
        return in_output_order("noise", noise, outputs)
    keys = outputs if len(noise) == len(outputs) else [*map(whole_name, outputs)]
    places, names = pd.Index(keys).factorize()
    if isinstance(noise, pd.Series):
        noise = in_output_order("noise", noise.to_frame().T, list(names)).iloc[0]
    entries = list(noise)
    return [entries[k] for k in places] if len(entries) == len(names) else noise


def merge(X: Array, Y: Array, declared: Array | None, weights: Array | None = None) -> Merged:
    """A run's noise variance is that `declared` or seen in the repeats, over its weight.

    An output that all repeats of a row lack stays NaN there.
    """
    weights = np.ones(len(X)) if weights is None else weights
    source, relative = distinct_rows(X), weights / weights.mean()
    first, present = np.unique(source, return_index=True)[1], ~np.isnan(Y)
    if declared is None and len(first) == len(X):  # spares a large field several copies
        none, free = np.broadcast_to(0.0, Y.shape), np.ones(Y.shape[1], bool)
        return Merged(X[first], Y[first], source, none, none, free, relative, False)
    adder = csr_array((relative, (source, np.arange(len(X)))))
    start = Y[first]  # means are taken of differences from it, which keep their digits
    if len(first) < len(X):
        np.fmin.at(start, source, Y)

    def averaged(precision: Array) -> tuple[Array, Array]:
        """The repeats' weighted means and total precision; 1 where the output is missing."""
        total = adder @ (precision * present) + np.isnan(start)
        return start + adder @ np.nan_to_num(precision / total[source] * (Y - start[source])), total

    means, totals = averaged(np.ones(1))
    repeats = present.sum(0) - (~np.isnan(means)).sum(0)
    seen = np.nansum(relative[:, None] * (Y - means[source]) ** 2, axis=0) / np.maximum(repeats, 1)
    seen[seen <= 1e-14 * variance(Y)] = 0
    if declared is None:
        noise, fit_nugget = seen / totals, (seen == 0) | (repeats < _ENOUGH)
        run_noise = seen / relative[:, None] if np.ptp(weights) else np.broadcast_to(seen, Y.shape)
        return Merged(X[first], means, source, noise, run_noise, fit_nugget, relative, False)
    if (seen > 0)[~declared.any(0)].any():
        raise ValueError('The noise is given as 0, but repeated runs disagree. Use noise="auto".')
    run_noise = declared / weights[:, None]
    noise, fit_nugget = run_noise[first], np.zeros(len(seen), bool)
    if len(first) < len(X):
        # Where repeats differ in their noise, the more exact ones count for more.
        means, total = averaged(1 / np.maximum(declared, 1e-12 * declared.max(0) + 1e-300))
        noise = np.where(declared.any(0) & ~np.isnan(means), 1 / (total * weights.mean()), 0.0)
    return Merged(X[first], means, source, noise, run_noise, fit_nugget, relative, True)


def variance(Y: Array) -> Array:
    """Of each column, NaN aside. Taken about its least value, it is exactly 0 for a constant."""
    return np.asarray(np.nanvar(Y - np.fmin.reduce(Y), axis=0))
