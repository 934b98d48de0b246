"""The problem that both solvers take, and what they give back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array
from ...inputs.joint import Inputs
from .flow import ROUNDING, Drift, StepController


@dataclass(frozen=True)
class DifferentialEquation:
    """dx = drift(x, t) dt + noise dW, from the distribution `inputs` at the time `start`."""

    drift: Drift
    inputs: Inputs
    noise: Array
    start: float
    times: Array

    def stepper(self, longest: float) -> StepController:
        """From the start, with steps of at most `longest` of the whole span."""
        ahead = self.times[self.times > self.start] - self.start
        first, span = (ahead[0], ahead[-1]) if len(ahead) else (1.0, 1.0)
        return StepController(self.start, 1e-2 * longest * first, longest * span)


class DensitySolution(ABC):
    """One solve at one resolution. Times from `reached` on are NaN, for the reason in `stop`."""

    method: str

    def __init__(self, problem: DifferentialEquation) -> None:
        self.problem = problem
        times, states = len(problem.times), len(problem.inputs)
        self.mean = np.full((times, states), np.nan)
        self.covariance = np.full((times, states, states), np.nan)
        self.mean_error, self.variance_error, self.cdf_error = np.full((3, times, states), np.nan)
        self.lost_mass = np.full(times, np.nan)
        self.extent = np.zeros((times, states))  # how far from 0 each state has been, if known
        self.reached = 0
        self.stop = ""

    @property
    def variance(self) -> Array:
        return np.diagonal(self.covariance, axis1=1, axis2=2).copy()

    @property
    def error(self) -> Array:
        """The greatest of the mean's error in stds, the variance's relative one and the CDF's."""
        size, std = abs(self.mean), np.sqrt(self.variance)
        spread = std > 100 * ROUNDING * size + 1e-130
        # A state without spread may pass through 0, where its size is no scale for its error.
        scale = np.where(spread, std, np.maximum(size, self.extent) + 1e-130)
        errors = [self.mean_error / scale, self.variance_error / scale**2, self.cdf_error * spread]
        return np.max(errors, axis=0)

    @abstractmethod
    def pdf(self, x: Array, index: int) -> Array:
        """The joint density at rows `x` and the time of that index."""

    @abstractmethod
    def marginal(self, state: int, index: int) -> tuple[Array, Array]:
        """Evenly spaced values of a state and their masses."""
