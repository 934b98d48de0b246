"""Import chaospy without its effect on the program's logging."""

import logging
from importlib import import_module
from types import ModuleType


def import_chaospy() -> ModuleType:
    """The chaospy module, loaded on first use, with the root logger left as it was."""
    # chaospy and numpoly call logging.basicConfig(level=DEBUG, filename=os.devnull) on import.
    # That call does nothing while the root logger has a handler.
    guard = logging.NullHandler()
    logging.getLogger().addHandler(guard)
    try:
        return import_module("chaospy")
    finally:
        logging.getLogger().removeHandler(guard)
