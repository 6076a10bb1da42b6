"""Bounds for any class: those that both papers quote, and the size of an (eps, p)-net."""

from decimal import Decimal

from geopac_dist.theory.arithmetic import lg
from geopac_dist.theory.statement import (
    ANY,
    CONSISTENT,
    EPS_UNDER_HALF,
    FINITE_V,
    NO_NOISE,
    Condition,
    Statement,
    on_halfspaces,
)

#: Where the constant 32 of `lower_bound_by_dimension` holds.
SMALL_EPS_AND_DELTA = (
    Condition("eps", lambda eps: 8 * eps <= 1, "eps <= 1/8"),
    Condition("delta", lambda delta: 100 * delta <= 1, "delta <= 1/100"),
)

_V_AT_LEAST_2 = Condition("vc_dim", lambda vc_dim: vc_dim >= 2, "V >= 2")


def theorem_1(vc_dim: Decimal, eps: Decimal, delta: Decimal) -> Decimal:
    """Return the examples that are enough for any consistent hypothesis of the class."""
    return max(4 / eps * lg(2 / delta), 8 * vc_dim / eps * lg(13 / eps))


def theorem_2(occam_size: Decimal, occam_power: Decimal, eps: Decimal, delta: Decimal) -> Decimal:
    """Return the examples that are enough where the VC dimension grows as a power of lg m."""
    logarithm = lg(8 * (2 * occam_power + 2) ** (occam_power + 1) * occam_size / eps)
    second = 2 ** (occam_power + 4) * occam_size / eps * logarithm ** (occam_power + 1)
    return max(4 / eps * lg(2 / delta), second)


def lemma_3(vc_dim: Decimal, p: Decimal, eps: Decimal, delta: Decimal) -> Decimal:
    """Return the draws that make an (eps, p)-net."""
    scale = 8 * (vc_dim + p) / eps
    return max(4 / eps * lg(2 / delta), scale * lg(scale))


def lower_bound_by_confidence(eps: Decimal, delta: Decimal) -> Decimal:
    """Return the m under which a point of mass just over eps is unseen with chance over delta."""
    return (1 - eps) / eps * -delta.ln()


def lower_bound_by_dimension(vc_dim: Decimal, eps: Decimal, delta: Decimal) -> Decimal:
    """Return the m under which too many of V - 1 points that share the mass 8 eps are unseen."""
    return (vc_dim - 1) / (32 * eps)


STATEMENTS = (
    Statement(
        name="theorem-1",
        source="Bshouty et al., Theorem 1",
        formula="max(4/eps lg(2/delta), 8V/eps lg(13/eps))",
        scope="Any consistent hypothesis from a class of VC dimension V.",
        compute=theorem_1,
        conditions=(NO_NOISE, FINITE_V),
        pairs=CONSISTENT,
        pairs_at_one=on_halfspaces("halfspace"),
    ),
    Statement(
        name="theorem-1-report-printed",
        source="Dan, Section 1",
        formula="O(V/eps log(1/eps) + log(1/delta))",
        scope="Any consistent hypothesis from a class of VC dimension V.",
        conditions=(NO_NOISE, FINITE_V),
        fault="log(1/delta) belongs inside the factor 1/eps. Use theorem-1.",
        pairs=CONSISTENT,
    ),
    Statement(
        name="theorem-2",
        source="Bshouty et al., Theorem 2",
        formula="max(4/eps lg(2/delta), 2^(l+4) P/eps lg(8 (2l+2)^(l+1) P/eps)^(l+1))",
        scope="Any consistent hypothesis from a class of VC dimension at most P (lg m)^l, where P"
        " is occam_size and l is occam_power.",
        compute=theorem_2,
        conditions=(
            NO_NOISE,
            Condition("occam_size", lambda size: size >= 2, "occam_size >= 2"),
            Condition("occam_power", lambda power: power >= 1, "occam_power >= 1"),
        ),
    ),
    Statement(
        name="lower",
        source="Bshouty et al., Section 3; Dan, Section 1",
        formula="Omega((V + log(1/delta)) / eps)",
        scope="Any learner, on its worst target and distribution.",
        conditions=(_V_AT_LEAST_2,),
        side="lower",
        pairs=((ANY, ANY),),
    ),
    Statement(
        name="lower-confidence",
        source="The lower bound's term in delta, with constants",
        formula="(1 - eps)/eps ln(1/delta)",
        scope="Any learner that draws no random numbers, on its worst target and distribution.",
        compute=lower_bound_by_confidence,
        conditions=(NO_NOISE, _V_AT_LEAST_2, EPS_UNDER_HALF),
        side="lower",
        form="derived",
        pairs=((ANY, ANY),),
    ),
    Statement(
        name="lower-confidence-randomised",
        source="The lower bound's term in delta, with constants",
        formula="(1 - eps)/eps ln(1/(2 delta))",
        scope="Any learner, on its worst target and distribution. It may guess an unseen label.",
        compute=lambda eps, delta: lower_bound_by_confidence(eps, 2 * delta),
        conditions=(
            _V_AT_LEAST_2,
            EPS_UNDER_HALF,
            Condition("delta", lambda delta: 2 * delta < 1, "delta < 1/2"),
        ),
        side="lower",
        form="derived",
        pairs=((ANY, ANY),),
    ),
    Statement(
        name="lower-dimension",
        source="The lower bound's term in V, with constants",
        formula="(V - 1) / (32 eps)",
        scope="Any learner, on its worst target and distribution.",
        compute=lower_bound_by_dimension,
        conditions=(FINITE_V, _V_AT_LEAST_2, *SMALL_EPS_AND_DELTA),
        side="lower",
        form="derived",
        pairs=((ANY, ANY),),
    ),
    Statement(
        name="lemma-3",
        source="Bshouty et al., Lemma 3",
        formula="max(4/eps lg(2/delta), 8(V+p)/eps lg(8(V+p)/eps))",
        scope="Draws that put p points in every range of mass over eps.",
        compute=lemma_3,
        conditions=(FINITE_V,),
        quantity="net points",
    ),
)
