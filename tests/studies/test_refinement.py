import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist
from scipy.special import ndtr
from sklearn.linear_model import LinearRegression

import surrogate_uq as suq
from surrogate_uq.analysis.engine.response import Response
from surrogate_uq.designs.space import Space
from surrogate_uq.simulation.ledger import Ledger, SimulatorError
from surrogate_uq.studies.refinement.exploration.candidates import CandidateLimitStates
from surrogate_uq.studies.refinement.exploration.covering import RegionSearch
from surrogate_uq.studies.refinement.exploration.probes import probing_runs
from surrogate_uq.studies.refinement.sites import Sites
from surrogate_uq.studies.refinement.stopping import steady
from surrogate_uq.studies.refinement.target_estimate import TargetEstimate
from surrogate_uq.studies.refinement.targets import goals_of

INPUTS = suq.Inputs({"a": suq.normal(mean=0, std=1), "b": suq.normal(mean=0, std=1)})
FAILS = suq.Probability(below=0)
CALLS = []  # beside the simulators, which a store would take for changed if they held it


def refine(simulator, inputs=INPUTS, **options):
    options = {"surrogate": suq.GaussianProcessSurrogate(), "random_state": 0, **options}
    return suq.refine(simulator, inputs, **options)


def curved(X):
    return 3 - X[:, 0] + 0.3 * np.sin(X[:, 1])


CURVED = stats.norm.expect(lambda b: ndtr(-3 - 0.3 * np.sin(b)))


@pytest.mark.slow
def test_a_converged_probability_holds(assert_coverage):
    def study(seed):
        result = refine(curved, target=FAILS, rtol=0.05, random_state=seed)
        assert result.converged and result.trusted
        return result.estimate

    found = assert_coverage(study, CURVED)
    assert np.median([abs(each.value / CURVED - 1) for each in found]) < 0.01


def test_a_probability_to_its_tolerance():
    result = refine(curved, target=FAILS, rtol=0.05)
    estimate = result.estimate
    assert result.converged and result.trusted and estimate.value == pytest.approx(CURVED, rel=0.05)
    assert (estimate.high - estimate.low) / 2 <= 0.05 * estimate.value
    assert result.new_runs == len(result.runs) == result.history["runs"].iloc[-1] < 40
    np.testing.assert_allclose(
        result.surrogate.predict(result.runs.X), result.runs.y["y"], atol=0.01
    )
    assert "Converged after" in str(result) and result.plot().get_ylabel() == "P(< 0)"


def test_an_exact_fit_to_one_branch_does_not_end_the_search():
    def series(X):
        return np.minimum(3 - X[:, 0], 30 * (3 + X[:, 1]))

    X = suq.design(INPUTS, 12, random_state=0)
    exact = suq.AutoSurrogate(INPUTS).fit(X, series(X))
    assert exact.predict([[0, -4]], return_std=True) == pytest.approx((3, 0), abs=1e-6)
    assert suq.suggest(exact, INPUTS, 8, target=FAILS, random_state=0)[:, 1].min() < -3
    with pytest.warns(suq.TrustWarning):
        result = refine(series, target=FAILS, runs=(X, series(X)), surrogate=None, max_runs=22)
    assert not result.converged and result.estimate.high > 2 * ndtr(-3)


def test_several_targets_and_outputs():
    def both(X):
        return {"size": np.exp(0.3 * X[:, 0]), "sum": 5 + X.sum(1)}

    target = {"size": [suq.Mean(), suq.Quantile(0.99)], "sum": suq.Std()}
    result = refine(both, target=target, rtol=0.02)
    assert result.converged
    assert list(result.to_frame().index) == ["mean of size", "q99 of size", "std of sum"]
    truths = np.exp(0.045), np.exp(0.3 * stats.norm.ppf(0.99)), np.sqrt(2)
    np.testing.assert_allclose(result.estimate.value, truths, rtol=0.02)
    each = refine(both, target=suq.Mean(), runs=result.runs)
    assert each.new_runs == 0 and each.estimate.value == pytest.approx([truths[0], 5], rel=0.01)
    assert len(each.plot()) == 2
    with pytest.raises(ValueError, match="output='size'"):
        refine(both, target=FAILS, runs=result.runs)


def rough(X):
    return curved(X) + 0.5 * np.sin(4 * X[:, 0] * X[:, 1])


def test_a_spent_budget_and_batches():
    with pytest.warns(suq.TrustWarning) as caught:
        result = refine(rough, target=FAILS, max_runs=22, batch_size=4)
    assert "budget of 22 runs" in str(caught[0].message) and not result.converged
    assert len(result.runs) == 22 and (result.history["runs"].iloc[:-1] % 4 == 0).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_the_interval_of_a_spent_budget_holds(assert_coverage):
    def study(seed):
        return refine(rough, target=FAILS, max_runs=22, batch_size=4, random_state=seed).estimate

    assert_coverage(study, suq.failure_probability(rough, INPUTS, below=0, random_state=0).value)


def test_a_killed_study_resumes_as_it_went(tmp_path, monkeypatch):
    record = Ledger.record

    def counted(self, row, outcome):
        record(self, row, outcome)
        CALLS.append(tuple(self.X[row]))
        if len(CALLS) in (5, 11):  # within the first design, and within a later batch
            raise KeyboardInterrupt

    options = {"target": suq.Quantile(0.01), "rtol": 0.02, "batch_size": 4}
    whole = refine(curved, **options)
    monkeypatch.setattr(Ledger, "record", counted)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            refine(curved, store=tmp_path / "runs.db", **options)
    resumed = refine(curved, store=tmp_path / "runs.db", **options)
    assert len(set(CALLS)) == len(CALLS) == len(whole.runs) == 11 + resumed.new_runs
    pd.testing.assert_frame_equal(resumed.runs.to_frame(), whole.runs.to_frame())
    assert resumed.estimate.value == whole.estimate.value
    again = refine(curved, store=tmp_path / "runs.db", runs=resumed.runs, **options)
    assert again.converged and again.new_runs == 0 and len(again.runs) == len(whole.runs)


def test_a_region_without_output_is_avoided_and_owned_up_to():
    def crashing(X):
        return np.where(X[:, 1] < -1, np.nan, curved(X))

    with pytest.warns(suq.TrustWarning) as caught:
        result = refine(crashing, target=FAILS, max_runs=80)
    assert "gives no output" in str(caught[0].message) and not result.converged
    assert len(result.runs.failed) < len(result.runs) / 2 < 25
    assert result.estimate.value == pytest.approx(CURVED, rel=0.15) and result.estimate.high > 0.1
    with pytest.raises(SimulatorError, match="no licence"):
        refine(lambda X: exec("raise OSError('no licence')"), target=FAILS)


def test_probes_beside_a_crash_are_tried_one_at_a_time():
    X = np.array([[0, 0], [1, 1], [-1, 1], [0, -1.0]])
    response = Response(curved, INPUTS, np.random.default_rng(0))
    (goal,) = goals_of(suq.Mean(), None, 0.05)
    target = TargetEstimate(
        goal, response, suq.Estimate(3, 2, 4, 0, 0.5), X, np.ones(4), 0, 3.0, []
    )
    clear, crashed = (Sites(Space(INPUTS), X, X[:, 1] < edge) for edge in (-9, -0.5))
    assert crashed.beside_crash(probing_runs([target], clear)).sum() > 1
    assert crashed.beside_crash(probing_runs([target], crashed)).sum() == 1


def test_no_failure_is_never_a_converged_zero():
    def safe(X):
        return 9 + np.tanh(X[:, 0] / 3)

    with pytest.warns(suq.TrustWarning) as caught:
        result = refine(safe, target=FAILS)
    assert "no failure was found" in str(caught[0].message) and len(result.runs) < 60
    assert not result.converged and result.estimate.value == 0 < result.estimate.high


def test_categories_counts_and_constants():
    kind = suq.Categorical({"steel": 0.7, "wood": 0.3})
    inputs = suq.Inputs(
        {"x": suq.uniform(low=1, high=2), "kind": kind, "k": stats.binom(2, 0.5), "c": 3.0}
    )
    model = suq.from_function(lambda x, kind, k, c: x * (2 if kind == "wood" else 1) + k + c)
    result = refine(model, inputs, target=suq.Mean())
    assert result.converged and result.estimate.value == pytest.approx(5.95, rel=0.01)
    rows = suq.suggest(result.surrogate, inputs, 5, as_frame=True, random_state=0)
    assert set(rows["kind"]) <= {"steel", "wood"} and (rows["c"] == 3).all() and len(rows) == 5


def wavy_fit(rows, seed):
    """Of a function that is too hard for 22 runs anywhere to settle."""
    y = curved(rows) + 0.4 * np.sin(rows[:, 0]) * np.cos(rows[:, 1])
    return suq.GaussianProcessSurrogate(INPUTS, random_state=seed).fit(rows, y)


def test_suggestions_spread_out_and_end_on_the_limit_state():
    model = wavy_fit(suq.design(INPUTS, 14, widen=2, random_state=0), 0)
    chosen = suq.suggest(model, INPUTS, 8, target=FAILS, random_state=0)
    assert chosen.shape == (8, 2) and pdist(chosen).min() > 0.2
    swapped = suq.Inputs({"b": INPUTS["b"], "a": INPUTS["a"]})
    rows = suq.suggest(model, swapped, 8, target=FAILS, as_frame=True, random_state=0)
    assert np.median(abs(model.predict(rows))[4:]) < 0.5  # the probes come first


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_suggestions_halve_the_error_of_a_plain_extension_in_the_median():
    def ratio(seed):
        X = suq.design(INPUTS, 14, widen=2, random_state=seed)
        chosen = suq.suggest(wavy_fit(X, seed), INPUTS, 8, target=FAILS, random_state=seed)
        plain = suq.design(INPUTS, 8, extend=X, widen=2, random_state=seed)
        options = {"below": 0, "n_samples": 2**14, "random_state": seed}
        models = (wavy_fit(np.vstack([X, rows]), seed) for rows in (chosen, plain))
        ours, theirs = (suq.failure_probability(model, INPUTS, **options) for model in models)
        return ours.surrogate_error / theirs.surrogate_error

    assert np.median([ratio(seed) for seed in range(25)]) < 0.5


def test_suggest_needs_a_models_error():
    X = suq.design(INPUTS, 12, random_state=0)
    model = LinearRegression().fit(X, curved(X))
    assert suq.suggest(model, INPUTS, 3, runs=(X, curved(X)), random_state=0).shape == (3, 2)
    for unknown in (model, curved):
        with pytest.raises(ValueError, match="needs to know the model's error"):
            suq.suggest(unknown, INPUTS, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": suq.Mean}, "must be a statistic"),
        ({"target": "mean"}, "must be a statistic"),
        ({"target": []}, "empty"),
        ({"rtol": 5}, "such as 0.05"),
        ({"rtol": 0}, "cannot be met"),
        ({"atol": -1}, "at least 0"),
        ({"max_runs": 2}, "at least 5"),
        ({"batch_size": 0}, "batch_size"),
        ({"surrogate": LinearRegression()}, "this package's"),
        ({"runs": [1, 2, 3]}, "runs= must be"),
        ({"inputs": {"a": suq.Interval(0, 1)}}, "probability_box"),
    ],
)
def test_bad_options_cost_no_run(options, message):
    calls = []
    with pytest.raises((TypeError, ValueError), match=message):
        refine(calls.append, **{"target": suq.Mean(), **options})
    assert not calls


def test_a_wrong_output_or_unit_is_refused_early():
    calls = []
    with pytest.raises(ValueError, match="no output 'c'"):
        refine(lambda X: calls.append(X) or {"a": X[:, 0]}, target=FAILS, output="c")
    X = 1e4 + INPUTS.sample(10, random_state=0)
    with pytest.raises(ValueError, match="units"):
        refine(calls.append, target=FAILS, runs=(X, curved(X)))
    assert len(calls) == 1


@pytest.mark.slow
def test_heavy_tails_are_read_from_a_compressed_fit():
    inputs = {"load": stats.lognorm(2.5), "b": stats.norm()}
    event = suq.Probability(above=5e3)  # the output changes sign, so no logarithm of it helps

    def simulator(X):
        return np.sinh(np.log(X[:, 0]) + X[:, 1])

    # Once the runs crowd about the threshold, either fit may predict them better.
    with pytest.warns(suq.TrustWarning):
        assert "compressed" in str(refine(simulator, inputs, target=event, max_runs=19))
    result = refine(simulator, inputs, target=event)
    assert result.converged
    assert result.estimate.value == pytest.approx(ndtr(-np.log(1e4) / np.hypot(2.5, 1)), rel=0.05)


def test_bounds_are_those_of_the_output_and_not_of_its_compressed_margin():
    bounded = suq.GaussianProcessSurrogate(bounds=(-2, None))
    with pytest.warns(suq.TrustWarning):
        result = refine(
            lambda X: np.exp(4 * abs(X[:, 0] + X[:, 1])) - 2.5,
            target=suq.Probability(below=0),
            surrogate=bounded,
            max_runs=12,
        )
    assert result.surrogate.predict(INPUTS.sample(500, random_state=0)).min() >= -2


@pytest.mark.slow
def test_a_lone_failure_far_out_keeps_the_interval_open(assert_coverage):
    inputs = suq.Inputs({f"x{i}": stats.norm() for i in range(4)})

    def series(X):
        return np.minimum(3 - X[:, 0], 3 * (3 - X[:, 1:3].sum(1) / 2**0.5))

    def study(seed):
        X = np.vstack([suq.design(inputs, 20, random_state=seed), [[0, 3, 3, 0]]])
        with pytest.warns(suq.TrustWarning):
            result = suq.refine(
                series, inputs, target=FAILS, runs=(X, series(X)), max_runs=34, random_state=seed
            )
        assert not result.converged
        return result.estimate

    assert_coverage(study, 1 - ndtr(3) ** 2, seeds=4)


ANGLES = np.linspace(0.8, 2 * np.pi - 0.8, 16)
RING = 4.2 * np.c_[np.cos(ANGLES), np.sin(ANGLES)]  # safe, and leaving no gap
EDGE = np.array([[3, 1.1], [3, -1.1]])


def sure_of_a_plane(X):
    """The estimate of a fit that is certain that failure is a > 3, and its runs."""

    def margin(X):
        return 3 - X[:, 0]

    response = Response(margin, INPUTS, np.random.default_rng(0))
    estimate, centres = suq.Estimate(*[ndtr(-3)] * 3, 0, 0), [np.array([3.3, 0])]
    (goal,) = goals_of(FAILS, None)
    target = TargetEstimate(
        goal, response, estimate, X, X[:, 0], 0, 3.6, [], centres, margin=margin
    )
    return target, Sites(Space(INPUTS), X, np.zeros(len(X), dtype=bool))


@pytest.mark.parametrize("d", [1, 2, 5])
def test_candidate_limit_states_have_the_probability_asked_for(d):
    candidates = CandidateLimitStates.beyond(2.5, d)
    z = stats.norm.ppf(stats.qmc.Sobol(d, rng=0).random_base2(13).clip(1e-9)) * 1.5
    weights = 1.5**d * np.exp((1 / 1.5**2 - 1) * (z**2).sum(1) / 2)
    assert np.mean(weights @ (candidates.depths(z) > 0)) / len(z) == pytest.approx(
        ndtr(-2.5), rel=0.15
    )


def test_no_curved_region_of_weight_hides_between_the_probes():
    target, sites = sure_of_a_plane(suq.design(INPUTS, 8, random_state=0))
    X = np.vstack([sites.X, probing_runs([target], sites)])
    assert len(X) < 24
    for angle in np.linspace(0.9, 2 * np.pi - 0.9, 100):
        along, across = (X @ [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]).T
        assert (along > 3.1 + 0.25 * across**2).any()


def test_a_run_inside_a_region_does_not_vouch_for_its_edge():
    target, sites = sure_of_a_plane(np.vstack([RING, EDGE, [[3.4, 0]]]))
    np.testing.assert_allclose(probing_runs([target], sites), [[3, 0]], atol=0.02)
    assert not len(probing_runs([target], sites.adding(np.array([[2.95, 0.5]]))))


def test_no_unseen_probability_is_left_beyond_the_last_value_of_a_count():
    inputs = suq.Inputs({"a": stats.randint(0, 3), "b": stats.randint(0, 2)})
    X = np.indices((3, 2)).reshape(2, -1).T.astype(float)
    search = RegionSearch.of(
        sure_of_a_plane(X)[0], Sites(Space(inputs), X, np.zeros(6, dtype=bool))
    )
    assert search.unseen_probability() == search.unseen_share() == len(search.runs()) == 0


def test_a_run_that_fails_rules_out_nothing_before_it():
    target, sites = sure_of_a_plane(np.vstack([RING[2:-2], [[3, 0], [4.5, 3], [4.5, -3]]]))
    search = RegionSearch.of(target, sites)
    rows = search.runs()
    assert (rows[:, 0] <= 3).all() and rows[:, 1].min() < -2 < 2 < rows[:, 1].max()
    after = RegionSearch.of(target, sites.adding(rows))
    assert search.unseen_share() > 0.05 and after.unseen_share() < 2 * 0.015  # a gap on each side
    assert search.unseen_probability() > 2 * ndtr(-3.6) > 2 * after.unseen_probability()


@pytest.mark.parametrize("earlier, settled", [(0.005, True), (0.04, True), (1.0, False)])
def test_a_lucky_last_interval_does_not_end_a_study(earlier, settled):
    (goal,), now = goals_of(suq.Mean(), None, 0.05), suq.Estimate(1, 0.98, 1.02, 0, 0.01)
    target = TargetEstimate(goal, None, now, None, None, 0, 2.0, [])
    assert steady(target, suq.Estimate(1, 0, 2, 0, earlier)) == settled


def test_a_large_suggestion_is_whole_and_distinct():
    X = suq.design(INPUTS, 14, widen=2, random_state=0)
    model = suq.GaussianProcessSurrogate(INPUTS, random_state=0).fit(X, curved(X))
    assert (
        len(np.unique(suq.suggest(model, INPUTS, 200, target=FAILS, random_state=0), axis=0)) == 200
    )


@pytest.mark.slow
def test_a_mean_does_not_chase_its_error_into_crashes(assert_coverage):
    def crashing(X):
        return np.where(X[:, 1] < -0.5, np.nan, curved(X))

    def study(seed):
        with pytest.warns(suq.TrustWarning) as caught:
            result = refine(crashing, target=suq.Mean(), random_state=seed)
        assert "gives no output" in str(caught[0].message)
        assert len(result.runs.failed) < len(result.runs) < 40
        assert any(isinstance(each.message, suq.FailedRunsWarning) for each in caught)
        return result.estimate

    assert_coverage(study, 3, seeds=4)


@pytest.mark.slow
@pytest.mark.parametrize("side", ["below", "above"])
def test_a_spent_budget_allows_for_an_unseen_region_on_either_side(side, assert_coverage):
    def series(X):
        return np.minimum(3 - X[:, 0], 30 * (2.8 + X[:, 1]))

    def study(seed):
        X = suq.design(INPUTS, 10, random_state=seed)
        options = {"atol": 1e-4, "runs": (X, series(X)), "max_runs": 10, "random_state": seed}
        with pytest.warns(suq.TrustWarning) as caught:
            result = refine(series, target=suq.Probability(**{side: 0}), **options)
        assert "interval allows for one" in str(caught[0].message)
        return result.estimate

    safe = ndtr(3) * ndtr(2.8)
    assert_coverage(study, safe if side == "above" else 1 - safe, seeds=4)


@pytest.mark.slow
def test_one_crash_far_out_is_followed_inwards(assert_coverage):
    def crashing(X):
        return np.where(X[:, 1] > 3.2, np.nan, 3 - X[:, 0])

    def study(seed):
        with pytest.warns(suq.TrustWarning):
            result = refine(crashing, target=FAILS, random_state=seed)
        assert not result.converged
        return [result.estimate] * 2

    # Whether the crashed runs are all safe, or all fail.
    assert_coverage(study, [ndtr(-3) * ndtr(3.2), 1 - ndtr(3) * ndtr(3.2)], seeds=4)


@pytest.mark.slow
def test_a_clipped_output_is_not_split_at_its_floor(assert_coverage):
    def study(seed):
        options = {"target": suq.Probability(above=0), "max_runs": 20, "random_state": seed}
        with pytest.warns(suq.TrustWarning) as caught:
            result = refine(lambda X: (X.sum(1) - 2).clip(0), **options)
        assert "not clipped" in str(caught[0].message)
        return result.estimate

    assert_coverage(study, ndtr(-(2**0.5)), seeds=4)


@pytest.mark.slow
def test_a_rare_label_is_tried_before_stopping():
    kind = suq.Categorical({"steel": 0.5, "flawed": 0.01, "never": 0, "alloy": 0.49})
    inputs = {"a": stats.norm(), "kind": kind}
    model = suq.from_function(lambda a, kind: 3 - a * (4 if kind == "flawed" else 1))
    result = refine(model, inputs, target=FAILS, rtol=0.2)
    assert result.converged and "never" not in set(result.runs.X["kind"])
    assert result.estimate.value == pytest.approx(0.99 * ndtr(-3) + 0.01 * ndtr(-0.75), rel=0.2)


def test_an_error_carries_the_runs_that_no_store_has():
    with pytest.raises(ValueError, match="kernel") as caught:
        refine(curved, target=FAILS, surrogate=suq.GaussianProcessSurrogate(kernel="typo"))
    runs = caught.value.runs
    assert len(runs) == 8 and "8 runs so far" in caught.value.__notes__[-1]
    np.testing.assert_allclose(runs.y["y"], curved(runs.X.to_numpy()))


def test_a_coarse_run_does_not_stand_for_a_fine_one():
    inputs = {"a": stats.randint(0, 6), "b": stats.randint(0, 4)}
    grid = np.indices((6, 4)).reshape(2, -1).T.astype(float)
    fine = grid[[0, 7, 10, 13, 20, 23]]
    model = suq.MultiFidelitySurrogate(inputs, family="gaussian", random_state=0).fit(
        np.r_[grid, fine], np.r_[curved(grid) ** 2, curved(fine)], np.repeat([0, 1], [24, 6])
    )
    rows = suq.suggest(model, inputs, 4, random_state=0)
    assert len(np.unique(np.r_[fine, rows], axis=0)) == 10


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_a_scalar_beside_a_curve_has_its_own_row():
    def simulator(X):
        return {"y": 3 + X[:, :1] + np.outer(X[:, 1], np.linspace(0, 1, 6)), "s": 100 + X[:, 0]}

    result = refine(simulator, target=suq.Mean(), max_runs=9)
    values = result.to_frame()["value"]
    assert values["mean of s"] == pytest.approx(100, abs=0.1)
    np.testing.assert_array_equal(values, result.estimate.value)


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
@pytest.mark.parametrize("derived", [None, lambda model: lambda X: {"t": model.predict(X)["s"]}])
def test_a_point_of_a_curve_is_a_target(derived):
    def simulator(X):
        return {"s": 100 + X[:, 0], "y": X[:, :1] + np.arange(6) * (1 + 0.01 * X[:, 1:2])}

    result = refine(simulator, target=suq.Mean(output="y[4]"), max_runs=9, derived=derived)
    assert result.estimate.value == pytest.approx(4, abs=0.1)


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
@pytest.mark.parametrize(
    ("names", "target", "expected"),
    [
        (["t"], suq.Mean(), {"mean of t": 6}),
        (["t", "u"], suq.Mean(), {"mean of t": 6, "mean of u": 6}),
        (["t"], suq.Probability(above=6), {"P(> 6)": 0.5}),
        (["t", "u"], suq.Probability(where=lambda y: y["u"] > 6), {"P(y['u'] > 6)": 0.5}),
        (["s"], suq.Mean(output="s"), {"mean of s": 6}),
        (["t"], suq.Mean(output="s"), {"mean of s": 3}),
    ],
)
def test_a_target_is_about_the_derived_function_unless_it_lacks_the_output(names, target, expected):
    def doubled(model):
        return lambda X: pd.DataFrame(dict.fromkeys(names, 2 * model.predict(X)))

    result = refine(lambda X: {"s": 3 + X[:, 0]}, target=target, derived=doubled, max_runs=8)
    assert result.to_frame()["value"].to_dict() == pytest.approx(expected, abs=0.02)


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_outputs_that_the_given_runs_lack_are_left_out():
    def three(X):
        return pd.DataFrame({"extra": X[:, 1], "big": 100 + np.sin(X[:, 0]), "small": X[:, 1] ** 2})

    X = suq.design(INPUTS, 8, random_state=0)
    options = {"surrogate": suq.GaussianProcessSurrogate(), "rtol": 1e-9, "random_state": 0}
    runs = X, three(X)[["small", "big"]]
    result = suq.refine(three, INPUTS, target=suq.Mean(), runs=runs, max_runs=10, **options)
    expected = three(result.runs.X.to_numpy())[["small", "big"]]
    assert len(result.runs) == 10
    pd.testing.assert_frame_equal(result.runs.y, expected)


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_no_rows_have_no_chance_of_a_crash():
    X = suq.design(INPUTS, 30, random_state=0)
    good = X[:, 0] < 1
    model = suq.GaussianProcessSurrogate(INPUTS).fit(X[good], X[good, 1], failed=X[~good])
    response = Response(lambda X: 2 * model.predict(X), INPUTS, 0)
    assert response.names and response.may_crash
    assert response.crash_chance(X[:0]).shape == (0,)


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
@pytest.mark.parametrize("form", ["scalars", "arrays", "frames", "series", "dataset"])
def test_earlier_runs_may_come_in_any_form_that_fit_takes(form):
    def simulator(X):
        curve = np.outer(X[:, 0], np.linspace(1, 2, 5))
        return {"y": curved(X), "u": curve[:, 0] if form == "scalars" else curve}

    y = simulator(X := suq.design(INPUTS, 9, random_state=0))
    given = {"u": y["u"], "y": y["y"]}
    if form == "frames":
        given = {"u": pd.DataFrame(y["u"]), "y": pd.Series(y["y"])}
    elif form == "series":
        given["u"] = list(map(pd.Series, y["u"]))
    elif form == "dataset":
        xarray = pytest.importorskip("xarray")
        given = xarray.Dataset({"u": (["run", "t"], y["u"]), "y": ("run", y["y"])})
    result = refine(simulator, target=suq.Mean(output="y"), runs=(X, given), max_runs=11)
    assert len(result.runs) == 11 and result.new_runs == 2
    predicted = result.surrogate.predict(X)
    names = result.surrogate.validation_.names
    own = predicted[:, names.index("y")] if form == "scalars" else predicted["y"]
    np.testing.assert_allclose(own, y["y"], atol=0.05)


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_a_simulator_of_arrays_takes_the_coordinates_of_the_earlier_runs():
    times = np.array([0, 0.1, 0.5, 2, 4.5])

    def simulator(X):
        return {"u": np.outer(10 + X[:, 0], 1 + times)}

    X = suq.design(INPUTS, 9, random_state=0)
    y = {"u": pd.DataFrame(simulator(X)["u"], columns=times)}
    result = refine(simulator, target=suq.Mean(), runs=(X, y), max_runs=12)
    assert result.new_runs == 3 and "u[4.5]" in str(result)
    np.testing.assert_allclose(result.estimate.value, 10 * (1 + times), rtol=1e-3)


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
@pytest.mark.parametrize("named", [True, False])
def test_an_earlier_curve_that_is_all_nan_is_a_failed_run(named):
    times = np.array([0, 0.5, 2])

    def simulator(X):
        curves = np.outer(10 + X[:, 0], 1 + times)
        return {"u": curves} if named else curves

    X = suq.design(INPUTS, 9, random_state=0)
    curves = [pd.Series((10 + x) * (1 + times), times, name="u") for x in X[:, 0]]
    curves[3] *= np.nan
    result = refine(simulator, target=suq.Mean(), runs=(X, curves), max_runs=10)
    assert list(result.runs.failed.index) == [3] and result.new_runs == 1
    np.testing.assert_allclose(result.estimate.value, 10 * (1 + times), rtol=1e-3)


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
@pytest.mark.parametrize("form", ["array", "dict", "xarray", "earlier xarray"])
def test_a_simulator_may_give_maps(form, tmp_path):
    pattern, options = 1 + np.arange(6.0).reshape(2, 3), {"store": tmp_path / "runs.sqlite"}

    xarray = pytest.importorskip("xarray") if "xarray" in form else None

    def maps(X):
        return np.multiply.outer(10 + X[:, 0], pattern)

    def labelled(X):
        axes = {"lat": [10.0, 20.0], "lon": [1.5, 2.5, 4.5]}
        return xarray.DataArray(maps(X), axes, ("run", *axes))

    simulator = {"dict": lambda X: {"y": maps(X)[0]}, "xarray": labelled}.get(form, maps)
    if form == "earlier xarray":
        X = suq.design(INPUTS, 6, random_state=0)
        options["runs"] = X, labelled(X)
    result = refine(simulator, target=suq.Mean(), max_runs=10, **options)
    assert result.new_runs and not len(result.runs.failed)
    assert ("y[20, 4.5]" if "xarray" in form else "y[1, 2]") in str(result)
    np.testing.assert_allclose(result.estimate.value, 10 * pattern.ravel(), rtol=1e-3)
