"""The tiles on the way down from the first, and the points that cross each of them.

A tile is halved four times over, into one child for each lane. All tiles of one level have the same
shape, so a point's value moves by the same *offsets* from any of them to its children, and strays
by at most the same *radius* within a child. A point whose value at a child's centre is beyond its
radius has one side on that whole child.
"""

from typing import NamedTuple

import numpy as np

from geopac_dist._typing import Floats, Ints, Records, Shorts
from geopac_dist.geometry.bits import LANES, lowest_bit, popcount
from geopac_dist.geometry.jit import array, inline, struct
from geopac_dist.geometry.lanes import (
    Lanes,
    exceeds,
    larger,
    load,
    nonzero,
    spread,
    store,
)

_HALVINGS = 4

# The side that each child takes in each halving.
_SIGNS = np.array(
    [[(k >> j & 1) * 2 - 1 for k in range(LANES)] for j in range(_HALVINGS)], np.int16
)
_LANE_NUMBERS = np.arange(LANES, dtype=np.int16)


class Levels(NamedTuple):
    """The current tile of each level. All arrays but the first two have a row for each level."""

    values: Shorts  #: What `round_values` gives.
    halvings: Ints  #: For each axis, down to the deepest level that has its offsets.
    offsets: Shorts  #: Of shape (levels, points, LANES).
    n_above: Shorts  #: By level, group and child: the points known to be above on the whole child.
    radii: Shorts
    crossing: Shorts  #: The numbers of the points that cross the tile.
    centres: Shorts  #: Their values at its centre.
    placed: Shorts  #: For each of them, the set of children that it does not cross.
    ends: Shorts  #: Where each group ends in `crossing`.

    @classmethod
    def empty(cls, n_levels: int, n_blocks: int, d: int) -> "Levels":
        """Make room for some blocks of points in `d` dimensions."""
        by_child = n_levels, n_blocks * LANES, LANES
        by_point = n_levels, n_blocks * LANES + 64  # `descend` reads whole words of 64 points.
        return cls(
            values=np.empty((n_blocks, d + 2, LANES), np.int16),
            halvings=np.empty(d, np.int64),
            offsets=np.empty(by_child, np.int16),
            n_above=np.empty(by_child, np.int16),
            radii=np.empty(by_point, np.int16),
            crossing=np.empty(by_point, np.int16),
            centres=np.empty(by_point, np.int16),
            placed=np.empty(by_point, np.int16),
            ends=np.empty(by_point, np.int16),
        )


LEVELS = struct(
    Levels,
    array(np.int16, 3),
    array(np.int64),
    *[array(np.int16, 3)] * 2,
    *[array(np.int16, 2)] * 5,
)


@inline
def start(levels: Levels, groups: Records, n_groups: int) -> None:
    """Make level 0 the first tile, which all the faces and the open points cross."""
    d = len(levels.halvings)
    for axis in range(d):
        levels.halvings[axis] = 0
    for g in range(n_groups):
        levels.ends[0, g] = groups[g].end
        store(levels.n_above, g, 0)
    for block in range((groups[n_groups - 1].end + LANES - 1) // LANES):
        store(levels.centres, block, load(levels.values, block * (d + 2) + d))
        store(levels.crossing, block, block * LANES + load(_LANE_NUMBERS, 0))


@inline
def _halve_longest(lengths: Floats, halvings: Ints) -> tuple[np.uint64, int]:
    """Halve the longest axis. Return it, and the shift that takes a value to its new length."""
    longest = 0
    for axis in range(len(lengths)):
        longest = axis if lengths[axis] > lengths[longest] else longest
    lengths[longest] /= 4
    halvings[longest] = min(halvings[longest] + 1, 15)
    return np.uint64(longest), halvings[longest]


@inline
def add_level(levels: Levels, level: int, lengths: Floats, n_blocks: int) -> None:
    """Choose the halvings of a level, and set its offsets and radii."""
    d, values, halvings = len(lengths), levels.values, levels.halvings
    cuts = (
        _halve_longest(lengths, halvings),
        _halve_longest(lengths, halvings),
        _halve_longest(lengths, halvings),
        _halve_longest(lengths, halvings),
    )
    # Each of these is rounded by under 1: the centre, the margin, each axis when it is scaled and
    # again in the radius, and the offset of each halving.
    rounding = 2 + 2 * d + _HALVINGS * (level + 1)
    for block in range(n_blocks):
        radius = rounding + load(values, block * (d + 2) + d + 1)
        for axis in range(d):
            along = load(values, block * (d + 2) + axis)
            radius += larger(along, 0 - along) >> halvings[axis]
        store(levels.radii[level], block, radius)
        for lane in range(LANES):
            offsets = spread(np.int16(0))
            for j in range(_HALVINGS):
                cut_axis, shift = cuts[j]
                offsets += load(_SIGNS, j) * (values[block, cut_axis, lane] >> shift)
            store(levels.offsets[level], block * LANES + lane, offsets)


@inline
def place_group(levels: Levels, level: int, group: int) -> tuple[Lanes, Lanes]:
    """Return the fewest and the most points of a group that can be above, on each child."""
    row, g = np.uint64(level), np.uint64(group)
    first = levels.ends[row, g - np.uint64(1)] if group else 0
    offsets, n_above = levels.offsets[row], levels.n_above[row]
    fewest = load(n_above, g)
    most = fewest + (levels.ends[row, g] - first)
    for k in range(np.uint64(first), np.uint64(levels.ends[row, g])):
        point = np.uint16(levels.crossing[row, k])
        value = levels.centres[row, k] + load(offsets, point)
        radius = spread(levels.radii[row, point])
        above, below = exceeds(value, radius), exceeds(0 - radius, value)
        fewest, most = fewest + above, most - below
        levels.placed[row, k] = nonzero(above | below)
    store(n_above, g, fewest)
    return fewest, most


@inline
def descend(levels: Levels, level: int, child: int, n_groups: int) -> None:
    """Make one child of a level's tile the tile of the next level."""
    row, below, lane = np.uint64(level), np.uint64(level + 1), np.uint64(child)
    ends, offsets, placed = levels.ends[row], levels.offsets[row], levels.placed[row]
    child_bit, end = 1 << child, ends[n_groups - 1]
    g = kept = np.uint64(0)
    for first in range(0, end + 1, 64):
        word = -1 if end - first >= 64 else (1 << (end - first)) - 1
        for part in range(64 // LANES):
            word &= ~(nonzero(load(placed, first // LANES + part) & child_bit) << part * LANES)
        while g < np.uint64(n_groups) and ends[g] < first + 64:
            levels.ends[below, g] = np.int64(kept) + popcount(word & ((1 << (ends[g] - first)) - 1))
            store(levels.n_above[below], g, levels.n_above[row, g, lane])
            g += np.uint64(1)
        while word:
            k = np.uint64(first + lowest_bit(word))
            point = np.uint16(levels.crossing[row, k])
            levels.crossing[below, kept] = point
            levels.centres[below, kept] = levels.centres[row, k] + offsets[point, lane]
            word &= word - 1
            kept += np.uint64(1)
