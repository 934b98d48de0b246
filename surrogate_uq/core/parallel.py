"""Work spread over joblib's workers, with numbers that do not depend on how many there are."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from operator import call
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from threadpoolctl import ThreadpoolController

from .arrays import Array
from .progress import progress

T = TypeVar("T")
_lock = Lock()
_limits: list[Any] = []


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads scipy's own BLAS, so that the controller finds it)

    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread: its own threads slow small matrices and fight with ours.

    The limit is process-wide, so the first to enter sets it and the last to leave lifts it.
    """
    with _lock:
        _limits.append(_limits[0] if _limits else _controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            limit = _limits.pop()
            if not _limits:
                limit.restore_original_limits()


def each(
    function: Callable[[Any], T], items: Iterable[Any], n_jobs: int | None, label: str = ""
) -> list[T]:
    """`function` of each item, in order; on threads unless the user chose another backend.

    With a `label`, long work shows its progress.
    """
    items = list(items)
    with serial_blas():
        results: Iterable[T] = map(function, items)
        if len(items) > 1 and n_jobs != 1:
            workers = Parallel(n_jobs, prefer="threads", return_as="generator" if label else "list")
            # Through `call`, since joblib's Dask backend hashes the function that it is given.
            results = workers(delayed(call)(function, item) for item in items)
        return list(progress(results, label, len(items)) if label else results)


def by_rows(
    function: Callable[[Array], Array], X: Array, rows: int, n_jobs: int | None, axis: int = 0
) -> Array:
    """`function` on blocks of `rows` rows, joined along `axis`."""
    blocks = [X[start : start + rows] for start in range(0, max(len(X), 1), rows)]
    with parallel_config(backend="threading"):  # shipping rows elsewhere costs more than it saves
        threads = min(effective_n_jobs(n_jobs), len(blocks))
    # joblib polls for results every 10 ms, which is longer than many predictions take.
    with serial_blas(), ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list((pool.map if threads > 1 else map)(function, blocks)), axis=axis)
