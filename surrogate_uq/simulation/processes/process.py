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

import psutil

from ..outcome import TAIL, RunFailed
from . import guard, windows

POLL = 0.05  # seconds between checks of the limits
_PACKAGES = os.path.dirname(os.path.dirname(psutil.__file__))


class Stopped(Exception):
    """The driver cancelled the run."""


@dataclass(frozen=True)
class RunLimits:
    """What ends a run early: its timeout, or cancellation by the driver."""

    timeout: float | None = None
    stopped: Callable[[], bool] = bool

    def wait(self, finished: Callable[[], bool]) -> None:
        """Call `finished`, which blocks for about `POLL` seconds, until it is true."""
        start = time.monotonic()
        while not finished():
            if self.stopped():
                raise Stopped
            if self.timeout is not None and time.monotonic() - start > self.timeout:
                raise RunFailed(f"timed out after {self.timeout:g} s")


class Process:
    """A program under `guard.py`, in a group of its own: Ctrl-C reaches the driver alone."""

    def __init__(self, argv: Sequence[str], **options: Any) -> None:
        if sys.platform == "win32":
            windows.require_batch_safe(argv, str(options.get("cwd", "")))
            options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
        else:
            options["start_new_session"] = True
        start = [sys.executable, "-P", "-S", guard.__file__, _PACKAGES, str(os.getpid())]
        self.popen = subprocess.Popen([*start, *argv], **options)

    def exited(self) -> bool:
        """Wait briefly for the program's end."""
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(POLL)
        return self.popen.returncode is not None

    def end(self) -> None:
        """Kill the program and all that it started."""
        if self.popen.poll() is None:
            # Suspend the guard, or it could exit and orphan its descendants before they are listed.
            if sys.platform != "win32":
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self.popen.pid, signal.SIGSTOP)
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
        if sys.platform == "win32":
            meaning = f" (0x{status:X})" * (status >= 2**31)  # a crash, by its NTSTATUS
        else:
            meaning = "".join(f" ({each.name})" for each in signal.Signals if 128 + each == status)
        return RunFailed(f"{subject} with exit status {status}{meaning}")


def tail(log: IO[bytes]) -> str:
    """The end of a log file."""
    log.seek(max(0, log.seek(0, os.SEEK_END) - TAIL))
    return log.read(TAIL).decode(errors="replace").strip()
