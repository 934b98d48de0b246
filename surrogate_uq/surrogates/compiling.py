"""How the numba loops are compiled."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(
    *, reorder: bool = False, finite: bool = True, inner: bool = False
) -> Callable[[Callable[..., Any]], Any]:
    """Compile to a serial loop that releases the GIL.

    `reorder` lets sums vectorise. A `finite` function assumes that it meets no NaN. An `inner` one
    is quicker to compile, and must be called from compiled code only.

    numba's own `parallel=True` kills forked workers, so the callers bring the threads.
    """
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"contract", "nsz", *["nnan"] * finite, *["reassoc"] * reorder},
        "no_cfunc_wrapper": True,
        "no_cpython_wrapper": inner,
    }

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # no folder for the cache is writable
            return numba.njit(**options)(function)

    return decorate
