"""The count of misses that the tests of intervals share."""

import numpy as np
import pytest

from surrogate_uq import Estimate


def normal(error, claimed=1.0):
    """A study of a figure that is truly 0, with the standard error that it claims."""

    def study(seed):
        value = error * np.random.default_rng(seed).standard_normal(3)
        return Estimate(value, value - 1.96 * claimed, value + 1.96 * claimed, claimed, 0.0)

    return study


@pytest.mark.parametrize("seeds", [4, 10, 200])
def test_a_calibrated_interval_passes(assert_coverage, seeds):
    assert len(assert_coverage(normal(1), 0, seeds)) == seeds


@pytest.mark.parametrize(
    ("study", "seeds"),
    [(normal(10), 4), (normal(4), 10), (normal(1.5), 200), (normal(1, np.nan), 4)],
)
def test_a_narrow_or_missing_interval_fails(assert_coverage, study, seeds):
    with pytest.raises(AssertionError, match="intervals missed"):
        assert_coverage(lambda seed: [normal(1)(seed), study(seed)], [0, 0], seeds)
