"""A cone's open points, copied out of its frame in groups.

A *group* is all the points of one cell that have the same counts of examples. Group 0 and block 0
are kept for the cone's faces, which are tested against a tile just as points are.
"""

from typing import NamedTuple

import numpy as np

from geopac_dist._typing import Floats, Ints, Record, Records
from geopac_dist.geometry.bits import LANES, lowest_bit, popcount
from geopac_dist.geometry.jit import array, inline, struct
from geopac_dist.geometry.scores import Scorer, cell_gain
from geopac_dist.geometry.search.frames import Frames, integers

# `end` is the number after that of the last point, and `settled` is as in a frame.
_SIZES = integers("end n_groups n_cells settled")
# `a` and `b` count the positives and negatives that are above throughout the cone.
_CELL = integers("end_group pos neg a b")
_GROUP = integers("end pos neg")


class OpenPoints(NamedTuple):
    """The points, their groups, and the cells that have any."""

    sizes: Records  #: A single record.
    cells: Records
    groups: Records
    blocks: Floats  #: Coordinates, of shape (blocks, d, LANES).

    @classmethod
    def empty(cls, n_blocks: int, d: int) -> "OpenPoints":
        """Make room for some blocks of points in `d` dimensions."""
        return cls(
            sizes=np.empty(1, _SIZES),
            cells=np.empty(n_blocks * LANES, _CELL),
            groups=np.empty(n_blocks * LANES, _GROUP),
            blocks=np.empty((n_blocks, d, LANES)),
        )


OPEN_POINTS = struct(OpenPoints, array(_SIZES), array(_CELL), array(_GROUP), array(float, 3))


@inline
def gather(
    points: OpenPoints, store: Frames, frame: Record, score: Scorer, up: Ints, open_: Ints
) -> None:
    """Fill `points` with those of a frame that are in the set `open_`, with the set `up` above."""
    sizes = points.sizes[0]
    sizes.end = points.groups[0].end = LANES
    sizes.n_groups, sizes.n_cells, sizes.settled = 1, 0, frame.settled
    first_run = frame.first_run
    for c in range(frame.first_cell, frame.end_cell):
        cell = store.cells[np.uint64(c)]
        a, b, first_group = cell.a, cell.b, sizes.n_groups
        for r in range(first_run, cell.end_run):
            run = store.runs[np.uint64(r)]
            n_up = popcount(up[np.uint64(run.word)] & run.mask)
            a += n_up * run.pos
            b += n_up * run.neg
            kept = open_[np.uint64(run.word)] & run.mask
            if kept:
                origin = frame.first_block * LANES + 64 * run.word
                sizes.end = _copy(store.blocks, origin, kept, points.blocks, sizes.end)
                _extend_groups(points.groups, sizes, first_group, run)
        first_run = cell.end_run
        if sizes.n_groups == first_group:
            sizes.settled += cell_gain(score, a, b, cell.pos, cell.neg)
            continue
        copy = points.cells[np.uint64(sizes.n_cells)]
        copy.end_group, copy.pos, copy.neg, copy.a, copy.b = (
            sizes.n_groups,
            cell.pos,
            cell.neg,
            a,
            b,
        )
        sizes.n_cells += 1
    # The unused lanes repeat a point, so that arithmetic on them is harmless.
    for unused in range(-sizes.end % LANES):
        _copy(points.blocks, LANES, 1, points.blocks, sizes.end + unused)


@inline
def _copy(source: Floats, origin: int, word: int, target: Floats, end: int) -> int:
    """Append the points of a word that starts at `origin` to those before `end`. Return the end."""
    lanes = np.uint64(LANES)
    while word:
        old, new = np.uint64(origin + lowest_bit(word)), np.uint64(end)
        for k in range(source.shape[1]):
            target[new // lanes, k, new % lanes] = source[old // lanes, k, old % lanes]
        word &= word - 1
        end += 1
    return end


@inline
def _extend_groups(groups: Records, sizes: Record, first_group: int, run: Record) -> None:
    """Put the newest points, which are of `run`, in the cell that starts at `first_group`."""
    last = groups[np.uint64(sizes.n_groups - 1)]
    if sizes.n_groups == first_group or last.pos != run.pos or last.neg != run.neg:
        sizes.n_groups += 1
    group = groups[np.uint64(sizes.n_groups - 1)]
    group.end, group.pos, group.neg = sizes.end, run.pos, run.neg
