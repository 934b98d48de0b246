import os
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import click
import numpy as np
import pandas as pd
import pytest

from surrogate_uq.app.cli import main
from surrogate_uq.app.study.file import Study
from surrogate_uq.app.study.gathering import gather

QUICK = '[surrogate]\nkind = "chaos"\ndegree = 2\n[analysis]\nn_samples = 4096\nsensitivity = false'


def quicken(path="study.toml"):
    with open(path, "a") as file:
        file.write(QUICK)


def test_help_loads_no_numerical_library():
    script = (
        "import sys; from surrogate_uq.app.cli import main\n"
        "for words in (['--help'], *([name, '--help'] for name in main.commands)):\n"
        "    main(words, standalone_mode=False)\n"
        "assert not {'numpy', 'pandas', 'pydantic', 'jinja2'} & set(sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert b"--strict" in shown.stdout


def test_assumed_laws_lead_until_the_mark_is_removed(cli, table, analysed):
    assert "Inputs: 'a', 'b'" in cli("init runs.csv --outputs y").stdout
    quicken()
    text = Path("study.toml").read_text()
    law = {"law": "uniform", "low": table.a.min(), "high": table.a.max(), "assumed": True}
    assert tomllib.loads(text)["inputs"]["a"] == law
    shown = cli("analyze study.toml --strict", status=3).stdout
    assert shown.startswith("WARNING: The distributions of 'a', 'b' are assumed")
    assert "assumed" in analysed()["warnings"][0]
    Path("study.toml").write_text(text.replace(", assumed = true", ""))
    assert "assumed" not in cli("analyze study.toml --strict").stdout


def test_nothing_is_overwritten_unasked(cli, refused, table):
    Path("study.toml").write_text("mine")
    assert "--force" in refused("init runs.csv --outputs y")
    assert Path("study.toml").read_text() == "mine"
    assert "own files" in refused("init runs.csv --outputs y -o runs.csv --force")
    cli("init runs.csv --outputs y --force")
    assert "[inputs]" in Path("study.toml").read_text()


def test_every_kind_of_column_and_awkward_names(cli, analysed):
    rng, awkward = np.random.default_rng(0), 'Höhe "x".1 \\ [m]'
    runs = pd.DataFrame(
        {
            "run": range(60),
            awkward: rng.random(60),
            "bolts": np.tile([2, 3, 4], 20),
            "kelvin": rng.choice([300, 350, 400], 60),
            "material": np.tile(["steel", 'a "b"'], 30),
            "mesh": np.repeat([1, 2], 30),
            "g": 9.81,
        }
    )
    runs["a, b"] = runs.bolts + 2 * (runs.material == "steel") + runs[awkward]
    runs.to_csv("runs.csv", index=False)
    Path("sub").mkdir()
    shown = cli("""init runs.csv --outputs '"a, b"' --categorical mesh -o sub/s.toml""").stdout
    assert "Left out 'run'" in shown and "Left out 'g'" in shown
    document = tomllib.loads(Path("sub/s.toml").read_text(encoding="utf-8"))
    inputs = document["inputs"]
    assert list(inputs) == [awkward, "bolts", "kelvin", "material", "mesh"]
    assert (inputs["bolts"]["law"], inputs["kelvin"]["law"]) == ("integers", "uniform")
    assert inputs["mesh"]["categories"] == ["1", "2"]
    assert document["runs"] == {"table": "../runs.csv"}
    quicken("sub/s.toml")
    middle = (runs[awkward].min() + runs[awkward].max()) / 2
    mean = analysed("sub/s.toml")["outputs"]["a, b"]["mean"]["value"]
    assert mean == pytest.approx(4 + middle, abs=0.01)


def test_a_constant_that_is_named_stays(cli, table, analysed):
    table.assign(g=9.81).to_csv("runs.csv", index=False)
    cli("init runs.csv --outputs y --inputs a,b --inputs g")
    assert Study.read("study.toml").inputs["g"].support() == (9.81, 9.81)
    quicken()
    assert analysed()["outputs"]["y"]["std"]["value"] > 0


def test_reader_options_reach_the_study_file(cli, refused):
    Path("x.txt").write_text("1,250;2,500\n1,500;2,750\n1,750;2,125\n")
    Path("y.txt").write_text("1\n-999\n3\n")
    line = "init x.txt --outputs-table y.txt --names a,b --output-names y --missing -999"
    assert "--decimal" in refused(line)
    cli(f"{line} --decimal ,")
    runs = gather(Study.read("study.toml"))
    assert runs.X["a"].tolist() == [1.25, 1.75] and list(runs.failed.index) == ["line 2"]


def test_a_column_that_may_be_a_result_stops_init(cli, refused, table):
    table.insert(2, "mass", table.a * table.b)
    table.to_csv("runs.csv", index=False)
    message = refused("init runs.csv --outputs y")
    assert "'mass'" in message and "--inputs" in message and not Path("study.toml").exists()
    assert "Inputs: 'a', 'b'\n" in cli("init runs.csv --outputs y --inputs a,b").stdout


@pytest.mark.parametrize(("option", "failed"), [("--missing 9999", 2), ("--missing=", 0)])
def test_an_ambiguous_fill_value_is_settled_for_the_study(cli, refused, table, option, failed):
    table.assign(y=table.y.mask(table.index < 2, 9999)).to_csv("runs.csv", index=False)
    assert "list them in --missing" in refused("init runs.csv --outputs y")
    cli(f"init runs.csv --outputs y {option}")
    assert len(gather(Study.read("study.toml")).failed) == failed


def test_a_pattern_of_columns_is_not_matched_to_files_on_windows(table, monkeypatch):
    Path("yesterday.csv").touch()
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**{**vars(os), "name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["surrogate-uq", "init", "runs.csv", "--outputs", "y*"])
    main(standalone_mode=False)
    assert list(Study.read("study.toml").outputs) == ["y"]


@pytest.mark.parametrize(
    ("file", "options", "shape"),
    [
        ("truss/Sobol_CSV_data_1000.csv", "--outputs deflection,weight", (994, 6, 2)),
        ("htgr_noisy/microreactor.csv", "--outputs 'k,fluxQ*' --inputs 'theta*'", (751, 8, 5)),
    ],
)
def test_published_tables(cli, analysed, shared_data, file, options, shape):
    cli(f"init '{shared_data / file}' {options}")
    quicken()
    runs, found = gather(Study.read("study.toml")), analysed()["outputs"]
    assert (*runs.X.shape, len(found)) == shape
    for name, values in runs.y.items():
        assert abs(found[name]["mean"]["value"] - values.mean()) < 0.3 * values.std()


def test_long_names_that_differ_at_their_ends_are_told_apart(table, cli):
    first, second = (f"{'wall_thickness_' * 6}{end}" for end in ("inlet", "outlet"))
    table.rename(columns={"a": first, "b": second}).to_csv("runs.csv", index=False)
    said = cli("init runs.csv --outputs y -o study.toml").output
    assert "_inlet'" in said and "_outlet'" in said and first not in said
