"""The draws of a model's error and of its inputs' laws, which all its figures share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ....core.alarms import TrustWarning
from ....core.arrays import Array
from ..input_draws import InputDraws, law_alarms
from ..response import Response
from ..support_check import SupportCheck
from .probe import Probe

DRAWS = 200


def effort(outputs: int) -> float:
    """The share of the usual draws, and of the usual probe, that so many outputs can afford."""
    return float(min(1.0, np.sqrt(200 / outputs)))


def draw_count(response: Response) -> int:
    return max(int(DRAWS * effort(max(len(response.names), 1))), 32)


@dataclass(frozen=True)
class Estimator:
    """A model, its inputs' check against the support, and `n` draws of its error."""

    response: Response
    support: SupportCheck
    seed: int
    n: int
    extrapolating: bool
    paired: InputDraws | None = None  # those of other inputs, which share some measured laws

    @staticmethod
    def of(response: Response, support: SupportCheck, rng: np.random.Generator) -> "Estimator":
        n = draw_count(response)
        return Estimator(response, support, int(rng.integers(2**62)), n, bool(support.faults))

    @cached_property
    def errors(self) -> Callable[..., Array] | None:
        """Gives `(n, rows, components)`. None without a surrogate."""
        return self.response.errors(self.n, np.random.default_rng(self.seed), self.extrapolating)

    @cached_property
    def laws(self) -> InputDraws | None:
        """`n` draws of the inputs' distribution. None where no input is measured."""
        return InputDraws.of(self.response.inputs, self.n, self.seed, self.paired)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "errors"}

    def resampling(self, rows: int, block: int = 0) -> Array:
        """Bayesian bootstrap weights `(n, rows)` for a foreign regressor; else `(1, rows)` ones.

        Against such a regressor all draws share one large error, so their spread would not
        otherwise show the probe's own sampling error.
        """
        if self.response.kind != "regressor":
            return np.ones((1, rows))
        return np.random.default_rng([self.seed, block]).exponential(size=(self.n, rows))

    def probe(
        self, X: Array, weights: Array | None = None, components: Array | None = None
    ) -> Probe:
        """The draws at the rows `X`, where the model has these `components` if they are known.

        They may have noise added, so the draws' errors are not measured from them.
        """
        response = self.response
        return Probe(
            response.decoder,
            response.components(X) if components is None else components,
            np.ones(len(X)) if weights is None else weights,
            None if self.errors is None else self.errors(X),
            self.resampling(len(X)),
            response.kind == "unknown",
            self.laws,
            None if self.laws is None else X,
        )

    def alarms(self, columns: slice = slice(None)) -> list[TrustWarning]:
        """What speaks against any figure of these outputs."""
        response = self.response
        return [*response.alarms(columns), *self.support.alarms(), *law_alarms(response.inputs)]
