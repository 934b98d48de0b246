"""What is added to a model's outputs: the simulator's noise, and its own error."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.alarms import TrustWarning
from ...core.arrays import Array
from ...core.names import with_named_keys
from ...inputs.adapters import as_law
from ...inputs.epistemic import Interval
from ...inputs.families import normal
from ...inputs.law import Law
from ...inputs.tabulated import constant
from ...surrogates.reduction import Decoder
from ..engine.estimator import Probe
from ..engine.noise import NoisyRuns
from ..engine.response import Response
from ..engine.sampling import Part


@dataclass(frozen=True)
class Additions:
    """Each of `laws` is added to the outputs, times its row of `loads`.

    Attributes
    ----------
    noise : array (m,)
        The standard deviation of the simulator's noise, whether or not it is `noisy`.
    variance, bound : array (m,)
        Of the simulator's own error: its variance as a law, and its half-width as an interval.
    runs
        Gives the outputs whose noise has a learned law. That of the others is among `laws`.
    """

    laws: tuple[Law, ...]
    loads: Array
    decoder: Decoder
    noisy: bool
    noise: Array
    variance: Array
    bound: Array
    runs: NoisyRuns | None

    @staticmethod
    def of(response: Response, include_noise: bool, model_error: Any) -> "Additions":
        m, surrogate = len(response.names), response.surrogate
        field = response.decoder.matrix is not None
        noise, variance, bound = np.zeros((3, m))
        if surrogate is not None:
            noise += np.hypot(surrogate.noise_std_, surrogate.scatter_std_)
        terms: list[tuple[Law, Array]] = []
        runs = NoisyRuns.of(response) if include_noise else None
        if include_noise:
            if response.kind == "unknown":
                raise ValueError("include_noise=True needs runs=, from which the noise is learned.")
            own = [noise] if field or m > 100 else np.diag(noise)
            own = np.delete(own, list(runs.noise.random) if runs else [], axis=0)
            terms += [(normal(mean=0, std=1), load) for load in own]
        for law, load in _model_errors(model_error, response.names):
            if isinstance(law, Interval):
                bound += load * (law.high - law.low) / 2
                law = constant((law.low + law.high) / 2)
            elif law.epistemic:
                raise ValueError(f"model_error must be a law or an Interval, got {law!r}.")
            variance += load * law.std() ** 2
            terms.append((law, load))
        loads = np.reshape([load for _, load in terms], (len(terms), m))
        return Additions(
            tuple(law for law, _ in terms),
            loads,
            response.decoder,
            include_noise,
            noise,
            variance,
            bound,
            runs,
        )

    @property
    def field(self) -> bool:
        return self.decoder.matrix is not None

    def __call__(
        self, X: Array, components: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """The disturbed components, and the normal scores of their learned noise.

        A field's additions become further components; others' are added at once.
        """
        scores = self.runs.noise.scores(len(X), rng) if self.runs else np.empty((len(X), 0))
        if not self.laws and not self.runs:
            return components, scores
        draws = np.reshape([law.rvs(len(X), rng) for law in self.laws], (-1, len(X))).T
        if self.field:
            return np.hstack([components, draws]), scores
        Y = self.runs(X, components, scores) if self.runs else self.decoder(components)
        return Y + draws @ self.loads, scores

    def alarms(self) -> list[TrustWarning]:
        text = (
            "model_error is known only from measurements, and the intervals leave out the error of "
            "its law. Make it an input that the model adds, and propagate includes it."
        )
        measured = [TrustWarning(text)] * any(law.measurements for law in self.laws)
        return [*measured, *(self.runs.alarms() if self.runs else [])]

    def probed(self, probe: Probe, part: Part, rng: np.random.Generator) -> Probe:
        """The probe of the disturbed outputs. Its draws hold the error of the noise's law."""
        errors = probe.errors
        if self.runs and errors is not None and part.probe_scores is not None:
            errors = self.runs.errors(part.probe_X, part.probe_scores, errors, rng)
        return replace(probe, decoder=self.extended(), errors=errors)

    def extended(self) -> Decoder:
        """The way from what a call gives to the outputs, which additions take off a point mass."""
        if not self.laws and not self.runs:
            return self.decoder
        matrix = np.vstack([self.decoder.matrix, self.loads]) if self.field else None  # type: ignore[list-item]
        return Decoder(self.decoder.offset, matrix, bounds=self._bounds())

    def _bounds(self) -> Array | None:
        """The stated bounds, and those of a run's learned law where nothing is added to it."""
        if not self.runs:
            return self.decoder.bounds
        bounds = np.repeat([[-np.inf], [np.inf]], len(self.noise), axis=1)
        bounds = bounds if self.decoder.bounds is None else self.decoder.bounds.copy()
        for j, output in self.runs.noise.random.items():
            if not self.loads[:, j].any():
                values = output.law.mixtures[0].frame.values
                bounds[:, j] = values.low, values.high
        return bounds


def _model_errors(model_error: Any, names: list[str]) -> list[tuple[Law, Array]]:
    if model_error is None:
        return []
    if not isinstance(model_error, Mapping):
        return [(as_law(model_error), np.ones(len(names)))]
    model_error = with_named_keys(model_error, names)
    if unknown := [name for name in model_error if name not in names]:
        raise ValueError(f"model_error names {unknown}, but the outputs are {names[:20]}.")
    return [(as_law(law), 1.0 * (np.array(names) == name)) for name, law in model_error.items()]
