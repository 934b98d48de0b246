"""A triangular solve that threads can share: scipy's own wrappers hold the GIL throughout."""

import ctypes

import numpy as np
from numba.extending import get_cython_function_address

from ...core.arrays import Array

_DTRSM = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 11)(
    get_cython_function_address("scipy.linalg.cython_blas", "dtrsm")
)


def whiten_in_place(factor: Array, values: Array) -> Array:
    """factor⁻¹ values, for a lower triangular `factor`. It may overwrite `values` `(n, rows)`."""
    factor, values = (
        np.require(factor, float, ["F", "A"]),
        np.require(values, float, ["C", "A", "W"]),
    )
    if values.ndim != 2 or factor.shape != (len(values),) * 2:
        raise ValueError(f"A factor of shape {factor.shape} cannot whiten {values.shape}.")
    if values.size:
        # Fortran sees the transpose, and so solves X factorᵀ = valuesᵀ from the right.
        n, rows = (ctypes.byref(ctypes.c_int(size)) for size in values.shape)
        one, at, into = ctypes.byref(ctypes.c_double(1)), factor.ctypes.data, values.ctypes.data
        _DTRSM(b"R", b"L", b"T", b"N", rows, n, one, at, n, into, rows)
    return values
