"""Many trials' keys and outcomes as arrays, so that the driver's work is for each batch of them.

Workers load this module, so its imports stay light.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.study.keys import DIMS, TrialKey
from geopac_dist.study.records import Outcome, Status

#: A `TrialKey` as an array's item. Its problem and its learner are positions in some `KeyLabels`.
KEY_TYPE = np.dtype([(dim, np.float64 if dim == "eta" else np.int64) for dim in DIMS])

KeyArray: TypeAlias = NDArray[np.void]


@dataclass(frozen=True)
class KeyLabels:
    """The problems and the learners that the items of a `KeyArray` refer to."""

    problems: Sequence[str]
    learners: Sequence[str]

    @cached_property
    def _positions(self) -> list[dict[str, int]]:
        return [{text: k for k, text in enumerate(axis)} for axis in (self.problems, self.learners)]

    def pack(self, keys: Iterable[TrialKey]) -> KeyArray:
        """Return keys as an array."""
        problems, learners = self._positions
        items = [(problems[key.problem], learners[key.learner], *key[2:]) for key in keys]
        return np.array(items, KEY_TYPE)

    def unpack(self, keys: KeyArray) -> list[TrialKey]:
        """Return an array's keys one by one."""
        return [
            TrialKey(self.problems[problem], self.learners[learner], *numbers)
            for problem, learner, *numbers in keys.tolist()
        ]


def no_keys() -> KeyArray:
    """Return an empty array of keys."""
    return np.empty(0, KEY_TYPE)


def label_pairs(keys: KeyArray) -> tuple[list[tuple[int, int]], Ints]:
    """Return each pair of a problem and a learner among some keys, and the pair of each key."""
    codes, inverse = np.unique(keys["problem"] << 32 | keys["learner"], return_inverse=True)
    return [divmod(code, 2**32) for code in codes.tolist()], inverse


class OutcomeColumns(NamedTuple):
    """The outcomes of several trials. Each array has a row for each."""

    status: NDArray[np.uint8]
    names: tuple[str, ...]  #: The measures, of which `values` and `is_given` have a column each.
    values: Floats
    is_given: Bools
    #: The few outcomes that are no success or have more than measures, and None for the others.
    details: NDArray[np.object_]

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> Self:
        """Return outcomes as columns."""
        names = tuple(sorted({name for outcome in outcomes for name in outcome.measures}))
        shape = len(outcomes), len(names)
        values = [[outcome.measures.get(name, np.nan) for name in names] for outcome in outcomes]
        is_given = [[name in outcome.measures for name in names] for outcome in outcomes]
        details: NDArray[Any] = np.full(len(outcomes), None)
        for k, outcome in enumerate(outcomes):
            if outcome != Outcome(Status.OK, outcome.measures):
                details[k] = outcome
        return cls(
            np.array([outcome.status for outcome in outcomes], np.uint8),
            names,
            np.array(values, np.float64).reshape(shape),
            np.array(is_given, np.bool_).reshape(shape),
            details,
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the outcomes of all the parts, in their order."""
        names = tuple(sorted({name for part in parts for name in part.names}))
        status = np.concatenate([part.status for part in parts])
        values = np.full((len(status), len(names)), np.nan)
        is_given = np.zeros(values.shape, np.bool_)
        stop = 0
        for part in parts:
            start, stop = stop, stop + len(part.status)
            columns = [names.index(name) for name in part.names]
            values[start:stop, columns] = part.values
            is_given[start:stop, columns] = part.is_given
        return cls(status, names, values, is_given, np.concatenate([p.details for p in parts]))

    def select(self, rows: Bools | slice) -> Self:
        """Return some of the outcomes."""
        arrays = ("status", "values", "is_given", "details")
        return self._replace(**{name: getattr(self, name)[rows] for name in arrays})

    def measure(self, name: str) -> Floats:
        """Return one measure of each trial, with NaN where it has none."""
        if name not in self.names:
            return np.full(len(self.status), np.nan)
        return self.values[:, self.names.index(name)]
