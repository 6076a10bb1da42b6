"""The bounds of Bshouty et al. for covers without noise: their Section 5."""

from decimal import Decimal

from geopac_dist.theory.arithmetic import ceil, floor, lg, regions
from geopac_dist.theory.general import SMALL_EPS_AND_DELTA, lower_bound_by_dimension, theorem_1
from geopac_dist.theory.statement import ANY, NO_NOISE, Misprint, Statement, on_halfspaces

_UNIONS_ONLY = (
    "It rests on a bound on V that holds for unions. Under any Boolean function, k planes shatter"
    " R(k, d) points, which is not polynomial in d."
)


def printed_dimension(d: Decimal, s: Decimal) -> Decimal:
    """Return the VC dimension that the paper gives to s halfspaces."""
    return 2 * (d + 1) * s * lg(3 * s)


def dimension(d: Decimal, s: Decimal) -> Decimal:
    """Return the most points that Boolean functions of s halfspaces could label in all ways.

    They label m points in at most 2^R(s, d) R(m, d)^s ways. The logarithm of that is concave in m,
    so once it falls under m it stays there.
    """
    cells = regions(s, d)
    m = Decimal(0)
    while (reach := floor(cells + s * lg(regions(m + 1, d)))) > m:
        m = reach
    return m


def greedy_examples(d: Decimal, s: Decimal, eps: Decimal, delta: Decimal) -> Decimal:
    """Return the m from which on the greedy cover is short enough to err by at most eps."""

    def planes(m: Decimal) -> Decimal:
        return floor(s * (m * m / 4).ln()) + 1  # m+ m- is at most m^2 / 4.

    def needed(m: Decimal) -> Decimal:
        k = planes(m)
        bits = k * lg(regions(2 * m, d)) + regions(k, d) + lg(2 * k * (k + 1) / delta)
        return ceil(2 * bits / eps)

    m = Decimal(2)
    while True:
        while (more := needed(m)) > m:
            m = more
        # The need jumps where one more plane is allowed, and may pass m again.
        jump = ceil(2 * (planes(m) / (2 * s)).exp())
        if jump <= m or needed(jump) <= jump:
            return m
        m = jump


STATEMENTS = (
    Statement(
        name="vc",
        source="Bshouty et al., proof of Theorem 6",
        formula="the largest m with m <= R(s,d) + s lg R(m,d)",
        scope="Boolean functions of s halfspaces.",
        compute=dimension,
        quantity="V",
        pairs=on_halfspaces(ANY),
        printed_as=Misprint(
            "2 (d+1) s lg(3s)",
            "It holds for unions. Under any Boolean function, V is at least R(s, d).",
            lambda d, s: floor(printed_dimension(d, s)),
        ),
    ),
    Statement(
        name="vc-lower",
        source="One point in each cell is shattered",
        formula="R(s,d)",
        scope="All Boolean functions of s halfspaces, and not one such as the parity alone.",
        compute=lambda d, s: regions(s, d),
        quantity="V",
        side="lower",
        form="derived",
        pairs=((ANY, "random"),),
    ),
    Statement(
        name="theorem-1-planes",
        source="Bshouty et al., Theorem 1",
        formula="theorem-1 at V = vc",
        scope="Any consistent Boolean function of s halfspaces.",
        compute=lambda d, s, eps, delta: theorem_1(dimension(d, s), eps, delta),
        conditions=(NO_NOISE,),
        printed_as=Misprint(
            "theorem-1 at V = 2 (d+1) s lg(3s)",
            _UNIONS_ONLY,
            lambda d, s, eps, delta: theorem_1(printed_dimension(d, s), eps, delta),
        ),
    ),
    Statement(
        name="lower-planes",
        source="The lower bound's term in V, with constants",
        formula="(R(s,d) - 1) / (32 eps)",
        scope="Any learner of all Boolean functions of s halfspaces, on its worst target and"
        " distribution.",
        compute=lambda d, s, eps, delta: lower_bound_by_dimension(regions(s, d), eps, delta),
        conditions=SMALL_EPS_AND_DELTA,
        side="lower",
        form="derived",
        pairs=((ANY, "random"),),
    ),
    Statement(
        name="theorem-3-printed",
        source="Bshouty et al., Theorem 3",
        formula="O(1/eps lg(1/delta) + ds/eps lg(ds/eps)^3)",
        scope="The greedy cover.",
        conditions=(NO_NOISE,),
        fault=_UNIONS_ONLY,
        pairs=on_halfspaces("greedy"),
    ),
    Statement(
        name="theorem-3",
        source="Bshouty et al., Theorem 3",
        formula="the m from which on 2/m [k lg R(2m,d) + R(k,d) + lg(2k(k+1)/delta)] <= eps, with"
        " k = floor(s ln(m^2/4)) + 1",
        scope="The greedy cover, with exact rounds.",
        compute=greedy_examples,
        conditions=(NO_NOISE,),
        form="corrected",
        pairs=on_halfspaces("greedy"),
    ),
    Statement(
        name="corollary-4",
        source="Bshouty et al., Corollary 4",
        formula="O(1/eps lg(1/delta) + (R(k,d) + kd lg k)/eps lg(1/eps)), with k = O(sd lg(sd))",
        scope="The reweighted cover.",
        conditions=(NO_NOISE,),
        pairs=on_halfspaces("reweighted"),
        printed_as=Misprint("O(1/eps lg(1/delta) + s d^2 log(sd)^2/eps lg(1/eps))", _UNIONS_ONLY),
    ),
    Statement(
        name="corollary-5",
        source="Bshouty et al., Corollary 5",
        formula="polynomial in s, 1/eps and 1/delta, for fixed d",
        scope="The greedy cover, with the target's own base class.",
        conditions=(NO_NOISE,),
        pairs=(("greedy", "balls"), ("greedy", "boxes")),
        printed_as=Misprint("polynomial in s, d, 1/eps and 1/delta", _UNIONS_ONLY),
    ),
)
