import json
import shlex
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from surrogate_uq.app.cli import main

LINEAR = """
[inputs]
a = { law = "normal", mean = 10, std = 1 }
b = { law = "normal", mean = 5, std = 2 }
[outputs]
y = { above = 28 }
[runs]
table = "runs.csv"
[surrogate]
kind = "chaos"
degree = 2
[analysis]
n_samples = 16384
sensitivity = false
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(folder):
    """Run the command in this process, and check its exit status."""

    def call(line, status=0):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return call


@pytest.fixture
def refused(cli):
    """The one line with which the command refuses."""

    def call(line):
        result = cli(line, status=1)
        assert result.stdout == ""
        (message,) = result.stderr.splitlines()
        return message

    return call


@pytest.fixture
def analysed(cli):
    def no_constants(word):
        raise AssertionError(f"{word} is not JSON")

    def call(path="study.toml"):
        return json.loads(cli(f"analyze {path} --json").stdout, parse_constant=no_constants)

    return call


@pytest.fixture
def write(folder):
    """Write a file, with each `old: new` of `changes` made in its text."""

    def call(text, changes=None, name="study.toml"):
        text = textwrap.dedent(text)
        for old, new in (changes or {}).items():
            assert old in text
            text = text.replace(old, new)
        Path(name).write_text(text, encoding="utf-8")
        return Path(name)

    return call


@pytest.fixture
def table(folder):
    """Runs of y = 2a + b, which is normal(25, √8) under the laws of `linear`."""
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"a": rng.uniform(5, 15, 40), "b": rng.uniform(-5, 15, 40)})
    runs["y"] = 2 * runs["a"] + runs["b"]
    runs.to_csv("runs.csv", index=False)
    return runs


@pytest.fixture
def linear(write, table):
    return lambda changes=None: write(LINEAR, changes)
