"""Runs spread over local processes or a Dask cluster, and handed back as each one ends.

joblib chooses the backend and the number of jobs, but `joblib.Parallel` does not carry the runs:
it holds results back, waits for ever on a task that Dask gave up, and runs everything in the
driver when a cluster has only one thread so far.
"""

import queue
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend

from ..core.arrays import Array, count
from .commands.launch import Launch
from .ledger import Ledger
from .outcome import BACK_OFF, Outcome, call
from .processes.process import POLL, RunLimits, Stopped
from .processes.worker import Isolated

_CLUSTER_QUEUE = 2000  # runs handed to Dask at once: enough for a cluster to scale up on


@dataclass(frozen=True)
class Task:
    """How to make one run, with its retries."""

    target: Any
    timeout: float | None
    retries: int

    def __call__(self, index: int, row: Array, stopped: Callable[[], bool] = bool) -> Outcome:
        limits, start = RunLimits(self.timeout, stopped), time.monotonic()
        pauses, retries = iter(BACK_OFF), self.retries
        while (outcome := self._attempt(index, row, limits)).reason:
            if outcome.pending:  # waiting here keeps the pause out of the run's timeout
                if (pause := next(pauses, None)) is None:
                    break
                end = time.monotonic() + pause
                while time.monotonic() < end and not stopped():
                    time.sleep(POLL)
            elif (retries := retries - 1) < 0:
                break
        return replace(outcome, seconds=time.monotonic() - start)

    def _attempt(self, index: int, row: Array, limits: RunLimits) -> Outcome:
        if limits.stopped():
            raise Stopped
        if isinstance(self.target, Launch):
            return self.target(row, limits, index)
        if isinstance(self.target, Isolated):
            return self.target(row, limits)
        return call(self.target, row)


def placement(n_jobs: int | None) -> tuple[Any, int | None]:
    """The active Dask backend if any, and how many runs go at once; None without `n_jobs`."""
    backend, configured = get_active_backend()
    if n_jobs is None:
        n_jobs = configured
    elif not (isinstance(n_jobs, int) and n_jobs < 0):
        n_jobs = count("n_jobs", n_jobs)
    if type(backend).__name__ == "DaskDistributedBackend":
        return backend, n_jobs if n_jobs and n_jobs > 0 else _CLUSTER_QUEUE
    if not type(backend).__module__.startswith("joblib."):
        raise ValueError(
            f"run works with joblib's local backends and with Dask, not {type(backend).__name__}."
        )
    return None, n_jobs if n_jobs is None or n_jobs > 0 else effective_n_jobs(n_jobs)


class _Threads:
    """Each thread waits on a child process."""

    def __init__(self, task: Task, width: int) -> None:
        self.task, self.pool, self.stop = task, ThreadPoolExecutor(width), threading.Event()

    def submit(self, index: int, row: Array) -> Any:
        return self.pool.submit(self.task, index, row, self.stop.is_set)

    def outcome(self, future: Any) -> Outcome:
        return future.result()

    def close(self, futures: Sequence[Any]) -> None:
        self.stop.set()
        self.pool.shutdown()
        if isinstance(self.task.target, Isolated):
            self.task.target.close()


class _Cluster:
    """Runs on Dask, which resubmits the tasks of a worker that dies."""

    def __init__(self, task: Task, backend: Any) -> None:
        import dask

        self.client, self.options = backend.client, backend.submit_kwargs
        # A task, not scattered data: it is sent once, and survives the workers that hold it.
        self.task = self.client.compute(dask.delayed(task, traverse=False))

    def submit(self, index: int, row: Array) -> Any:
        options = {"priority": -index, **self.options, "key": f"run-{uuid.uuid4().hex}"}
        return self.client.submit(_on_worker, self.task, index, row, **options)

    def outcome(self, future: Any) -> Outcome:
        from distributed import KilledWorker

        try:
            return future.result()
        except KilledWorker:
            return Outcome(reason="every Dask worker that took the run died", again=True)
        except CancelledError as error:
            raise ConnectionError(
                f"Dask dropped a run ({error}). Repeat the call once the cluster is back."
            ) from error

    def close(self, futures: Sequence[Any]) -> None:
        if futures and self.client.status == "running":
            with suppress(OSError):
                self.client.cancel(list(futures))


def _on_worker(task: Task, index: int, row: Array) -> Outcome:
    from distributed import get_worker

    worker = get_worker()
    state = worker.state.tasks[worker.get_current_task()]
    outcome = task(index, row, lambda: state.state == "cancelled")
    if outcome.again:
        # If the whole batch job is being ended, this worker goes too and Dask repeats the run.
        time.sleep(2)
    return outcome


def spread(
    task: Task, rows: Sequence[int], ledger: Ledger, bar: Any, backend: Any, width: int
) -> None:
    """Make the runs, `width` at a time. Finished runs are kept after any interruption."""
    pool = _Cluster(task, backend) if backend else _Threads(task, width)
    ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
    running: dict[Any, int] = {}
    waiting = list(reversed(rows))
    first_error: Exception | None = None
    try:
        while running or (waiting and not ledger.outage):
            # Store finished runs before submitting more, so that a long queue cannot delay them.
            while waiting and len(running) < width and ended.empty() and not ledger.outage:
                row = waiting.pop()
                future = pool.submit(row, ledger.X[row])
                running[future] = row
                future.add_done_callback(ended.put)
            try:
                future = ended.get(timeout=0.5)
            except queue.Empty:
                continue
            try:
                outcome = pool.outcome(future)
            except Exception as error:  # not the run's fault: start no more, let the others end
                first_error, waiting = first_error or error, []
            else:
                ledger.record(running[future], outcome)
                bar.update()
            del running[future]
            ledger.stop_if_all_failed()
    finally:
        try:
            for future, row in running.items():
                if future.done():
                    with suppress(Exception):
                        if not (outcome := pool.outcome(future)).reason:
                            ledger.record(row, outcome)
        finally:
            pool.close(list(running))
    if first_error:
        raise first_error
