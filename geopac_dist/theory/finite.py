"""Small concept classes, given as sets."""

import itertools
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from geopac_dist._typing import Ints
from geopac_dist.errors import InputError

Point = TypeVar("Point", bound=Hashable)

_MAX_POINTS = 16
_MAX_FOR_HOMOGENEOUS = 8
_MAX_SECONDS = 60


class FiniteClass(Generic[Point]):
    """A concept class on at most 16 points.

    Parameters
    ----------
    concepts : iterable of sets
        At least one.
    domain : iterable, optional
        All the points. By default, those of the concepts.

    Examples
    --------
    >>> intervals = FiniteClass(range(a, b) for a in range(5) for b in range(a, 6))
    >>> intervals.vc_dim, intervals.is_intersection_closed
    (2, True)
    >>> sorted(intervals.closure({1, 3})), intervals.spans({1, 2, 3})
    ([1, 2, 3], [frozenset({1, 3})])
    """

    def __init__(
        self, concepts: Iterable[Iterable[Point]], domain: Iterable[Point] | None = None
    ) -> None:
        try:
            listed = [tuple(concept) for concept in concepts]
            points = dict.fromkeys(itertools.chain(*listed) if domain is None else domain)
        except TypeError as error:
            raise InputError(f"Each concept must be a set of hashable points: {error}.") from None
        if not listed:
            raise InputError("A class needs at least one concept. The empty set will do.")
        if len(points) > _MAX_POINTS:
            raise InputError(f"The class has {len(points):,} points; the limit is {_MAX_POINTS}.")
        # Inside, a set is an integer with one bit for each point.
        self._bits = {point: 1 << k for k, point in enumerate(points)}
        self._concepts: Ints = np.unique([self._mask(concept) for concept in listed])
        self.domain = frozenset(points)
        self.concepts = frozenset(map(frozenset, listed))

    @cached_property
    def vc_dim(self) -> int:
        """The size of the largest set of which the concepts pick out every subset."""
        bits = self._bits.values()
        for size in range(1, len(self._concepts).bit_length()):
            if not any(map(self._shatters, map(sum, itertools.combinations(bits, size)))):
                return size - 1
        return len(self._concepts).bit_length() - 1

    @cached_property
    def is_intersection_closed(self) -> bool:
        """Whether the intersection of any two concepts is a concept."""
        return bool(np.isin(self._closures[self._covered], self._concepts).all())

    def closure(self, points: Iterable[Point]) -> frozenset[Point]:
        """Return the intersection of the concepts that hold the points (the domain, if none)."""
        return self._set(self._closures[self._mask(points)])

    def spans(self, points: Iterable[Point]) -> list[frozenset[Point]]:
        """Return the minimal spans: subsets with the same closure, which can spare no point."""
        whole = self._mask(points)
        subsets = np.arange(len(self._closures))
        spanning = (subsets & whole == subsets) & (self._closures == self._closures[whole])
        minimal = spanning.copy()
        for bit in self._bits.values():
            minimal &= (subsets & bit == 0) | ~spanning[subsets ^ bit]
        return [self._set(span) for span in subsets[minimal]]

    def homogeneous_spans(self) -> dict[frozenset[Point], frozenset[Point]] | None:
        """Return a homogeneous span S(Y) for each subset Y of a concept, or None if none exist.

        That asks that no S(Y) has more than V points, and that S(Y - x) holds S(Y) - x for each x
        of S(Y). The class must be intersection-closed, and on at most 8 points.
        """
        from scipy.optimize import LinearConstraint, milp
        from scipy.sparse import coo_array

        if not self.is_intersection_closed:
            raise InputError("Homogeneous spans are defined for intersection-closed classes only.")
        if len(self.domain) > _MAX_FOR_HOMOGENEOUS:
            raise InputError(
                f"The class has {len(self.domain)} points; the limit for homogeneous spans is"
                f" {_MAX_FOR_HOMOGENEOUS}."
            )
        subsets = self._covered.tolist()
        unknowns = [(Y, x) for Y in subsets for x in self._members(Y)]  # Whether x is in S(Y).
        if not unknowns:
            return {frozenset(): frozenset()}
        column = {unknown: k for k, unknown in enumerate(unknowns)}
        rows, limits = zip(*(rule for Y in subsets for rule in self._rules(Y)), strict=True)
        entries = [(i, column[key], a) for i, row in enumerate(rows) for key, a in row.items()]
        i, j, a = np.array(entries, np.int32).T
        result = milp(
            np.zeros(len(unknowns)),
            integrality=1,
            bounds=(0, 1),
            constraints=LinearConstraint(coo_array((a, (i, j))), ub=limits),
            options={"time_limit": _MAX_SECONDS},
        )
        if result.status == 2:
            return None
        if not result.success:
            raise RuntimeError(f"The search for homogeneous spans is undecided: {result.message}")
        return {
            self._set(Y): self._set(
                sum(x for x in self._members(Y) if result.x[column[Y, x]] > 0.5)
            )
            for Y in subsets
        }

    def _rules(self, Y: int) -> Iterator[tuple[dict[tuple[int, int], int], int]]:
        """Yield the constraints on S(Y), each as its coefficients and an upper limit on the sum."""
        members = self._members(Y)
        if members:
            yield {(Y, x): 1 for x in members}, self.vc_dim
        # It spans Y if it leaves every concept that Y leaves.
        for outside in set((Y & ~self._concepts).tolist()) - {0}:
            yield {(Y, x): -1 for x in self._members(outside)}, -1
        for x, y in itertools.permutations(members, 2):
            yield {(Y, x): 1, (Y, y): 1, (Y ^ x, y): -1}, 1

    @cached_property
    def _closures(self) -> Ints:
        """The closure of every set."""
        return self._meets & (len(self._meets) - 1)

    @cached_property
    def _covered(self) -> Ints:
        """The sets that some concept holds."""
        return np.flatnonzero(self._meets >= 0)

    @cached_property
    def _meets(self) -> Ints:
        """For every set, the intersection of the concepts that hold it, or -1 if none does."""
        meets = np.full(1 << len(self._bits), -1)
        meets[self._concepts] = self._concepts
        for bit in self._bits.values():
            halves = meets.reshape(-1, 2, bit)
            halves[:, 0] &= halves[:, 1]
        return meets

    def _shatters(self, mask: int) -> bool:
        return bool(np.count_nonzero(np.bincount(self._concepts & mask)) == 1 << mask.bit_count())

    def _mask(self, points: Iterable[Point]) -> int:
        try:
            return sum({self._bits[point] for point in points})
        except KeyError as error:
            raise InputError(f"The point {error} is not in the domain.") from None
        except TypeError as error:
            raise InputError(f"Pass a set of the domain's points: {error}.") from None

    def _members(self, mask: int) -> list[int]:
        return [bit for bit in self._bits.values() if mask & bit]

    def _set(self, mask: int) -> frozenset[Point]:
        return frozenset(point for point, bit in self._bits.items() if mask & bit)
