"""What a split is worth in one cell. The search maximises the sum over cells.

Scores are integers, so equal gains are equal on every machine.
"""

from typing import NamedTuple

from geopac_dist.geometry.jit import INT, inline, struct

_PAIRS, _MISTAKES = 0, 1


class Score(NamedTuple):
    """A choice of score. Each is unchanged when the two sides swap."""

    kind: int
    unlike: int = 1  #: The reward for separating two examples of different labels.
    like: int = 0  #: The penalty for separating two examples of one label.


SCORE = struct(Score, INT, INT, INT)

#: The +/- pairs that the split separates.
PAIRS = Score(_PAIRS)

#: The mistakes saved when each side of the split takes its own majority.
MISTAKES = Score(_MISTAKES)


def noisy_pairs(eta: float, m: int) -> Score:
    """The estimate of the noise-free `PAIRS` from `m` examples with labels flipped at rate `eta`.

    It is that estimate times `(unlike + like) * (1 - 2 eta)^2`, with weights as fine as 64 bits
    allow: a pair with equal labels may be a +/- pair with one flip, and the other way round.
    """
    whole = min(2**16, 2**62 // m**2)
    like = round(whole * 2 * eta * (1 - eta))
    return Score(_PAIRS, whole - like, like) if like else PAIRS


@inline
def cell_gain(score: Score, a: int, b: int, pos: int, neg: int) -> int:
    """The gain of putting `a` of a cell's `pos` positives and `b` of its `neg` negatives above."""
    if score.kind == _MISTAKES:
        return min(pos, neg) - min(a, b) - min(pos - a, neg - b)
    unlike = a * (neg - b) + (pos - a) * b
    like = a * (pos - a) + b * (neg - b)
    return score.unlike * unlike - score.like * like


@inline
def corner_gains(
    score: Score, a: int, b: int, open_pos: int, open_neg: int, pos: int, neg: int
) -> tuple[int, int, int, int]:
    """The gains when none, the positives, the negatives or all of the open examples go above.

    Every score is convex in `a` for a fixed `b`, and in `b` for a fixed `a`. So however the open
    examples fall, the gain is at most the largest of these four.
    """
    return (
        cell_gain(score, a, b, pos, neg),
        cell_gain(score, a + open_pos, b, pos, neg),
        cell_gain(score, a, b + open_neg, pos, neg),
        cell_gain(score, a + open_pos, b + open_neg, pos, neg),
    )
