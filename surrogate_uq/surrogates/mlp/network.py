"""An ensemble of small neural networks, trained by scikit-learn and kept as arrays."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from ...core.arrays import Array
from ...core.parallel import check_interrupt
from ..chaos.expansion import Remainder
from ..chaos.fitting import limits_for
from ..chaos.polynomials import Polynomials
from ..data.table import RunTable
from ..error.calibration import beyond_noise
from ..error.draws import Draws
from ..member import Member
from ..warps import Coordinates, OutputWarp, quantised

_FULL_BATCH_RUNS = 4000
_PENALTIES = (1.0, 1e-1, 1e-2, 1e-3)


@dataclass(frozen=True)
class Network:
    """Layers of tanh units and a linear last layer."""

    weights: tuple[Array, ...]
    biases: tuple[Array, ...]
    steps: int

    def __call__(self, T: Array) -> Array:
        for weights, biases in zip(self.weights[:-1], self.biases):
            T = np.tanh(T @ weights + biases)
        return np.asarray(T @ self.weights[-1][:, 0] + self.biases[-1][0])


def _tails(latent: Array) -> Array:
    """`(2, rows)`: how far a standardised output lies past two deviations, up and down."""
    return np.asarray(np.clip([latent - 2, -latent - 2], 0, 3))


@dataclass(frozen=True)
class Ensemble:
    """The networks' average.

    Its error is their disagreement, a remainder that all share, and a term of size `tail_error`
    that grows towards extreme outputs, where every network levels off too early.
    """

    coordinates: Coordinates
    networks: tuple[Network, ...]
    remainder: Remainder
    tail_error: float

    def _each(self, X: Array) -> Array:
        T = self.coordinates(X).T
        return np.array([network(T) for network in self.networks])

    def mean(self, X: Array) -> Array:
        return np.asarray(self._each(X).mean(0))

    def variance(self, X: Array) -> Array:
        each = self._each(X)
        tails = _tails(each.mean(0)) ** 2
        return np.asarray(
            each.var(0) + self.remainder.variance(X) + self.tail_error**2 * tails.sum(0)
        )

    def errors(self, n: int, rng: np.random.Generator) -> Draws:
        mix = rng.standard_normal((n, len(self.networks))) / np.sqrt(len(self.networks))
        mix -= mix.mean(1, keepdims=True)
        shared = self.remainder.errors(n, rng)
        ends = self.tail_error * rng.standard_normal((n, 2))

        def draws(X: Array) -> Array:
            each = self._each(X)
            return np.asarray(mix @ each + shared(X) + ends @ _tails(each.mean(0)))

        return draws


@dataclass(frozen=True)
class Training:
    """The size of the networks and of the effort."""

    layers: tuple[int, ...]
    members: int
    iterations: int
    penalty: float | None

    def train(self, T: Array, latent: Array, penalty: float, seed: int) -> Network:
        check_interrupt()
        large = len(T) > _FULL_BATCH_RUNS
        network = MLPRegressor(
            hidden_layer_sizes=self.layers,
            activation="tanh",
            solver="adam" if large else "lbfgs",
            alpha=penalty / 100 if large else penalty,
            learning_rate_init=3e-3,
            max_iter=max(self.iterations * 2500 // len(T), 5) if large else self.iterations,
            tol=1e-7,
            random_state=seed,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the held-out runs judge the fit
            # scikit-learn's Adam turns Ctrl-C into this warning, and keeps a half-trained network.
            warnings.filterwarnings("error", "Training interrupted")
            try:
                network.fit(T, latent)
            except UserWarning as warning:
                raise warning.__context__ or warning from None
        return Network(tuple(network.coefs_), tuple(network.intercepts_), int(network.n_iter_))


def fit_ensemble(table: RunTable, training: Training, rng: np.random.Generator) -> Member:
    """Train each network without one fold, and judge it on that fold."""
    coordinates, warp = Coordinates.of(table), OutputWarp.of(table.y)
    T, latent = quantised(coordinates(table.X).T, 28), quantised(warp.forward(table.y), 28)
    masks = [table.groups % training.members == k for k in range(training.members)]

    def train(k: int, penalty: float) -> tuple[Network, float]:
        rows = ~masks[k] | (masks[k].all())
        network = training.train(T[rows], latent[rows], penalty, int(rng.integers(2**31)))
        return network, float(np.sum((network(T[masks[k]]) - latent[masks[k]]) ** 2))

    penalty = training.penalty
    if penalty is None and len(table) > _FULL_BATCH_RUNS:
        penalty = _PENALTIES[2]
    if penalty is None:
        penalty = min(
            _PENALTIES, key=lambda p: sum(train(k, p)[1] for k in range(2 if len(T) < 500 else 1))
        )
    networks = tuple(train(k, penalty)[0] for k in range(training.members))
    each = np.array([network(T) for network in networks])
    held_mean = (each * masks).sum(0)
    residual = latent - held_mean
    total = max(float(np.mean(residual**2)), 1e-31)
    noise = float(np.mean(table.noise * warp.slope(table.y) ** 2))
    unexplained = beyond_noise(total, noise, len(table))
    polynomials = Polynomials.of(table, 6)
    constant = np.zeros((1, table.X.shape[1]), dtype=np.int16)
    limits = limits_for(polynomials, table, 4)
    remainder = Remainder.of(polynomials, constant, limits, table.X, residual, unexplained / 2)
    # The networks' variance at a run leaks that run's residual, so its mean is used instead.
    variance = each.var(0).mean() + remainder.variance(table.X)
    variance += unexplained * (_tails(held_mean) ** 2).sum(0)
    sizes = " x ".join(map(str, training.layers))
    return Member.calibrated(
        Ensemble(coordinates, networks, remainder, np.sqrt(unexplained)),
        warp,
        table,
        [(np.arange(len(table)), warp, held_mean, variance)],
        "neural network",
        f"{len(networks)} neural networks ({sizes} units) of "
        f"{warp.describe()}, on {coordinates.describe()}",
        np.sqrt(max(total - noise, 0)) * table.fit_nugget,
    )
