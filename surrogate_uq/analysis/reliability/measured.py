"""How a probability of failure moves with the laws of measured inputs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.progress import working
from ...sampling.stream import Stream
from ..engine.estimator import standard_error
from ..engine.input_draws import InputDraws
from .limit_state import LimitState
from .tally import Tally

_SAFE_ROWS = 4096


@dataclass(frozen=True)
class FailureShifts:
    """Rows `X` of the rarer outcome, whose `weights` sum to its probability.

    The weights are negative where that outcome is safety, which moves against failure.
    """

    laws: InputDraws
    X: Array
    weights: Array
    sign: int = 1

    @staticmethod
    def of(state: LimitState, tally: Tally, laws: InputDraws, n: int) -> "FailureShifts":
        X, weights, total = tally.X, tally.weights, tally.value
        if tally.value > 0.5:
            stream = Stream("sobol", state.d, np.random.default_rng(laws.seed))
            X = state.inputs.from_unit(stream.take(min(n, _SAFE_ROWS)))
            X = X[state.at(X) >= 0]
            weights, total = np.ones(len(X)), tally.value - 1
        sign = -1 if tally.value > 0.5 else 1
        return FailureShifts(laws, X, weights * total / (weights.sum() or 1.0), sign)

    @cached_property
    def shifts(self) -> Array:
        """The probability under each draw of the inputs, less that under the inputs."""
        unseen = self.sign * self.laws.unseen(self.X, abs(self.weights))
        if not len(self.X):
            return unseen
        return np.asarray((self.laws.ratios(self.X, abs(self.weights)) - 1) @ self.weights + unseen)

    @cached_property
    @working("Input errors")
    def errors(self) -> pd.Series:
        """The standard error that each measured input gives by itself."""
        alone = {name: replace(self, laws=self.laws.only(name)) for name in self.laws.names}
        return pd.Series({name: float(standard_error(one.shifts)) for name, one in alone.items()})
