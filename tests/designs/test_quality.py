import numpy as np
import openturns as ot
import pytest
from matplotlib.figure import Figure
from scipy import stats

import surrogate_uq as suq
from surrogate_uq import design, design_quality

LAWS = {"speed": suq.normal(mean=150, std=5), "g": 9.8, "angle": suq.uniform(low=40, high=50)}


def test_the_figures_agree_with_openturns_in_the_unit_cube():
    X = design(LAWS, 30, random_state=0)
    unit = np.c_[stats.norm.cdf(X[:, 0], 150, 5), (X[:, 2] - 40) / 10]
    quality, box = design_quality(X, LAWS), ot.Sample(unit)
    assert quality.discrepancy == pytest.approx(ot.SpaceFillingC2().evaluate(box))
    assert quality.least_distance == pytest.approx(ot.SpaceFillingMinDist().evaluate(box))
    assert quality.trusted
    assert "30 rows in 2 varying inputs" in repr(quality)


def test_the_reference_is_the_mean_square_of_random_designs():
    designs = (design(LAWS, 10, method="random", random_state=k) for k in range(150))
    squares = [design_quality(X, LAWS).discrepancy ** 2 for X in designs]
    reference = design_quality(design(LAWS, 10, random_state=0), LAWS).random_discrepancy
    assert abs(np.mean(squares) - reference**2) < 4 * stats.sem(squares)


def test_labels_in_proportion_are_as_even_as_can_be():
    inputs = {"metal": suq.Categorical({"tin": 0.8, "lead": 0.2})}
    quality = design_quality(design(inputs, 20, random_state=0), inputs)
    assert quality.discrepancy == pytest.approx(1 / (20 * np.sqrt(12)))


def test_repeated_and_impossible_rows_are_reported():
    quality = design_quality([[150, 9.8, 45], [150, 9.8, 45], [140, 9.8, 60]], LAWS)
    assert quality.least_distance == 0
    assert "repeat an earlier one: 1" in quality.warnings[0]
    assert "'angle' lies outside its distribution's range, 40 to 50: 1" in quality.warnings[1]


@pytest.mark.parametrize("n", [1, 50_001])
def test_too_few_or_too_many_rows_are_refused(n):
    with pytest.raises(ValueError, match="needs 2 to 50,000 rows"):
        design_quality(np.ones((n, 3)), LAWS)


def test_the_plot_shows_the_rows_in_their_own_units():
    inputs = {**LAWS, "$m^$": suq.Categorical({"$_$": 0.5, "tin": 0.5})}
    X, figure = design(inputs, 12, random_state=0), Figure()
    quality, grid = design_quality(X, inputs), figure.subplots(1, 4)
    assert len(quality.plot(ax=grid)) == 3
    assert quality.plot(["angle"], ax=grid[3]) is grid[3]
    figure.draw_without_rendering()
    np.testing.assert_array_equal(grid[0].collections[0].get_offsets(), X[:, [0, 2]])
    with pytest.raises(ValueError, match="got 'typo'"):
        quality.plot(["typo"])
