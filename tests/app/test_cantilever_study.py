"""The finite-element cantilever as a separate program, from its study file to a report."""

import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from surrogate_uq.simulation.storage.store import opened
from surrogate_uq.simulation.stored import store_status

EXAMPLE = Path(__file__).parents[2] / "examples" / "cantilever"
RUNS = 10
MEAN = 3.2163  # from the 60 runs of the example's table


def test_the_demo(analysed):
    found = analysed(f"'{EXAMPLE / 'study.toml'}'")
    deflection = found["outputs"]["deflection"]
    assert found["warnings"] == []
    assert deflection["mean"]["value"] == pytest.approx(MEAN, rel=1e-3)
    assert 0.004 < deflection["probability"]["value"] < 0.005


def finished():
    with suppress(FileNotFoundError):
        return store_status("simulator.sqlite").succeeded
    return 0


def stored():
    with opened(Path("simulator.sqlite").resolve()) as store:
        return store.everything()


@pytest.mark.parametrize("on_dask", [False, True], ids=["processes", "dask"])
@pytest.mark.slow
def test_killed_halfway_and_resumed(cli, analysed, on_dask):
    pytest.importorskip("skfem")
    for name in ("simulator.toml", "solver.py"):
        shutil.copy(EXAMPLE / name, name)
    with ExitStack() as stack:
        line = f"run simulator.toml -n {RUNS} -j 2"
        if on_dask:
            cluster = pytest.importorskip("distributed").LocalCluster(
                n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
            )
            line += f" --scheduler {stack.enter_context(cluster).scheduler_address}"
        script = "from surrogate_uq.app.cli import main; main()"
        driver = stack.enter_context(
            subprocess.Popen([sys.executable, "-c", script, *line.split()])
        )
        stack.callback(driver.kill)
        end = time.monotonic() + 180
        while finished() < RUNS // 2:
            assert driver.poll() is None and time.monotonic() < end
            time.sleep(0.02)
        driver.kill()
        driver.wait()
        before = stored()
        done = finished()
        assert done < RUNS
        assert f"{done} came from the store" in cli(line).stdout
    after = stored()
    assert [row for row, _ in after] == [row for row, _ in before] and finished() == RUNS
    assert all(old == new for (_, old), (_, new) in zip(before, after) if old)  # timings too
    cli("analyze simulator.toml --report report.html")
    page = Path("report.html").read_text(encoding="utf-8")
    assert f"from {RUNS} runs" in page and "Mean of deflection" in page and ">3.2" in page
