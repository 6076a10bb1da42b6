"""How a bound is declared."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Literal, NamedTuple

Pairs = tuple[tuple[str, str], ...]

#: As a learner or a target, it stands for all of them.
ANY = "*"

#: The targets that are Boolean functions of s halfspaces.
OF_HALFSPACES = ("parity", "random", "intersection", "union")

#: Each learner whose hypothesis is consistent and in the target's own class, with that target.
CLOSURES = (("closure-box", "box"), ("closure-hull", "convex"), ("closure-set", "finite-set"))
CONSISTENT = (*CLOSURES, ("largest-consistent", "finite-set"))


def on_halfspaces(learner: str) -> Pairs:
    """Return the learner with each target of halfspaces."""
    return tuple((learner, target) for target in OF_HALFSPACES)


class Condition(NamedTuple):
    """A condition on one argument. It is met if that argument is not given."""

    argument: str
    holds: Callable[[Decimal], bool]
    text: str


NO_NOISE = Condition("eta", lambda eta: eta == 0, "eta = 0")
EPS_UNDER_HALF = Condition("eps", lambda eps: 2 * eps < 1, "eps < 1/2")
FINITE_V = Condition("vc_dim", Decimal.is_finite, "a finite V")


class Misprint(NamedTuple):
    """How a paper prints a bound that we correct, and what is wrong with that form."""

    formula: str
    fault: str
    compute: Callable[..., Decimal] | None = None


@dataclass(frozen=True, kw_only=True)
class Statement:
    """A bound, before it has arguments. `Bound` explains the fields that it shares."""

    name: str
    source: str
    formula: str
    #: What it is about, in words, with any condition that the arguments cannot show.
    scope: str
    #: Its parameters are named after the arguments that it needs. None for an order.
    compute: Callable[..., Decimal] | None = None
    conditions: tuple[Condition, ...] = ()
    quantity: str = "m"
    side: Literal["upper", "lower"] = "upper"
    form: Literal["printed", "corrected", "derived"] = "printed"
    fault: str | None = None
    pairs: Pairs = ()
    #: More pairs, for s = 1.
    pairs_at_one: Pairs = ()
    printed_as: Misprint | None = None

    def forms(self) -> list["Statement"]:
        """Return the bound alone, or its misprint as "<name>-printed" and then its correction."""
        if self.printed_as is None:
            return [self]
        printed = replace(self, name=f"{self.name}-printed", **self.printed_as._asdict())
        return [printed, replace(self, form="corrected")]
