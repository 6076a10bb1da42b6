"""Every split of a few points, listed."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.errors import NotApplicableError
from geopac_dist.geometry.cloud import Cloud, spanning_columns, standardise
from geopac_dist.geometry.margin import widest_plane
from geopac_dist.geometry.planes import TOLERANCE
from geopac_dist.geometry.resolution import is_nearly_flat
from geopac_dist.geometry.simplices import measure_simplices

_MAX_POINTS = 1000
_MAX_TILTS = 4 * 10**6
_CHUNK = 2**20

# Among so many simplices one may be too low to see by chance, and costs the list a split or two.
_CHANCE_SIMPLICES = 10**5


class Listing(NamedTuple):
    """A row of words for each split. Bit i is set if point i is on the side without point 0."""

    words: Ints
    unresolved: bool  #: Whether points are so nearly in a flat that the list may be wrong.


def max_points_to_list(d: int) -> int:
    """Return the most distinct points, spanning `d` dimensions, whose splits are listed."""
    sizes = range(d + 1, _MAX_POINTS + 1)
    return max((n for n in sizes if math.comb(n, d) * 2**d <= _MAX_TILTS), default=1)


def all_splits(cloud: Cloud, advice: str = "Use fewer.") -> Listing:
    """List each split of the cloud's points that has a point on either side.

    Too many points are refused, in a message that ends with `advice`.
    """
    n, d = len(cloud.X), len(cloud.columns)
    if n > max_points_to_list(d):
        raise NotApplicableError(
            f"Every split is listed, which in {d} dimensions allows at most"
            f" {max_points_to_list(d):,} distinct points, not {n:,}. {advice}"
        )
    z, _, floor = standardise(cloud.X, cloud.scale)
    flattened: list[int] = []
    words = _splits(z[:, cloud.columns], floor[cloud.columns], flattened)
    beyond_chance = sum(flattened) * _CHANCE_SIMPLICES > math.comb(n, d) * (n - d)
    return Listing(words[words.any(axis=1)], beyond_chance or is_nearly_flat(cloud.X, cloud.scale))


def split_planes(cloud: Cloud, words: Ints) -> Floats:
    """Return a row `(w, b)` with the widest margin for each listed split that has one."""
    z, centre, floor = standardise(cloud.X, cloud.scale)
    sides = np.where(unpack(words, len(z)), 1, -1)
    found = (widest_plane(z, split, floor) for split in sides)
    planes = np.array([plane for plane in found if plane is not None]).reshape(-1, z.shape[1] + 1)
    # Exactly midway, a plane would pass through other points of a lattice. The margin here is 1.
    planes[:, -1] += 0.1 / math.pi
    w = planes[:, :-1] / cloud.scale
    rows = np.column_stack([w, (w * centre).sum(axis=1) - planes[:, -1]])
    # Columns of wildly different scale leave no room for a unit normal.
    unit = cloud.scale.max() / 1e200 < cloud.scale.min()
    return rows / np.hypot.reduce(np.abs(w), axis=1, keepdims=True) if unit else rows


def pack(members: Bools) -> Ints:
    """Pack each row of flags into 64-bit words."""
    padded = np.zeros((*members.shape[:-1], -(-members.shape[-1] // 64) * 64), np.bool_)
    padded[..., : members.shape[-1]] = members
    return np.packbits(padded, axis=-1, bitorder="little").view(np.int64)


def unpack(words: Ints, n: int) -> Bools:
    """Undo `pack`, for rows of `n` flags."""
    return np.unpackbits(words.view(np.uint8), axis=-1, count=n, bitorder="little").view(np.bool_)


def _splits(z: Floats, floor: Floats, flattened: list[int]) -> Ints:
    """List the splits: any plane can move until d points span it, and then tilt off its points.

    `flattened` gains counts of the points that were taken to be on a plane, and are not.
    """
    n, d = z.shape
    if d == 0:
        return pack(np.zeros((1, n), np.bool_))
    singles = pack(np.eye(n, dtype=np.bool_))
    found = []
    flats = set()
    subsets = itertools.combinations(range(n), d)
    while chunk := list(itertools.islice(subsets, _CHUNK // n)):
        spanning = np.array(chunk)
        above, on = _sides(z, floor, spanning)
        counts = on.sum(axis=1)
        flattened.append(_count_flattened(z, floor, spanning[counts > d], on[counts > d]))
        tilts = pack(above[counts == d])[None]
        for points in spanning[counts == d].T:
            tilts = np.concatenate([tilts, tilts | singles[points]])
        found.append(tilts.reshape(-1, singles.shape[1]))
        # More points on the plane can be tilted off it only as their own flat can be split.
        for row in np.flatnonzero((d < counts) & (counts < n)):
            if on[row].tobytes() not in flats:
                flats.add(on[row].tobytes())
                found.append(pack(_tilts_of_flat(z, floor, above[row], on[row], flattened)))
    words = np.concatenate(found)
    words ^= pack(np.ones(n, np.bool_)) * (words[:, :1] & 1)
    rows = np.unique(words.view(np.dtype((np.void, words.itemsize * words.shape[1]))))
    return rows.view(np.int64).reshape(-1, words.shape[1])


def _count_flattened(z: Floats, floor: Floats, spanning: Ints, on: Bools) -> int:
    """Count the points `on` each plane that are off it by more than rounding."""
    rows, points = np.nonzero(on)
    corners = np.column_stack([spanning[rows], points])
    others = (corners[:, :-1] != corners[:, -1:]).all(axis=1)
    return int(np.count_nonzero(measure_simplices(z, floor, corners[others])[0] == z.shape[1]))


def _tilts_of_flat(
    z: Floats, floor: Floats, above: Bools, on: Bools, flattened: list[int]
) -> Bools:
    flat = z[on]
    columns = spanning_columns(flat, floor, max_rank=z.shape[1] - 1)
    parts = unpack(_splits(flat[:, columns], floor[columns], flattened), len(flat))
    tilts = np.repeat(above[None], 2 * len(parts), axis=0)
    tilts[:, on] = np.concatenate([parts, ~parts])
    return tilts


@np.errstate(over="ignore")  # The bounds on an outlier's errors may be infinite.
def _sides(z: Floats, floor: Floats, spanning: Ints) -> tuple[Bools, Bools]:
    """Return the points above the plane through each row of d points, and those on it.

    If the d points are dependent, every point is on it.
    """
    d = z.shape[1]
    origins = z[spanning[:, 0]]
    edges = z[spanning[:, 1:]] - origins[:, None]
    normals = _cofactors(edges)
    heights = normals @ z.T - (normals * origins).sum(axis=1, keepdims=True)

    # A height is a determinant of edges, so its error is at most their noise times a product of
    # their lengths. That settles nearly all points, and the rest get the error's true first order.
    noise = TOLERANCE / 16 * np.abs(z) + floor
    span = 2 * np.abs(z).sum(axis=1) + 1
    loosely = 2 * d * (TOLERANCE + floor.max()) * span[spanning].max(axis=1) ** d
    on = np.abs(heights) <= loosely[:, None] * span
    own = np.arange(len(on))[:, None], spanning
    on[own] = False
    rows, points = np.nonzero(on)
    corners = np.column_stack([spanning[rows], points])
    edges = z[corners[:, 1:]] - z[corners[:, :1]]
    errors = noise[corners[:, 1:]] + noise[corners[:, :1]]
    rounding = np.finfo(float).eps * np.abs(edges).sum(axis=2).prod(axis=1)
    allowed = d * rounding + errors.max(axis=(1, 2), initial=0) ** 2
    for k in range(d):
        slopes = _cofactors(np.delete(edges, k, axis=1))
        allowed += (np.abs(slopes) * errors[:, k]).sum(axis=1)
    on[rows, points] = np.abs(heights[rows, points]) <= allowed
    on[own] = True
    return (heights > 0) & ~on, on


def _cofactors(edges: Floats) -> Floats:
    """Return the generalised cross product of each d - 1 edges in d dimensions."""
    d = edges.shape[2]
    return np.column_stack(
        [(-1) ** k * np.linalg.det(np.delete(edges, k, axis=2)) for k in range(d)]
    )
