"""A vector of `LANES` numbers that compiled code keeps in registers.

Numba's own vector loops take longer to start than a tile takes to bound. These are LLVM's portable
vector types, so each lane gets the same result on every processor. They exist only in kernels.
"""

import operator
from collections.abc import Callable
from typing import Any, Protocol, Self, cast

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from geopac_dist.geometry.bits import LANES


class Lanes(Protocol):
    """Floats, or 16-bit integers. Both sides of an operator must be of the same kind."""

    def __add__(self, other: Self) -> Self: ...
    def __sub__(self, other: Self) -> Self: ...
    def __mul__(self, other: Self) -> Self: ...
    def __truediv__(self, other: Self) -> Self: ...
    def __or__(self, other: Self) -> Self: ...
    def __and__(self, other: Self) -> Self: ...
    def __rshift__(self, other: Self) -> Self: ...


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


def _model(manager: Any, lanes: _LanesType) -> Any:
    vector = ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES)
    return models.PrimitiveModel(manager, lanes, vector)


register_model(_LanesType)(_model)


def _define(symbol: Any, for_integers: str = "", for_floats: str = "") -> None:
    """Give lanes an operator, which is one instruction for each kind of number that has it."""

    def result_type(one: Any, other: Any) -> Any:
        return one if isinstance(one, _LanesType) and one == other else None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_float = signature.return_type.dtype == types.float64
        return getattr(builder, for_floats if is_float else for_integers)(*args)

    type_callable(symbol)(lambda context: result_type)
    lower_builtin(symbol, _LanesType, _LanesType)(emit)


_define(operator.add, "add", "fadd")
_define(operator.iadd, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.truediv, for_floats="fdiv")
_define(operator.or_, for_integers="or_")
_define(operator.and_, for_integers="and_")
_define(operator.rshift, for_integers="ashr")


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, args[0]).data
    vectors = builder.bitcast(data, context.get_value_type(_LanesType(array.dtype)).as_pointer())
    return builder.gep(vectors, [args[1]])


def _load(_: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=1)

    return _LanesType(array.dtype)(array, types.int64), emit


def _save(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=1)

    return types.void(array, types.int64, _LanesType(array.dtype)), emit


def _spread(_: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        empty = context.get_value_type(signature.return_type)(ir.Undefined)
        first = builder.insert_element(empty, args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _LanesType(number)(number), emit


def _greater(builder: Any, signature: Any, args: Any) -> Any:
    is_float = signature.return_type.dtype == types.float64
    return (builder.fcmp_ordered if is_float else builder.icmp_signed)(">", *args)


def _larger(_: Any, one: Any, other: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(_greater(builder, signature, args), *args)

    return one(one, one), emit


def _exceeds(_: Any, one: Any, other: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(_greater(builder, signature, args), args[0].type)

    return one(one, one), emit


def _nonzero(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = builder.icmp_signed("!=", args[0], args[0].type(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(lanes), emit


def _conversion(dtype: Any, instruction: str) -> Callable[[Lanes], Lanes]:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(args[0], context.get_value_type(signature.return_type))

    def convert(_: Any, lanes: Any) -> Any:
        return _LanesType(dtype)(lanes), emit

    return cast(Callable[[Lanes], Lanes], intrinsic(convert))


#: `load(array, row)`: one row of the array, taken as rows of `LANES` numbers whatever its shape.
load = cast(Callable[[Any, Any], Lanes], intrinsic(_load))

#: `save(array, row, lanes)`: the reverse of `load`.
save = cast(Callable[[Any, Any, Lanes], None], intrinsic(_save))

#: One number in every lane.
spread = cast(Callable[[Any], Lanes], intrinsic(_spread))

#: The larger of two numbers, in each lane.
larger = cast(Callable[[Lanes, Lanes], Lanes], intrinsic(_larger))

#: 1 where the first integer is greater than the second, and 0 elsewhere.
exceeds = cast(Callable[[Lanes, Lanes], Lanes], intrinsic(_exceeds))

#: The set of lanes whose integers are not 0, as bits.
nonzero = cast(Callable[[Lanes], int], intrinsic(_nonzero))

#: Integers as floats.
to_floats = _conversion(types.float64, "sitofp")

#: Floats as 16-bit integers, rounded towards 0. They must fit.
to_shorts = _conversion(types.int16, "fptosi")
