"""The section of each result, and those of the checks behind them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, singledispatch
from typing import Any

import numpy as np
import pandas as pd

from ...analysis.calibration.prediction import Prediction
from ...analysis.calibration.result import Calibration
from ...analysis.difference.result import Difference
from ...analysis.engine.support_check import SupportCheck
from ...analysis.history_matching.result import HistoryMatch
from ...analysis.pbox.result import ProbabilityBox
from ...analysis.propagation.push_forward import PushForward
from ...analysis.reliability.causes import Causes
from ...analysis.sensitivity.result import Sensitivity
from ...core.figure import Figure
from ...core.glossary import Glossary
from ...core.outputs.numbered import FEW_OUTPUTS
from ...core.result import Result, Summary
from ...core.runs import Runs
from ...surrogates.validation import LEAST_Q2, q2_text
from ..study.findings import Findings, shown_outputs
from ..study.questions.alternatives import Alternative
from .answer import leading_changes, shown_parts, shown_scalars
from .blocks import Cell, Picture, ReportSection, TextTable

_FEW = 4  # outputs that get pictures and tables in full
_MOST_PICTURES = 36
_WORST = 5
_LEADING = 3
_UPRIGHT_LETTERS = 20  # a longer name cannot stand on end under a column
_MOST_INPUTS = 6  # whose values stand beside a run: the most relevant
_SHOWN = re.compile(r" \(\d+ shown\)")
_FOLDER = re.compile(r"(?<= \(see ).*[/\\](?=run-\d+-\w+\))")  # a reviewer needs no local path


def _grid(summary: Summary, glossary: Glossary, warnings: Any = (), caption: str = "") -> TextTable:
    """Its table, with each row's unit and verdict."""
    return TextTable.of(summary.annotated(glossary, warnings), caption, glossary)


@singledispatch
def section(result: Result, glossary: Glossary) -> ReportSection:
    """Any result, by its summary and its plot."""
    summary = result.summary()
    draw = getattr(result, "plot", None)
    if isinstance(result, SupportCheck) and result.by_input.empty:
        draw = None
    if isinstance(result, HistoryMatch | Prediction) and not result.drawable:
        draw = None
    pictures = [Picture.of(draw, summary.title, glossary)] if draw else []
    grid = _grid(summary, glossary, result.warnings)
    heading = re.split(", from |: ", summary.title)[0]
    sentences = [
        f"{summary.title.rstrip('.')}.",
        *result._cautions(summary.figures),
        *summary.notes,
    ]
    return ReportSection(
        heading[0].upper() + heading[1:], sentences, [grid] * bool(grid.rows), pictures
    )


@section.register
def _calibration(result: Calibration, glossary: Glossary) -> ReportSection:
    own = section.dispatch(Result)(result, glossary)
    fit = TextTable.of(
        result.outputs, "The observations beside the posterior's prediction", glossary
    )
    uncertain = TextTable.of(result.to_frame().query("prior_std != 0"), "", glossary)
    plots = {result.plot_fit: "The fit to the observations"}
    if any(group.patterned for group in result.experiment.observed.groups):
        plots[result.plot_residuals] = "The observations less the calibrated simulator"
    pictures = [*own.pictures, *(Picture.of(*pair, glossary) for pair in plots.items())]
    few, grids = len(result.outputs) <= FEW_OUTPUTS, [uncertain] * bool(uncertain.rows)
    grids, folded = ([*grids, fit], []) if few else (grids, [fit])
    return replace(own, heading="Calibration", grids=grids, folded=folded, pictures=pictures)


@section.register
def _history_match(result: HistoryMatch, glossary: Glossary) -> ReportSection:
    own = section.dispatch(Result)(result, glossary)
    table = result.outputs.nlargest(FEW_OUTPUTS, "rules_out")
    most = TextTable.of(table, "The share of the inputs that an observation rules out", glossary)
    return replace(own, grids=[*own.grids, most])


@section.register
def _difference(result: Difference, glossary: Glossary) -> ReportSection:
    own = section.dispatch(Result)(result, glossary)
    changed = TextTable.of(result.changes, "The inputs that differ", glossary)
    return replace(own, grids=[*own.grids, *[changed] * bool(changed.rows)])


@section.register
def _alternative(result: Alternative, glossary: Glossary) -> ReportSection:
    labels = "as stated", result.label
    pictures = [
        Picture.of(partial(one.plot, labels=labels), f"Change in the {figure.words}", glossary)
        for one in leading_changes(result)
        for figure in one.figures()[-1:]
    ]
    return replace(section.dispatch(Result)(result, glossary), pictures=pictures)


@section.register(PushForward)
@section.register(ProbabilityBox)
def _outputs(result: Any, glossary: Glossary) -> ReportSection:
    shown, summary = shown_outputs(result.names), result.summary()
    if len(result) > 1:  # the report shows more outputs than the text does
        figures = [figure for name in shown for figure in result[name].figures()]
        summary = Summary.of(summary.title, figures, summary.notes)
    wholes = {each.name: result[each.name] for each in result.gridded}
    own = _distributions(result, summary, shown_scalars(result), {}, glossary, wholes)
    if (causes := getattr(result, "causes", None)) is None:
        return own
    behind = section(causes, glossary)
    return replace(
        own,
        heading=f"Distribution{result.condition}",
        grids=[*own.grids, *behind.grids],
        pictures=[*behind.pictures, *own.pictures],
    )


@section.register
def _causes(result: Causes, glossary: Glossary) -> ReportSection:
    summary = result.summary()
    caption = f"{summary.title}; a distance of 0 is no change, and 1 no overlap"
    pictures = [Picture.of(result.plot, summary.title, glossary, "wide")]
    return ReportSection(
        summary.title, summary.notes, [_grid(summary, glossary, (), caption)], pictures
    )


@section.register
def _study(findings: Findings, glossary: Glossary) -> ReportSection:
    main, stated = findings.main, findings.fit.outputs | findings.fit.quantities.fields
    thresholds = {name: output.threshold for name, output in stated.items()}
    wholes = {each.name: main[each.name] for each in main.gridded if each.name not in stated}
    for name, whole in wholes.items():  # a pattern may give all of its points one threshold
        first, *others = (thresholds[point] for point in whole.names)
        thresholds[name] = first if all(each == first for each in others) else {}
    wholes |= findings.gridded
    own = _distributions(main, findings.summary(), findings.shown, thresholds, glossary, wholes)
    bands = (result.band().summary() for result in findings.gridded.values())
    return replace(own, folded=[*own.folded, *(_grid(b, glossary, (), b.title) for b in bands)])


def _distributions(
    result: Any,
    summary: Summary,
    shown: list[str],
    thresholds: Mapping[str, Mapping[str, float]],
    glossary: Glossary,
    wholes: Mapping[str, Any],
) -> ReportSection:
    """The summary's figures, and pictures that lead with the outputs that have a threshold.

    `wholes` has the result for each curve and map.
    """
    few, sampled = len(shown) <= _FEW, isinstance(result, PushForward)
    if few:
        grid = _grid(summary, glossary, caption=result.names[0] * (len(result) == 1))
        grids, folded = [grid] * bool(summary.figures), []
    else:
        caption = "Each figure above its 95% interval"
        own = [figure for figure in summary.figures if figure.output in result.names]
        grids = [TextTable.of(_by_output(own), caption, glossary, numbers=True)]
        folded = [_grid(summary, glossary, caption="With the standard errors")]
    pictures = []
    for name, whole in wholes.items() if sampled else ():
        limits = thresholds.get(name, {})
        if len(whole.gridded[0].axes) > 1:
            draw, what = partial(whole.plot_map, **limits), "Mean and spread"
        else:
            draw, what = whole.band().plot, "Median and 5 to 95% band"
            draw = partial(draw, threshold=[*limits.values()])
        pictures.append(Picture.of(draw, f"{what} of {name}", glossary))
    for name in sorted(shown, key=lambda name: not thresholds.get(name))[:_MOST_PICTURES]:
        one, limits = result[name], thresholds.get(name, {})
        if sampled:
            kinds = {"Density": one.plot, "CDF": one.plot_cdf} if few else {"Density": one.plot}
            draws = {k: partial(_marked, d, [*limits.values()], few) for k, d in kinds.items()}
        else:
            draws = {"Bounds on the CDF": partial(one.plot, **limits)}
        size = "half" if few or not sampled else "small"
        pictures += [Picture.of(d, f"{k} of {name}", glossary, size) for k, d in draws.items()]
    if sampled and len(result) == len(shown) == 2:
        pictures.append(Picture.of(result.plot_joint, "The two outputs together", glossary))
    meaning = (
        f"{_SHOWN.sub('', result.summary().title)}. Each 95% interval includes all the "
        f"errors whose standard errors are listed {'with it' if few else 'in the folded table'}."
    )
    sentences = [meaning, *summary.notes]
    if sampled and not few:
        sentences.append(
            "In the pictures the shade spans 5 to 95%, the solid line is the mean, the dashed one "
            "the median, and a red one a threshold."
        )
    if not sampled:
        sentences.append(
            "Each thin curve is the CDF for one choice of values in the intervals. The true CDF "
            "lies between the red bounds."
        )
    return ReportSection(
        "Distribution" if sampled else "Probability box", sentences, grids, pictures, folded
    )


def _by_output(figures: Sequence[Figure]) -> pd.DataFrame:
    """A row per output, and a column for each statistic that all of them have."""
    rows: dict[str, dict[str, Cell]] = {}
    for figure in figures:
        output, *statistic = map(str, figure.row.values())
        cell = Cell.estimate(figure.estimate)
        rows.setdefault(output, {})[", ".join(statistic)] = _judged(cell, figure)
    return pd.DataFrame(list(rows.values()), pd.Index(rows, name="output")).dropna(axis=1)


def _judged(cell: Cell, figure: Figure) -> Cell:
    """For a table with many figures in a row, and so no column of verdicts."""
    return cell if figure.estimate.trusted else Cell(cell.text, f"{cell.aside}, not trusted")


def _marked(draw: Any, limits: list[float], legend: bool) -> Any:
    ax = draw(threshold=limits[0] if limits else None)
    for limit in limits[1:]:
        first = ax.lines[-1]
        ax.axvline(limit, color=first.get_color(), linestyle=first.get_linestyle(), linewidth=1.2)
    if not legend:  # it would cover a small picture
        ax.get_legend().remove()
        ax.set_yticks([])
    return ax


@section.register
def _sensitivity(result: Sensitivity, glossary: Glossary) -> ReportSection:
    """Each output's leading inputs; then bars for each of a few outputs, or one map of them all."""
    summary, parts = result.summary(), shown_parts(result)
    orders = {part.outputs[0]: part.ranked() for part in parts}
    meaning = (
        f"{summary.title.replace(', aggregated', '')}. Each figure is a share of the variance. "
    ) + (
        "A first-order index is what an input explains alone; a total index adds its interactions."
        if hasattr(result, "total")
        else "Shapley effects sum to 1."
    )
    cells = [[*map(_named_share, order[:_LEADING])] for order in orders.values()]
    leading = pd.DataFrame(cells, pd.Index(orders, name="output"))
    leading = leading.rename(columns=dict(enumerate(("largest", "second", "third"))))
    gridded = [result[each.name] for each in result.gridded]
    pictures = [Picture.of(part.plot, part.summary().title, glossary) for part in gridded]
    if len(scalars := [part for part in parts if not part.within]) <= _FEW:
        pictures += [Picture.of(part.plot, part.summary().title, glossary) for part in scalars]
    else:
        from ...plotting.overview import plot_share_map

        shares = pd.DataFrame(
            {n: {f.label: f.estimate.value for f in order} for n, order in orders.items()}
        )
        if max(map(len, orders)) > _UPRIGHT_LETTERS:
            shares.columns = range(1, len(orders) + 1)
            leading.insert(0, "column", shares.columns)
            meaning += " The table gives each output's column in the picture."
        draw = partial(plot_share_map, shares.iloc[:, :_MOST_PICTURES], None)
        pictures.append(Picture.of(draw, "Shares of the variance, by output", glossary, "wide"))
    grid = TextTable.of(leading, f"The leading inputs, by {result.ranking} with 95% intervals")
    whole = _grid(summary, Glossary(), caption=summary.title)
    return ReportSection(
        "Sensitivity", [meaning, *summary.notes], [grid], pictures, [whole], pictures_first=True
    )


def _named_share(figure: Figure) -> Cell:
    if np.isnan(figure.estimate.value):
        return Cell("–")
    return _judged(Cell(figure.label, "{} ({})".format(*Cell.share(figure.estimate))), figure)


def _worst_first(checked: Any) -> pd.DataFrame:
    return checked.by_output().sort_values("q2", kind="stable")


def validation(surrogate: Any, glossary: Glossary) -> ReportSection:
    checked = surrogate.validation_
    meaning = (
        f"Cross-validation: each of the {len(checked.actual):,} runs was predicted by a fit that "
        f"did not see it. Q² is the share of the variance that is predicted, known noise aside, "
        f"and should pass {LEAST_Q2}. Coverage is the share of runs inside their 95% interval."
    )
    worst = _worst_first(checked)
    table = worst.assign(
        q2=worst["q2"].map(q2_text),
        coverage=worst["coverage"].map("{:.0%}".format),
        rmse=worst["rmse"].map("{:.3g}".format),
    ).rename(columns={"least": "least run", "greatest": "greatest run"})
    caption = "The worst predicted first" * (len(worst) > 1)
    grid = TextTable.of(
        table, caption, glossary, numbers=True, most=len(shown_outputs([*worst.index]))
    )
    alone = [name for name in worst.index if name not in checked.fields]
    size = "half" if len(alone) <= _FEW else "small"
    pictures = [
        Picture.of(partial(checked.plot, name), f"Predicted against actual {name}", glossary, size)
        for name in [*checked.fields, *alone[:6]]
    ]
    lines = [f"Fitted: {line}" for line in surrogate.description_.splitlines()]
    lines += checked.noise_notes()
    if len(lines) <= 2 * _FEW:
        return ReportSection("Validation", [meaning, *lines], [grid], pictures)
    listing = ("What was fitted", "\n".join(lines))
    return ReportSection("Validation", [meaning], [grid], pictures, listing=listing)


def support(check: SupportCheck, glossary: Glossary) -> ReportSection:
    summary = check.summary()
    ends = {"low": "least in the runs", "high": "most in the runs"}
    table = check.by_input.rename(columns=ends | {"below": "chance below", "above": "chance above"})
    pictures = []
    if (check.by_input["below"] + check.by_input["above"]).max() >= 0.01:  # else, no bar shows
        pictures = [Picture.of(check.plot, "The probability outside the runs' range", glossary)]
    sentences = [summary.title.removeprefix("Support: "), *summary.notes]
    return ReportSection(
        "Support", sentences, [], pictures, [TextTable.of(table, "By input", glossary)]
    )


def runs_to_check(
    surrogate: Any, runs: Runs | None, glossary: Glossary | None = None
) -> ReportSection:
    """The failed runs and the worst-predicted ones, under their labels in the source."""
    grids, checked = [], surrogate.validation_
    failed = str(surrogate.failures_ or "No failed run is known.")
    order = np.argsort(-surrogate.fitted_.relevance, kind="stable")[:_MOST_INPUTS]
    inputs = [surrogate.schema_.names[j] for j in sorted(order)]
    if runs is not None and runs.X.columns.equals(pd.RangeIndex(len(surrogate.schema_.names))):
        X, lost = (own.set_axis(surrogate.schema_.names, axis=1) for own in (runs.X, runs.failed))
        runs = replace(runs, X=X, failed=lost)  # an array is in the surrogate's order
    if runs is not None and len(runs.failed):
        reasons = [_FOLDER.sub("", reason)[-400:] for reason in runs.reasons]
        why = pd.Series(reasons or "", runs.failed.index, name="reason")
        table = pd.concat([why, runs.failed.filter(inputs)], axis=1).rename_axis("run")
        grids.append(TextTable.of(table, "Failed", glossary))
    names = list(_worst_first(checked).index[:FEW_OUTPUTS])
    first = len(grids) + 1
    if len(names) > _FEW:
        worst = pd.concat({name: checked.worst(1, name) for name in names}, names=["output", "run"])
        caption = "The run with the largest error, for the outputs predicted worst"
        grids.append(TextTable.of(worst.reset_index("run"), caption, glossary))
    else:
        for name in names:
            worst = checked.worst(_WORST, name)
            if runs is not None and runs.X.index.is_unique and list(runs.X.index) == checked.rows:
                worst = pd.concat([worst, runs.X.filter(inputs).loc[worst.index]], axis=1)
            worst.index = pd.Index(map(str, worst.index), name="run")
            label = glossary.label(name) if glossary else name
            grids.append(TextTable.of(worst, f"Predicted worst: {label}", glossary))
    sentence = f"{failed} A run with a far larger prediction error than the others may be faulty."
    return ReportSection("Runs to check", [sentence], grids[:first], folded=grids[first:])
