"""[alternatives]: what other laws of some inputs do to the study's figures."""

from dataclasses import dataclass, replace
from typing import Any

from ....analysis.difference.difference import difference
from ....analysis.difference.result import Difference
from ....analysis.engine.statistics import Mean, Probability
from ....core.diagnostics import Diagnostic, merged
from ....core.figure import Figure, nested
from ....core.result import Result, Summary
from ....inputs.joint import Inputs
from ..file import Study
from ..findings import study_figure, tails
from ..fitting import Fit
from ..holding import held, needs_laws, released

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
        laws = [f"{name}: {b} in place of {a}." for name, a, b in first.changes.itertuples()]
        return Summary.of(f"What if {self.label}: {first.change}", shown, laws[:12])

    def record(self) -> dict[str, Any]:
        """For the JSON."""
        return nested(self.figures())


def both_sides(study: Study, label: str, posterior: Inputs) -> tuple[Inputs, Inputs]:
    """The inputs of the analysis, and those of the alternative."""
    laws, at = study.alternatives[label], study.document.analysis.at
    inputs = held(posterior, at)
    with study.about(f"[alternatives] {label}"):
        if inputs.epistemic:
            raise ValueError(needs_laws(inputs.epistemic))
        for name in laws:
            known, given = (each.categories.get(name, ()) for each in (study.inputs, laws))
            if bool(known) != bool(given) or not set(given) <= set(known):
                kind = f"categories among {list(known)}" if known else "a law of numbers"
                raise ValueError(f"expected {kind} for {name!r}, got {laws[name]!r}.")
        others = {name: value for name, value in at.items() if name not in laws}
        return inputs, held(released(posterior, study.inputs, laws), others) | laws


def alternative(
    study: Study, label: str, fit: Fit, posterior: Inputs, shown: list[str]
) -> Alternative:
    """The change in each output's mean, and in the figures that [outputs] asks for."""
    sides, found, figures = both_sides(study, label, posterior), {}, []
    options = study.document.analysis.stated("support")
    options["random_state"] = study.seed
    for name, output in fit.outputs.items():
        asked = [Mean(), *tails(output)]
        if output.threshold and name in shown:
            asked.append(Probability(above=output.above, below=output.below))
        for statistic in asked:
            own = name if isinstance(statistic, Probability) else None  # else, all in one call
            if (key := (statistic, own)) not in found:
                found[key] = difference(fit.model, *sides, statistic, output=own, **options)
            figures.append(study_figure(name, statistic, found[key][name]))
    warnings = merged(reworded(own, label) for each in found.values() for own in each.warnings)
    return Alternative([*found.values()], label, figures, shown, warnings)


def reworded(warning: Diagnostic, label: str) -> Diagnostic:
    """With the sides under the study file's names."""
    places = {("Under", "other"): ("With", label), ("Under", "inputs"): ()}
    place = places.get(warning.place, warning.place)  # type: ignore[arg-type]
    return Diagnostic(warning.kind, warning.outputs, place, **warning.figures)
