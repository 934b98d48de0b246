"""Liouville's equation along trajectories, in any number of states."""

import numpy as np
from scipy import stats
from scipy.stats import qmc

from ...core.arrays import Array
from .flow import Stalled, StepController, advance, allowed_error
from .grid import Cloud, marginal
from .solution import DensitySolution, DifferentialEquation

_SCRAMBLINGS = 8
_TOLERANCE = 1e-6  # a step's error, in standard deviations of the state


class Liouville(DensitySolution):
    """Trajectories from scrambled Sobol points. Each `level` takes four times as many."""

    method = "Liouville"

    def __init__(
        self, problem: DifferentialEquation, level: int, random: np.random.Generator
    ) -> None:
        super().__init__(problem)
        inputs = problem.inputs
        engines = [qmc.Sobol(len(inputs), rng=child) for child in random.spawn(_SCRAMBLINGS)]
        x = inputs.from_unit(np.vstack([each.random_base2(11 + 2 * level) for each in engines]))
        self.low, self.high = x.min(axis=0), x.max(axis=0)  # of all trajectories at all times
        self.marginals: list[list[tuple[Array, Array]]] = []
        self.tolerance = _TOLERANCE / 10**level
        try:
            self._march(np.asfortranarray(x))
        except Stalled as stalled:
            self.stop = str(stalled)

    def _march(self, x: Array) -> None:
        # One scrambling is followed again with shorter steps, to measure the steps' error.
        n = len(x) // _SCRAMBLINGS
        check, stepper, check_stepper = (
            x[:n],
            self.problem.stepper(0.02),
            self.problem.stepper(0.01),
        )
        t_factor = stats.t.ppf(0.975, _SCRAMBLINGS - 1) / np.sqrt(_SCRAMBLINGS)
        for index, until in enumerate(self.problem.times):
            x = self._follow(x, stepper, until, self.tolerance)
            check = self._follow(check, check_stepper, until, self.tolerance / 30)
            cloud = Cloud(x, np.full(len(x), 1 / len(x)))
            self.mean[index], self.covariance[index] = cloud.mean, cloud.covariance
            for power, error in ((1, self.mean_error), (2, self.variance_error)):
                parts = ((x - cloud.mean) ** power).reshape(_SCRAMBLINGS, n, -1).mean(axis=1)
                stepping = abs(((check - cloud.mean) ** power).mean(axis=0) - parts[0])
                error[index] = t_factor * parts.std(axis=0, ddof=1) + stepping
            self.extent[index] = np.maximum(-self.low, self.high)
            cells = int(2 * len(x) ** (1 / 3))
            self.marginals.append([marginal(cloud, k, cells) for k in range(x.shape[1])])
            self.cdf_error[index], self.lost_mass[index], self.reached = 0.0, 0.0, index + 1

    def _follow(self, x: Array, stepper: StepController, until: float, tolerance: float) -> Array:
        while stepper.now < until:
            step = stepper.propose(until)
            moved, error = advance(self.problem.drift, x, stepper.now, step)
            allowed = allowed_error(moved[0], (moved - moved[0]).std(axis=0), tolerance)
            excess = np.sqrt(((error / allowed) ** 2).mean(axis=0)).max() ** 0.2
            if stepper.judge(step, until, excess if np.isfinite(allowed).all() else np.inf):
                x = moved
                self.low = np.minimum(self.low, x.min(axis=0))
                self.high = np.maximum(self.high, x.max(axis=0))
        return x

    def pdf(self, x: Array, index: int) -> Array:
        """Follow each row back to the start: p(x, t) = p(x₀, start) exp(-∫ div drift dt)."""
        problem, states, time = self.problem, x.shape[1], self.problem.times[index]
        if atoms := [name for name, marginal in problem.inputs.items() if marginal.discrete]:
            raise ValueError(
                f"Without noise, the constant or discrete start of {atoms} leaves no joint "
                "density. Use marginal(state, time)."
            )
        span = self.high - self.low
        std = np.sqrt(self.variance[index])
        scale = np.minimum(std, span)
        offsets = np.maximum(1e-4 * scale, 1e-11 * np.maximum(abs(self.low), abs(self.high)))

        def backward(rows: Array, minus_t: float) -> Array:
            y, divergence = rows[:, :states], np.zeros(len(rows))
            for k, offset in enumerate(np.diag(np.maximum(offsets, 1e-7 * span))):
                above, below = y + offset, y - offset
                change = problem.drift(above, -minus_t) - problem.drift(below, -minus_t)
                divergence += change[:, k] / (above - below)[:, k]
            return -np.column_stack([problem.drift(y, -minus_t), divergence])

        rows, alive = np.column_stack([x, np.zeros(len(x))]), np.arange(len(x))
        length = time - problem.start
        stepper = StepController(-time, 1e-4 * length, 0.02 * length)
        allowed = np.append(allowed_error(self.mean[index], scale, _TOLERANCE), 1e-5)
        while stepper.now < -problem.start:
            # A row far from every trajectory has no density, and may have no past at all.
            near = (abs(rows[:, :states] - (self.low + self.high) / 2) < 2.5 * span).all(axis=1)
            rows, alive = rows[near], alive[near]
            if not len(rows):
                break
            try:
                step = stepper.propose(-problem.start)
                moved, error = advance(backward, rows, stepper.now, step)
                finite = np.isfinite(moved + error).all(axis=1)
                excess = (error[finite] / allowed).max(initial=0.0) ** 0.2
                if not finite.all() and step > max(1e-4 * length, 2 * stepper.shortest):
                    excess = np.inf
                if stepper.judge(step, -problem.start, excess):
                    rows, alive = moved[finite], alive[finite]
            except Stalled:
                raise ValueError(
                    f"These points cannot be integrated backwards from t = {time:g} to the start: "
                    "the drift is too stiff or not smooth. Use marginal(state, time)."
                ) from None
        density = np.zeros(len(x))
        if len(rows):
            density[alive] = np.exp(problem.inputs.log_density(rows[:, :states]) + rows[:, states])
        return density

    def marginal(self, state: int, index: int) -> tuple[Array, Array]:
        return self.marginals[index][state]
