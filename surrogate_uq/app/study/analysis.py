"""The analyses that a study file calls for."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ...analysis.engine.statistics import Mean, Probability, Quantile, Statistic, Std
from ...analysis.pbox.box import probability_box
from ...analysis.pbox.result import ProbabilityBox, bound_figure
from ...analysis.propagation.propagate import propagate
from ...analysis.propagation.push_forward import PushForward
from ...analysis.reliability.failure import failure_probability
from ...analysis.sensitivity.shapley import shapley_effects
from ...analysis.sensitivity.sobol import sobol_indices
from ...core.diagnostics import merged
from ...core.figure import Figure
from ...core.warnings import TrustWarning
from ...inputs.joint import Inputs
from ...surrogates.reduction import SEPARATE_OUTPUTS
from ..tables.notes import listing
from .file import Study
from .findings import Findings, shown_among, steady_outputs, study_figure, tails
from .fitting import Fit, fit_runs, outputs_of
from .gathering import gather
from .holding import held
from .keys.schema import Output
from .questions.alternatives import alternative, both_sides
from .questions.calibration import calibration_note, calibration_record, calibrator
from .questions.sweeps import Planned, planned_sweeps

LEVELS = (0.05, 0.5, 0.95)


def analyze(study: Study, accept_changed: bool = False) -> Findings:
    """Fit the study's runs, and give the figures that it asks for."""
    runs = gather(study, accept_changed)
    outputs, at = outputs_of(study, runs), study.document.analysis.at
    # Every mistake in the file is found before the fit, which may take minutes.
    with study.about("[analysis] at"):
        held(study.inputs, at)
    calibrated, sweeps = calibrator(study, list(outputs)), planned_sweeps(study, outputs)
    for label in study.alternatives:
        both_sides(study, label, study.inputs)
    _refuse_additions(study, outputs, sweeps)
    if study.document.analysis.failures and not any(o.threshold for o in outputs.values()):
        raise ValueError(f"{study.path}: [analysis] failures needs above or below under [outputs].")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TrustWarning)  # each is in its result's `.warnings`
        fit = fit_runs(study, runs)
        calibration, posterior = calibrated(fit.model)
        work = _Analysis(study, fit, held(posterior, at))
        if calibration is not None:
            work.add("Calibration", calibration)
            work.records["calibration"] = calibration_record(study, calibration)
            work.notes.append(calibration_note(study, calibration))
        main = work.box() if work.inputs.epistemic else work.distribution()
        work.sensitivity()
        work.failures(main)
        for plan in sweeps:
            sizing = plan.answer(fit.model, posterior)
            work.add(sizing.summary().title, sizing)
            work.records.setdefault("sweeps", []).append(sizing.record())
        for label in study.alternatives:
            other = alternative(study, label, fit, posterior, shown_among(outputs))
            work.add(f"What if: {label}", other)
            work.records.setdefault("alternatives", {})[label] = other.record()
    results = (*filter(None, [calibration]), main, *work.further.values())
    estimates = (figure.estimate for figure in work.figures)
    alarms = merged([*study.assumed, *(w for r in (*results, *estimates) for w in r.warnings)])
    notes = [*work.notes, *main.summary().notes, *fit.runs.notes]
    found = work.figures, work.indices, work.further, notes, alarms, work.printed, work.records
    return Findings(study, fit, main, *found)


def _refuse_additions(study: Study, outputs: dict[str, Output], sweeps: list[Planned]) -> None:
    """A sweep or an alternative must not quietly leave out what the main figures hold."""
    settings, calibration = study.document.analysis, study.document.calibration
    moved = [f'outside = "{settings.outside}"'] * (settings.outside != "use")
    errors = ["model_error"] * any(output.model_error for output in outputs.values())
    swept = ["model_error"] * any(outputs[plan.output].model_error for plan in sweeps)
    for place, asked, keys in (
        ("[sweep]", sweeps, moved + swept),
        (
            "[alternatives]",
            study.alternatives,
            moved + errors + ["include_noise"] * settings.include_noise,
        ),
        ("[calibration]", calibration, errors),
    ):
        if asked and keys:
            raise ValueError(
                f"{study.path}: {place} cannot take {keys[0]} into account. Remove it, or ask in a "
                "study file of its own."
            )


@dataclass
class _Analysis:
    """Gathers the figures, further results and notes as each analysis ends."""

    study: Study
    fit: Fit
    inputs: Inputs
    figures: list[Figure] = field(default_factory=list)
    indices: list[Figure] = field(default_factory=list)
    further: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    printed: list[str] = field(default_factory=list)
    records: dict[str, Any] = field(default_factory=dict)

    def add(self, heading: str, result: Any) -> None:
        """A result for the text as well as the report."""
        heading += f" ({len(self.further) + 1})" * (heading in self.further)
        self.further[heading] = result
        self.printed.append(heading)

    def _call(self, analysis: Any, *keys: str, **options: Any) -> Any:
        """`keys` are those under [analysis] that it takes, beside the ones that all take."""
        stated = self.study.document.analysis.stated("outside", "support", *keys)
        model, inputs = self.fit.model, self.inputs
        return analysis(model, inputs, random_state=self.study.seed, **stated, **options)

    def _statistics(
        self, result: Any, *moments: Statistic
    ) -> Iterator[list[tuple[Statistic, Any]]]:
        """For each output, its statistics with their estimates or bounds."""
        # What all outputs share is found together, which matters for a field.
        usual = {each: result.estimate(each) for each in (*moments, *map(Quantile, LEVELS))}
        for j, (name, output) in enumerate(self.fit.outputs.items()):
            quantiles = map(Quantile, sorted({*LEVELS, *output.quantiles}))
            yield [
                (each, usual[each][j] if each in usual else result[name].estimate(each))
                for each in dict.fromkeys([*moments, *quantiles, *tails(output)])
            ]

    def distribution(self) -> PushForward:
        errors = self.study.model_error(self.fit.outputs)
        result: PushForward = self._call(
            propagate, "n_samples", "method", "include_noise", model_error=errors
        )
        statistics = self._statistics(result, Mean(), Std())
        for (name, output), found in zip(self.fit.outputs.items(), statistics):
            self.figures += [study_figure(name, *pair) for pair in found]
            if output.threshold:
                self._probability(name, output, result[name])
        return result

    def box(self) -> ProbabilityBox:
        settings = self.study.document.analysis
        if settings.include_noise or self.study.model_error(self.fit.outputs):
            raise ValueError(
                f"{self.study.path}: include_noise and model_error need a law for every input, but "
                f"{self.inputs.epistemic} are intervals."
            )
        box: ProbabilityBox = self._call(
            probability_box, "n_epistemic", n_aleatory=settings.n_samples
        )
        for (name, output), found in zip(self.fit.outputs.items(), self._statistics(box, Mean())):
            if output.threshold:
                event = Probability(above=output.above, below=output.below)
                found.append((event, box[name].estimate(event)))
            self.figures += [
                bound_figure(study_figure(name, statistic, end), side).part(side, side)
                for statistic, bounds in found
                for side, end in zip(("lower", "upper"), bounds)
            ]
        if swept := [s.over for s in self.study.document.sweep if s.over in self.inputs.epistemic]:
            self.notes.append(
                f"These bounds span all values of {swept[0]}. For the figures at one, state "
                f"at = {{ {swept[0]} = ... }} under [analysis]."
            )
        return box

    def _probability(self, name: str, output: Output, result: PushForward) -> None:
        event = Probability(above=output.above, below=output.below)
        estimator = result.estimator
        estimator.searching = self._few_thresholds  # not along a whole field
        chance, method = result.probability(above=output.above, below=output.below), "sampling"
        estimator.searching = True
        if self._few_thresholds and estimator.is_rare(event, result._slice):
            method = "importance"
            if (
                not (output.model_error or self.study.document.analysis.include_noise)
                and chance.value < 0.5
            ):
                rare = self._call(failure_probability, "n_samples", output=name, **output.threshold)
                self.further[f"Rare event: {event.label} of {name}"] = rare
            self.notes.append(f"{event.label} of {name} is rare, and got importance sampling.")
        if self._few_thresholds and chance.representative:
            self.notes.append(
                f"{event.label} of {name}: it occurs in {chance.runs_passed} of {chance.runs} runs."
            )
        facts = {**output.threshold, "method": method, "runs_passed": chance.runs_passed}
        self.figures.append(study_figure(name, event, chance, **facts))

    @property
    def _few_thresholds(self) -> bool:
        return sum(bool(o.threshold) for o in self.fit.outputs.values()) <= SEPARATE_OUTPUTS

    def sensitivity(self) -> None:
        if not self.study.document.analysis.sensitivity:
            return
        if result := self._shares("Sensitivity", ("sensitivity",)):
            self.further["Sensitivity"] = result
            if self.study.document.analysis.at and (steady := steady_outputs(self.figures)):
                self.notes.append(
                    f"Sensitivity: the spread of {listing(steady)} is less than the surrogate's "
                    "error, so its shares mean nothing."
                )

    def failures(self, main: Any) -> None:
        """For each threshold: what drives the event, and what inputs and outputs are like in it."""
        settings = self.study.document.analysis
        for name in shown_among(self.fit.outputs) if settings.failures else ():
            output = self.fit.outputs[name]
            if not output.threshold:
                continue
            event = f"{Probability(above=output.above, below=output.below).label} of {name}"
            heading, key = f"What drives {event}", ("failures", "sensitivity")
            if output.model_error or settings.include_noise:
                self.notes.append(f"{heading}: not found, since it holds noise or model_error.")
            elif result := self._shares(heading, key, output=name, **output.threshold):
                self.add(heading, result)
            if isinstance(main, PushForward):
                self._given(main, name, f"The cases behind {event}")

    def _given(self, main: PushForward, name: str, heading: str) -> None:
        limits: dict[str, Any] = self.fit.outputs[name].threshold
        try:
            found = main.given(output=name, **limits)
        except ValueError as error:  # too few samples reach it; its probability still stands
            reason = str(error).partition(" Give a larger")[0]
            self.notes.append(f"{heading}: not found. {reason}")
            return
        assert found.causes is not None
        self.add(heading, found)
        table = found.causes.to_frame().set_axis(["usual", "given", "distance"], axis=1)
        facts, means = {"inputs": table.to_dict("index")}, found.mean()
        (chance,) = found.causes.figures()
        self.indices.append(replace(chance, output=name, key=("failures",), facts=facts))
        self.indices += [
            replace(Mean().figure(name, means[j]), key=("failures", "means", other))
            for j, other in enumerate(self.fit.outputs)
        ]

    def _shares(self, what: str, key: tuple[str, ...], **event: Any) -> Any:
        """Sobol indices or Shapley effects; or else None, and a note of the reason."""
        inputs = self.inputs
        if len(self.study.document.inputs) < 2:
            return None
        groups = {name: field.names for name, field in self.study.fields.items()}
        if inputs.epistemic:
            self.notes.append(f"{what}: not found, since intervals have no variance to share.")
            return None
        if self.study.document.analysis.outside == "redraw":
            self.notes.append(f'{what}: not found, since "redraw" ties the inputs together.')
            return None
        method = sobol_indices if inputs.independent else shapley_effects
        try:
            result = self._call(method, groups=groups or None, **event)
        except ValueError as error:  # such as a correlated count; the statistics still stand
            self.notes.append(f"{what}: not found. {error}")
            return None
        self.indices += [
            replace(
                figure,
                output=event.get("output", figure.output),
                key=(*key, figure.row["index"].lower(), figure.label),
            )
            for figure in result.figures()
        ]
        return result
