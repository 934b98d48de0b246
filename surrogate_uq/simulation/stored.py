"""Reading a store without running anything."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.columns import positions
from ..core.outputs.flatten import cells_of
from ..core.outputs.layout import xarray
from ..core.runs import Runs
from ..core.warnings import FailedRunsWarning
from ..tables.missing import Missing
from .fills import without_fills
from .identity import compare
from .outcome import Outcome
from .rows import Layout, layout_of
from .simulators import Simulator
from .storage.store import cell, opened


@dataclass(frozen=True)
class StoreStatus:
    """How far the runs in a store have come.

    Attributes
    ----------
    succeeded, failed, pending : int
        Numbers of runs. A pending one was asked for, and has not finished. One that gave a fill
        value is stored, and counted here, as it ended: as succeeded.
    seconds : float
        The time that the finished runs took, summed.
    failures : DataFrame
        `reason` and `stderr` of each failed run, indexed like `stored_runs(...).failed`.
    """

    succeeded: int
    failed: int
    pending: int
    seconds: float
    failures: pd.DataFrame


def store_status(store: str | os.PathLike[str]) -> StoreStatus:
    """Count the runs in a store, also while a driver is adding to it.

    Parameters
    ----------
    store : path
        The file that `run` was given.

    Returns
    -------
    StoreStatus
    """
    with opened(Path(store).expanduser().resolve()) as file:
        outcomes = [outcome for _, outcome in file.everything(values=False)]
    finished = {row: outcome for row, outcome in enumerate(outcomes) if outcome}
    failed = {row: (o.reason, o.stderr) for row, o in finished.items() if o.reason}
    return StoreStatus(
        succeeded=len(finished) - len(failed),
        failed=len(failed),
        pending=len(outcomes) - len(finished),
        seconds=sum(outcome.seconds for outcome in finished.values()),
        failures=pd.DataFrame(list(failed.values()), list(failed), ["reason", "stderr"]),
    )


def stored_runs(
    store: str | os.PathLike[str],
    simulator: Any = None,
    *,
    inputs: Any = None,
    accept_changed: bool = False,
    missing: Missing = None,
) -> Runs:
    """Every finished run in a store, numbered in the order in which they were asked for.

    Parameters
    ----------
    store : path
        The file that `run` was given. It is not changed, not even by `accept_changed`.
    simulator : callable, Command or UM-Bridge model, optional
        The store is checked against it as in `run`, so give the same `inputs`.
    inputs : Inputs, optional
        Orders the columns, and gives the categories their labels.
    accept_changed : bool
        Vouch that the simulator's changes since the store was made alter no result.
    missing : list of float or str, optional
        As in `run`.

    Returns
    -------
    Runs
        `X` is `(n, d)` and `y` is `(n, m)`, for the `n` runs that succeeded.
    """
    path = Path(store).expanduser().resolve()
    with opened(path) as file:
        header = file.header
        layout = Layout(header.get("inputs", [])) if inputs is None else layout_of(inputs)
        other_simulator = simulator is not None and compare(
            file, Simulator(simulator, layout, path), accept_changed
        )
        rows = [] if other_simulator else file.everything()
        # A driver may have stored its first result since the header was read.
        outputs = header.get("outputs") or file.reread().get("outputs", [])
    names = header.get("inputs", layout.names)
    frame = pd.DataFrame([values for values, _ in rows], columns=names)
    frame = frame.iloc[:, positions(names, layout.names)]
    for name, labels in layout.categories.items():
        known = {cell(label): label for label in labels}
        frame[name] = pd.Index([known.get(value, value) for value in frame[name]])
    finished = {row: outcome for row, (_, outcome) in enumerate(rows) if outcome}
    pending = len(rows) - len(finished)
    notes = [f"{pending} of the {len(rows)} runs in {path.name} have not finished."] * bool(pending)
    runs, ambiguous = without_fills(
        as_runs(frame, finished, outputs if rows else [], notes), missing
    )
    for note in ambiguous:
        warnings.warn(note, FailedRunsWarning, stacklevel=2)
    return runs


def as_runs(
    X: pd.DataFrame, outcomes: Mapping[int, Outcome], outputs: Sequence[str], notes: Sequence[str]
) -> Runs:
    """The `Runs` of the rows that have an outcome."""
    good = sorted(row for row, outcome in outcomes.items() if not outcome.reason)
    bad = sorted(outcomes.keys() - good)
    succeeded, values = X.take(good), [outcomes[row].values or () for row in good]
    if any(isinstance(value, dict) for row in values for value in row):
        y = pd.DataFrame(dict(zip(outputs, map(_column, outputs, zip(*values)))), succeeded.index)
    else:
        numbers = np.array(values, dtype=float).reshape(len(good), len(outputs))
        y = pd.DataFrame(numbers, succeeded.index, list(outputs))
    reasons = tuple(outcomes[row].explanation for row in bad)
    return Runs(succeeded, y, X.take(bad), reasons, tuple(notes))


def _column(name: str, values: Sequence[Any]) -> Array:
    """One output's numbers, its curves as Series, or its maps."""
    if not any(isinstance(value, dict) for value in values):
        return np.array(values, dtype=float)
    return cells_of([_field(name, own) if isinstance(own, dict) else own for own in values])


def _map(name: str, stored: Mapping[str, Any]) -> Any:
    values = np.reshape(stored["y"], stored["shape"])
    if "axes" not in stored:
        return values
    axes = [
        (dim, np.array(own["x"], own["dtype"]), {"units": own["units"]})
        for dim, own in stored["axes"].items()
    ]
    return xarray().DataArray(values, axes, name=name, attrs={"units": stored["units"]})


def _field(name: str, stored: Mapping[str, Any]) -> Any:
    if "shape" in stored:
        return _map(name, stored)
    index = pd.Index(stored["x"], name=stored["coordinate"] or None)
    curve = pd.Series(stored["y"], index, name=name)
    curve.attrs = {key: stored[key] for key in ("units", "coordinate_units")}
    return curve
