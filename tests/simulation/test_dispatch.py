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
    until(lambda: gone(solver), 10)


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
        runs = on_dask(simulator, X, timeout=1)
    assert len(runs) == 10 and "SIGABRT" in runs.reasons[0] and "timed out" in runs.reasons[1]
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
    until(lambda: all(map(gone, Path("held").read_text().split())), 10)
    assert store_status("runs.sqlite").pending == 1
