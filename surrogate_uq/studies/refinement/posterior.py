"""`Posterior`: the target of runs that are to sharpen a calibration."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ...analysis.calibration.calibrate import SAMPLES, calibrated
from ...analysis.calibration.checks import require_in_range
from ...analysis.calibration.data.conditions import conditions_table, joined
from ...analysis.calibration.data.experiment import Experiment
from ...analysis.calibration.inferred import Inferred, Widening
from ...analysis.calibration.likelihood import Likelihood
from ...analysis.calibration.prediction import median_estimate
from ...analysis.calibration.result import Calibration, median_figure
from ...core.arrays import Array, count
from ...core.figure import Figure
from ...core.names import whole_name, with_named_keys
from ...core.outputs.numbered import fields_among
from ...core.parallel import serial_blas
from ...inputs.joint import Inputs
from .acquisition import ErrorRows, narrowing_runs
from .protocol import Assessment, Stage, Target

_OUTPUTS = 4  # whose error the next runs are chosen for
_STEADY = 1.0  # posterior standard deviations, by which the latest runs may have moved it


@dataclass(frozen=True, eq=False, kw_only=True)
class Posterior(Target):
    """A target of `refine` and `suggest`: run the simulator where a calibration's posterior lies.

    It is met when the surrogate's error widens the posterior by no more than `rtol`, 0.1 by
    default, in any direction. The result of `refine` then has `calibration`.

    Parameters
    ----------
    observations, noise, conditions, discrepancy, include_noise, n_samples
        As in `calibrate`. Each of the conditions must be among the inputs, with its range.

    Examples
    --------
    >>> from surrogate_uq import refine, uniform
    >>> target = Posterior(observations=2.0, noise=0.01)
    >>> prior = {"x": uniform(low=0, high=2)}
    >>> result = refine(lambda X: np.exp(X[:, 0]), prior, target=target, random_state=0)
    >>> result.converged, round(result.calibration.estimate("x").value, 2)
    (True, 0.69)
    """

    observations: Any
    noise: Any = None
    conditions: Any = None
    discrepancy: Any = None
    include_noise: bool | None = None
    n_samples: int = SAMPLES

    answer: ClassVar[str] = "calibration"
    rtol: ClassVar[float] = 0.1

    def check(self, inputs: Inputs, outputs: Sequence[str]) -> None:
        count("n_samples", self.n_samples)
        table = conditions_table(self.conditions)
        if lacking := [name for name in table if name not in inputs]:
            raise ValueError(
                f"The conditions {lacking} must be among the inputs, with the range that the "
                f"simulator is to be run over. The inputs are {inputs.names}."
            )
        joined(inputs, table)[0].require_aleatory("Posterior")
        if outputs and isinstance(self.observations, Mapping):
            known = {*outputs, *map(whole_name, outputs), *(f.name for f in fields_among(outputs))}
            for name in with_named_keys(self.observations, outputs):
                if whole_name(str(name)) not in known:
                    raise ValueError(
                        f"observations names {name!r}, but the outputs are {outputs[:20]}."
                    )

    def _experiment(self, model: Any, stage: Stage) -> Experiment:
        options = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "n_samples"}
        rng = np.random.default_rng([stage.seed, 0])
        return Experiment(model, stage.inputs, rng, what="Posterior", **options)

    @serial_blas()
    def assess(self, stage: Stage) -> Assessment:
        if stage.atol:
            raise ValueError(
                "Posterior takes rtol, the share by which the surrogate's error may widen it; not "
                "atol."
            )
        experiment = self._experiment(stage.model, stage)
        rng = np.random.default_rng([stage.seed, 1])
        require_in_range(experiment)
        likelihood = Likelihood.of(experiment, rng)
        inferred = Inferred.of(likelihood, likelihood.pilot(rng))
        widening = inferred.widening(rng)
        # The error's standard deviation over the most that the tolerance allows.
        ratio = np.sqrt((widening.overall**2 - 1) / ((1 + stage.rtol) ** 2 - 1))
        figures, allowed = _medians(inferred), (1 + stage.rtol) / widening.overall

        def result() -> Calibration:
            return calibrated(experiment, self.n_samples, np.random.default_rng([stage.seed, 2]))

        return Assessment(
            figures,
            [allowed * (each.estimate.high - each.estimate.low) / 2 for each in figures],
            float(ratio),
            bool(ratio <= 1 and self._steady(inferred, stage)),
            partial(_next_runs, inferred, widening, stage),
            result,
        )

    def _steady(self, inferred: Inferred, stage: Stage) -> bool:
        """Whether a fit without the latest runs gives about the same posterior.

        A shift by k standard deviations makes the log likelihood's change scatter by k.
        """
        if stage.earlier is None:
            return False
        earlier = copy(inferred.likelihood)
        earlier.experiment = self._experiment(stage.earlier.model, stage)
        with np.errstate(invalid="ignore"):
            return bool(np.std(earlier(inferred.X) - inferred.fit.log_likelihood) <= _STEADY)


def _medians(inferred: Inferred) -> list[Figure]:
    """Of each numeric input that varies, from the pilot's draws."""
    experiment = inferred.likelihood.experiment
    return [
        median_figure(name, median_estimate(x.copy(), np.nan))
        for name, x in zip(experiment.prior.names, inferred.X.T)
        if np.ptp(x) and name in experiment.numeric
    ]


def _next_runs(inferred: Inferred, widening: Widening, stage: Stage, n: int) -> Array:
    """Among the posterior's draws under each of the conditions, by the error's part in them."""
    experiment, (noise, discrepancy, error) = inferred.likelihood.experiment, inferred.variances()
    by_site = error / (noise + discrepancy) + 1e-12
    shares = (by_site @ experiment.operator).reshape(len(experiment.conditions), -1)
    rows = experiment.rows(widening.X)
    # Outputs at even steps of the error's sum, so that a curve's are not all neighbours.
    totals = shares.sum(0)
    picked = np.searchsorted(totals.cumsum(), (np.arange(_OUTPUTS) + 0.5) / _OUTPUTS * totals.sum())
    sources = [
        ErrorRows(
            experiment.response,
            rows,
            np.outer(1 - widening.local**-2 + 1e-9, shares[:, k] + 1e-12).ravel(),
            int(experiment.columns[k]),
            float(np.sqrt(times)),
        )
        for k, times in zip(*np.unique(picked, return_counts=True))
    ]
    return narrowing_runs(sources, stage.sites, n, np.random.default_rng([stage.seed, 3]))
