"""A vector of `WIDTH` floats for `@compiled` loops, which stays in the processor's registers.

numba vectorises only an innermost loop, so a formula with a sum over coordinates would pass through
memory at each step. LLVM splits this type into whatever vectors the processor has.

Arithmetic mixes lanes and floats. `load` and `store` check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 32  # several vectors, whose steps overlap
Lanes: TypeAlias = Any

_FLOATS, _INTEGERS = (ir.VectorType(each, WIDTH) for each in (ir.DoubleType(), ir.IntType(64)))
_FLAGS = "contract", "nsz"
_TYPE = type("LanesType", (types.Type,), {"__module__": __name__})
LanesType = _TYPE
_LANES = _TYPE("Lanes")
register_model(_TYPE)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _elementwise(emit: Callable[..., Any]) -> Any:
    @intrinsic
    def function(typing: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def lanes(kind: Any, value: Any) -> Any:
                if kind == _LANES:
                    return value
                value = context.cast(builder, value, kind, types.float64)
                first = builder.insert_element(_FLOATS(None), value, cgutils.int32_t(0))
                return builder.shuffle_vector(
                    first, first, ir.VectorType(cgutils.int32_t, WIDTH)(None)
                )

            return emit(builder, *map(lanes, signature.args, values))

        return _LANES(a, b), generate

    return function


def _overload(operation: Any, emit: Callable[..., Any]) -> None:
    function = _elementwise(emit)
    overload(operation, inline="always")(
        lambda a, b: (lambda a, b: function(a, b)) if _LANES in (a, b) else None
    )


for _op, _name in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    _overload(_op, lambda builder, a, b, name=_name: getattr(builder, name)(a, b, flags=_FLAGS))

least = _elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
scaled = _elementwise(
    lambda builder, a, k: builder.bitcast(
        builder.add(
            builder.bitcast(a, _INTEGERS),
            builder.shl(builder.bitcast(k, _INTEGERS), _INTEGERS([52] * WIDTH)),
        ),
        _FLOATS,
    )
)
full = _elementwise(lambda builder, a, b: a)
root = _elementwise(
    lambda builder, a, b: builder.call(
        cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_FLOATS, [_FLOATS]), f"llvm.sqrt.v{WIDTH}f64"
        ),
        [a],
    )
)


def _pointer(context, builder, kind, array, at):
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), _FLOATS.as_pointer())


@intrinsic
def load(typing, array, at):
    return _LANES(array, types.intp), lambda c, b, s, v: b.load(_pointer(c, b, array, *v), align=8)


@intrinsic
def store(typing, array, at, value):
    def gen(c, b, s, v):
        b.store(v[2], _pointer(c, b, array, *v[:2]), align=8)

    return types.none(array, types.intp, _LANES), gen
