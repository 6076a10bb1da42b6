"""Looking up the bounds by name, and evaluating them at a setting."""

import decimal
import inspect
import math
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Literal

from geopac_dist.errors import InputError, suggestion
from geopac_dist.theory import closures, covers, general, noisy
from geopac_dist.theory.arithmetic import CONTEXT, ceil
from geopac_dist.theory.setting import read_setting, unwrapped
from geopac_dist.theory.statement import ANY, Pairs, Statement

_STATEMENTS = {
    form.name: form
    for module in (general, covers, noisy, closures)
    for statement in module.STATEMENTS
    for form in statement.forms()
}
_QUANTITIES = {statement.quantity for statement in _STATEMENTS.values()}


@dataclass(frozen=True)
class Bound:
    """One bound at one setting: a number, or the reason that there is none.

    Attributes
    ----------
    name, source, formula : str
    quantity : str
        What it bounds: "m" for the labelled examples, or another such as "V" or "rounds".
    side : "upper" or "lower"
        An upper bound is enough on every target and distribution. A lower bound is needed on the
        worst of them, so a measured m* may lie under it.
    form : "printed", "corrected" or "derived"
        As in the paper; our correction of it; or with constants that the paper does not give.
    fault : str or None
        Why a printed bound is not to be relied on.
    explicit : bool
        False for an order, which never has a number.
    scope : str
        What it is about, in words.
    conditions : tuple of str
        What it asks of the arguments.
    pairs : tuple of (learner, target)
        The registered names that it speaks of; "*" stands for all.
    value : int or None
        Rounded up. It may be too large for a float, and `log10` is not.
    reason : str or None
        Why there is no value.
    """

    name: str
    source: str
    formula: str
    quantity: str
    side: Literal["upper", "lower"]
    form: Literal["printed", "corrected", "derived"]
    fault: str | None
    explicit: bool
    scope: str
    conditions: tuple[str, ...]
    pairs: Pairs
    value: int | None
    reason: str | None

    @property
    def log10(self) -> float | None:
        """The value's logarithm."""
        return None if self.value is None else math.log10(self.value)

    @property
    def text(self) -> str:
        """The value for people to read, or else the reason."""
        if self.value is None:
            return str(self.reason)
        return f"{self.value:,}" if self.value < 10**12 else f"{Decimal(self.value):.3e}"

    def speaks_of(self, learner: str | None = None, target: str | None = None) -> bool:
        """Return whether the bound is about this learner on this target. Either may be omitted."""
        learners = None if learner is None else {ANY, _normalised("learner", learner)}
        targets = None if target is None else {ANY, _normalised("target", target)}
        return any(
            (learners is None or own_learner in learners)
            and (targets is None or own_target in targets)
            for own_learner, own_target in self.pairs
        )

    def __repr__(self) -> str:
        return f"<Bound {self.name}: {self.text}>"


def bounds(
    *,
    learner: str | None = None,
    target: str | None = None,
    quantity: str | None = "m",
    **setting: float | None,
) -> list[Bound]:
    """Evaluate the bounds at one setting. One that lacks an argument, or does not apply, says so.

    Parameters
    ----------
    learner, target : str, optional
        Registered names. With either, only the bounds that speak of it are listed.
    quantity : str or None
        What is bounded; None lists everything.
    **setting
        Any of `d`, `s`, `eta` (by default 0), `eps`, `delta` and `vc_dim`, which may be inf, or NaN
        for unknown. Lemma 3 also takes `p`, and Theorem 2 `occam_size` and `occam_power`.

    Examples
    --------
    >>> found = bounds(eps=0.1, delta=0.05, vc_dim=4, learner="closure-box", target="box")
    >>> [b for b in found if b.value and b.side == "upper"]
    [<Bound theorem-1: 2,248>, <Bound tail-lemma: 600>]
    """
    if quantity is not None and _checked_name("quantity", quantity) not in _QUANTITIES:
        raise InputError(f"Nothing bounds {quantity!r}. {suggestion(quantity, _QUANTITIES)}")
    values = read_setting(setting)
    return [
        _evaluate(statement, values)
        for statement in _STATEMENTS.values()
        if quantity in (None, statement.quantity)
        and (learner is target is None or _describe(statement, values).speaks_of(learner, target))
    ]


def bound(name: str, **setting: float | None) -> Bound:
    """Evaluate one bound by its name, at a setting as for `bounds`.

    Examples
    --------
    >>> bound("theorem-1", vc_dim=3, eps=0.1, delta=0.05).value
    1686
    >>> bound("central-theorem", vc_dim=4, eps=0.1, delta=0.05).reason
    'holds only for V >= 10'
    """
    if (key := _normalised("name", name)) not in _STATEMENTS:
        raise InputError(f"There is no bound {name!r}. {suggestion(name, _STATEMENTS)}")
    return _evaluate(_STATEMENTS[key], read_setting(setting))


def _checked_name(argument: str, value: object) -> str:
    value = unwrapped(value)
    if not isinstance(value, str):
        raise InputError(f"{argument} must be one name, as text, not {reprlib.repr(value)}.")
    return value


def _normalised(argument: str, value: object) -> str:
    return _checked_name(argument, value).strip().casefold()


def _evaluate(statement: Statement, setting: Mapping[str, Decimal]) -> Bound:
    blank = _describe(statement, setting)
    with decimal.localcontext(CONTEXT):
        unmet = [
            condition.text
            for condition in statement.conditions
            if condition.argument in setting and not condition.holds(setting[condition.argument])
        ]
        if unmet:
            return replace(blank, reason=f"holds only for {' and '.join(unmet)}")
        if statement.compute is None:
            return replace(blank, reason="an order, with no constants")
        needed = inspect.signature(statement.compute).parameters
        if missing := [name for name in needed if name not in setting]:
            return replace(blank, reason=f"needs {', '.join(missing)}")
        value = ceil(statement.compute(**{name: setting[name] for name in needed}))
        return replace(blank, value=int(value))


def _describe(statement: Statement, setting: Mapping[str, Decimal]) -> Bound:
    """Return the statement as a `Bound` that has neither a value nor a reason yet."""
    return Bound(
        name=statement.name,
        source=statement.source,
        formula=statement.formula,
        quantity=statement.quantity,
        side=statement.side,
        form=statement.form,
        fault=statement.fault,
        explicit=statement.compute is not None,
        scope=statement.scope,
        conditions=tuple(condition.text for condition in statement.conditions),
        pairs=statement.pairs + (statement.pairs_at_one if setting.get("s") == 1 else ()),
        value=None,
        reason=None,
    )
