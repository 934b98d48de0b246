"""What a Python simulator is: its code and the values that it refers to, as named digests.

The user's own functions, classes and modules are followed; installed ones count by name.
"""

import ctypes
import hashlib
import logging
import os
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from ...core.frames import as_pandas
from ...inputs.joint import Inputs
from ...inputs.marginal import Marginal
from .references import code_digest, code_of, is_own, members

_PLAIN = (bool, int, float, complex, bytes, range, np.generic, type(None))
# These differ from one process to the next, and say nothing of what the simulator computes.
_VOLATILE = (np.random.RandomState, np.random.Generator, logging.Logger, type(os.environ))
_IO_MODULES = {
    "threading",
    "multiprocessing",
    "queue",
    "requests",
    "distributed",
    "tqdm",
    "_io",
}
_MAX_DEPTH = 40
_LEVELS = np.array([0.01, 0.2, 0.5, 0.8, 0.99])
# What a digest starts with if its part is a distribution, or holds one among other values.
_DISTRIBUTION, _HOLDER = "law:", "holder:"


def fingerprint(simulator: Any, home: Path, ignored: Collection[str] = ()) -> dict[str, str]:
    """A digest for each part of a simulator. Paths count from `home`, so that it can move."""
    walk = _Walk(home, ignored)
    walk.visit("simulator", simulator)
    return walk.parts


def migrated_identity(stored: dict[str, str], now: dict[str, str]) -> dict[str, str]:
    """The parts of a store that knew distributions by their private attributes, in today's form.

    Those attributes are gone, so such a part is taken as it is now. All others are still compared.
    """
    taken = [
        name for name in now if now[name].startswith((_DISTRIBUTION, _HOLDER)) and name in stored
    ]
    taken = [name for name in taken if not stored[name].startswith((_DISTRIBUTION, _HOLDER))]
    if mixed := [name for name in taken if now[name].startswith(_HOLDER)]:
        warnings.warn(
            f"The store is of an earlier version, so {', '.join(mixed)} cannot be compared. Its "
            "runs are kept; if you changed a value there, give a new store.",
            stacklevel=2,
        )
    inner = tuple(f"{name}." for name in taken)
    kept = {name: digest for name, digest in stored.items() if not name.startswith(inner)}
    return kept | {name: now[name] for name in taken}


class _Composite(str):
    """The text of several values, among which is a distribution."""


class _Walk:
    def __init__(self, home: Path, ignored: Collection[str]) -> None:
        self.home, self.ignored = str(home), ignored
        self.parts: dict[str, str] = {}
        self.seen: dict[int, tuple[str, Any]] = {}  # holds each object, so that no id is reused
        self.depth = 0

    def visit(self, name: str, value: Any) -> None:
        if name not in self.ignored and self.depth < _MAX_DEPTH:
            self.depth += 1
            text = self._describe(name, value)
            self.depth -= 1
            digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]
            mark = (
                _DISTRIBUTION
                if isinstance(value, Inputs | Marginal)
                else _HOLDER * isinstance(text, _Composite)
            )
            self.parts[name] = mark + digest

    def _whole(self, name: str, items: Any) -> str:
        """Several values as one part."""
        outer, self.parts = self.parts, {}
        for index, item in enumerate(items):
            self.visit(f"{name}[{index}]", item)
        inner, self.parts = self.parts, outer
        holds = any(digest.startswith((_DISTRIBUTION, _HOLDER)) for digest in inner.values())
        return (_Composite if holds else str)(list(inner.values()))

    def _describe(self, name: str, value: Any) -> str:
        if isinstance(value, _PLAIN):
            return repr(value)
        if isinstance(value, str | os.PathLike):
            text = os.fsdecode(value)
            at_home = f"{text}{os.sep}".startswith(f"{self.home}{os.sep}")
            return f"<home>{text[len(self.home) :]}" if at_home else text
        if isinstance(value, np.ndarray):
            if value.dtype.hasobject:
                return self._whole(name, value.ravel())
            return f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
        if isinstance(value, tuple | list):
            return self._whole(name, value)
        if isinstance(value, set | frozenset):
            return self._whole(name, sorted(value, key=repr))
        if isinstance(value, ModuleType):
            file = vars(value).get("__file__") or ".py"
            return value.__name__ if file.endswith(".py") else code_digest(file, value.__name__)
        if isinstance(value, ctypes.CDLL):
            return code_digest(str(value._name), Path(str(value._name)).name)
        kind = type(value)
        if isinstance(value, _VOLATILE) or kind.__module__.partition(".")[0] in _IO_MODULES:
            return kind.__name__
        table = None if isinstance(value, dict) else as_pandas(value)  # a dict may hold itself
        if isinstance(table, pd.DataFrame | pd.Series):
            frame = pd.DataFrame(table)
            return self._whole(name, [list(frame.columns), frame.index.values, frame.to_numpy()])
        if isinstance(value, Inputs):
            return self._whole(name, [value.names, value.laws, value.correlation])
        if isinstance(value, Marginal):  # by what it is, since its attributes hold caches
            return repr(
                [value, *(f"{x:.9g}" for x in ([] if value.epistemic else value.ppf(_LEVELS)))]
            )
        if id(value) in self.seen:
            return self.seen[id(value)][0]
        self.seen[id(value)] = name, value
        if isinstance(value, Mapping):
            if not all(isinstance(key, str) for key in value):
                return self._whole(name, value.items())
            for key in sorted(value):
                self.visit(f"{name}[{key!r}]", value[key])
            return "mapping"
        for suffix, member in members(value):
            self.visit(f"{name}.{suffix}", member)
        if isinstance(value, FunctionType) and is_own(value):
            return code_of(value.__code__).digest
        if isinstance(value, FunctionType | type) or isinstance(
            getattr(value, "__name__", None), str
        ):
            return str(value.__name__)
        if not hasattr(value, "__dict__") and " at 0x" not in (text := repr(value)):
            return text
        return kind.__name__
