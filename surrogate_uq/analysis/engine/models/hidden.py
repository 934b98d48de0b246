"""The predictions within a function whose error its draws leave out.

Other libraries' regressors are found from the code. A trial call would miss a branch that it does
not take, and a prediction on another thread; and it would cost runs of an exact simulator.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import islice
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_regressor

from ....core.arrays import Array
from ....simulation.storage.references import code_of, is_own, members
from ....surrogates.prediction import UNHANDLED_USES
from .route import is_ours

_MOST_ITEMS, _MOST_VALUES = 100, 10_000  # of one container, and in all
_PROBE_ROWS = 64


@contextmanager
def unhandled_uses() -> Iterator[set[tuple[str, int | None]]]:
    """Collects the uses of our surrogates that no handler sees, on any thread."""
    uses = set[tuple[str, int | None]]()
    UNHANDLED_USES[id(uses)] = uses
    try:
        yield uses
    finally:
        del UNHANDLED_USES[id(uses)]


def used_elsewhere(function: Callable[[Array], Any], X: Array) -> set[str]:
    """The class names of our surrogates that a function uses on other threads or processes.

    Unrelated threads may predict meanwhile. So it is called on two parts of `X` in turn, twice, and
    a prediction counts only if its rows come back with their part and never with the other.
    """

    def uses(part: int) -> set[tuple[str, int | None]]:
        with unhandled_uses() as found:
            function(X[part * _PROBE_ROWS :][:_PROBE_ROWS])
        return found.copy()

    first, second, third, fourth = map(uses, (0, 1, 0, 1))
    even, odd = (first & third) - (second | fourth), (second & fourth) - (first | third)
    pickled = {name for name, rows in first & second & third & fourth if rows is None}
    return pickled | ({name for name, _ in even} & {name for name, _ in odd})


def uncarried(function: Any, *, intercepted: bool) -> set[str]:
    """The class names of the regressors that its code predicts with, whose error is not carried.

    Those are other libraries'; and ours if it asks for a gradient, or no call was `intercepted`.
    """
    names, found = _referred_to(function)
    gradient = "predict_gradient" in names
    if not (gradient or names & {"predict", "predict_columns"}):
        return set()
    carried = intercepted and not gradient
    return {type(each).__name__ for each in found if not (carried and is_ours(each))}


def _referred_to(function: Any) -> tuple[set[str], list[Any]]:
    """The names in the user's code that a call may run, and the regressors that it can reach."""
    names, seen, found = {"", "__call__"}, dict[int, Any](), []
    waiting = [("", function)]

    def named(name: str) -> bool:
        return name in names or "getattr" in names

    while len(seen) < _MOST_VALUES and (ready := [x for name, x in waiting if named(name)]):
        waiting = [pair for pair in waiting if not named(pair[0])]
        for value in (x for x in ready if id(x) not in seen):
            seen[id(value)] = value
            if isinstance(value, MethodType):
                names.add(getattr(value, "__name__", ""))
            elif isinstance(value, FunctionType) and is_own(value):
                names.update(code_of(value.__code__).names)
            if isinstance(value, BaseEstimator) and is_regressor(value):
                found.append(value)
            else:
                waiting += _parts(value)
    return names, found


def _parts(value: Any) -> Iterator[tuple[str, Any]]:
    """Each with the name that code must use to reach it, or "" if it needs none."""
    if isinstance(value, Mapping | list | tuple):
        items = value.values() if isinstance(value, Mapping) else value
        yield from (("", item) for item in islice(items, _MOST_ITEMS))
    elif isinstance(value, np.ndarray) and value.dtype == object:
        yield from (("", item) for item in value.flat[:_MOST_ITEMS])
    elif isinstance(value, FunctionType | MethodType | partial | property):
        yield from (("", member) for _, member in members(value))
    elif not isinstance(value, ModuleType) and (
        isinstance(value, SimpleNamespace)
        or is_own(value if isinstance(value, type) else type(value))
    ):
        yield from (
            ("" if name == "class" else name.rpartition(".")[2], x) for name, x in members(value)
        )
    elif callable(value) and not isinstance(value, type):  # a wrapper, as from `from_function`
        yield from (("", member) for _, member in members(value) if callable(member))
