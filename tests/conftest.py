from importlib.util import find_spec
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from scipy import stats

from surrogate_uq.inputs.chaospy_import import import_chaospy

matplotlib.use("Agg")

FALSE_ALARM = 0.002  # the most often that a calibrated interval fails one count of its misses


def pytest_addoption(parser):
    parser.addoption("--require-chaospy", action="store_true", help="fail where it is missing")
    parser.addoption("--first-seed", type=int, default=0, help="where assert_coverage starts")


@pytest.fixture(scope="session")
def assert_coverage(request):
    """`assert_coverage(study, truth, seeds=10)`: the intervals hold the truth as often as they say.

    `study(seed)` draws its own runs and samples, and gives an estimate or a list of them; `truth`
    is the true value, or a list to match. Each figure's misses are counted against the binomial
    distribution. Its 95% interval may miss 2 times in 5, 3 in 10, 5 in 20 or 7 in 40. So few seeds
    would let a gross error pass, were the 99.9% interval not counted too: it may miss once.
    Gives what each study gave, for checks of the width.
    """
    first = request.config.getoption("--first-seed")

    def check(study, truth, seeds=10):
        __tracebackhide__ = True
        assert seeds >= 4, "fewer seeds cannot tell a poor interval from a calibrated one"
        found = [study(seed) for seed in range(first, first + seeds)]
        for confidence in (0.95, 0.999):
            misses = sum(_missed(each, truth, confidence) for each in found)
            allowed = stats.binom.isf(FALSE_ALARM / misses.size, seeds, 1 - confidence)
            assert misses.max() <= allowed, (
                f"The {confidence:.1%} intervals missed {truth} in {misses} of {seeds} seeds, "
                f"with {allowed:.0f} allowed: {found}"
            )
        return found

    return check


def _missed(found, truth, confidence):
    if isinstance(found, list):
        pairs = zip(found, truth, strict=True)
        return np.concatenate([_missed(each, value, confidence) for each, value in pairs])
    low, high = found.interval(confidence)
    return np.ravel(~np.logical_and(low <= truth, truth <= high)).astype(int)


@pytest.fixture(scope="session")
def chaospy(request):
    if find_spec("chaospy") is None and not request.config.getoption("--require-chaospy"):
        pytest.skip("chaospy is not installed: the extra of that name needs a C compiler")
    return import_chaospy()


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public run tables are not beside the project")
    return folder
