"""The analyses that a study file calls for."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...analysis.difference.parameters import parameter_effects
from ...analysis.engine.outputs import selected
from ...analysis.engine.statistics import Mean, Probability, Quantile, Statistic, Std
from ...analysis.engine.variables import variable
from ...analysis.pbox.box import probability_box
from ...analysis.pbox.result import bound_figure
from ...analysis.propagation.propagate import propagate
from ...analysis.reliability.failure import failure_probability
from ...analysis.sensitivity.shapley import shapley_effects
from ...analysis.sensitivity.sobol import sobol_indices
from ...core.diagnostics import concerning, merged
from ...core.estimate import Estimate
from ...core.figure import Figure, record
from ...core.outputs.numbered import FEW_OUTPUTS
from ...core.warnings import TrustWarning
from ...inputs.joint import Inputs
from ...tables.notes import listing
from .file import Study
from .findings import (
    LEVELS,
    Findings,
    curve_estimates,
    curve_extremes,
    curve_record,
    nearly_constant,
    shown_among,
    study_figure,
    tails,
)
from .fitting import StudyFit, fit_runs, quantities_of
from .gathering import gather
from .holding import held
from .quantities import Quantities
from .questions.alternatives import alternative, both_sides
from .questions.calibration import (
    calibration_note,
    calibration_record,
    calibrator,
    forecast,
    forecast_record,
)
from .questions.optimization import at_design, optimum_record, planned_optimum
from .questions.sweeps import planned_sweeps


def analyze(study: Study, accept_changed: bool = False) -> Findings:
    """Fit the study's runs, and give the figures that it asks for."""
    runs = gather(study, accept_changed)
    # Every mistake in the file is found before the fit, which may take minutes.
    stated, optimum = study, planned_optimum(quantities_of(study, runs))
    quantities = quantities_of(study := at_design(study), runs)
    _check_settings(study, quantities)
    calibrated, sweeps = calibrator(quantities), planned_sweeps(quantities)
    for label in study.alternatives:
        both_sides(study, label, study.inputs)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TrustWarning)  # each is in its result's `.warnings`
        fit = fit_runs(quantities, runs)
        calibration, posterior = calibrated(fit.model)
        if best := optimum and optimum.answer(fit, posterior):
            study = at_design(stated, best.design)
        work = _Analysis(study, fit, held(posterior, study.document.analysis.at))
        if best:
            work.add("Best design", best)
            work.records["optimum"] = optimum_record(best)
        if calibration is not None:
            work.add("Calibration", calibration)
            work.records["calibration"] = calibration_record(study, calibration)
            work.notes.append(calibration_note(study, calibration))
            if (real := forecast(study, calibration)) is not None:
                work.add("Forecast", real)
                work.records["calibration"]["forecast"] = forecast_record(real)
        main: Any = work.main() if quantities.names else None
        whole = work.curves()
        main = main if quantities.outputs else whole
        for plan in sweeps:
            sizing = plan.answer(study, fit, posterior)
            work.add(sizing.summary().title, sizing)
            work.records.setdefault("sweeps", []).append(sizing.record())
        for label in study.alternatives:
            other = alternative(study, label, fit, posterior)
            work.add(f"What if: {label}", other)
            work.records.setdefault("alternatives", {})[label] = other.record()
        notes = [*work.notes, *main.summary().notes, *fit.runs.notes]
    results = (*filter(None, [calibration]), main, *work.gridded.values(), *work.further.values())
    estimates = [figure.estimate for figure in (*work.figures, *work.indices)] + work.along_curves
    raised = merged([*study.assumed, *(w for r in (*results, *estimates) for w in r.warnings)])
    found = work.figures, work.indices, work.further, notes, raised, work.printed, work.records
    return Findings(study, fit, main, *found, work.gridded, work.extremes)


def _check_settings(study: Study, quantities: Quantities) -> None:
    settings = study.document.analysis
    with study.about("[analysis] at"):
        intervals = held(study.inputs, settings.at).epistemic
    with study.about("[analysis]"):
        if settings.failures and not quantities.events:
            raise ValueError("failures needs above or below under [outputs], or [events].")
        varied = study.document.sweep or study.alternatives or study.document.optimize
        if settings.outside != "use" and (varied or settings.parameter_effects):
            raise ValueError(
                "[optimize], parameter_effects, sweeps and alternatives cannot take outside = "
                f'"{settings.outside}" into account. Remove it, or ask for them in a study file of '
                "their own."
            )
        if intervals and settings.parameter_effects:
            raise ValueError(f"parameter_effects needs a value under at for each of {intervals}.")
        if intervals and not quantities.outputs:
            raise ValueError(
                f"{intervals} are intervals, so a curve or a map has no one distribution. Ask for "
                "numbers of it under [derived]."
            )
        errors = any(output.model_error for output in quantities.outputs.values())
        if intervals and (settings.include_noise or errors):
            raise ValueError(
                "include_noise and model_error need a distribution for every input, but "
                f"{intervals} are intervals."
            )


@dataclass
class _Analysis:
    """Gathers the figures, further results and notes as each analysis ends."""

    study: Study
    fit: StudyFit
    inputs: Inputs
    figures: list[Figure] = field(default_factory=list)
    indices: list[Figure] = field(default_factory=list)
    along_curves: list[Estimate] = field(default_factory=list)
    extremes: list[Figure] = field(default_factory=list)
    further: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    printed: list[str] = field(default_factory=list)
    records: dict[str, Any] = field(default_factory=dict)
    gridded: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.settings, self.events = self.study.document.analysis, self.fit.quantities.events

    def add(self, heading: str, result: Any) -> None:
        """A result for the text as well as the report."""
        heading += f" ({len(self.further) + 1})" * (heading in self.further)
        self.further[heading] = result
        self.printed.append(heading)

    def _call(self, analysis: Any, names: Any, *keys: str, **options: Any) -> Any:
        """For the outputs `names`. It gets these `keys` of [analysis], and those that all take."""
        options |= self.settings.stated("outside", "support", *keys)
        return analysis(
            self.fit.giving(names), self.inputs, random_state=self.study.seed, **options
        )

    def _propagate(self, names: Any) -> Any:
        keys = "n_samples", "method", "include_noise"
        return self._call(propagate, names, *keys, model_error=self.fit.model_error(names))

    def _of_outputs(self, result: Any) -> Any:
        """Without the events' margins, which follow the outputs."""
        names = list(self.fit.outputs)
        own = concerning(result.warnings, names)
        return replace(result, columns=range(len(names)), warnings=own)

    def main(self) -> Any:
        """The outputs' distribution or probability box, and all that is read from it."""
        outputs, moments = self.fit.outputs, [Mean(), Std()]
        if self.inputs.epistemic:
            size, moments = {"n_aleatory": self.settings.n_samples}, [Mean()]
            whole = self._call(probability_box, outputs | self.events, "n_epistemic", **size)
            self._note_swept_intervals()
        else:
            whole = self._propagate(outputs | self.events)
        for name, expression in self.study.document.events.items():
            self.notes.append(f"{name} is the event {expression.text}.")
            self._probability(whole, name, {"expression": expression.text})
        main = self._of_outputs(whole)
        # What all outputs share is found in one call, which matters for a field.
        usual = {
            each: main.estimate(each) for each in (*moments, *map(Quantile, LEVELS)) if outputs
        }
        for j, (name, output) in enumerate(outputs.items()):
            quantiles = map(Quantile, sorted({*LEVELS, *output.quantiles}))
            for each in dict.fromkeys([*moments, *quantiles, *tails(output)]):
                found = usual[each][j] if each in usual else main[name].estimate(each)
                self._record(name, each, found)
            if name in self.events:
                self._probability(whole, name, output.threshold)
        self._sensitivity()
        for name in shown_among(self.fit.quantities) if self.settings.failures else ():
            if name in self.events:
                self._failures(whole, name, self.events[name])
        if self.settings.parameter_effects:
            self._parameter_effects()
        return main

    def _parameter_effects(self) -> None:
        """On each event's probability; without events, on each output's standard deviation."""
        shown = shown_among(self.fit.quantities)
        for name in [name for name in shown if name in self.events] or shown:
            statistic = self.events.get(name, Std(output=name))
            model, options = self.fit.giving([name]), self.fit.options([name])
            found = parameter_effects(model, self.inputs, statistic, **options)
            self.add(found.summary().title, found)
            self.records.setdefault("parameter_effects", {})[name] = {
                kind: {each: record(effect) for each, effect in effects.items()}
                for kind, effects in (("std", found.std), ("mean", found.mean))
            }

    def curves(self) -> Any:
        """The distribution of the curves and maps, and the shares of their variance."""
        if not (stated := self.fit.quantities.fields):
            return None
        if self.inputs.epistemic:
            self.notes.append(
                f"{listing(list(stated))}: not computed, since an input is an interval. Ask for "
                "numbers of a curve or a map under [derived]."
            )
            return None
        whole = self._propagate(stated)
        heading = f"Sensitivity of {', '.join(stated)}"
        shares = self._shares(heading, list(stated), ()) if self.settings.sensitivity else None
        for name, output in stated.items():
            self.gridded[name] = whole[name]
            found = curve_estimates(whole[name], output)
            self.records.setdefault("curves", {})[name] = curve_record(whole[name]._field, found)
            self.along_curves += found.values()
            self.extremes += curve_extremes(name, whole[name], output)
            if shares:
                self.add(f"Sensitivity of {name}", shares[name])
                self._index(shares[name].aggregated, ("sensitivity",), name)
        return whole

    def _note_swept_intervals(self) -> None:
        swept = [variable(self.study.inputs, each.over) for each in self.study.document.sweep]
        for name in [x.name for x in swept if self.inputs.laws[x.column].epistemic][:1]:
            self.notes.append(
                f"These bounds span all values of {name}. For the figures at one, state "
                f"at = {{ {name} = ... }} under [analysis]."
            )

    def _record(self, name: str, statistic: Statistic, found: Any, **facts: Any) -> None:
        """An estimate is one figure, and the bounds of a probability box are two."""
        if not self.inputs.epistemic:
            self.figures.append(study_figure(name, statistic, found, **facts))
            return
        for side, end in zip(("lower", "upper"), found):
            figure = bound_figure(study_figure(name, statistic, end), side)
            self.figures.append(figure.part(side, side))

    def _probability(self, whole: Any, name: str, facts: dict[str, Any]) -> None:
        event = self.events[name]
        if self.inputs.epistemic:
            return self._record(name, event, whole.estimate(event))
        # Thresholds all along a field would each cost a search for their rare events.
        few = len(self.events) - len(self.study.document.events) <= FEW_OUTPUTS or event.joint
        if not few:
            whole = replace(whole, estimator=replace(whole.estimator, searching=False))
        chance = whole.estimate(event)
        if chance.runs is None and not np.isnan(marks := event.marks(self.fit.seen(name))).any():
            seen = {"runs_passed": int(marks.sum()), "runs": len(marks)}
            chance = replace(chance, **seen, representative=whole.estimator.support.representative)
        subject = name if event.joint else f"{event.label} of {name}"
        if rare := few and _is_rare(whole, event):
            self.notes.append(f"{subject} is rare, and got importance sampling.")
        if few and chance.representative:
            self.notes.append(
                f"{subject}: it occurs in {chance.runs_passed} of {chance.runs} runs."
            )
        how = {"method": "importance" if rare else "sampling", "runs_passed": chance.runs_passed}
        self._record(name, event, chance, **facts, **how)

    def _sensitivity(self) -> None:
        if not (self.settings.sensitivity and self.fit.outputs):
            return
        if result := self._shares("Sensitivity", list(self.fit.outputs), ("sensitivity",)):
            self.further["Sensitivity"] = result
            if self.settings.at and (constant := nearly_constant(self.figures)):
                self.notes.append(
                    f"Sensitivity: the spread of {listing(constant)} is less than the surrogate's "
                    "error, so its indices are not meaningful."
                )

    def _failures(self, whole: Any, name: str, event: Probability) -> None:
        """What drives an event, its design points if it is rare, and the cases that lie in it."""
        asked = {key: getattr(event, key) for key in ("above", "below", "where", "output")}
        subject, key = event.label + f" of {name}" * (not event.joint), ("failures", "sensitivity")
        drivers, cases = f"What drives {subject}", f"The cases behind {subject}"
        if added := self.settings.include_noise or self.fit.model_error([name]):
            self.notes.append(
                f"{drivers}: not computed, since the output includes noise or model_error."
            )
        elif result := self._shares(drivers, [name], key, **asked):
            self.add(drivers, result)
        if self.inputs.epistemic:
            return
        if not added and _is_rare(whole, event) and whole.estimate(event).value < 0.5:
            rare = self._call(failure_probability, [name], "n_samples", **asked)
            self.further[f"Rare event: {subject}"] = rare
        try:
            found = self._of_outputs(whole.given(**asked))
        except ValueError as error:  # too few samples in the event; the other figures remain valid
            self.notes.append(f"{cases}: not computed. {str(error).partition(' Give a larger')[0]}")
            return
        self.add(cases, found)
        table = found.causes.to_frame().set_axis(["usual", "given", "distance"], axis=1)
        facts, means = {"inputs": table.to_dict("index")}, found.mean()
        (chance,) = found.causes.figures()
        self.indices.append(replace(chance, output=name, key=("failures",), facts=facts))
        self.indices += [
            replace(Mean().figure(name, means[j]), key=("failures", "means", other))
            for j, other in enumerate(self.fit.outputs)
        ]

    def _shares(self, what: str, outputs: list[str], key: tuple[str, ...], **event: Any) -> Any:
        """Sobol indices or Shapley effects; or else None, and a note of the reason."""
        if len(self.study.document.inputs) < 2:
            return None
        if self.inputs.epistemic:
            self.notes.append(
                f"{what}: not computed, since an input that is an interval has no variance."
            )
            return None
        if self.settings.outside == "redraw":
            self.notes.append(f'{what}: not computed, since "redraw" makes the inputs dependent.')
            return None
        method = sobol_indices if self.inputs.independent else shapley_effects
        groups = {name: field.names for name, field in self.study.fields.items()}
        try:
            result = self._call(method, outputs, groups=groups or None, **event)
        except ValueError as error:  # such as a correlated count; the other figures remain valid
            self.notes.append(f"{what}: not found. {error}")
            return None
        if key:
            self._index(result, key, event.get("output"))
        return result

    def _index(self, result: Any, key: tuple[str, ...], output: str | None) -> None:
        self.indices += [
            replace(
                figure,
                output=output or figure.output,
                key=(*key, figure.row["index"].lower(), figure.label),
            )
            for figure in result.figures()
        ]


def _is_rare(result: Any, event: Probability) -> bool:
    """Whether the result's estimator gives the event importance sampling."""
    return bool(result.estimator.is_rare(*selected(result.names, event)))
