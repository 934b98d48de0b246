"""Which rows a study runs, and running them."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

from ...core.runs import Runs
from ...core.warnings import FailedRunsWarning
from ...designs.plan import design
from ...simulation.driver import run
from ...simulation.fills import check_missing
from ...simulation.identity import compare
from ...simulation.rows import layout_of
from ...simulation.simulators import Simulator
from ...simulation.storage.store import opened
from ...simulation.stored import store_status, stored_runs
from ...tables.missing import marks_of
from ...tables.names import Names
from ...tables.notes import listing
from .file import Study
from .gathering import as_studied, gather, table_runs
from .simulator import settings_of, simulator_of

_MOST_FAILURES = 10  # whose reasons are shown
_PLAN = "study_plan"  # in the store's header: the inputs and design of the pending rows


@dataclass(frozen=True)
class Placement:
    """What the command line says about one call of `run`."""

    n_jobs: int | None = None
    scheduler: str | None = None
    retry_failed: bool = False
    accept_changed: bool = False


def new_rows(study: Study, n: int, earlier: pd.DataFrame | None) -> pd.DataFrame:
    """`n` rows of the study's design, in the gaps of the `earlier` ones."""
    with study.about("[design]"):
        return design(
            study.simulated,
            n,
            random_state=study.seed,
            extend=earlier if earlier is not None and len(earlier) else None,
            as_frame=True,
            **dict(study.document.design),
        )


def _inputs_of(study: Study, runs: Runs) -> pd.DataFrame:
    """The inputs of all runs, failed ones included."""
    return pd.concat([runs.X, runs.failed])[study.simulated.names]


def rows_so_far(study: Study, accept_changed: bool = False) -> pd.DataFrame | None:
    """The rows that the table and the store hold, where those exist yet."""
    if study.store and study.store.exists() and store_status(study.store).succeeded:
        return _inputs_of(study, gather(study, accept_changed))
    if study.tables and study.tables[0].exists():
        return _inputs_of(study, table_runs(study))
    return None


def as_written(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    """Rows as a simulator gets them: counts have no decimal point."""
    layout = layout_of(study.simulated)
    values = [layout.values(row) for row in study.simulated.to_array(rows)]
    return pd.DataFrame(values, rows.index, study.simulated.names)


def run_study(study: Study, n: int | None, placement: Placement) -> tuple[Runs, int]:
    """Bring the study to `n` runs, or finish those planned. Also gives how many were there."""
    simulator = simulator_of(study)
    tabled = _inputs_of(study, table_runs(study)) if study.tables else pd.DataFrame()
    rows, done = planned(study, simulator, placement)
    wanted = len(rows) if n is None else n - len(tabled)
    if n is None and not wanted:
        raise ValueError("No runs are planned yet. Say how many to make, as in -n 40.")
    if wanted <= 0:
        raise ValueError(
            f"{study.tables[0]} already holds {len(tabled)} runs, and -n counts those too."
        )
    if wanted > len(rows):
        rows = _stacked(rows, new_rows(study, wanted - len(rows), _stacked(tabled, rows)))
    with run_options(study, placement) as options:
        runs = run(simulator, rows[:wanted], study.simulated, missing=_unchecked(study), **options)
    if len(runs) + len(runs.failed) < wanted:  # a server did not answer
        raise ConnectionError(runs.notes[-1])
    return as_studied(study, runs)[0], sum(done[:wanted])


def _unchecked(study: Study) -> list[str]:
    """The entries of `missing` for `run` to check, which does not know the study's names."""
    settings = settings_of(study)
    own = Names(list(settings.outputs or study.outputs))
    marks = marks_of(settings.missing)
    check_missing(marks, ())
    return [mark for mark in marks if not own.has(mark.rpartition("=")[0].strip())]


def _stacked(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([rows for rows in (first, second) if len(rows)] or [second], ignore_index=True)


def planned(study: Study, simulator: Any, placement: Placement) -> tuple[pd.DataFrame, list[bool]]:
    """The store's rows in the order in which they were asked for, and which need no run.

    The store is the plan: an optimised Latin hypercube could not be made again from `n` alone.
    Finished rows always stay. Pending ones are dropped when the inputs or the design change, since
    a mistyped distribution is a usual reason to stop.
    """
    assert study.store is not None
    path, layout = study.store.resolve(), layout_of(study.simulated)
    basis = repr(
        (study.simulated, study.simulated.nominal.round(12), study.document.design, study.seed)
    )
    with opened(path, write=True) as file:
        other_simulator = compare(
            file, Simulator(simulator, layout, path), placement.accept_changed
        )
        changed = file.header.get(_PLAN, basis) != basis
        file.header[_PLAN] = basis
        if other_simulator or (
            changed and "outputs" not in file.header
        ):  # no run has succeeded yet
            file.forget_failures()
        elif changed:
            file.forget_pending()
        file.save()
        kept = file.everything(values=False)
        rows = pd.DataFrame([values for values, _ in kept], columns=file.header["inputs"])
    done = [bool(o and o.is_reused(placement.retry_failed)) for _, o in kept]
    return rows[study.simulated.names], done


@contextmanager
def run_options(study: Study, placement: Placement) -> Iterator[dict[str, Any]]:
    """The options of `run`, with the Dask cluster joined if there is one."""
    settings = settings_of(study)
    options = {
        "store": study.store,
        "n_jobs": settings.n_jobs if placement.n_jobs is None else placement.n_jobs,
        "timeout": settings.timeout,
        "retries": settings.retries,
        "stop_after": settings.stop_after or None,
        "retry_failed": placement.retry_failed,
        "accept_changed": placement.accept_changed,
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FailedRunsWarning)  # the command lists them itself
        if placement.scheduler is None:
            yield options
            return
        try:
            from distributed import Client
        except ImportError:
            raise ValueError('--scheduler needs Dask: pip install "dask[distributed]".') from None
        with Client(_address(placement.scheduler)), joblib.parallel_config(backend="dask"):
            yield options | {"n_jobs": placement.n_jobs}


def _address(scheduler: str) -> str:
    """A scheduler file is read here, since Dask would wait for a missing one for ever."""
    if not scheduler.endswith(".json"):
        return scheduler
    try:
        return str(json.loads(Path(scheduler).read_bytes())["address"])
    except (ValueError, KeyError, TypeError):
        raise ValueError(
            f"{scheduler} holds no address. Give the file that `dask scheduler --scheduler-file` "
            "wrote."
        ) from None


def status_text(study: Study) -> str:
    """How far the study's runs have come, and why any failed."""
    lines = []
    if study.tables:
        runs = table_runs(study)
        lines.append(f"{study.tables[0]}: {len(runs)} succeeded, {len(runs.failed)} failed.")
        if len(runs.failed):
            lines.append(f"No output on line(s) {listing(runs.failed.index.tolist())}.")
    if study.store is None or not study.store.exists():
        return "\n".join(lines) or "Nothing has been run yet."
    status = store_status(study.store)
    finished = status.succeeded + status.failed
    lines.append(
        f"{study.store}: {status.succeeded} succeeded, {status.failed} failed, "
        f"{status.pending} pending."
        + (f" A run takes {status.seconds / finished:.3g} s on average." if finished else "")
    )
    for row, (reason, stderr) in status.failures.head(_MOST_FAILURES).iterrows():
        lines.append(f"  row {row}: {reason}")
        lines += [f"    {line}" for line in stderr.strip().splitlines()[-3:]]
    if status.failed > _MOST_FAILURES:
        lines.append(f"  and {status.failed - _MOST_FAILURES} more.")
    return "\n".join([*lines, *_advice_on_failures(study)])


def _advice_on_failures(study: Study) -> list[str]:
    """How to repeat the store's failed runs, and which of its other runs gave a fill value."""
    assert study.store is not None
    ended = stored_runs(study.store, missing=())
    runs, ambiguous = as_studied(study, ended)
    lines = ["--retry-failed repeats the runs that failed."] if len(ended.failed) else []
    if filled := runs.failed.index.difference(ended.failed.index).tolist():
        reason = runs.reasons[runs.failed.index.get_loc(filled[0])]
        lines.append(
            f"Row(s) {listing(filled)} count as failed too. In the first, {reason}. That option "
            "goes under [simulator]."
        )
    return [*lines, *ambiguous]
