"""A function must not hand a surrogate an array that means something else to it."""

import pytest

import surrogate_uq as suq

UNIT = suq.uniform(low=0, high=1)
INPUTS = suq.Inputs({"a": UNIT, "b": UNIT, "metal": suq.Categorical({"tin": 0.5, "lead": 0.5})})
LEAD = INPUTS | {"metal": suq.Categorical({"lead": 1})}
SWAPPED = suq.Inputs({"b": UNIT, "a": suq.uniform(low=0.5, high=1), "metal": INPUTS["metal"]})
FEW = {"n_samples": 1024, "random_state": 0}


@pytest.fixture(scope="module")
def model():
    X = suq.design(INPUTS, 24, random_state=0)
    return suq.GaussianProcessSurrogate(INPUTS, random_state=0).fit(X, X @ [1, 3, 2])


@pytest.mark.parametrize(
    ("inputs", "words", "truth"),
    [(LEAD, "metal = 'lead' as 'tin'", 4.0), (SWAPPED, "the input 'b' as 'a'", 3.25)],
)
def test_an_array_in_another_order_than_the_fit_is_not_trusted(model, inputs, words, truth):
    with pytest.warns(suq.TrustWarning, match=words):
        assert not suq.propagate(lambda X: model.predict(X), inputs, **FEW).mean().trusted
    mean = suq.propagate(lambda X: model.predict(inputs.to_frame(X)), inputs, **FEW).mean()
    assert mean.trusted and mean.value == pytest.approx(truth, abs=0.01)


def test_a_difference_from_one_label_is_not_trusted(model):
    with pytest.warns(suq.TrustWarning, match="'lead' as 'tin'"):
        change = suq.difference(lambda X: model.predict(X), LEAD, INPUTS, suq.Mean(), **FEW)
    assert not change.trusted


def test_columns_that_the_function_moves_itself_are_trusted(model):
    for inputs in (INPUTS, SWAPPED):
        assert suq.propagate(lambda X: model.predict(X[:, [1, 0, 2]]), inputs, **FEW).mean().trusted


def test_suggest_warns_of_it_too(model):
    X = suq.design(LEAD, 8, random_state=0)
    with pytest.warns(suq.TrustWarning, match="'lead' as 'tin'"):
        suq.suggest(lambda X: model.predict(X), LEAD, 1, runs=(X, X[:, 0]), random_state=0)
