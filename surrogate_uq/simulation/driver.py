"""`run`: a simulator over the rows of a design."""

import math
import numbers
import os
import warnings
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.arrays import count
from ..core.progress import progress
from ..core.runs import Runs
from ..core.warnings import FailedRunsWarning
from ..tables.missing import Missing
from .commands.launch import Launch
from .dispatch import Task, placement, spread
from .fills import without_fills
from .identity import compare, note_state
from .ledger import Ledger
from .processes.worker import isolated
from .rows import rows_of
from .salvage import attach_runs
from .simulators import Simulator, takes_labels
from .storage.store import opened
from .stored import as_runs


def run(
    simulator: Any,
    X: Any,
    inputs: Any = None,
    *,
    store: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    timeout: float | None = None,
    retries: int = 0,
    retry_failed: bool = False,
    accept_changed: bool = False,
    stop_after: int | None = 5,
    missing: Missing = None,
) -> Runs:
    """Run a simulator once for each row of `X`. A run that fails costs that run alone.

    Parameters
    ----------
    simulator : callable, Command or UM-Bridge model
        A callable gets a `(1, d)` array, and returns numbers, or a dict or DataFrame of them.
        In a dict, a pandas Series or a 1-D array is a curve. An array of more axes is a map.
    X : array (n, d) or DataFrame
        A repeated row is a replicate, and gets its own run.
    inputs : Inputs, optional
        Names the columns, and says which are categories or integers.
    store : path, optional
        A file that keeps each run as it ends. A later call makes only the runs that are missing.
    n_jobs : int, optional
        Runs at once; -1 is one per core. Under `joblib.parallel_config(backend="dask")` the runs
        go to the cluster, by default to all of it.
    timeout : float, optional
        Seconds after which a run, and all that it started, is killed.
    retries : int
        How many more times to try a run that fails.
    retry_failed : bool
        Repeat the runs that the store holds as failed.
    accept_changed : bool
        Vouch that the simulator's changes since the store was made alter no result.
    stop_after : int or None
        Raise `SimulatorError` if the first so many runs all fail. None never stops.
    missing : list of float or str, optional
        As in `read_runs`: numbers that mark a failed run. By default a fill value such as -9999
        or 1e20 does, and an unclear one such as 9999 warns. ``[]`` takes every number as real. The
        store keeps what the simulator gave.

    Returns
    -------
    Runs
        `X` is `(k, d)` and `y` is `(k, m)` for the `k` runs that succeeded, indexed by the
        row's position in `X`. Failed runs also raise a `FailedRunsWarning`, as do runs that
        stay pending, and are left out, because a server did not answer.

    Raises
    ------
    KeyboardInterrupt
        Without a store, this and any other error that ends the runs holds the finished ones
        as its `.runs`.

    Notes
    -----
    With neither `n_jobs` nor `timeout`, a callable runs in this process, which a segfault ends.
    The store then knows the row: the next call runs it in a process of its own and, once a crash
    is on record, all others too. Any `n_jobs`, 1 included, gives that protection from the start.

    Examples
    --------
    >>> run(lambda X: {"area": X[:, 0] * X[:, 1]}, [[2, 3], [4, 5]]).y["area"].tolist()
    [6.0, 20.0]
    """
    if timeout is not None and not (isinstance(timeout, numbers.Real) and 0 < timeout <= math.inf):
        raise ValueError(f"timeout must be a positive number of seconds or None, got {timeout!r}.")
    retries = count("retries", retries, 0)
    stop_after = None if stop_after is None else count("stop_after", stop_after)
    backend, width = placement(n_jobs)
    array, layout = rows_of(X, inputs, takes_labels(simulator))
    path = None if store is None else Path(store).expanduser().resolve()
    bound = Simulator(simulator, layout, path)
    task = Task(bound.target, timeout, retries)
    command = isinstance(bound.target, Launch)
    if command and not backend:
        bound.target.require_program()

    with opened(path, write=True) if path else nullcontext() as file:
        if file and compare(file, bound, accept_changed):
            file.forget_failures()
        ledger = Ledger(array, bound, file, retry_failed, stop_after, missing)
        try:
            with progress(None, "runs", len(ledger.to_run)) as bar:
                if not command and width is None and timeout is None:
                    _run_here(task, bound, ledger, bar)
                if rows := ledger.untried():
                    task = task if command else replace(task, target=isolated(task.target))
                    spread(task, rows, ledger, bar, backend, width or 1)
        except BaseException as error:
            if not file:
                finished = as_runs(layout.frame(array), ledger.outcomes, ledger.outputs, [])
                with suppress(ValueError):  # `missing` itself may be the mistake
                    finished = without_fills(finished, missing)[0]
                attach_runs(error, finished, "store= keeps runs on disk, and goes on from them.")
            raise

    notes = [f"{ledger.reused} of the {len(array)} runs came from the store."] * bool(ledger.reused)
    if ledger.unanswered:
        row, reason = min(ledger.unanswered.items())
        notes.append(
            f"{len(array) - len(ledger.outcomes)} of {len(array)} runs are still pending, and "
            f"count as neither succeeded nor failed. Run them once the server is back"
            f"{': the same call goes on from the store' * bool(path)}. Row {row}: {reason}"
        )
        warnings.warn(notes[-1], FailedRunsWarning, stacklevel=2)
    runs = as_runs(layout.frame(array), ledger.outcomes, ledger.outputs, notes)
    runs, ambiguous = without_fills(runs, missing)
    for note in ambiguous:
        warnings.warn(note, FailedRunsWarning, stacklevel=2)
    if runs.reasons:
        row = runs.failed.index[0]
        text = f"{len(runs.failed)} of {len(array)} runs failed; `.reasons` says why. "
        stored = path and any(outcome.reason for outcome in ledger.outcomes.values())
        text += "retry_failed=True repeats those that are stored. " * bool(stored)
        text += f"Row {row}: {ledger.outcomes[row].reason or runs.reasons[0]}"
        warnings.warn(text, FailedRunsWarning, stacklevel=2)
    return runs


def _run_here(task: Task, simulator: Simulator, ledger: Ledger, bar: Any) -> None:
    """Make runs in this process, for as long as the simulator is not known to crash."""
    store = ledger.store
    try:
        worker = (
            isolated(task.target) if ledger.fatal_rows() or ledger.header.get("crashed") else None
        )
    except TypeError:  # it cannot be pickled for a worker
        worker = None
    if worker and store:
        spread(replace(task, target=worker), ledger.fatal_rows(), ledger, bar, None, 1)
        store.marker.unlink(missing_ok=True)
        if ledger.header["crashed"]:
            return
    rows = ledger.untried()
    noted = None
    try:
        for row in rows:
            with ledger.marking(row):
                outcome = task(row, ledger.X[row])
            if store and row in (rows[0], rows[-1]):
                note_state(store, simulator)
                noted = row
            ledger.record(row, outcome)
            bar.update()
            ledger.stop_if_all_failed()
            if ledger.outage:
                break
    finally:
        if store and rows and noted != rows[-1]:
            with suppress(Exception):  # do not mask the original exception
                note_state(store, simulator)
                store.save()
