"""A Python simulator in a process of its own, where a crash or a hang costs one run."""

import faulthandler
import functools
import io
import os
import pickle
import queue
import sys
import tempfile
import threading
import traceback
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from subprocess import PIPE
from typing import Any

import cloudpickle

from ...core.arrays import Array
from ..outcome import CRASH, Outcome, RunFailed, call
from ..outputs import require_bounded
from .environment import thread_limits, user_environment
from .process import POLL, Process, RunLimits, tail

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_IDLE_SECONDS = 5  # on a cluster, nobody tells a worker that the last run is over
_idle: dict["_Worker", threading.Timer] = {}
_lock = threading.Lock()


@dataclass(frozen=True)
class Isolated:
    """A pickled simulator. Its workers serve one call of `run`, so none holds stale code."""

    payload: bytes
    path: tuple[str, ...] = field(default_factory=lambda: tuple(sys.path))
    threads: dict[str, str] = field(default_factory=thread_limits)
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __call__(self, row: Array, limits: RunLimits) -> Outcome:
        worker = _take(self.token) or _Worker(self)
        try:
            outcome = worker.evaluate(row, limits)
        except RunFailed as failure:
            stderr = worker.close()
            return Outcome(reason=str(failure), stderr=stderr, again=failure.again)
        except BaseException:
            worker.close()
            raise
        with _lock:
            _idle[worker] = timer = threading.Timer(_IDLE_SECONDS, _retire, [worker])
            timer.daemon = True
            timer.start()
        return outcome

    def close(self) -> None:
        """End this simulator's idle workers."""
        while worker := _take(self.token):
            worker.close(gently=True)


def isolated(simulator: Callable[[Array], Any]) -> Isolated:
    """Pack a simulator for other processes."""
    inner: Any = simulator
    while isinstance(inner, functools.partial) or hasattr(inner, "function"):
        inner = inner.func if isinstance(inner, functools.partial) else inner.function
    name = getattr(inner, "__module__", None) or "__main__"
    # A module that was loaded from a path cannot be imported by name, so it is pickled by value.
    by_value = (
        name != "__main__"
        and name in sys.modules
        and name not in cloudpickle.list_registry_pickle_by_value()
        and not any(finder.find_spec(name.partition(".")[0], None) for finder in sys.meta_path)
    )
    if by_value:
        cloudpickle.register_pickle_by_value(sys.modules[name])
    try:
        return Isolated(cloudpickle.dumps(simulator))
    except Exception as error:
        raise TypeError(
            f"n_jobs, timeout and Dask need a simulator that can be sent to another process, but "
            f"this one cannot be pickled ({error}). Open files, locks and libraries inside the "
            "function, or define it in a module that can be imported."
        ) from error
    finally:
        if by_value:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])


def _take(token: str) -> "_Worker | None":
    with _lock:
        worker = next((w for w in _idle if w.simulator.token == token), None)
        if worker:
            _idle.pop(worker).cancel()
    return worker


def _retire(worker: "_Worker") -> None:
    with _lock:
        waiting = _idle.pop(worker, None)
    if waiting:
        worker.close(gently=True)


class _Worker:
    def __init__(self, simulator: Isolated) -> None:
        self.simulator, self.loaded = simulator, False
        self.log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        path = dict.fromkeys([*sys.path, *simulator.path])
        # Unbuffered, or a crash would lose what the simulator printed last.
        argv = [sys.executable, "-u", "-c", _START, *map(str, path)]
        env = simulator.threads | user_environment()
        self.process = Process(argv, env=env, stdin=PIPE, stdout=PIPE, stderr=self.log)
        self.requests: Any = self.process.popen.stdin
        self.replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._listen, args=[self.process.popen.stdout], daemon=True).start()

    def _listen(self, pipe: Any) -> None:
        with pipe, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self.replies.put(pickle.load(pipe))

    def _ask(self, request: Any, limits: RunLimits) -> Any:
        with suppress(OSError):  # a broken pipe, which is EINVAL on Windows
            self.requests.write(pickle.dumps(request))
            self.requests.flush()
        replies = []

        def answered() -> bool:
            dead = self.process.popen.poll() is not None
            with suppress(queue.Empty):
                replies.append(self.replies.get(timeout=POLL))
            require_bounded("what the run printed", os.fstat(self.log.fileno()).st_size)
            return bool(replies) or dead

        limits.wait(answered)
        if not replies:
            raise self.process.failure(CRASH)
        return replies[0]

    def evaluate(self, row: Array, limits: RunLimits) -> Outcome:
        if not self.loaded:  # imports do not count towards the run's timeout
            if trace := self._ask(self.simulator.payload, replace(limits, timeout=None)):
                raise RuntimeError(f"The simulator cannot be loaded in a new process:\n{trace}")
            self.loaded = True
        self.log.seek(0)  # the worker shares this file offset
        self.log.truncate()
        outcome: Outcome = self._ask(row, limits)
        return replace(outcome, stderr=tail(self.log)) if outcome.reason else outcome

    def close(self, gently: bool = False) -> str:
        """End the process, and give the end of what it printed."""
        with suppress(OSError):
            self.requests.close()
        if gently:  # let the simulator flush its files and hand back its licence
            with suppress(RunFailed):
                RunLimits(timeout=2).wait(self.process.exited)
        self.process.end()
        with self.log:
            return tail(self.log)


def serve() -> None:
    """The worker's side: load the simulator, then answer rows until the pipe closes."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for stream in sys.stdout, sys.stderr:  # in a Windows code page, printing σ would fail the run
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    faulthandler.enable()

    def reply(message: Any) -> None:
        sys.stdout.flush()
        if getattr(message, "stderr", ""):
            print(message.stderr, file=sys.stderr, flush=True)
        replies.write(pickle.dumps(message))
        replies.flush()

    try:
        simulator = pickle.loads(pickle.load(requests))
    except Exception:
        return reply(traceback.format_exc())
    reply("")
    with suppress(EOFError):
        while True:
            reply(call(simulator, pickle.load(requests)))
