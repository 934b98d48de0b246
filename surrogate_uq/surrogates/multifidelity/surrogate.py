"""The multi-fidelity surrogate as a scikit-learn regressor."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from ...core.arrays import Array, Seed, choice, generator
from ..auto.surrogate import AutoSurrogate
from ..base import Surrogate
from ..blend import Blend
from ..compiling import fitting
from ..data.replicates import Merged
from ..data.schema import Schema
from ..data.table import RunTable
from ..data.weights import checked_weights
from ..failures import FailureRegion
from ..fitted import Fitted
from ..gaussian.fitting import MOST_RUNS
from ..gaussian.surrogate import GaussianProcessSurrogate
from .fields import fit_shared_components
from .fitting import fit_cokriging
from .levels import Levels, level_numbers

_FAMILIES = {"auto": AutoSurrogate, "gaussian": GaussianProcessSurrogate}


class MultiFidelitySurrogate(Surrogate):
    """Predicts the finest of several levels of a simulator, from runs of all of them.

    Each level is predicted from the levels below it (added to, multiplied, scaled, or mapped by a
    Gaussian process), from its own runs alone, and the finest also from all runs pooled. These are
    blended by their error on unseen runs, so a level that does not help is left out. The designs
    need not be nested. It takes up to 10 levels, and 6,000 distinct runs at each but the coarsest.

    Parameters
    ----------
    inputs : Inputs, optional
        The distributions of the columns that it receives.
    family : "auto" or "gaussian"
        What fits a level's own runs: `AutoSurrogate`, or the quicker `GaussianProcessSurrogate`.
    bounds : (low, high), or a dict of these by output, optional
        What the output cannot pass; either end may be None.
    noise : "auto", "random", 0 or a standard deviation
        It holds for every level; `fit(noise_std=)` gives each run its own.
    units, descriptions : dict of str by output, or str for a single output, optional
        Shown in tables, plots and the report. They change no number.
    n_jobs : int
        Threads for prediction.
    random_state : int, optional

    Attributes
    ----------
    validation_ : Validation
        Of the finest level's runs, each predicted without the runs of any level at its inputs.
    support_ : Support
        The region that the runs of all levels cover.
    levels_ : dict
        The number of runs of each level, coarsest first.
    finest_rows_ : array (n, d)
        The distinct inputs at which the finest level was run.

    Examples
    --------
    >>> x = np.r_[np.linspace(0, 3, 20), 0.1, 0.9, 1.4, 2.2, 2.9]
    >>> level = np.repeat([0, 1], [20, 5])
    >>> y = np.where(level, 2 * np.sin(4 * x) + 1, np.sin(4 * x))
    >>> model = MultiFidelitySurrogate(random_state=0).fit(x[:, None], y, level)
    >>> model.predict([[np.pi / 8]]).round(2)
    array([3.])

    References
    ----------
    Kennedy and O'Hagan (2000), Biometrika 87. Le Gratiet and Garnier (2014), International
    Journal for Uncertainty Quantification 4.
    """

    def __init__(
        self,
        inputs: Any = None,
        *,
        family: str = "auto",
        bounds: Any = None,
        noise: Any = "auto",
        units: Any = None,
        descriptions: Any = None,
        n_jobs: int | None = -1,
        random_state: Seed = None,
    ) -> None:
        self.inputs = inputs
        self.family = family
        self.bounds = bounds
        self.noise = noise
        self.units = units
        self.descriptions = descriptions
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _family(self) -> Surrogate:
        choice("family", self.family, _FAMILIES)
        return _FAMILIES[self.family](n_jobs=self.n_jobs)

    def _check_size(self, runs: int) -> None:
        self._family()._check_size(runs)

    def _fit_output(self, table: RunTable, rng: np.random.Generator, minor: bool) -> Blend:
        return self._family()._fit_output(table, rng, minor)

    def fit(
        self,
        X: Any,
        y: Any,
        fidelity: Any = None,
        *,
        coordinates: Any = None,
        sample_weight: Any = None,
        gradients: Any = None,
        noise_std: Any = None,
        failed: Any = None,
    ) -> Self:
        """Fit to simulator runs of all levels, in any order.

        Parameters
        ----------
        X : array or DataFrame (n, d)
        y : array, Series or DataFrame (n,) or (n, m); or curves and maps
        fidelity : array (n,), optional
            Each run's level: numbers, or an ordered `pd.Categorical`. The highest is predicted.
            Without it, all runs are of one level.
        coordinates : array or dict, optional
            Those of the curves and maps, as for the other surrogates.
        sample_weight : array (n,), optional
            Divides a run's noise variance. A run of weight 0 is left out.
        gradients : None
            This family cannot use them.
        noise_std : array (n,) or (n, m), optional
            The standard deviation of each run's noise.
        failed : array or DataFrame (k, d), optional
            The inputs of runs that gave no output.
        """
        self._check_takes(gradients)
        numbers, labels = (None, ["0"]) if fidelity is None else level_numbers(fidelity, X)
        if numbers is None or len(labels) < 2:
            options = {"sample_weight": sample_weight, "noise_std": noise_std, "failed": failed}
            super().fit(X, y, coordinates=coordinates, **options)
            kept = checked_weights(sample_weight, X, len(rows := self._rows(X))) > 0
            self.levels_ = {labels[0]: len(self.validation_.actual)}
            self.finest_rows_ = np.unique(rows[kept], axis=0)
            return self
        given = self._checked(X, y, coordinates)
        _check_columns(given.X, numbers, given.schema)
        declared = self._declared(X, given, noise_std)
        weights = checked_weights(sample_weight, X, len(numbers))
        for level in np.flatnonzero(np.bincount(numbers, weights) == 0):
            raise ValueError(f"sample_weight is zero for all runs of fidelity {labels[level]}.")
        parts = [
            self._merged(given, declared, weights * (numbers == k), f"runs of fidelity {label}")
            for k, label in enumerate(labels)
        ]
        finest, merged = parts[-1][0], [level for _, level in parts]
        self._check_size(len(merged[0].X))
        _check_counts(labels, [len(level.X) for level in merged])
        rng = generator(self.random_state)
        levels = Levels.of(labels, merged, given.schema, given.marginals, rng)
        seed = int(rng.integers(2**62))

        def fit_column(top: Merged, j: int) -> Blend:
            return self._fit_column(replace(levels, merged=[*merged[:-1], top]), seed, j)

        with fitting():
            top, fit_component = merged[-1], partial(self._fit_cokriging, levels, seed)
            fits = partial(fit_column, top), partial(fit_shared_components, levels, fit_component)
            fitted = Fitted.of(levels.distinct.X, top.Y, *fits, fields=given.fields)
            top, fitted = self._with_noise(finest, top, fitted, fit_column)
            failures = FailureRegion.of(given.rows(weights > 0), failed)
        self.levels_ = {label: len(level.source) for label, level in zip(labels, merged)}
        self.finest_rows_ = top.X
        return self._adopt(finest, top, levels.distinct, fitted, failures)

    def _fit_cokriging(
        self,
        levels: Levels,
        seed: int,
        tables: list[RunTable],
        minor: bool = False,
        earlier: Sequence[Blend] = (),
    ) -> Blend:
        families = self, GaussianProcessSurrogate()
        own, plain = (partial(each._fit_seeded, seed=seed, minor=minor) for each in families)
        return fit_cokriging(levels, tables, own, plain, earlier)

    def _fit_column(self, levels: Levels, seed: int, j: int) -> Blend:
        present = [~np.isnan(m.Y[:, j]) for m in levels.merged]
        values, noises = zip(*((m.Y[k, j], m.noise[k, j]) for m, k in zip(levels.merged, present)))
        own = levels.parts(present)
        blend = self._fit_cokriging(own, seed, own.tables(values, noises, j))
        return blend if present[-1].all() else blend.extended(levels.merged[-1].X, present[-1])


def _check_columns(rows: Array, numbers: Array, schema: Schema) -> None:
    first = np.unique(numbers, return_index=True)[1]
    marks = (rows == rows[first][numbers]).all(0) & (np.ptp(rows, axis=0) > 0)
    for j in np.flatnonzero(marks & (np.bincount(numbers).min() > 1)):
        raise ValueError(
            f"Input {schema.names[j]!r} changes only with the fidelity, so their effects cannot be "
            "told apart. Leave that column out of X."
        )


def _check_counts(labels: list[str], counts: list[int]) -> None:
    if max(counts[1:]) > MOST_RUNS:
        raise ValueError(
            f"Each level above the coarsest takes up to {MOST_RUNS:,} distinct runs, got "
            f"{max(counts[1:]):,}. Leave out the levels below it, or fit a random part of its runs."
        )
    if counts[-1] > counts[0]:
        warnings.warn(
            f"The highest fidelity, {labels[-1]}, is the one predicted, yet it has more runs "
            f"({counts[-1]}) than the lowest ({counts[0]}). If a smaller number means a finer "
            "level, as a mesh size does, pass its negative.",
            stacklevel=3,
        )
