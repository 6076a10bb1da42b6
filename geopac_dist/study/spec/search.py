"""The `[search]` table of a spec."""

import math
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from geopac_dist.errors import InputError
from geopac_dist.stats.m_star import Method
from geopac_dist.stats.stopping import ladder_between
from geopac_dist.study import limits
from geopac_dist.study.spec.fields import Many, StrictModel, Whole

#: The most pairs of eps and delta in one search.
MAX_GOALS = 100

#: Just over the relative half-width of one step of the ladder.
_MIN_PRECISION = 0.045

#: A budget under this number / delta runs out before the interval has both of its limits.
_MIN_EVENTS = 50

#: The mistakes that the test points must be able to show at an error of eps.
_MIN_MISTAKES = 100

#: The mistakes that a table's held-out rows must be able to show. Its error moves a row at a time.
_MIN_HELD_OUT_MISTAKES = 10

Probability = Annotated[float, Field(ge=1e-15, lt=1)]


def check_measurable(eps: float, max_points: int) -> None:
    """Refuse an eps that an error from so many test points cannot be compared with."""
    needed = math.ceil(_MIN_MISTAKES / eps * (1 - 1e-12))
    if max_points < needed:
        raise InputError(
            f"eps = {eps:g} is under {_MIN_MISTAKES} / test.max_points: errors from at most"
            f" {max_points:,} test points are too coarse for it. Use a larger eps, or run the study"
            f" under a new name with max_points = {needed} or more in [test]."
        )


def max_table_m(eps: float, rows: int) -> int:
    """Return the largest sample of a table that leaves enough rows to compare an error with eps."""
    return rows - math.ceil(_MIN_HELD_OUT_MISTAKES / eps * (1 - 1e-12))


def check_held_out(eps: float, rows: int, m: int, how: str) -> None:
    """Refuse an eps that is too fine for the rows that m leaves. `how` says how m is limited."""
    max_m = max_table_m(eps, rows)
    if m > max_m:
        held_out = max(rows - m, 0)
        alternative = f", or {how} of at most {max_m:,}" if max_m > 0 else ""
        raise InputError(
            f"eps = {eps:g} is under {_MIN_HELD_OUT_MISTAKES} / the held-out rows: it needs"
            f" {rows - max_m:,} of them, and m = {m:,} leaves {held_out:,} of the table's {rows:,}."
            f" Use a larger eps{alternative}."
        )


def _sorted_distinct(values: list[float]) -> list[float]:
    return sorted(set(values))


def _check_precision(precision: float) -> float:
    if not _MIN_PRECISION <= precision < 1:
        raise ValueError(
            f"must be under 1 and at least {_MIN_PRECISION}, which is one step of the ladder of m,"
            f" not {precision}. For a narrower interval, run a [grid] of m inside the one found."
        )
    return precision


class AdaptiveSearchConfig(StrictModel):
    """The adaptive search for m* at each eps and delta. It replaces `grid.m` and `trials`."""

    eps: Annotated[Many[Probability], AfterValidator(_sorted_distinct)]  #: The error to reach.
    #: The chance of missing it.
    delta: Annotated[Many[Probability], AfterValidator(_sorted_distinct)]
    m_min: Annotated[Whole, Field(ge=1, le=limits.MAX_M)] = 1  #: The least m to try.
    m_max: Annotated[Whole, Field(ge=1, le=limits.MAX_M)] = 100_000  #: The largest m to try.
    #: The interval's (high - low) / (high + low) at which to stop, from 0.045 to under 1.
    precision: Annotated[float, AfterValidator(_check_precision)] = 0.1
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.95  #: The level of the interval.
    #: The budget of one curve, over all its values of m. It must be at least 50 / delta.
    max_trials: Annotated[Whole, Field(ge=1, le=limits.MAX_TRIALS)] = 100_000
    #: How the interval is found. `"smooth"` is approximate, and needs far fewer trials.
    method: Method = "exact"

    def to_json(self) -> dict[str, Any]:
        """Return the form that is stored, which also tells one search from another.

        It has `m_min` and `method` only where they are not the defaults, so that a search that was
        stored without those keys is still the same search.
        """
        fields = type(self).model_fields
        unused = {key for key in ("m_min", "method") if getattr(self, key) == fields[key].default}
        return self.model_dump(exclude=unused)

    def check_range(self) -> None:
        """Raise InputError if there is no m to try."""
        if not ladder_between(self.m_min, self.m_max):
            raise InputError(
                f"A search tries the values round(2^(k/8)), and none is from search.m_min ="
                f" {self.m_min:,} to the largest m allowed, {self.m_max:,}. Lower m_min."
            )

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if (goals := len(self.eps) * len(self.delta)) > MAX_GOALS:
            raise ValueError(
                f"eps and delta make {goals:,} pairs; the limit is {MAX_GOALS}. List fewer."
            )
        if self.max_trials * self.delta[0] < _MIN_EVENTS:
            raise ValueError(
                f"delta = {self.delta[0]:g} needs over {_MIN_EVENTS / self.delta[0]:,.0f} trials"
                f" a cell, and max_trials is {self.max_trials:,}. Raise one of the two."
            )
        return self
