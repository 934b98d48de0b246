"""A UM-Bridge server that is busy, or drops the connection."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import surrogate_uq as suq
from surrogate_uq.simulation.storage.store import opened
from surrogate_uq.simulation.stored import store_status, stored_runs

umbridge = pytest.importorskip("umbridge")
X = np.arange(6.0).reshape(-1, 1)
STORE = "runs.sqlite"
FAULTS = [503, 502, 429, "503 in JSON", "dropped", "cut short", "cut short, no length"]


class Handler(BaseHTTPRequestHandler):
    """Gives ten times the input, unless `server.fault(input)` says what goes wrong."""

    def log_message(self, *arguments):
        pass

    def send(self, status, body, missing=0):
        self.send_response(status)
        if missing is not None:
            self.send_header("Content-Length", len(body) + missing)
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        self.send(200, '{"protocolVersion": 1.0, "models": ["forward"]}')

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/Evaluate":
            if self.server.starting:
                return self.send(self.server.starting.pop(), "")
            return self.send(200, '{"support": {"Evaluate": true}, "inputSizes": [1]}')
        self.server.seen.append(x := request["input"][0][0])
        match self.server.fault(x):
            case None:
                self.send(200, json.dumps({"output": [[10 * x]]}))
            case int(status):
                self.send(status, "<html>Try later</html>")
            case "503 in JSON" | "500 in JSON" as fault:
                self.send(int(fault[:3]), '{"error": {"type": "Trouble", "message": "no mesh"}}')
            case "cut short":
                self.send(200, '{"output": [[1', missing=5)
            case "cut short, no length":
                self.send(200, '{"output": [[1', missing=None)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for module in ("dispatch", "bridge"):
        monkeypatch.setattr(f"surrogate_uq.simulation.{module}.BACK_OFF", (0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.starting, server.fault = [], [], lambda x: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        server.model = umbridge.HTTPModel(f"http://127.0.0.1:{server.server_port}", "forward")
        yield server
        server.shutdown()


def counts():
    status = store_status(STORE)
    return status.succeeded, status.failed, status.pending


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_outlasted(server, fault):
    server.starting = [503, 503]
    server.fault = lambda x: fault if server.seen.count(x) < 3 else None
    assert np.array_equal(suq.run(server.model, X).y, 10 * X)


def test_the_pause_is_no_part_of_the_timeout(server, monkeypatch):
    def sleep(seconds):  # time passes only in the pause
        clock.now += seconds

    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now, sleep=sleep)
    for module in ("dispatch", "processes.process"):
        monkeypatch.setattr(f"surrogate_uq.simulation.{module}.time", clock)
    monkeypatch.setattr("surrogate_uq.simulation.dispatch.BACK_OFF", (3,))
    server.fault = lambda x: 503 if len(server.seen) == 1 else None
    assert suq.run(server.model, [[2.0]], timeout=2.5).y["y"].tolist() == [20]
    assert clock.now >= 3


@pytest.mark.parametrize(("fault", "n_jobs"), [*((fault, None) for fault in FAULTS), (503, 1)])
def test_a_lasting_fault_leaves_the_runs_pending(server, fault, n_jobs):
    server.fault = lambda x: fault if x else None
    with pytest.warns(suq.FailedRunsWarning, match="5 of 6 runs are still pending"):
        runs = suq.run(server.model, X, store=STORE, n_jobs=n_jobs)
    assert counts() == (1, 0, 5) and runs.failed.empty and stored_runs(STORE).failed.empty
    assert max(server.seen) == 3
    server.fault = lambda x: None
    assert np.array_equal(suq.run(server.model, X, store=STORE).y, 10 * X)


@pytest.mark.parametrize("fault", [500, "500 in JSON"])
def test_an_error_of_the_model_is_a_failed_run(server, fault):
    server.fault = lambda x: fault if x == 2 else None
    with pytest.warns(suq.FailedRunsWarning, match="1 of 6 runs failed"):
        suq.run(server.model, X, store=STORE)
    assert counts() == (5, 1, 0) and len(server.seen) == 6


@pytest.mark.filterwarnings("ignore::surrogate_uq.FailedRunsWarning")
def test_rows_that_never_get_an_answer_do_not_hold_up_the_rest(server, tmp_path):
    server.fault = lambda x: "dropped" if x < 3 else None
    suq.run(server.model, X, store=STORE)
    assert suq.run(server.model, X, store=STORE).y["y"].tolist() == [30, 40, 50]
    with opened(tmp_path / STORE, write=True) as store:
        store.forget_pending()
    assert counts() == (3, 0, 0)


@pytest.mark.parametrize("store", [None, STORE])
def test_refine_stops_and_learns_no_crash(server, store):
    inputs, options = {"x": stats.norm(5)}, {"target": suq.Mean(), "random_state": 0}
    server.fault = lambda x: 503 if len(server.seen) > 2 else None
    with pytest.raises(ConnectionError, match="pending") as caught:
        suq.refine(server.model, inputs, store=store, **options)
    runs = stored_runs(STORE) if store else caught.value.runs
    assert len(runs) == 2 and runs.failed.empty


def test_pending_rows_are_taken_up_by_their_labels(server):
    inputs = {"n": suq.Categorical({8: 0.2, 4: 0.5, 6: 0.3})}
    server.fault = lambda x: 503 if x == 6 else None
    with pytest.warns(suq.FailedRunsWarning):
        suq.run(server.model, [[8], [6]], inputs, store=STORE)
    server.seen, server.fault = [], lambda x: 503
    with pytest.raises(ConnectionError):
        suq.refine(server.model, inputs, target=suq.Mean(), store=STORE, random_state=0)
    assert repr(server.seen[0]) == "6"


def test_a_count_is_sent_as_an_integer(server):
    suq.run(server.model, [[3.0]], {"n": stats.poisson(3)})
    suq.run(server.model, [[3.0]], {"x": stats.norm(3)})
    assert repr(server.seen) == "[3, 3.0]"
