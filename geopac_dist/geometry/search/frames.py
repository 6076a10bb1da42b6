"""The points that a part of the search still has to place, packed for vector instructions.

A *frame* lists points in the order of their cells, 64 to a word. A *run* is a stretch of one word
whose points have the same cell and the same counts of examples, so one popcount weighs it. As the
search narrows, it copies the points that are still open to a smaller frame. Frames form a stack
in one set of arrays, and frame 0 holds every point.
"""

from typing import NamedTuple

import numpy as np

from geopac_dist._typing import Floats, Ints, Record, Records
from geopac_dist.geometry.bits import LANES, lowest_bit, popcount, side_masks
from geopac_dist.geometry.jit import array, constant, inline, kernel, struct
from geopac_dist.geometry.scores import Scorer, cell_gain, corner_gains

#: A frame is copied when at most one of this many of its points is still open.
SHRINK = 4


def integers(names: str) -> np.dtype[np.void]:
    """Return the type of a record of integers, given their names with spaces between."""
    return np.dtype([(name, np.int64) for name in names.split()], align=True)


# `settled` is the gain of the cells that have no point in the frame.
_FRAME = integers("size first_block first_cell end_cell first_run end_run settled")
# `a` and `b` count the positives and negatives that went above before the frame was made.
_CELL = integers("end_run pos neg a b")
# `weight` is scratch space, which `weigh` fills.
_RUN = np.dtype([*integers("word mask pos neg").descr, ("weight", float)], align=True)


class Frames(NamedTuple):
    """The stack of frames."""

    frames: Records
    cells: Records
    runs: Records
    blocks: Floats  #: Coordinates, of shape (blocks, d, LANES).
    floor: Floats  #: For each column, a distance too small to mean anything.


FRAMES = struct(Frames, array(_FRAME), array(_CELL), array(_RUN), array(float, 3), array(float))


def first_frame(z: Floats, pos: Ints, neg: Ints, cell: Ints, floor: Floats) -> Frames:
    """Make frame 0 of points sorted by (cell, pos, neg), with room for all later frames."""
    n, d = z.shape
    depth = n.bit_length() + 1
    room = n + n // (SHRINK - 1) + depth * LANES
    # A vector load that crosses a cache line costs two.
    spare = np.empty((room // LANES + 1) * d * LANES + 8)
    skip = -spare.ctypes.data % 64 // 8
    blocks = spare[skip : skip - 8].reshape(-1, d, LANES)
    store = Frames(
        np.empty(depth, _FRAME), np.empty(room, _CELL), np.empty(room, _RUN), blocks, floor
    )
    _fill_first(store, z, pos, neg, cell)
    return store


@inline
def n_words(frame: Record) -> int:
    """Return the number of words in a set of the frame's points."""
    size: int = frame.size
    return (size + 63) >> 6


@inline
def whole_word(frame: Record, word: int) -> int:
    """Return the set of all the frame's points in one word."""
    left: int = frame.size - 64 * word
    return -1 if left >= 64 else (1 << left) - 1


@inline
def sides(
    blocks: Floats, frame: Record, word: int, among: int, plane: Floats, slack: float
) -> tuple[int, int]:
    """Return the points `among` one word that are clearly above the plane, and clearly below."""
    above = below = 0
    for part in range(64 // LANES):
        shift = part * LANES
        if (among >> shift) & ((1 << LANES) - 1):
            block = frame.first_block + word * (64 // LANES) + part
            up, down = side_masks(blocks, block, plane, slack)
            above |= up << shift
            below |= down << shift
    return above & among, below & among


@inline
def values_at(
    blocks: Floats, frame: Record, point: int, one: Floats, other: Floats
) -> tuple[float, float]:
    """Return `w @ z + c` at one point of the frame, for each of two planes."""
    d = blocks.shape[1]
    lanes = np.uint64(LANES)
    position = np.uint64(point + frame.first_block * LANES)
    at_one, at_other = one[np.uint64(d)], other[np.uint64(d)]
    for k in range(d):
        z = blocks[position // lanes, k, position % lanes]
        at_one += one[k] * z
        at_other += other[k] * z
    return at_one, at_other


@inline
def rate(store: Frames, frame: Record, score: Scorer, up: Ints, open_: Ints) -> tuple[int, float]:
    """Return a bound on the gain, and a guess at it, with `up` above and `open_` undecided."""
    bound: int = frame.settled
    guess = 4.0 * frame.settled
    first_run = frame.first_run
    for c in range(frame.first_cell, frame.end_cell):
        cell = store.cells[np.uint64(c)]
        a, b, open_pos, open_neg = _tally(store.runs, cell, first_run, up, open_)
        g0, g1, g2, g3 = corner_gains(score, a, b, open_pos, open_neg, cell.pos, cell.neg)
        bound += max(max(g0, g1), max(g2, g3))
        guess += float(g0) + float(g1) + float(g2) + float(g3)
        first_run = cell.end_run
    return bound, guess / 4


@inline
def weigh(store: Frames, frame: Record, score: Scorer, up: Ints, open_: Ints) -> None:
    """Set each run's weight to about the most that one of its open points can change the gain."""
    first_run = frame.first_run
    for c in range(frame.first_cell, frame.end_cell):
        cell = store.cells[np.uint64(c)]
        a, b, open_pos, open_neg = _tally(store.runs, cell, first_run, up, open_)
        g0, g1, g2, g3 = corner_gains(score, a, b, open_pos, open_neg, cell.pos, cell.neg)
        per_pos = (1 + max(abs(g1 - g0), abs(g3 - g2))) / max(open_pos, 1)
        per_neg = (1 + max(abs(g2 - g0), abs(g3 - g1))) / max(open_neg, 1)
        for r in range(first_run, cell.end_run):
            run = store.runs[np.uint64(r)]
            run.weight = run.pos * per_pos + run.neg * per_neg
        first_run = cell.end_run


@inline
def _tally(
    runs: Records, cell: Record, first_run: int, up: Ints, open_: Ints
) -> tuple[int, int, int, int]:
    """Return a cell's positives and negatives that are above, and those that are open."""
    a, b, open_pos, open_neg = cell.a, cell.b, 0, 0
    for r in range(first_run, cell.end_run):
        run = runs[np.uint64(r)]
        n_up = popcount(up[np.uint64(run.word)] & run.mask)
        n_open = popcount(open_[np.uint64(run.word)] & run.mask)
        a, open_pos = a + n_up * run.pos, open_pos + n_open * run.pos
        b, open_neg = b + n_up * run.neg, open_neg + n_open * run.neg
    return a, b, open_pos, open_neg


@inline
def shrink(store: Frames, level: int, score: Scorer, up: Ints, open_: Ints) -> None:
    """Make frame `level + 1` of the open points of frame `level`."""
    old, new = store.frames[level], store.frames[level + 1]
    _start(new, old.first_block + (old.size + LANES - 1) // LANES, old.end_cell, old.end_run)
    new.settled = old.settled
    r = old.first_run
    for c in range(old.first_cell, old.end_cell):
        cell = store.cells[c]
        a, b, first_run = cell.a, cell.b, new.end_run
        while r < cell.end_run:
            run = store.runs[r]
            n_up = popcount(up[run.word] & run.mask)
            a += n_up * run.pos
            b += n_up * run.neg
            kept = open_[run.word] & run.mask
            if kept:
                _copy_points(store.blocks, old.first_block * LANES + 64 * run.word, kept, new)
                _add_points(store.runs, new, first_run, popcount(kept), run.pos, run.neg)
            r += 1
        if new.end_run > first_run:
            _add_cell(store.cells, new, cell.pos, cell.neg, a, b)
        else:
            new.settled += cell_gain(score, a, b, cell.pos, cell.neg)
    _pad(store.blocks, new)


@inline
def _start(frame: Record, first_block: int, first_cell: int, first_run: int) -> None:
    frame.size = frame.settled = 0
    frame.first_block = first_block
    frame.first_cell = frame.end_cell = first_cell
    frame.first_run = frame.end_run = first_run


@inline
def _copy_points(blocks: Floats, origin: int, points: int, frame: Record) -> None:
    lanes = np.uint64(LANES)
    position = frame.first_block * LANES + frame.size
    while points:
        source, target = np.uint64(origin + lowest_bit(points)), np.uint64(position)
        for k in range(blocks.shape[1]):
            blocks[target // lanes, k, target % lanes] = blocks[source // lanes, k, source % lanes]
        points &= points - 1
        position += 1


@inline
def _add_points(
    runs: Records, frame: Record, first_run: int, count: int, pos: int, neg: int
) -> None:
    """Extend the frame's runs by `count` like points of the cell that starts at `first_run`."""
    while count:
        bit = frame.size & 63
        taken = min(count, 64 - bit)
        mask = (-1 if taken == 64 else (1 << taken) - 1) << bit
        last = runs[max(frame.end_run - 1, 0)]
        if bit and frame.end_run > first_run and last.pos == pos and last.neg == neg:
            last.mask |= mask
        else:
            run = runs[frame.end_run]
            run.word, run.mask, run.pos, run.neg = frame.size >> 6, mask, pos, neg
            frame.end_run += 1
        frame.size += taken
        count -= taken


@inline
def _add_cell(cells: Records, frame: Record, pos: int, neg: int, a: int, b: int) -> None:
    cell = cells[frame.end_cell]
    cell.end_run, cell.pos, cell.neg, cell.a, cell.b = frame.end_run, pos, neg, a, b
    frame.end_cell += 1


@inline
def _pad(blocks: Floats, frame: Record) -> None:
    """Clear the unused lanes: they are masked out, but stray subnormal numbers would be slow."""
    if frame.size % LANES:
        for k in range(blocks.shape[1]):
            for lane in range(frame.size % LANES, LANES):
                blocks[frame.first_block + frame.size // LANES, k, lane] = 0.0


@kernel(FRAMES, constant(float, 2), constant(np.int64), constant(np.int64), constant(np.int64))
def _fill_first(store: Frames, z: Floats, pos: Ints, neg: Ints, cell: Ints) -> None:
    frame = store.frames[0]
    _start(frame, 0, 0, 0)
    first_run = cell_pos = cell_neg = 0
    for i in range(len(z)):
        for k in range(z.shape[1]):
            store.blocks[i // LANES, k, i % LANES] = z[i, k]
        _add_points(store.runs, frame, first_run, 1, pos[i], neg[i])
        cell_pos += pos[i]
        cell_neg += neg[i]
        if i + 1 == len(z) or cell[i + 1] != cell[i]:
            _add_cell(store.cells, frame, cell_pos, cell_neg, 0, 0)
            first_run, cell_pos, cell_neg = frame.end_run, 0, 0
    _pad(store.blocks, frame)
