"""The lines that hold a real share of a planar sample.

Three collinear points are no sign of one: a sample from a fine grid has thousands of such triples.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from geopac_dist._typing import Bools, Floats
from geopac_dist.learners.sq.proposers import candidate_rows

# The lightest line that is wanted holds this many pivots on average, and this many witnesses.
_PIVOTS, _WITNESSES = 10, 32


@dataclass(frozen=True, eq=False)
class ThickLine:
    """The points within rounding of a line."""

    origin: Floats
    normal: Floats
    width: float

    def __call__(self, points: Floats) -> Bools:
        """Return which points are on the line. They come as a row for u and one for v."""
        u, v = points[0] - self.origin[0], points[1] - self.origin[1]
        distance = np.abs(self.normal[0] * u + self.normal[1] * v)
        return np.asarray(distance <= self.width * (1 + np.abs(u) + np.abs(v)))


def heavy_lines(points: Floats, min_points: int, width: float) -> Iterator[ThickLine]:
    """Yield lines that each hold `min_points` or more, not counting those of earlier lines.

    It looks from a few pivots for a slope that many of a few witnesses share, and then counts. So a
    line that is barely heavy can be missed, though seldom.
    """
    n = points.shape[1]
    if n < min_points:
        return
    pivots, witnesses = (
        points[:, candidate_rows(n, math.ceil(k * n / min_points))] for k in (_PIVOTS, _WITNESSES)
    )
    min_witnesses = max(min_points * witnesses.shape[1] // (2 * n), 2)
    while pivots.size:
        pivot, pivots = pivots[:, 0], pivots[:, 1:]
        line = _fullest_line(pivot, witnesses, min_witnesses, width)
        if line is None or np.count_nonzero(line(witnesses)) < min_witnesses:
            continue
        on = line(points)
        if np.count_nonzero(on) >= min_points:
            yield line
            points, pivots = points[:, ~on], pivots[:, ~line(pivots)]
        witnesses = witnesses[:, ~line(witnesses)]


def _fullest_line(pivot: Floats, witnesses: Floats, enough: int, width: float) -> ThickLine | None:
    """Return the line from the pivot whose slope most witnesses share, if `enough` of them do."""
    offsets = witnesses - pivot[:, None]
    offsets = offsets[:, offsets[0] != 0]
    angles = np.arctan(offsets[1] / offsets[0])
    ordered = np.sort(angles)
    spread = 100 * width
    if not (ordered[enough - 1 :] - ordered[: 1 - enough] <= spread).any():
        return None
    counts = np.searchsorted(ordered, ordered + spread, side="right") - np.arange(len(ordered))
    angle = ordered[counts.argmax()]
    along = offsets[:, (angle <= angles) & (angles <= angle + spread)]
    u, v = along[:, np.abs(along[0]).argmax()]
    return ThickLine(pivot.copy(), np.array([-v, u]) / math.hypot(u, v), width)
