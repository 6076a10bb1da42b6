"""The uniform numbers of NumPy's `PCG64`, to the bit, with less time to seed and to draw them.

NumPy keeps the bits of `SeedSequence` and `PCG64` fixed. Its seeding takes as long as thousands of
draws, and each of its draws must wait for the one before.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from geopac_dist._typing import Floats, Ints
from geopac_dist.geometry.jit import array, constant, inline, kernel

#: An integer of 128 bits, as its high and its low half.
_Wide: TypeAlias = tuple[np.uint64, np.uint64]

_MULTIPLIER = np.uint64(0x2360ED051FC65DA4), np.uint64(0x4385DF649FCCF645)
_ZERO, _ONE, _TWO = ((np.uint64(0), np.uint64(low)) for low in range(3))

# `SeedSequence` mixes a seed into a pool of so many words of 32 bits.
_POOL = 4
_WORD = 0xFFFFFFFF


def uniform_numbers(seed: int, count: int) -> Floats:
    """Return what `Generator(PCG64(seed)).random(count)` does."""
    n_words = max((seed.bit_length() + 31) // 32, _POOL)
    words = np.frombuffer(seed.to_bytes(4 * n_words, "little"), "<u4")
    numbers = np.empty(count)
    _draw(words, np.empty(3 * _POOL, np.int64), numbers)
    return numbers


def _emit_multiply_add(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    wide, half = ir.IntType(128), ir.IntType(64)

    def joined(halves: Any) -> Any:
        high, low = (builder.zext(builder.extract_value(halves, k), wide) for k in range(2))
        return builder.or_(builder.shl(high, wide(64)), low)

    a, b, c = map(joined, args)
    result = builder.add(builder.mul(a, b), c)
    halves = [builder.trunc(part, half) for part in (builder.lshr(result, wide(64)), result)]
    return context.make_tuple(builder, signature.return_type, halves)


def _type_multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    wide = types.UniTuple(types.uint64, 2)
    return wide(wide, wide, wide), _emit_multiply_add


#: `a * b + c`, modulo 2^128.
_multiply_add = cast(Callable[[_Wide, _Wide, _Wide], _Wide], intrinsic(_type_multiply_add))


@kernel(constant(np.uint32), array(np.int64), array(float))
def _draw(seed: NDArray[np.uint32], scratch: Ints, numbers: Floats) -> None:
    """Fill the even and the odd places from two states, each of which takes two steps at once."""
    pool, words = scratch[:_POOL], scratch[_POOL:]
    _fill_pool(seed, pool)
    key = 0x8B51F9DD
    for k in range(len(words)):
        words[k], key = _hash(pool[k % _POOL], key, 0x58F38DED)
    increment = _multiply_add(_wide(words[4:]), _TWO, _ONE)
    state = _multiply_add(_wide(words), _ONE, increment)
    state = _multiply_add(state, _MULTIPLIER, increment)
    even = _multiply_add(state, _MULTIPLIER, increment)
    odd = _multiply_add(even, _MULTIPLIER, increment)
    multiplier = _multiply_add(_MULTIPLIER, _MULTIPLIER, _ZERO)
    increment = _multiply_add(increment, _MULTIPLIER, increment)
    for pair in range(len(numbers) // 2):
        numbers[2 * pair], numbers[2 * pair + 1] = _number(even), _number(odd)
        even = _multiply_add(even, multiplier, increment)
        odd = _multiply_add(odd, multiplier, increment)
    if len(numbers) % 2:
        numbers[-1] = _number(even)


@inline
def _fill_pool(seed: NDArray[np.uint32], pool: Ints) -> None:
    """Mix the words of a seed as `SeedSequence` does."""
    key = 0x43B0D7E5
    for k in range(_POOL):
        pool[k], key = _hash(int(seed[k]), key, 0x931E8875)
    for source in range(len(seed)):
        for k in range(_POOL):
            if k != source:
                word = pool[source] if source < _POOL else np.int64(seed[source])
                hashed, key = _hash(int(word), key, 0x931E8875)
                mixed = (_product(0xCA01F9DD, pool[k]) - _product(0x4973F715, hashed)) & _WORD
                pool[k] = mixed ^ mixed >> 16


@inline
def _hash(word: int, key: int, factor: int) -> tuple[int, int]:
    """Return the hash of a word, and the key for the next."""
    next_key = _product(key, factor)
    hashed = _product(word ^ key, next_key)
    return hashed ^ hashed >> 16, next_key


@inline
def _product(one: int, other: int) -> int:
    """Return a product modulo 2^32. It is unsigned, since a signed one must not overflow."""
    return int(np.int64(np.uint64(one) * np.uint64(other))) & _WORD


@inline
def _wide(words: Ints) -> _Wide:
    return np.uint64(words[0] | words[1] << 32), np.uint64(words[2] | words[3] << 32)


@inline
def _number(state: _Wide) -> float:
    """Return the number from 0 to 1 that a state stands for."""
    folded, turn = state[0] ^ state[1], state[0] >> np.uint64(58)
    rotated = folded >> turn | folded << (np.uint64(64) - turn & np.uint64(63))
    return float(np.int64(rotated >> np.uint64(11))) * 2.0**-53
