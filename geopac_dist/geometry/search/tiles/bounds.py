"""The four-corner bound of `scores.corner_gains`, for all the children of a tile at once."""

import numpy as np

from geopac_dist._typing import Floats, Record
from geopac_dist.geometry.bits import LANES
from geopac_dist.geometry.jit import inline
from geopac_dist.geometry.lanes import Lanes, larger, load, spread, store, to_floats
from geopac_dist.geometry.scores import PAIRS, Scorer, corner_gains
from geopac_dist.geometry.search.tiles.levels import Levels, place_group
from geopac_dist.geometry.search.tiles.points import OpenPoints

#: The bound of a child that needs no visit.
DROPPED = -1e30

# Gains are summed as floats. Raising each by this share covers the rounding of 2^15 cells.
_ROUNDING = 2.0**-36


@inline
def bound_children(
    points: OpenPoints, levels: Levels, level: int, score: Scorer, bounds: Floats, scratch: Floats
) -> None:
    """Set `bounds[level]`: the most that the cells with open points gain on each child."""
    # A child that is wholly below some face lies outside the cone.
    faces_below = LANES - place_group(levels, level, 0)[1]
    total = to_floats(faces_below) * DROPPED
    first_group = 1
    for c in range(points.sizes[0].n_cells):
        cell = points.cells[c]
        least_a = most_a = spread(float(cell.a))
        least_b = most_b = spread(float(cell.b))
        for g in range(first_group, cell.end_group):
            counts, group = place_group(levels, level, g), points.groups[np.uint64(g)]
            least, most = to_floats(counts[0]), to_floats(counts[1])
            least_a, most_a = least_a + group.pos * least, most_a + group.pos * most
            least_b, most_b = least_b + group.neg * least, most_b + group.neg * most
        first_group = cell.end_group
        if score.kind == PAIRS.kind:
            total += _most_pairs(score, cell, least_a, most_a, least_b, most_b)
        else:
            total = _add_each(score, cell, (least_a, most_a, least_b, most_b), total, scratch)
    store(bounds, level, total)


@inline
def _most_pairs(
    score: Scorer, cell: Record, least_a: Lanes, most_a: Lanes, least_b: Lanes, most_b: Lanes
) -> Lanes:
    """Return the largest of a cell's four corners, under a score that counts pairs.

    With x = a - pos / 2 and y = b - neg / 2, the gain is that at x = y = 0, and
    like * (x^2 + y^2) - 2 * unlike * x * y more.
    """
    pos, neg = float(cell.pos), float(cell.neg)
    middle = score.unlike * pos * neg / 2 - score.like * (pos * pos + neg * neg) / 4
    middle += _ROUNDING * (score.unlike + score.like) * (pos + neg) * (pos + neg)
    x0, x1 = least_a - pos / 2, most_a - pos / 2
    y0, y1 = least_b - neg / 2, most_b - neg / 2
    like, unlike = float(score.like), 2.0 * score.unlike
    at_x0 = larger(y0 * (like * y0 - unlike * x0), y1 * (like * y1 - unlike * x0))
    at_x1 = larger(y0 * (like * y0 - unlike * x1), y1 * (like * y1 - unlike * x1))
    return middle + larger(at_x0 + like * x0 * x0, at_x1 + like * x1 * x1)


@inline
def _add_each(
    score: Scorer,
    cell: Record,
    counts: tuple[Lanes, Lanes, Lanes, Lanes],
    total: Lanes,
    scratch: Floats,
) -> Lanes:
    """Return `total` plus the largest of a cell's four corners under any score, lane by lane."""
    for k in range(4):
        store(scratch, k, counts[k])
    store(scratch, 4, total)
    for lane in range(LANES):
        if scratch[4, lane] > DROPPED / 2:
            a, b = int(scratch[0, lane]), int(scratch[2, lane])
            open_pos, open_neg = int(scratch[1, lane]) - a, int(scratch[3, lane]) - b
            g0, g1, g2, g3 = corner_gains(score, a, b, open_pos, open_neg, cell.pos, cell.neg)
            gain = float(max(max(g0, g1), max(g2, g3)))
            scratch[4, lane] += gain + _ROUNDING * abs(gain)
    return load(scratch, 4)
