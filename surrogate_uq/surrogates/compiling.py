"""How the numba loops are compiled."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(*, reorder: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Compile to a serial loop that releases the GIL; `reorder` lets sums vectorise.

    numba's own `parallel=True` kills forked workers, so the callers bring the threads.
    """
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"contract", "nnan", "nsz"} | ({"reassoc"} if reorder else set()),
    }

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # no folder for the cache is writable
            return numba.njit(**options)(function)

    return decorate
