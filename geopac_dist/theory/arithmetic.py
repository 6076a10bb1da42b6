"""Numbers that cannot overflow: t^d passes the largest float at quite ordinary d and s."""

import decimal
from decimal import Decimal

#: The bounds are computed in this context.
CONTEXT = decimal.Context(prec=50, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)

# Ten digits fewer, so that lg 8 is 3 before it is rounded up or down.
_TRUSTED = decimal.Context(prec=40, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)
_LN_2 = CONTEXT.ln(2)


def lg(x: Decimal) -> Decimal:
    """Return the logarithm to base 2."""
    return x.ln() / _LN_2


def ceil(x: Decimal) -> Decimal:
    """Return the least whole number from x up."""
    return _TRUSTED.plus(x).to_integral_value(decimal.ROUND_CEILING)


def floor(x: Decimal) -> Decimal:
    """Return the greatest whole number from x down."""
    return _TRUSTED.plus(x).to_integral_value(decimal.ROUND_FLOOR)


def regions(k: Decimal, d: Decimal) -> Decimal:
    """Return R(k, d), the sum of C(k, i) for i <= d: the most cells of k planes (Sauer's bound)."""
    total = term = Decimal(1)
    for i in range(int(min(k, d))):
        term = term * (k - i) / (i + 1)
        total += term
    return total
