"""A SIMD vector of `WIDTH` floats for `@compiled` loops, which stays in the processor's registers.

numba vectorises only an innermost loop, so a formula with a sum inside would pass through memory at
each step. LLVM splits this type into the vectors that the processor has. An element's result does
not depend on the width, or on its neighbours.

`+ - * /`, `min`, `max`, `abs`, `math.sqrt` and `math.copysign` take vectors, or a vector and a
number.
"""

import operator
from collections.abc import Callable
from functools import partial
from math import copysign, factorial, log, sqrt
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model
from numpy.polynomial import Chebyshev, Polynomial

from ..core.arrays import Array
from .compiling import compiled

Vector: TypeAlias = Any

# Four registers, so that the steps of one overlap those of the others.
WIDTH = 32 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 16
_FLOATS, _INTEGERS = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(64), WIDTH)
_MANTISSA = 52  # bits
_ROUNDER = 1.5 * 2.0**_MANTISSA  # adding it leaves the nearest integer in the low bits


class _VectorType(types.Type):
    """numba's name for it."""


_VECTOR = _VectorType("Vector")
register_model(_VectorType)(partial(models.PrimitiveModel, be_type=_FLOATS))


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, WIDTH)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _llvm(name: str, builder: Any, *values: Any, gives: Any = _FLOATS, suffix: str = "") -> Any:
    kind = ir.FunctionType(gives, [value.type for value in values])
    name = f"llvm.{name}.v{WIDTH}f64{suffix}"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _define(function: Any, emit: Callable[..., Any], arguments: int = 2) -> None:
    """Teach numba a function of vectors. A number among its arguments is repeated."""

    class Typing(AbstractTemplate):
        def generic(self, kinds: Any, _: Any) -> Any:
            return _VECTOR(*kinds) if _VECTOR in kinds else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = (
            x if kind == _VECTOR else _repeated(builder, context.cast(builder, x, kind, types.f8))
            for kind, x in zip(signature.args, values)
        )
        return emit(builder, *vectors)

    infer_global(function)(Typing)
    mixed = [(_VectorType, types.Number), (types.Number, _VectorType)] * (arguments == 2)
    for kinds in ((_VectorType,) * arguments, *mixed):
        lower_builtin(function, *kinds)(lower)


def _arithmetic(name: str, builder: Any, a: Any, b: Any) -> Any:
    return getattr(builder, name)(a, b, flags=["contract"])


def _extreme(sign: str, builder: Any, a: Any, b: Any) -> Any:
    """As in Python, NaN in `a` gives NaN."""
    return builder.select(builder.fcmp_ordered(sign, b, a), b, a)


def _times_power(builder: Any, value: Any, rounded: Any) -> Any:
    bits, k = (builder.bitcast(each, _INTEGERS) for each in (value, rounded))
    return builder.bitcast(builder.add(bits, builder.shl(k, _INTEGERS(_MANTISSA))), _FLOATS)


def _exponent_of(builder: Any, value: Any) -> Any:
    k = builder.lshr(builder.bitcast(value, _INTEGERS), _INTEGERS(_MANTISSA))
    origin = _INTEGERS(int(np.float64(_ROUNDER).view(np.int64)) - 1023)
    return builder.bitcast(builder.add(k, origin), _FLOATS)


def _scaled(value: Vector, rounded: Vector) -> Vector:
    """value · 2^k, where `rounded` is k + `_ROUNDER`."""


def _exponent(value: Vector) -> Vector:
    """⌊log₂ value⌋ + `_ROUNDER`."""


for _name in ("add", "sub", "mul", "truediv"):
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), partial(_arithmetic, "f" + _name[-3:]))
_define(min, partial(_extreme, "<"))
_define(max, partial(_extreme, ">"))
_define(abs, partial(_llvm, "fabs"), 1)
_define(sqrt, partial(_llvm, "sqrt"), 1)
_define(copysign, partial(_llvm, "copysign"))
_define(_scaled, _times_power)
_define(_exponent, _exponent_of, 1)


def _access(checked: bool, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Loads a vector, or stores the third value. If `checked`, a mask keeps it within the array."""
    array, at = context.make_array(signature.args[0])(context, builder, values[0]), values[1]
    at = at if checked else builder.mul(at, at.type(WIDTH))
    pointer = builder.bitcast(builder.gep(array.data, [at]), _FLOATS.as_pointer())
    left, found = builder.sub(array.nitems, at), cgutils.alloca_once(builder, _FLOATS)
    fits = builder.icmp_signed(">=", left, at.type(WIDTH)) if checked else cgutils.true_bit
    with builder.if_else(fits, likely=True) as (whole, part):
        with whole:
            if len(values) > 2:
                builder.store(values[2], pointer, align=8)
            else:
                builder.store(builder.load(pointer, align=8), found)
        with part:
            mask = builder.icmp_signed("<", _INTEGERS([*range(WIDTH)]), _repeated(builder, left))
            where, call = (pointer, ir.IntType(32)(8), mask), partial(_llvm, suffix=".p0")
            if len(values) > 2:
                call("masked.store", builder, values[2], *where, gives=ir.VoidType())
            else:
                builder.store(call("masked.load", builder, *where, _FLOATS(None)), found)
    return builder.load(found)


def _accessors(*, checked: bool) -> tuple[Any, Any]:
    def typed(array: Any, *rest: Any) -> Any:
        if array.is_c_contig and array.dtype == types.f8:
            return _VECTOR(array, types.intp, *rest), partial(_access, checked)
        return None

    read = intrinsic(lambda typing, array, at: typed(array))
    return read, intrinsic(lambda typing, array, at, value: typed(array, _VECTOR))


def _sum(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """By halves, so in a fixed order."""
    (vector,) = values
    while (n := vector.type.count // 2) >= 1:
        halves = (ir.VectorType(ir.IntType(32), n)([*range(k, k + n)]) for k in (0, n))
        vector = builder.fadd(*(builder.shuffle_vector(vector, vector, half) for half in halves))
    return builder.extract_element(vector, ir.IntType(32)(0))


summed: Any = intrinsic(lambda typing, vector: (types.f8(_VECTOR), _sum))
zeros: Any = intrinsic(lambda typing: (_VECTOR(), lambda *_: _FLOATS(None)))
# `load(array, at)` and `store(array, at, vector)` start at an element. Past the end, 0 is loaded.
load, store = _accessors(checked=True)
# `get(work, k)` and `put(work, k, vector)` take the k-th vector of a `workspace`, unchecked.
get, put = _accessors(checked=False)


@compiled(inner=True)
def workspace(vectors: int) -> Array:
    """Room for so many vectors. It starts on a cache line, so that no load spans two."""
    room = np.empty(vectors * WIDTH + 8)
    return room[-np.int64(room.ctypes.data) // 8 % 8 :]


def _economised(taylor: list[float], reach: float, terms: int) -> tuple[float, ...]:
    """The best polynomial on ±`reach`, nearly: a series less its last Chebyshev terms."""
    series = Polynomial(taylor).convert([-reach, reach], Chebyshev)
    series.coef[:terms] = 0
    return tuple((Polynomial(taylor) - series.convert(kind=Polynomial)).coef[terms - 1 :: -1])


# Both are exact to rounding: (2^r - 1) / r for |r| ≤ 1/2, and 2 artanh(s) / s in s² for |s| < 0.18.
_POWER = _economised([log(2) ** k / factorial(k) for k in range(1, 16)], 0.5, 11)
_ARTANH = tuple(2 / np.arange(21.0, 0, -2))
_LOG_2, _ROOT_2 = log(2), 2**0.5


@compiled(inline=True)
def _polynomial(coefficients: tuple[float, ...], x: Vector) -> Vector:
    value = zeros() + coefficients[0]
    for k in range(1, len(coefficients)):
        value = value * x + coefficients[k]
    return value


@compiled(inline=True)
def _reduced(x: Vector, rate: float) -> tuple[Vector, Vector, Vector]:
    """exp(rate x) = 2^k (1 + p r), as p, r and k for `_scaled`."""
    rounded = x * (rate / _LOG_2) + _ROUNDER
    r = x * (rate / _LOG_2) - (rounded - _ROUNDER)
    return _polynomial(_POWER, r), r, rounded


@compiled(inline=True)
def exp(x: Vector, rate: float) -> Vector:
    """exp(rate x), for |rate x| up to 700. The C library's functions do not vectorise."""
    p, r, rounded = _reduced(x, rate)
    return _scaled(p * r + 1, rounded)


@compiled(inline=True)
def expm1(x: Vector) -> Vector:
    """For |x| up to 700."""
    p, r, rounded = _reduced(x, 1.0)
    power = _scaled(zeros() + 1, rounded)
    return power * (p * r) + (power - 1)


@compiled(inline=True)
def log_ratio(x: Vector, pivot: float) -> Vector:
    """log(x / pivot) for a ratio within 1e±300, with all its digits even near 1."""
    rounded = _exponent(min(max(x * (_ROOT_2 / pivot), 1e-300), 1e300))
    near = _scaled(zeros() + 1, rounded) * pivot  # within a factor √2 of x
    s = (x - near) / (x + near)
    return s * _polynomial(_ARTANH, s * s) + (rounded - _ROUNDER) * _LOG_2
