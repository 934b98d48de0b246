from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from surrogate_uq.core.diagnostics import Diagnostic, sound
from surrogate_uq.core.result import Result, Summary
from surrogate_uq.core.runs import Runs

MARKUP = "<b onclick=x>"


@dataclass(frozen=True, repr=False)
class Example(Result):
    warnings: tuple = ()

    def to_frame(self):
        return pd.DataFrame({"value": 1.23456, "low": 1.1, "high": 1.4}, index=[MARKUP])

    def summary(self):
        return Summary(MARKUP, self.to_frame(), [MARKUP])


def test_a_warning_comes_before_the_figures_and_ends_trust():
    result = Example((Diagnostic("few_runs", runs=3),))
    assert Example().trusted
    assert not result.trusted
    assert repr(result).index("WARNING: 3 distinct runs") < repr(result).index("1.23 ")


def test_names_stay_text_in_a_notebook():
    page = Example((Diagnostic("input_fit", subject=MARKUP),))._repr_html_()
    assert MARKUP not in page
    assert page.count("&lt;b onclick=x&gt;") == 4


def test_a_diagnostic_is_issued_once_and_kept():
    found = Diagnostic("unknown_error")
    with pytest.warns(found.category, match="runs=") as issued:
        assert sound([found, found]) == sound([found], known=[found]) == [found]
    assert len(issued) == 1
    with pytest.warns(found.category):  # from code that has no module
        exec("sound([found])", {"sound": sound, "found": found})


def test_failed_runs_keep_their_place():
    X, y = (pd.DataFrame({name: [1.0, 3.0]}, index=[0, 2]) for name in "xy")
    frame = Runs(X, y, pd.DataFrame({"x": [2.0]}, index=[1])).to_frame()
    np.testing.assert_array_equal(frame, [[1, 1], [2, np.nan], [3, 3]])
    with pytest.raises(ValueError, match="X has 2 rows but y has 1"):
        Runs(X, y[:1])
