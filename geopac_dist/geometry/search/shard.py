"""One shard of the best-split search."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from geopac_dist._typing import Floats
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.scores import Score
from geopac_dist.geometry.search.rounds import OnlyCells, Round
from geopac_dist.geometry.search.tree import Leaf, Span


class SearchRequest(NamedTuple):
    """Some spans of one round's tree to visit. With the cloud, it is all that a shard needs."""

    planes: Floats
    score: Score
    only_cells: OnlyCells
    limited: bool  #: Whether the fit has a work limit.
    min_gain: int
    optimism: float = 1.0
    spans: Sequence[Span] = (Span(),)
    best: Leaf | None = None  #: The best leaf so far, on any shard.
    budget: int = 0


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
    """Visit the spans in turn, until the budget is spent."""
    tree = shard.round(request.planes, request.score, request.only_cells).tree
    best, spans, work = request.best, list(request.spans), 0
    while spans and work < request.budget:
        span = spans.pop(0)
        # A leaf that comes earlier in the walk wins a tie.
        min_gain = request.min_gain if best is None else best.gain + (span.start > best.path)
        budget = request.budget - work
        visit = tree.visit(span, min_gain, request.optimism, budget, limited=request.limited)
        best, work = better(best, visit.best), work + visit.work
        if visit.rest is not None:
            spans.append(visit.rest)
    return SearchResult(best, spans, work)


def better(one: Leaf | None, other: Leaf | None) -> Leaf | None:
    """Return the leaf with the larger gain, or else the one that is first in the walk."""
    leaves = (leaf for leaf in (one, other) if leaf is not None)
    return min(leaves, key=lambda leaf: (-leaf.gain, leaf.path), default=None)
