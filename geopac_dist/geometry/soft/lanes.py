"""A Numba type for `LANES` single-precision numbers that are computed on together.

A kernel writes `a * b + 1` as it would for single numbers, and gets vector instructions. Numba's
own vectoriser would need `fastmath` to sum, and then a sum's rounding would depend on the CPU.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from geopac_dist._typing import Singles

LANES = 32

#: The annotation of such a vector. It exists only in compiled code.
Lanes: TypeAlias = Any

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


_LANES_TYPE = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _as_vector(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    """Return a vector as it is, or a number in every lane."""
    if numba_type == _LANES_TYPE:
        return value
    number = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(_VECTOR(ir.Undefined), number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    """Make an operator work on two vectors, or on a vector and a number."""

    @type_callable(function)
    def result_type(_: Any) -> Any:
        return lambda left, right: _LANES_TYPE if _LANES_TYPE in (left, right) else None

    @lower_builtin(function, _LanesType, _LanesType)
    @lower_builtin(function, _LanesType, types.Number)
    @lower_builtin(function, types.Number, _LanesType)
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left = _as_vector(context, builder, args[0], signature.args[0])
        right = _as_vector(context, builder, args[1], signature.args[1])
        return getattr(builder, instruction)(left, right)


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.imul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Return a pointer to row `args[1]` of the array `args[0]`."""
    rows = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(builder.bitcast(rows.data, _VECTOR.as_pointer()), [args[1]])


def _load(_: Any, rows: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _LANES_TYPE(rows, types.int64), generate


def _store(_: Any, rows: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = _as_vector(context, builder, args[2], value)
        builder.store(vector, _address(context, builder, signature, args), align=4)

    return types.void(rows, types.int64, value), generate


def _spread(_: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_vector(context, builder, args[0], number)

    return _LANES_TYPE(number), generate


def _sqrt(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        name = f"llvm.sqrt.v{LANES}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return _LANES_TYPE(vector), generate


def _total(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (value,) = args
        while (half := value.type.count // 2) >= 1:
            low, high = (
                builder.shuffle_vector(value, value, ir.VectorType(_INDEX, half)(list(lanes)))
                for lanes in (range(half), range(half, 2 * half))
            )
            value = builder.fadd(low, high)
        return builder.fpext(builder.extract_element(value, _INDEX(0)), ir.DoubleType())

    return types.float64(vector), generate


#: `load(rows, i)`: row i of a C-ordered float32 array whose last axis has length `LANES`.
load = cast(Callable[[Singles, int], Lanes], intrinsic(_load))

#: `store(rows, i, value)`: write a vector, or a number, to row i of such an array.
store = cast(Callable[[Singles, int, Lanes], None], intrinsic(_store))

#: One number in every lane.
spread = cast(Callable[[float], Lanes], intrinsic(_spread))

#: The square root of each lane.
sqrt = cast(Callable[[Lanes], Lanes], intrinsic(_sqrt))

#: The sum of the lanes, by halves.
total = cast(Callable[[Lanes], float], intrinsic(_total))
