"""A local search for a good split, which gives the exact one a gain to beat, or stands in for it.

Each step looks along one pencil of planes, `plane + t * direction`, and finds its best member
exactly by sorting the values of t at which the points change sides.
"""

import itertools

import numpy as np

from geopac_dist._typing import Floats
from geopac_dist.geometry.planes import clear_sides, project
from geopac_dist.geometry.search.rounds import Round
from geopac_dist.geometry.search.tree import Leaf
from geopac_dist.geometry.sweeps import sweep

# What one step costs for each point, and beside its points, in tests of a point against a plane.
_POINT_WORK, _STEP_WORK = 60, 50_000

# Fewer steps than this seldom get far.
_MIN_STEPS = 100


def gain_nearby(round_: Round, leaf: Leaf, budget: int) -> int:
    """Return the gain that a climb from a leaf reaches, or the leaf's own if the budget is small.

    That is mostly within a few percent of the best, so it lets the exact search drop more. But
    rounding may keep the climb's split from being a leaf of the tree.
    """
    if _steps(round_, budget) < _MIN_STEPS:
        return leaf.gain
    return (climb(round_, leaf, leaf.gain, budget) or leaf).gain


def _steps(round_: Round, budget: int) -> int:
    n, d = round_.z.shape
    return int(budget // (n * (_POINT_WORK + d) + _STEP_WORK))


def climb(round_: Round, best: Leaf | None, min_gain: int, budget: int) -> Leaf | None:
    """Improve on `best`, or else find a split with `min_gain`, in about `budget` units of work.

    Every axis is tried whatever the budget, so a cover always makes progress.
    """
    d = round_.z.shape[1]
    offset = np.append(np.zeros(d), 1.0)
    steps = _steps(round_, budget)
    patience = 50 * (d + 1)
    rng = np.random.default_rng(0)
    for step in itertools.count():
        if step < d:
            plane, direction = np.eye(1, d + 1, step)[0], offset
        elif best is None or step >= steps or not patience:
            break
        else:
            plane, direction = best.plane, _turn(round_.z, best.plane, rng)
            patience -= 1
        leaf = _best_in_pencil(round_, plane, direction)
        if leaf is not None and leaf.gain >= (min_gain if best is None else best.gain):
            if best is None or leaf.gain > best.gain:
                patience = 50 * (d + 1)
            best = leaf
    return best


def _turn(z: Floats, plane: Floats, rng: np.random.Generator) -> Floats:
    """Draw a direction, half the time along one axis, that turns about a point near the plane."""
    n, d = z.shape
    w: Floats = rng.uniform(-1, 1, size=(d,))
    if rng.random() < 0.5:
        w = np.eye(1, d, int(rng.random() * d))[0]
    some = z[(rng.random(8) * n).astype(np.int64)]
    pivot = np.abs(project(some, plane) + plane[-1]).argmin()
    return np.append(w, 1e-3 * rng.random() - project(some, w)[pivot])


def _best_in_pencil(round_: Round, plane: Floats, direction: Floats) -> Leaf | None:
    rates = project(round_.z, direction) + direction[-1]
    if not rates.all():
        return None
    times = -(project(round_.z, plane) + plane[-1]) / rates
    order = np.argsort(times)
    times = times[order]
    # Points that cross at nearly the same t cannot be told apart.
    apart = np.diff(times) > 1e-9 * (np.abs(times[1:]) + np.abs(times[:-1])) + round_.floor.min()
    if not apart.any():
        return None
    moves = np.where(rates > 0, 1, -1)
    gains = sweep(round_.partition, round_.score, round_.rows[order], moves[order])
    gap = np.flatnonzero(apart)[gains[:-1][apart].argmax()]
    found = plane + (times[gap] + times[gap + 1]) / 2 * direction
    expected = -moves
    expected[order[: gap + 1]] *= -1
    if not np.array_equal(clear_sides(round_.z, found, round_.floor), expected):
        return None
    return Leaf(int(gains[gap]), b"", found / np.abs(found[:-1]).sum())
