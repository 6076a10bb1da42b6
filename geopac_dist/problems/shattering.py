"""Point sets that a class shatters, each with the member that gives them random labels."""

import math

import numpy as np

from geopac_dist._typing import Floats
from geopac_dist.errors import NotApplicableError
from geopac_dist.problems.shapes import BallParity, Box, BoxParity

#: The most numbers in the points of a hard distribution.
MAX_COORDINATES = 2**24


def by_boxes(rng: np.random.Generator, d: int, s: int) -> tuple[Floats, BoxParity]:
    """s groups of 2 d points, each just inside or outside its own face of the group's box."""
    points, shifts = _groups(np.vstack([np.eye(d), -np.eye(d)]), s, gap=4)
    reach = 1 + _signs(rng, s, 2, d) / 2
    return points, BoxParity(tuple(map(Box, shifts - reach[:, 1], shifts + reach[:, 0])))


def by_balls(rng: np.random.Generator, d: int, s: int) -> tuple[Floats, BallParity]:
    """s groups of d + 1 points, each group with a ball close to the one through all of it."""
    points, shifts = _groups(_simplex(d), s, gap=3 + math.isqrt(d))
    # At each point, the squared radius less the squared distance is its sign over 8.
    signs = _signs(rng, s, d + 1)
    centres = 1 / 2 + (signs[:, 1:] - signs[:, :1]) / 16
    return points, BallParity(shifts + centres, np.sqrt((centres**2).sum(axis=1) + signs[:, 0] / 8))


def by_halfspaces(rng: np.random.Generator, d: int, s: int) -> tuple[Floats, Floats]:
    """Points, and at most s rows `(w, b)` that share none: s d points, or d + 1 for one row."""
    if 1 in (d, s):
        signs = _signs(rng, d + 1)
        return _simplex(d), np.append(2 * signs[1:] - signs[0], -signs[0])[None]
    # On the paraboloid, halfspaces are the balls of one dimension less.
    flat, balls = by_balls(rng, d - 1, s)
    offsets = (balls.centres**2).sum(axis=1) - balls.radii**2
    planes = np.column_stack([2 * balls.centres, -np.ones(s), offsets])
    return np.column_stack([flat, (flat**2).sum(axis=1)]), planes


def counting_points(n: int, d: int) -> Floats:
    """The points 0, 1, ..., n - 1 of the first axis."""
    return np.arange(n)[:, None] * np.eye(1, d)


def _simplex(d: int) -> Floats:
    return np.eye(d + 1, d, k=-1)


def _signs(rng: np.random.Generator, *shape: int) -> Floats:
    return np.where(rng.random(shape) < 0.5, 1.0, -1.0)


def _groups(group: Floats, s: int, gap: int) -> tuple[Floats, Floats]:
    """s copies of the group along the first axis, and the shift of each."""
    if s * group.size > MAX_COORDINATES:
        raise NotApplicableError(
            f"`hard` would need {s * group.size:,} coordinates here; the limit is"
            f" {MAX_COORDINATES:,}. Use a smaller d or s."
        )
    shifts = gap * counting_points(s, group.shape[1])
    return (shifts[:, None] + group).reshape(-1, group.shape[1]), shifts
