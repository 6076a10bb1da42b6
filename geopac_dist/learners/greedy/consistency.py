"""A base class that a user defines by a consistency test, and the list of its splits."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TypeAlias, cast

import numpy as np

from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.errors import NotApplicableError, suggestion
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.shards import InProcess
from geopac_dist.geometry.splits.candidates import pack, unpack
from geopac_dist.geometry.splits.split_list import SplitList
from geopac_dist.learners.greedy.base_classes import Concept, holds, read_only
from geopac_dist.plugins.loading import import_object, is_import_path

#: `test(X, inside)` gives a concept that holds just the points marked `inside`, or else None.
ConsistencyTest: TypeAlias = Callable[[Floats, Bools], Concept | None]

_MAX_TESTS = 10**7


def consistency_test(base: object, built_in: Iterable[str]) -> ConsistencyTest:
    """Return the test that `base` is, or names. An error suggests the `built_in` names."""
    if isinstance(base, str) and not is_import_path(base):
        raise ValueError(
            f"There is no base {base!r}. {suggestion(base, built_in)} A class of your own is named"
            ' as "package.module:name".'
        )
    test = import_object(base) if isinstance(base, str) else base
    if not callable(test):
        raise ValueError(f"base must be a name or a function test(X, inside), not {test!r}.")
    return cast(ConsistencyTest, test)


class ClassSplits:
    """Every set of a cloud's points that some concept of a class holds."""

    def __init__(self, test: ConsistencyTest, cloud: Cloud) -> None:
        self._test = test
        self._X = read_only(cloud.X)

    def best_concept(self, partition: Partition) -> Concept | None:
        """Return the concept that separates most +/- pairs of one cell, if any does."""
        gains = self._splits.gains(partition)
        if not gains.any():
            return None
        inside = self._splits.sides(gains.argmax(axis=0, keepdims=True), np.arange(len(self._X)))[0]
        found = self._find(inside)
        if found is None:
            raise ValueError(
                "The consistency test returned None for labels that one of its own concepts gives."
                " It must find a concept whenever there is one."
            )
        return found[0]

    @cached_property
    def _splits(self) -> SplitList:
        """The list of splits, built by adding one point at a time (Blumer et al., 1989).

        A split of the points so far is kept as the labels that its concept gives to all. So it has
        one label for the next point already, and one test settles whether it can have the other.
        """
        n = len(self._X)
        tests = 0
        splits = self._extend(np.array([[False], [True]]))
        if not len(splits):
            raise ValueError(
                "The consistency test returned None for both labels of a single point, so its class"
                " has no concept."
            )
        for i in range(1, n):
            # The list never shrinks, so a hopeless one is refused long before the limit.
            if tests + len(splits) * (n - i) > _MAX_TESTS:
                raise NotApplicableError(
                    f"Listing this class's splits of {n:,} distinct points needs over"
                    f" {_MAX_TESTS:,} consistency tests: {i} of them have {len(splits):,} splits."
                    " Use fewer points, or a built-in base."
                )
            labellings = unpack(splits, i + 1)
            labellings[:, i] ^= True
            tests += len(splits)
            splits = np.concatenate([splits, self._extend(labellings)])
        return SplitList(splits, InProcess())

    def _extend(self, labellings: Bools) -> Ints:
        """Return the labels of all points, for each labelling of the first that a concept gives."""
        n = len(self._X)
        found = filter(None, map(self._find, labellings))
        return pack(np.fromiter((held for _, held in found), np.dtype((np.bool_, (n,)))))

    def _find(self, inside: Bools) -> tuple[Concept, Bools] | None:
        """Return a concept that gives these labels to the first points, and its labels of all."""
        concept = self._test(self._X[: len(inside)], inside.copy())
        if concept is None:
            return None
        if not callable(concept):
            raise ValueError(
                f"The consistency test returned {concept!r}. It must return None, or else the"
                " concept that it found, as a function of points: that is what labels new ones."
            )
        held = holds(concept, self._X)
        if not np.array_equal(held[: len(inside)], inside):
            raise ValueError(
                "The consistency test returned a concept that disagrees with the labels that it was"
                " given. It must return None if no concept agrees with them all."
            )
        return concept, held
