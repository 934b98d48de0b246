"""Units and descriptions, from a surrogate and its inputs to every table and plot."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import surrogate_uq as suq
from surrogate_uq.analysis.engine.statistics import Skewness, Variance
from surrogate_uq.analysis.engine.statistics.base import Custom
from surrogate_uq.core.glossary import Glossary

LAWS = {"load": suq.uniform(low=1, high=2), "depth": suq.uniform(low=2, high=3)}
INPUTS = suq.Inputs(LAWS, units={"load": "kN", "depth": "mm"}, descriptions={"load": "At the tip"})
X = suq.design(INPUTS, 24, random_state=0, as_frame=True)
Y = pd.DataFrame({"stress": X.load / X.depth**2, "ratio": X.load + X.depth})
FEW = {"n_samples": 1024, "random_state": 0}


def fitted(y, **options):
    return suq.GaussianProcessSurrogate(INPUTS, transforms=False, random_state=0, **options).fit(
        X, y
    )


@pytest.fixture(scope="module")
def model():
    return fitted(Y.stress, units="MPa", descriptions="Peak stress")


@pytest.fixture(autouse=True)
def _close():
    yield
    plt.close("all")


def labels(drawn):
    found = {label for ax in np.ravel(drawn) for label in (ax.get_xlabel(), ax.get_ylabel())}
    return {label.replace("\n", "") for label in found}


def mean(sample):
    """A statistic whose name says nothing of its unit."""
    return np.mean(sample > 0)


def units(result):
    return list(result._readable().table.get("unit", []))


@pytest.mark.parametrize(
    ("statistic", "unit"),
    [
        (suq.Mean(), "m/s"),
        (suq.Std(), "m/s"),
        (suq.Quantile(1e-8), "m/s"),
        (suq.ExpectedShortfall(0.9), "m/s"),
        (Variance(), "(m/s)²"),
        (Skewness(), ""),
        (suq.Probability(above=1), ""),
        (Custom(mean), ""),
    ],
)
def test_a_statistic_has_its_own_unit(statistic, unit):
    figure = statistic.figure("v", suq.Estimate(1, 0, 2, 0, 0))
    assert figure.unit(Glossary({"v": "m/s"})) == unit


@pytest.mark.parametrize(
    "family",
    [
        suq.AutoSurrogate,
        suq.GaussianProcessSurrogate,
        suq.PolynomialChaosSurrogate,
        suq.MultiFidelitySurrogate,
        lambda inputs, **texts: suq.MLPSurrogate(inputs, n_members=2, max_iter=5, **texts),
    ],
)
def test_every_surrogate_keeps_them_through_clone_and_save(family, tmp_path):
    model = clone(family(INPUTS, units={"ratio": "%"}, descriptions="Sum")).fit(X, Y.ratio)
    suq.save(model, tmp_path / "model.suq")
    loaded = suq.load(tmp_path / "model.suq")
    assert (loaded.units, loaded.descriptions) == ({"ratio": "%"}, "Sum")
    assert loaded.glossary == INPUTS.glossary | Glossary({"ratio": "%"}, {"ratio": "Sum"})


def test_bad_texts_are_refused():
    with pytest.raises(ValueError, match=r"units names \['strain'\], but the outputs are"):
        fitted(Y, units={"strain": "%"})
    with pytest.raises(TypeError, match="dict of text by output name"):
        fitted(Y, units="MPa")
    with pytest.raises(TypeError, match="descriptions must be"):
        fitted(Y.stress, descriptions={"stress": 1})


def test_they_change_no_frame(model):
    plain, named = (suq.propagate(each, INPUTS, **FEW) for each in (fitted(Y.stress), model))
    pd.testing.assert_frame_equal(plain.to_frame(), named.to_frame())
    assert units(plain) == []
    for form in (repr(named), named._repr_html_()):
        assert "MPa" in form
        assert "stress: Peak stress" in form
    assert labels(named.plot()) == {"stress (MPa)", "density (1/MPa)"}
    assert "stress (MPa)" in labels(suq.plot_results([named, named], kind="cdf"))
    assert "stress (MPa) given stress > 0.25" in labels(named.given(above=0.25).plot())


def test_each_output_has_its_own():
    model = fitted(Y, units={"stress": "MPa"})
    result = suq.propagate(model, INPUTS, **FEW)
    table = result._readable().table["unit"]
    assert (set(table["stress"]), set(table["ratio"])) == ({"MPa"}, {""})
    assert units(result["ratio"]) == []
    assert labels(result.plot_joint()) == {"stress (MPa)", "ratio"}
    assert list(model.validation_._readable().table) == ["q2", "rmse", "unit", "coverage"]
    assert {"actual (MPa)", "actual"} <= labels(model.validation_.plot())


def test_a_sweep_of_a_probability_has_none(model):
    mean, chance = (
        suq.sweep(model, INPUTS, statistic, over="depth", values=[2.2, 2.5, 2.8], **FEW)
        for statistic in (suq.Mean(), suq.Probability(above=0.25))
    )
    assert (units(mean), units(chance)) == (["MPa"] * 3, [])
    assert "depth (mm)" in repr(chance)
    assert labels(mean.plot()) == {"depth (mm)", "mean of stress (MPa)"}
    assert not any("MPa" in label for label in labels(chance.plot()))


def test_shares_have_none_but_main_effects_do(model):
    indices = suq.sobol_indices(model, INPUTS, **FEW)
    assert units(indices) == []
    assert not any("MPa" in label for label in labels(indices.plot()))
    assert set(units(effect := indices.main_effect("load"))) == {"MPa"}
    assert labels(effect.plot()) == {"load (kN)", "mean of stress (MPa)"}
    assert "depth (mm)" in labels(indices.plot_main_effects())


def test_a_posterior_has_those_of_the_inputs(model):
    found = suq.calibrate(model, INPUTS, observations=[0.25], noise=0.05, **FEW)
    assert units(found) == ["kN", "mm"]
    assert {"load (kN)", "depth (mm)"} <= labels(found.plot())


def test_moments_and_boxes(model):
    assert units(suq.approximate_moments(model, INPUTS, "quadrature", random_state=0)) == ["MPa"]
    unknown = INPUTS | {"depth": suq.Interval(2.2, 2.8)}
    box = suq.probability_box(model, unknown, n_epistemic=8, n_aleatory=256, random_state=0)
    assert set(units(box)) == {"MPa"}
    assert "stress (MPa)" in labels(box.plot())


def test_they_stay_text():
    unit = r"<b>$\nosuch$"
    model = fitted(Y.stress, units=unit, descriptions="<i>cost")
    result = suq.propagate(model, INPUTS, **FEW)
    assert "&lt;b&gt;$" in result._repr_html_()
    assert "&lt;i&gt;cost" in result._repr_html_()
    for ax in (result.plot(), model.validation_.plot()):
        ax.figure.savefig(io.BytesIO())  # as a formula, it would raise
        assert r"<b>\$\nosuch\$" in ax.get_xlabel()


def test_further_results(model):
    result = suq.propagate(model, INPUTS, **FEW)
    assert set(units(result.given(above=0.25).causes)) == {"kN", "mm"}
    assert units(result.support) == ["kN", "mm"]
    assert "mean of stress (MPa)" in labels(result.convergence.plot("mean"))
    assert units(suq.importance_mean(model, INPUTS, **FEW)) == ["MPa"]
    other = INPUTS | {"load": suq.uniform(low=1.2, high=2)}
    assert units(suq.difference(model, INPUTS, other, suq.Std(), **FEW)) == ["MPa"] * 3
    assert units(suq.difference(model, INPUTS, other, suq.Probability(above=0.2), **FEW)) == []
    curve = suq.learning_curve(model, X, Y.stress, INPUTS, sizes=[12, 18, 24], repeats=1, **FEW)
    assert set(units(curve)) == {"MPa"}
    assert "mean (MPa)" in repr(suq.compare_surrogates({"a": model}, X, Y.stress, INPUTS, cv=2))


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_a_refinement_has_those_of_its_targets():
    def simulator(load, depth):
        return {"stress": np.exp(4 * load) / depth**2, "mass": depth}

    surrogate = suq.GaussianProcessSurrogate(
        transforms=False, units={"stress": "MPa", "mass": "kg"}
    )
    targets = [suq.Mean(), suq.Probability(above=300)]
    found = suq.refine(
        suq.from_function(simulator),
        INPUTS,
        target=targets,
        output="stress",
        rtol=0.1,
        max_runs=12,
        surrogate=surrogate,
        random_state=0,
    )
    assert units(found) == ["MPa", ""]


def test_the_report_shows_each_once(model, tmp_path):
    suq.report(suq.propagate(model, INPUTS, **FEW), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "stress (MPa)" in page
    assert "Peak stress" in page
