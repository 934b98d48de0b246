"""Cells that are not what they seem: fill values, summary rows, and results among the inputs."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.stats import qmc

import surrogate_uq as suq

pytestmark = pytest.mark.filterwarnings(
    "ignore::surrogate_uq.TableWarning", "ignore::surrogate_uq.FailedRunsWarning"
)
FAILED = [3, 17, 22]


def sample(n=30, names="abc", seed=0):
    X = np.random.default_rng(seed).uniform(1, 2, (n, len(names)))
    table = pd.DataFrame(X, columns=list(names))
    return table.assign(y=table.a * table.b + np.sin(3 * X[:, -1]) + 2)


def factorial(simulator, levels=(1.0, 3.0), centre=True):
    rows = [*itertools.product(levels, repeat=3), *[(np.mean(levels),) * 3] * centre]
    table = pd.DataFrame(rows, columns=list("abc"))
    return table.assign(y=simulator(table.a, table.b, table.c))


@pytest.fixture
def read(tmp_path):
    def call(table, below="", outputs="y", **options):
        text = table if isinstance(table, str) else table.to_csv(index=False, lineterminator="\n")
        (tmp_path / "runs.csv").write_text(text + below, encoding="utf-8")
        return suq.read_runs(tmp_path / "runs.csv", outputs, **options)

    return call


def filled(table, value, rows=FAILED):
    return table.assign(y=table.y.mask(table.index.isin(rows), value))


@pytest.mark.parametrize("rows", [FAILED, [29], range(20)])
@pytest.mark.parametrize(
    "value",
    [
        *(-999, -9999, -999.9, -999.25, -32767, 1e20, -1e30, 9.99e34, 9.96921e36),
        *map(float, (np.float32(1e20), np.float32(-999.9), np.finfo("f").max, np.finfo("d").max)),
    ],
)
def test_an_evident_fill_value_is_a_failed_run(read, value, rows):
    runs = read(filled(sample(), value, rows))
    assert_array_equal(runs.y["y"], sample().y.drop(rows))
    assert runs.failed.index.tolist() == [row + 2 for row in rows]
    assert "for a missing value" in runs.notes[0]


@pytest.mark.parametrize(
    ("scale", "value"),
    [(1, 9999), (1, 1e6), (1, -1), (1, 123456), (1e3, -9999), (-3e3, -9999), (1e19, 1e20)],
)
def test_an_ambiguous_fill_value_is_settled_by_the_user(read, scale, value):
    table = filled(sample().assign(y=lambda t: scale * t.y), value)
    with pytest.raises(ValueError, match=r"5, 19, 24, look like missing values.*missing="):
        read(table)
    assert_array_equal(read(table, missing=[value]).y["y"], table.y.drop(FAILED))
    assert_array_equal(read(table, missing=[]).y["y"], table.y)


@pytest.mark.parametrize("offset", [1000, 10, -20])
def test_zeros_far_from_the_results_are_settled_by_the_user(read, offset):
    table = filled(sample().assign(y=lambda t: t.y + offset, c=[0, 1, 2] * 10), 0)
    with pytest.raises(ValueError, match=r"5, 19, 24, look like missing values.*'y=0'"):
        read(table)
    assert_array_equal(read(table, missing=["y=0"]).to_frame(), filled(table, np.nan))
    assert_array_equal(read(table, missing=[]).y["y"], table.y)


@pytest.mark.parametrize("missing", [["yy=0"], ["a=0"], {"y": 0}, ["y<=0"], ["y==0"], [("y", 0)]])
def test_an_entry_of_missing_that_can_mark_nothing_is_refused(read, missing):
    with pytest.raises(ValueError, match=r"missing= (lists|takes)"):
        read(sample(), missing=missing)


def test_an_entry_of_missing_may_name_its_columns_by_a_pattern(read):
    assert len(read(filled(sample(), 0), missing=["Y* = 0"]).failed) == 3


def test_a_level_that_is_taken_for_a_fill_value_is_named_with_the_way_to_keep_it(read):
    table = sample().assign(y=[-99, 1, 2] * 10)
    assert re.search("Took -99 in 'y'.*missing= to an empty list", read(table).notes[0])
    assert len(read(table, missing=[])) == 30


def test_the_file_may_settle_a_fill_value(read):
    table = filled(sample(), 9999)
    for content in (
        "# missing_value = 9999\n" + table.to_csv(index=False),
        table.assign(status=np.where(table.y > 99, "crashed", "ok")),
        table.assign(y2=table.y.mask(table.y > 99)),
    ):
        runs = read(content, outputs="y*")
        assert (list(runs.X), len(runs.failed)) == (list("abc"), 3)


@pytest.mark.parametrize(
    "y",
    [
        -9999 * sample().y / 4,
        np.arange(-10010, -9980),
        np.round(sample().y * 3) * 1e19,
        10.0 ** np.arange(30),
        np.exp(20 * sample().y),
        np.minimum(10 ** (2 * sample().y), 1e7),
        np.maximum(sample().y - 4, 0),
        np.where(sample().a > 1.8, 0, 1000),
        np.sign(sample().a - 1.5),
        np.append(sample().y[1:], -31415.9),
        np.full(30, 1e6),
    ],
)
def test_large_and_negative_results_are_read(read, y):
    runs = read(sample().assign(y=y))
    assert_array_equal(runs.y["y"], y)
    assert runs.notes == ()


def test_fill_values_among_inputs_and_observations(read, tmp_path):
    with pytest.raises(ValueError, match=r"-9999 in 'y'.*look like missing"):
        read(filled(sample(), -9999), outputs="c", inputs=["a", "y"])
    found = suq.read_table(tmp_path / "runs.csv")
    assert_array_equal(found, filled(sample(), np.nan))


STATISTICS = {
    "Mittelwert": lambda t: t.mean(),
    "St. dev.": lambda t: t.std(),
    "écart type": lambda t: t.std(ddof=0),
    "合計": lambda t: t.sum(),
    "Größtwert": lambda t: t.max(),
    "Minimo": lambda t: t.min(),
    "Mediana": lambda t: t.median(),
}
LABELS = {
    "numbers": range(1, 31),
    "series": [f"run_{i}" for i in range(30)],
    "names": [a + b for a in "ABCDEF" for b in "uvwxy"],
}


@pytest.mark.parametrize("digits", [2, 17])
@pytest.mark.parametrize("ids", LABELS)
@pytest.mark.parametrize("labels", [*([label] for label in STATISTICS), list(STATISTICS)])
def test_summary_rows_are_known_by_what_they_hold(read, labels, ids, digits):
    table = sample().set_axis(list(LABELS[ids])).rename_axis("run")
    summary = pd.DataFrame({label: STATISTICS[label](table) for label in labels}).T
    runs = read(table.to_csv(), summary.round(digits).to_csv(header=False))
    assert_array_equal(runs.to_frame(), table)
    assert labels[0] in runs.notes[0]


@pytest.mark.parametrize("label", [label for label in STATISTICS if label != "Mediana"])
def test_a_summary_row_needs_no_label(read, label):
    row = STATISTICS[label](sample()).to_frame().T
    assert_array_equal(read(sample(), row.to_csv(header=False, index=False)).to_frame(), sample())


def test_other_shapes_of_summary(read):
    table = sample()
    mean, std = (",".join(f"{v:.4f}" for v in row) for row in (table.mean(), table.std()))
    for below in (
        f",,,{table.y.mean():.3f}\n",
        f",,Moyenne,{table.y.mean():.3f}\n,,Somme,{table.y.sum():.1f}\n",
        f"{mean},Mittel\n{std},Streuung\n",
        f"\n{mean}\n{std}\n",
        f"\nStatistik,,,\n,,Mittel,{table.y.mean():.3f}\n,,,{table.y.std():.3f}\n",
        f"\nStatistik,b,c,y\nMittel,{mean.partition(',')[2]}\n",
        f",,Schiefe,0.31\n,,Mittel,{table.y.mean():.3f}\n,,P95,6.1\n",
    ):
        assert_array_equal(read(table, below).to_frame(), table)
    spaced = table.to_csv(sep=" ", index=False)
    assert len(read(spaced, f"St. dev. {std}\nMittel {mean}\n".replace(",", " "))) == 30
    german = table.to_csv(sep=";", decimal=",")
    assert len(read(german, f"Mittel,{mean}\n".replace(",", ";").replace(".", ","))) == 30
    assert len(read(pd.concat([table, table.describe()]).to_csv())) == 30
    design = factorial(lambda a, b, c: a * a + b / c, (1.0, 2.0, 3.0), centre=False)
    assert len(read(design.to_csv(), f"Mittel,2,2,2,{design.y.mean():.3f}\n")) == 27


@pytest.mark.parametrize("last", [None, "r99", "centre", "max"])
@pytest.mark.parametrize(
    "table",
    [
        factorial(lambda a, b, c: 1.234567 * a + b - c / 7),
        factorial(lambda a, b, c: a * a + b / c),
        factorial(lambda a, b, c: a + b + c, centre=False),
        factorial(lambda a, b, c: (a + b + c).where(a * b * c < 27), centre=False),
        factorial(lambda a, b, c: (a + b + c).where(a != 2)),
        pd.concat([sample(), sample()[-1:]]),
        pd.DataFrame(
            np.vstack([qmc.LatinHypercube(3, rng=0).random(40).round(6), [0.5] * 3]),
            columns=list("abc"),
        ).assign(y=lambda t: t.a + t.b + t.c),
    ],
)
def test_centre_points_corners_and_replicates_are_runs(read, table, last):
    written = table.assign(case=[*(f"r{i}" for i in range(1, len(table))), last])
    runs = read(written[["case", *table]] if last else table)
    assert_array_equal(runs.to_frame(), table)


def with_nominal_run(n, seed, nominal=(210.0, 12.5, 7.85)):
    """A Latin hypercube of a linear model, whose means are the nominal run to the digits shown."""
    unit = qmc.LatinHypercube(3, rng=seed).random(n)
    X = np.vstack([nominal * (1 + 0.2 * (unit - 0.5)), nominal]).round(2)
    return pd.DataFrame(X, columns=list("abc")).assign(y=lambda t: (t.a / 9 + t.b - t.c).round(2))


@pytest.mark.parametrize("n", [40, 200])
@pytest.mark.parametrize("last", [None, "nominal", "Auslegung"])
def test_the_nominal_run_of_a_linear_model_stays(read, n, last):
    for seed in range(10):
        table = with_nominal_run(n, seed)
        written = table.assign(case=[*(f"r{i}" for i in range(n)), last])
        text = (written[["case", *table]] if last else table).to_csv(
            index=False, float_format="%.2f"
        )
        assert_array_equal(read(text, inputs=list("abc")).to_frame(), table)


def test_a_nominal_run_is_noted_and_stays_above_a_summary(read):
    table = with_nominal_run(200, 0).set_axis([*range(1, 201), "nominal"]).rename_axis("run")
    for below in ("", table.mean().to_frame("Snitt").T.to_csv(header=False)):
        runs = read(table.to_csv(), below)
        assert_array_equal(runs.to_frame(), table)
        assert "Took line 202 as a run" in runs.notes[0]


def test_the_exact_mean_of_a_linear_model_may_be_either(read):
    table = sample().assign(y=lambda t: t.a + 2 * t.b - t.c)
    with pytest.raises(ValueError, match="line 32 holds the mean"):
        read(table, table.mean().to_frame().T.to_csv(header=False, index=False))


@pytest.mark.parametrize(
    "table",
    [
        sample().assign(a=lambda t: t.a - 1.53),  # a mean with finer digits
        sample().assign(a=[1, 2] * 15),
        sample().assign(run=range(30)),
        factorial(lambda a, b, c: a * a + b / c, (1.0, 2.0, 3.0), centre=False),
    ],
)
def test_an_unlabelled_row_of_means_is_no_run(read, table):
    written = pd.concat([table, table.mean().to_frame().T])
    text = written.to_csv(index=False, float_format="%.9g")
    assert len(read(text, inputs=list("abc"))) == len(table)


def curved(table):
    return table.assign(y=table.a**2 * table.b / table.c + np.sin(3 * table.b))


@pytest.mark.parametrize("digits", [1, 2, 9])
@pytest.mark.parametrize(
    "design",
    [
        *(factorial(lambda a, b, c: a, np.linspace(1, 4, k), centre=False) for k in (2, 3, 4)),
        sample(),
    ],
)
def test_the_means_of_a_curved_response_are_left_out_or_refused(read, design, digits):
    table = curved(design.round(digits)).round(digits)
    means = ",".join(f"{mean:.{digits}f}" for mean in table.mean())
    try:
        assert len(read(table, means, inputs=list("abc"))) == len(table)
    except ValueError as error:
        assert f"line {len(table) + 2} holds the mean" in str(error)


def test_a_nominal_run_stays_with_the_outputs_first_and_so_does_a_repeated_centre(read):
    table = with_nominal_run(200, 0)[["y", "a", "b", "c"]]
    assert len(read(table.to_csv(index=False, float_format="%.2f"), inputs=list("abc"))) == 201
    table = factorial(lambda a, b, c: 0.123 * a * b * c).round(6)
    assert len(read(pd.concat([table, table[-1:]]))) == 10


def test_the_centre_of_a_factorial_stays_though_the_factors_interact(read):
    assert len(read(factorial(lambda a, b, c: 0.123456789 * a * b + c))) == 9


def test_a_summary_may_skip_fill_values(read):
    means = filled(sample(), np.nan).mean().round(3)
    runs = read(filled(sample(), -9999).to_csv(), ",".join(["Mittel", *map(str, means)]))
    assert_array_equal(runs.y["y"], sample().y.drop(FAILED))


def test_a_centre_point_above_a_summary_stays(read):
    table = factorial(lambda a, b, c: a + b + c)
    assert len(read(table.to_csv(), "Mittelwert,2,2,2,6\n")) == 9


RESULTS = {
    "product": lambda t: t.a * t.b,
    "ratio": lambda t: t.a**3 / (t.b * t.c**3),
    "bowl": lambda t: (t.a - 1.5) ** 2 + (t.b - 1.5) ** 2,
    "wave": lambda t: np.sin(9 * t.a) + t.c / 5,
    "saddle": lambda t: (t.a - 1.5) * (t.c - 1.5),
    "clipped": lambda t: np.maximum(t.a - t.b, 0),
}


@pytest.mark.parametrize("result", RESULTS)
def test_a_result_is_never_taken_as_an_input(read, result):
    table = sample(40).assign(mass=RESULTS[result])
    assert list(read(table).X) == list("abc")
    before = table[["a", "b", "c", "mass", "y"]]
    dakota = "%eval_id " + before.assign(interface="NO_ID")[["interface", *before]].to_csv(sep=" ")
    for content in (before, dakota, table[["y", "mass", "a", "b", "c"]]):
        with pytest.raises(ValueError, match=r"'mass' follows from.*inputs="):
            read(content)
        assert_allclose(read(content, inputs=list("abc")).X, table[list("abc")])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["a", "b", "f2", "c"], "'c' stands after an output"),
        (["a", "b", "f1", "f2"], "'f1' is named like a result"),
        (["a", "b", "CPU time", "f2"], "'CPU time' is named like a result"),
        (["a", "b", "f2", "Zustand"], "'Zustand' stands after an output"),
    ],
)
def test_other_signs_of_a_result(read, columns, message):
    table = sample(names=["a", "b", "c", "f1", "f2", "CPU time"])
    with pytest.raises(ValueError, match=f"{message}.*inputs=.*'a', 'b'"):
        read(table.assign(Zustand=["gut", "gut", "ungenau"] * 10)[columns], outputs="f2")


def test_results_in_a_table_of_few_runs(read):
    table = factorial(lambda a, b, c: a + b + c, centre=False)
    table.insert(3, "mass", table.a * table.b**2 / (table.c + table.a))
    with pytest.raises(ValueError, match="'mass' follows from 'a', 'b', 'c'"):
        read(table)
    rows = sample(5).set_axis(["x1", "x2", "mass", "y"], axis=1).to_csv(sep=" ")
    with pytest.raises(ValueError, match="'mass' may be a Dakota response"):
        read("%eval_id" + rows)


@pytest.mark.parametrize(
    ("name", "values"),
    [("status", ["fine", "fine"]), ("end", ["converged", "OK"]), ("Exit code", [0, 0])],
)
def test_a_status_is_no_input(read, name, values):
    table = sample()
    table.insert(2, name, values * 15)
    assert_array_equal(read(table).to_frame(), sample())


@pytest.mark.parametrize("inputs", [None, list("abc")])
@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("solver", "converged", "diverged"),
        ("status", "done", "Timed out after 60 s"),
        ("Converged", True, False),
        ("converged", 1, 0),
        ("Exit code", 0, 137),
        ("is_converged", True, False),
        ("hasConverged", "yes", "no"),
        ("diverged", 0, 1),
        ("solver_crashed", "", "x"),
        ("not_converged", False, True),
        ("Timed out?", "N", "Y"),
        ("failed", False, True),
        ("status", "", "max_iter"),
        ("CFD status", "ok", "Maximum iterations reached"),
        ("message", "", "solver diverged at step 12"),
        ("error", "none", "segmentation fault"),
        ("cfd_converged", True, False),
        ("solver.converged", 1, 0),
        ("mesh_failed", 0, 1),
        ("result", "Normal termination", "Error termination"),
    ],
)
def test_a_run_that_the_solver_gave_up_has_failed_whatever_it_holds(read, name, good, bad, inputs):
    table = sample().assign(**{name: [good, good, bad] * 10})
    runs = read(table, inputs=inputs)
    assert list(runs.X) == list("abc")
    assert_array_equal(runs.y["y"], table.y[table[name] == good])
    assert len(runs.failed) == 10
    assert "on line(s) 4, 7" in runs.notes[0]
    assert_array_equal(read(table, inputs=inputs, missing=[]).y["y"], table.y)


@pytest.mark.parametrize("inputs", [None, list("abc")])
@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("check", "PASS", "FAIL"),
        ("status", "ok", "stalled"),
        ("status", "", "stalled"),
        ("status", "fine", "slow"),
        ("status", "finished", "finished with errors"),
        ("error", "", "negative Jacobian"),
        ("is_valid", "yes", "no"),
        ("success", True, False),
        ("exit flag", 1, -2),
        ("outer_loop_converged", True, False),
        ("no_errors", True, False),
        ("max_iter_reached", False, True),
        ("converged [-]", True, False),
        ("converged", 2, -3),
        ("status_code", 0, 3),
        ("flag", "", "bad"),
        ("exception", "", "ValueError"),
    ],
)
def test_an_ambiguous_status_is_settled_by_the_user(read, name, good, bad, inputs):
    table = sample().assign(**{name: [good, good, bad] * 10})
    with pytest.raises(ValueError, match=f"'{bad}' in '{re.escape(name)}'.*missing="):
        read(table, inputs=inputs)
    runs = read(table, inputs=inputs, missing=[str(bad)])
    assert_array_equal(runs.y["y"], table.y[table[name] == good])
    assert_array_equal(read(table, inputs=inputs, missing=[]).y["y"], table.y)


@pytest.mark.parametrize("inputs", [None, list("abc")])
def test_a_flag_that_may_be_a_verdict_on_the_design_is_settled_by_the_user(read, inputs):
    table = sample().assign(failed=lambda t: (t.y > 4.5).astype(int))
    with pytest.raises(ValueError, match=r"in 'failed'.*missing=, as 'failed=1'"):
        read(table, inputs=inputs)
    runs = read(table, inputs=inputs, missing=["failed=1"])
    assert_array_equal(runs.y["y"], table.y[table.y <= 4.5])


def test_the_rarer_value_of_an_unclear_flag_is_the_one_suggested(read):
    table = sample().assign(conv=[0, 1, 1] * 10)
    with pytest.raises(ValueError, match=r"as 'conv=0'.*name it in inputs="):
        read(table)
    assert list(read(table, inputs=[*"abc", "conv"]).X) == [*"abc", "conv"]


def test_a_run_without_a_status_among_converged_ones_is_unclear(read):
    with pytest.raises(ValueError, match=r"'' in 'converged', on line\(s\) 4, 7"):
        read(sample().assign(converged=["yes", "yes", ""] * 10))


@pytest.mark.parametrize(
    ("name", "values"),
    [("error", [0.1, 1.0]), ("timeout", [60, 1]), ("nozzle", ["divergent", "convergent"])],
)
def test_a_quantity_that_is_named_like_a_flag_fails_no_run(read, name, values):
    assert len(read(sample().assign(**{name: values * 15}), inputs=list("abc"))) == 30


def test_a_flag_in_a_file_of_outputs_is_no_output(tmp_path):
    sample()[list("abc")].to_csv(tmp_path / "x.csv", index=False)
    sample()[["y"]].assign(diverged=[0, 0, 1] * 10).to_csv(tmp_path / "y.csv", index=False)
    runs = suq.read_runs(tmp_path / "x.csv", outputs_path=tmp_path / "y.csv")
    assert (list(runs.y), len(runs.failed)) == (["y"], 10)


@pytest.mark.parametrize(("scale", "code"), [(1e7, -9999), (150, -999), (-100, -999), (1e3, 9999)])
def test_a_single_code_beyond_rounded_results_is_not_fitted(read, scale, code):
    table = sample()
    table["y"] = (table.y * scale).round()
    table.loc[3, "y"] = code
    with pytest.raises(ValueError, match="look like missing values"):
        read(table)


# The clipped result has some 20 distinct values here, too few to show more than a correlation.
@pytest.mark.parametrize("result", [name for name in RESULTS if name != "clipped"])
def test_a_result_of_a_sobol_design_is_no_input(read, result):
    laws = dict.fromkeys("abc", stats.uniform(1, 1))
    table = suq.design(laws, 40, as_frame=True, **SOBOL).assign(mass=RESULTS[result])
    with pytest.raises(ValueError, match="'mass' follows from"):
        read(table.assign(y=table.a * table.b))


def test_a_rescaled_copy_of_a_design_column_is_no_input(read):
    table = pd.DataFrame(qmc.LatinHypercube(2, rng=0).random(50), columns=list("ab"))
    with pytest.raises(ValueError, match="'mass' follows from 'a'"):
        read(table.assign(mass=7.8 * table.a, y=table.a * table.b))


SOBOL = {"method": "sobol", "random_state": 0}


def designs():
    rng = np.random.default_rng(0)
    for n, d in ((12, 3), (30, 8), (100, 20)):
        yield rng.lognormal(size=(n, d))
        yield qmc.LatinHypercube(d, rng=0).random(n)
        yield qmc.Sobol(d, rng=0).random_base2(7)[:n]
    for n, d in ((24, 12), (40, 6), (50, 6), (64, 12), (100, 12)):
        unit = suq.design({f"x{j}": stats.uniform() for j in range(d)}, n, **SOBOL)
        yield stats.gumbel_r.ppf(unit)
        if n >= 40:  # as parallel runs finish
            yield rng.permutation(unit)
    yield qmc.Sobol(8, scramble=False).random_base2(6)
    yield rng.multivariate_normal([0, 0, 0], 0.2 * np.eye(3) + 0.8, 200)
    yield np.array([(a, b, c, a * b) for a, b, c in itertools.product((-1, 1), repeat=3)] * 2)
    yield np.vstack([np.eye(5) * step for step in (-2, -1, 1, 2)])


@pytest.mark.parametrize("X", list(designs()))
def test_the_columns_of_a_design_are_inputs(read, X):
    table = pd.DataFrame(X).add_prefix("x").assign(y=np.sin(X).sum(axis=1))
    assert_array_equal(read(table).X, X)
    assert_array_equal(read(table.iloc[:, ::-1]).X, X[:, ::-1])


def test_composed_and_decomposed_accents_are_one_label(read):
    runs = read(
        sample().assign(site=["Orl\u00e9ans", "Orle\u0301ans", "Metz"] * 10), inputs=["site"]
    )
    assert set(runs.X["site"]) == {"Orl\u00e9ans", "Metz"}
