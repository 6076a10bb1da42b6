"""Seeded samples, most of them awkward."""

import zlib

import numpy as np

#: By d, a number of points that brute force can take.
SIZES = {1: 30, 2: 24, 3: 14, 4: 11, 5: 10}


def seeded(*words):
    return np.random.default_rng(zlib.crc32(repr(words).encode()))


def parity(m, d=2, seed=0, eta=0.0, s=3):
    """Uniform points, labelled by the parity of s halfspaces."""
    rng = np.random.default_rng(seed)
    X, normals = rng.random((m, d)), rng.normal(size=(s, d))
    offsets = (normals * rng.uniform(0.25, 0.75, (s, d))).sum(axis=1)
    return X, ((offsets < X @ normals.T).sum(axis=1) % 2 == 1) ^ (rng.random(m) < eta)


def _flat(rng, n, d, rank):
    return rng.integers(-3, 4, (n, rank)) @ rng.integers(-2, 3, (rank, d)) + rng.integers(0, 3, d)


def _mostly_flat(rng, n, d):
    points = _flat(rng, n, d, max(d - 1, 1))
    points[:3] = rng.integers(-5, 6, (3, d))
    return points


def _constant_column(rng, n, d):
    points = rng.integers(0, 6, (n, d))
    points[:, rng.integers(d)] = 7
    return points


#: Each makes n points whose coordinates are exact, from (rng, n, d).
SHAPES = {
    "general": lambda rng, n, d: rng.integers(0, 1000, (n, d)),
    "lattice": lambda rng, n, d: rng.integers(0, 4, (n, d)),
    "corners": lambda rng, n, d: rng.integers(0, 2, (n, d)),
    "repeats": lambda rng, n, d: rng.integers(0, 50, (n // 2, d))[rng.integers(0, n // 2, n)],
    "collinear": lambda rng, n, d: _flat(rng, n, d, 1),
    "coplanar": lambda rng, n, d: _flat(rng, n, d, 2),
    "mostly flat": _mostly_flat,
    "constant column": _constant_column,
    "sparse": lambda rng, n, d: rng.integers(1, 9, (n, d)) * (rng.random((n, d)) < 0.3),
}


def _rotated(rng, X):
    """Rotate without BLAS, which may round two equal rows differently."""
    return (X[:, :, None] * np.linalg.qr(rng.normal(size=(X.shape[1],) * 2))[0]).sum(axis=1)


#: Affine maps of the columns, from (rng, points). They change no split, but they do round.
DISGUISES = {
    "none": lambda rng, X: X * 1.0,
    "decimal": lambda rng, X: X * 0.1 + 0.7,
    "scales": lambda rng, X: X * 10.0 ** rng.integers(-12, 13, X.shape[1]),
    "extreme scales": lambda rng, X: X * 10.0 ** rng.choice([-200, 0, 200], X.shape[1]),
    "far": lambda rng, X: X * 0.3 + rng.choice([-1e7, 1e6], X.shape[1]),
    "one far column": lambda rng, X: X + 1e9 * np.eye(1, X.shape[1]),
    "rotated": _rotated,
}

#: Floating-point points of very uneven spacing, from (rng, n, d).
CLOUDS = {
    "cauchy": lambda rng, n, d: rng.standard_cauchy((n, d)),
    "log-normal": lambda rng, n, d: rng.lognormal(0, 3, (n, d)),
    "far clusters": lambda rng, n, d: rng.normal(size=(n, d)) + 1e4 * rng.integers(0, 2, (n, 1)),
    "outlier": lambda rng, n, d: rng.random((n, d)) * np.append(1e12, np.ones(n - 1))[:, None],
    "thin": lambda rng, n, d: rng.random((n, 1)) + 1e-5 * rng.random((n, d)),
    "sphere": lambda rng, n, d: (v := rng.normal(size=(n, d))) / np.hypot.reduce(v, 1)[:, None],
}
