"""The demo's finite elements against beam theory."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("skfem")
FOLDER = Path(__file__).resolve().parents[2] / "examples" / "cantilever"
tip_deflection = runpy.run_path(str(FOLDER / "solver.py"))["tip_deflection"]
NOMINAL = (20000, 5000, 10, 100)


def test_a_slender_homogeneous_beam_follows_euler_and_bernoulli():
    expected = 11 * 10 * 1500**4 / (120 * 10000 * 30**3 / 12)
    assert tip_deflection(10000, 10000, 10, 1500, 4) == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize(("length", "tolerance"), [(100, 0.02), (300, 0.005)])
def test_the_sandwich_follows_timoshenko(length, tolerance):
    # The shear compliance is the energy of the shear stress that balances the bending stress.
    step = 0.001
    height = np.arange(-15 + step / 2, 15, step)
    modulus = np.where(abs(height) > 10, 20000, 5000)
    bending = np.sum(modulus * height**2) * step
    stress = np.cumsum(modulus * height) * step / bending
    compliance = np.sum(stress**2 * 2 * 1.3 / modulus) * step
    expected = 11 * 10 * length**4 / (120 * bending) + 10 * length**2 / 3 * compliance
    assert tip_deflection(20000, 5000, 10, length) == pytest.approx(expected, rel=tolerance)


def test_the_mesh_converges_and_the_coarse_one_is_too_stiff():
    coarse, first, fine, finer = (tip_deflection(*NOMINAL, level) for level in (0, 1, 2, 4))
    assert 0 < finer - fine < (fine - first) / 2
    assert fine == pytest.approx(finer, rel=1e-3)
    assert 0.7 < coarse / fine < 0.9


def test_the_executable():
    command = [sys.executable, FOLDER / "solver.py", "--skin-modulus", "2e4", "--mesh", "coarse"]
    command += ["--core-modulus", "5e3", "--load", "10", "--length"]
    done = subprocess.run([*command, "100"], capture_output=True, text=True, check=True)
    assert float(done.stdout) == pytest.approx(tip_deflection(*NOMINAL, 0), rel=1e-12)
    refused = subprocess.run([*command, "0"], capture_output=True, text=True)
    assert refused.returncode and "length must be positive" in refused.stderr


def test_the_table_holds_this_solvers_runs():
    runs = pd.read_csv(FOLDER / "runs.csv")
    assert len(runs) == 60
    for row in runs.iloc[::20].to_dict("records"):
        assert row.pop("deflection") == pytest.approx(tip_deflection(**row), rel=1e-9)
