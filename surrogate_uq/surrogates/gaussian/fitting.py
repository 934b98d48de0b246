"""From a recipe to a tuned, validated Gaussian process."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import qr

from ...core.arrays import Array
from ..member import Member
from ..table import Table
from ..warps import Coordinates, OutputWarp
from .envelope import EnvelopedKernel
from .kernels import Kernel
from .likelihood import Likelihood, maximise
from .posterior import LinearTrend, Posterior, Trend
from .settings import Settings

MOST_RUNS = 6000  # the covariance matrix grows with their square, and its factor with their cube
TUNING_RUNS = 600  # more runs barely move the hyperparameters


@dataclass(frozen=True)
class Recipe:
    """The discrete choices of a Gaussian process.

    `shape` names the kernel's terms, joined by "+". `output` is "plain", "log" or "power".
    An `envelope` goes around the last term. A `tight` process starts from shorter lengths and
    hardly any scatter: a very smooth kernel may else take a fast oscillation for noise.
    """

    shape: str = "radial"
    orders: tuple[int, ...] = (5,)
    logs: bool = False
    bends: bool = False
    output: str = "plain"
    linear: bool = False
    envelope: bool = False
    tight: bool = False


@dataclass(frozen=True)
class Tuned:
    """Settings at a maximum of the posterior. A smaller `loss` is more probable."""

    settings: Settings
    trend: Trend
    loss: float
    determined: float
    fold_steps: int = 6


def start(recipe: Recipe, table: Table) -> tuple[Settings, LinearTrend]:
    """Neutral settings for a recipe, and its trend."""
    coordinates = Coordinates.of(table, logs=recipe.logs)
    d = len(coordinates.source)
    terms = [
        getattr(Kernel, shape)(order, d, 1.0 if recipe.tight else 0.5)
        for shape, order in zip(recipe.shape.split("+"), recipe.orders)
    ]
    if recipe.envelope:
        terms[-1] = EnvelopedKernel.around(terms[-1])
    kernels = (terms[0], *(replace(term, amplitude=0.1) for term in terms[1:]))
    power = {"plain": None, "log": 0.0, "power": 0.5}[recipe.output]
    if not OutputWarp.possible(table) or (power and table.noise.any()):
        power = None
    settings = Settings(
        coordinates,
        kernels,
        OutputWarp.of(table.y, power),
        coordinates.scale * coordinates.logged / 2 if recipe.bends else np.empty(0),
        tune_power=bool(power),
        scatter=(1e-7 if recipe.tight else 1e-3) * table.scatter,
    )
    kept = _independent(coordinates(table.X)) if recipe.linear else np.empty(0, dtype=int)
    return settings, LinearTrend(coordinates, kept)


def _independent(T: Array) -> Array:
    """The coordinates that are not combinations of others."""
    R, order = qr(T.T, mode="r", pivoting=True)
    sizes = abs(np.diag(R))
    return np.sort(order[: len(sizes)][sizes > 1e-6 * sizes[0]])


def tune(settings: Settings, trend: Trend, table: Table, steps: int = 40) -> Tuned:
    part = table.at_most(TUNING_RUNS)
    settings, loss, determined = maximise(settings, part, trend.matrix(part.X), steps)
    return Tuned(settings, trend, loss, determined)


def with_ridges(tuned: Tuned, table: Table, count: int = 2) -> Settings:
    """Settings whose last, radial kernel also looks along the fit's steepest oblique directions."""
    settings, part = tuned.settings, table.at_most(TUNING_RUNS)
    state = Likelihood(settings, part, settings.coordinates(part.X), tuned.trend.matrix(part.X))
    U, steps = state.U, 0.1 * np.eye(len(state.U))[:, :, None]
    gradients = np.array(
        [state.alpha @ (settings.matrix(U, U + h) - settings.matrix(U, U - h)) for h in steps]
    )
    gradients -= gradients.mean(1, keepdims=True)
    directions = np.linalg.svd(gradients, full_matrices=False).U.T[:count]
    *others, last = settings.kernels
    last = replace(last, rates=last.rates / 2, ridges=0.5 * directions)
    return replace(
        settings, kernels=(*others, last), scatter=max(settings.scatter, 1e-4) * table.scatter
    )


def finish(
    tuned: Tuned, table: Table, fold_trends: Sequence[Trend] | None = None, *, quick: bool = False
) -> Member:
    """Condition on the runs, and predict each with settings that were tuned without its fold.

    Leave-one-out with settings tuned on the same runs is optimistic. It stands in where `quick`,
    and where the runs far outnumber the settings.
    """
    used = np.arange(len(table)) if len(table) <= MOST_RUNS else table.first_rows(MOST_RUNS // 2)
    part, settings = table.rows(used), tuned.settings
    T = settings.coordinates(part.X)
    state = Likelihood(settings, part, T, tuned.trend.matrix(part.X))
    posterior, held_out = Posterior.of(state, tuned.trend), []
    ample = len(table) > 2 * TUNING_RUNS or table.groups.max() > max(300, 15 * tuned.determined)
    if quick or ample or table.groups.max() < 3:
        held_out.append((used, settings.warp, *state.held_out(np.arange(len(used)))))
        others = np.setdiff1d(np.arange(len(table)), used)
        for rows in np.array_split(others, len(others) // 2000 + 1) if len(others) else []:
            X = table.X[rows]
            held_out.append((rows, settings.warp, posterior.mean(X), posterior.variance(X)))
    else:
        for fold, mask in enumerate(table.fold_masks()):
            trend = fold_trends[fold] if fold_trends else tuned.trend
            own = tune(settings, trend, table.rows(~mask), steps=tuned.fold_steps).settings
            rows, whole = np.flatnonzero(mask), Likelihood(own, table, T, trend.matrix(table.X))
            held_out.append((rows, own.warp, *whole.held_out(rows)))
    scatter = np.sqrt(settings.scatter * state.settings.variance)
    words = _describe(settings, tuned.trend)
    return Member.calibrated(
        posterior,
        settings.warp,
        table,
        held_out,
        "Gaussian process",
        words,
        scatter,
        tuned.determined + len(posterior.beta) / 4,
    )


def _describe(settings: Settings, trend: Trend) -> str:
    kernels = " + ".join(kernel.describe() for kernel in settings.kernels)
    shape = "chaos"
    if isinstance(trend, LinearTrend):
        shape = "linear" if len(trend.kept) else "constant"
    inputs = "warped inputs" if len(settings.bends) else settings.coordinates.describe()
    return (
        f"Gaussian process ({kernels} kernel, {shape} trend) of "
        f"{settings.warp.describe()}, on {inputs}"
    )
