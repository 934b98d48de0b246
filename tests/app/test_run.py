import io
import json
import re
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from surrogate_uq.simulation.outcome import UNANSWERED, Outcome
from surrogate_uq.simulation.stored import store_status, stored_runs

STUDY = """
[inputs]
a = { law = "normal", mean = 10, std = 1 }
n = { law = "integers", low = 1, high = 4 }
m = { categories = ["1", "two"] }
[outputs]
y = {}
[simulator]
command = ["sh", "solver.sh", "{a}", "{n}", "{m}"]
[surrogate]
kind = "chaos"
[analysis]
n_samples = 4096
sensitivity = false
"""
COMMAND = 'command = ["sh", "solver.sh", "{a}", "{n}", "{m}"]'

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the solver is a shell script")


@pytest.fixture
def calls(write, folder, monkeypatch):
    """A solver that gives `a`, logs its calls, and fails for n = 4 while `broken` exists."""
    monkeypatch.setattr(sys, "path", sys.path[:])
    script = f"""
        echo "$@" >> '{folder}/calls'
        if [ "$2" = 4 ] && [ -e '{folder}/broken' ]; then echo no licence >&2; exit 1; fi
        echo "$1"
    """
    write(script, name="solver.sh")
    write(STUDY)
    return lambda: Path("calls").read_text().splitlines()


def unfinish(rows):
    """Leave the store as a driver does that is killed before these rows end."""
    with closing(sqlite3.connect("study.sqlite")) as store, store:
        store.executemany("UPDATE runs SET outputs = NULL WHERE id = ?", [[k] for k in rows])


@pytest.mark.parametrize("method", ["lhs", "sobol"])
def test_more_runs_reuse_the_earlier_ones(cli, write, calls, method):
    write(STUDY + f'[design]\nmethod = "{method}"')
    planned = pd.read_csv(io.StringIO(cli("design study.toml -n 8").stdout))
    cli("run study.toml -n 8")
    np.testing.assert_allclose(stored_runs("study.sqlite").X["a"], planned["a"])
    assert planned["n"].dtype == int
    assert "Of 12 runs, 8 came from the store" in cli("run study.toml -n 12 -j 2").stdout
    cli("run study.toml -n 5")
    assert len(calls()) == len(set(calls())) == 12


@pytest.mark.parametrize("again", ["", "-n 12", "-n 15"])
def test_an_unfinished_extension_resumes_the_same_rows(cli, calls, again):
    cli("run study.toml -n 8")
    cli("run study.toml -n 12")
    unfinish([10, 12])
    assert "10 succeeded, 0 failed, 2 pending" in cli("status study.toml").stdout
    cli(f"run study.toml {again}")
    assert calls()[12:14] == [calls()[9], calls()[11]]


def test_a_changed_law_keeps_finished_runs_and_drops_the_plan(cli, write, calls):
    cli("run study.toml -n 8")
    unfinish(range(3, 9))
    write(STUDY, {"mean = 10": "mean = 100"})
    assert "8 succeeded, 0 failed, 0 pending" in cli("run study.toml -n 8").stdout
    assert [float(call.split()[0]) > 50 for call in calls()[8:]] == [True] * 6


def test_failed_runs_are_shown_kept_and_retried(cli, calls):
    Path("broken").touch()
    assert "6 succeeded, 2 failed" in cli("run study.toml -n 8").stdout
    assert "no licence" in cli("status study.toml -o all.csv").stdout
    every = pd.read_csv("all.csv")
    assert (every["y"].isna() == (every["n"] == 4)).all() and len(every) == 8
    Path("broken").unlink()
    assert "2 failed" in cli("run study.toml").stdout
    assert "8 succeeded, 0 failed" in cli("run study.toml --retry-failed").stdout
    assert len(calls()) == 10


def test_a_changed_simulator_is_refused_until_accepted(cli, refused, calls):
    cli("run study.toml -n 8")
    with open("solver.sh", "a") as file:
        file.write("# a remark\n")
    for line in ("run study.toml -n 9", "analyze study.toml"):
        assert "solver.sh" in (message := refused(line)) and "--accept-changed" in message
    cli("run study.toml -n 9 --accept-changed")
    cli("analyze study.toml")
    assert len(calls()) == 9


def test_a_solver_that_never_works_stops_early_and_can_be_mended(cli, write, calls):
    good = Path("solver.sh").read_text()
    write("echo no mesh >&2; exit 1", name="solver.sh")
    shown = cli("run study.toml -n 20", status=1).stderr
    assert "no mesh" in shown and "stop_after = 0" in shown
    write(good, name="solver.sh")
    assert "20 succeeded, 0 failed" in cli("run study.toml -n 20").stdout


def test_mistakes_come_before_any_run(refused, write, calls):
    assert "-n 40" in refused("analyze study.toml")
    assert "-n 40" in refused("run study.toml")
    write(STUDY, {"[simulator]": '[simulator]\noutputs = ["z"]'})
    assert "no column 'y'" in refused("run study.toml -n 4")
    write(STUDY, {'"sh"': '"./absent"'})
    assert "no executable" in refused("run study.toml -n 4")
    assert not Path("calls").exists()


def test_a_table_and_a_simulator_add_up(cli, write, calls, analysed, refused):
    write(STUDY + '[runs]\ntable = "old.csv"')
    cli("design study.toml -n 8 -o old.csv")
    old = pd.read_csv("old.csv")
    old.assign(y=old["a"]).to_csv("old.csv", index=False)
    assert "own files" in refused("design study.toml -n 8 -o old.csv --force")
    more = pd.read_csv(io.StringIO(cli("design study.toml -n 8").stdout))
    assert not set(more["a"].round(9)) & set(old["a"].round(9))
    cli("run study.toml -n 12")
    assert len(calls()) == 4
    assert "from 12 runs" in cli("analyze study.toml").stdout
    assert analysed()["outputs"]["y"]["mean"]["value"] == pytest.approx(10, abs=0.01)


def test_a_python_function(cli, write, calls, analysed, refused):
    source = "print('loading')\nSCALE = 2\ndef f(m, n, a):\n    return SCALE * a\n"
    write(source, name="model.py")
    write(STUDY, {COMMAND: 'function = "model.py:f"'})
    cli("run study.toml -n 10")
    assert analysed()["outputs"]["y"]["mean"]["value"] == pytest.approx(20, abs=0.01)
    write(source, {"SCALE = 2": "SCALE = 3", "print('loading')": ""}, name="model.py")
    assert "another simulator" in refused("analyze study.toml")


SERVER = """
import functools, sys, umbridge
from aiohttp import web

class Model(umbridge.Model):
    def get_input_sizes(self, config): return [3]
    def get_output_sizes(self, config): return [1]
    def supports_evaluate(self): return True
    def __call__(self, vectors, config): return [[config["scale"] * vectors[0][0]]]

web.run_app = functools.partial(web.run_app, host="127.0.0.1", print=lambda _: print(flush=True))
umbridge.serve_models([Model("forward")], int(sys.argv[1]))
"""


def test_a_um_bridge_server_that_is_gone_by_the_analysis(cli, write, refused, monkeypatch):
    pytest.importorskip("umbridge")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f'umbridge = {{ url = "http://127.0.0.1:{port}", config = {{ scale = 3 }} }}'
    write(STUDY, {COMMAND: address})
    argv = [sys.executable, "-c", SERVER, str(port)]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline()
            cli("run study.toml -n 8")
        finally:
            server.kill()
    assert "--accept-changed" in refused("analyze study.toml")
    found = json.loads(cli("analyze study.toml --json --accept-changed").stdout)
    assert found["outputs"]["y"]["mean"]["value"] == pytest.approx(30, abs=0.03)


def test_runs_that_get_no_answer_stay_pending(cli, write, calls, refused, monkeypatch):
    def unanswered(*arguments):
        return Outcome(reason=f"{UNANSWERED}: HTTP 503", again=True)

    with monkeypatch.context() as patch:
        patch.setattr("surrogate_uq.simulation.dispatch.BACK_OFF", ())
        patch.setattr("surrogate_uq.simulation.commands.launch.Launch.__call__", unanswered)
        assert "8 of 8 runs are still pending" in refused("run study.toml -n 8")
    assert "0 succeeded, 0 failed, 8 pending" in cli("status study.toml").stdout
    assert "8 succeeded, 0 failed, 0 pending" in cli("run study.toml").stdout


@pytest.mark.parametrize("simulator", [COMMAND, 'function = "model.py:f"'])
def test_a_tolerance_makes_run_refine(cli, write, calls, simulator):
    write("def f(a, n, m):\n    return a\n", name="model.py")
    write(STUDY + "[refine]\nrtol = 0.02\ntarget = ['mean']", {COMMAND: simulator})
    assert cli("run study.toml -n 40").stdout.startswith("Converged")
    made = store_status("study.sqlite").succeeded
    assert cli("run study.toml -n 40").stdout.startswith(f"Converged after {made} runs")
    assert store_status("study.sqlite").succeeded == made < 40


@pytest.mark.parametrize("first", ["run study.toml -n 2", "status study.toml"])
def test_refining_drops_the_plan_of_an_earlier_law(cli, write, calls, first):
    cli("run study.toml -n 8")
    unfinish(range(3, 9))
    write(STUDY, {"mean = 10": "mean = 14"})
    cli(first)
    write(STUDY + "[refine]\nrtol = 0.02\ntarget = ['mean']", {"mean = 10": "mean = 14"})
    cli("run study.toml -n 12")
    assert len(calls()) == len(set(calls())) > 8
    assert store_status("study.sqlite").pending == 0


@pytest.mark.parametrize(("option", "size"), [("", 1), ("-j 3", 3)])
def test_a_batch_is_as_large_as_the_jobs(cli, write, calls, monkeypatch, option, size):
    def refine(*arguments, batch_size, **options):
        raise ValueError(f"batches of {batch_size}")

    monkeypatch.setattr("surrogate_uq.app.study.refining.refine", refine)
    write(STUDY + "[refine]\nrtol = 0.02")
    assert f"batches of {size}" in cli(f"run study.toml {option}", status=1).stderr


def test_a_solver_that_changes_midway_or_cannot_start(cli, refused, write, calls):
    write('echo "#" >> "$0"; echo 1', name="solver.sh")
    assert "changed while" in refused("run study.toml -n 4")
    Path("solver").write_bytes(b"#!/bin/sh\r\necho 1\r\n")
    Path("solver").chmod(0o700)
    write(STUDY, {'"sh"': '"./solver"'}, name="other.toml")
    assert "Windows ending" in cli("run other.toml -n 5", status=1).stderr


def test_a_scheduler_file(cli, refused, calls):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.Client(n_workers=1, processes=False, **options) as client:
        client.write_scheduler_file("cluster.json")
        with distributed.get_task_stream(client) as stream:
            assert "4 succeeded" in cli("run study.toml -n 4 --scheduler cluster.json").stdout
    assert sum(str(task["key"]).startswith("run-") for task in stream.data) == 4
    Path("cluster.json").write_text("{}")
    assert "holds no address" in refused("run study.toml --scheduler cluster.json")


def test_from_failed_runs_to_a_report_and_predictions(cli, refused, calls):
    Path("broken").touch()
    cli("run study.toml -n 12")
    assert "12 came from the store" in cli("run study.toml").stdout
    assert "its own file" in refused("analyze study.toml --report m.suq --save m.suq")
    cli("analyze study.toml --report r.html --save m.suq")
    page = Path("r.html").read_text(encoding="utf-8")
    assert "(see run-" in page and str(Path.cwd()) not in page
    Path("points.csv").write_text("a;n;m\n10,250;1;two\n")
    assert '--decimal ","' in refused("predict m.suq points.csv")


def test_a_fill_value_counts_as_failed_unless_it_is_called_real(cli, write, calls, analysed):
    write('if [ "$2" = 4 ]; then echo -9999; else echo "$1"; fi', name="solver.sh")
    said = cli("run study.toml -n 16").stdout
    assert "count as failed" in said and "holds -9999" in said and "missing=[] keeps it" in said
    assert analysed()["outputs"]["y"]["mean"]["value"] == pytest.approx(10, abs=0.1)
    assert "count as failed" in cli("status study.toml").stdout
    write(STUDY, {COMMAND: f"{COMMAND}\nmissing = []"})
    assert "count as failed" not in cli("status study.toml").stdout


@pytest.mark.parametrize("name", ["sag", "y"])
def test_missing_takes_the_name_that_the_study_gives_to_a_bare_number(cli, write, calls, name):
    write("def f(a, n, m): return a * (n < 4)", name="model.py")
    simulator = f'function = "model.py:f"\nmissing = ["{name}=0"]'
    write(STUDY, {COMMAND: simulator, "y = {}": "sag = {}"})
    assert "output 'sag' holds 0" in cli("run study.toml -n 8").stdout
    cli("status study.toml -o all.csv")
    runs = pd.read_csv("all.csv")
    assert list(runs.sag.isna()) == list(runs.n == 4)
    write(STUDY, {COMMAND: simulator.replace("=0", "g=0"), "y = {}": "sag = {}"})
    assert f"'{name}g' is none of" in cli("run study.toml -n 9", status=1).stderr


def test_refining_keeps_bare_numbers_apart_beside_a_table_in_another_order(cli, linear, table):
    table.assign(z=1000 * table.b)[:12].to_csv("runs.csv", index=False)
    Path("model.py").write_text("def f(a, b): return 1000 * b, 2 * a + b")
    simulator = '[simulator]\nfunction = "model.py:f"\noutputs = ["z", "y"]'
    refine = '[refine]\nrtol = 1e-9\ntarget = ["mean"]\nbatch_size = 2'
    linear({"[runs]": f"z = {{}}\n{simulator}\n{refine}\n[runs]"})
    said = cli("run study.toml -n 14").stdout
    means = dict(re.findall(r"^mean of (\w) +(\S+)", said, re.MULTILINE))
    assert "2 succeeded" in said.splitlines()[-1]
    assert [float(means["y"]), float(means["z"])] == pytest.approx([25, 5000], rel=0.01)


def test_refining_gives_the_unit_of_a_derived_output(cli, linear):
    Path("model.py").write_text("def f(a, b): return 2 * a + b")
    more = '[simulator]\nfunction = "model.py:f"\n[derived]\nz = "abs(y)"'
    refine = '[refine]\nrtol = 0.1\ntarget = ["mean"]\noutput = "z"'
    linear({"above = 28": 'unit = "mm"', "[runs]": f"{more}\n{refine}\n[runs]"})
    assert re.search(r"^mean.* mm", cli("run study.toml -n 42").stdout, re.MULTILINE)
