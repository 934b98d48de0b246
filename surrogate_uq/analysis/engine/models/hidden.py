"""The regressors that a function predicts with, found from its code without running it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from sklearn.base import BaseEstimator, is_regressor

from ....simulation.storage.references import code_of, is_own, members
from ....surrogates.base import Surrogate
from .route import is_ours, see_through

_MOST_ITEMS, _MOST_VALUES = 100, 10_000  # of one container, and in all
_CONCURRENT = {"Thread", "ThreadPool", "Pool", "Parallel", "delayed", "submit", "to_thread"}
_CONCURRENT |= {"ThreadPoolExecutor", "ProcessPoolExecutor"}


def uncarried(function: Any, intercepted: Sequence[Surrogate]) -> list[str]:
    """The class names of the regressors whose error a function's draws leave out.

    Those are other libraries', and ours if it asks for their gradient. One of ours that was not
    `intercepted` is taken to be unused, unless none was or the code names other threads.
    """
    names, found = _referred_to(function)
    gradient = "predict_gradient" in names
    if not (gradient or names & {"predict", "predict_columns"}):
        return []
    elsewhere = not intercepted or bool(names & _CONCURRENT)

    def missed(regressor: Any) -> bool:
        own = getattr(see_through(regressor)[1], "validation_", None)
        return elsewhere and all(own is not each.validation_ for each in intercepted)

    lost = (each for each in found if gradient or not is_ours(each) or missed(each))
    return sorted({type(each).__name__ for each in lost})


def _referred_to(function: Any) -> tuple[set[str], list[Any]]:
    """The names in the user's code that a call may run, and the regressors that it can reach."""
    names, seen, found = {"", "__call__"}, dict[int, Any](), []
    waiting = [("", function)]
    while len(seen) < _MOST_VALUES and (ready := [x for name, x in waiting if name in names]):
        waiting = [pair for pair in waiting if pair[0] not in names]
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
