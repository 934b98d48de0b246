import math

import pandas as pd
import pytest

from surrogate_uq.core.function import from_function, with_names


def test_arguments_are_matched_by_name():
    model = from_function(lambda a, b, scale=1: scale * (a - b))
    assert model(pd.DataFrame({"b": [1], "a": [5]})).tolist() == [4]
    assert with_names(model, ["b", "a"])([[1, 5]]).tolist() == [4]
    with pytest.raises(ValueError, match=r"missing \['b'\]; unexpected \['c'\]"):
        with_names(model, ["a", "c"])([[1, 5]])


def test_labels_go_in_and_named_outputs_come_out():
    model = from_function(lambda metal: {"letters": len(metal)})
    outputs = with_names(model, ["metal"], {"metal": ("tin", "lead")})([[1], [0]])
    assert outputs["letters"].tolist() == [4, 3]


def test_arguments_without_names_go_by_position():
    assert with_names(from_function(math.pow), ["base", "power"])([[2, 3]]).tolist() == [8]
