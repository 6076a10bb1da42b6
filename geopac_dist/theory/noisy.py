"""The bounds of Bshouty et al. under noise: their Sections 6 and 7."""

from decimal import Decimal
from functools import partial
from operator import mul

from geopac_dist.theory.arithmetic import ceil, lg, regions
from geopac_dist.theory.covers import dimension, printed_dimension
from geopac_dist.theory.general import lemma_3, theorem_1
from geopac_dist.theory.statement import (
    EPS_UNDER_HALF,
    Condition,
    Misprint,
    Statement,
    on_halfspaces,
)

_PLANAR = Condition("d", lambda d: d == 2, "d = 2")
_TOO_FEW_ROUNDS = "It can miss the inequality that it is meant to solve, which is itself too weak."


def printed_rounds(d: Decimal, s: Decimal, eps: Decimal) -> Decimal:
    """Return the t of Figure 4."""
    return ceil(max((3 * s * d).sqrt() ** 3, 3 * s * (8 / eps).ln()))


def lemma_rounds(d: Decimal, s: Decimal, eps: Decimal) -> Decimal:
    """Return the t of Lemma 2, whose proof ends by raising the exponent for small s or d."""
    rounds = printed_rounds(d, s, eps)
    return rounds if s >= 4 and d >= 2 else max(rounds, (3 * s * d) ** 2)


def rounds(d: Decimal, s: Decimal, eps: Decimal) -> Decimal:
    """Return the least t with (1 - 1/(3s))^t <= eps^2 / (6 R(t, d))."""
    t = Decimal(0)
    decay = -(1 - 1 / (3 * s)).ln()
    while (needed := ceil((6 * regions(t, d) / eps**2).ln() / decay)) > t:
        t = needed
    return t


def printed_unlabelled(d: Decimal, s: Decimal, eps: Decimal, delta: Decimal) -> Decimal:
    """Return the m_u of Figure 4."""
    t = printed_rounds(d, s, eps)
    scale = 16 * (t**d + 1) / (3 * eps)
    return scale * (printed_dimension(d, t) * lg(3 * scale) + lg(6 / delta))


def unlabelled(d: Decimal, s: Decimal, eps: Decimal, delta: Decimal) -> Decimal:
    """Return the points among whose splits some s leave a pair error of eps^2 / (6 R(t, d)).

    That error is at most E_C / min(P+, P-), and a class of mass under eps / 2 is not covered.
    """
    error = eps**3 / (12 * regions(rounds(d, s, eps), d))
    return theorem_1(dimension(d, s), error, delta / 3)


def subdivision(s: Decimal, eta: Decimal, eps: Decimal, delta: Decimal) -> tuple[Decimal, Decimal]:
    """Return the fewest leaves 4^k that are enough, and the points q in each.

    By Hoeffding's inequality no leaf is outvoted by the noise, but for delta / 2. The s lines meet
    at most s 3^k leaves. Those have at most 2k sides, so V = 4k + 1, and under q + 1 points. So by
    Lemma 3 each has mass at most eps / (s 3^k), but for delta / 2.
    """
    k = Decimal(0)
    margin = Decimal("0.5") - eta
    while True:
        leaves = 4**k
        q = ceil((2 * leaves / delta).ln() / (2 * margin**2))
        if leaves * q >= lemma_3(4 * k + 1, q + 1, eps / (s * 3**k), delta / 2):
            return leaves, q
        k += 1


_rounds_bound = partial(
    Statement,
    scope="Rounds of the statistical-query cover.",
    conditions=(EPS_UNDER_HALF,),
    quantity="rounds",
    pairs=on_halfspaces("sq"),
)
_subdivision_bound = partial(
    Statement,
    source="Bshouty et al., Section 7, with constants",
    scope="The subdivision into subdivision-leaves leaves of subdivision-q points each, under flips"
    " or the label adversary, where no line has mass.",
    conditions=(_PLANAR,),
    form="derived",
    pairs=on_halfspaces("subdivision"),
)

STATEMENTS = (
    Statement(
        name="theorem-6",
        source="Bshouty et al., Theorem 6",
        formula="polynomial in s, 1/eps and 1/(1/2 - eta), for fixed d",
        scope="The statistical-query cover, under flips.",
        pairs=on_halfspaces("sq"),
    ),
    _rounds_bound(
        name="t-printed",
        source="Bshouty et al., Figure 4",
        formula="max((3sd)^1.5, 3s ln(8/eps))",
        compute=printed_rounds,
        fault=_TOO_FEW_ROUNDS,
    ),
    _rounds_bound(
        name="t-lemma-2-printed",
        source="Bshouty et al., Lemma 2",
        formula="t-printed, with the exponent 2 where s < 4 or d < 2",
        compute=lemma_rounds,
        fault=_TOO_FEW_ROUNDS,
    ),
    _rounds_bound(
        name="t",
        source="Bshouty et al., Lemma 2",
        formula="the least t with (1 - 1/(3s))^t <= eps^2 / (6 R(t,d))",
        compute=rounds,
        form="corrected",
    ),
    Statement(
        name="m_u",
        source="Bshouty et al., Figure 4",
        formula="theorem-1 at V = vc, eps^3 / (12 R(t,d)) and delta/3",
        scope="Points whose splits are the candidates of the statistical-query cover.",
        compute=unlabelled,
        conditions=(EPS_UNDER_HALF,),
        quantity="unlabelled points",
        pairs=on_halfspaces("sq"),
        printed_as=Misprint(
            "16(t^d+1)/(3 eps) [2(d+1) t lg(3t) lg(16(t^d+1)/eps) + lg(6/delta)], with"
            " t = t-printed",
            "It rests on t-printed, on Lemma 1 and on Observation 1, which are all false.",
            printed_unlabelled,
        ),
    ),
    Statement(
        name="subdivision-order",
        source="Bshouty et al., Section 7",
        formula="O~((s/eps)^(1/(1 - log_4 3))) leaves of O((lg leaves + lg(1/delta)) /"
        " (1/2 - eta)^2) points",
        scope="The subdivision, under flips or the label adversary.",
        conditions=(_PLANAR,),
        pairs=on_halfspaces("subdivision"),
    ),
    _subdivision_bound(
        name="subdivision",
        formula="subdivision-leaves times subdivision-q",
        compute=lambda d, s, eta, eps, delta: mul(*subdivision(s, eta, eps, delta)),
    ),
    _subdivision_bound(
        name="subdivision-leaves",
        formula="the least 4^k with 4^k q >= lemma-3 at V = 4k + 1, p = q + 1, eps/(s 3^k) and"
        " delta/2",
        compute=lambda d, s, eta, eps, delta: subdivision(s, eta, eps, delta)[0],
        quantity="leaves",
    ),
    _subdivision_bound(
        name="subdivision-q",
        formula="ln(2 leaves/delta) / (2 (1/2 - eta)^2)",
        compute=lambda d, s, eta, eps, delta: subdivision(s, eta, eps, delta)[1],
        quantity="points a leaf",
    ),
)
