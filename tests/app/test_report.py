import hashlib
import re
from dataclasses import replace
from html import unescape
from html.parser import HTMLParser
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import surrogate_uq as suq
from surrogate_uq.core.diagnostics import Diagnostic
from surrogate_uq.core.outputs.numbered import fields_among
from surrogate_uq.plotting.style import wrapped

INPUTS = {"a": suq.normal(mean=10, std=1), "b": suq.uniform(low=0, high=1)}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text, self.headings = [], [], "", []
        self.feed(Path(path).read_text(encoding="utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data
        if self.tags and self.tags[-1] == "h2" and data.strip():
            self.headings.append(data.partition(". ")[2])


def answers(path="r.html"):
    """Each line among the answers: its question, and then its other cells."""
    table = re.search(r'id="answers".*?</table>', Path(path).read_text(encoding="utf-8"), re.S)[0]
    rows = (re.findall(r"<t[hd].*?>(.*?)</t[hd]>", row, re.S) for row in table.split("<tr")[2:])
    cells = [[unescape(re.sub("<small>.*|<.*?>", "", c)).strip() for c in row] for row in rows]
    return {question: others for question, *others in cells if others}


@pytest.fixture
def axis_labels(monkeypatch):
    """Gathers the pictures' axis labels in place of drawing them."""
    labels = []

    def gather(figure, *arguments, **options):
        labels.extend(label for ax in figure.axes for label in (ax.get_xlabel(), ax.get_ylabel()))

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", gather)
    return labels


def test_a_study_from_the_answer_to_the_record(linear, table, cli):
    name = "<b>$\\frac$ & y"
    table.loc[3, "y"] = np.nan
    table.rename(columns={"y": name}).to_csv("runs.csv", index=False)
    simulator = '[simulator]\ncommand = ["solver"]\nenv = { KEY = "licence-1234" }\n[runs]'
    changes = {"y = {": f"'{name}' = {{", "std = 1": "std = 1, assumed = true", "[runs]": simulator}
    linear({**changes, "sensitivity = false": ""})
    cli("analyze study.toml --report r.html")
    page = Page("r.html")
    assert page.headings == [
        "Distribution", "Sensitivity", "Validation", "Support", "Runs to check", "Inputs",
        "To repeat this",
    ]  # fmt: skip
    assert page.text.index("are assumed") < page.text.index(f"Chance that {name} > 28")
    assert not {"b", "script", "link"} & set(page.tags) and page.tags.count("img") >= 4
    assert all(link.startswith(("#", "data:image/png")) for link in page.links)
    assert page.text.count("not trusted") >= 6  # each statistic rests on the assumed input
    assert "may matter as much" in page.text  # a and b have equal shares
    assert "line 5" in page.text and "normal(mean=5, std=2)" in page.text
    assert hashlib.sha256(Path("runs.csv").read_bytes()).hexdigest() in page.text
    assert "licence-1234" not in page.text and str(Path.cwd()) not in page.text
    assert not plt.get_fignums()


@pytest.fixture(scope="module")
def model():
    X = suq.design(INPUTS, 20, widen=2, random_state=0, as_frame=True)
    return suq.PolynomialChaosSurrogate(INPUTS).fit(X, pd.Series(X.a + X.b, name="load"))


@pytest.mark.parametrize(
    ("analysis", "words"),
    [
        (lambda m: suq.propagate(m, INPUTS, n_samples=4096, random_state=0), "Mean of load 10."),
        (lambda m: suq.sobol_indices(m, INPUTS, random_state=0), "load depends most on a"),
        (
            lambda m: suq.failure_probability(m, INPUTS, above=13, random_state=0),
            "load > 13 0.8",
        ),
        (
            lambda m: suq.probability_box(m, INPUTS, n_aleatory=256, random_state=0),
            "Least mean of load 10.",
        ),
        (lambda m: suq.approximate_moments(m, INPUTS), "load: mean 10.5"),
        (lambda m: suq.tolerance_bound(np.arange(59.0)), "y: upper 58"),
        (lambda m: suq.refine(np.sum, INPUTS, target=suq.Mean(), random_state=0), "Converged"),
        (lambda m: suq.sobol_indices(m, INPUTS, above=11, random_state=0), "Whether load > 11 dep"),
        (
            lambda m: suq.calibrate(m, INPUTS, observations=[11.5], noise=0.1, random_state=0),
            "Posterior median of a 10.9",
        ),
        (
            lambda m: suq.calibrate(
                m, INPUTS, observations=[11.5], noise=0.1, discrepancy=0.3, random_state=0
            ),
            "The simulator's own error",
        ),
        (lambda m: m.validation_, "20 unseen runs"),
    ],
)
def test_results_of_the_library(folder, axis_labels, model, analysis, words):
    suq.report(analysis(model), "r.html", title="<i>Beam</i>")
    page = Page("r.html")
    assert words in page.text and "<i>Beam</i>" in page.text and "i" not in page.tags


def test_only_results_are_taken(folder, model):
    with pytest.raises(TypeError, match="result of an analysis"):
        suq.report(model, "r.html")
    result = suq.propagate(model, INPUTS, n_samples=256, random_state=0)
    with pytest.raises(ValueError, match="at least one result"):
        suq.report({"mean": result.mean()}, "r.html")
    with pytest.raises(ValueError, match="Select one"):
        suq.report({"all": result, "ends": result.quantile([0.1, 0.9])}, "r.html")
    with pytest.raises(ValueError, match="Did you mean 'load'"):
        suq.report(result, "r.html", units={"laod": "kN"})
    with pytest.raises(TypeError, match="dict of text"):
        suq.report(result, "r.html", units="kN")
    with pytest.raises(FileNotFoundError):
        suq.report(result, "r.html", files="absent.csv")
    assert not list(folder.iterdir())
    Path("runs.csv").write_text("a\n")
    with pytest.raises(ValueError, match="another name"):
        suq.report(result, "runs.csv", files=["runs.csv"])


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_each_answer_has_its_own_verdict(folder, axis_labels):
    X = suq.design(INPUTS, 30, widen=2, random_state=0, as_frame=True)
    noise = np.random.default_rng(0).normal(size=(2, 30))
    y = pd.DataFrame({"good": X.a + X.b, "bad": noise[0], "worse": noise[1]})
    model = suq.PolynomialChaosSurrogate(INPUTS, degree=1).fit(X, y)
    result = suq.propagate(model, INPUTS, n_samples=1024, random_state=3)
    X.to_csv("runs.csv")
    study = {"Over 11": result["good"].probability(above=11), "All": result, "Bad": result["bad"]}
    suq.report(study, "r.html", runs=suq.Runs(X, y), files=folder / "runs.csv")
    page, lines = Page("r.html"), answers()
    assert {question: cells[2][:5] for question, cells in lines.items()} == {
        "Over 11": "Yes", "Mean of good": "Yes", "Mean of bad": "No: 1", "Mean of worse": "No: 1"
    }  # fmt: skip
    assert float(lines["Mean of good"][0]) == pytest.approx(10.5, abs=0.02)
    assert float(lines["Over 11"][0].rstrip("%")) == pytest.approx(31.5, abs=2)
    assert (
        page.text.count("predicts unseen runs poorly") == 1 and "3 of these 5 answers" in page.text
    )
    assert (
        page.headings[:3] == ["All", "Bad", "Validation"] and "Validation" not in page.headings[3:]
    )
    assert hashlib.sha256(Path("runs.csv").read_bytes()).hexdigest() in page.text
    assert str(folder) not in page.text


def test_units_and_descriptions_stay_text(folder, model, axis_labels):
    inputs = suq.Inputs(INPUTS, units={"a": "m", "b": "s"}, descriptions={"b": "<b>Delay</b>"})
    results = [
        suq.propagate(model, inputs, n_samples=1024, random_state=0),
        suq.sobol_indices(model, inputs, random_state=0),
        suq.sweep(model, inputs, suq.Mean(), over="b", values=[0.25, 0.75], random_state=0),
    ]
    suq.report(results, "r.html", units={"load": "$<i>$", "a": "km"}, descriptions={"load": "$x$"})
    page, lines = Page("r.html"), answers()
    assert lines["Mean of load"][0].endswith(" $<i>$")
    assert lines["load depends most on a"][0] == "92%"
    assert float(lines["Mean of load, at b = 0.75 s"][0].split()[0]) == pytest.approx(
        10.75, abs=0.01
    )
    assert "a (km)" in page.text and "b (s) <b>Delay</b>" in page.text
    assert not {"b", "i"} & set(page.tags)
    assert {
        "load (\\$<i>\\$)\n\\$x\\$", "b (s)\n<b>Delay</b>", "mean of load (\\$<i>\\$)",
        "share of the variance of load",
    } <= set(axis_labels)  # fmt: skip


def test_named_outputs_are_no_field(folder, axis_labels):
    names = [f"stress_{letter}" for letter in "abcdefghijklmn"]
    assert fields_among([f"u({k / 10})" for k in range(13)]) and not fields_among(names)

    def function(X):
        return {name: X[:, 0] + k * X[:, 1] for k, name in enumerate(names)}

    analyses = suq.propagate, suq.sobol_indices
    suq.report([f(function, INPUTS, n_samples=4096, random_state=0) for f in analyses], "r.html")
    # b's variance is k² / 12, and passes a's from k = 4.
    leaders = ["b matters most for 10 of 14 outputs", "a matters most for 4 of 14 outputs"]
    assert list(answers()) == [f"Mean of {name}" for name in names] + leaders
    assert "output number" not in axis_labels


def test_distributions_that_differ_are_recorded(folder, model, axis_labels):
    other = suq.Inputs(INPUTS | {"a": suq.normal(mean=10, std=0.5)}, {("a", "b"): 0.4})
    cases = {"Now": INPUTS, "Then": other, "Again": suq.Inputs(other)}
    results = {k: suq.propagate(model, v, n_samples=256, random_state=0) for k, v in cases.items()}
    suq.report(results, "r.html")
    later = Page("r.html").text.partition("Distributions in sections 2, 3, where they differ")[2]
    assert "std=0.5" in later and "uniform" not in later and "a b 0.4" in later


def test_every_warning_has_a_remedy(folder, axis_labels):
    found = [
        Diagnostic("no_run_near", {"y": 0}, subject="q99"),
        Diagnostic("input_fit", subject="Odd."),
    ]
    suq.report(replace(suq.tolerance_bound(np.arange(59.0)), warnings=found), "r.html")
    page = Page("r.html")
    assert "extrapolation. What to do: Add runs there with refine" in page.text
    assert "Odd. What to do: Remove this cause" in page.text and "code" in page.tags


def test_an_event_is_named_by_its_expression(folder, axis_labels):
    def function(X):
        return {"stress": X[:, 0], "util": X[:, 1], "defl": X[:, 0] * X[:, 1]}

    event = {"where": lambda y: (y["util"] > 0.5) & (y["defl"] > 6)}
    few = {"n_samples": 1024, "random_state": 0}
    other = INPUTS | {"b": suq.uniform(low=0.2, high=1)}
    results = [
        suq.failure_probability(function, INPUTS, **event, **few),
        suq.difference(function, INPUTS, other, suq.Probability(**event), **few),
        suq.sweep(function, INPUTS, suq.Probability(**event), over="a", values=[9, 11], **few),
    ]
    suq.report(results, "r.html")
    words = "that (util > 0.5) & (defl > 6)"
    assert list(answers()) == [
        f"Chance {words}", f"Change in the chance {words}",
        f"Chance {words}, at a = 9", f"Chance {words}, at a = 11",
    ]  # fmt: skip
    assert "stress" not in Page("r.html").text + "".join(axis_labels)


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_runs_in_an_event_are_counted_only_if_they_follow_the_inputs(folder, axis_labels):
    X = suq.design(INPUTS, 40, random_state=0)
    model = suq.PolynomialChaosSurrogate(INPUTS, degree=1).fit(X, X.sum(1))
    cases = {"Same": INPUTS, "Other": INPUTS | {"a": suq.normal(mean=11, std=0.2)}}
    found = {k: suq.propagate(model, v, n_samples=1024, random_state=0) for k, v in cases.items()}
    chances = {name: result.probability(above=11.5) for name, result in found.items()}
    suq.report({**chances, "All": found["Same"]}, "r.html")
    assert answers()["Same"][3] == f"It occurs in {(X.sum(1) > 11.5).sum()} of the 40 runs."
    assert answers()["Other"][3] == ""


def test_the_units_of_a_report_outrank_those_of_a_result(folder, axis_labels):
    X = suq.design(INPUTS, 20, widen=2, random_state=0)
    model = suq.PolynomialChaosSurrogate(INPUTS, degree=1, units="kN").fit(X, X.sum(1))
    other = INPUTS | {"b": suq.uniform(low=0.2, high=1)}
    results = [
        suq.approximate_moments(model, INPUTS),
        suq.difference(model, INPUTS, other, suq.Mean(), n_samples=256, random_state=0),
    ]
    suq.report(results, "r.html", units={"y": "MN"})
    shown = Page("r.html").text.partition("To repeat this Give")[0] + "".join(axis_labels)
    assert "mean of y (MN)" in axis_labels and "kN" not in shown


def test_long_labels_wrap_and_keep_their_ends():
    name = "_".join(f"part{k}" for k in range(40))
    lines = wrapped(name, 30).splitlines()
    assert len(lines) == 3 and max(map(len, lines)) <= 30
    assert name.startswith(lines[0]) and name.endswith(lines[-1][1:])


@pytest.mark.parametrize("seed", [7, None])
@pytest.mark.parametrize(
    ("analysis", "options"),
    [
        ("propagate", {"n_samples": 1024}),
        ("sobol_indices", {"n_samples": 1024}),
        ("shapley_effects", {"n_samples": 1024}),
        ("failure_probability", {"above": 12}),
        ("probability_box", {"n_aleatory": 256}),
    ],
)
def test_the_seed_on_the_page_repeats_the_figures(folder, axis_labels, analysis, options, seed):
    def result(seed):
        return getattr(suq, analysis)(lambda X: X.sum(1), INPUTS, random_state=seed, **options)

    suq.report(first := result(seed), "r.html")
    shown = int(re.search(r"Seed of .*? random_state=(\d+)", Page("r.html").text)[1])
    assert seed in (None, shown)
    pd.testing.assert_frame_equal(result(shown).to_frame(), first.to_frame(), check_exact=True)


def test_long_names_stay_inside_a_plot_and_apart():
    inputs = {f"{k}_{'coefficient_' * 5}": suq.uniform(low=0, high=1 + k) for k in range(15)}
    ax = suq.sobol_indices(lambda X: X.sum(1), inputs, n_samples=2048, random_state=0).plot()
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in (*ax.get_yticklabels(), ax.xaxis.label)]
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert ax.bbox.width > ax.figure.bbox.width / 2
    plt.close(ax.figure)


def test_a_study_with_units_and_a_measured_input(linear, cli, axis_labels):
    values = np.random.default_rng(0).normal(10, 1, 12).round(2).tolist()
    measured = f'observed = {values}, law = "normal", unit = "kN", description = "Tip load"'
    linear({'law = "normal", mean = 10, std = 1': measured})
    assert "input_error" in cli("analyze study.toml --report r.html").stdout
    page = Page("r.html")
    assert "a (kN) Tip load" in page.text and "input error" in page.text


def test_a_random_field_is_one_input(write, cli, axis_labels):
    pd.DataFrame({"x": [0, 0.5, 1]}).to_csv("mesh.csv", index=False)
    runs = pd.DataFrame(np.random.default_rng(0).normal(0, 2, (30, 3)), columns=["E_1", "E_2", "a"])
    runs.assign(y=runs.sum(axis=1)).to_csv("runs.csv", index=False)
    write("""
        [inputs]
        E = { field = "mesh.csv", coordinates = ["x"], mean = 5, std = 2, length = 0.5, modes = 2 }
        a = { law = "normal", mean = 0, std = 1 }
        [outputs]
        y = {}
        [runs]
        table = "runs.csv"
        [surrogate]
        kind = "chaos"
        degree = 1
        [analysis]
        n_samples = 1024
    """)
    cli("analyze study.toml --report r.html")
    assert answers()["y depends most on E"][0] == "67%"


@pytest.mark.parametrize(("included", "words"), [(True, "with the noise"), (False, "without the")])
def test_a_spread_says_whether_it_holds_the_noise(folder, axis_labels, included, words):
    X = suq.design(INPUTS, 20, widen=2, random_state=0)
    model = suq.PolynomialChaosSurrogate(INPUTS, degree=1, noise=0.01).fit(X, X.sum(1))
    result = suq.propagate(model, INPUTS, n_samples=256, include_noise=included, random_state=0)
    suq.report(result, "r.html")
    assert words in answers()["Mean of y"][3]


def test_asked_tails_lead_the_answers_and_integers_show_both_ends(linear, cli, axis_labels):
    asked = 'quantiles = [0.99], shortfalls = [0.99], unit = "mm"'
    linear({"above = 28": asked, '"normal", mean = 10, std = 1': '"integers", low = 9, high = 11'})
    cli("analyze study.toml --report r.html")
    lines = answers()
    assert list(lines) == ["99% quantile of y", "Mean above q99 of y", "Mean of y"]
    assert lines["99% quantile of y"][0].startswith("30.") and "mm" in lines["99% quantile of y"][0]
    assert "integers(low=9, high=11)" in Page("r.html").text


def test_a_long_label_leaves_room_for_the_axis_multiplier():
    name = "Maximum membrane and bending damage measure summed over a whole wave"
    result = suq.propagate(
        lambda X: pd.DataFrame({name: 1e-7 * X[:, 0]}), INPUTS, n_samples=1024, random_state=0
    )
    ax = result.plot()
    ax.figure.canvas.draw()
    label, multiplier = ax.xaxis.label, ax.xaxis.get_offset_text()
    assert multiplier.get_text()
    assert not label.get_window_extent().overlaps(multiplier.get_window_extent())


def in_units(unit):
    X = suq.design(INPUTS, 20, widen=2, random_state=0)
    inputs = suq.Inputs(INPUTS, units={"b": "s"})
    return suq.PolynomialChaosSurrogate(inputs, degree=1, units=unit).fit(X, X.sum(1))


@pytest.mark.usefixtures("axis_labels")
def test_results_that_share_a_name_keep_their_own_units(tmp_path):
    models = [in_units("mm"), in_units("kg"), lambda X: X.sum(1)]
    results = [suq.propagate(each, INPUTS, n_samples=256, random_state=0) for each in models]
    suq.report(results, path := tmp_path / "r.html")
    assert re.findall(r"Mean of y ?[\d.]+ ?(mm|kg)?", Page(path).text) == ["mm", "kg", ""]


@pytest.mark.usefixtures("axis_labels")
@pytest.mark.parametrize("units, unit", [(None, "mm"), ({"y": "m"}, "m")])
def test_a_single_figure_has_its_unit(tmp_path, units, unit):
    model, few = in_units("mm"), {"n_samples": 256, "random_state": 0}
    result = suq.propagate(model, INPUTS, **few)
    curve = suq.sweep(model, model.inputs, suq.Mean(), over="b", **few)
    ranged = INPUTS | {"b": suq.Interval(0.2, 0.8)}
    box = suq.probability_box(model, ranged, n_aleatory=256, n_epistemic=16, random_state=0)
    figures = {
        "q": (result.quantile(0.9, output="y"), unit),
        "variance": (result.variance(), f"{unit}²"),
        "skewness": (result.skewness(), ""),
        "at": (curve.at(0.5), unit),
        "solved": (curve.solve(10.5), "s"),
        "least": (box.mean().lower, unit),
    }
    given = {name: figure for name, (figure, _) in figures.items()}
    suq.report({**given, "all": result}, path := tmp_path / "r.html", units=units)
    for name, (_, own) in figures.items():
        assert answers(path)[name][0].partition(" ")[2] == own


@pytest.mark.usefixtures("axis_labels")
def test_an_indexed_figure_has_its_unit(tmp_path):
    X, few = suq.design(INPUTS, 20, widen=2, random_state=0), {"n_samples": 256, "random_state": 0}
    y = {"p": X.sum(1), "u": X[:, :1, None] * [[1, 2], [3, 4]]}
    model = suq.PolynomialChaosSurrogate(INPUTS, degree=1, units={"p": "kN", "u": "mm"}).fit(X, y)
    result = suq.propagate(model, INPUTS, **few)
    curve = suq.sweep(model, INPUTS, suq.Mean(), over="b", **few)
    ranged = INPUTS | {"b": suq.Interval(0.2, 0.8)}
    box = suq.probability_box(model, ranged, n_aleatory=256, n_epistemic=16, random_state=0)
    figures = {
        "first": (result.mean()[0], "kN"),
        "last": (result.variance()[1:][-1], "mm²"),
        "cell": (result["u"].std()[1, 0], "mm"),
        "level": (result.quantile([0.1, 0.9])[1, 0], "kN"),
        "swept": (curve.estimate[2, 1], "mm"),
        "at": (curve.at(0.5)[0], "kN"),
        "least": (box.mean()[1].lower, "mm"),
        "after": (
            suq.difference(model, INPUTS, INPUTS | {"b": 0.5}, suq.Std(), **few).after[0],
            "kN",
        ),
        "linear": (suq.approximate_moments(model, INPUTS).intervals["std"][1], "mm"),
    }
    given = {name: figure for name, (figure, _) in figures.items()}
    suq.report({**given, "all": result["p"]}, path := tmp_path / "r.html")
    for name, (_, own) in figures.items():
        assert answers(path)[name][0].partition(" ")[2] == own


def test_runs_may_be_a_pair_with_nan_for_a_failure(folder, model, axis_labels):
    X, y = np.array([[1.0, 0.5], [0.8125, 0.25]]), {"y": [1.0, np.nan]}
    suq.report(suq.propagate(model, INPUTS, n_samples=1024), "r.html", runs=(X, y))
    assert "0.8125" in Page("r.html").text
