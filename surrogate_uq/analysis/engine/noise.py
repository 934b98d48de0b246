"""A random simulator's runs in place of its mean, for the model and for each draw."""

from dataclasses import dataclass

import numpy as np

from ...core.alarms import TrustWarning
from ...core.arrays import Array
from ...core.parallel import serial_blas
from ...surrogates.noise.outputs import Noise
from .response import Response


@dataclass(frozen=True)
class NoisyRuns:
    """A run is a function of its row and its normal `scores`, which the draws share with it."""

    response: Response
    noise: Noise

    @staticmethod
    def of(response: Response) -> "NoisyRuns | None":
        """None where no output has a learned law."""
        noise = response.surrogate and response.surrogate.fitted_.noise
        if not noise:
            return None
        for output in noise.random.values():
            _ = output.law  # learned once, and not by every thread
        return NoisyRuns(response, noise)

    def alarms(self) -> list[TrustWarning]:
        """Where the law was learned from held-out errors, which hold the fit's own error too."""
        names = [self.response.names[j] for j, each in self.noise.random.items() if each.claimed]
        text = (
            f"The scatter of {names} may be noise or the fit's own error, and all of it was "
            'included as noise. If the simulator is random, fit with noise="random" or repeat '
            "some runs."
        )
        return [TrustWarning(text)] if names else []

    def __call__(self, X: Array, components: Array, scores: Array) -> Array:
        """The outputs `(rows, m)`, already decoded."""
        rows, Y = self.response.for_surrogate(X), np.array(self.response.decoder(components))
        for z, (j, output) in zip(scores.T, self.noise.random.items()):
            Y[:, j] = output.run(rows, components[:, j], z)
        return Y

    def errors(self, X: Array, scores: Array, errors: Array, rng: np.random.Generator) -> Array:
        """Each draw's runs less the model's, from the `errors` `(n, rows, m)` of the mean."""
        rows, components = self.response.for_surrogate(X), self.response.components(X)
        Y = np.array(self.response.decoder(components, errors=errors))
        assert self.response.surrogate is not None
        with serial_blas():
            # The law belongs to the surrogate, from which a foreign regressor differs.
            means = self.response.surrogate.fitted_.components(rows)
            errors = errors + (components - means)
            for z, (j, output) in zip(scores.T, self.noise.random.items()):
                Y[..., j] = output.drawn(rows, means[:, j], errors[..., j], z, rng)
        return np.asarray(Y - self(X, components, scores))
