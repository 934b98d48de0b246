"""The notebook that goes from a few measurements to a failure probability."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

NOTEBOOK = Path(__file__).parents[2] / "examples" / "measurements.md"


@pytest.mark.slow
def test_the_failure_probability_has_three_errors_and_agrees_with_the_formula():
    names = {}
    for cell in re.findall(r"```{code-cell} ipython3\n(.*?)```", NOTEBOOK.read_text("utf-8"), re.S):
        exec(cell, names)
    plt.close("all")
    failure, exact = names["failure"], names["found"]
    assert min(failure.sampling_error, failure.surrogate_error, failure.input_error) > 0
    # Both rest on the same measurements, so only the surrogate and the sample part them.
    assert failure.trusted and failure.low < exact.value < failure.high
