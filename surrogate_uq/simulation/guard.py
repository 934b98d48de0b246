"""Runs one program, and ends its whole process tree if the process that asked for it dies.

Started as a script, once for each run of an executable, so it imports as little as it can.
A program that a signal ended gives the exit status 128 + the signal's number, as in a shell.
"""

import os
import site
import subprocess
import sys
import threading
import time
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36  # <linux/prctl.h>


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


def _watch(parent: int, child: "subprocess.Popen[bytes]") -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    child.kill()


def _guard(parent: int, argv: list[str]) -> int:
    if sys.platform == "linux":
        import ctypes

        # Adopt orphans, so that a process that detaches itself is still found in the tree.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        child = subprocess.Popen(argv)
    except OSError as error:
        cause = error.strerror
        if isinstance(error, FileNotFoundError) and os.path.isfile(argv[0]):
            cause = "the interpreter on its #! line is missing, or the line has a Windows ending"
        print(f"Cannot start {argv[0]}: {cause}.", file=sys.stderr)
        return 127
    threading.Thread(target=_watch, args=(parent, child), daemon=True).start()
    if sys.platform == "linux":
        while (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)) is not None:
            if ended.si_pid == child.pid:
                break
            os.waitpid(ended.si_pid, 0)
    status = child.wait()
    if status:
        site.main()  # put off by -S, for a quick start; psutil needs it
        end_descendants(os.getpid())
    return 128 - status if status < 0 else status


if __name__ == "__main__":
    sys.exit(_guard(int(sys.argv[1]), sys.argv[2:]))
