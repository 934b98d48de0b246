"""SciPy's BLAS and LAPACK inside compiled loops, for numba has no triangular routines, and SciPy's
own wrappers hold the GIL.

Vectors are the rows of C-ordered arrays. A symmetric matrix or a Cholesky factor L is held in the
upper triangle, which is Fortran's lower one; the other triangle is never read.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from ...core.arrays import Array
from ..compiling import compiled

_L, _N, _R, _T = np.frombuffer(b"LNRT", dtype=np.uint8)
_ROUTINES = {
    "blas": ("dsymm", "dsymv", "dsyrk", "dtrmm", "dtrsm"),
    "lapack": ("dlauum", "dposv", "dpotrf", "dtrtri"),
}
_BLOCK = 32

# Code that calls a symbol can be cached on disk; code that holds an address cannot.
for _library, _names in _ROUTINES.items():
    for _name in _names:
        _address = get_cython_function_address(f"scipy.linalg.cython_{_library}", _name)
        binding.add_symbol(f"surrogate_uq_{_name}", _address)


@intrinsic(prefer_literal=True)
def _routine(context: Any, name: Any, arguments: Any) -> Any:
    """Call a routine with a tuple of arguments, each by reference. Gives LAPACK's `info`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def reference(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            if kind == types.int64 or isinstance(kind, types.IntegerLiteral):
                value = builder.trunc(value, cgutils.int32_t)
            return cgutils.alloca_once_value(builder, value)

        info = cgutils.alloca_once_value(builder, cgutils.int32_t(0))
        pointers = list(map(reference, arguments, cgutils.unpack_tuple(builder, values[1])))
        pointers += [info] * (name.literal_value in _ROUTINES["lapack"])
        kind = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        symbol = f"surrogate_uq_{name.literal_value}"
        builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), pointers)
        return builder.load(info)

    return types.int32(name, arguments), emit


_call: Any = _routine


@compiled()
def fill_factor(matrix: Array, jitter: float, out: Array) -> float:
    """The Cholesky factor with the least jitter, from `jitter` up, that rounding allows.

    Gives that jitter, or -1 if there is none.
    """
    n = len(matrix)
    for _ in range(12):
        for a in range(n):
            for b in range(n):
                out[a, b] = matrix[a, b] if b >= a else 0.0
            out[a, a] += jitter
        if not _call("dpotrf", (_L, n, out, n)):
            return jitter
        jitter *= 10
    return -1.0


@compiled(inner=True)
def solve_triangular(factor: Array, rows: Array, transposed: bool) -> None:
    """Overwrite each row v with L⁻¹ v, or L⁻ᵀ v."""
    n, how = len(factor), _T if transposed else _N
    _call("dtrsm", (_L, _L, how, _N, n, len(rows), 1.0, factor, n, rows, n))


@compiled(inner=True)
def invert(factor: Array, rows: Array) -> None:
    """Overwrite L with (L Lᵀ)⁻¹ less the outer product of each row."""
    n, flat = len(factor), factor.ravel()
    # OpenBLAS inverts a small triangle a column at a time. This is LAPACK's dtrtri by blocks.
    for start in range((n - 1) // _BLOCK * _BLOCK, -1, -_BLOCK):
        size, block = min(_BLOCK, n - start), flat[start * (n + 1) :]
        _call("dtrtri", (_L, _N, size, block, n))
        rest = n - start - size
        if rest:
            done, beside = block[size * (n + 1) :], block[size:]
            _call("dtrmm", (_L, _L, _N, _N, rest, size, 1.0, done, n, beside, n))
            _call("dtrmm", (_R, _L, _N, _N, rest, size, -1.0, block, n, beside, n))
    _call("dlauum", (_L, n, factor, n))
    _call("dsyrk", (_L, _N, n, len(rows), -1.0, rows, n, 1.0, factor, n))


@compiled(inner=True)
def times(symmetric: Array, rows: Array) -> Array:
    """The matrix times each row."""
    n, out = len(symmetric), np.empty(rows.shape)
    if len(rows) == 1:
        _call("dsymv", (_L, n, 1.0, symmetric, n, rows, 1, 0.0, out, 1))
    else:
        _call("dsymm", (_L, _L, n, len(rows), 1.0, symmetric, n, rows, n, 0.0, out, n))
    return out


@compiled(inner=True)
def fill_gram(rows: Array, factor: float, out: Array) -> None:
    """`factor` times the inner products of the rows."""
    p, n = rows.shape
    _call("dsyrk", (_L, _T, p, n, factor, rows, n, 0.0, out, p))


@compiled(inner=True)
def solve_positive(matrix: Array, vector: Array) -> None:
    """Overwrite `vector` with the solution, and the positive definite `matrix` with its factor."""
    p = len(matrix)
    _call("dposv", (_L, p, 1, matrix, p, vector, p))


@compiled(inner=True, reorder=True, allocates=False)
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compiled(inner=True, allocates=False)
def add(out: Array, factor: float, vector: Array) -> None:
    for i in range(len(out)):
        out[i] += factor * vector[i]
