"""Progress bars: on a terminal only, and only for work that takes a while."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, label: str, total: int | None = None) -> Any:
    """A tqdm bar over `items`, or one to `update` by hand where `items` is None."""
    return tqdm(items, desc=label, total=total, delay=1.5, leave=False, disable=None)
