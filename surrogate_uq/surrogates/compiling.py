"""How the numba loops are compiled, and the setting in which a fit runs them."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from joblib import parallel_config
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from ..core.parallel import serial_blas
from ..core.progress import stage, working

# Compiled code holds a copy of each function and constant that it uses, from whichever file. These
# files, this one among them, are read at import, as the code that runs is.
_SOURCES = sha256(
    b"".join(
        text
        for path in sorted(Path(__file__).parent.rglob("[a-z]*.py"))
        if b"@compiled" in (text := path.read_bytes())
    )
).hexdigest()


class _Cache(FunctionCache):
    """numba's cache, with a file for each signature and processor that starts with a checksum.

    The checksum covers the code and all compiled sources, so a file that is stale, damaged or half
    written is compiled anew. numba's own index heeds only the function's file, and raises if it
    cannot be read or written.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._stamp = repr((_SOURCES, self._impl.locator.get_source_stamp(), numba.__version__))

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()
        return Path(self.cache_path, f"{self._impl.filename_base}.{key[:12]}.nbc")

    def _checksum(self, code: bytes) -> bytes:
        return sha256(self._stamp.encode() + code).digest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with suppress(OSError):
            stored = self._path(signature, context.codegen()).read_bytes()
            if stored[:32] == self._checksum(code := stored[32:]):
                return self._impl.rebuild(context, pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if self._impl.check_cachable(result):
            code = dumps(self._impl.reduce(result))
            with suppress(OSError):
                self._impl.locator.ensure_cache_path()
                self._path(signature, result.codegen).write_bytes(self._checksum(code) + code)


def compiled(
    *,
    reorder: bool = False,
    finite: bool = True,
    inner: bool = False,
    inline: bool = False,
    allocates: bool = True,
) -> Callable[[Callable[..., Any]], Any]:
    """Compile to a serial loop that releases the GIL.

    `reorder` lets sums vectorise. A `finite` function assumes that it meets no NaN. An `inner` one
    is quicker to compile, and must be called from compiled code only. So must an `inline` one,
    whose vectors stay in registers. One that `allocates` no array is spared the counting of
    references, which costs as much as a short loop.

    One that Python calls must return no array: numba runs Python code to hand that over, and
    turns a waiting Ctrl-C into a SystemError.

    numba's own `parallel=True` kills forked workers, so the callers bring the threads.
    """
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"contract", "nsz", *["nnan"] * finite, *["reassoc"] * reorder},
        "no_cfunc_wrapper": True,
        "no_cpython_wrapper": inner or inline,
        "_nrt": allocates and not inline,
        # A caller holds its own copy of each callee, optimised again, whose sums may run in another
        # order. Which copy is called would depend on whether the code came from the cache.
        "forceinline": reorder or inline,
    }

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(**options)(function)
        with suppress(RuntimeError):  # no folder for the cache is writable
            dispatcher._cache = _Cache(function)
        return dispatcher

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
    """Show progress, and use threads: a fit's tasks are too short for a cluster's workers."""
    with (
        serial_blas(),
        parallel_config(backend="threading"),
        working("Fitting"),
        event.install_listener("numba:compile", _Notice()),
    ):
        yield
