import subprocess
import sys
import textwrap
import time
from types import SimpleNamespace

import psutil
import pytest


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


@pytest.fixture
def until():
    def wait(condition, seconds=60):
        end = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < end, "waited in vain"
            time.sleep(0.02)

    return wait


@pytest.fixture
def time_passes_while(monkeypatch):
    """Stop the clock of the timeouts unless `condition()` holds, so that load trips none."""

    def set_clock(condition):
        def monotonic():
            clock.now += 60 * bool(condition())
            return clock.now

        clock = SimpleNamespace(now=0, monotonic=monotonic)
        monkeypatch.setattr("surrogate_uq.simulation.processes.process.time", clock)

    return set_clock


@pytest.fixture
def gone():
    def is_gone(pid):
        try:
            return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return is_gone


@pytest.fixture
def python():
    """Start a script as a process of its own."""
    started = []

    def start(script, *arguments):
        argv = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
        started.append(subprocess.Popen(argv, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stderr.close()
