"""Many trajectories of dx/dt = drift(x, t), advanced together."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import isbuiltin, isroutine, signature

import numpy as np
from scipy.integrate import RK45

from ...core.arrays import Array
from ...core.columns import column_names, positions
from ...core.frames import as_table

Drift = Callable[[Array, float], Array]
ROUNDING = 1e-13  # a spread below this share of a state's size is taken as none
MOST_STEPS = 50_000


class Stalled(Exception):
    """The equation cannot be followed further. The text says when and why."""


def checked(drift: Drift, names: list[str]) -> Drift:
    """The user's drift, given its own copy of the states and held to their shape and names."""
    taken = list(signature(drift).parameters) if isroutine(drift) and not isbuiltin(drift) else []
    if taken[:1] in (["t"], ["time"]) and taken[1:2] not in (["t"], ["time"]):
        raise TypeError(
            f"drift must take the states first and the time second, got ({', '.join(taken)}). "
            "Swap its arguments: the order is not that of solve_ivp."
        )

    def velocity(x: Array, t: float) -> Array:
        rates = as_table(drift(x.copy(order="K"), t))
        result = np.asarray(rates, dtype=float)
        if result.shape == x.shape:
            given = column_names(rates) if len(names) > 1 else None
            return result[:, positions(given, names)] if given else result
        if x.shape[1] == 1 and result.shape == (len(x),):
            return result[:, None]
        if result.ndim == 0:
            return np.broadcast_to(result, x.shape)
        raise ValueError(
            f"drift(x, t) must return one row per row of x, shape {x.shape}; got {result.shape}. "
            "Join the states' rates with np.column_stack."
        )

    return velocity


def advance(drift: Drift, x: Array, t: float, step: float) -> tuple[Array, Array]:
    """One Dormand-Prince step: the new states, and the size of each one's error."""
    slopes = np.empty((RK45.n_stages + 1, x.size))

    def change(weights: Array) -> Array:
        return ((step * weights) @ slopes[: len(weights)]).reshape(x.shape, order="F")

    for k in range(RK45.n_stages):
        slopes[k] = drift(x + change(RK45.A[k, :k]), t + RK45.C[k] * step).ravel("F")
    moved = x + change(RK45.B)
    slopes[-1] = drift(moved, t + step).ravel("F")
    return moved, abs(change(RK45.E))


def allowed_error(mean: Array, std: Array, tolerance: float) -> Array:
    """A step's allowed error in each state: a share of its spread, or of its size without one."""
    size = abs(mean)
    scale = np.where(std > ROUNDING * size, std, 1e-2 * size)
    return tolerance * scale + 1e-15 * size + 1e-150


@dataclass
class StepController:
    """Its steps, from `now` on, land on the times asked for."""

    now: float
    step: float
    longest: float
    growth: float = 2.0
    attempts: int = 0
    forced: int = 0

    def __post_init__(self) -> None:
        self.shortest = 1e-6 * self.step

    def propose(self, until: float) -> float:
        """The length of the next step to try."""
        self.attempts += 1
        if self.attempts > MOST_STEPS:
            raise Stalled(
                f"{MOST_STEPS:,} steps reached only t = {self.now:.6g}: the drift is too stiff, "
                "too rough or too fast for these times"
            )
        left = until - self.now
        return left / np.ceil(left / min(self.step, self.longest) * (1 - 1e-9))

    def blow_up(self) -> Stalled:
        return Stalled(
            "Trajectories blow up, or reach states where the drift is not finite, "
            f"near t = {self.now:.6g}"
        )

    def judge(self, step: float, until: float, excess: float) -> bool:
        """Take or refuse a step that was `excess` times as long as it should be."""
        shortest = max(self.shortest, 16 * float(np.spacing(abs(self.now))))
        excess = np.inf if np.isnan(excess) else excess
        # A jump of the drift in time is crossed by a few of the shortest steps; a pole is not.
        taken = excess <= 1.25 or self.step <= shortest
        if taken:
            self.forced = self.forced + 1 if excess > 1.25 else 0
            if self.forced > 20 or excess == np.inf:
                raise self.blow_up()
            self.now = until if step >= until - self.now else self.now + step
        wanted = step / min(max(excess, 1e-12), 5.0)
        self.step = max(min(wanted, self.growth * self.step, self.longest), shortest)
        return taken
