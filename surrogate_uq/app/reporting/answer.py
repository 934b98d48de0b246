"""The lines that open a report: what was asked, the figure, and its interval."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import Any

import numpy as np

from ...analysis.calibration.result import Calibration
from ...analysis.difference.result import Difference
from ...analysis.engine.statistics import Probability
from ...analysis.pbox.result import ProbabilityBox
from ...analysis.propagation.push_forward import ProbabilityEstimate, PushForward
from ...analysis.reliability.causes import Causes
from ...analysis.reliability.failure import FailureProbability
from ...analysis.sensitivity.result import Sensitivity
from ...analysis.sweep.result import Sweep
from ...core.diagnostics import Diagnostic
from ...core.estimate import Estimate, rounded
from ...core.glossary import Glossary
from ...core.result import Result
from ..study.findings import Findings, is_field, shown_outputs, tail_figures
from .blocks import Cell, Grid

_MOST_LINES = 6  # of a result whose figures are known only as a table
_MOST_READ = 4  # rows of a table without intervals
_MOST_RIVALS = 2
_BEYOND = 0.1  # so far past the runs' outputs, as a share of their range, is worth a remark


@dataclass(frozen=True)
class Answer:
    """`figure` is the value above its interval. `warnings` are those that concern this line."""

    question: Cell
    figure: Cell
    warnings: Sequence[Diagnostic]
    remarks: Sequence[str] = ()


def figure(estimate: Any, unit: str = "") -> Cell:
    text, interval = Cell.estimate(estimate.value, estimate.low, estimate.high)
    return Cell(f"{text} {unit}".rstrip(), interval)


def chance(estimate: Any) -> Cell:
    return Cell.estimate(estimate.value, estimate.low, estimate.high, estimate.high >= 1e-3)


def share(estimate: Estimate) -> Cell:
    """A share of the variance, to the percent."""
    value, low, high = (100 * x for x in (estimate.value, estimate.low, estimate.high))
    return Cell(f"{value:z.0f}%", "not known" if np.isnan(low) else f"{low:z.0f} to {high:z.0f}%")


def ranked(part: Any) -> list[tuple[str, Estimate]]:
    """One output's inputs by their total index or Shapley effect, the largest first."""
    shares = part.total if hasattr(part, "total") else part.effects
    return [(part.names[k], shares[k]) for k in np.argsort(-shares.value, kind="stable")]


def _brief(estimate: Estimate) -> str:
    return rounded(estimate.value, estimate.low, estimate.high)[0]


def _event(name: str, threshold: Mapping[str, float], glossary: Glossary) -> str:
    limits = " and ".join(f"{limit:.10g}" for limit in threshold.values())
    side = "between" if len(threshold) == 2 else next(iter(threshold))
    return f"that {name} is {side} {limits} {glossary.unit(name)}".rstrip()


def _chance_of(event: Any, name: str, glossary: Glossary) -> str:
    limits = {side: x for side in ("above", "below") if (x := getattr(event, side)) is not None}
    return (
        f"Chance {_event(name, limits, glossary)}" if limits else f"Chance that {event.describe()}"
    )


def _rivals(inputs: list[tuple[str, Estimate]]) -> str:
    """The inputs that the intervals cannot tell from the leading one."""
    tied = [name for name, estimate in inputs[1:] if estimate.high >= inputs[0][1].low]
    more = f" and {len(tied) - _MOST_RIVALS} more" * (len(tied) > _MOST_RIVALS)
    return f"{', '.join(tied[:_MOST_RIVALS])}{more} may matter as much" if tied else ""


@singledispatch
def answers(result: Result, glossary: Glossary) -> list[Answer]:
    """Of any result: the first rows of its table, as estimates if they are, or else read aloud."""
    summary = result.summary()
    table = summary.table.head(_MOST_LINES)
    if table.index.name and table.index.dtype.kind == "f":  # a curve, given by its two ends
        table = summary.table.iloc[[0, -1]].rename(
            lambda x: f"{summary.table.index.name} = {x:.6g}"
        )
    more = len(summary.table) - len(table)
    rest = [f"Its section has {more} more rows."] * (more > 0)
    if not {"value", "low", "high"} <= set(table.columns):
        grid = Grid.of(table, "", glossary)
        rows = [
            f"{_row_name(label, glossary).text}: "
            + ", ".join(f"{a.text} {b.text}" for a, b in [*zip(grid.head, row)][grid.labels :][:2])
            for label, row in zip(table.index, grid.rows)
        ]
        remarks = [*summary.notes[:1], *rows * (len(rows) <= _MOST_READ)]
        return [Answer(Cell(summary.title), Cell(""), result.warnings, remarks)]
    lines = [
        Answer(_row_name(row.Index, glossary), figure(row), result.warnings)
        for row in table[["value", "low", "high"]].itertuples()
    ]
    return [*lines[:-1], *(replace(line, remarks=rest) for line in lines[-1:])]


def _row_name(label: Any, glossary: Glossary) -> Cell:
    parts = label if isinstance(label, tuple) else (label,)
    return Cell(", ".join(glossary.axis(Cell.of(part).text)[0] for part in parts))


@answers.register
def _distribution(result: PushForward, glossary: Glossary) -> list[Answer]:
    lines = [_mean(result[name], glossary) for name in shown_outputs(result.names)]
    return lines if result.causes is None else [*_causes(result.causes, glossary), *lines]


@answers.register
def _causes(result: Causes, glossary: Glossary) -> list[Answer]:
    question = Cell(f"Chance that {result.event}")
    return [Answer(question, chance(result.chance), result.warnings, [result.describe()])]


def _mean(one: PushForward, glossary: Glossary) -> Answer:
    (name,) = one.names
    low, high = (one.quantile(level) for level in (0.05, 0.95))
    question = Cell(f"Mean of {name}{one.condition}", glossary.about(name))
    bulk = f"9 {'such ' * bool(one.causes)}cases in 10 lie between {_brief(low)} and {_brief(high)}"
    if (surrogate := one.response.surrogate) is not None:
        if np.atleast_1d(surrogate.noise_std_)[one.columns[0]]:
            bulk += " with the noise" if one.response.include_noise else " without the noise"
        seen = surrogate.validation_.actual[:, one.columns[0]]
        if max(seen.min() - low.value, high.value - seen.max()) > _BEYOND * np.ptp(seen) > 0:
            bulk += f", but all runs between {seen.min():.4g} and {seen.max():.4g}"
    return Answer(
        question, figure(mean := one.mean(), glossary.unit(name)), mean.warnings, [f"{bulk}."]
    )


@answers.register
def _box(result: ProbabilityBox, glossary: Glossary) -> list[Answer]:
    return [a for name in shown_outputs(result.names) for a in _means(result[name], glossary)]


def _means(one: ProbabilityBox, glossary: Glossary) -> list[Answer]:
    (name,) = one.names
    return [
        Answer(
            Cell(f"{word} mean of {name}", about), figure(end, glossary.unit(name)), one.warnings
        )
        for word, about, end in zip(("Least", "Greatest"), (glossary.about(name), ""), one.mean())
    ]


@answers.register
def _sensitivity(result: Sensitivity, glossary: Glossary) -> list[Answer]:
    names = result.outputs
    parts = [result.aggregated] if is_field(names) else [result[n] for n in shown_outputs(names)]
    if len(parts) <= _MOST_LINES:
        return [_driver(part, glossary) for part in parts]
    led: dict[str, list[Sensitivity]] = {}
    for part in parts:
        if not part.undefined:
            led.setdefault(ranked(part)[0][0], []).append(part)
    lines = []
    for leader in sorted(led, key=lambda name: -len(led[name]))[:_MOST_LINES]:
        most = max(led[leader], key=lambda part: ranked(part)[0][1].value)
        question = f"{leader} leads for {len(led[leader])} of {len(parts)} outputs"
        lines.append(
            Answer(
                Cell(question, glossary.about(leader)),
                share(ranked(most)[0][1]),
                [warning for part in led[leader] for warning in part.warnings],
                [f"Its largest share of a variance, that of {most.outputs[0]}."],
            )
        )
    return lines


def _driver(part: Sensitivity, glossary: Glossary) -> Answer:
    (name,), inputs = part.outputs, ranked(part)
    leader, estimate = inputs[0]
    if np.isnan(estimate.value):
        return Answer(Cell(f"What drives {name}"), Cell("undefined"), part.warnings)
    subject = name if part.probability is None else f"Whether {name}"
    subject = "The outputs' summed variance" if part.column == -1 else subject
    about = glossary.about(leader)
    question = Cell(f"{subject} depends most on {leader}", about and f"{leader}: {about}")
    remark = "; ".join(filter(None, ["Its share of the variance", _rivals(inputs)]))
    remarks = [f"{remark}."]
    if part.probability is not None:
        remarks.append("The event's chance is {} ({}).".format(*chance(part.probability)))
    return Answer(question, share(estimate), part.warnings, remarks)


@answers.register
def _failure(result: FailureProbability, glossary: Glossary) -> list[Answer]:
    names = result.response.names[result.columns]
    about = glossary.about(names[0]) if len(names) == 1 else ""
    question = Cell(_chance_of(result.event, ", ".join(names[:3]), glossary), about)
    index = f"Reliability index {_brief(result.reliability_index)}."
    return [Answer(question, chance(result), result.warnings, [index] * bool(result.value))]


@answers.register
def _sweep(result: Sweep, glossary: Glossary) -> list[Answer]:
    """Each curve at its two ends, and at a peak or trough between them."""
    statistic, lines = result.curve.statistic, []
    joint = isinstance(statistic, Probability)
    for one in [result] if joint else [result[name] for name in shown_outputs(result.names)]:
        name, curve = ", ".join(one.names[:3]), one.estimate
        places = {0, len(one.values) - 1, int(curve.value.argmin()), int(curve.value.argmax())}
        for k in sorted(places):
            where = f"at {one.over} = {one.values[k]:.6g} {glossary.unit(one.over)}".rstrip()
            if joint:
                what, found = _chance_of(statistic, name, glossary), chance(curve[k])
            else:
                what = f"{statistic.label[0].upper()}{statistic.label[1:]} of {name}"
                found = figure(curve[k], glossary.unit(name, statistic.label))
            lines.append(Answer(Cell(f"{what}, {where}"), found, curve[k].warnings))
    return lines


@answers.register
def _difference(result: Difference, glossary: Glossary) -> list[Answer]:
    return [of_change(result[name], glossary) for name in shown_outputs(result.names)]


def of_change(one: Difference, glossary: Glossary, label: str | None = None) -> Answer:
    """One output's change. `label` words a statistic that is not a probability."""
    (name,), statistic = one.names, one.statistic
    if isinstance(statistic, Probability):
        what = _chance_of(statistic, name, glossary).replace("Chance", "chance", 1)
        percent = min(one.before.high, one.after.high) >= 1e-3
        found, *sides = (
            Cell.estimate(e.value, e.low, e.high, percent) for e in (one, one.before, one.after)
        )
    else:
        what, unit = f"{label or statistic.label} of {name}", glossary.unit(name, statistic.label)
        found, *sides = (figure(e, unit) for e in (one, one.before, one.after))
    remarks = [f"From {sides[0].text} to {sides[1].text}.", one.verdict]
    return Answer(Cell(f"Change in the {what}", one.change), found, one.warnings, remarks)


@answers.register
def _calibration(result: Calibration, glossary: Glossary) -> list[Answer]:
    """The inputs that the observations narrowed most."""
    table = result.to_frame().filter(result.informed, axis=0)
    ratios = (table["std"] / table["prior_std"]).nsmallest(_MOST_LINES)
    lines = [
        Answer(
            Cell(f"Posterior median of {name}", glossary.about(name)),
            figure(result.estimate(name), glossary.unit(name)),
            result.warnings,
            [f"A credible interval. Its spread is {ratio:.2g} times the prior's."],
        )
        for name, ratio in ratios.items()
    ]
    summary = result.summary()
    return lines or [Answer(Cell(summary.title), Cell(""), result.warnings, summary.notes[1:2])]


def of_estimate(question: str, estimate: Estimate) -> Answer:
    """A figure that was read off a result."""
    found = chance(estimate) if isinstance(estimate, ProbabilityEstimate) else figure(estimate)
    return Answer(Cell(question), found, estimate.warnings)


@answers.register
def _study(findings: Findings, glossary: Glossary) -> list[Answer]:
    """The chances and tails that the study asks for, then each output's size and leading input."""
    chances, sizes, shown = [], [], findings.shown
    tails = {
        name: [key for _, key, _ in tail_figures(findings.fit.outputs[name])] for name in shown
    }
    for found in findings.figures:
        if any(found.key[: len(key)] == key for key in tails.get(found.output, ())):
            what, comma, side = found.label.partition(", ")
            question = f"{what[0].upper()}{what[1:]} of {found.output}{comma}{side}"
            chances.append(
                Answer(
                    Cell(question, glossary.about(found.output)),
                    figure(found.estimate, glossary.unit(found.output)),
                    found.estimate.warnings,
                )
            )
        if found.output in shown and found.key[0] == "probability":
            event = _event(found.output, findings.fit.outputs[found.output].threshold, glossary)
            word = {"lower": "Least chance", "upper": "Greatest chance"}.get(
                found.key[-1], "Chance"
            )
            runs = found.estimate
            chances.append(
                Answer(
                    Cell(f"{word} {event}", glossary.about(found.output)),
                    chance(found.estimate),
                    found.estimate.warnings,
                    [f"So it was in {runs.runs_passed} of the {runs.runs} runs."]
                    if isinstance(runs, ProbabilityEstimate) and runs.representative
                    else [],
                )
            )
    for name in shown:
        one = findings.main[name]
        own = [_mean(one, glossary)] if isinstance(one, PushForward) else _means(one, glossary)
        if findings.drivers(name):
            part = findings.further["Sensitivity"][name]
            if len(shown) > 1 and set(part.warnings) <= set(one.warnings):  # one line will do
                own = [replace(own[0], remarks=[*own[0].remarks, _led_by(ranked(part))])]
            else:
                own.append(_driver(part, glossary))
        sizes += own
    assumed = findings.study.assumed
    return [replace(line, warnings=[*assumed, *line.warnings]) for line in (*chances, *sizes)]


def _led_by(inputs: list[tuple[str, Estimate]]) -> str:
    name, estimate = inputs[0]
    words = [f"Depends most on {name} ({share(estimate).text})", _rivals(inputs)]
    return f"{'; '.join(filter(None, words))}."
