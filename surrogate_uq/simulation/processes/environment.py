"""The environment that the user set, without what Dask adds to it."""

import os
from collections.abc import Iterable
from itertools import takewhile

_THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
# Before it starts a worker, Dask's nanny appends those of these that are not set, in this order.
# The worker inherits them, and with a local cluster the nanny's process is the driver itself.
_FIRST, _LAST = ("MALLOC_TRIM_THRESHOLD_", "65536"), ("PYTHONHASHSEED", "6640")
_DASK = (_FIRST, *((name, "1") for name in _THREADS), _LAST)


def user_environment() -> dict[str, str]:
    """This process's variables. A limit of 1 is Dask's if it stands where Dask appends it."""
    items = list(os.environ.items())
    appended: Iterable[tuple[str, str]] = ()
    if _FIRST in items:
        appended = items[items.index(_FIRST) :]
    elif _LAST in items:
        before = reversed(items[: items.index(_LAST)])
        appended = [_LAST, *takewhile(lambda item: item[0] in _THREADS, before)]
    added = set(appended).intersection(_DASK)
    return dict(item for item in items if item not in added)


def thread_limits() -> dict[str, str]:
    """The limits that the user set here. They hold on any worker that was given none of its own."""
    return {name: value for name, value in user_environment().items() if name in _THREADS}
