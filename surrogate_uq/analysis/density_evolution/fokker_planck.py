"""The Fokker-Planck equation in one and two states.

Strang splitting: half a step of noise, the cells' masses carried along the drift, half a step of
noise. The noise is added while the masses are shared out to a new grid that fits them.
"""

import numpy as np

from ...core.arrays import Array
from ...inputs.joint import Inputs
from ...inputs.marginal import normal_rule
from .flow import Stalled, advance, allowed_error
from .grid import Cloud, Grid, marginal, remesh, whitening
from .solution import DensitySolution, DifferentialEquation

MOST_LOST = 0.01  # beyond this, the moments of what is left say nothing about the whole


class FokkerPlanck(DensitySolution):
    """Each `level` halves the cells and the steps. `coarser` gives the error estimate."""

    method = "Fokker-Planck"

    def __init__(
        self, problem: DifferentialEquation, level: int, coarser: "FokkerPlanck | None"
    ) -> None:
        super().__init__(problem)
        self.level = level
        self.cells = (256 if len(problem.inputs) == 1 else 48) * 2**level
        self.strain = 0.1 / 2**level  # how far one step may deform the distribution
        self.least = 1e-11 / 16**level  # cells with less mass are let go
        self.grids: list[Grid] = []
        try:
            self._march()
        except Stalled as stalled:
            self.stop = str(stalled)
        if coarser is not None:
            self._compare(coarser)

    def _march(self) -> None:
        problem, diffusion = self.problem, self.problem.noise**2
        stepper = problem.stepper(self.strain / 4)
        # From a point start every step is long beside the time elapsed, so take enough of them.
        fastest = self.strain / (0.04 * stepper.step)
        longest, stepper.growth = stepper.longest, 2**0.5**self.level
        cloud = _start(problem.inputs, self.cells, self.least)
        pending, kept = 0.0, 1.0  # the time whose noise is still to be added; the mass still held
        for index, until in enumerate(problem.times):
            # Close times must not force the same steps on every level: that would hide their error.
            stepper.longest = min(longest, (until - stepper.now) / 2**self.level)
            while stepper.now < until:
                step = stepper.propose(until)
                grid = remesh(cloud, diffusion * (pending + step / 2), self.cells)
                before, trimmed = grid.cloud(self.least)
                # A tail that runs away stretches the cells beyond the standard deviation. They then
                # scatter the mass across the pole, where it would seem to survive.
                if stepper.step <= stepper.shortest and (before.std < abs(grid.cell).T).any():
                    raise stepper.blow_up()
                after, escaped, excess = self._carry(before, stepper.now, step)
                rate = min(self._rate(before, stepper.now + step), fastest)
                excess = max(excess, step * rate / self.strain)
                if stepper.judge(step, until, excess):
                    cloud, pending, kept = after, step / 2, kept * (1 - trimmed) * (1 - escaped)
                if 1 - kept > MOST_LOST:
                    raise Stalled(
                        f"By t = {stepper.now:.6g}, over {MOST_LOST:.0%} of the mass is lost: "
                        "trajectories blow up, or reach states where the drift is not finite"
                    )
            self.grids.append(remesh(cloud, diffusion * pending, self.cells))
            self.mean[index] = cloud.mean
            self.covariance[index] = cloud.covariance + np.diag(diffusion * pending)
            self.lost_mass[index], self.reached = 1 - kept, index + 1

    def _carry(self, cloud: Cloud, t: float, step: float) -> tuple[Cloud, float, float]:
        """The cloud a step later, the mass that escaped, and how much too long the step was."""
        drift, x = self.problem.drift, cloud.points
        moved, error = advance(drift, x, t, step)
        diverging = (error > cloud.std) & (cloud.std > 0) & (cloud.masses < 1e-8)[:, None]
        held = (np.isfinite(moved + error) & ~diverging).all(axis=1)
        escaped, masses = float(cloud.masses[~held].sum()), cloud.masses
        if not held.all():
            # A shorter step may save a trajectory, but not one whose drift is undefined at once.
            if masses[~held & np.isfinite(drift(x, t)).all(axis=1)].sum() > 1e-3 or not held.any():
                return cloud, escaped, np.inf
            moved, error, masses = moved[held], error[held], masses[held] / masses[held].sum()
        after = Cloud(moved, masses)
        if not np.isfinite(after.covariance).all():
            return cloud, escaped, np.inf
        allowed = allowed_error(after.mean, after.std, self.strain**2 / 1e3)
        excess = (np.sqrt(masses @ (error / allowed) ** 2).max()) ** 0.2
        # The cells move with the best linear fit to the flow.
        inward = whitening(cloud.mean, cloud.covariance)[0]
        fit = ((moved - after.mean).T * masses) @ ((x[held] - cloud.mean) @ inward.T) @ inward
        return Cloud(moved, masses, fit @ cloud.cell), escaped, excess

    def _rate(self, cloud: Cloud, t: float) -> float:
        """How fast the drift's gradient or the noise deforms the density, against its own shape."""
        drift, inward = self.problem.drift, whitening(cloud.mean, cloud.covariance)[0]
        velocity, square = drift(cloud.points, t), 0.0
        for edge in np.transpose(cloud.cell) if cloud.cell is not None else ():
            change = inward @ (drift(cloud.points + edge, t) - velocity).T
            change[~np.isfinite(change)] = 0
            square += (change**2).sum(axis=0) @ cloud.masses / ((inward @ edge) ** 2).sum()
        return max(np.sqrt(square), ((inward * self.problem.noise) ** 2).sum() / 4)

    def _compare(self, coarser: "FokkerPlanck") -> None:
        self.mean_error = abs(self.mean - coarser.mean)
        self.variance_error = abs(self.variance - coarser.variance)
        for index, state in np.ndindex(min(self.reached, coarser.reached), self.mean.shape[1]):
            (x, fine), (y, coarse) = self.marginal(state, index), coarser.marginal(state, index)
            gap = np.interp(y, x, _cdf(fine)) - _cdf(coarse)
            at_start = self.problem.times[index] == self.problem.start
            self.cdf_error[index, state] = 0.0 if at_start else abs(gap).max()

    def pdf(self, x: Array, index: int) -> Array:
        grid = self.grids[index]
        if grid.masses.ndim < x.shape[1]:
            raise ValueError(
                f"At t = {self.problem.times[index]:g} the state lies on a point or a line, so it "
                "has no joint density. Use marginal(state, time)."
            )
        return grid.pdf(x)

    def marginal(self, state: int, index: int) -> tuple[Array, Array]:
        return marginal(self.grids[index].cloud(self.least)[0], state, 2 * self.cells)


def _cdf(masses: Array) -> Array:
    """The CDF at the cells' centres, to fourth order in their width."""
    return np.cumsum(masses) - masses / 2 - np.gradient(np.pad(masses, 1))[1:-1] / 12


def _start(inputs: Inputs, cells: int, least: float) -> Cloud:
    """The initial density by the trapezoid rule in normal scores, finer than the first grid."""
    z, weights = normal_rule(7, 64 * cells if len(inputs) == 1 else min(6 * cells, 1200))
    if inputs.independent:
        rules = [
            marginal.nodes if marginal.discrete else (marginal.from_normal(z), weights)
            for marginal in inputs.laws
        ]
    else:
        rules = [(z, weights)] * len(inputs)
    points, shares = (np.reshape(np.meshgrid(*part), (len(inputs), -1)) for part in zip(*rules))
    masses = shares.prod(axis=0)
    held = masses > least / 64
    x = points[:, held].T if inputs.independent else inputs.from_normal(points[:, held].T)
    return Cloud(np.asfortranarray(x), masses[held] / masses[held].sum())
