"""Fitting the surrogate from which each goal is estimated.

For a threshold only the side matters. A few huge values far from it, or a steep branch, would spoil
a fit near it. So a probability may come from a fit to asinh((y - threshold) / scale).
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ...analysis.engine.outputs import output_column
from ...analysis.engine.response import Response
from ...analysis.engine.statistics import Probability
from ...core.arrays import Array
from ...core.outputs.flatten import has_fields
from ...core.runs import Runs
from ...core.warnings import TrustWarning
from ...inputs.joint import Inputs
from ...surrogates.base import Surrogate
from ...surrogates.data.schema import check_scale
from ...surrogates.error.calibration import student_loss
from ...surrogates.gaussian.surrogate import GaussianProcessSurrogate
from .target_estimate import TargetEstimator
from .targets import Goal

_SCALES = 4.0 ** -np.arange(1, 9)  # of the largest distance from the threshold
_BETTER = 0.15  # in log density per run: what the compressed fit must gain
_SUBSET_RUNS = 300


class Fits:
    """A `model` that was fitted already, from which every goal is estimated."""

    def __init__(self, model: Any, response: Response) -> None:
        self.model, self.plain = model, TargetEstimator(response)

    def of(self, goal: Goal) -> TargetEstimator:
        return self.plain


@dataclass(frozen=True)
class TargetFits(Fits):
    """The fits to one set of runs, each made when it is first needed."""

    template: Surrogate
    inputs: Inputs
    runs: Runs
    seed: int
    derived: Callable[[Surrogate], Any] | None = None

    @cached_property
    def _inputs_of_fit(self) -> Inputs | None:
        """None where runs far into a heavy tail would be taken for runs in other units."""
        try:
            check_scale(self.inputs.to_array(self.runs.X), self.inputs)
        except ValueError:
            return None
        return self.inputs

    def _fit(self, template: Surrogate, y: pd.Series | pd.DataFrame) -> Surrogate:
        model = clone(template).set_params(inputs=self._inputs_of_fit, random_state=self.seed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", TrustWarning)  # only those of the last fit count
            return model.fit(self.runs.X, y, failed=self.runs.failed)

    def _estimator(self, model: Any, event: Probability | None = None) -> TargetEstimator:
        return TargetEstimator(Response(model, self.inputs, np.random.default_rng(0)), event)

    @cached_property
    def surrogate(self) -> Surrogate:
        """Of the outputs as they are."""
        y = self.runs.y
        single = y.shape[1] == 1 and not has_fields(y)
        return self._fit(self.template, y.iloc[:, 0] if single else y)

    @cached_property
    def model(self) -> Any:
        """The surrogate, or the `derived` function of it."""
        return self.derived(self.surrogate) if self.derived else self.surrogate

    @cached_property
    def plain(self) -> TargetEstimator:  # type: ignore[override]
        return self._estimator(self.surrogate)

    def of(self, goal: Goal) -> TargetEstimator:
        """The derived function, unless only the simulator has the goal's output.

        Then the plain fit, unless a compressed one predicts unseen runs clearly better.
        """
        if self.model is not self.surrogate:
            derived, own = self._estimator(self.model), self.surrogate.validation_.names
            if goal.output not in own or goal.output in derived.response.names:
                return derived
        event = goal.statistic
        if not isinstance(event, Probability) or (event.above is None) == (event.below is None):
            return self.plain
        if has_fields(self.runs.y):
            return self.plain
        # A stated noise is in the output's own units.
        if self.template.noise not in ("auto", "random", 0):
            return self.plain
        column = output_column(list(self.runs.y), goal.output, "A threshold")
        y = self.runs.y.iloc[:, column]
        margin = y - event.below if event.above is None else event.above - y
        plain = _loss(self.surrogate, column)
        validation = self.surrogate.validation_
        exact = abs(validation.predicted - validation.actual)[:, column].max() <= 1e-6 * y.std()
        if exact or (scale := self._scale(margin)) is None:
            return self.plain
        model, loss = self._compressed(self.template, margin, scale)
        better = loss < plain - _BETTER
        return self._estimator(model, Probability(below=0)) if better else self.plain

    def _compressed(
        self, template: Surrogate, margin: pd.Series, scale: float
    ) -> tuple[Surrogate, float]:
        """The fit, and its loss in the output's own units."""
        bare = clone(template).set_params(bounds=None, units=None, descriptions=None)
        model = self._fit(bare, np.arcsinh(margin / scale))
        return model, _loss(model, 0) + float(np.log(np.hypot(margin, scale)).mean())

    def _scale(self, margin: pd.Series) -> float | None:
        """The best scale for a quick Gaussian process; None where compressing does not help it."""
        rows = margin.index[-_SUBSET_RUNS:]
        runs = Runs(self.runs.X.loc[rows], self.runs.y.loc[rows])
        subset, margin = TargetFits(self.template, self.inputs, runs, self.seed), margin.loc[rows]
        quick = GaussianProcessSurrogate(kernel="matern52", transforms=False)
        losses = [_loss(subset._fit(quick, margin), 0) - _BETTER]
        scales = abs(margin).max() * _SCALES
        for scale in scales:
            losses.append(subset._compressed(quick, margin, scale)[1])
            if losses[-1] > min(losses) + _BETTER:
                break
        best = int(np.argmin(losses))
        return float(scales[best - 1]) if best else None


def _loss(model: Surrogate, column: int) -> float:
    """The `student_loss` of the held-out runs."""
    validation = model.validation_
    residual: Array = (validation.actual - validation.predicted)[:, column]
    spread = np.sqrt(validation.std**2 + validation.noise)[:, column] + 1e-300
    return student_loss(residual, spread)
