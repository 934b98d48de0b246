"""The part of NumPy that predictions use, on arrays whose arithmetic goes onto a tape."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial, reduce
from types import ModuleType
from typing import Any

import numpy as np

from ...core.arrays import Array
from .program import ELEMENTWISE
from .tape import Tape

TAPE: ContextVar[Tape] = ContextVar("TAPE")


def _data(value: Any) -> Any:
    """The same nest of lists, with the tape's array for each symbolic one."""
    if isinstance(value, list | tuple):
        return [*map(_data, value)]
    return value.data if isinstance(value, Symbolic) else value


def _varies(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_varies, value))
    return isinstance(value, Symbolic) and bool(value.data.imag.any())


def _rearranging(name: str) -> Callable[..., Any]:
    return lambda self, *args: Symbolic(getattr(self.data, name)(*args))


def _reducing(operation: str, *others: float) -> Callable[..., Any]:
    def method(self: "Symbolic", axis: int | None = None, keepdims: bool = False) -> Any:
        own = self.reshape(-1) if axis is None else Symbolic(np.moveaxis(self.data, axis, -1))
        found = apply(operation, own, *others)
        return Symbolic(np.expand_dims(found.data, axis or 0)) if keepdims else found

    return method


class Symbolic(np.lib.mixins.NDArrayOperatorsMixin):
    """An array that depends on the inputs. True and false are 1 and 0."""

    def __init__(self, value: Any) -> None:
        self.data = np.asarray(_data(value), complex)
        self.shape, self.ndim, self.size = self.data.shape, self.data.ndim, self.data.size

    reshape, copy, swapaxes = map(_rearranging, ("reshape", "copy", "swapaxes"))
    sum, prod, min, max = _reducing("vecdot", 1.0), *map(_reducing, ("prod", "min", "max"))

    @property
    def T(self) -> "Symbolic":
        return Symbolic(self.data.T)

    def mean(self, axis: int) -> Any:
        return self.sum(axis) / self.shape[axis]

    def var(self, axis: int) -> Any:
        return ((self - self.sum(axis, keepdims=True) / self.shape[axis]) ** 2).mean(axis)

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:
        raised = self if min is None else np.maximum(self, min)
        return raised if max is None else np.minimum(raised, max)

    def round(self) -> Any:
        return np.rint(self)

    def any(self) -> bool:
        """True if it may be, so that a shortcut for arrays of zeros is not taken."""
        return bool(self.data.any())

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: Any) -> "Symbolic":
        """A mask that varies selects everything, and only its assignment chooses."""
        return self if _varies(index) else Symbolic(self.data[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        if _varies(index):
            index, value = ..., apply("where", index, value, self)
        self.data[index] = _data(value)

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        if _varies(self):
            raise TypeError("it branches on its inputs, or hands them to other code")
        return np.array(self.data.real, dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        if not _varies(args):
            found = getattr(ufunc, method)(*map(np.asarray, args))
        else:
            found = _COMPOSED.get(name, partial(_elementwise, name))(*map(Symbolic, args))
        if isinstance(out := options.get("out", [None])[0], Symbolic):
            out[...] = found
            return out
        return found


def apply(operation: str, *operands: Any) -> Symbolic:
    return Symbolic(TAPE.get().apply(operation, *(Symbolic(each).data for each in operands)))


def _elementwise(name: str, *operands: Any) -> Symbolic:
    if name not in ELEMENTWISE:
        raise TypeError(f"it calls {name}")
    return apply(name, *operands)


def _matmul(a: Symbolic, b: Symbolic) -> Symbolic:
    return apply("vecdot", a, b) if b.ndim == 1 else apply("vecdot", a[..., None, :], b.T)


def _power(a: Symbolic, b: Symbolic) -> Any:
    return a * a if (b.data == 2).all() else apply("power", a, b)


def _where(condition: Any, a: Any, b: Any) -> Symbolic:
    if _varies(condition):
        return apply("where", condition, a, b)
    return Symbolic(np.where(condition, _data(a), _data(b)))


def _interp(x: Any, xp: Any, fp: Any) -> Any:
    x, xp, fp = map(Symbolic, (x, xp, fp))
    widths = xp[1:] - xp[:-1]
    slopes = (fp[1:] - fp[:-1]) / _where(widths > 0, widths, np.inf)
    segment = Symbolic(x[..., None] >= xp).sum(-1)
    start, value, slope = (
        apply("take", segment, numpy.concatenate(parts))
        for parts in ([xp[:1], xp], [fp[:1], fp], [[0.0], slopes, [0.0]])
    )
    return value + slope * (x - start)


def _rearranged(name: str, *args: Any, **options: Any) -> Any:
    found = getattr(np, name)(*(_data(a) if _varies(a) else a for a in args), **options)
    return [*map(Symbolic, found)] if isinstance(found, tuple) else Symbolic(found)


_REARRANGING = (
    "concatenate", "stack", "hstack", "vstack", "dstack", "column_stack", "delete", "transpose",
    "moveaxis", "broadcast_arrays", "broadcast_to",
)  # fmt: skip
_COMPOSED: dict[str, Callable[..., Any]] = {
    "matmul": _matmul,
    "power": _power,
    "square": lambda a: a * a,
    "bitwise_and": np.minimum,
    "bitwise_or": np.maximum,
    "invert": lambda a: 1 - a,
    "where": _where,
    "interp": _interp,
    "array": lambda a, *_, **__: Symbolic(a).copy(),
    **dict.fromkeys(
        ("asarray", "ascontiguousarray", "asfortranarray"), lambda a, *_, **__: Symbolic(a)
    ),
    "clip": lambda a, *ends, **options: Symbolic(a).clip(*ends, **options),
    "copyto": lambda a, b, where: a.__setitem__(..., _where(where, b, a)),
    "outer": lambda a, b: a[:, None] * b,
    "isin": lambda a, values: (a[..., None] == values).max(-1),
    "norm": lambda a, axis: np.sqrt((a * a).sum(axis)),
    **{name: partial(_rearranged, name) for name in _REARRANGING},
}


class _Namespace:
    """Stands in for `numpy`. A new array of floats is symbolic, so that it can take such values."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        real = getattr(self._module, name)
        if name == "linalg":
            return _Namespace(real)
        if isinstance(real, type | np.ufunc) or not callable(real):
            return real

        def call(*args: Any, **options: Any) -> Any:
            if _varies([*args, *options.values()]):
                return _COMPOSED.get(name, partial(_elementwise, name))(*args, **options)
            found = real(*args, **options)
            if name in ("empty", "ones", "zeros") and found.dtype == float and TAPE.get(None):
                return Symbolic(np.full(found.shape, name != "zeros"))
            return found

        return call


numpy = _Namespace(np)


def extreme(builtin: Callable[..., Any], ufunc: np.ufunc, *args: Any, **options: Any) -> Any:
    """Python's `min` or `max`."""
    return reduce(ufunc, args) if len(args) > 1 and _varies(args) else builtin(*args, **options)
