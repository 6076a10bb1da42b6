"""The two ways in which `sq` finds a round's plane."""

import functools
import math
from typing import Any, Protocol

import numpy as np

from geopac_dist._typing import Floats, Ints
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.scores import noisy_pairs
from geopac_dist.geometry.search.best_split import BestSplitSearch
from geopac_dist.geometry.shards import Team, even_ranges
from geopac_dist.geometry.splits.candidates import all_splits, split_planes
from geopac_dist.geometry.splits.counts import CellCounts, SamplePart
from geopac_dist.learners.sq.noise_correction import (
    clearly_mixed,
    meaningless_gain,
    pairs_separated,
)
from geopac_dist.learners.trace import Trace


class Proposer(Protocol):
    """Finds the plane that is estimated to separate most +/- pairs of the training rows."""

    #: The share by which the held-out error must fall for the cover to be making progress.
    progress: float

    def __call__(
        self, planes: Floats, cell_counts: CellCounts, eta: float, focus: bool
    ) -> tuple[Floats, float] | None:
        """Return the next plane after `planes` and its gain, or None if noise could explain it.

        With `focus`, only the clearly mixed cells are scored.
        """


class EverySplit:
    """Searches all splits of the training rows."""

    progress = 0.0

    def __init__(self, cloud: Cloud, search: BestSplitSearch) -> None:
        self._partition = Partition.whole(cloud)
        self._search = search

    def __call__(
        self, planes: Floats, cell_counts: CellCounts, eta: float, focus: bool
    ) -> tuple[Floats, float] | None:
        self._partition = partition = self._partition.with_planes(planes)
        cells, theta = _cells_to_score(partition_counts(partition), eta, focus)
        return best_corrected_split(self._search, partition, eta, theta, tuple(cells.tolist()))


class ListedSplits:
    """Scores a list of candidates from counts, which each part of the sample makes."""

    # No candidate is quite right, so on a large sample hundreds of them would each help a little.
    progress = 0.2

    def __init__(self, candidates: Floats, parts: Team[SamplePart]) -> None:
        self._candidates = candidates
        self._parts = parts
        self._planes = candidates[:0]
        self._above: dict[int, Ints] = {}  # The last round's counts, by cell.

    def __call__(
        self, planes: Floats, cell_counts: CellCounts, eta: float, focus: bool
    ) -> tuple[Floats, float] | None:
        if not len(self._candidates):
            return None
        counts = cell_counts.counts[:, 0]
        cells, theta = _cells_to_score(counts, eta, focus)
        gains = pairs_separated(counts[cells], self._count_above(planes, cell_counts)[cells], eta)
        best = int(gains.argmax())
        return (self._candidates[best], float(gains[best])) if gains[best] > theta else None

    def _count_above(self, planes: Floats, cell_counts: CellCounts) -> Ints:
        """Return the training rows above each candidate, by cell and label.

        After one more plane, only the smaller half of each cell is counted: the other is the rest.
        """
        # A cell's code has a bit for each plane.
        codes = [
            int.from_bytes(cell.astype("<i8").tobytes(), "little") for cell in cell_counts.cells
        ]
        if self._above and np.array_equal(planes, self._planes):
            return np.array([self._above[code] for code in codes])
        sizes = dict(zip(codes, cell_counts.counts[:, 0].sum(axis=1).tolist(), strict=True))
        parents = self._above if np.array_equal(planes[:-1], self._planes) and len(planes) else {}
        bit = 1 << max(len(planes) - 1, 0)
        asked = [
            index
            for index, code in enumerate(codes)
            if not parents or (sizes[code], code) < (sizes.get(code ^ bit, -1), code ^ bit)
        ]
        request = planes, cell_counts.cells[asked], self._candidates, False
        counted = self._parts.total(SamplePart.count_above, request, _summed)
        above = dict(zip((codes[index] for index in asked), counted, strict=True))
        for code in codes:
            if code not in above:
                above[code] = parents[code & ~bit] - above.get(code ^ bit, 0)
        self._planes, self._above = planes, above
        return np.array([above[code] for code in codes])


def _summed(counts: list[Ints]) -> Ints:
    return functools.reduce(np.add, counts)


def best_corrected_split(
    search: BestSplitSearch,
    partition: Partition,
    eta: float,
    theta: float,
    only_cells: tuple[int, ...] | None = None,
) -> tuple[Floats, float] | None:
    """Return the plane that is estimated to separate most pairs, and its gain, if over `theta`."""
    score = noisy_pairs(eta, int(partition.pos.sum() + partition.neg.sum()))
    unit = (score.unlike + score.like) * (1 - 2 * eta) ** 2
    min_gain = math.floor(theta * unit) + 1
    split = search.best_split(
        partition, score, min_gain=min_gain, only_cells=only_cells, exhaustive=not eta
    )
    return None if split.plane is None else (split.plane, split.gain / unit)


def partition_counts(partition: Partition) -> Ints:
    """Return the number of examples by (cell, label)."""
    return np.column_stack([partition.neg, partition.pos])


def _cells_to_score(counts: Ints, eta: float, focus: bool) -> tuple[Ints, float]:
    """Return the cells to score, and the gain to beat."""
    cells = np.flatnonzero(clearly_mixed(counts, eta)) if focus else np.arange(len(counts))
    return cells, meaningless_gain(counts[cells], eta)


def candidate_rows(m: int, k: int) -> Ints:
    """Return a row from each of `k` equal stretches, at offsets that line up with no period."""
    starts, stops = np.array(even_ranges(m, k)).T
    offsets = np.arange(len(starts)) * 0.6180339887498949 % 1
    return np.asarray(starts + offsets * (stops - starts), np.int64)


def candidate_planes(points: Floats, trace: Trace, team: Team[Any] | None = None) -> Floats:
    """Return a plane for every split of some unlabelled points, or note that some may be lost."""
    cloud = Cloud.of(points, np.zeros(len(points), np.bool_))
    words, trace.unresolved = all_splits(cloud, "Set candidates to no more than that.")
    if team is None:
        return split_planes(cloud, words)
    requests = [(cloud, words[start:stop]) for start, stop in even_ranges(len(words), len(team))]
    return np.concatenate(team.map(_split_planes, requests))


def _split_planes(_: object, request: tuple[Cloud, Ints]) -> Floats:
    return split_planes(*request)
