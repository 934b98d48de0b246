"""Work spread over joblib's workers, with numbers that do not depend on how many there are."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from operator import call
from threading import Event, Lock
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.parallel import ThreadingBackend, get_active_backend
from threadpoolctl import ThreadpoolController

from .arrays import Array
from .progress import progress

T = TypeVar("T")
BLOCK_VALUES = 2**18  # so few that the arrays of a block stay in the processor's cache
_lock = Lock()
_limits: list[Any] = []
# For each pool that a task runs within, whether its caller has left by Ctrl-C or by an error.
_abandoned: ContextVar[tuple[Event, ...]] = ContextVar("abandoned", default=())


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads scipy's own BLAS, so that the controller finds it)

    return ThreadpoolController()


def _let_go() -> None:
    """threadpoolctl 3.8 heeds only the thread that set a limit, until that one leaves a `with`."""
    with _controller().limit(limits=None):
        pass


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread: its own threads slow small matrices and fight with ours.

    Once woken they spin for a tenth of a second, so the work between our threads needs it too.

    The limit is process-wide, so the first to enter sets it and the last to leave lifts it.
    """
    with _lock:
        if _limits:
            _limits.append(_limits[0])
        else:
            _limits.append(_controller().limit(limits=1, user_api="blas"))
            _let_go()
    try:
        yield
    finally:
        with _lock:
            limit = _limits.pop()
            if not _limits:
                limit.restore_original_limits()
                _let_go()


def check_interrupt() -> None:
    """End a task that nobody waits for. Ctrl-C reaches only the main thread, so long loops ask."""
    if any(event.is_set() for event in _abandoned.get()):
        raise KeyboardInterrupt


def _checked(function: Callable[[Any], T], item: Any) -> T:
    check_interrupt()
    with serial_blas():  # also once the caller has left, or the step to the next check would crawl
        return function(item)


@contextmanager
def _threads(n_jobs: int | None, tasks: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` on threads. joblib's own polls every 10 ms, which is longer than many tasks take."""
    if tasks > 1 and n_jobs != 1:
        with parallel_config(backend="threading"):
            tasks = min(effective_n_jobs(n_jobs), tasks)
    if tasks <= 1 or n_jobs == 1:
        yield lambda function, items: (_checked(function, x) for x in items)
        return
    # Each task runs in the caller's context, which holds `np.errstate`.
    pool, context, abandoned = ThreadPoolExecutor(tasks), copy_context(), Event()
    context.run(_abandoned.set, (*_abandoned.get(), abandoned))
    try:
        yield lambda f, items: pool.map(lambda x: context.copy().run(_checked, f, x), items)
        pool.shutdown()
    except BaseException:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)  # an interruption waits for no task
        raise


def _prefers_threads() -> bool:
    return isinstance(get_active_backend(prefer="threads")[0], ThreadingBackend)


@contextmanager
def meanwhile(function: Callable[[], T], n_jobs: int | None) -> Iterator[Callable[[], T]]:
    """Start `function` on another thread if there is one; ask for its result within the block."""
    with serial_blas(), _threads(n_jobs if _prefers_threads() else 1, 2) as mapped:
        yield mapped(call, [function]).__next__


def is_parallel(n_jobs: int | None) -> bool:
    """Whether `each` would spread its work."""
    return n_jobs != 1 and (n_jobs is not None or not _prefers_threads())


def each(
    function: Callable[[Any], T], items: Iterable[Any], n_jobs: int | None, label: str = ""
) -> list[T]:
    """`function` of each item, in order; on threads unless the user chose another backend.

    With a `label`, long work shows its progress.
    """
    items = list(items)
    threaded = _prefers_threads()
    with serial_blas(), _threads(n_jobs if threaded else 1, len(items)) as mapped:
        if threaded or len(items) <= 1 or n_jobs == 1:
            results = mapped(function, items)
        else:
            workers = Parallel(n_jobs, return_as="generator" if label else "list")
            # Through `call`, since joblib's Dask backend hashes the function that it is given.
            results = workers(delayed(call)(function, item) for item in items)
        return list(progress(results, label, len(items)) if label else results)


def on_threads(function: Callable[[Any], T], items: Sequence[Any], n_jobs: int | None) -> list[T]:
    """As `each`, but always on threads: for arrays that cost more to ship than to compute with."""
    with serial_blas(), _threads(n_jobs, len(items)) as mapped:
        return list(mapped(function, items))


def slices(n: int, values_each: int, most: int = BLOCK_VALUES) -> list[slice]:
    """`range(n)` in blocks of at most `most` values, or of one item."""
    step = max(most // max(values_each, 1), 1)
    return [slice(start, start + step) for start in range(0, n, step)]


def by_rows(
    function: Callable[[Array], Array], X: Array, rows: int, n_jobs: int | None, axis: int = 0
) -> Array:
    """`function` on blocks of at most `rows` rows, on threads, joined along `axis`.

    The blocks are equal and, unless the rows are few, even in number, so that no thread waits long
    for the last.
    """
    blocks = np.array_split(X, 2 * -(-len(X) // (2 * rows)) if len(X) > rows // 8 else 1)
    ends, lock, joined = np.cumsum([len(block) for block in blocks]), Lock(), list[Array]()

    def fill(k: int) -> None:
        part = function(blocks[k])
        with lock:
            if not joined:
                shape = (*part.shape[:axis], len(X), *part.shape[axis + 1 :])
                joined.append(np.empty_like(part, shape=shape))
        joined[0].swapaxes(0, axis)[ends[k] - len(blocks[k]) : ends[k]] = part.swapaxes(0, axis)

    on_threads(fill, range(len(blocks)), n_jobs)
    return np.asarray(joined[0])
