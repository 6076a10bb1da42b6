"""Base classes as users might define them: by a consistency test."""

import numpy as np


def boxes(X, inside):
    """Axis-parallel boxes. If any box is consistent, the smallest is."""
    low, high = X[inside].min(axis=0, initial=np.inf), X[inside].max(axis=0, initial=-np.inf)

    def concept(points):
        return ((low <= points) & (points <= high)).all(axis=1)

    return concept if (concept(X) == inside).all() else None


def discs(X, inside):
    """Balls around the origin. Unlike boxes, they cannot hold a far point without the near ones."""
    radii = np.linalg.norm(X, axis=1)
    radius = radii[inside].max(initial=-1)
    if (radii[~inside] <= radius).any():
        return None
    return lambda points: np.linalg.norm(points, axis=1) <= radius


def finite_sets(X, inside):
    """Every labelling is consistent."""
    return lambda points: np.isin(points[:, 0], X[inside, 0])
