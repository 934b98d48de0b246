import pytest

from surrogate_uq.simulation.dakota import read_results
from surrogate_uq.simulation.outcome import RunFailed
from surrogate_uq.simulation.outputs import bare_numbers, matched_numbers

NAMES = ["f", "g"]


@pytest.mark.parametrize(
    "text",
    [
        "1500 -0.25",
        "1.5D+03\r\n-.25\r\n",
        " 1.5+003,\t-2.5e-1,\n",
        "Solver 2.1\niteration 1 residual 0.5\n1500.;-0.25\ndone\n",
        "# G, F\n-0.25, 1500",
    ],
)
def test_bare_numbers(text):
    assert bare_numbers(text, NAMES) == [1500, -0.25]


@pytest.mark.parametrize(
    "text", ["", "1", "1 2 3", "1,5 2,5", "1 2\nresult: 3 4", "1 2\n****", "1_0 2", "1.5 −2"]
)
def test_doubtful_output_fails_the_run(text):
    with pytest.raises(RunFailed):
        bare_numbers(text, NAMES)


@pytest.mark.parametrize("pattern", ["tip", r"tip =\s*(\S+)", r"(\S+) mm"])
def test_the_last_match_counts(pattern):
    assert matched_numbers("tip = 1 mm\ntip = -2.5D-1 mm\n", {"tip": pattern}) == [-0.25]


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("tip = 2.5e-3", r"tip = ([\d.]+)"),
        ("tip = 2.5", r"tip = (\d+)"),
        ("-2.5 mm", r"([\d.]+) mm"),
        ("2,5 mm", r"([\d.]+) mm"),
        ("tip = 2,5", "tip"),
        ("tip = 1,234.5", "tip"),
        ("tip = 1.234,5", "tip"),
        ("tip = 1 234.5", "tip"),
        ("tip = 1.#INF", "tip"),
        ("tip = 1\ntip = *****", "tip"),
        ("tip = 1\ntip = NaN", r"tip = ([-\d.]+)"),
        ("nothing", "tip"),
    ],
)
def test_a_pattern_never_takes_part_of_a_number(text, pattern):
    with pytest.raises(RunFailed):
        matched_numbers(text, {"tip": pattern})


@pytest.mark.parametrize("text", ["1\n2", "1 f\r\n2 g", "2 g 1 f", "1 a\n2 b", "1 f\n2\n[ 3 4 ]"])
def test_dakota_results(text):
    assert read_results(text, NAMES) == [1, 2]


@pytest.mark.parametrize("text", ["FAIL", " failed 1 2", "1 f", "1 g\n2 h", "1 1,5\n2", "f 1 g 2"])
def test_bad_dakota_results(text):
    with pytest.raises(RunFailed):
        read_results(text, NAMES)
