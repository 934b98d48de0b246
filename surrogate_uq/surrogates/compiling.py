"""How the numba loops are compiled, and the setting in which a fit runs them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from joblib import parallel_config
from numba.core import event

from ..core.parallel import serial_blas
from ..core.progress import stage, working


def compiled(
    *, reorder: bool = False, finite: bool = True, inner: bool = False, allocates: bool = True
) -> Callable[[Callable[..., Any]], Any]:
    """Compile to a serial loop that releases the GIL.

    `reorder` lets sums vectorise. A `finite` function assumes that it meets no NaN. An `inner` one
    is quicker to compile, and must be called from compiled code only. One that `allocates` no
    array is spared the counting of references, which costs as much as a short loop.

    One that Python calls must return no array: numba runs Python code to hand that over, and
    turns a waiting Ctrl-C into a SystemError.

    numba's own `parallel=True` kills forked workers, so the callers bring the threads.
    """
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"contract", "nsz", *["nnan"] * finite, *["reassoc"] * reorder},
        "no_cfunc_wrapper": True,
        "no_cpython_wrapper": inner,
        "_nrt": allocates,
        # A caller holds its own copy of each callee, optimised again, whose sums may run in another
        # order. Which copy is called would depend on whether the code came from the cache.
        "forceinline": reorder,
    }

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # no folder for the cache is writable
            return numba.njit(**options)(function)

    return decorate


class _Notice(event.Listener):
    """Explains the wait at the first fit. Compilations nest."""

    depth = 0

    def on_start(self, event: Any) -> None:
        self.depth += 1
        stage("compiling, once for each installation")

    def on_end(self, event: Any) -> None:
        self.depth -= 1
        if self.depth <= 0:
            stage("")


@contextmanager
def fitting() -> Iterator[None]:
    """With a clock, and on threads: a fit's tasks are too short to send to a cluster's workers."""
    with (
        serial_blas(),
        parallel_config(backend="threading"),
        working("Fitting"),
        event.install_listener("numba:compile", _Notice()),
    ):
        yield
