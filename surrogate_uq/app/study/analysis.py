"""The analyses that a study file calls for."""

import math
import warnings
from dataclasses import dataclass, field
from typing import Any

from ...analysis.engine.statistics import Probability
from ...analysis.pbox.bounds import Bounds
from ...analysis.pbox.box import probability_box
from ...analysis.pbox.result import ProbabilityBox
from ...analysis.propagation.propagate import propagate
from ...analysis.propagation.push_forward import PushForward
from ...analysis.reliability.failure import failure_probability
from ...analysis.sensitivity.shapley import shapley_effects
from ...analysis.sensitivity.sobol import sobol_indices
from ...core.alarms import TrustWarning
from ...core.estimate import Z95, Estimate
from ...surrogates.reduction import SEPARATE_OUTPUTS
from .file import Study
from .findings import Figure, Findings
from .fitting import Fit, fit_study
from .schema import Output

LEVELS = (0.05, 0.5, 0.95)
_FEWEST_HITS = 400  # samples past a threshold; with fewer, counting them is off by over 10%


def analyze(study: Study, accept_changed: bool = False) -> Findings:
    """Fit the study's runs, and give the figures that it asks for."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TrustWarning)  # each is in its result's `.warnings`
        fit = fit_study(study, accept_changed)
        work = _Analysis(study, fit)
        main = work.box() if study.inputs.epistemic else work.distribution()
        work.sensitivity()
    results = (main, *work.further.values())
    alarms = dict.fromkeys([*study.assumed, *(text for r in results for text in r.warnings)])
    notes = [*work.notes, *main.summary().notes, *fit.runs.notes]
    return Findings(study, fit, main, work.figures, work.indices, work.further, notes, list(alarms))


@dataclass
class _Analysis:
    """Gathers the figures, further results and notes as each analysis ends."""

    study: Study
    fit: Fit
    figures: list[Figure] = field(default_factory=list)
    indices: list[Figure] = field(default_factory=list)
    further: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def _call(self, analysis: Any, *keys: str, **options: Any) -> Any:
        """`keys` are those under [analysis] that it takes, beside the ones that all take."""
        stated = self.study.document.analysis.stated("outside", "support", *keys)
        model, inputs = self.fit.model, self.study.inputs
        return analysis(model, inputs, random_state=self.study.seed, **stated, **options)

    def distribution(self) -> PushForward:
        errors = self.study.model_error(self.fit.outputs)
        result: PushForward = self._call(
            propagate, "n_samples", "method", "include_noise", model_error=errors
        )
        # What all outputs share is found together, which matters for a field.
        mean, std = result.mean(), result.std()
        usual = {level: result.quantile(level) for level in LEVELS}
        for j, (name, output) in enumerate(self.fit.outputs.items()):
            self.figures.append(Figure(name, "mean", ("mean",), mean[j]))
            self.figures.append(Figure(name, "std", ("std",), std[j]))
            for level in sorted({*LEVELS, *output.quantiles}):
                found = usual[level][j] if level in usual else result[j].quantile(level)
                self.figures.append(Figure(name, *_quantile_names(level), found))
            if output.threshold:
                self._probability(name, output, result[j])
        return result

    def box(self) -> ProbabilityBox:
        settings = self.study.document.analysis
        if settings.include_noise or self.study.model_error(self.fit.outputs):
            raise ValueError(
                f"{self.study.path}: include_noise and model_error need a law for every input, but "
                f"{self.study.inputs.epistemic} are intervals."
            )
        box: ProbabilityBox = self._call(
            probability_box, "n_epistemic", n_aleatory=settings.n_samples
        )
        mean, usual = box.mean(), {level: box.quantile(level) for level in LEVELS}
        for j, (name, output) in enumerate(self.fit.outputs.items()):
            found: list[tuple[str, tuple[str, ...], Bounds]] = [("mean", ("mean",), mean[j])]
            for level in sorted({*LEVELS, *output.quantiles}):
                bounds = usual[level][j] if level in usual else box[j].quantile(level)
                found.append((*_quantile_names(level), bounds))
            if output.threshold:
                event = Probability(above=output.above, below=output.below)
                found.append((event.label, ("probability",), box[j].estimate(event)))
            self.figures += [
                Figure(name, f"{label}, {side}", (*key, side), end)
                for label, key, bounds in found
                for side, end in zip(("lower", "upper"), bounds)
            ]
        return box

    def _probability(self, name: str, output: Output, result: PushForward) -> None:
        counted = result.probability(above=output.above, below=output.below)
        label = Probability(above=output.above, below=output.below).label
        chance: Estimate = counted
        method = "sampling"
        if self._needs_more_than_counting(counted, result.n_samples):
            if output.model_error or self.study.document.analysis.include_noise:
                self.notes.append(
                    f"{label} of {name} is rare, but the rare-event method cannot add noise or "
                    "model_error. It was counted in the samples; a larger n_samples sharpens it."
                )
            elif self._few_thresholds:  # not along a whole field
                rare = self._call(failure_probability, output=name, **output.threshold)
                chance, method = rare, rare.method
                self.further[f"Rare event: {label} of {name}"] = rare
                self.notes.append(f"{label} of {name} is rare. {rare.summary().title}.")
        if self._few_thresholds:
            self.notes.append(
                f"{label} of {name}: {counted.runs_passed} of the {counted.runs} runs themselves "
                "passed."
            )
        facts = {**output.threshold, "method": method, "runs_passed": counted.runs_passed}
        self.figures.append(Figure(name, label, ("probability",), chance, facts))

    def _needs_more_than_counting(self, counted: Estimate, n_samples: int) -> bool:
        """Whether too few samples passed, or their scatter takes up much of the tolerance."""
        refine = self.study.document.refine
        tolerance = max(refine.atol or 0, (refine.rtol or 0) * counted.value) or math.inf
        few = counted.value * n_samples < _FEWEST_HITS
        return bool(few or Z95 * counted.sampling_error > tolerance / 2)

    @property
    def _few_thresholds(self) -> bool:
        return sum(bool(o.threshold) for o in self.fit.outputs.values()) <= SEPARATE_OUTPUTS

    def sensitivity(self) -> None:
        inputs, settings = self.study.inputs, self.study.document.analysis
        if not settings.sensitivity or len(self.study.document.inputs) < 2:
            return
        if inputs.epistemic:
            self.notes.append("Sensitivity: not found, since intervals have no variance to share.")
            return
        if settings.outside == "redraw":
            self.notes.append('Sensitivity: not found, since "redraw" ties the inputs together.')
            return
        groups = {name: field.names for name, field in self.study.fields.items()}
        method = sobol_indices if inputs.independent else shapley_effects
        try:
            result = self._call(method, groups=groups or None)
        except ValueError as error:  # such as a correlated count; the statistics still stand
            self.notes.append(f"Sensitivity: not found. {error}")
            return
        self.further["Sensitivity"] = result
        kinds = (
            {"first": "first", "total": "total"} if inputs.independent else {"shapley": "effects"}
        )
        found = {kind: getattr(result, attribute) for kind, attribute in kinds.items()}
        self.indices += [
            Figure(output, kind, ("sensitivity", kind, name), shares[j, k])
            for j, output in enumerate(self.fit.outputs)
            for kind, shares in found.items()
            for k, name in enumerate(result.names)
        ]


def _quantile_names(level: float) -> tuple[str, tuple[str, ...]]:
    """A quantile's label, and its place in the JSON."""
    if level == 0.5:
        return "median", ("median",)
    return f"{100 * level:.10g}% quantile", ("quantiles", f"{level}")
