"""[alternatives]: what other distributions of some inputs do to the study's figures."""

from dataclasses import dataclass, replace
from typing import Any

from ....analysis.difference.difference import difference
from ....analysis.difference.result import Difference
from ....analysis.engine.statistics import Mean, Statistic
from ....core.diagnostics import Diagnostic, merged
from ....core.figure import Figure, nested
from ....core.result import Result, Summary
from ....inputs.joint import Inputs
from ..file import Study
from ..findings import shown_among, study_figure, tails
from ..fitting import StudyFit
from ..holding import held, inputs_for, with_priors

_SIDES = {"as stated": "before", "alternative": "after", "change": "change"}


@dataclass(frozen=True, eq=False, repr=False)
class Alternative(Result):
    """Each figure `asked` has a `Difference` as its estimate; `shown` are the outputs to list."""

    changes: list[Difference]
    label: str
    asked: list[Figure]
    shown: list[str]
    warnings: list[Diagnostic]

    def figures(self) -> list[Figure]:
        """Each as stated, under the alternative, and its change."""
        return [
            replace(figure, estimate=vars(figure.estimate).get(key, figure.estimate)).part(
                word, key
            )
            for figure in self.asked
            for word, key in _SIDES.items()
        ]

    def summary(self) -> Summary:
        first, shown = self.changes[0], [f for f in self.figures() if f.output in self.shown]
        notes = [f"{name}: {b} in place of {a}." for name, a, b in first.changes.itertuples()]
        return Summary.of(f"What if {self.label}: {first.change}", shown, notes[:12])

    def record(self) -> dict[str, Any]:
        """For the JSON."""
        return nested(self.figures())


def both_sides(study: Study, label: str, posterior: Inputs) -> tuple[Inputs, Inputs]:
    """The inputs of the analysis, and those of the alternative."""
    changed, at = study.alternatives[label], study.document.analysis.at
    with study.about(f"[alternatives] {label}"):
        for name in changed:
            known, given = (each.categories.get(name, ()) for each in (study.inputs, changed))
            if bool(known) != bool(given) or not set(given) <= set(known):
                kind = f"categories among {list(known)}" if known else "a distribution of numbers"
                raise ValueError(f"expected {kind} for {name!r}, got {changed[name]!r}.")
        others = {name: value for name, value in at.items() if name not in changed}
        after = held(with_priors(posterior, study.inputs, changed), others) | changed
        return inputs_for(study, posterior), after


def alternative(study: Study, label: str, fit: StudyFit, posterior: Inputs) -> Alternative:
    """The change in each output's mean, in the figures that [outputs] asks for, and in events."""
    sides, shown = both_sides(study, label, posterior), shown_among(fit.quantities)
    found: dict[Statistic, Difference] = {}
    figures, events = [], fit.quantities.events
    for name in fit.quantities.names:
        asked = [Mean(), *tails(fit.outputs[name])] if name in fit.outputs else []
        if name in shown and name in events:
            asked.append(events[name])
        for statistic in asked:
            if statistic not in found:  # one call serves all outputs, but for a probability
                names = list(fit.outputs) if statistic.output is None else [name]
                model, options = fit.giving(names), fit.options(names)
                found[statistic] = difference(model, *sides, statistic, **options)
            change = found[statistic][name] if statistic.output is None else found[statistic]
            figures.append(study_figure(name, statistic, change))
    warnings = merged(reworded(own, label) for each in found.values() for own in each.warnings)
    return Alternative([*found.values()], label, figures, shown, warnings)


def reworded(warning: Diagnostic, label: str) -> Diagnostic:
    """With the sides under the study file's names."""
    places = {("Under", "other"): ("With", label), ("Under", "inputs"): ()}
    place = places.get(warning.place, warning.place)  # type: ignore[arg-type]
    return Diagnostic(warning.kind, warning.outputs, place, **warning.figures)
