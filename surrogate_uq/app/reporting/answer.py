"""The lines that open a report: what was asked, the figure, and its interval."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import Any

import numpy as np

from ...analysis.calibration.result import Calibration
from ...analysis.difference.parameters import ParameterEffects
from ...analysis.difference.result import Difference
from ...analysis.engine.statistics import Mean, Std
from ...analysis.optimization.result import OptimalDesign
from ...analysis.pbox.result import ProbabilityBox
from ...analysis.propagation.push_forward import PushForward
from ...analysis.reliability.causes import Causes
from ...analysis.reliability.failure import FailureProbability
from ...analysis.sensitivity.main_effects import MainEffect
from ...analysis.sensitivity.result import Sensitivity
from ...analysis.sweep.result import Sweep
from ...core.diagnostics import Diagnostic
from ...core.estimate import Estimate, ProbabilityEstimate, rounded
from ...core.figure import Figure
from ...core.glossary import Glossary
from ...core.names import whole_name
from ...core.result import Result
from ...studies.refinement.result import Refinement
from ..study.findings import Findings, json_key, shown_outputs, tails
from ..study.questions.alternatives import Alternative, reworded
from ..study.questions.sweeps import Sizing
from .blocks import Cell, TextTable

MOST_LINES = 6  # of a result with many figures of equal rank
_MOST_READ = 4  # rows of a table without intervals
_MOST_TIES = 2
_LEAST_PERCENT = 1e-3  # a smaller probability is written as a number
_BEYOND = 0.1  # so far past the runs' outputs, as a share of their range, is worth a remark


@dataclass(frozen=True)
class Answer:
    """`figure` is the value above its interval. `warnings` are those that concern this line."""

    question: Cell
    figure: Cell
    warnings: Sequence[Diagnostic]
    remarks: Sequence[str] = ()

    @staticmethod
    def of(figure: Figure, glossary: Glossary, *remarks: str) -> "Answer":
        estimate, text = figure.estimate, figure.question(glossary)
        if isinstance(estimate, ProbabilityEstimate) and estimate.representative:
            remarks += (f"It occurs in {estimate.runs_passed} of the {estimate.runs} runs.",)
        question = Cell(text[:1].upper() + text[1:], glossary.about(figure.output))
        percent = figure.probability and estimate.high >= _LEAST_PERCENT
        value = Cell.estimate(estimate, figure.unit(glossary), percent)
        return Answer(question, value, estimate.warnings, remarks)

    def noting(self, remark: str) -> "Answer":
        return replace(self, remarks=[*self.remarks, remark])


def of_estimate(question: str, estimate: Estimate, given: Glossary) -> Answer:
    """A figure that the user read off a result, and named. Units that are `given` come first."""
    figure = Figure("", "", estimate, "", 1, isinstance(estimate, ProbabilityEstimate))
    unit = estimate.measure.unit(given) if estimate.measure else ""
    return replace(Answer.of(figure, Glossary({"": unit})), question=Cell(question))


def shown_scalars(result: Any) -> list[str]:
    """The outputs that get a line and a picture: none that lies on a declared curve or map."""
    gridded = {each.name for each in result.gridded if each.declared}
    return [name for name in shown_outputs(result.names) if whole_name(name) not in gridded]


def shown_parts(result: Sensitivity) -> list[Sensitivity]:
    """Each scalar up to a limit, and each curve or map as a whole."""
    shown = set(shown_outputs(result.outputs))
    return [part.aggregated for part in result.parts() if part.gridded or part.outputs[0] in shown]


def _brief(estimate: Estimate) -> str:
    return rounded(estimate.value, estimate.low, estimate.high)[0]


@singledispatch
def answers(result: Result, glossary: Glossary) -> list[Answer]:
    """Of any result: its first figures, or else the first rows of its table in words."""
    summary = result.summary()
    if result.figures() and (figures := summary.figures):
        *lines, last = (Answer.of(figure, glossary) for figure in figures[:MOST_LINES])
        more = len(figures) - MOST_LINES
        return [*lines, last.noting(f"Its section has {more} more rows.") if more > 0 else last]
    grid = TextTable.of(summary.table, "", glossary)
    rows = [
        f"{', '.join(name.text for name in row[: grid.labels] if name.text)}: "
        + ", ".join(f"{a.text} {b.text}" for a, b in [*zip(grid.head, row)][grid.labels :][:2])
        for row in grid.rows
    ]
    remarks = [*summary.notes[:1], *rows * (len(rows) <= _MOST_READ)]
    return [Answer(Cell(summary.title), Cell(""), result.warnings, remarks)]


@answers.register
def _distribution(result: PushForward, glossary: Glossary) -> list[Answer]:
    lines = [_mean(result[name], glossary) for name in shown_scalars(result)]
    for whole in (result[each.name] for each in result.gridded if each.declared):
        mean, spread = (int(np.nanargmax(own.value)) for own in whole._compute([Mean(), Std()]))
        places = {mean: "mean is", spread: "spread is" if spread != mean else "mean and spread are"}
        for k, what in places.items():
            lines.append(
                _mean(whole._only(k), glossary).noting(f"The point where its {what} greatest.")
            )
    return lines if result.causes is None else [*_causes(result.causes, glossary), *lines]


@answers.register
def _causes(result: Causes, glossary: Glossary) -> list[Answer]:
    return [Answer.of(figure, glossary, result.describe()) for figure in result.figures()]


def _mean(one: PushForward, glossary: Glossary) -> Answer:
    low, high = (one.quantile(level) for level in (0.05, 0.95))
    bulk = f"9 {'such ' * bool(one.causes)}cases in 10 lie between {_brief(low)} and {_brief(high)}"
    if (surrogate := one.response.surrogate) is not None:
        if np.atleast_1d(surrogate.noise_std_)[one.columns[0]]:
            bulk += " with the noise" if one.response.include_noise else " without the noise"
        seen = surrogate.validation_.actual[:, one.columns[0]]
        seen = seen[~np.isnan(seen)]
        if max(seen.min() - low.value, high.value - seen.max()) > _BEYOND * np.ptp(seen) > 0:
            bulk += f", but all runs lie between {seen.min():.4g} and {seen.max():.4g}"
    (mean,) = one.figures([Mean()])
    return Answer.of(replace(mean, words=mean.words + one.condition), glossary, f"{bulk}.")


@answers.register
def _box(result: ProbabilityBox, glossary: Glossary) -> list[Answer]:
    shown = shown_outputs(result.names)
    return [Answer.of(f, glossary) for name in shown for f in result[name].figures([Mean()])]


@answers.register
def _sensitivity(result: Sensitivity, glossary: Glossary) -> list[Answer]:
    """Each output's leading input; of many outputs, the inputs that lead most often."""
    parts = shown_parts(result)
    if len(parts) <= MOST_LINES:
        return [_driver(part, glossary) for part in parts]
    led: dict[str, list[Figure]] = {}
    for first in (part.ranked()[0] for part in parts if not part.undefined):
        led.setdefault(first.label, []).append(first)
    lines = []
    for leader in sorted(led, key=lambda name: -len(led[name]))[:MOST_LINES]:
        most = max(led[leader], key=lambda figure: figure.estimate.value)
        question = f"{leader} matters most for {len(led[leader])} of {len(parts)} outputs"
        lines.append(
            Answer(
                Cell(question, glossary.about(leader)),
                Cell.share(most.estimate),
                [warning for figure in led[leader] for warning in figure.estimate.warnings],
                [f"The figure is its largest share of the variance, for {most.output}."],
            )
        )
    return lines


def _driver(part: Sensitivity, glossary: Glossary) -> Answer:
    first = (ranked := part.ranked())[0]
    if np.isnan(first.estimate.value):
        return Answer(Cell(f"What drives {first.output}"), Cell("undefined"), part.warnings)
    subject = first.output if part.probability is None else f"Whether {first.output}"
    subject = "The outputs' variance" if part.column == -1 else subject
    about = glossary.about(first.label)
    question = Cell(f"{subject} depends most on {first.label}", about and f"{first.label}: {about}")
    remarks = [f"The figure is its share of the variance{_ties(ranked)}."]
    if (chance := part.probability) is not None:
        cell = Cell.estimate(chance, percent=chance.high >= _LEAST_PERCENT)
        remarks.append(f"The event's probability is {cell.text} ({cell.aside}).")
    return Answer(question, Cell.share(first.estimate), first.estimate.warnings, remarks)


def _ties(ranked: list[Figure]) -> str:
    """A clause on the inputs that the intervals cannot tell from the leading one."""
    tied = [each.label for each in ranked[1:] if each.estimate.high >= ranked[0].estimate.low]
    more = f" and {len(tied) - _MOST_TIES} more" * (len(tied) > _MOST_TIES)
    return f"; {', '.join(tied[:_MOST_TIES])}{more} may matter as much" if tied else ""


@answers.register
def _failure(result: FailureProbability, glossary: Glossary) -> list[Answer]:
    index = f"Reliability index {_brief(result.reliability_index)}."
    return [Answer.of(result.figures()[0], glossary, *[index] * bool(result.value))]


@answers.register
def _curves(result: Sweep | MainEffect, glossary: Glossary) -> list[Answer]:
    """Each curve at its two ends, and at a peak or trough between them."""
    curves: dict[str, list[Figure]] = {}
    for figure in result.figures():
        curves.setdefault(figure.output, []).append(figure)
    lines = []
    for curve in (curves[name] for name in shown_outputs(list(curves))):
        values = np.array([point.estimate.value for point in curve])
        places = {0, len(curve) - 1, int(values.argmin()), int(values.argmax())}
        lines += [Answer.of(curve[k], glossary) for k in sorted(places)]
    return lines


@answers.register
def _solution(result: Sizing, glossary: Glossary) -> list[Answer]:
    if result.level is None:
        return answers(result.curve, glossary)
    over = result.curve.over
    question = Cell(result.question, glossary.about(over))
    if result.solution is None:
        return [Answer(question, Cell("not found"), result.warnings)]
    found = Cell.estimate(result.solution, glossary.unit(over))
    return [Answer(question, found, result.at_solution)]


@answers.register
def _optimum(result: OptimalDesign, glossary: Glossary) -> list[Answer]:
    objective, *figures = result.figures()
    lines = [Answer.of(objective, glossary, f"{result.summary().title}.")]
    for figure, each in zip(figures, result.requirements):
        state = "not met" if not each.met else "met, and binding" if each.binding else "met"
        lines.append(Answer.of(figure, glossary, f"At that design, {each.label} is {state}."))
    return lines


@answers.register
def _refinement(result: Refinement, glossary: Glossary) -> list[Answer]:
    """Those of its target's own result, if that has one."""
    for own in result.answers.values():
        return [replace(line, warnings=result.warnings) for line in answers(own, glossary)]
    return answers.dispatch(Result)(result, glossary)


@answers.register
def _parameter_effects(result: ParameterEffects, glossary: Glossary) -> list[Answer]:
    """The spread and the mean that matter most."""
    return [Answer.of(figure, glossary) for figure in result.figures()[:: len(result.std)]]


@answers.register
def _difference(result: Difference, glossary: Glossary) -> list[Answer]:
    return [_change(result[name], glossary) for name in shown_outputs(result.names)]


def _change(one: Difference, glossary: Glossary) -> Answer:
    figure = one.figures()[-1]
    percent = figure.probability and min(one.before.high, one.after.high) >= _LEAST_PERCENT
    before, after, change = (
        Cell.estimate(each, figure.unit(glossary), percent) for each in (one.before, one.after, one)
    )
    question = Cell(f"Change in the {figure.question(glossary)}", one.change)
    remarks = [f"From {before.text} to {after.text}.", one.verdict]
    return Answer(question, change, one.warnings, remarks)


def leading_changes(result: Alternative) -> list[Any]:
    """The first few of its `Difference`s: those that were asked for, and then the means."""
    shown = (figure for figure in result.asked if figure.output in result.shown)
    return [f.estimate for f in sorted(shown, key=lambda f: f.key == ("mean",))[:MOST_LINES]]


@answers.register
def _alternative(result: Alternative, glossary: Glossary) -> list[Answer]:
    return [
        replace(_change(one, glossary), warnings=[reworded(w, result.label) for w in one.warnings])
        for one in leading_changes(result)
    ]


@answers.register
def _calibration(result: Calibration, glossary: Glossary) -> list[Answer]:
    """The inputs that the observations narrowed most, and the simulator's own error."""
    figures = {figure.output: figure for figure in result.figures()}
    ratios = result.narrowing().filter(result.informed).nsmallest(MOST_LINES)
    remark = "A credible interval. Its spread is {:.2g} times the prior's."
    lines = [Answer.of(figures[k], glossary, remark.format(ratio)) for k, ratio in ratios.items()]
    if not lines:
        return [Answer(Cell(result.summary().title), Cell(""), result.warnings, result.notes())]
    notes = result.discrepancy_notes()
    own = Answer(Cell("The simulator's own error"), Cell(""), result.warnings, notes)
    return lines + [own] * bool(notes)


@answers.register
def _study(findings: Findings, glossary: Glossary) -> list[Answer]:
    """The chances and tails that the study asks for, then each output's size and leading input."""
    shown, lines = findings.shown, []
    stated = findings.fit.outputs | findings.fit.quantities.fields
    asked = {name: [*map(json_key, tails(output))] for name, output in stated.items()}
    for figure in findings.summary().figures:
        keys = asked.get(figure.output, ())
        if figure.probability or any(figure.key[: len(key)] == key for key in keys):
            lines.append(Answer.of(figure, glossary))
    shares = findings.further.get("Sensitivity")
    for name in shown:
        lines += answers(one := findings.main[name], glossary)
        if not (shares and (ranked := findings.drivers(part := shares[name]))):
            continue
        if len(shown) > 1 and set(part.warnings) <= set(one.warnings):  # one line will do
            leader = f"{ranked[0].label} ({Cell.share(ranked[0].estimate).text})"
            lines[-1] = lines[-1].noting(f"Depends most on {leader}{_ties(ranked)}.")
        else:
            lines.append(_driver(part, glossary))
    return lines + [line for one in findings.gridded.values() for line in answers(one, glossary)]
