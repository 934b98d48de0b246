"""The Gaussian process as a scikit-learn regressor."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...core.arrays import Seed, choice
from ..base import Surrogate
from ..blend import Blend
from ..data.table import RunTable
from ..warps import OutputWarp
from .fitting import (
    MOST_RUNS,
    TUNING_RUNS,
    Specification,
    Tuned,
    fit_process,
    start,
    tune,
    with_ridges,
)
from .gradients import with_gradients
from .kernels import CORRELATIONS

_SUBSET_RUNS = 80


class GaussianProcessSurrogate(Surrogate):
    """Kriging with a length scale per input, tuned by restricted likelihood.

    It needs no scaling. It takes up to 6,000 distinct runs.

    Parameters
    ----------
    inputs : Inputs, optional
        The distributions of the columns that it receives.
    kernel : str
        "auto", "squared_exponential", "cauchy", "matern52", "matern32" or "exponential".
    trend : "auto", "constant" or "linear"
    transforms : bool
        Whether the likelihood may also warp each input and take a power of the output.
    bounds : (low, high), or a dict of these by output, optional
        What the output cannot pass; either end may be None.
    noise : "auto", "random", 0 or a standard deviation
        "random" learns the distribution of a random simulator's output without repeats.
    units, descriptions : dict of str by output, or str for a single output, optional
        Shown in tables, plots and the report. They change no number.
    n_jobs : int
        Threads for fitting and prediction.
    random_state : int, optional
        Shuffles the validation folds.

    Examples
    --------
    >>> X = np.linspace(0, 3, 15)[:, None]
    >>> model = GaussianProcessSurrogate(random_state=0).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2]]).round(3)
    array([1.])

    References
    ----------
    Rasmussen and Williams (2006), Gaussian Processes for Machine Learning.
    """

    _with_gradients = staticmethod(with_gradients)
    _most_runs, _for_more_runs = MOST_RUNS, "Use AutoSurrogate, which picks a method that scales."

    def __init__(
        self,
        inputs: Any = None,
        *,
        kernel: str = "auto",
        trend: str = "auto",
        transforms: bool = True,
        bounds: Any = None,
        noise: Any = "auto",
        units: Any = None,
        descriptions: Any = None,
        n_jobs: int | None = -1,
        random_state: Seed = None,
    ) -> None:
        self.inputs = inputs
        self.kernel = kernel
        self.trend = trend
        self.transforms = transforms
        self.bounds = bounds
        self.noise = noise
        self.units = units
        self.descriptions = descriptions
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_size(self, runs: int) -> None:
        choice("kernel", self.kernel, ("auto", *CORRELATIONS))
        choice("trend", self.trend, ("auto", "constant", "linear"))
        super()._check_size(runs)

    def _fit_output(self, table: RunTable, rng: np.random.Generator, minor: bool) -> Blend:
        correlations = ("cauchy", "matern52") if self.kernel == "auto" else (self.kernel,)
        model = Specification(
            correlations[0],
            log_inputs=self.transforms,
            warp_inputs=self.transforms,
            output="power" if self.transforms and OutputWarp.possible(table) else "plain",
            linear_trend=self.trend == "linear",
        )
        if model.linear_trend and (least := len(start(model, table)[1].kept) + 2) > len(table):
            raise ValueError(f'trend="linear" needs {least} runs, got {len(table)}.')
        ridge = self.kernel == "auto" and table.allows_ridges and not minor
        search = partial(_search, model, correlations[1:], ridge)
        return Blend.of(table, [fit_process(search, table, self.n_jobs)])


def _search(
    model: Specification, alternatives: tuple[str, ...], ridge: bool, table: RunTable
) -> Tuned:
    """The most probable hyperparameters, under the model's correlation or an alternative.

    A `ridge` is added where the evidence favours it. Without one, a cliff that runs obliquely to
    the inputs is rounded off, and its error is understated.
    """
    settings, trend = start(model, table)
    # A subset of the runs gives good starting values at a fraction of the cost.
    subset = table.at_most(max(_SUBSET_RUNS, 10 * len(settings.coordinates.source)))
    best = tune(settings, trend, subset, steps=25)
    if len(subset) < len(table):
        best = tune(best.settings, trend, table, steps=12)
    if best.settings.nugget < 1e-6 and not table.noise.any() and _explains_little(best, table):
        noisy = tune(replace(settings, nugget=1.0 * table.fit_nugget), trend, table, steps=15)
        best = min(best, noisy, key=lambda tuned: tuned.loss)
    for correlation in alternatives:
        kernels = (replace(best.settings.kernels[0], correlation=correlation),)
        other = tune(replace(best.settings, kernels=kernels), trend, table, steps=2)
        if other.loss < best.loss + 0.05 * len(table):
            best = min(
                best, tune(other.settings, trend, table, steps=10), key=lambda tuned: tuned.loss
            )
    if ridge:
        other = tune(with_ridges(best, table, "one"), trend, table, steps=3)
        if other.evidence_loss < best.evidence_loss:
            best = tune(other.settings, trend, table, steps=25)
    return best


def _explains_little(tuned: Tuned, table: RunTable) -> bool:
    """Whether the likelihood is hardly above that of white noise, as in a local optimum."""
    freedom = min(len(table), TUNING_RUNS) - len(tuned.trend.matrix(table.X[:1]).T)
    return bool(tuned.loss / max(freedom, 1) > np.log(table.y.std()) - 1)
