"""All the runs that a study has: those in its table, and those in its store."""

import warnings
from dataclasses import replace

import pandas as pd

from ...core.columns import output_names
from ...core.outputs.flatten import flatten
from ...core.runs import Runs
from ...core.warnings import FailedRunsWarning
from ...simulation.fills import without_fills
from ...simulation.stored import stored_runs
from ...tables import TableWarning, read_runs
from ...tables.gradients import Columns, gradient_columns
from ...tables.missing import marks_of
from ...tables.names import Names
from ...tables.notes import listing
from .file import Study
from .keys.schema import Output
from .simulator import noise_columns, settings_of, simulator_of


def _gradients(outputs: dict[str, Output]) -> dict[str, Columns]:
    """Where each output's derivatives stand. Names come last, since they outrank patterns."""
    keys = sorted(outputs, key=lambda key: not set(key) & set("*?"))
    return {key: columns for key in keys if (columns := outputs[key].gradients)}


def table_runs(study: Study) -> Runs:
    """The runs of [runs]. Columns of fidelity and weight stand among the inputs."""
    settings = study.document.runs
    assert settings is not None
    table, second = study.locate(settings.table), settings.outputs_table
    fidelity = [settings.fidelity] if settings.fidelity else []
    labelled = any(isinstance(level, str) for level in settings.levels or ())
    with warnings.catch_warnings():  # the result lists these notes and failed runs itself
        warnings.simplefilter("ignore", TableWarning)
        warnings.simplefilter("ignore", FailedRunsWarning)
        runs = read_runs(
            table,
            [*study.outputs, *noise_columns(study)],
            [*study.simulated.names, *fidelity, *filter(None, [settings.weight])],
            gradients=_gradients(study.outputs),
            outputs_path=study.locate(second) if second else None,
            categorical=[*study.simulated.categories, *fidelity * labelled],
            units=study.inputs.units
            | {name: o.unit for name, o in study.outputs.items() if o.unit},
            **settings.stated(
                "coordinate", "missing_files", "first_file", "partial", "output_names"
            ),
            **settings.format,
        )
    return replace(runs, notes=tuple(f"{table.name}: {note}" for note in runs.notes))


def store_runs(study: Study, accept_changed: bool = False) -> Runs:
    """The finished runs of [simulator], once the store is known to be that simulator's."""
    assert study.store is not None
    notes = []
    try:
        simulator = simulator_of(study)
    except OSError as error:
        if not accept_changed:
            raise ValueError(
                f"{error} So {study.store.name} cannot be checked against the simulator; "
                "--accept-changed takes its runs as they are."
            ) from None
        simulator = None
    if accept_changed:
        notes.append(f"The runs in {study.store.name} were taken despite any change of simulator.")
    ended = stored_runs(
        study.store, simulator, inputs=study.simulated, accept_changed=accept_changed, missing=()
    )
    runs, ambiguous = as_studied(study, ended)
    for note in ambiguous:
        warnings.warn(note, FailedRunsWarning, stacklevel=2)
    return replace(runs, notes=(*runs.notes, *notes))


def as_studied(study: Study, ended: Runs) -> tuple[Runs, list[str]]:
    """As `without_fills`, once a function's unnamed outputs have the names that the study gives."""
    settings, given = settings_of(study), list(ended.y)
    if settings.function is not None and given and given == output_names(len(given)):
        names = settings.outputs or (list(study.outputs) if len(given) == 1 else given)
        if len(names) != len(given):
            raise ValueError(
                f"{study.path}: {settings.function} returns {len(given)} number(s), but the "
                f"outputs are {list(names)}. Let it return a dict of them."
            )
        ended = replace(ended, y=ended.y.set_axis(list(names), axis=1))
    return without_fills(ended, missing_of(study, list(ended.y)))


def missing_of(study: Study, names: list[str]) -> list[str] | None:
    """The simulator's `missing`. A function's outputs `names` may also go by y, or y0, y1, ..."""
    settings = settings_of(study)
    if settings.missing is None:
        return None
    may_be_bare = settings.function and (len(names) == 1 or names == settings.outputs)
    aliases = dict(zip(output_names(len(names)), names)) if may_be_bare else {}
    entries = (mark.rpartition("=") for mark in marks_of(settings.missing))
    return [
        (name if name.strip() in names else aliases.get(name.strip(), name)) + sign + value
        for name, sign, value in entries
    ]


def gather(study: Study, accept_changed: bool = False) -> Runs:
    """Every finished run, labelled by its line in the table or its row in the store."""
    parts = {}
    if study.tables:
        parts["line"] = table_runs(study)
    if study.store and study.store.exists():
        runs = store_runs(study, accept_changed)
        if len(runs) or len(runs.failed):
            parts["row"] = _with_gradients(study, runs)
    if not any(map(len, parts.values())):
        if study.store is None:
            raise ValueError(f'{study.path} names no runs. Add table = "..." under [runs].')
        raise ValueError(
            f"No run has succeeded in {study.store} yet. Use `surrogate-uq run {study.path} -n 40`."
        )
    parts = {word: _wanted(study, runs) for word, runs in parts.items()}
    if len({frozenset(runs.y) for runs in parts.values() if len(runs)}) > 1:
        raise ValueError(
            f"{study.path}: the table and the simulator give different outputs: "
            f"{listing(list(parts['line'].y))} against {listing(list(parts['row'].y))}. Under "
            "[outputs], spell each name as the simulator does."
        )

    def joined(side: str) -> pd.DataFrame:
        held = {word: getattr(runs, side) for word, runs in parts.items()}
        frames = [f.rename(f"{word} {{}}".format) for word, f in held.items() if f is not None]
        return pd.concat([frame for frame in frames if len(frame)] or frames[:1])

    reasons = tuple(reason for runs in parts.values() for reason in runs.reasons)
    notes = tuple(note for runs in parts.values() for note in runs.notes)
    G = joined("gradients") if _gradients(study.outputs) else None
    return Runs(joined("X"), joined("y"), joined("failed"), reasons, notes, G)


def _with_gradients(study: Study, runs: Runs) -> Runs:
    """A simulator gives its derivatives as further outputs."""
    if not len(runs) or not _gradients(study.outputs):
        return runs
    outputs = study.outputs_among(list(runs.y))
    inputs = [name for name in study.simulated.names if name not in study.simulated.categories]
    with study.about("gradients among the simulator's outputs"):
        found = gradient_columns(Names(list(runs.y)), _gradients(outputs), list(outputs), inputs)
    frame = runs.y.iloc[:, list(found.values())]
    return replace(runs, gradients=frame.set_axis(pd.MultiIndex.from_tuples(found), axis=1))


def every_run(study: Study, accept_changed: bool = False) -> pd.DataFrame:
    """The table's runs and then the store's, each in its order. A failed run has no outputs."""
    runs = gather(study, accept_changed)
    if table := flatten(runs.y):  # a column for each point of a curve
        runs = replace(runs, y=pd.DataFrame(table.values, runs.y.index, table.names))
    frame = runs.to_frame()
    return frame.loc[sorted(frame.index, key=lambda label: (label[0], len(label), label))]


def _wanted(study: Study, runs: Runs) -> Runs:
    """Without the outputs that the study does not ask for."""
    if not len(runs):
        return runs
    columns = [*study.outputs_among(list(runs.y)), *noise_columns(study)]
    if lacking := [name for name in columns if name not in runs.y]:
        raise ValueError(f"{study.path}: the simulator gives no noise column {lacking[0]!r}.")
    return replace(runs, y=runs.y[list(dict.fromkeys(columns))])
