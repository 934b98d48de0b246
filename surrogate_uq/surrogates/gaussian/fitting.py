"""From a specification to a tuned, validated Gaussian process."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import qr

from ...core.arrays import Array
from ...core.parallel import each
from ..data.table import RunTable
from ..member import Member
from ..warps import Coordinates, OutputWarp
from .covariance import Covariance
from .envelope import EnvelopedKernel
from .hyperparameters import Hyperparameters
from .kernels import Kernel
from .posterior import LinearTrend, ProcessPosterior, Trend
from .tuning.search import maximise

MOST_RUNS = 6000  # the covariance matrix grows with their square, and its factor with their cube
TUNING_RUNS = 600  # more runs barely move the hyperparameters
# Runs per effective hyperparameter, from which a fold's search starts at the whole table's optimum.
_AMPLE_RUNS = 10
_PRICE = 2.0  # of an effective hyperparameter, in log evidence


@dataclass(frozen=True)
class Specification:
    """The discrete choices of a Gaussian process.

    Attributes
    ----------
    radial, product
        The correlation function of the radial kernel, and of a product kernel added to it.
    log_inputs, warp_inputs
        Take logarithms of positive inputs; learn a Box-Cox transform of each input.
    output
        "plain", "log", or "power" for a learned Box-Cox transform.
    envelope
        Let the radial kernel's amplitude grow along the inputs.
    short_start
        Start from short length scales and hardly any nugget, since a very smooth kernel may else
        take a fast oscillation for noise.
    shrinkage
        A factor on the prior precision of differences between the inputs, for scarce runs.
    """

    radial: str = "matern52"
    product: str | None = None
    log_inputs: bool = False
    warp_inputs: bool = False
    output: str = "plain"
    linear_trend: bool = False
    envelope: bool = False
    short_start: bool = False
    shrinkage: float = 1.0


@dataclass(frozen=True)
class Tuned:
    """A maximum of the hyperparameters' posterior.

    `loss` is its negative log density, and `n_effective` the effective number of parameters.
    """

    settings: Hyperparameters
    trend: Trend
    loss: float
    n_effective: float
    shrinkage: float = 1.0

    @property
    def evidence_loss(self) -> float:
        """About the negative log evidence. It compares only processes with the same trend."""
        return self.loss + _PRICE * self.n_effective

    def moved(self, table: RunTable, steps: int) -> "Tuned":
        """A few steps towards the optimum of other runs."""
        return tune(self.settings, self.trend, table, steps, self.shrinkage)


def start(
    model: Specification, table: RunTable, coordinates: Coordinates | None = None
) -> tuple[Hyperparameters, LinearTrend]:
    """Neutral hyperparameters, and the trend. Give the model's `coordinates` if they are known."""
    coordinates = coordinates or Coordinates.of(table, logs=model.log_inputs)
    d, inverse_length = len(coordinates.source), 1.0 if model.short_start else 0.5
    radial = Kernel.radial(model.radial, d, inverse_length)
    kernels: tuple[Kernel, ...] = (EnvelopedKernel.around(radial) if model.envelope else radial,)
    if model.product:
        product = Kernel.product(model.product, d, inverse_length)
        kernels = product, replace(kernels[0], amplitude=0.1)
    power = {"plain": None, "log": 0.0, "power": 0.5}[model.output]
    if not OutputWarp.possible(table) or (power and table.noise.any()):
        power = None
    settings = Hyperparameters(
        coordinates,
        kernels,
        OutputWarp.of(table.y, power),
        coordinates.scale * coordinates.logged / 2 if model.warp_inputs else np.empty(0),
        tune_power=bool(power),
        nugget=(1e-7 if model.short_start else 1e-3) * table.fit_nugget,
    )
    kept = _independent(coordinates(table.X)) if model.linear_trend else np.empty(0, dtype=int)
    return settings, LinearTrend(coordinates, kept)


def _independent(T: Array) -> Array:
    """The coordinates that are not combinations of others."""
    R, order = qr(T.T, mode="r", pivoting=True)
    sizes = abs(np.diag(R))
    return np.sort(order[: len(sizes)][sizes > 1e-6 * sizes[0]])


def tune(
    settings: Hyperparameters,
    trend: Trend,
    table: RunTable,
    steps: int = 32,
    shrinkage: float = 1.0,
) -> Tuned:
    part = table.at_most(TUNING_RUNS)
    settings, loss, n_effective = maximise(settings, part, trend.matrix(part.X), steps, shrinkage)
    return Tuned(settings, trend, loss, n_effective, shrinkage)


def with_ridges(tuned: Tuned, table: RunTable, form: str) -> Hyperparameters:
    """Starting values with ridges along the fit's active subspace (Constantine 2015).

    The `form` "one" adds the steepest direction to the last, radial kernel, and "two" the two along
    which the gradient varies most. "term" adds a rough kernel of its own along the first of those,
    for a kink or a cliff on a smooth background.
    """
    settings, state = tuned.settings, _covariance(tuned, table.at_most(TUNING_RUNS))
    U = state.U
    gradients = np.sum([k.differences(U, state.alpha, 0.1) for k in settings.kernels], axis=0)
    if form != "one":
        gradients -= gradients.mean(1, keepdims=True)
    directions = np.linalg.svd(gradients, full_matrices=False).U.T[: 2 if form == "two" else 1]
    *kernels, last = settings.kernels
    last = replace(last, inverse_lengths=last.inverse_lengths / 2)
    if form == "term":
        kernels = [*kernels, last]
        last = replace(Kernel.radial("matern32", len(U), 0.05), amplitude=0.05)
    kernels.append(replace(last, ridges=0.5 * directions))
    return replace(
        settings, kernels=tuple(kernels), nugget=max(settings.nugget, 1e-4) * table.fit_nugget
    )


def condition(
    tuned: Tuned,
    table: RunTable,
    retune: Callable[[int], Tuned] | None = None,
    n_jobs: int | None = 1,
) -> Member:
    """Condition on the runs, and cross-validate.

    Each run is predicted from all others, with the hyperparameters that `retune(fold)` finds from
    scratch without its fold. Without `retune` it is plain leave-one-out, which is optimistic unless
    the runs far outnumber the hyperparameters.
    """
    used = np.arange(len(table)) if len(table) <= MOST_RUNS else table.first_rows(MOST_RUNS // 2)
    settings, groups = tuned.settings, table.n_groups
    state = _covariance(tuned, table.rows(used))
    posterior, left_out = ProcessPosterior.of(state, tuned.trend), None
    if retune is None or len(table) > 2 * TUNING_RUNS or groups < 4:
        held_out = [(used, settings.warp, *state.held_out(np.arange(len(used))))]
        others = np.setdiff1d(np.arange(len(table)), used)
        for rows in np.array_split(others, len(others) // 2000 + 1) if len(others) else []:
            X = table.X[rows]
            held_out.append((rows, settings.warp, posterior.mean(X), posterior.variance(X)))
    else:
        ample = groups >= _AMPLE_RUNS * tuned.n_effective and isinstance(tuned.trend, LinearTrend)
        masks = table.fold_masks()

        def predict(fold: int) -> tuple[Array, OutputWarp, Array, Array]:
            own, runs, rows = tuned, table.rows(~masks[fold]), np.flatnonzero(masks[fold])
            if np.ptp(runs.y):  # equal outputs say nothing of the hyperparameters
                own = tuned.moved(runs, 2) if ample else retune(fold)
            return rows, own.settings.warp, *_covariance(own, table).held_out(rows)

        held_out, left_out = each(predict, range(len(masks)), n_jobs), state.held_out(used)
    nugget_std = np.sqrt(settings.nugget * state.settings.variance)
    words = describe(settings, tuned.trend)
    return Member.calibrated(
        posterior, settings.warp, table, held_out, "Gaussian process", words, nugget_std, left_out
    )


def fit_process(search: Callable[[RunTable], Tuned], table: RunTable, n_jobs: int | None) -> Member:
    """The process that `search` finds, validated by searching each training set anew."""
    sets = table.training_sets()
    return condition(search(table), table, lambda fold: search(sets[fold]), n_jobs)


def _covariance(tuned: Tuned, table: RunTable) -> Covariance:
    return Covariance(tuned.settings, table, tuned.trend.matrix(table.X))


def describe(settings: Hyperparameters, trend: Trend) -> str:
    kernels = " + ".join(kernel.describe() for kernel in settings.kernels)
    shape = "chaos"
    if isinstance(trend, LinearTrend):
        shape = "linear" if len(trend.kept) else "constant"
    inputs = "warped inputs" if len(settings.input_warps) else settings.coordinates.describe()
    return (
        f"Gaussian process ({kernels} kernel, {shape} trend) of "
        f"{settings.warp.describe()}, on {inputs}"
    )
