"""The sides of several planes on which several points lie, by vector instructions.

Each lane of a vector holds a plane, so the points are read as they are stored. A lane sums as
`planes.dot` does.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from geopac_dist._typing import Floats

#: The planes in a group.
GROUP = 8

#: The points that are summed side by side, so that no sum waits for its last addition.
POINTS = 4


def grouped(planes: Floats) -> Floats:
    """Return rows `(w, b)` in the shape (groups, d + 1, GROUP). No point is above the padding."""
    rows = np.zeros((len(planes) + -len(planes) % GROUP, planes.shape[1]))
    rows[: len(planes)] = planes
    return rows.reshape(-1, GROUP, planes.shape[1]).transpose(0, 2, 1).copy()


def _emit_above(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector, word, index = ir.VectorType(ir.DoubleType(), GROUP), ir.IntType(64), ir.IntType(32)
    points = context.make_array(signature.args[0])(context, builder, args[0])
    group = context.make_array(signature.args[2])(context, builder, args[2])
    n, d = cgutils.unpack_tuple(builder, points.shape)

    def weights(k: Any) -> Any:
        vectors = builder.bitcast(group.data, vector.as_pointer())
        return builder.load(builder.gep(vectors, [k]), align=8)

    def row(offset: int) -> Any:
        i = builder.add(args[1], word(offset))
        i = builder.select(builder.icmp_signed("<", i, n), i, args[1])
        return builder.gep(points.data, [builder.mul(i, d)])

    def spread(number: Any) -> Any:
        first = builder.insert_element(vector(ir.Undefined), number, index(0))
        return builder.shuffle_vector(first, first, ir.VectorType(index, GROUP)(None))

    def term(point: Any, k: Any) -> Any:
        return builder.fmul(weights(k), spread(builder.load(builder.gep(point, [k]))))

    def mask(height: Any) -> Any:
        lanes = builder.fcmp_ordered(">", builder.load(height), weights(d))
        return builder.zext(builder.bitcast(lanes, ir.IntType(GROUP)), word)

    rows = [row(offset) for offset in range(POINTS)]
    heights = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
    with cgutils.for_range(builder, d) as loop:
        for point, height in zip(rows, heights, strict=True):
            builder.store(builder.fadd(builder.load(height), term(point, loop.index)), height)
    return context.make_tuple(builder, signature.return_type, [mask(one) for one in heights])


def _above(_: Any, X: Any, first: Any, group: Any) -> Any:
    return types.UniTuple(types.int64, POINTS)(X, types.int64, group), _emit_above


#: `above(X, first, group)`: for each of `POINTS` rows of X from `first` on, the planes of the group
#: that it is above, as bits. Row `first` stands in for any row past the end.
above = cast(Callable[[Floats, int, Floats], tuple[int, ...]], intrinsic(_above))
