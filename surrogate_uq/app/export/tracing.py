"""The program of a surrogate, found by running its own code on a symbolic row.

That code runs in private copies of the modules, in which `numpy` is `symbolic.numpy` and nothing is
compiled. So the formulas stay where they are, and the modules that everyone else uses are left
alone. Only the loops that are written for speed over many rows have array forms here.
"""

import builtins
import io
import pickle
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec, module_from_spec, resolve_name
from itertools import product
from operator import getitem, setitem
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...core.labels import array_values
from ...surrogates.base import Surrogate
from .program import Program
from .symbolic import TAPE, Symbolic, apply, extreme, numpy
from .tape import Tape

_SURROGATES = "surrogate_uq.surrogates"
_COPIED = _SURROGATES, "surrogate_uq.sampling.distances", "surrogate_uq.sampling.orthogonal"


def _kernel(A: Any, B: Any, weights: Any, code: int) -> Any:
    """From each run to the one row. A whole array stands in for a vector."""
    loops, gaps = _copy(f"{_SURROGATES}.gaussian.loops"), Symbolic(B - A.T)
    if not len(weights):
        return loops.correlation((gaps**2).sum(0), True, code)[0]
    total = 0.0
    for weight, factor in zip(weights, loops.correlation(gaps, False, code)[0]):
        total = loops.multiplied(total, weight, factor)
    return total


def _fill_matrix(A: Any, B: Any, weights: Any, code: int, out: Any) -> None:
    out[:, 0] = _kernel(A, B, weights, code)


def _fill_sums(A: Any, alpha: Any, B: Any, weights: Any, code: int, out: Any) -> None:
    out[0] = alpha @ _kernel(A, B, weights, code)


def _extended(x: Any) -> Any:
    """With the end segments 1,000 times as long, since `interp` does not extrapolate."""
    return numpy.concatenate([x[:1] + 1e3 * (x[0] - x[1]), x, x[-1:] + 1e3 * (x[-1] - x[-2])])


def _deform(components: Any, _: Any, places: Any, motion: Any, knots: Any, *grid: Any) -> None:
    counts, nodes, table, cells, out = grid
    module, (axes, K) = _copy(f"{_SURROGATES}.fields.deformation"), knots.shape
    moving, shaping = components[0, places[: len(motion) - 1]], places[len(motion) - 1 :]
    own = Symbolic(motion[0] + moving @ motion[1:]).reshape(axes, -1)
    module._order(own, knots)
    values, sides = table[:, 0] + table[:, 1:] @ components[0, shaping], []
    for d in range(axes):
        t = cells[d] - (np.delete(cells, d, 0).T - 0.5) @ own[d, K:]
        u = numpy.interp(t, _extended(own[d, :K]), _extended(nodes[d]))
        u = numpy.where(u > 0, np.minimum(u, counts[d] - 1), 0)
        below, stride = np.minimum(np.floor(u), counts[d] - 2), counts[d + 1 :].prod()
        sides.append([(below * stride, 1 - (u - below)), ((below + 1) * stride, u - below)])
    out[0, 0] = sum(
        apply("take", sum(index), values) * Symbolic(shares).prod(0)
        for index, shares in (zip(*corner) for corner in product(*sides))
    )


_ARRAY_FORMS: dict[str, dict[str, Any]] = {
    "compiling": {"compiled": lambda **_: lambda function: function},
    "gaussian.loops": {"fill_matrix": _fill_matrix, "fill_sums": _fill_sums, "sqrt": np.sqrt},
    "warps": {"copysign": np.copysign},
    "gaussian.substitution": {
        "whiten_in_place": lambda lower, b: Symbolic(TAPE.get().solve(lower, Symbolic(b).data))
    },
    "gaussian.posterior": {"_squares": lambda columns: Symbolic(columns * columns).sum(0)},
    "fields.deformation": {"deform": _deform},
}

_SIMD = SimpleNamespace(  # with vectors of one element
    **dict.fromkeys(("Vector", "workspace", "get", "put", "summed")),
    WIDTH=1,
    zeros=float,
    load=getitem,
    store=setitem,
    exp=lambda x, rate: np.exp(rate * x),
    expm1=np.expm1,
    log_ratio=lambda x, pivot: np.log(x / pivot),
)


def _import(name: str, scope: Any = None, _: Any = None, names: Any = (), level: int = 0) -> Any:
    name = resolve_name("." * level + name, scope["__package__"]) if level else name
    if name == "numpy":
        return numpy
    if name == f"{_SURROGATES}.simd":
        return _SIMD
    if not name.startswith(_COPIED):
        return __import__(name, fromlist=names)
    module = _copy(name)
    vars(module).update({n: _copy(f"{name}.{n}") for n in names if not hasattr(module, n)})
    return module


@cache
def _copy(name: str) -> Any:
    spec: Any = find_spec(name)
    module = module_from_spec(spec)
    vars(module)["__builtins__"] = vars(builtins) | {
        "__import__": _import,
        "min": partial(extreme, min, np.minimum),
        "max": partial(extreme, max, np.maximum),
    }
    spec.loader.exec_module(module)
    vars(module).update(_ARRAY_FORMS.get(name.removeprefix(f"{_SURROGATES}."), {}))
    return module


class _Copier(pickle.Unpickler):
    """Rebuilds a fitted state in the private copies of its classes."""

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith(_COPIED):
            return getattr(_copy(module), name)
        return super().find_class(module, name)


def trace(model: Surrogate, *, std: bool) -> Program:
    """The status is 1 outside the support or where runs fail, and -1 for no valid input."""
    state = io.BytesIO(pickle.dumps((model.fitted_, model.support_, model.failures_)))
    (fitted, support, failures), schema = _Copier(state).load(), model.schema_
    basis = _copy(f"{_SURROGATES}.chaos.expansion").Basis
    basis.combine = lambda self, X, coefficients: self.matrix(X) @ coefficients
    decoder, tape = fitted.decoder, Tape(len(schema.names))
    if decoder.masses and not decoder.masses.in_predict:
        decoder = replace(decoder, masses=None)
    token = TAPE.set(tape)
    try:
        X = Symbolic(tape.inputs[None].copy())
        valid = abs(X[0]) < np.inf
        for name, labels in schema.categories.items():
            matches = X[0, j := schema.names.index(name)] == array_values(labels)
            valid[j], X[0, j] = matches.max(), matches @ np.arange(len(labels))
        outside = support.excesses(X).max(1) > 0
        if failures:
            outside = outside | (failures.explained(X) > 0.5)
        components = Symbolic(fitted.components(X))
        status = numpy.where(valid.min(), outside, -1)
        results = [tape.packed(numpy.hstack([status, decoder(components)[0]]).data)]
        errors = np.full(len(model.validation_.names), np.nan)
        errors = decoder.std(components, Symbolic(fitted.stds(X))) if std else errors
        results.append(tape.packed(Symbolic(errors).data))
    finally:
        TAPE.reset(token)
    return Program.of(tape.steps, tape.blocks, results)
