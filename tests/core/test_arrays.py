import numpy as np
import pytest

from surrogate_uq.core.arrays import count, generator, unmasked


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


@pytest.mark.parametrize(
    "values",
    [
        np.ma.masked_equal([[1.0, -99.0], [0.0, 1.0]], -99),
        np.ma.masked_equal([[1, -99], [0, 1]], -99),
        np.ma.array([[True, True], [False, True]], mask=[[0, 1], [0, 0]]),
        [np.ma.masked_equal([1, -99], -99), np.ma.array([0, 1])],
        ([1, np.ma.masked], [0, 1]),
    ],
)
def test_a_masked_entry_becomes_nan(values):
    np.testing.assert_array_equal(np.asarray(unmasked(values), float), [[1, np.nan], [0, 1]])


def test_values_without_a_mask_keep_their_type():
    plain = np.arange(3)
    assert unmasked(plain) is plain
    assert unmasked([(1, "a")]) == [(1, "a")]
    assert type(unmasked(np.ma.array(plain))) is np.ndarray
    assert unmasked(np.ma.array(plain)).dtype == plain.dtype
