"""`surrogate-uq serve`, with the real client on the loopback address; other addresses by mocks."""

import gzip
import re
import signal
import socket
import struct
import subprocess
import sys
from contextlib import contextmanager
from unittest.mock import MagicMock

import numpy as np
import psutil
import pytest
import requests
import umbridge
from click.testing import CliRunner

import surrogate_uq as suq
from surrogate_uq.app import serving
from surrogate_uq.app.cli import main

POINT = [[0.3, 1.4]]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    inputs = suq.Inputs({"a": suq.uniform(low=0, high=1), "b": suq.uniform(low=1, high=2)})
    X = np.asarray(suq.design(inputs, 20, random_state=0))
    Y = np.column_stack([X[:, 0] * X[:, 1], X[:, 0] ** 2, X[:, 0] - 3 * X[:, 1]])
    path = tmp_path_factory.mktemp("serving") / "model.suq"
    suq.save(suq.PolynomialChaosSurrogate(inputs, random_state=0).fit(X, Y), path)
    return path


@contextmanager
def started(saved):
    start = "from surrogate_uq.app.cli import main; main()"
    command = [sys.executable, "-c", start, "serve", str(saved), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            urls = (found[0] for line in process.stderr if (found := re.search(r"http\S+", line)))
            yield next(urls), process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def server(saved):
    with started(saved) as running:
        yield running


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return umbridge.HTTPModel(server[0], "forward")


def test_the_client_gets_the_predictions_of_the_saved_model(client, saved):
    mean, std = suq.load(saved).predict(POINT, return_std=True)
    assert (client.get_input_sizes(), client.get_output_sizes()) == ([2], [3])
    assert client(POINT) == mean.tolist()
    assert client.get_output_sizes({"return_std": True}) == [3, 3]
    assert client(POINT, {"return_std": True}) == [*mean.tolist(), *std.tolist()]


def test_derivatives_match_the_closed_form(client):
    jacobian = np.array([[1.4, 0.3], [0.6, 0], [1, -3]])
    assert client.gradient(0, 0, POINT, [1, 2, 3]) == pytest.approx([1, 2, 3] @ jacobian, abs=1e-4)
    assert client.apply_jacobian(0, 0, POINT, [2, 1]) == pytest.approx(jacobian @ [2, 1], abs=1e-4)
    assert not client.supports_apply_hessian()
    with pytest.raises(Exception, match="outWrt must be 0"):
        client.gradient(1, 0, POINT, [1, 2, 3], {"return_std": True})


def test_it_listens_on_loopback_alone(server):
    sockets = psutil.Process(server[1].pid).net_connections()
    assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]


@pytest.mark.parametrize(
    ("point", "config", "message"),
    [
        ([[0.3]], {}, "Expected 2 but got 1"),
        ([[0.3, "1.4"]], {}, "input.0.1: Input should be a valid number"),
        (POINT, {"std": True}, "config.std"),
        ([[0.5] * 100_000], {}, "limited to"),
    ],
    ids=["short", "text", "config", "oversized"],
)
def test_the_client_shows_what_is_wrong_and_the_server_goes_on(client, point, config, message):
    with pytest.raises(Exception, match=message):
        client(point, config)
    assert client(POINT)[0][0] == pytest.approx(0.42)


@pytest.mark.parametrize(
    ("route", "body", "headers", "status", "message"),
    [
        ("Evaluate", b'{"name": ', {}, 400, "Invalid JSON"),
        ("Evaluate", b"[" * 5000, {}, 400, "Invalid JSON"),
        ("Evaluate", b"\xff\xfe", {}, 400, "decode"),
        ("Evaluate", b"[]", {}, 400, "object"),
        ("Evaluate", b'{"name": "forward"}', {}, 400, "input: Field required"),
        ("Evaluate", b'{"name": "forward", "input": [[NaN, 1]]}', {}, 400, "finite"),
        ("Evaluate", b'{"name": "other", "input": [[0, 1]]}', {}, 400, "not found"),
        ("Evaluate", gzip.compress(b" " * 10**6), {"Content-Encoding": "gzip"}, 413, "limited"),
        ("Gradient", b'{"name": "forward", "input": [[0, 1]]}', {}, 400, "outWrt"),
        ("EvaluateShMem", b"{}", {}, 404, "/Evaluate"),
        ("Info", b"{}", {}, 405, "GET"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_request_gets_a_message(client, route, body, headers, status, message):
    reply = requests.post(f"{client.url}/{route}", data=body, headers=headers, timeout=30)
    assert reply.status_code == status
    assert message in reply.json()["error"]["message"]
    assert client(POINT)[0][0] == pytest.approx(0.42)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_clients_that_drop_or_stall_log_nothing_and_do_not_hold_up_the_end(saved):
    def half_a_request(url):
        client = socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), timeout=30)
        client.sendall(
            b"POST /Evaluate HTTP/1.1\r\nHost: here\r\nExpect: 100-continue\r\n"
            b"Content-Length: 99\r\n\r\n{"
        )
        assert b"100 Continue" in client.recv(99)  # the server now waits for the rest
        return client

    with started(saved) as (url, process):
        for reset in (0, 1):
            with half_a_request(url) as dropped:
                dropped.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0))
        with half_a_request(url):
            process.send_signal(signal.SIGTERM)
            assert process.wait(45) == 0  # aiohttp by itself waits a minute
        assert process.stderr.read() == ""


def test_a_category_has_numbers_and_no_gradient():
    inputs = suq.Inputs(
        {"a": suq.uniform(low=0, high=1), "kind": suq.Categorical({"x": 0.5, "y": 0.5})}
    )
    X = np.asarray(inputs.sample(20, random_state=0))
    fitted = suq.PolynomialChaosSurrogate(inputs, random_state=0).fit(X, X[:, 0] + 2 * X[:, 1])
    model = serving.ServedModel(fitted, "forward")
    assert not model.supports_gradient() and not model.supports_apply_jacobian()
    assert "{0.0: 'x', 1.0: 'y'}" in model.describe()
    assert model([[0.5, 1]]) == [[pytest.approx(2.5)]]
    with pytest.raises(ValueError, match="kind"):
        model([[0.5, 7]])
    with pytest.warns(suq.ExtrapolationWarning, match="outside the runs") as caught:
        model([[9, 1]]), model([[10, 1]])
    assert len(caught) == 1


@pytest.mark.parametrize(("host", "warns"), [("192.0.2.1", True), ("::", True), ("::1", False)])
def test_another_address_is_passed_on_with_a_warning(saved, monkeypatch, host, warns):
    create = MagicMock()
    create.return_value.__enter__.return_value.getsockname.return_value = host, 4242
    monkeypatch.setattr(socket, "create_server", create)
    monkeypatch.setattr(serving.web, "run_app", MagicMock())
    done = CliRunner().invoke(main, ["serve", str(saved), "--host", host])
    assert done.exit_code == 0 and create.call_args.args == ((host, 4242),)
    assert ("no password" in done.stderr) == warns


def test_an_empty_host_is_refused(saved, monkeypatch):
    monkeypatch.setattr(socket, "create_server", create := MagicMock())
    monkeypatch.setattr(serving.web, "run_app", MagicMock())
    done = CliRunner().invoke(main, ["serve", str(saved), "--host", ""])
    assert done.exit_code == 1 and "host is empty" in done.stderr and not create.called


def test_a_port_in_use_is_one_line(saved, server):
    done = CliRunner().invoke(main, ["serve", str(saved), "--port", server[0].rpartition(":")[2]])
    assert done.exit_code == 1 and "address" in done.stderr.lower()
