"""A child process with a time limit, whose whole tree can be ended."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

from . import guard
from .outcome import TAIL, RunFailed

POLL = 0.05  # seconds between looks at a limit


class Stopped(Exception):
    """The driver no longer wants the run."""


@dataclass(frozen=True)
class Limits:
    """What ends a run early: its timeout, or the driver's wish."""

    timeout: float | None = None
    stopped: Callable[[], bool] = bool

    def wait(self, finished: Callable[[], bool]) -> None:
        """Call `finished`, which blocks for about `POLL` seconds, until it says yes."""
        start = time.monotonic()
        while not finished():
            if self.stopped():
                raise Stopped
            if self.timeout is not None and time.monotonic() - start > self.timeout:
                raise RunFailed(f"timed out after {self.timeout:g} s")


class Process:
    """A program under `guard.py`, in a session of its own: Ctrl-C reaches the driver alone."""

    def __init__(self, argv: Sequence[str], **options: Any) -> None:
        guarded = [sys.executable, "-P", "-S", guard.__file__, str(os.getpid()), *argv]
        self.popen = subprocess.Popen(guarded, start_new_session=True, **options)

    def exited(self) -> bool:
        """Wait briefly for the program's end."""
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(POLL)
        return self.popen.returncode is not None

    def end(self) -> None:
        """Kill the program and all that it started."""
        if self.popen.poll() is None:
            # Held still, the guard cannot exit and let go of the tree before it has been walked.
            if sys.platform != "win32":
                self.popen.send_signal(signal.SIGSTOP)
            guard.end_descendants(self.popen.pid)
            self.popen.kill()
        if self.popen.wait() and sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.popen.pid, signal.SIGKILL)

    def failure(self, subject: str) -> RunFailed:
        """How the program ended, in words."""
        status = self.popen.wait()
        if status < 0:  # the guard was hit too, as when a batch job reaches its time limit
            return RunFailed(f"the run was ended from outside by signal {-status}", again=True)
        names = {128 + number: f" ({number.name})" for number in signal.Signals}
        return RunFailed(f"{subject} with exit status {status}{names.get(status, '')}")


def tail(log: IO[bytes]) -> str:
    """The end of a log file."""
    log.seek(max(0, log.seek(0, os.SEEK_END) - TAIL))
    return log.read(TAIL).decode(errors="replace").strip()
