"""Vectors of single-precision numbers, and the operations that only soft planes need."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from geopac_dist.geometry.lanes import Lanes, LanesType, as_vector, load, store

__all__ = ["LANES", "Lanes", "load", "spread", "sqrt", "store", "total"]

_LANES_TYPE = LanesType(types.float32)
LANES = _LANES_TYPE.count

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)


def _spread(_: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return as_vector(context, builder, args[0], number, _LANES_TYPE)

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


#: One number in every lane, in single precision.
spread = cast(Callable[[float], Lanes], intrinsic(_spread))

#: The square root of each lane.
sqrt = cast(Callable[[Lanes], Lanes], intrinsic(_sqrt))

#: The sum of the lanes, by halves.
total = cast(Callable[[Lanes], float], intrinsic(_total))
