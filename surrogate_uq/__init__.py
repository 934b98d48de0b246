"""Forward uncertainty quantification with intervals that include the surrogate's error."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .public import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # The names load on first use, so that `surrogate-uq --help` waits for no numerical library.
    if name == "__version__":
        return import_module("importlib.metadata").version("surrogate_uq")
    if name == "__all__" or not name.startswith("_"):
        public = import_module(".public", __name__)
        if name == "__all__" or name in public.__all__:
            return getattr(public, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__getattr__("__all__"), "__version__"]
