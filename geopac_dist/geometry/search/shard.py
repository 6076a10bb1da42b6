"""One shard of the best-split search."""

import time
from typing import Any, NamedTuple

from geopac_dist._typing import Floats
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.scores import Score
from geopac_dist.geometry.search.rounds import OnlyCells, Round
from geopac_dist.geometry.search.tree import Leaf, Span

# The work that a slow machine does in a second. It stands in until the real rate is known.
_INITIAL_RATE = 4e8

# No visit starts after this share of a wave's time, as each must first descend from the root.
_LAST_START = 0.85


class SearchRequest(NamedTuple):
    """Some spans of one round's tree to visit. With the cloud, it is all that a shard needs."""

    planes: Floats
    score: Score
    only_cells: OnlyCells
    spans: list[Span]
    min_gain: int
    best: Leaf | None  #: The best leaf of this pass so far, on any shard.
    optimism: float
    budget: int
    limited: bool  #: Whether the fit has a work limit.
    seconds: float  #: If finite, a time limit, so that all shards of a wave end together.


class SearchResult(NamedTuple):
    """The best leaf so far, the spans that are left, and the work done."""

    best: Leaf | None
    spans: list[Span]
    work: int


class SearchShard:
    """A shard's state: the cloud, and its last round, which a copy or a pickle leaves behind."""

    def __init__(self, cloud: Cloud) -> None:
        self._partition = Partition.whole(cloud)
        self._round: Round | None = None
        self.rate = _INITIAL_RATE  #: The work lately done in a second.

    def __reduce__(self) -> tuple[Any, ...]:
        return SearchShard, (self._partition.cloud,)

    @property
    def nbytes(self) -> int:
        """About the memory that it comes to hold."""
        return 8 * self._partition.cloud.X.nbytes

    def round(self, planes: Floats, score: Score, only_cells: OnlyCells) -> Round:
        """Return the round after these planes."""
        return self.round_of(self._partition.with_planes(planes), score, only_cells)

    def round_of(self, partition: Partition, score: Score, only_cells: OnlyCells) -> Round:
        """Return the round for a partition of the cloud."""
        last = self._round
        if (
            last is None
            or last.partition is not partition
            or (last.score, last.only_cells) != (score, only_cells)
        ):
            self._round = last = None  # Free its memory first.
            self._partition = partition
            self._round = last = Round(partition, score, only_cells)
        return last


def visit_spans(shard: SearchShard, request: SearchRequest) -> SearchResult:
    """Visit the spans in turn, until the budget or the time is spent."""
    began = time.perf_counter()
    tree = shard.round(request.planes, request.score, request.only_cells).tree
    best = request.best
    spans = sorted(request.spans, reverse=True)
    work = 0
    while spans and work < request.budget:
        spent = time.perf_counter() - began
        if work and spent > _LAST_START * request.seconds:
            break
        left = max(request.seconds - spent, (1 - _LAST_START) * request.seconds)
        stride = min(request.budget - work, shard.rate * left)
        span = spans.pop()
        # A leaf that comes earlier in the walk wins a tie.
        min_gain = request.min_gain if best is None else best.gain + (span.start > best.path)
        visit = tree.visit(span, min_gain, request.optimism, int(stride), limited=request.limited)
        took = time.perf_counter() - began - spent
        shard.rate = (visit.work + 0.05 * shard.rate) / (took + 0.05)
        best = better(best, visit.best)
        work += visit.work
        if visit.rest is not None:
            spans.append(visit.rest)
    return SearchResult(best, spans, work)


def better(one: Leaf | None, other: Leaf | None) -> Leaf | None:
    """Return the leaf with the larger gain, or else the one that is first in the walk."""
    leaves = (leaf for leaf in (one, other) if leaf is not None)
    return min(leaves, key=lambda leaf: (-leaf.gain, leaf.path), default=None)
