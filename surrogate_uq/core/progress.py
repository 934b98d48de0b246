"""Progress bars: on a terminal or in a notebook only, and only for work that takes a while."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event, Lock, Thread
from typing import Any

from tqdm import tqdm

_DELAY, _TICK = 1.5, 0.5  # seconds
_clock: ContextVar[Any] = ContextVar("clock", default=None)
_one_clock = Lock()


def _bar(items: Iterable[Any] | None, label: str, **options: Any) -> Any:
    # None turns a bar off where stderr is no terminal, as a notebook's is not.
    if not type(sys.stderr).__module__.startswith("ipykernel"):
        options["disable"] = None
    return tqdm(items, desc=label, delay=_DELAY, leave=False, **options)


def progress(items: Iterable[Any] | None, label: str, total: int | None = None) -> Any:
    """A tqdm bar over `items`, or one to `update` by hand where `items` is None."""
    return _bar(items, label, total=total)


@contextmanager
def working(label: str) -> Iterator[None]:
    """A running clock and the current `stage`, for work whose steps are long or not known before.

    Of several at once, only the first shows.
    """
    if not _one_clock.acquire(blocking=False):
        yield
        return
    try:
        with _bar(None, label, miniters=0, bar_format="{desc}: {elapsed}{postfix}") as bar:
            done = Event()

            def tick() -> None:
                while not bar.disable and not done.wait(_TICK):
                    bar.update(0)

            (ticking := Thread(target=tick, daemon=True)).start()
            token = _clock.set(bar)
            try:
                yield
            finally:
                _clock.reset(token)
                done.set()
                ticking.join()
    finally:
        _one_clock.release()


def stage(text: str) -> None:
    """Say what `working` is at."""
    if (bar := _clock.get()) is not None:
        bar.set_postfix_str(text, refresh=False)


def stages(n: int, what: str) -> Iterator[int]:
    """`range(n)`, each as a `stage` where there are several."""
    for k in range(n):
        if n > 1:
            stage(f"{what} {k + 1} of {n}")
        yield k
