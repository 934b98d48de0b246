import hashlib
import re
from html.parser import HTMLParser
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import surrogate_uq as suq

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
    assert page.text.index("are assumed") < page.text.index(f"Chance that {name} is above 28")
    assert not {"b", "script", "link"} & set(page.tags) and page.tags.count("img") >= 4
    assert all(link.startswith(("#", "data:image/png")) for link in page.links)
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
        (lambda m: suq.propagate(m, INPUTS, n_samples=4096, random_state=0), "Mean of load 10.5"),
        (lambda m: suq.sobol_indices(m, INPUTS, random_state=0), "load depends most on a"),
        (lambda m: suq.failure_probability(m, INPUTS, above=13, random_state=0), "load is above 13 0.8"),
        (lambda m: suq.probability_box(m, INPUTS, n_aleatory=256, random_state=0), "Least mean of load 10."),
        (lambda m: suq.approximate_moments(m, INPUTS), "10.5"),
        (lambda m: suq.tolerance_bound(np.arange(59.0)), "58"),
        (lambda m: suq.refine(np.sum, INPUTS, target=suq.Mean(), random_state=0), "Converged"),
        (lambda m: m.validation_, "20 unseen runs"),
    ],
)
def test_results_of_the_library(folder, model, analysis, words):
    suq.report(analysis(model), "r.html", title="<i>Beam</i>")
    page = Page("r.html")
    assert words in page.text and "<i>Beam</i>" in page.text and "i" not in page.tags


def test_only_results_are_taken(folder, model):
    with pytest.raises(TypeError, match="result of an analysis"):
        suq.report(model, "r.html")
    assert not list(folder.iterdir())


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
def test_the_seed_on_the_page_repeats_the_figures(folder, monkeypatch, analysis, options, seed):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *arguments, **options: None)

    def result(seed):
        return getattr(suq, analysis)(lambda X: X.sum(1), INPUTS, random_state=seed, **options)

    suq.report(first := result(seed), "r.html")
    shown = int(re.search(r"Seed of .*? random_state=(\d+)", Page("r.html").text)[1])
    assert seed in (None, shown)
    pd.testing.assert_frame_equal(result(shown).to_frame(), first.to_frame(), check_exact=True)
