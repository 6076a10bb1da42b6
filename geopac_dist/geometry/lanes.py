"""A Numba type for several numbers that are computed on together, one in each *lane*.

A kernel writes `a * b + 1` as it would for single numbers, and gets vector instructions. Numba's
own vector loops are slow to start, and would need `fastmath` to sum. These are LLVM's portable
vector types, so each lane gets the same result on every processor.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from geopac_dist.geometry.bits import LANES

#: The annotation of such a vector. It exists only in compiled code.
Lanes: TypeAlias = Any

_INDEX = ir.IntType(32)


class LanesType(types.Type):
    """The type of `LANES` doubles or 16-bit integers, or of twice as many single floats."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.count = 2 * LANES if dtype == types.float32 else LANES
        super().__init__(f"lanes({dtype})")


def _model(manager: Any, lanes: LanesType) -> Any:
    vector = ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.count)
    return models.PrimitiveModel(manager, lanes, vector)


register_model(LanesType)(_model)


def as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: LanesType) -> Any:
    """Write the code that takes a vector as it is, or puts a number in every lane."""
    if given == wanted:
        return value
    number = context.cast(builder, value, given, wanted.dtype)
    empty = context.get_value_type(wanted)(ir.Undefined)
    first = builder.insert_element(empty, number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, wanted.count)(None))


def _define_operator(symbol: Any, for_integers: str = "", for_floats: str = "") -> None:
    """Make an operator work on two like vectors, or on a vector and a number."""

    def result_type(left: Any, right: Any) -> Any:
        vectors = {operand for operand in (left, right) if isinstance(operand, LanesType)}
        return vectors.pop() if len(vectors) == 1 else None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = signature.return_type
        left = as_vector(context, builder, args[0], signature.args[0], lanes)
        right = as_vector(context, builder, args[1], signature.args[1], lanes)
        instruction = for_floats if isinstance(lanes.dtype, types.Float) else for_integers
        return getattr(builder, instruction)(left, right)

    type_callable(symbol)(lambda context: result_type)
    for operands in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
        lower_builtin(symbol, *operands)(generate)


_define_operator(operator.add, "add", "fadd")
_define_operator(operator.iadd, "add", "fadd")
_define_operator(operator.sub, "sub", "fsub")
_define_operator(operator.mul, "mul", "fmul")
_define_operator(operator.imul, "mul", "fmul")
_define_operator(operator.truediv, for_floats="fdiv")
_define_operator(operator.or_, for_integers="or_")
_define_operator(operator.and_, for_integers="and_")
_define_operator(operator.rshift, for_integers="ashr")


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Return a pointer to row `args[1]` of the array `args[0]`."""
    array = signature.args[0]
    data = context.make_array(array)(context, builder, args[0]).data
    rows = builder.bitcast(data, context.get_value_type(LanesType(array.dtype)).as_pointer())
    return builder.gep(rows, [args[1]])


def _load(_: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=1)

    return LanesType(array.dtype)(array, types.int64), generate


def _store(_: Any, array: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = as_vector(context, builder, args[2], value, LanesType(array.dtype))
        builder.store(vector, _address(context, builder, signature, args), align=1)

    return types.void(array, types.int64, value), generate


def _spread(_: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return as_vector(context, builder, args[0], number, signature.return_type)

    return LanesType(number)(number), generate


def _greater(builder: Any, signature: Any, args: Any) -> Any:
    is_float = isinstance(signature.return_type.dtype, types.Float)
    return (builder.fcmp_ordered if is_float else builder.icmp_signed)(">", *args)


def _larger(_: Any, one: Any, other: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(_greater(builder, signature, args), *args)

    return one(one, one), generate


def _exceeds(_: Any, one: Any, other: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(_greater(builder, signature, args), args[0].type)

    return one(one, one), generate


def _nonzero(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = builder.icmp_signed("!=", args[0], args[0].type(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(lanes.count)), ir.IntType(64))

    return types.int64(lanes), generate


def _conversion(dtype: Any, instruction: str) -> Callable[[Lanes], Lanes]:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(args[0], context.get_value_type(signature.return_type))

    def convert(_: Any, lanes: Any) -> Any:
        return LanesType(dtype)(lanes), generate

    return cast(Callable[[Lanes], Lanes], intrinsic(convert))


#: `load(array, i)`: row i of a C-ordered array, taken as rows of one vector whatever its shape.
load = cast(Callable[[Any, Any], Lanes], intrinsic(_load))

#: `store(array, i, value)`: write a vector, or a number, to such a row.
store = cast(Callable[[Any, Any, Lanes], None], intrinsic(_store))

#: One number in every lane, with the type that it has.
spread = cast(Callable[[Any], Lanes], intrinsic(_spread))

#: The larger of two vectors' numbers, in each lane.
larger = cast(Callable[[Lanes, Lanes], Lanes], intrinsic(_larger))

#: 1 where the first vector's integer is greater than the second's, and 0 elsewhere.
exceeds = cast(Callable[[Lanes, Lanes], Lanes], intrinsic(_exceeds))

#: The set of lanes whose integers are not 0, as bits.
nonzero = cast(Callable[[Lanes], int], intrinsic(_nonzero))

#: Integers as doubles.
to_floats = _conversion(types.float64, "sitofp")

#: Doubles as 16-bit integers, rounded towards 0. They must fit.
to_shorts = _conversion(types.int16, "fptosi")
