"""A sample laid out for vector instructions, and its points' heights over some planes."""

from typing import NamedTuple

import numpy as np

from geopac_dist._typing import Floats, Singles
from geopac_dist.geometry.jit import array, inline, kernel, struct
from geopac_dist.geometry.soft.lanes import LANES, Lanes, load, spread, store

_CACHE_LINE = 64


class Blocks(NamedTuple):
    """Examples in blocks of `LANES`. The last block is padded with zeros, which add no loss."""

    points: Singles  #: Of shape (blocks, columns, LANES).
    labels: Singles  #: Of shape (blocks, LANES): 1 or -1.

    def first(self, count: int) -> "Blocks":
        """Return the first `count` blocks."""
        return Blocks(self.points[:count], self.labels[:count])

    def heights(self, planes: Floats) -> Singles:
        """Return `planes @ z` for every point z, padding included: a row for each plane."""
        result = np.empty((len(planes), self.labels.size), np.float32)
        _heights(self.points, planes.astype(np.float32), result)
        return result


BLOCKS = struct(Blocks, array(np.float32, 3), array(np.float32, 2))


def aligned_rows(count: int) -> Singles:
    """Return `count` rows of `LANES` zeros that start on a cache line, for a quicker `load`."""
    buffer = np.zeros((count + 1) * LANES, np.float32)
    start = -buffer.__array_interface__["data"][0] % _CACHE_LINE // buffer.itemsize
    return buffer[start : start + count * LANES].reshape(count, LANES)


@inline
def height(points: Singles, block: int, planes: Singles, j: int) -> Lanes:
    """Return `planes[j] @ z` for the points z of a block."""
    columns = planes.shape[1]
    value = spread(0.0)
    for column in range(columns):
        value += planes[j, column] * load(points, block * columns + column)
    return value


@kernel(array(np.float32, 3), array(np.float32, 2), array(np.float32, 2))
def _heights(points: Singles, planes: Singles, result: Singles) -> None:
    for block in range(len(points)):
        for j in range(len(planes)):
            store(result, j * len(points) + block, height(points, block, planes, j))
