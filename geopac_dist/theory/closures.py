"""The bounds of Auer and Ortner for the closure algorithm, as Dan reports them."""

import bisect
import itertools
import math
from decimal import Decimal

from geopac_dist.theory.arithmetic import lg
from geopac_dist.theory.statement import (
    CLOSURES,
    FINITE_V,
    NO_NOISE,
    Condition,
    Misprint,
    Statement,
)

# The terms of a sum fall at least geometrically, so it ends at one that is this small beside it.
_NEGLIGIBLE = 1e-18


def central_theorem(vc_dim: Decimal, eps: Decimal, delta: Decimal) -> Decimal:
    return max(16 / eps * vc_dim * lg(vc_dim), 6 / eps * lg(7 / delta))


def tail_examples(vc_dim: Decimal, eps: Decimal, delta: Decimal) -> Decimal:
    """Return 2 p / eps, for the least p at which the tail lemma gives at most delta."""
    V = int(vc_dim)
    goal = float(delta.ln())
    # At p = 2 V the first term alone is over 1, and from there on the terms fall.
    low = high = 2 * V
    while log_tail(high, V) > goal:
        low, high = high, 2 * high
    p = low + bisect.bisect_left(range(low, high), True, key=lambda p: log_tail(p, V) <= goal)
    return 2 * p / eps


def log_tail(p: int, V: int) -> float:
    """Return the natural log of 2 times the sum over k >= p of 2^-k R(k V, V), for p >= 2 V."""
    first = _log_regions(p * V, V)
    total = 0.0
    for k in itertools.count(p):
        term = math.exp(_log_regions(k * V, V) - first - (k - p) * math.log(2))
        total += term
        if term < _NEGLIGIBLE * total:
            break
    return first + math.log(total) - (p - 1) * math.log(2)


def _log_regions(n: int, v: int) -> float:
    """Return ln R(n, v) for n >= 2 v, summed from its largest term down."""
    total = term = 1.0
    for i in range(v, 0, -1):
        term *= i / (n - i + 1)
        total += term
        if term < _NEGLIGIBLE:
            break
    # ln C(n, v) by Stirling's formula. Three values of lgamma would cancel at large n.
    entropy = v * math.log(n / v) - (n - v) * math.log1p(-v / n)
    spread = math.log(2 * math.pi * v * (n - v) / n) / 2
    return entropy - spread + _stirling(n) - _stirling(v) - _stirling(n - v) + math.log(total)


def _stirling(n: int) -> float:
    """Return what Stirling's formula misses of ln n!."""
    if n > 100:
        return 1 / (12 * n) - 1 / (360 * n**3)
    return math.lgamma(n + 1) - n * math.log(n) + n - math.log(2 * math.pi * n) / 2


STATEMENTS = (
    Statement(
        name="central-theorem",
        source="Dan, Section 3",
        formula="max(16/eps V lg V, 6/eps lg(7/delta))",
        scope="The closure algorithm, on an intersection-closed class.",
        compute=central_theorem,
        conditions=(NO_NOISE, FINITE_V, Condition("vc_dim", lambda V: V >= 10, "V >= 10")),
        pairs=CLOSURES,
    ),
    Statement(
        name="tail-lemma",
        source="Dan, Section 3",
        formula="2p/eps, for the least p with 2 sum(k >= p) 2^-k R(kV,V) <= delta",
        scope="The closure algorithm, on an intersection-closed class.",
        compute=tail_examples,
        conditions=(NO_NOISE, FINITE_V),
        pairs=CLOSURES,
    ),
    Statement(
        name="homogeneous-spans",
        source="Dan, Section 4",
        formula="O((V + log(1/delta)) / eps)",
        scope="The closure algorithm, on an intersection-closed class with homogeneous spans.",
        conditions=(NO_NOISE, FINITE_V),
        pairs=CLOSURES,
    ),
    Statement(
        name="largest-consistent",
        source="Dan, Section 4",
        formula="Omega((V log(1/eps) + log(1/delta)) / eps)",
        scope="A largest consistent set of at most V points, on its worst case.",
        conditions=(NO_NOISE, FINITE_V),
        side="lower",
        pairs=(("largest-consistent", "finite-set"),),
        printed_as=Misprint(
            "Omega((V + log(1/delta)) / eps)",
            "It holds for every learner, so it does not set this one apart from the closure.",
        ),
    ),
)
