"""Sets of points as 64-bit words, and the vector instruction that makes them.

These are written in LLVM's portable vector types, because Numba cannot turn a loop of comparisons
into a bit mask by itself.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from geopac_dist._typing import Floats
from geopac_dist.geometry.planes import TOLERANCE

LANES = 16


def _popcount(_: Any, word: Any) -> Any:
    return types.int64(word), lambda context, builder, signature, args: builder.ctpop(args[0])


def _lowest_bit(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(types.boolean, False))

    return types.int64(word), generate


def _emit_side_masks(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Write the LLVM code of `side_masks`."""
    inverse = ir.DoubleType()(1 / TOLERANCE)
    vector = ir.VectorType(ir.DoubleType(), LANES)
    word = ir.IntType(64)
    points = context.make_array(signature.args[0])(context, builder, args[0])
    weights = context.make_array(signature.args[2])(context, builder, args[2])
    d = builder.extract_value(points.shape, 1)
    name = f"llvm.fabs.v{LANES}f64"
    fabs = cgutils.get_or_insert_function(builder.module, ir.FunctionType(vector, [vector]), name)

    def spread(number: Any) -> Any:
        first = builder.insert_element(vector(ir.Undefined), number, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    def weight(k: Any) -> Any:
        return spread(builder.load(builder.gep(weights.data, [k])))

    def mask(lanes: Any) -> Any:
        return builder.zext(builder.bitcast(lanes, ir.IntType(LANES)), word)

    value = cgutils.alloca_once_value(builder, weight(d))
    size = cgutils.alloca_once_value(builder, spread(builder.fmul(args[3], inverse)))
    with cgutils.for_range(builder, d) as loop:
        row = builder.mul(builder.add(builder.mul(args[1], d), loop.index), word(LANES))
        address = builder.bitcast(builder.gep(points.data, [row]), vector.as_pointer())
        term = builder.fmul(builder.load(address, align=8), weight(loop.index))
        builder.store(builder.fadd(builder.load(value), term), value)
        builder.store(builder.fadd(builder.load(size), builder.call(fabs, [term])), size)
    scaled = builder.fmul(builder.load(value), spread(inverse))
    above = builder.fcmp_ordered(">", scaled, builder.load(size))
    below = builder.fcmp_ordered(">", builder.fneg(scaled), builder.load(size))
    return context.make_tuple(builder, signature.return_type, [mask(above), mask(below)])


def _side_masks(_: Any, blocks: Any, block: Any, plane: Any, slack: Any) -> Any:
    signature = types.UniTuple(types.int64, 2)(blocks, types.int64, plane, types.float64)
    return signature, _emit_side_masks


#: The number of set bits.
popcount = cast(Callable[[Any], int], intrinsic(_popcount))

#: The position of the lowest set bit, or 64 if there is none.
lowest_bit = cast(Callable[[Any], int], intrinsic(_lowest_bit))

#: `side_masks(blocks, block, plane, slack)`: of the `LANES` points in `blocks[block]`, which has
#: shape (d, LANES), those clearly above and those clearly below `plane = (w, c)`. It is
#: `planes.clear_side` for many points at once.
side_masks = cast(Callable[[Floats, int, Floats, float], tuple[int, int]], intrinsic(_side_masks))
