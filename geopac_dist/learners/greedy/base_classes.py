"""The greedy cover by classes that need another search than halfspaces do: Corollary 5."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from geopac_dist._labels import checked_labels
from geopac_dist._typing import Bools, Floats, Ints
from geopac_dist.geometry.boxes import BoxSearch
from geopac_dist.geometry.cells import CellLabels
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.sweeps import ThresholdSearch
from geopac_dist.learners.base import check_points
from geopac_dist.learners.trace import Trace

#: Takes points of shape (n, d), and says whether it holds each.
Concept: TypeAlias = Callable[[Floats], ArrayLike]

# By the number of columns that vary, the distinct points past which an exact search for boxes is
# refused. The limits come from `benchmarks/papers.py`, and the last holds for any more columns.
_MAX_POINTS_FOR_BOXES = (sys.maxsize, sys.maxsize, 300_000, 20_000, 3000, 800, 400, 150, 150, 50)


@dataclass(frozen=True, eq=False)
class ConceptLabels:
    """A Boolean function of some concepts. Its cells are labelled as those of planes are."""

    concepts: list[Concept]
    labels: CellLabels
    planes = None

    @classmethod
    def of(cls, concepts: list[Concept], cloud: Cloud) -> "ConceptLabels":
        """Return the hypothesis in which each cell takes the majority of its examples."""
        partition = Partition.whole(cloud)
        held = [holds(one, cloud.X) for one in concepts]
        for inside in held:
            partition = partition.divided(inside)
        members = partition.members()
        known = _signatures([inside[members] for inside in held], len(members))
        labels = CellLabels.by_majority(partition.planes, known, partition.pos, partition.neg)
        return cls(concepts, labels)

    @property
    def n_concepts(self) -> int:
        return len(self.concepts)

    @property
    def n_regions(self) -> int:
        return self.labels.n_regions

    def __call__(self, X: Floats) -> Bools:
        return self.labels.of_cells(_signatures([holds(one, X) for one in self.concepts], len(X)))


def holds(concept: Concept, X: Floats) -> Bools:
    """Return whether a concept, which may be a user's, holds each point."""
    inside = np.asarray(concept(read_only(X)))
    if inside.dtype == bool and inside.shape == (len(X),):
        return inside  # Listing a class's splits asks millions of times.
    return checked_labels(inside, len(X), "A concept")


def read_only(X: Floats) -> Floats:
    """Return a view that users' code cannot write to."""
    view = X.view()
    view.flags.writeable = False
    return view


def cover_by_concepts(
    cloud: Cloud, best_concept: Callable[[Partition], Concept | None], trace: Trace
) -> ConceptLabels:
    """Add the concept that separates most +/- pairs of one cell, until none separates any."""
    partition = Partition.whole(cloud)
    concepts = []
    while partition.pairs and (concept := best_concept(partition)) is not None:
        before, partition = partition.pairs, partition.divided(holds(concept, cloud.X))
        trace.add_cut(before - partition.pairs, partition)
        concepts.append(concept)
    return ConceptLabels.of(concepts, cloud)


def cover_by_thresholds(cloud: Cloud, trace: Trace) -> CellLabels:
    """Cover as `cover_by_concepts` does, by axis-parallel planes, and keep them as planes."""
    partition = Partition.whole(cloud)
    search = ThresholdSearch(cloud)
    while (plane := search.best_plane(partition)) is not None:
        before, partition = partition.pairs, partition.cut(plane)
        trace.add_cut(before - partition.pairs, partition)
    return partition.labels()


def cover_by_boxes(cloud: Cloud, work_limit: float | None, trace: Trace) -> ConceptLabels:
    """Cover as `cover_by_concepts` does, by axis-parallel boxes."""
    d = int((cloud.X[0] != cloud.X).any(axis=0).sum())
    max_points = _MAX_POINTS_FOR_BOXES[min(d, len(_MAX_POINTS_FOR_BOXES) - 1)]
    check_points(cloud, work_limit, max_points, f"by boxes in {d} dimensions")
    search = BoxSearch(cloud, work_limit)
    hypothesis = cover_by_concepts(cloud, search.best_box, trace)
    trace.inexact = search.inexact
    return hypothesis


def _signatures(held: Sequence[Bools], n: int) -> Ints:
    """Return each point's signature, which has a bit for each concept, as one of planes has."""
    words = np.zeros((n, (len(held) + 63) // 64), np.int64)
    for j, inside in enumerate(held):
        words[:, j // 64] |= inside.astype(np.int64) << j % 64
    return words
