"""Long work shows that it is under way, on a terminal and in a notebook."""

import io
import sys
import threading
import time

import numba
import pytest

import surrogate_uq as suq
from surrogate_uq.core import progress
from surrogate_uq.surrogates import compiling


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(
    ("kind", "shown"), [(Terminal, True), (Notebook, True), (io.StringIO, False)]
)
def test_one_long_step_shows_a_clock(kind, shown, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := kind())
    monkeypatch.setattr(progress, "_DELAY", 0.01)
    monkeypatch.setattr(progress, "_TICK", 0.01)
    with progress.working("Fitting"), progress.working("Inner"):
        next(progress.stages(3, "output"))
        deadline = time.monotonic() + (60 if shown else 0.2)
        while "output" not in stream.getvalue() and time.monotonic() < deadline:
            time.sleep(0.01)
    assert ("output 1 of 3" in stream.getvalue()) == shown
    assert "Inner" not in stream.getvalue()
    assert not any("tick" in thread.name for thread in threading.enumerate())


def test_a_fit_says_when_it_compiles(monkeypatch):
    monkeypatch.setattr(compiling, "stage", (said := []).append)
    double = numba.njit(lambda x: 2 * x)
    for _ in range(2):
        with compiling.fitting():
            assert double(2) == 4
    assert said == ["compiling, once for each installation", ""]


def test_the_errors_of_surrogates_and_of_measured_inputs_have_a_clock(monkeypatch):
    inputs = suq.Inputs({name: suq.observed(range(20), "normal") for name in "ab"})
    X = suq.design(inputs, 20, widen=2, random_state=0)
    model = suq.PolynomialChaosSurrogate(inputs).fit(X, X.sum(1))
    monkeypatch.setattr(progress, "_DELAY", 0)

    def shown(work):
        monkeypatch.setattr(sys, "stderr", stream := Terminal())
        return work(), stream.getvalue()

    result = suq.propagate(model, inputs, n_samples=1024, random_state=0)
    assert "Surrogate error" in shown(result.mean)[1]
    assert "Input errors" in shown(result.input_errors)[1]
    assert "Input errors" in shown(result.notes)[1]
    _, text = shown(lambda: suq.sobol_indices(model, inputs, n_samples=1024, random_state=0))
    assert "Surrogate error" in text and "Input errors" in text
