from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import surrogate_uq as suq
from surrogate_uq.app.study.file import Study


def law_of(write, text):
    return Study.read(write(f"[inputs]\nx = {text}\n")).inputs["x"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{ law = "lognormal", mean = 1e4, std = 1500 }', suq.lognormal(mean=1e4, std=1500)),
        ('{ law = "Normal", mean = 1, std = 2, low = 0 }', stats.truncnorm(-0.5, np.inf, 1, 2)),
        ('{ law = "triangular", low = 0, mode = 1, high = 4 }', stats.triang(0.25, 0, 4)),
        ('{ law = "integers", low = 2, high = 6 }', stats.randint(2, 7)),
        ('{ scipy = "beta", a = 2, b = 5.5, scale = 3 }', stats.beta(2, 5.5, scale=3)),
        ('{ scipy = "binom", n = 10, p = 0.3 }', stats.binom(10, 0.3)),
        ("{ values = [1, 0], probabilities = [0.3, 0.7] }", stats.bernoulli(0.3)),
        ('{ observed = [1.5, 4.0], law = "empirical" }', suq.observed([1.5, 4.0], "empirical")),
        (
            '{ observed = [1.5, 2, 3, 4, 6], law = "gamma", high = 9 }',
            suq.observed([1.5, 2, 3, 4, 6], "gamma", high=9),
        ),
        ("{ observed = [2, 6], cumulative = [0, 1] }", stats.uniform(2, 4)),
        ("{ interval = [1, 3] }", suq.Interval(1, 3)),
        ("7", suq.Interval(7, 7)),
    ],
)
def test_each_way_to_state_a_law(write, text, expected):
    levels = np.linspace(0.013, 0.987, 21)
    np.testing.assert_allclose(law_of(write, text).ppf(levels), expected.ppf(levels))


def test_categories_interval_parameters_and_correlation(write):
    text = """
        [inputs]
        m = { categories = { steel = 0.7, alloy = 0.3 } }
        a = { law = "normal", mean = { interval = [9, 11] }, std = 1 }
        "b.c" = { law = "uniform", low = 0, high = 1 }
        [correlation]
        a."b.c" = 0.5
    """
    inputs = Study.read(write(text)).inputs
    assert inputs.categories == {"m": ("steel", "alloy")}
    assert inputs.epistemic == ["a"]
    assert inputs.correlation[1, 2] == inputs.correlation[2, 1] == 0.5


def test_observations_are_found_beside_the_study_file(write):
    Path("sub").mkdir()
    Path("sub/o.csv").write_text("Site A\nX [kN];v;p\n1,5;2;0\n2,5;6;1\n5,0;;\n")
    text = """
        [inputs]
        x = { observed = "o.csv", law = "empirical" }
        z = { observed = "o.csv", column = "v", cumulative = "p" }
    """
    with pytest.warns(suq.TableWarning, match="Site A"):
        inputs = Study.read(write(text, name="sub/study.toml")).inputs
    assert inputs["x"].mean() == pytest.approx(3)
    assert inputs["z"].ppf(0.25) == pytest.approx(3)


def test_a_gap_among_observations_is_named(write):
    Path("o.csv").write_text("day,x\n1,1.5\n2,NA\n3,2.5\n")
    with pytest.raises(ValueError, match="line 3 has no value for 'x'"):
        law_of(write, '{ observed = "o.csv" }')


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_as_windows_saves_it(folder, encoding):
    Path("s.toml").write_bytes('# Länge\r\n[inputs]\r\n"Höhe" = 3\r\n'.encode(encoding))
    assert Study.read("s.toml").inputs.names == ["Höhe"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[outputs]", "[output]", "unknown key 'output'. Did you mean 'outputs'?"),
        ("[runs]", "[runs]\nseed = 3", "unknown key 'seed'. It goes before the first table."),
        ("[runs]", '[coordinates]\nt = { unit = "s" }\n[runs]', "[coordinates]: no coordinate 't'"),
        ("std = 1", "sd = 1", "[inputs] a: unknown key 'sd'. Did you mean 'std'?"),
        ("above", "abvoe", "[outputs] y: unknown key 'abvoe'. Did you mean 'above'?"),
        ("law =", "distribution =", "Did you mean 'law'?"),
        (
            '"normal"',
            '"nromal"',
            "[inputs] a: unknown distribution 'nromal'. Did you mean 'normal'?",
        ),
        ('"normal"', '"beta"', 'write scipy = "beta"'),
        ('"normal"', '"uniform"', "the uniform distribution takes low and high"),
        ('law = "normal", mean = 10, std = 1', 'scipy = "kstest"', "has no distribution 'kstest'"),
        ("std = 1", "std = -1", "[inputs] a: normal(mean=10, std=-1): std must be positive"),
        ("mean = 10", 'mean = "10"', "[inputs] a.mean: expected a number"),
        ("mean = 10", "mean = nan", "a.mean: expected a finite number"),
        ("mean = 10", "mean = { interval = [9] }", "a.mean.interval: expected at least 2 items"),
        ("mean = 10", "mean =\u00a010", "no-break space"),
        ("mean = 10", "mean = 10,5", "decimal point"),
        ('"runs.csv"', "runs.csv", "Put text in quotes"),
        ('"runs.csv"', '"C:\\Users\\runs.csv"', "Write paths with /"),
        ('"runs.csv"', '"data\\runs.csv"', "write paths with /"),
        ('"runs.csv"', '"other.csv"', "other.csv"),
        ('table = "runs.csv"', "", "[runs]: the key 'table' is missing"),
        ("above = 28", "above = 28, below = 20", "between them, which is empty"),
        ("y = {", "yy = {", "no column 'yy'"),
        ("[runs]", "[correlation]\na.c = 0.5\n[runs]", "[correlation]: no input 'c'"),
        ("[runs]", "[correlation]\na.b = 1.5\n[runs]", "strictly between -1 and 1"),
        ("degree = 2", 'kernel = "cauchy"', 'applies only to kind = "gaussian_process"'),
        ("mean = 10, std = 1", "mean = 1e4, std = 1e3", "Check the units"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(linear, refused, old, new, message):
    linear({old: new})
    assert message in refused("analyze study.toml")


def test_a_table_given_for_the_study_file(table, refused):
    assert "surrogate-uq init" in refused("analyze runs.csv")
