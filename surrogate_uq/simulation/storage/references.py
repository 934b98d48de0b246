"""What a Python callable refers to. The user's own code is followed, and installed code is not."""

import dis
import functools
import hashlib
import importlib.util
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from .digest import file_digest

_INSTALLED = tuple(
    os.path.join(folder, "")
    for folder in [
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
        str(Path(__file__).parents[2]),
    ]
)


def code_digest(path: str, name: str) -> str:
    """Code that cannot be walked: by its content where it is the user's, else by name."""
    own = os.path.isfile(path) and not path.startswith(_INSTALLED)
    return file_digest(Path(path)) if own else name


def is_own(thing: Any) -> bool:
    """Whether a function, class or module is the user's, and not an installed one."""
    if isinstance(thing, FunctionType):
        file = thing.__code__.co_filename
        return not file.startswith((*_INSTALLED, "<frozen"))
    module = thing if isinstance(thing, ModuleType) else sys.modules.get(thing.__module__)
    if module is None or module.__name__ == "__main__":
        return True
    file = getattr(module, "__file__", None) or ""
    return bool(file) and not file.startswith(_INSTALLED)


def members(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, FunctionType):
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or ()):
            with suppress(ValueError):  # a variable that has no value yet
                yield from _with_attributes(name, cell.cell_contents, value.__code__)
        if is_own(value):
            yield "defaults", (value.__defaults__, value.__kwdefaults__)
            for name in code_of(value.__code__).imports:
                with suppress(ImportError, ValueError):
                    spec = importlib.util.find_spec(name)
                    yield f"import {name}", code_digest((spec and spec.origin) or "", name)
            for name in code_of(value.__code__).globals:
                if name in value.__globals__ and not name.startswith("__"):
                    yield from _with_attributes(name, value.__globals__[name], value.__code__)
    elif isinstance(value, MethodType):
        yield from [("method", value.__func__), ("self", value.__self__)]
    elif isinstance(value, functools.partial):
        yield from [("func", value.func), ("args", value.args), ("keywords", value.keywords)]
    elif isinstance(value, property):
        yield "getter", value.fget
    elif isinstance(value, type):
        for base in filter(is_own, reversed(value.__mro__)):
            for name, member in vars(base).items():
                if not name.startswith(("__", "_abc_")) or name in ("__call__", "__init__"):
                    yield f"{base.__name__}.{name}", member
    elif hasattr(value, "__wrapped__") and not is_own(
        type(value)
    ):  # numba, lru_cache, staticmethod
        yield "wrapped", value.__wrapped__
    else:
        yield "class", type(value)
        slots = [s for base in type(value).__mro__ for s in vars(base).get("__slots__", ())]
        held = {slot: getattr(value, slot, None) for slot in slots if not slot.startswith("__")}
        attributes = {**held, **getattr(value, "__dict__", {})}
        yield from sorted(attributes.items(), key=lambda pair: pair[0])


def _with_attributes(name: str, value: Any, code: CodeType) -> Iterator[tuple[str, Any]]:
    """A variable and, for a module of the user's, those of its members that the code names."""
    yield name, value
    if isinstance(value, ModuleType) and is_own(value) and name.count(".") < 4:
        for attribute in code_of(code).names:
            if attribute in vars(value) and not attribute.startswith("__"):
                yield from _with_attributes(f"{name}.{attribute}", vars(value)[attribute], code)


class _Code(NamedTuple):
    digest: str
    globals: list[str]
    imports: list[str]
    names: list[str]


@functools.lru_cache(maxsize=1024)
def code_of(code: CodeType) -> _Code:
    """A digest of the instructions, without line numbers or docstring, and the names they use."""
    steps, used, imports, names = [], set(), set(), set(code.co_names)
    for step in dis.get_instructions(code):
        argument = step.argval
        if step.opcode in dis.hasconst and step.arg is not None:
            argument = code.co_consts[step.arg]
        if isinstance(argument, CodeType):
            inner = code_of(argument)
            argument = inner.digest
            used.update(inner.globals)
            imports.update(inner.imports)
            names.update(inner.names)
        elif step.opname == "IMPORT_NAME":
            imports.add(argument.partition(".")[0])
        elif isinstance(argument, frozenset):
            argument = sorted(map(repr, argument))
        elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            used.add(argument)
        steps.append((step.opname, argument))
    arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    digest = hashlib.sha256(repr((arguments, steps)).encode()).hexdigest()
    return _Code(digest, sorted(used), sorted(imports), sorted(names))
