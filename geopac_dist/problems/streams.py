"""Random numbers that depend on a name and on nothing else.

Archives rely on everything here: a change makes every stored row irreproducible. NumPy keeps the
bits of `PCG64` and `SeedSequence` fixed, but not its methods for other distributions, so the
built-in generators draw only `random()` and transform that themselves.
"""

import hashlib

import numpy as np
from scipy.special import ndtri

from geopac_dist._typing import Floats, Ints
from geopac_dist.geometry.pcg import uniform_numbers
from geopac_dist.geometry.quantiles import LEVELS, rough_quantiles

#: The rows in one block of a stream.
BLOCK = 4096

#: A bound on the error of `rough_normal`, with room to spare for the rounding of sums.
ROUGH_ERROR = 2e-5

_LEAST_UNIFORM = 2.0**-54
_NORMAL_QUANTILES = ndtri(LEVELS)


def generator(seed: str, stream: str, block: int = 0) -> np.random.Generator:
    """Return the generator for one block of one of a seed's streams."""
    return np.random.Generator(np.random.PCG64(_block_seed(seed, stream, block)))


def uniform_block(seed: str, stream: str, block: int, d: int) -> Floats:
    """Return `generator(seed, stream, block).random((BLOCK, d))`, in less time."""
    return uniform_numbers(_block_seed(seed, stream, block), BLOCK * d).reshape(BLOCK, d)


def _block_seed(seed: str, stream: str, block: int) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed}/{stream}/{block}".encode()).digest(), "big")


def open_uniform(rng: np.random.Generator, *shape: int) -> Floats:
    """Return uniform numbers that are never 0 or 1."""
    return np.maximum(rng.random(shape), _LEAST_UNIFORM)


def normal(rng: np.random.Generator, *shape: int) -> Floats:
    """Return standard normal numbers."""
    return exact_normal(rng.random(shape))


def exact_normal(uniform: Floats) -> Floats:
    """Turn uniform numbers into standard normal ones."""
    return np.asarray(ndtri(np.maximum(uniform, _LEAST_UNIFORM)))


def rough_normal(uniform: Floats) -> Floats:
    """Return `exact_normal` to within `ROUGH_ERROR`, in much less time."""
    return rough_quantiles(uniform, _NORMAL_QUANTILES)


def integers_below(rng: np.random.Generator, limit: int, *shape: int) -> Ints:
    """Return uniform integers from 0 to `limit - 1`."""
    return (rng.random(shape) * limit).astype(np.int64)


def directions(rng: np.random.Generator, n: int, d: int) -> Floats:
    """Return uniform unit vectors."""
    vectors = normal(rng, n, d)
    return np.asarray(vectors / np.sqrt((vectors * vectors).sum(axis=1, keepdims=True)))
