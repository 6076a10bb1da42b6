"""What a split is worth in one cell. The search maximises the sum over cells.

Scores are integers, so equal gains are equal on every machine.
"""

import functools
from typing import NamedTuple

import numpy as np

from geopac_dist._typing import Ints
from geopac_dist.geometry.jit import INT, constant, inline, struct

_PAIRS, _MISTAKES, _ENTROPY = 0, 1, 2


class Scorer(NamedTuple):
    """A `Score` as kernels take it."""

    kind: int
    unlike: int
    like: int
    table: Ints  #: k ln k, for the entropy.


SCORER = struct(Scorer, INT, INT, INT, constant(np.int64))


class Score(NamedTuple):
    """A choice of score. Each is unchanged when the two sides swap."""

    kind: int
    unlike: int = 1  #: The reward for separating two examples of different labels.
    like: int = 0  #: The penalty for separating two examples of one label.
    bits: int = 0  #: For the entropy: there are fewer than 2^bits examples.

    def scorer(self) -> Scorer:
        """Return this score with its table, which is too large to send with every request."""
        return Scorer(self.kind, self.unlike, self.like, _k_ln_k(self.bits))


#: The +/- pairs that the split separates.
PAIRS = Score(_PAIRS)

#: The mistakes saved when each side of the split takes its own majority.
MISTAKES = Score(_MISTAKES)


def noisy_pairs(eta: float, m: int) -> Score:
    """Return the score that estimates noise-free `PAIRS` from `m` labels flipped at rate `eta`.

    It is that estimate times `(unlike + like) * (1 - 2 eta)^2`, with weights as fine as 64 bits
    allow: a pair with equal labels may be a +/- pair with one flip, and the other way round.
    """
    whole = min(2**16, 2**62 // m**2)
    like = round(whole * 2 * eta * (1 - eta))
    return Score(_PAIRS, whole - like, like) if like else PAIRS


def entropy(m: int) -> Score:
    """Return the score that is the fall in the entropy of `m` labels, in units of 1 / `nat`."""
    return Score(_ENTROPY, bits=m.bit_length())


def nat(score: Score) -> int:
    """Return the gain under an `entropy` that stands for one nat: as large as 64 bits allow."""
    return 1 << min(40, 60 - score.bits - score.bits.bit_length())


def entropy_left(score: Score, pos: Ints, neg: Ints) -> int:
    """Return the `entropy` of the labels in cells with these counts, which a split lowers."""
    table = _k_ln_k(score.bits)
    return int((table[pos + neg] - table[pos] - table[neg]).sum())


@functools.lru_cache(maxsize=4)
def _k_ln_k(bits: int) -> Ints:
    """Return the table of k ln k, for each k under 2^bits.

    Rounding each entry would spoil the convexity that `corner_gains` needs. That holds just if the
    second differences never rise, so it is they that are rounded, and then summed twice. They come
    from their series in 1/k, because `log` rounds differently on each machine.
    """
    inverse = 1 / np.arange(1, 2**bits - 1)
    bends = np.zeros(len(inverse))
    square = inverse * inverse
    for j in range(20, 0, -1):
        bends *= square
        bends += 1 / (j * (2 * j - 1))
    bends *= inverse
    bends[:1] = 1.3862943611198906  # 2 ln 2, which the series is slow to reach.
    whole = np.rint(bends * nat(Score(_ENTROPY, bits=bits))).astype(np.int64)
    table = np.append([0, 0], whole.cumsum().cumsum())
    table.flags.writeable = False
    return table


@inline
def _entropy(table: Ints, pos: int, neg: int) -> int:
    total: int = table[np.uint64(pos + neg)] - table[np.uint64(pos)] - table[np.uint64(neg)]
    return total


@inline
def cell_gain(score: Scorer, a: int, b: int, pos: int, neg: int) -> int:
    """Return the gain of putting `a` of a cell's `pos` positives and `b` of its `neg` above."""
    if score.kind == _MISTAKES:
        return min(pos, neg) - min(a, b) - min(pos - a, neg - b)
    if score.kind == _ENTROPY:
        after = _entropy(score.table, a, b) + _entropy(score.table, pos - a, neg - b)
        return _entropy(score.table, pos, neg) - after
    unlike = a * (neg - b) + (pos - a) * b
    like = a * (pos - a) + b * (neg - b)
    return score.unlike * unlike - score.like * like


@inline
def corner_gains(
    score: Scorer, a: int, b: int, open_pos: int, open_neg: int, pos: int, neg: int
) -> tuple[int, int, int, int]:
    """Return the gains when none, the positive, the negative or all open examples go above.

    Every score is convex in `a` for a fixed `b`, and in `b` for a fixed `a`. So however the open
    examples fall, the gain is at most the largest of these four.
    """
    return (
        cell_gain(score, a, b, pos, neg),
        cell_gain(score, a + open_pos, b, pos, neg),
        cell_gain(score, a, b + open_neg, pos, neg),
        cell_gain(score, a + open_pos, b + open_neg, pos, neg),
    )
