"""The ensemble of neural networks as a scikit-learn regressor."""

from typing import Any

import numpy as np

from ...core.arrays import Seed, count
from ..base import Surrogate
from ..blend import Blend
from ..data.table import RunTable
from .network import Training, fit_ensemble


class MLPSurrogate(Surrogate):
    """An ensemble of small tanh networks, each trained without one fold of the runs.

    It needs no scaling. It takes up to 1,000,000 distinct runs.

    Parameters
    ----------
    inputs : Inputs, optional
        The distributions of the columns that it receives.
    hidden_layer_sizes : tuple of int
    n_members : int
        The number of networks, and of validation folds.
    alpha : float, optional
        The penalty on the weights. By default held-out runs choose it.
    max_iter : int
        Optimiser steps for each network.
    bounds : (low, high), or a dict of these by output, optional
        What the output cannot pass; either end may be None.
    noise : "auto", "random", 0 or a standard deviation
        "random" learns the distribution of a random simulator's output without repeats.
    units, descriptions : dict of str by output, or str for a single output, optional
        Shown in tables, plots and the report. They change no number.
    n_jobs : int
        Threads for prediction.
    random_state : int, optional

    Examples
    --------
    >>> X = np.linspace(0, 3, 40)[:, None]
    >>> model = MLPSurrogate(n_members=3, random_state=0).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2]]).round(1)
    array([1.])

    References
    ----------
    Lakshminarayanan, Pritzel and Blundell (2017), Simple and scalable predictive uncertainty
    estimation using deep ensembles.
    """

    _most_runs = 1_000_000

    def __init__(
        self,
        inputs: Any = None,
        *,
        hidden_layer_sizes: tuple[int, ...] = (24, 24),
        n_members: int = 8,
        alpha: float | None = None,
        max_iter: int = 600,
        bounds: Any = None,
        noise: Any = "auto",
        units: Any = None,
        descriptions: Any = None,
        n_jobs: int | None = -1,
        random_state: Seed = None,
    ) -> None:
        self.inputs = inputs
        self.hidden_layer_sizes = hidden_layer_sizes
        self.n_members = n_members
        self.alpha = alpha
        self.max_iter = max_iter
        self.bounds = bounds
        self.noise = noise
        self.units = units
        self.descriptions = descriptions
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def n_iter_(self) -> int:
        """The most optimiser steps that a network took."""
        latents = (blend.members[0].latent for blend in self.fitted_.blends)
        return max((n.steps for each in latents for n in getattr(each, "networks", ())), default=1)

    def _fit_output(self, table: RunTable, rng: np.random.Generator, minor: bool) -> Blend:
        layers = tuple(
            count("hidden_layer_sizes", k) for k in np.atleast_1d(self.hidden_layer_sizes)
        )
        members = min(count("n_members", self.n_members, 2), table.n_groups)
        training = Training(layers, members, count("max_iter", self.max_iter), self.alpha)
        return Blend.of(table, [fit_ensemble(table, training, rng)])
