"""`optimize` against closed forms and brute force."""

import pickle
from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq, minimize_scalar

import surrogate_uq as suq
from surrogate_uq import Interval, Mean, Probability, Quantile, Requirement, Std, normal

CAPACITY = {"capacity": Interval(10, 30), "load": normal(mean=10, std=2)}
FAILS = Probability(below=0)


def margin(X):
    return X[:, 0] - X[:, 1]


def capacity(design):
    return design["capacity"]


def sized(requirement, model=margin, inputs=CAPACITY, **options):
    options = {"random_state": 0, "minimize": capacity} | options
    return suq.optimize(model, inputs, over="capacity", subject_to=requirement, **options)


@pytest.mark.parametrize(
    ("requirement", "least"),
    [
        (FAILS <= 0.2, 10 + 2 * stats.norm.isf(0.2)),
        (FAILS <= 1e-6, 10 + 2 * stats.norm.isf(1e-6)),
        (Probability(above=0) >= 0.999, 10 + 2 * stats.norm.isf(1e-3)),
        (Probability(where=lambda y: y[:, 0] ** 3 < 0) <= 1e-4, 10 + 2 * stats.norm.isf(1e-4)),
        (Quantile(0.01) >= 1, 11 + 2 * stats.norm.isf(0.01)),
        (suq.ExpectedShortfall(0.05) >= 0, 10 + 2 * stats.norm.pdf(stats.norm.isf(0.05)) / 0.05),
        (np.float64(3) <= Mean(), 13),
    ],
)
def test_each_kind_of_requirement_gives_its_closed_form(requirement, least):
    best = sized(requirement)
    assert best.design["capacity"] == pytest.approx(least, rel=3e-3)
    assert best.feasible and best.trusted and best.requirements[0].binding
    assert best.objective.value == best.design["capacity"]


def test_an_output_with_a_floor_at_the_threshold():
    best = sized(Probability(above=0) <= 0.01, lambda X: np.maximum(-margin(X), 0))
    assert best.design["capacity"] == pytest.approx(10 + 2 * stats.norm.isf(0.01), rel=5e-3)


def test_what_binds_and_what_relaxing_it_gains():
    best = sized([FAILS <= 1e-3, Mean() >= 1, Probability(above=100) <= 1e-6])
    binding, *slack = best.requirements
    assert binding.relaxed == 2e-3 and binding.value <= binding.bound <= 1e-3
    assert binding.gain == pytest.approx(2 * np.diff(stats.norm.isf([2e-3, 1e-3]))[0], rel=0.15)
    assert all(each.met and not each.binding and each.gain == 0 for each in slack)
    table = best.trade_off(levels=[1e-5, 1e-2])
    assert table["capacity"].to_numpy() == pytest.approx(10 + 2 * stats.norm.isf(table.index), 3e-3)
    assert "Binding: P(y < 0) <= 0.001" in str(best)
    assert pickle.loads(pickle.dumps(best)).design == best.design


def test_tolerances_are_allotted_as_lagrange_says():
    # The least sum of c / s, for a given sum of s², has s proportional to the cube root of c.
    costs = {"a": 1, "b": 8, "c": 27}
    best = suq.optimize(
        lambda X: X.sum(1),
        {name: normal(mean=0, std=Interval(0.05, 1)) for name in costs},
        over=list(costs),
        minimize=lambda design: sum(costs[name] / design[name] for name in costs),
        subject_to=[Probability(above=-2, below=2) >= 0.99],
        random_state=0,
    )
    exact = np.array([1, 2, 3]) / 14**0.5 * 2 / stats.norm.isf(0.005)
    assert list(best.design.values()) == pytest.approx(exact, rel=0.08)
    assert best.objective.value == pytest.approx(np.sum([1, 8, 27] / exact), rel=0.01)
    assert best.inputs["b"].std() == best.design["b"]


@pytest.mark.parametrize(
    "event", [Probability(above=8, below=12), Probability(where=lambda y: abs(y[:, 0] - 10) < 2)]
)
def test_a_yield_is_centred(event):
    def passing(mean):
        return np.diff(stats.norm.cdf([8, 12], mean, 0.07 * mean))[0]

    inputs = {"R": normal(mean=Interval(2, 30), cov=0.07)}
    best = suq.optimize(lambda X: X[:, 0], inputs, over="R", maximize=event, random_state=0)
    exact = minimize_scalar(lambda mean: -passing(mean), bounds=(8, 12))
    assert passing(best.design["R"]) == pytest.approx(-exact.fun, abs=2e-4)
    assert best.objective.value == pytest.approx(passing(best.design["R"]), abs=2e-4)


def test_a_robust_design_with_a_requirement_on_the_design_alone():
    def total(design):
        return design["a"] + design["b"]

    inputs = {"a": Interval(0, 1), "b": Interval(0, 1)}
    inputs |= {"u": normal(mean=0, std=1), "v": normal(mean=0, std=2)}
    best = suq.optimize(
        lambda X: X[:, 0] * X[:, 2] + X[:, 1] * X[:, 3],
        inputs,
        over=["a", "b"],
        minimize=Std(),
        subject_to=[Requirement(total, at_least=1)],
        random_state=0,
    )
    assert best.design == pytest.approx({"a": 0.8, "b": 0.2}, abs=0.01)
    assert total(best.design) >= 1 and best.requirements[0].label == "total >= 1"
    assert best.objective.value == pytest.approx(0.8**0.5, rel=2e-3)


def test_whole_numbers_labels_and_listed_values_against_enumeration():
    strengths, prices, sizes = np.array([1.0, 1.7]), {"mild": 1, "hard": 1.9}, [2, 3.5, 6]
    inputs = {
        "bolts": stats.randint(1, 13),
        "steel": suq.Categorical({"mild": 0.5, "hard": 0.5}),
        "size": normal(mean=Interval(2, 6), cov=0.05),
        "load": normal(mean=20, std=3),
    }

    def cost(design):
        return design["bolts"] * (1 + prices[design["steel"]] * design["size"])

    def is_safe(design):
        held = design["bolts"] * strengths[int(design["steel"] == "hard")] * design["size"]
        return stats.norm.sf(held - 20, scale=np.hypot(0.05 * held, 3)) <= 1e-3

    best = suq.optimize(
        lambda X: X[:, 0] * strengths[X[:, 1].astype(int)] * X[:, 2] - X[:, 3],
        inputs,
        over=["bolts", "steel", "size"],
        choices={"size": sizes},
        minimize=cost,
        subject_to=FAILS <= 1e-3,
        random_state=0,
    )
    designs = (dict(zip(inputs, each)) for each in product(range(1, 13), prices, sizes))
    assert best.design == min(filter(is_safe, designs), key=cost)
    assert type(best.design["bolts"]) is int


def test_a_count_beside_a_continuous_size():
    inputs = {"n": stats.randint(1, 60), "t": Interval(0.1, 5), "load": normal(mean=20, std=3)}
    best = suq.optimize(
        lambda X: X[:, 0] * X[:, 1] ** 0.5 - X[:, 2],
        inputs,
        over=["n", "t"],
        minimize=lambda design: design["n"] * (1 + design["t"]),
        subject_to=Mean() >= 5,
        random_state=0,
    )
    assert best.design == pytest.approx({"n": 25, "t": 1}, rel=1e-3)


@pytest.mark.parametrize(("low", "high"), [(1, 1e4), (0, 1e4), (0, 1e3)])
def test_a_design_far_smaller_than_its_ranges(low, high):
    inputs = {"a": Interval(low, high), "b": Interval(low, high), "load": normal(mean=8, std=1)}
    best = suq.optimize(
        lambda X: X @ [1, 1, -1],
        inputs,
        over=["a", "b"],
        minimize=lambda design: design["a"] ** 2 + 2 * design["b"] ** 2,
        subject_to=FAILS <= 1e-3,
        random_state=0,
    )
    assert best.objective.value == pytest.approx(2 / 3 * (8 + stats.norm.isf(1e-3)) ** 2, rel=0.01)
    assert best.feasible and best.requirements[0].binding


def test_a_ratio_of_sizes_whose_ranges_start_at_zero():
    inputs = {"a": Interval(0, 100), "b": Interval(0, 100), "load": normal(mean=72, std=1)}
    best = suq.optimize(
        lambda X: X[:, 0] * X[:, 1] ** 2 - X[:, 2],
        inputs,
        over=["a", "b"],
        minimize=lambda design: design["a"] * design["b"],
        subject_to=[Mean() >= 0, Requirement(lambda design: design["b"] / design["a"], at_most=3)],
        random_state=0,
    )
    assert best.design == pytest.approx({"a": 2, "b": 6}, rel=0.01)


def test_a_choice_is_plotted_by_its_labels_and_takes_no_choices():
    inputs = CAPACITY | {"capacity": suq.Categorical({"mild": 0.5, "hard": 0.5})}
    options = {"inputs": inputs, "minimize": lambda design: len(design)}
    ax = sized(Mean() >= 1, lambda X: 20 * X[:, 0] - X[:, 1], **options).plot()
    assert {x.get_position()[0]: x.get_text() for x in ax.get_xticklabels()} == {
        0: "mild",
        1: "hard",
    }
    shaded = ax.collections[0].get_paths()[0].vertices[:, 0]
    assert (shaded.min(), shaded.max()) == (0, 0.5)
    with pytest.raises(ValueError, match="choices= is for an Interval"):
        sized(Mean() >= 1, choices={"capacity": ["mild"]}, **options)


def test_the_better_of_two_local_optima_is_found_and_the_other_listed():
    def wells(X):
        return (X[:, 0] ** 2 - 1) ** 2 + 0.2 * X[:, 0]

    inputs = {"x": normal(mean=Interval(-2, 2), std=0.05)}
    best = suq.optimize(wells, inputs, over="x", minimize=Mean(), random_state=0)
    assert best.design["x"] == pytest.approx(-1.02, abs=0.01)
    assert [design["x"] for design, _ in best.local_optima] == pytest.approx([0.97], abs=0.01)


def test_without_a_feasible_design_it_says_so_and_gives_the_nearest():
    with pytest.warns(suq.TrustWarning, match="not safe"):
        best = sized(FAILS <= 1e-6, inputs=CAPACITY | {"capacity": Interval(10, 15)})
    assert best.design["capacity"] == pytest.approx(15)
    assert not (best.feasible or best.trusted or best.objective.trusted or best.requirements[0].met)
    assert str(best).startswith("No feasible design")


def test_runs_without_an_output_count_against_a_design():
    best = sized(FAILS <= 0.01, lambda X: np.where(X[:, 1] > X[:, 0] - 2, np.nan, margin(X)))
    assert best.design["capacity"] >= 12 + 2 * stats.norm.isf(0.0101)


def curved(X):
    return X[:, 0] - X[:, 1] - np.sin(X[:, 0] / 2) - abs(X[:, 1] - 12) / 3


def fitted(n, seed, inputs=CAPACITY):
    X = suq.design(inputs, n, widen=1.5, random_state=seed)
    return suq.GaussianProcessSurrogate(inputs, random_state=seed).fit(X, curved(X))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_designs_on_a_rough_surrogate_are_safe_over_seeds():
    least = brentq(lambda x: curved(np.array([[x, 10 + 2 * stats.norm.isf(0.01)]]))[0], 10, 30)
    found = [sized(FAILS <= 0.01, fitted(14, seed), random_state=seed) for seed in range(10)]
    sizes = np.array([best.design["capacity"] for best in found])
    assert (sizes < least).sum() <= 2 and np.median(sizes) < 1.1 * least
    assert all(best.margin_cost > 0 for best in found)
    assert all(best.margin_shares["surrogate_error"] > 0.5 for best in found)


@pytest.mark.slow
def test_designs_on_measured_inputs_are_safe_over_seeds():
    found = []
    for seed in range(8):
        loads = suq.observed(np.random.default_rng(seed).normal(10, 2, 25), "normal")
        found.append(sized(FAILS <= 0.01, inputs=CAPACITY | {"load": loads}, random_state=seed))
    sizes = np.array([best.design["capacity"] for best in found])
    assert (sizes < 10 + 2 * stats.norm.isf(0.01)).sum() <= 2 and np.median(sizes) < 17
    assert "further measurements would recover" in str(found[0])


def test_an_optimum_outside_the_runs_is_warned_of():
    model = fitted(20, 0, CAPACITY | {"capacity": Interval(10, 13)})
    with pytest.warns(suq.ExtrapolationWarning):
        assert not sized(Mean() >= 8, model).trusted


def test_plots_and_report(tmp_path):
    inputs = {"a": Interval(1, 9), "b": Interval(1, 9), "load": normal(mean=10, std=1)}
    best = suq.optimize(
        lambda X: X[:, 0] * X[:, 1] - X[:, 2],
        inputs,
        over=["a", "b"],
        minimize=lambda design: design["a"] + design["b"],
        subject_to=Mean() >= 6,
        random_state=0,
    )
    assert best.plot().lines[0].get_xydata()[0] == pytest.approx([4, 4], abs=0.02)
    assert best.plot("b").get_xlabel() == "b"
    assert best.plot_trade_off(levels=[6, 15]).lines[0].get_ydata() == pytest.approx([8, 10], 1e-3)
    suq.report(best, path=tmp_path / "report.html")
    assert "Best design: a = " in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"over": []}, "is empty"),
        ({"over": ["size"]}, "not an input"),
        ({"over": ["capacity", "capacity"]}, "twice"),
        ({"over": ["capacity", "load"]}, "remove its scatter"),
        ({"maximize": Mean()}, "one objective"),
        ({"minimize": Mean}, "objective is a statistic"),
        ({"minimize": lambda design: design["capacity"] > 3}, "one number"),
        ({"subject_to": [FAILS]}, "takes requirements"),
        ({"choices": {"capacity": [5, 20]}}, "inside its Interval"),
        ({"confidence": 95}, "confidence must"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        suq.optimize(margin, CAPACITY, **{"over": "capacity", "minimize": capacity} | options)


def test_a_requirement_refuses_what_has_no_meaning():
    with pytest.raises(ValueError, match="strictly between"):
        _ = FAILS <= 0
    with pytest.raises(TypeError, match="two requirements"):
        _ = 1 <= Mean() <= 2


def test_ten_variables_on_a_surrogate_of_several_outputs_reach_their_closed_form():
    sizes = {f"a{k}": suq.Interval(1, 6) for k in range(10)}
    inputs, forces = sizes | {"load": suq.lognormal(mean=1, cov=0.1)}, np.arange(1, 11) / 5

    def simulator(X):
        return np.c_[X[:, 10] * (forces / X[:, :10]).sum(1), X[:, 10] / X[:, 0]]

    X = suq.design(inputs, 200, widen=1.5, random_state=0)
    model = suq.GaussianProcessSurrogate(inputs, random_state=0).fit(X, simulator(X))
    limits = [suq.Probability(above=5, output=0) <= 1e-2, suq.Probability(above=2, output=1) <= 0.1]
    cost = {"over": list(sizes), "minimize": lambda design: sum(design.values())}
    best = suq.optimize(model, inputs, **cost, subject_to=limits, random_state=0)
    # By Lagrange's rule each size is in proportion to the root of its force.
    least = np.sqrt(forces).sum() ** 2 * inputs["load"].ppf(0.99) / 5
    assert best.feasible and least <= best.objective.value < 1.06 * least
    assert [each.binding for each in best.requirements] == [True, False]


def test_a_strict_inequality_names_the_operators_to_use():
    with pytest.raises(TypeError, match="with <= or >="):
        _ = suq.Mean() < 3


@pytest.mark.parametrize("seed", range(4))
def test_a_narrow_window_in_a_range_of_five_decades_is_followed_to_its_end(seed):
    inputs = {"R": Interval(100, 1e4), "C": normal(mean=Interval(1e-9, 1e-4), cov=0.01)}
    inside = Probability(where=lambda y: abs(y[:, 0] - 1e-3) < 5e-5)
    problem = {"over": ["R", "C"], "minimize": lambda design: design["C"]}
    best = suq.optimize(
        lambda X: X.prod(1), inputs, **problem, subject_to=inside >= 0.999, random_state=seed
    )
    least = 0.95e-7 / (1 + 0.01 * stats.norm.ppf(1e-3))
    assert best.feasible and best.design["C"] == pytest.approx(least, rel=2e-3)


@pytest.mark.parametrize("seed", range(4))
def test_an_output_of_pass_or_fail_is_made_safe(seed):
    inputs = dict.fromkeys("xy", normal(mean=Interval(0, 10), std=0.02))
    problem = {"over": ["x", "y"], "minimize": lambda design: design["x"] + design["y"]}

    def fails(X):
        return 1.0 * (np.hypot(X[:, 0] - 8, X[:, 1] - 2) > 2)

    limit = Probability(above=0.5) <= 1e-3
    best = suq.optimize(fails, inputs, **problem, subject_to=limit, random_state=seed)
    least = 10 - 2**0.5 * (2 + 0.02 * stats.norm.ppf(1e-3))
    assert best.feasible and best.objective.value == pytest.approx(least, rel=0.01)


@pytest.mark.parametrize("seed", range(2))
def test_each_choice_is_judged_on_the_tail_in_which_it_fails(seed):
    def margin(X):
        return X[:, 0] - np.choose(X[:, 1].astype(int), (X[:, 2:] + [0, 1.2, 1.6, 1.7]).T)

    inputs = {"w": suq.Interval(1, 8), "kind": suq.Categorical(dict.fromkeys("pqrs", 0.25))}
    inputs |= {"a": stats.lognorm(0.5), "b": stats.norm(), "c": stats.norm(), "d": stats.norm()}
    best = suq.optimize(
        margin,
        inputs,
        over=["w", "kind"],
        choices={"w": [3.2, 3.6, 4, 4.4, 4.6, 5]},
        minimize=lambda design: design["w"],
        subject_to=suq.Probability(below=0) <= 1e-3,
        random_state=seed,
    )
    assert best.feasible and best.design == {"w": 4.4, "kind": "q"}  # it needs 1.2 + 3.09
