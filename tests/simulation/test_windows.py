"""Stand-ins for what Windows does differently. None of this runs on Windows itself."""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import surrogate_uq as suq
from surrogate_uq.core.export import write_csv
from surrogate_uq.simulation.processes import guard, process
from surrogate_uq.simulation.processes.windows import require_batch_safe
from surrogate_uq.simulation.stored import stored_runs

pytestmark = pytest.mark.filterwarnings("ignore::surrogate_uq.FailedRunsWarning")


@pytest.fixture
def launcher(tmp_path):
    """As in a Windows virtual environment, `sys.executable` starts Python as its child."""
    path = tmp_path / "python launcher"
    path.write_text(f'#!/bin/sh\n{shlex.quote(sys.executable)} "$@"\nexit $?\n')
    path.chmod(0o700)
    return str(path)


@pytest.fixture
def platform(monkeypatch):
    def pretend(module):
        stand_in = SimpleNamespace(**vars(sys) | {"platform": "win32"})
        monkeypatch.setattr(f"surrogate_uq.simulation.{module}.sys", stand_in)

    return pretend


def test_runs_go_on_behind_a_launcher(launcher, monkeypatch):
    monkeypatch.setattr(sys, "executable", launcher)
    command = suq.Command(["sh", "-c", "sleep 1; echo {x0}"], outputs=["y"])
    assert suq.run(command, [[1.5]]).y["y"].tolist() == [1.5]
    assert suq.run(lambda x: 2 * x, [[1.5]], n_jobs=1).y["y"].tolist() == [3]


def test_a_timeout_ends_the_tree_behind_a_launcher(
    launcher, monkeypatch, until, gone, time_passes_while
):
    monkeypatch.setattr(sys, "executable", launcher)
    command = suq.Command(["sh", "-c", "sleep 60 & echo $! $$ > pids; wait # {x0}"], outputs=["y"])
    time_passes_while(lambda: any(path.read_text() for path in Path().glob("run-0-*/pids")))
    assert "timed out" in suq.run(command, [[1.5]], timeout=2).reasons[0]
    until(lambda: all(map(gone, next(Path().glob("run-0-*/pids")).read_text().split())), 45)


def test_a_killed_driver_ends_the_tree_behind_a_launcher(launcher, python, until, gone):
    script = """
    import sys, surrogate_uq as suq
    sys.executable = sys.argv[1]
    solver = "sleep 60 & echo $! $$ > ../pids; wait # {x0}"
    suq.run(suq.Command(["sh", "-c", solver], outputs=["y"], workdir="."), [[1.5]])
    """
    driver = python(script, launcher)
    until(lambda: Path("pids").exists() and Path("pids").read_text())
    driver.kill()
    until(lambda: all(map(gone, Path("pids").read_text().split())), 45)


def test_a_crash_keeps_its_status_and_ctrl_c_stays_with_the_driver(platform, monkeypatch):
    started = {}

    def popen(argv, **options):
        started.update(options)
        return SimpleNamespace(wait=lambda: 0xC0000005)

    platform("processes.process")
    platform("processes.guard")
    monkeypatch.setattr(subprocess, "Popen", popen)
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    assert str(process.Process(["solver.exe"]).failure("it ended")).endswith("(0xC0000005)")
    assert started == {"creationflags": 0x200}
    for name in ("_watch", "end_descendants"):
        monkeypatch.setattr(guard, name, lambda pid: None)
    status = guard._guard(os.getpid(), ["solver.exe"])
    assert -(2**31) <= status < 0 and status % 2**32 == 0xC0000005


def test_a_program_is_found_without_its_suffix(platform):
    platform("commands.launch")
    platform("commands.command")
    Path("solver.exe").write_text('#!/bin/sh\necho "$LOAD"\n')
    Path("solver.exe").chmod(0o700)
    command = suq.Command(["solver"], outputs=["y"], env={"Load": "{x0}"})
    assert suq.run(command, [[1.5]]).y["y"].tolist() == [1.5]


@pytest.mark.parametrize("argument", ["R&D", "a|b", "<5", "x^2", "5% Cr", '2" pipe', "a\nb"])
def test_what_cmd_would_garble_is_refused(argument):
    require_batch_safe([r"C:\solver.exe", argument], r"C:\runs")
    with pytest.raises(ValueError, match=r"cmd\.exe.*template"):
        require_batch_safe([r"C:\solver.BAT", argument], r"C:\runs")


def test_a_batch_file_needs_a_drive_letter():
    require_batch_safe([r"C:\R & D\solver.cmd", "-1.5e-05", "mild steel"], r"Z:\runs")
    require_batch_safe(["solver.exe"], r"\\server\share\runs")
    with pytest.raises(ValueError, match="workdir="):
        require_batch_safe(["solver.cmd"], r"\\server\share\runs")


def test_a_code_page_does_not_fail_a_run(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert suq.run(lambda x: print("σ") or x, [[1.5]], n_jobs=1).y["y"].tolist() == [1.5]


@pytest.mark.parametrize("name", ["runs.sqlite", "50% #1 é?.sqlite"])
def test_a_store_on_a_share(name, monkeypatch):
    monkeypatch.setattr(Path, "as_uri", lambda path: f"file://server/share{path}")
    suq.run(abs, [[-1.5]], store=name)
    assert Path(name).is_file() and stored_runs(name).y["y"].tolist() == [1.5]


def test_a_copy_is_never_read_only():
    Path("mesh").write_text("")
    Path("mesh").chmod(0o444)
    suq.run(suq.Command(["echo", "{x0}"], outputs=["y"], files=["mesh"], keep="all"), [[1.5]])
    assert next(Path().glob("run-0-*/mesh")).stat().st_mode & 0o200


def test_a_file_that_excel_holds_is_named(monkeypatch):
    def held(source, target):
        raise PermissionError(13, "Access is denied", str(source))

    monkeypatch.setattr(os, "replace", held)
    with pytest.raises(PermissionError, match=r"runs\.csv.*close it"):
        write_csv(pd.DataFrame({"y": [1]}), "runs.csv")
    assert not os.listdir()
