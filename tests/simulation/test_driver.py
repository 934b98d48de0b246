import ctypes
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

import surrogate_uq as suq
from surrogate_uq.simulation.ledger import SimulatorError

X = np.arange(8.0).reshape(-1, 1)


def test_default_is_one_call_per_row_in_this_process():
    calls = []

    def simulator(rows):
        calls.append(rows.shape)
        rows *= 2
        return rows[:, 0]

    runs = suq.run(simulator, X)
    assert calls == [(1, 1)] * 8
    assert runs.y["y"].tolist() == (2 * runs.X["x0"]).tolist() == list(range(0, 16, 2))


@pytest.mark.parametrize(
    ("result", "names"),
    [
        ([[1, 2]], ["y0", "y1"]),
        ((1, 2), ["y0", "y1"]),
        ({"a": 1, "b": np.array([2])}, ["a", "b"]),
        (pd.DataFrame({"a": [1], "b": [2]}), ["a", "b"]),
        (pd.DataFrame([[1, 2]]), ["y0", "y1"]),
        (pd.Series({"a": 1, "b": 2}), ["a", "b"]),
    ],
)
def test_output_names(result, names):
    y = suq.run(lambda _: result, X[:1]).y
    assert (list(y), y.iloc[0].tolist()) == (names, [1, 2])


def test_outputs_are_matched_by_name_between_runs():
    runs = suq.run(lambda x: {"a": 1, "b": 2} if x[0, 0] else {"b": 2, "a": 1}, X)
    assert set(runs.y["a"]) == {1}


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: sys.exit(3), "SystemExit: 3"),
        (lambda: np.nan, "NaN"),
        (lambda: np.inf, "infinite"),
        (lambda: np.ma.masked_all(1), "NaN"),
        (lambda: None, "None"),
        (lambda: 1j, "real numbers"),
        (lambda: [1, 2], "others gave"),
    ],
)
def test_a_fault_costs_its_run_alone(fault, reason):
    with pytest.warns(suq.FailedRunsWarning, match="1 of 8"):
        runs = suq.run(lambda x: fault() if x[0, 0] == 3 else x, X)
    assert list(runs.X.index) == list(runs.y.index) == [0, 1, 2, 4, 5, 6, 7]
    assert list(runs.failed.index) == [3]
    assert reason in runs.reasons[0]


def test_from_function_gets_names_and_labels():
    inputs = {"metal": suq.Categorical({"tin": 0.5, "steel": 0.5}), "load": 2.0}
    model = suq.from_function(lambda load, metal: load * len(metal))
    runs = suq.run(model, [[1, 2], [0, 2]], inputs)
    assert runs.X["metal"].tolist() == ["steel", "tin"]
    assert runs.y["y"].tolist() == [10, 6]


def test_segfault_and_timeout_in_workers(gone, time_passes_while):
    def simulator(x):
        print("working on", x[0, 0])
        if x[0, 0] == 1:
            ctypes.string_at(0)
        if x[0, 0] == 2:
            Path("pid").write_text(str(subprocess.Popen(["sleep", "60"]).pid))
            time.sleep(60)
        return x + 1

    Path("pid").touch()
    time_passes_while(lambda: (pid := Path("pid").read_text()) and not gone(pid))
    with pytest.warns(suq.FailedRunsWarning):
        runs = suq.run(simulator, X, n_jobs=1, timeout=1)
    assert runs.y["y"].tolist() == [1, 4, 5, 6, 7, 8]
    assert "SIGSEGV" in runs.reasons[0] and "working on 1.0" in runs.reasons[0]
    assert "working on 0.0" not in runs.reasons[0]
    assert "timed out after 1 s" in runs.reasons[1]
    assert gone(Path("pid").read_text())


def test_the_limit_on_printing_holds_for_each_run_of_a_worker(monkeypatch):
    def simulator(x):
        print("." * 600_000)
        while x[0, 0] == 5:
            print("." * 1000)
        return x

    monkeypatch.setattr("surrogate_uq.simulation.outputs.MOST_BYTES", 2**20)
    with pytest.warns(suq.FailedRunsWarning, match="passed 1 MiB"):
        assert list(suq.run(simulator, X, timeout=60).failed.index) == [5]


def test_joblib_config_sets_the_jobs_and_no_worker_is_left(gone):
    with joblib.parallel_config(n_jobs=2):
        pids = set(suq.run(lambda _: os.getpid(), X).y["y"])
    assert len(pids) == 2 and os.getpid() not in pids
    assert all(map(gone, pids))


def test_retries():
    calls = []
    runs = suq.run(lambda x: calls.append(1) or 1 / (len(calls) % 3 == 0), X, retries=2)
    assert (len(runs), len(calls)) == (8, 24)


def test_stops_when_the_first_runs_all_fail():
    calls = []
    with pytest.raises(SimulatorError, match=r"(?s)first 5 runs.*ZeroDivisionError"):
        suq.run(lambda x: calls.append(1) or 1 / 0, X)
    assert len(calls) == 5
    with pytest.warns(suq.FailedRunsWarning):
        assert len(suq.run(lambda x: 1 / 0, X, stop_after=None).failed) == 8


def test_quick_failures_do_not_outvote_a_slow_success():
    script = (
        "echo $1 >> log; [ $1 = 0.0 ] || exit 1; until grep -q 7 $2; do sleep .05; done; echo 1"
    )
    argv = ["sh", "-c", script.replace("log", "$2"), "sh", "{x0}", Path("log").resolve()]
    with pytest.warns(suq.FailedRunsWarning):
        assert len(suq.run(suq.Command(argv, outputs=["y"]), X, n_jobs=2)) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"X": [1, 2]}, "one row per run"),
        ({"X": [[np.nan]]}, "Row 0 of X"),
        ({"X": pd.DataFrame({"metal": ["tin"]})}, "Give inputs="),
        ({"X": [[-1]], "inputs": {"m": suq.Categorical({"a": 0.5, "b": 0.5})}}, "a position"),
        ({"timeout": 0}, "timeout"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"retries": -1}, "retries"),
        ({"simulator": "solver"}, "must be a function"),
        ({"simulator": lambda x, lock=threading.Lock(): x, "n_jobs": 2}, "pickled"),  # noqa: B008
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        suq.run(**{"simulator": abs, "X": X, **options})
