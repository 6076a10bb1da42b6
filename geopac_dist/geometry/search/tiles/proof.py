"""Branch and bound over the tiles of one cone, which only asks whether a gain is out of reach.

The cuts of the cone search decide which of two equal splits wins, so they must stay as they are,
and they are costly. But most cones hold no plane that is good enough, and any proof of that will
do. This one cuts at fixed places, in 16-bit integers, and bounds 16 tiles at once. It rounds
against itself, so it may fail where a proof exists, but it never rules out a cone wrongly.
"""

from typing import NamedTuple

import numpy as np

from geopac_dist._typing import Floats
from geopac_dist.geometry.bits import LANES
from geopac_dist.geometry.jit import array, inline, struct, subroutine
from geopac_dist.geometry.scores import Scorer
from geopac_dist.geometry.search.frames import Frames
from geopac_dist.geometry.search.stack import OPEN, UP, Stack, whole_set
from geopac_dist.geometry.search.tiles.bounds import DROPPED, bound_children
from geopac_dist.geometry.search.tiles.first_tile import (
    FIRST_TILE,
    FirstTile,
    balance_corners,
    choose_axes,
    make_planes,
    measure_edges,
    round_values,
)
from geopac_dist.geometry.search.tiles.levels import LEVELS, Levels, add_level, descend, start
from geopac_dist.geometry.search.tiles.points import OPEN_POINTS, OpenPoints, gather

#: The most open points that a cone can have, since they are numbered and counted in 16 bits.
MAX_OPEN = 32_000

# A proof cannot pause, so it gives up after this much work.
_MAX_WORK = 3 * 10**7

# On tight clusters a long proof costs more than cutting the cone would. So it also gives up at so
# many times the work of its setup, and each further dimension multiplies that by the second number.
_PATIENCE_AT_D1, _PATIENCE_GROWTH = 2.0, 5.0


class Tiles(NamedTuple):
    """The arrays that a proof works in."""

    points: OpenPoints
    first: FirstTile
    levels: Levels
    bounds: Floats  #: Those of the children that wait at each level.
    scratch: Floats

    @classmethod
    def empty(cls, n: int, d: int) -> "Tiles":
        """Make room for the cones of a round of `n` points in `d` dimensions."""
        n_blocks = min(n, MAX_OPEN) // LANES + 2
        # After eight halvings of each axis, rounding is a large part of a point's radius.
        n_levels = min(2 * d, 8)
        return cls(
            points=OpenPoints.empty(n_blocks, d),
            first=FirstTile.empty(d),
            levels=Levels.empty(n_levels, n_blocks, d),
            bounds=np.empty((n_levels, LANES)),
            scratch=np.empty((5, LANES)),
        )


TILES = struct(Tiles, OPEN_POINTS, FIRST_TILE, LEVELS, array(float, 2), array(float, 2))


@inline
def _setup_work(n_open: int) -> int:
    """Return the work of a proof before it bounds any tile."""
    return 1500 + 15 * n_open


@subroutine
def rule_out(
    tiles: Tiles, store: Frames, stack: Stack, top: int, score: Scorer, min_gain: int
) -> tuple[bool, int]:
    """Try to prove that no plane of the top cone gains `min_gain`. Return that, and the work."""
    node, points, first, levels = stack.nodes[top], tiles.points, tiles.first, tiles.levels
    up, open_ = whole_set(stack.sets, node, UP), whole_set(stack.sets, node, OPEN)
    gather(points, store, store.frames[node.level], score, up, open_)
    sizes = points.sizes[0]
    n_blocks = (sizes.end + LANES - 1) // LANES
    balance_corners(first, stack.corners[top], store.blocks, store.frames[0].size)
    measure_edges(first, points.blocks, n_blocks)
    choose_axes(first)
    make_planes(first, store.floor)
    round_values(first, points.blocks, n_blocks, levels.values)
    start(levels, points.groups, sizes.n_groups)

    needed = float(min_gain - sizes.settled)
    work = _setup_work(node.n_open)  # Its terms are rough costs, in the units of `Tree.visit`.
    max_work = min(work * _PATIENCE_AT_D1 * _PATIENCE_GROWTH ** (len(store.floor) - 1), _MAX_WORK)
    level = n_levels = 0
    while True:
        if level == n_levels:
            add_level(levels, level, first.lengths, n_blocks)
            n_levels += 1
            work += 200 + 5 * sizes.end
        bound_children(points, levels, level, score, tiles.bounds, tiles.scratch)
        work += 150 + 3 * levels.ends[level, sizes.n_groups - 1] + 15 * sizes.n_groups
        level, child = _take_likeliest(tiles.bounds, level, needed)
        if level < 0 or level + 1 == len(tiles.bounds) or work > max_work:
            return level < 0, work
        descend(levels, level, child, sizes.n_groups)
        level += 1


@inline
def _take_likeliest(bounds: Floats, deepest: int, needed: float) -> tuple[int, int]:
    """Take the next child that may reach `needed`. Return its parent's level, or -1, and its lane.

    The largest bound goes first, so that a proof that must fail does so soon.
    """
    for level in range(deepest, -1, -1):
        children = bounds[np.uint64(level)]
        likeliest, largest = 0, children[0]
        for lane in range(1, LANES):
            likeliest = lane if children[lane] > largest else likeliest
            largest = max(largest, children[lane])
        if largest >= needed:
            children[np.uint64(likeliest)] = DROPPED
            return level, likeliest
    return -1, 0
