"""The observations and a forecast, arranged as the plots show them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.outputs.layout import Axis
from ...core.outputs.numbered import FEW_OUTPUTS, scalars_among
from ...core.outputs.panel import FitPanel
from .data.conditions import described
from .inferred import Inferred

_GRID = 64  # values of a single condition, between which a forecast is drawn as a line


def _across(conditions: pd.DataFrame) -> tuple[Axis, Array]:
    """The axis for a scalar: the one numeric condition that varies, or else the tests in turn."""
    varying = conditions.loc[:, conditions.nunique() > 1]
    if varying.shape[1] == 1 and pd.api.types.is_numeric_dtype(column := varying.iloc[:, 0]):
        return Axis(str(column.name), np.unique(column)), column.to_numpy(dtype=float)
    labels = described(varying if varying.shape[1] else conditions)
    return Axis.of("conditions", labels), np.arange(len(conditions))


def forecast_panels(prediction: Any) -> list[FitPanel]:
    """One for each curve, and for each of the first scalars."""
    names = prediction.response.names
    fields = prediction.response.fields
    conditions = prediction.conditions
    table = prediction.to_frame().reset_index(drop=True)
    row, column = np.divmod(table.index, len(names))
    panels, labels = [], np.array(described(conditions))
    for field in (field for field in fields if len(field.axes) == 1):
        own, axis = np.isin(column, field.columns), field.shown_axes[0]
        x = axis.values[field.cells][column[own] - field.start]
        panels.append(FitPanel(field.name, axis, table[own].assign(x=x, series=labels[row[own]])))
    axis, x = _across(conditions)
    for j in scalars_among(len(names), fields)[:FEW_OUTPUTS]:
        panels.append(
            FitPanel(names[j], axis, table[column == j].assign(x=x, series="").sort_values("x"))
        )
    return panels


def fit_panels(inferred: Inferred, predict: Callable[[Any], Any]) -> list[FitPanel]:
    """One for each observed output. Scalars that were measured under one condition share one."""
    experiment, outputs = inferred.likelihood.experiment, inferred.outputs()
    observed, conditions = experiment.observed, experiment.conditions
    outputs = outputs.assign(series="", error=np.sqrt(sum(inferred.variances())))
    forecasts = {panel.name: panel for panel in forecast_panels(predict(None))}
    axis, x = _across(conditions)
    if axis.labels is None and any(not group.axes for group in observed.groups):
        whole = experiment.response.inputs[axis.name].discrete
        grid = axis.values if whole else np.linspace(x.min(), x.max(), _GRID)
        lines = forecast_panels(
            predict(conditions.iloc[[0] * len(grid)].assign(**{axis.name: grid}))
        )
        forecasts |= {
            panel.name: panel for panel in lines if panel.axis and panel.axis.name == axis.name
        }
    fields = {field.name: field for field in experiment.response.fields}
    panels, alone, labels = [], [], np.array(described(conditions))
    for group in observed.groups:
        own, condition = outputs.iloc[group.sites], observed.condition[group.sites]
        if group.axes > 1:
            places, axes = group.coordinates[:, : group.axes], fields[group.name].axes
            panels.append(FitPanel(group.name, None, None, own, places, axes))
        elif group.name in fields:
            field = fields[group.name]
            at = np.interp(
                observed.place[group.sites], field.columns, field.shown_axes[0].values[field.cells]
            )
            panels.append(
                replace(forecasts[group.name], observed=own.assign(x=at, series=labels[condition]))
            )
        elif len(conditions) > 1 and group.name in forecasts:
            panels.append(replace(forecasts[group.name], observed=own.assign(x=x[condition])))
        else:
            alone.append(own)
    shared = [FitPanel("", None, observed=pd.concat(alone))] if alone else []
    return panels[:FEW_OUTPUTS] + shared
