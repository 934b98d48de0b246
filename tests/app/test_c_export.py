"""The exported C and FMU give what `predict` gives."""

import ctypes
import shutil
import subprocess
import zipfile
from dataclasses import dataclass
from pathlib import Path

import fmpy
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from fmpy.fmi1 import FMICallException
from fmpy.validation import validate_fmu

import surrogate_uq as suq
from surrogate_uq.app.cli import main
from surrogate_uq.app.export import tracing, writing
from surrogate_uq.surrogates.base import Surrogate
from surrogate_uq.surrogates.blend import Blend
from surrogate_uq.surrogates.member import Member
from surrogate_uq.surrogates.warps import OutputWarp

EXAMPLES = Path(__file__).parents[2] / "examples"
STRICT = ["cc", "-std=c99", "-pedantic", "-Wall", "-Werror", "-O2", "-shared", "-fPIC"]
needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


def compiled(path, outputs):
    """The file's function, from rows to their statuses, means and standard errors."""
    subprocess.run([*STRICT, "-Wextra", path, "-o", path.with_suffix(".so"), "-lm"], check=True)
    function = getattr(ctypes.CDLL(str(path.with_suffix(".so"))), f"{path.stem}_predict")

    def call(X, errors=True):
        mean, std = np.zeros((2, len(X), outputs))
        rows = zip(np.array(X, float, order="C"), mean, std)
        status = [function(x.ctypes, m.ctypes, s.ctypes if errors else None) for x, m, s in rows]
        return np.array(status), mean, std

    return call


def assert_matches(model, X, folder):
    done = suq.export(model, folder / "part.c")
    call = compiled(done.path, len(model.validation_.names))
    (status, mean, std), (expected, error) = call(X), model.predict_columns(X, return_std=True)
    spread = np.nanstd(model.validation_.actual, axis=0) + 1e-6
    for curve in model.validation_.fields.values():
        spread[curve.columns] = spread[curve.columns].max()
    assert (abs(mean - expected) <= 1e-6 * spread).all()
    assert (abs(std - error) <= 0.05 * error + 1e-6 * spread).all()
    assert (call(X, errors=False)[1] == mean).all()
    if not model.failures_:
        assert (status == ~model.support_.contains(X)).all()
    return call


@pytest.fixture(scope="module")
def cantilever():
    runs = pd.read_csv(EXAMPLES / "cantilever" / "runs.csv")
    return runs.drop(columns="deflection"), runs["deflection"]


@pytest.fixture(scope="module")
def process(cantilever):
    return suq.GaussianProcessSurrogate(units="mm", random_state=0).fit(*cantilever)


def around(X, n=200):
    """Rows that lie in and around the runs."""
    X = np.asarray(X, float)
    return np.random.default_rng(1).normal(X.mean(0), 1.2 * X.std(0), (n, X.shape[1]))


def cube(n, d=2):
    return np.random.default_rng(0).random((n, d))


FAMILIES = {
    "auto": suq.AutoSurrogate,
    "chaos": suq.PolynomialChaosSurrogate,
    "networks": suq.MLPSurrogate,
    **{
        kernel: lambda kernel=kernel, **own: suq.GaussianProcessSurrogate(kernel=kernel, **own)
        for kernel in ("squared_exponential", "cauchy", "matern52", "matern32", "exponential")
    },
}


@needs_compiler
@pytest.mark.parametrize(
    "family", [pytest.param(f, marks=[pytest.mark.slow] * (f == "networks")) for f in FAMILIES]
)
def test_each_family_on_finite_element_runs(family, cantilever, tmp_path):
    X, y = cantilever
    call = assert_matches(FAMILIES[family](random_state=0).fit(X, y), around(X), tmp_path)
    assert set(call(around(X))[0]) == {0, 1}


@needs_compiler
@pytest.mark.slow
def test_the_default_on_a_gas_network_of_30_inputs(tmp_path):
    runs = pd.read_csv(EXAMPLES / "gas_network.csv").drop(columns="design")
    X, y = runs.iloc[:, :-1], runs.iloc[:, -1]
    good = y[:80].dropna().index
    model = suq.AutoSurrogate(random_state=0).fit(X.loc[good], y[good], failed=X[:80].drop(good))
    assert_matches(model, X[80:300], tmp_path)


def several_outputs():
    X = cube(60)
    smooth = np.sin(3 * X[:, 0]) + X[:, 1]
    y = {"floor": np.maximum(smooth - 0.9, 0), "jump": smooth + 5 * (X[:, 0] > 0.5)}
    y |= {"count": np.round(6 * smooth), "constant": 0 * smooth + 3, "bounded": smooth}
    model = suq.AutoSurrogate(bounds={"bounded": (smooth.min(), smooth.max())}, random_state=0)
    model.fit(X, pd.DataFrame(y))
    assert "a jump" in model.description_ and "a floor" in model.description_
    return model


def smooth_fit_of_a_jump():
    X = cube(80)
    model = suq.GaussianProcessSurrogate(random_state=0).fit(X, X[:, 1] + 5 * (X.sum(1) > 1))
    assert model.fitted_.decoder.gaps
    return model


def with_gradients():
    X = cube(12)
    slopes = np.c_[3 * np.cos(3 * X[:, 0]), 2 * X[:, 1]]
    y = np.sin(3 * X[:, 0]) + X[:, 1] ** 2
    return suq.GaussianProcessSurrogate(random_state=0).fit(X, y, gradients=slopes)


def two_fidelities():
    X, level = cube(50), np.repeat([0, 1], [38, 12])
    y = np.sin(5 * X[:, 0]) * (1 + 0.3 * level) + X[:, 1] * level
    return suq.MultiFidelitySurrogate(random_state=0).fit(X, y, fidelity=level)


def one_at_a_time():
    levels = np.linspace(0, 1, 4)
    X = np.r_[np.c_[levels, 0 * levels + 0.5], np.c_[0 * levels + 0.5, levels], [[0.5, 0.5]]]
    model = suq.GaussianProcessSurrogate(random_state=0).fit(X, np.exp(X[:, 0] - X[:, 1]))
    assert model.fitted_.aliasing
    return model


def grid():
    X = np.indices((4, 4)).reshape(2, -1).T / 3
    model = suq.PolynomialChaosSurrogate(random_state=0).fit(X, np.exp(X[:, 0] - X[:, 1]))
    assert model.fitted_.blends[0].between.columns
    return model


def noisy():
    X = cube(80)
    y = np.sin(3 * X[:, 0]) + np.random.default_rng(2).normal(0, 0.1, 80)
    return suq.GaussianProcessSurrogate(noise="random", random_state=0).fit(X, y)


def curve_and_scalar():
    X, t = cube(30), np.linspace(0, 1, 40)
    y = {"decay": np.exp(-np.outer(1 + X[:, 0], t)) + X[:, 1:], "total": X.sum(1) ** 2}
    return suq.GaussianProcessSurrogate(random_state=0).fit(X, y, coordinates={"decay": t})


def moving_front():
    X, t = cube(30), np.linspace(0, 1, 120)
    y = (1 + X[:, 1:]) * np.clip((t - 0.2 - 0.6 * X[:, :1]) / 0.03, 0, 1)
    model = suq.GaussianProcessSurrogate(random_state=0).fit(X, y, coordinates=t)
    assert "its features' positions" in model.description_
    return model


def moving_spot():
    X, t = cube(30)[..., None, None], np.linspace(0, 1, 24)
    y = np.exp(-((t - 0.25 - X[:, 0] / 2) ** 2 + (t[:, None] - 0.25 - X[:, 1] / 2) ** 2) / 0.01)
    model = suq.GaussianProcessSurrogate(random_state=0).fit(X[..., 0, 0], y)
    assert "its features' positions" in model.description_
    return model


SLOW = [several_outputs, two_fidelities, moving_front, moving_spot]
QUICK = [smooth_fit_of_a_jump, with_gradients, one_at_a_time, grid, noisy, curve_and_scalar]


@needs_compiler
@pytest.mark.parametrize("fit", [*QUICK, *(pytest.param(f, marks=pytest.mark.slow) for f in SLOW)])
def test_each_kind_of_output_and_design(fit, tmp_path):
    assert_matches(fit(), around(cube(50)), tmp_path)


@needs_compiler
def test_categories_and_invalid_inputs(tmp_path):
    laws = {"x": suq.uniform(low=0, high=1), "bolts": suq.Categorical({8: 0.5, 4: 0.5})}
    inputs = suq.Inputs(laws | {"metal": suq.Categorical({"steel": 0.4, "zinc": 0.3, "tin": 0.3})})
    X = inputs.to_array(inputs.sample(40, random_state=0))
    model = suq.GaussianProcessSurrogate(inputs, random_state=0)
    model.fit(X, np.sin(3 * X[:, 0]) * X[:, 1] + X[:, 2] ** 2)
    call = assert_matches(model, inputs.to_array(inputs.sample(50, random_state=1)), tmp_path)
    status, mean, std = call([[0.5, 1, 0], [0.5, 4, 0.5], [np.nan, 4, 0], [np.inf, 4, 0]])
    assert (status == -1).all() and np.isnan([mean, std]).all()
    assert "0 for 'steel', 1 for 'zinc', 2 for 'tin'" in (tmp_path / "part.c").read_text()


@needs_compiler
def test_where_the_simulator_fails_is_outside(tmp_path):
    X = cube(120)
    fails = X.sum(1) > 1.3
    model = suq.GaussianProcessSurrogate(random_state=0)
    model.fit(X[~fails], np.sin(X[~fails].sum(1)), failed=X[fails])
    rows = [[0.4, 0.4], [0.68, 0.68]]
    assert model.support_.contains(rows).all()
    assert assert_matches(model, X, tmp_path)(rows)[0].tolist() == [0, 1]


@needs_compiler
@pytest.mark.parametrize("kind", ["CoSimulation", "ModelExchange"])
def test_fmpy_runs_the_fmu(kind, process, cantilever, tmp_path):
    done = suq.export(process, tmp_path / "2 beams.fmu")
    assert done.binary and validate_fmu(str(done.path)) == []
    rows = pd.DataFrame(around(cantilever[0], 20), columns=cantilever[0].columns)
    signals = rows.assign(time=np.arange(20.0))[["time", *rows]].to_records(index=False)
    options = {"fmi_type": kind, "stop_time": 19, "output_interval": 1}
    found = fmpy.simulate_fmu(str(done.path), input=signals, **options)
    found = pd.DataFrame(found).groupby("time").last()
    # A co-simulation's output at the end of a step is of the input at its start.
    found, rows = (found[1:], rows[:-1]) if kind == "CoSimulation" else (found, rows)
    mean, std = process.predict(rows, return_std=True)
    np.testing.assert_allclose(found["deflection"], mean, rtol=1e-6)
    np.testing.assert_allclose(found["deflection_std"], std, rtol=0.05)
    assert (found["outside_support"] == ~process.support_.contains(rows)).all()
    with pytest.raises(FMICallException):
        fmpy.simulate_fmu(str(done.path), start_values={"load": np.nan}, **options)


@needs_compiler
def test_with_no_compiler_the_fmu_has_source_that_fits_the_standard(process, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        patch.delenv("CC", raising=False)
        assert (suq.export(process, tmp_path / "part.c").difference < 1e-6).all()
        with pytest.warns(UserWarning, match="no C compiler"):
            done = suq.export(process, tmp_path / "part.fmu")
    assert done.binary is None and validate_fmu(str(done.path)) == []
    zipfile.ZipFile(done.path).extractall(tmp_path)
    headers, library = Path(fmpy.__file__).parent / "c-code", tmp_path / "part.so"
    source = tmp_path / "sources" / "part_fmu.c"
    subprocess.run([*STRICT, "-I", headers, source, "-o", library, "-lm"], check=True)
    assert b"fmi2DoStep" in library.read_bytes()


@needs_compiler
def test_users_text_stays_text(tmp_path):
    text = 'µ */ #error /* ??/\n"<&{{ 1 }}\x00\\'
    X = pd.DataFrame({text: np.linspace(0, 1, 12), "kind": [text, "b"] * 6})
    model = suq.GaussianProcessSurrogate(units=text, descriptions=text, random_state=0)
    model.fit(X, np.sin(X[text]).rename(f"y{text}"))
    assert_matches(model, [[0.5, 1]], tmp_path)
    path = str(suq.export(model, tmp_path / "part.fmu").path)
    assert validate_fmu(path) == []
    name = fmpy.read_model_description(path).modelVariables[0].name
    assert name == 'µ */ #error /* ??/\\n"<&{{ 1 }}\\x00\\'


@needs_compiler
def test_without_the_standard_error_the_file_is_smaller(process, cantilever, tmp_path):
    whole = suq.export(process, tmp_path / "whole.c").path
    small = suq.export(process, tmp_path / "small.c", std=False).path
    _, mean, std = compiled(small, 1)(cantilever[0])
    np.testing.assert_allclose(mean[:, 0], process.predict(cantilever[0]), rtol=1e-6)
    assert np.isnan(std).all() and small.stat().st_size < whole.stat().st_size * 0.7


@needs_compiler
def test_a_resonance_which_magnifies_rounding_is_exported(tmp_path):
    inputs = suq.Inputs({"k": suq.uniform(low=0.5, high=2), "w": suq.uniform(low=0.6, high=1.4)})
    X, rows = suq.design(inputs, 60, random_state=2), inputs.sample(500, random_state=0)
    model = suq.AutoSurrogate(inputs, random_state=0)
    model.fit(X, 1 / np.hypot(X[:, 0] - X[:, 1] ** 2, 0.02 * X[:, 1]))
    assert "to the power -2" in model.description_
    done = suq.export(model, tmp_path / "part.c")
    expected, error = model.predict_columns(rows, return_std=True)
    assert (abs(compiled(done.path, 1)(rows)[1] - expected) < error).all()
    assert done.difference < done.tolerance


def test_a_program_that_differs_is_refused(process, tmp_path, monkeypatch):
    loops = tracing._copy("surrogate_uq.surrogates.gaussian.loops")
    monkeypatch.setattr(loops, "fill_sums", lambda *args: args[-1].__setitem__(0, 0.0))
    with pytest.raises(ValueError, match="Nothing was exported: the prediction of 'deflection'"):
        suq.export(process, tmp_path / "part.c")
    assert not list(tmp_path.iterdir())


@dataclass
class Sorted:
    def mean(self, X):
        return np.sort(X, axis=1)[:, 0]

    def variance(self, X):
        return np.ones(len(X))


class Custom(Surrogate):
    inputs = bounds = n_jobs = random_state = None
    noise = "auto"

    def _fit_output(self, table, rng, minor):
        held_out = table.y + 0.01 * np.sin(99 * table.y), np.ones(len(table))
        return Blend.of(table, [Member(Sorted(), OutputWarp(0.0, 1.0), 1.0, *held_out, "", "")])


def test_refusals_give_the_reason(process, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="Custom cannot be written as C"):
        suq.export(Custom().fit(cube(20), cube(20).min(1)), tmp_path / "part.c")
    with pytest.raises(TypeError, match="takes a surrogate"):
        suq.export(np.sin, tmp_path / "part.c")
    with pytest.raises(ValueError, match="not fitted"):
        suq.export(suq.AutoSurrogate(), tmp_path / "part.c")
    with pytest.raises(ValueError, match=r"must end in \.c or \.fmu"):
        suq.export(process, tmp_path / "part.py")
    X = pd.DataFrame({"y_std": np.arange(9.0)})
    clash = suq.PolynomialChaosSurrogate().fit(X, X["y_std"].rename("y") ** 2)
    with pytest.raises(ValueError, match="'y_std' occurs twice"):
        suq.export(clash, tmp_path / "part.fmu")
    monkeypatch.setattr(writing, "_MOST_CONSTANTS", 100)
    with pytest.raises(ValueError, match="std=False"):
        suq.export(process, tmp_path / "part.c")
    assert not list(tmp_path.iterdir())


def test_the_command_takes_a_study_or_a_saved_model(process, tmp_path):
    def run(*args):
        return CliRunner().invoke(main, ["export", *map(str, args)])

    suq.save(process, saved := tmp_path / "beam.suq")
    target = tmp_path / "beam.c"
    assert "beam_predict" in run(saved, target).output
    assert "deflection (mm): Q2 " in target.read_text()
    assert "--force" in run(saved, target).output
    done = run(EXAMPLES / "cantilever" / "study.toml", target, "--force")
    assert done.exit_code == 0 and "AutoSurrogate of 60 runs" in target.read_text()
