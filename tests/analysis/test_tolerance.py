import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

from surrogate_uq import FailedRunsWarning, Runs, from_function, run, tolerance_bound


@pytest.mark.parametrize(
    "options, needed",
    [
        ({}, 59),
        ({"side": "lower"}, 59),
        ({"side": "both"}, 93),
        ({"content": 0.99}, 299),
        ({"confidence": 0.99}, 90),
        ({"content": 0.99, "confidence": 0.99, "side": "both"}, 662),
        ({"content": 0.5, "confidence": 0.75}, 2),
    ],
)
def test_runs_needed(options, needed):
    for n in (0, needed - 1):
        with pytest.raises(ValueError, match=f"at least {needed} runs; got {n}"):
            tolerance_bound(np.arange(n), **options)
    result = tolerance_bound(np.arange(needed), **options)
    assert (result.order, result.runs_needed) == (1, needed)


@pytest.mark.parametrize("n, order", [(92, 1), (93, 2), (123, 2), (124, 3), (153, 4), (1000, 39)])
def test_highest_order(n, order):
    y = np.random.default_rng(0).permutation(n) + 1.0
    upper, lower = tolerance_bound(y), tolerance_bound(y, side="lower")
    assert float(upper) == upper.value == n + 1 - order and lower.value == order
    assert upper.achieved_confidence == pytest.approx(stats.beta.sf(0.95, n + 1 - order, order))
    peer = stats.quantile_test(y, p=0.95, alternative="less").confidence_interval(0.95)
    assert upper.value == peer.high


@pytest.mark.parametrize("side", ["upper", "lower", "both"])
def test_coverage(side):
    result = tolerance_bound(np.random.default_rng(1).random((200, 5000)), side=side)
    held = result.upper.clip(0, 1) - result.lower.clip(0, 1) >= 0.95
    assert result.achieved_confidence >= 0.95
    assert held.mean() == pytest.approx(result.achieved_confidence, abs=0.01)


def test_joint_bounds_hold_all_outputs_at_once():
    random = np.random.default_rng(2)
    contents = [
        tolerance_bound(random.random((124, 3)), joint=True).value.prod() for _ in range(800)
    ]
    assert np.mean(np.array(contents) >= 0.95) > 0.93
    with pytest.raises(ValueError, match="124 runs"):
        tolerance_bound(random.random((123, 3)), joint=True)


@pytest.mark.parametrize("missing", [np.nan, np.inf, -np.inf, None])
def test_failed_runs_count_as_the_worst(missing):
    with pytest.warns(FailedRunsWarning, match="1 of 153"):
        result = tolerance_bound([*range(152), missing], side="both")
    assert result.value == (0, 151) and not result.trusted
    with pytest.warns(FailedRunsWarning, match="no finite bound"):
        assert tolerance_bound([*range(70), missing]).value == np.inf


def test_failed_runs_of_a_table_or_a_mask_count():
    table = pd.DataFrame({"x": np.arange(92.0)})
    runs = Runs(table, table.rename(columns={"x": "peak"}), table.iloc[:1])
    masked = np.ma.masked_equal([*range(92), -1], -1)
    for y in (runs, masked, pd.Series([*range(92), pd.NA], dtype="Float64")):
        with pytest.warns(FailedRunsWarning):
            assert tolerance_bound(y).value == 91


def test_several_outputs_table_and_plot():
    result = tolerance_bound(pd.DataFrame({"a": np.arange(59.0), "b": -np.arange(59) + 0.123412}))
    assert result.to_frame()["upper"].to_dict() == {"a": 58, "b": 0.123412}
    assert "0.123412" in repr(result) and "taken alone" in repr(result)
    with pytest.raises(TypeError, match="2 bounds"):
        float(result)
    assert result.plot(ax=Figure().subplots(1, 2))[0].lines[1].get_xdata()[0] == 58


@pytest.mark.parametrize("options", [{"content": 95}, {"confidence": 1}, {"side": "two"}])
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        tolerance_bound(range(100), **options)


def test_outputs_in_a_dict_and_complex_outputs():
    y = np.arange(59.0)
    assert tolerance_bound({"a": y, "b": -y}).to_frame()["upper"].to_dict() == {"a": 58, "b": 0}
    with pytest.raises(ValueError, match="complex"):
        tolerance_bound(1j * y)


def test_curves_are_matched_by_their_coordinates():
    curves = [pd.Series(t, t, name="u") for t in [[0.0, 1, 4], [0.0, 3, 4]] * 30]
    bound = tolerance_bound(curves)
    assert bound.upper == pytest.approx(bound.gridded[0].axes[0].values)
    assert bound.names[-1] == "u[4]"


def test_the_runs_of_a_curve_among_scalars_count_their_failures():
    def solve(a):
        return {"s": -a if a < 93 else np.nan, "u": pd.Series([a, 2 * a], [0.0, 0.5])}

    with pytest.warns(FailedRunsWarning):
        runs = run(from_function(solve), pd.DataFrame({"a": np.arange(1.0, 94)}))
        bound = tolerance_bound(runs)
    assert bound.n_runs == 93 and float(bound["s"]) == -1 and not bound["s"].trusted
    assert bound["u"].upper.tolist() == [92, 184] and "u[0.5]" in repr(bound["u"][1])
