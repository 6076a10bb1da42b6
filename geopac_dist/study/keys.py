"""The dimensions of the grid, and the names of trials and problems along them.

Workers import this module, so it imports nothing heavy.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple


class CurveKey(NamedTuple):
    """The coordinates of one learning curve."""

    problem: str
    learner: str
    d: int
    s: int
    eta: float


class TrialKey(NamedTuple):
    """The coordinates of one trial."""

    problem: str
    learner: str
    d: int
    s: int
    eta: float
    m: int
    trial: int

    @property
    def curve(self) -> CurveKey:
        """The learning curve on which the trial lies."""
        return CurveKey(self.problem, self.learner, self.d, self.s, self.eta)


#: The dimensions of the grid, in their stored order.
DIMS = TrialKey._fields

#: The dimensions of a cell, which holds the repeated trials of one setting.
CELL_DIMS = tuple(dim for dim in DIMS if dim != "trial")

#: The dimensions that tell one learning curve from another.
CURVE_DIMS = CurveKey._fields


class ProblemLabel(NamedTuple):
    """The three labels that make a value of the dimension `problem`.

    >>> ProblemLabel.parse("parity/uniform/flip").distribution
    'uniform'
    """

    target: str
    distribution: str
    noise: str

    @classmethod
    def parse(cls, text: str) -> "ProblemLabel":
        """Split a problem's label. Raise ValueError unless it has three parts."""
        parts = text.split("/")
        if len(parts) != len(cls._fields):
            raise ValueError(f"{text!r} does not read target/distribution/noise")
        return cls(*parts)

    @staticmethod
    def escape(text: str) -> str:
        """Return text that can stand inside one of the three labels."""
        return text.replace("/", "%2F")

    def __str__(self) -> str:
        return "/".join(self)


def match_values(typed: Iterable[Any], axis: Iterable[Any]) -> list[list[Any]]:
    """For each value that a user typed, return the values of an axis that it stands for.

    Text matches in any letter case. Failing that, numbers match to twelve digits.

    >>> match_values([" Greedy", "1e3", 0.1 + 0.2, "sq"], ["greedy", 1000, 0.3])
    [['greedy'], [1000], [0.3], []]
    """
    by_text, by_number = defaultdict(list), defaultdict(list)
    for value in axis:
        by_text[_as_text(value)].append(value)
        by_number[_as_number(value)].append(value)
    by_number[None] = []
    return [by_text[_as_text(value)] or by_number[_as_number(value)] for value in typed]


def _as_text(value: Any) -> str:
    return str(value).strip().casefold()


def _as_number(value: Any) -> str | None:
    try:
        return f"{float(value):.12g}"
    except (TypeError, ValueError, OverflowError):
        return None
