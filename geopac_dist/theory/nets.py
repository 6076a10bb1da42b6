"""(eps, p)-nets: samples that have p points in every range of mass over eps."""

import numpy as np
from numpy.typing import ArrayLike

from geopac_dist._typing import Floats
from geopac_dist.errors import InputError
from geopac_dist.theory.catalogue import bound
from geopac_dist.theory.setting import read_setting

_CORNERS = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
_MAX_OUTER = 1000


def net_size(eps: float, p: int, delta: float, vc_dim: int) -> int:
    """Return the draws that make an (eps, p)-net with probability 1 - delta (Bshouty's Lemma 3).

    Examples
    --------
    >>> net_size(eps=0.1, p=3, delta=0.05, vc_dim=2)
    3458
    """
    lemma = bound("lemma-3", eps=eps, p=p, delta=delta, vc_dim=vc_dim)
    if lemma.value is None:
        raise InputError(f"Lemma 3 {lemma.reason}.")
    return lemma.value


def is_net(points: ArrayLike, eps: float, p: int = 1) -> bool:
    """Return whether each range of mass over eps holds p points. `net_gap` defines the ranges."""
    eps = _checked("eps", eps)
    return net_gap(points, p) <= eps


def net_gap(points: ArrayLike, p: int = 1) -> float:
    """Return the greatest mass of a range that holds fewer than p of the points.

    For points of shape (n,) or (n, 1) the ranges are the intervals, under the uniform distribution
    on [0, 1]; for another continuous one, pass its distribution function at the points. For shape
    (n, 2) they are the halfplanes, under the uniform distribution on the unit square.

    Examples
    --------
    >>> net_gap([0.25, 0.5]), net_gap([0.25, 0.5], p=2), round(net_gap([[0.5, 0.5]]), 9)
    (0.5, 0.75, 0.5)
    """
    p = int(_checked("p", p))
    try:
        X = np.asarray(points, float)
    except (TypeError, ValueError):
        raise InputError("The points must be an array of real numbers, one row each.") from None
    X = X[:, None] if X.ndim == 1 else X
    if X.ndim != 2 or X.shape[1] not in (1, 2):
        raise InputError(f"The points must have shape (n,), (n, 1) or (n, 2), not {X.shape}.")
    if not ((X >= 0) & (X <= 1)).all():
        raise InputError("The points' coordinates must be between 0 and 1.")
    if len(X) < p:
        return 1.0
    if X.shape[1] == 2:
        return _halfplane_gap(_outer_layers(X, p), p)
    ends = np.concatenate([[0], np.sort(X[:, 0]), [1]])
    return float((ends[p:] - ends[:-p]).max())


def _checked(name: str, value: float | None) -> float:
    if value is None:
        raise InputError(f"{name} must be a number, not None.")
    return float(read_setting({name: value})[name])


def _halfplane_gap(X: Floats, p: int) -> float:
    """Return the mass of the heaviest halfplane with fewer than p points.

    In each direction it starts at the p-th highest point. As its line turns about that point, the
    area is smooth until the line meets another point or a corner, and it is stationary only where
    the point is the middle of the line's chord.
    """
    gap = 0.0
    for pivot in X:
        towards_corners = _CORNERS - pivot
        lines = np.vstack([X - pivot, towards_corners, towards_corners * [1, -1], np.eye(2)])
        normals = lines[lines.any(axis=1), ::-1] * [1, -1]
        heights = np.sort(normals @ X.T, axis=1)
        highest = _area_above(normals, heights[:, -p]).max()
        gap = max(gap, highest, _area_above(-normals, -heights[:, p - 1]).max())
    return float(gap)


def _area_above(normals: Floats, levels: Floats) -> Floats:
    """Return the area of the unit square where `normal @ x > level`, by the trapezoidal law."""
    short, long = np.sort(np.abs(normals), axis=1).T
    depth = np.clip(np.maximum(normals, 0).sum(axis=1) - levels, 0, short + long)
    near = np.minimum(depth, short + long - depth)
    corner = (near / long) * (near / np.where(short > 0, short, 1)) / 2
    area = np.where(near < short, corner, (near - short / 2) / long)
    return np.asarray(np.where(depth == near, area, 1 - area))


def _outer_layers(X: Floats, p: int) -> Floats:
    """Return the first p convex layers. No other point is among the p highest in any direction."""
    from scipy.spatial import ConvexHull, QhullError

    outer, inner = X[:0], X
    for _ in range(p):
        if not len(inner) or len(outer) > _MAX_OUTER:
            break
        try:
            layer = ConvexHull(inner).vertices
        except QhullError:  # They are too few, or on one line.
            layer = np.arange(len(inner))
        outer, inner = np.vstack([outer, inner[layer]]), np.delete(inner, layer, axis=0)
    if len(outer) > _MAX_OUTER:
        raise InputError(
            f"The first p = {p:,} convex layers hold over {_MAX_OUTER:,} points, which is the"
            " limit. Use a smaller p, or fewer points."
        )
    return outer
