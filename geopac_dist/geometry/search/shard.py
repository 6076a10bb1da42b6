"""One shard of the best-split search."""

from dataclasses import replace
from typing import Any, NamedTuple

from geopac_dist._typing import Floats
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.scores import Score
from geopac_dist.geometry.search.climb import gain_nearby
from geopac_dist.geometry.search.rounds import OnlyCells, Round
from geopac_dist.geometry.search.tree import Leaf, Span, Visit


class SearchRequest(NamedTuple):
    """A span of one round's tree to visit. With the cloud, it is all that a shard needs."""

    planes: Floats
    score: Score
    only_cells: OnlyCells
    limited: bool  #: Whether the fit has a work limit.
    min_gain: int
    optimism: float = 1.0
    span: Span = Span()
    best: Leaf | None = None  #: The best leaf so far, on any shard.
    budget: int = 0


class SearchShard:
    """A shard's state: the cloud, and its last round, which a copy or a pickle leaves behind."""

    def __init__(self, cloud: Cloud) -> None:
        self._partition = Partition.whole(cloud)
        self._round: Round | None = None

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


def visit_span(shard: SearchShard, request: SearchRequest) -> Visit:
    """Visit the span until the budget is spent. A leaf is returned only if it is the new best."""
    tree = shard.round(request.planes, request.score, request.only_cells).tree
    best, span, min_gain = request.best, request.span, request.min_gain
    if best is not None:  # A leaf that comes earlier in the walk wins a tie.
        min_gain = max(min_gain, best.gain + (span.start > best.path))
    visit = tree.visit(span, min_gain, request.optimism, request.budget, limited=request.limited)
    return visit if better(best, visit.best) is not best else replace(visit, best=None)


def visit_and_climb(shard: SearchShard, request: SearchRequest) -> tuple[Visit, int]:
    """Do as `visit_span` does. Also return the gain near any new best leaf, or else 0."""
    visit = visit_span(shard, request)
    if visit.best is None:
        return visit, 0
    round_ = shard.round(request.planes, request.score, request.only_cells)
    return visit, gain_nearby(round_, visit.best, visit.work // 2)


def better(one: Leaf | None, other: Leaf | None) -> Leaf | None:
    """Return the leaf with the larger gain, or else the one that is first in the walk."""
    leaves = (leaf for leaf in (one, other) if leaf is not None)
    return min(leaves, key=lambda leaf: (-leaf.gain, leaf.path), default=None)
