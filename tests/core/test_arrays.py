import numpy as np
import pytest

from surrogate_uq.core.arrays import count, generator


@pytest.mark.parametrize("seed", [int, np.random.RandomState, np.random.default_rng])
def test_every_kind_of_seed_repeats_and_spawns(seed):
    first, again, other = (generator(seed(k)).spawn(1)[0].random() for k in (1, 1, 2))
    assert first == again != other


def test_a_count_may_be_typed_as_a_float():
    assert (count("n", 1e6), count("n", np.int64(3))) == (1_000_000, 3)


@pytest.mark.parametrize("value", [0, 2.5, True, "3", None, np.inf, np.nan])
def test_a_faulty_count_is_refused(value):
    with pytest.raises(ValueError, match="n must be a whole number of at least 1"):
        count("n", value)
