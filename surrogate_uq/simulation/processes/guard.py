"""Runs one program, and ends its whole process tree if the process that asked for it dies.

Started as a script, once for each run of an executable, so it imports as little as it can.
A program that a signal ended gives the exit status 128 + the signal's number, as in a shell.
"""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36  # <linux/prctl.h>
_POLL = 0.3  # seconds between checks that the driver is alive
_ending = threading.Lock()  # the guard must not exit while the tree is being ended


def end_descendants(pid: int) -> None:
    """Kill all that descends from a process, and what that starts in the meantime."""
    import psutil

    ended: set[psutil.Process] = set()
    with suppress(psutil.NoSuchProcess):
        while found := set(psutil.Process(pid).children(recursive=True)) - ended:
            for process in found:
                with suppress(psutil.Error):
                    process.kill()
            ended |= found


def _watch(driver: int) -> None:
    """The driver need not be this process's parent: on Windows, a launcher stands between."""
    time.sleep(_POLL)  # a short run is over before psutil is needed
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(driver)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_POLL)
    with _ending:
        end_descendants(os.getpid())


def _guard(driver: int, argv: list[str]) -> int:
    if sys.platform == "linux":
        import ctypes

        # Adopt orphans, so that a process that detaches itself is still found in the tree.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        child = subprocess.Popen(argv, stdin=0, stdout=1, stderr=2)  # explicit for Windows
    except OSError as error:
        cause = error.strerror
        if isinstance(error, FileNotFoundError) and os.path.isfile(argv[0]):
            cause = "the interpreter on its #! line is missing, or the line has a Windows ending"
        print(f"Cannot start {argv[0]}: {cause}.", file=sys.stderr)
        return 127
    threading.Thread(target=_watch, args=[driver], daemon=True).start()
    if sys.platform == "linux":
        while (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)) is not None:
            if ended.si_pid == child.pid:
                break
            os.waitpid(ended.si_pid, 0)
    status = child.wait()
    with _ending:
        if status:
            end_descendants(os.getpid())
    if status >= 2**31:  # Windows reports a crash unsigned, and sys.exit takes it signed
        return status - 2**32
    return 128 - status if status < 0 else status


if __name__ == "__main__":
    sys.path.append(sys.argv[1])  # psutil's folder: -S skips site-packages, for a quick start
    sys.exit(_guard(int(sys.argv[2]), sys.argv[3:]))
