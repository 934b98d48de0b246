"""On a real local Dask cluster."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest

import surrogate_uq as suq
from surrogate_uq.simulation.ledger import SimulatorError
from surrogate_uq.simulation.stored import store_status, stored_runs

distributed = pytest.importorskip("distributed")
X = np.arange(12.0).reshape(-1, 1)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def on_dask(*arguments, **options):
    with joblib.parallel_config(backend="dask"):
        return suq.run(*arguments, **options)


def test_a_worker_killed_midway_loses_nothing(client, tmp_path, until, gone):
    Path("solver.sh").write_text(
        'if [ $1 = 5.0 ] && mkdir "$2/once"; then echo $$ $PPID > "$2/held"; exec sleep 60; fi\n'
        "echo ${1}e1"
    )
    command = suq.Command(["sh", "solver.sh", "{x0}", tmp_path], outputs=["y"])
    with ThreadPoolExecutor() as pool:
        running = pool.submit(on_dask, command, X, store="runs.sqlite")
        until(lambda: Path("held").exists() and Path("held").read_text())
        solver, guard = map(int, Path("held").read_text().split())
        worker = pytest.importorskip("psutil").Process(guard).ppid()
        assert worker in client.run(os.getpid).values()
        os.kill(worker, signal.SIGKILL)
        assert np.array_equal(running.result(60).y, 10 * X)
    assert np.array_equal(stored_runs("runs.sqlite").y, 10 * X)
    until(lambda: gone(solver), 45)


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ({}, [0, 0, 7]),
        ({"OMP_NUM_THREADS": "1"}, [1, 0, 7]),
        ({"MKL_NUM_THREADS": "4", "MALLOC_TRIM_THRESHOLD_": "0"}, [0, 4, 7]),
        ({"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"}, [0, 0, 1]),
    ],
)
@pytest.mark.slow
def test_solvers_get_the_thread_limits_that_the_user_set(before, expected, python):
    script = f"""
    import os, sys, distributed, joblib, surrogate_uq as suq
    names = [name + "_NUM_THREADS" for name in ("OMP", "MKL", "OPENBLAS")]
    for name in [*names, "MALLOC_TRIM_THRESHOLD_", "PYTHONHASHSEED"]:
        os.environ.pop(name, None)
    os.environ.update({before})
    echo = "echo " + " ".join("$((%s + 0))" % name for name in names)
    command = suq.Command(["sh", "-c", echo], outputs=names, unused=["x0"])
    function = lambda x: [int(os.environ.get(name, 0)) for name in names]
    with distributed.Client(n_workers=1, host="127.0.0.1", dashboard_address=None):
        if "OPENBLAS_NUM_THREADS" not in {before}:
            os.environ["OPENBLAS_NUM_THREADS"] = "7"
        with joblib.parallel_config(backend="dask"):
            seen = [suq.run(simulator, [[0.0]]) for simulator in (command, function)]
    seen.append(suq.run(command, [[0.0]]))
    print([runs.y.iloc[0].astype(int).tolist() for runs in seen], file=sys.stderr)
    """
    assert str([expected] * 3) in python(script).communicate()[1]


@pytest.mark.slow
def test_propagate_outlives_a_worker(client, tmp_path):
    def square(X, fatal=False):
        if fatal and len(X) > 16 and os.system(f"mkdir '{tmp_path}/killed' 2>/dev/null") == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return X[:, 0] ** 2

    inputs, options = {"x": suq.normal(mean=0, std=1)}, {"n_samples": 4096, "random_state": 0}
    driver = os.getpid()
    client.wait_for_workers(2)  # with one thread, joblib works in the driver
    with joblib.parallel_config(backend="dask"):
        spread = suq.propagate(lambda X: square(X, os.getpid() != driver), inputs, **options)
    assert (tmp_path / "killed").exists()
    assert spread.to_frame().equals(suq.propagate(square, inputs, **options).to_frame())


def test_a_crash_or_a_hang_spares_the_workers(client):
    def simulator(x):
        if x[0, 0] == 1:
            os.abort()
        time.sleep(60 * (x[0, 0] == 2))
        return x

    client.wait_for_workers(2)
    workers = client.run(os.getpid)
    with pytest.warns(suq.FailedRunsWarning):
        runs = on_dask(simulator, X[X[:, 0] != 2], timeout=600)
    assert len(runs) == len(X) - 2 and "SIGABRT" in runs.reasons[0]
    with pytest.warns(suq.FailedRunsWarning):
        assert "timed out" in on_dask(simulator, [[2.0]], timeout=0.5).reasons[0]
    assert client.run(os.getpid) == workers


def test_stopping_ends_the_runs_on_the_cluster(client, tmp_path, until, gone):
    Path("solver.sh").write_text(
        'if [ $1 = 0.0 ]; then until [ -s "$2/held" ]; do sleep .05; done; exit 1; fi\n'
        'echo $$ >> "$2/held"; exec sleep 60'
    )
    command = suq.Command(["sh", "solver.sh", "{x0}", tmp_path], outputs=["y"])
    client.wait_for_workers(2)
    with pytest.raises(SimulatorError):
        on_dask(command, X[:2], stop_after=1, store="runs.sqlite")
    until(lambda: all(map(gone, Path("held").read_text().split())), 45)
    assert store_status("runs.sqlite").pending == 1
