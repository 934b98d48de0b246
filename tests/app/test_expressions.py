"""The language of [derived] and [events], against numpy."""

import numpy as np
import pytest

from surrogate_uq.app.study.file import Study
from surrogate_uq.app.study.quantities import Quantities
from surrogate_uq.core.outputs.layout import OutputLayout, OutputTable

STUDY = """
[inputs]
a = { law = "normal", mean = 0, std = 1 }
"tip µ" = 1.0
kind = { categories = ["steel", "alloy"] }
[outputs]
"*" = {}
"""
GRID = np.array([0.0, 1, 2, 10])
COLUMNS = ["y", "u10", "u0", "u1", "u2", "0.5", "1.5", "g_1Hz", "g_2Hz"]
a, mu, kind, y = np.array([[-1, 0, 2.0], [1, 2, 3], [0, 1, 1], [4, 5, 6]])
U = np.array([[0, 3, 1, -1], [2, 1, 4, 0], [5, 6, 7, 8.0]])
X, Y = np.c_[a, mu, kind], np.c_[y, U[:, 3], U[:, :3], y, 2 * y, a, 3 * a]


@pytest.fixture
def evaluate(write):
    def call(text, table="derived", more=""):
        study = Study.read(write(f"{STUDY}[{table}]\nz = '''{text}'''\n{more}"))
        return Quantities(study, COLUMNS).evaluate(X, OutputTable(Y, COLUMNS, OutputLayout()), {})[
            "z"
        ]

    return call


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-a ** 2 + y / 2 - 1", -(a**2) + y / 2 - 1),
        ("sqrt(`tip µ`) *\n  sin(pi * a / 4)", np.sqrt(mu) * np.sin(np.pi * a / 4)),
        ("max(a, 0, y - 5.5) + min(a, 1)", [-1, 0, 3]),
        ('where(kind == "steel", y, 2 * y)', [4, 10, 12]),
        ("10 * (a >= 0) + (a > 0)", [0, 10, 11]),
        ("3", [3, 3, 3]),
        ("9**9**9", [np.inf] * 3),
        ("max(u) - min(u)", np.ptp(U, axis=1)),
        ("argmax(u) + 100 * argmin(u)", [1001, 1002, 10]),
        ("integral(abs(u - a) ** 2)", np.trapezoid((U - a[:, None]) ** 2, GRID)),
        ("at(u, 6) + at(u, 0)", [0, 4, 12.5]),
        ("at(u, a)", [np.nan, 2, 7]),
        ("crossing(u, 1.5)", [0.5, 0.5, np.inf]),
        ("crossing(u, 2, argmax(u))", [1.5, 6, np.inf]),
        ("at(`*`, 1)", 1.5 * y),
        ("integral(`g_*Hz`)", 2 * a),
    ],
)
def test_values(evaluate, text, expected):
    np.testing.assert_allclose(evaluate(text), expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-1 < a <= 2", [0, 1, 1]),
        ("crossing(u, 1.5) < 1", [1, 1, 0]),
        ("-1 <= a < 2", [1, 1, 0]),
        ("not a > 0", [1, 1, 0]),
        ("not a >= 0", [1, 0, 0]),
        ('a < 0 or y > 5 and "alloy" == kind', [1, 0, 1]),
        ('a != 0 and kind != "steel"', [0, 0, 1]),
        ("1 / a > 1", [0, 1, 0]),
        ("a >= 0 and sqrt(a) < 1", [0, 1, 0]),
        ("a < 0 or sqrt(a) > 1", [1, 0, 1]),
        ("sqrt(a) < 1 and y > 0", [np.nan, 1, 0]),
    ],
)
def test_conditions(evaluate, text, expected):
    margin = evaluate(text, "events")
    np.testing.assert_array_equal(np.heaviside(margin, 0.5), expected)
    assert not np.isinf(margin).any()


def test_units_do_not_change_a_margin(evaluate):
    plain, scaled = (evaluate(f"a > 3 or {k} * y > {k} * 9", "events") for k in (1, 1e6))
    np.testing.assert_allclose(plain, scaled)


def test_expressions_use_each_other_in_any_order(evaluate):
    more = 'w = "where(high, y, 0)"\n[events]\nhigh = "v > 0"\n'
    found = evaluate("w + v", more=f'v = "2 * a"\n{more}')
    np.testing.assert_allclose(found, [-2, 0, 10])
    with pytest.raises(ValueError, match=r"cycle: (\w+) -> \w+ -> \w+ -> \1\."):
        evaluate("w + y", more=f'v = "2 * w"\n{more}')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("`tip µ` + yy * 2", "column 11, `tip µ` + »yy« * 2: no input, output or curve"),
        ("y + sqr(a)", "»sqr«(a): no such function. Did you mean 'sqrt'?"),
        ("y + * a", "column 5, y + »* a«"),
        ("(y + a", "was never closed"),
        ("y # note\n + a", "column 3"),
        ("", "column 1"),
        ("1 + y ^ 2", "»1 + y ^ 2«: this is not allowed"),
        ("y.real", "»y.real«: this is not allowed"),
        ("a.sum()", "not allowed"),
        ("open('runs.csv')", "no such function"),
        ("u[0]", "not allowed"),
        ("[x for x in u]", "not allowed"),
        ("(lambda: 1)()", "not allowed"),
        ("f'{y}'", "not allowed"),
        ("max(*u)", "not allowed"),
        ("sqrt(y, out=y)", "not allowed"),
        ("sqrt(y, y)", "expected 1 argument(s), got 2"),
        ("1 + at(u)", "»at(u)«: wrong number of arguments"),
        ("'a' * 10**9", "got a label"),
        ("1 + kind", "got a label"),
        ("kind == 'stel'", "Did you mean 'steel'?"),
        ("y and a > 1", "expected a condition"),
        ("y in a", "the comparisons are"),
        ("2 * u", "got a curve"),
        ("max(y)", "expected a curve"),
        ("max(u + `*`)", "different coordinates"),
        ("at(u, 11)", "runs from 0 to 10"),
        ("9" * 400, "too large"),
        ("y" + " + y" * 200, "Split it"),
        ("-" * 50_000 + "y", "Split it"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_shown_at_its_place(evaluate, text, message):
    with pytest.raises(ValueError, match=r"\[derived\] z: ") as caught:
        evaluate(text)
    assert message in str(caught.value) and "\n" not in str(caught.value)


def test_only_the_expressions_that_a_name_rests_on_are_evaluated(write):
    study = Study.read(write(f'{STUDY}[derived]\nz = "2 * v"\nv = "w + a"\nw = "y"\nx = "max(u)"'))
    table = OutputTable(Y, COLUMNS, OutputLayout())
    found = Quantities(study, COLUMNS).evaluate(X, table, {}, ["z"])
    assert "x" not in found and found["z"] == pytest.approx(2 * (y + a))
