"""The observations, noise and conditions of [calibration], as `calibrate` takes them."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ....core.names import whole_name
from ....core.outputs.layout import GriddedOutput
from ....tables import read_table
from ....tables.columns import refuse_gaps
from ....tables.names import Names
from ....tables.notes import listing
from ....tables.table import naming
from ..keys.questions import CalibrationSettings
from ..keys.reading import refuse_text
from ..keys.section import near_match
from ..keys.values import NoiseColumn
from ..quantities import Quantities

_REPEAT, _PLACE = ("repeat",), ("place",)  # labels that no file's column has


def measured(quantities: Quantities, settings: CalibrationSettings) -> dict[str, Any]:
    """The options `observations`, `noise` and `conditions`."""
    outputs, given = quantities.outputs | quantities.fields, settings.observations
    noise = dict(settings.noise) if isinstance(settings.noise, dict) else None
    for name in [*(noise or ()), *(() if isinstance(given, str) else given)]:
        if name not in outputs and whole_name(name) not in quantities.fields:
            raise ValueError(f"no output {name!r}. {near_match(name, outputs)}")
    spreads = {name: n for name, n in (noise or {}).items() if isinstance(n, NoiseColumn)}
    conditions: Any = settings.conditions or None
    if isinstance(given, str):
        values, own, tests = _from_file(quantities, settings, list(noise or ()), spreads)
        noise, conditions = noise and noise | own, conditions if tests is None else tests
    elif spreads or settings.format or isinstance(conditions, list):
        raise ValueError("columns and the readers' options need a file as observations.")
    else:
        values = dict(given)
    wholes = {name: name if name in outputs else whole_name(name) for name in values}
    for key in ("noise", "discrepancy"):
        sized = isinstance(getattr(settings, key), float)
        if sized and len({outputs[name].unit for name in wholes.values()}) > 1:
            raise ValueError(
                f"{listing(list(values))} differ in unit, so one {key} cannot serve them all. Give "
                f"{key} = {{ {next(iter(values))} = ..., ... }}."
            )
    if idle := [name for name in noise or () if name not in (*wholes, *wholes.values())]:
        raise ValueError(f"noise names {listing(idle)}, of which there are no observations.")
    if noise and (lacking := [k for k, whole in wholes.items() if not {k, whole} & set(noise)]):
        raise ValueError(f'noise has no entry for {listing(lacking)}. To learn it, say "unknown".')
    stated = _known(settings.noise) if noise is None else {k: _known(x) for k, x in noise.items()}
    return {"observations": values, "noise": stated, "conditions": conditions}


def _known(noise: Any) -> Any:
    return None if isinstance(noise, str) and noise == "unknown" else noise


def _from_file(
    quantities: Quantities,
    settings: CalibrationSettings,
    names: list[str],
    spreads: Mapping[str, NoiseColumn],
) -> tuple[dict[str, Any], dict[str, Any], pd.DataFrame | None]:
    """A line has a test's conditions, and for a curve or a map the coordinates of one point.

    Gives the values and the noise of the `spreads` with a row for each test, and its conditions.
    """
    path = quantities.study.locate(str(settings.file))
    names = names or _present(path, [*quantities.outputs, *quantities.fields], settings.format)
    fields = {f.name: f for f in quantities.table.layout.fields} if quantities.table else {}
    keys = settings.conditions if isinstance(settings.conditions, list) else []
    axes = {name: [axis.name for axis in fields[name].axes] for name in names if name in fields}
    placing = [*keys, *(axis for own in axes.values() for axis in own)]
    numbers = [*names, *(each.column for each in spreads.values())]
    labelled = [key for key in keys if key in quantities.study.inputs.categories]
    columns = [*dict.fromkeys(placing + numbers)]
    units = quantities.study.inputs.units | quantities.glossary.units
    table = read_table(path, columns, categorical=labelled, units=units, **settings.format)
    values, noise = {}, {}
    with naming(path):
        refuse_text(table[numbers])
    for name in names:
        with naming(path):
            if (own := table[table[name].notna()]).empty:
                raise ValueError(f"the column {name!r} has no values.")
            refuse_gaps(own[[*keys, *axes.get(name, ())]])
        if axes and name not in axes:  # a scalar may stand on every line of its test's curve
            own = own.drop_duplicates([*keys, name])
        values[name] = _by_test(own, name, keys, fields.get(name))
        if spread := spreads.get(name):
            scale = values[name].abs() if spread.relative else 1
            noise[name] = scale * _by_test(own, spread.column, keys, fields.get(name))
    tests = pd.concat([each.iloc[:, :0] for each in values.values()], axis=1).index
    values, noise = (
        {name: _shaped(each.reindex(tests), fields.get(name)) for name, each in part.items()}
        for part in (values, noise)
    )
    return values, noise, tests.to_frame(index=False)[keys] if keys else None


def _by_test(
    table: pd.DataFrame, column: str, keys: list[str], field: GriddedOutput | None
) -> pd.DataFrame:
    """A row for each test, with a column for each place. A place that comes again is a new test."""
    places: Any = 0
    if field and len(field.axes) > 1:
        points = table[[axis.name for axis in field.axes]].itertuples(index=False)
        places = [field.nearest(point) for point in points]
    elif field:
        places = table[field.axes[0].name].to_numpy()
    index = table[keys].copy()
    index[_PLACE] = places
    index[_REPEAT] = index.groupby(list(index)).cumcount()
    return table[column].set_axis(pd.MultiIndex.from_frame(index)).unstack(len(keys))


def _shaped(table: pd.DataFrame, field: GriddedOutput | None) -> Any:
    if field is None:
        return table.to_numpy()[:, 0]
    if len(field.axes) == 1:
        return table.set_axis(list(table.columns), axis=1).reset_index(drop=True)
    return field.on_grid(table.reindex(columns=range(len(field.cells))).to_numpy())


def _present(path: Any, outputs: list[str], options: dict[str, Any]) -> list[str]:
    """The outputs that have a column in the file."""
    columns = list(read_table(path, **options))
    if found := [name for name in outputs if Names(columns).named(name)]:
        return found
    raise ValueError(
        f"{path} has none of the outputs {listing(outputs)}; its columns are {listing(columns)}."
    )
