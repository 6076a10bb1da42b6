"""The best next plane for a partition, with the search shared among any number of shards."""

import functools
import heapq
import math
from dataclasses import dataclass

from geopac_dist._typing import Floats
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.scores import Score
from geopac_dist.geometry.search.climb import climb
from geopac_dist.geometry.search.rounds import OnlyCells, Round
from geopac_dist.geometry.search.shard import SearchRequest, SearchShard, better, visit_spans
from geopac_dist.geometry.search.tree import Leaf, Span
from geopac_dist.geometry.shards import InProcess, Shards

# Compiled code cannot be interrupted, so one request never does more work than this.
_MAX_WORK = 10**9

# A shard that runs out of spans idles until its wave ends, and each wave costs a round trip. So
# waves start short, and lengthen for as long as every shard stays busy.
_MIN_SECONDS, _MAX_SECONDS = 0.04, 0.4
_SECONDS_PER_SHARD = 0.003

# Nobody knows which spans hold the work, so each shard gets several.
_SPANS_PER_SHARD = 3

_FEW_POINTS, _FEW_POINTS_IN_PLANE = 32, 256


@dataclass(frozen=True)
class Split:
    """A row `(w, b)` and its gain, or None and 0 if no plane gains enough."""

    plane: Floats | None
    gain: int


class BestSplitSearch:
    """Finds best splits of one cloud, which goes to each shard once.

    A round that has used `work_limit` spends at most as much again on improving its best plane.
    Where it stops would depend on the schedule, so with a limit nothing is sharded.
    """

    def __init__(
        self, cloud: Cloud, shards: Shards | None = None, work_limit: float | None = None
    ) -> None:
        self._own_shard = SearchShard(cloud)
        self._limit = math.inf if work_limit is None else work_limit
        if shards is None or work_limit is not None:
            shards = InProcess()
        self._team = shards.replicate(self._own_shard)
        self.n_shards = len(self._team)
        self.inexact = False  #: Whether the limit has ended a round before its answer was proved.

    def best_split(
        self,
        partition: Partition,
        score: Score,
        *,
        min_gain: int = 1,
        only_cells: OnlyCells = None,
        exhaustive: bool = True,
    ) -> Split:
        """Return the plane with the largest gain over all cells, if that reaches `min_gain` > 0.

        Unless `exhaustive`, a quick look that finds no such plane settles that there is none.
        """
        round_ = self._own_shard.round_of(partition, score, only_cells)
        if not round_:
            return Split(None, 0)
        best, work = None, 0
        # On a few points a quick pass saves less than it costs, so it runs only if it can decide.
        few = _FEW_POINTS_IN_PLANE if round_.z.shape[1] <= 2 else _FEW_POINTS
        needless = exhaustive and self._limit == math.inf and len(round_.rows) <= few
        for optimism in (1.0,) if needless else round_.passes:
            # A pass must find the last pass's gain again: an earlier leaf may tie with that one.
            to_reach = min_gain if best is None else best.gain
            found, work, ended = self._walk(round_, to_reach, optimism, work)
            best = found or best
            if not ended:
                self.inexact = True
                best = climb(round_, best, min_gain, int(self._limit))
            if not ended or (best is None and not exhaustive):
                break
        if best is None:
            return Split(None, 0)
        return Split(round_.row_of(best.plane), best.gain)

    def _walk(
        self, round_: Round, min_gain: int, optimism: float, work: int
    ) -> tuple[Leaf | None, int, bool]:
        """Make one pass, in waves. Return its best leaf, the round's work and whether it ended."""
        shards = len(self._team)
        planes = round_.partition.planes
        best = None
        spans = _first_spans(shards)
        done = 0
        # One shard watches no clock, so that a work limit falls in the same place every time.
        shortest = _MIN_SECONDS + _SECONDS_PER_SHARD * shards
        seconds = shortest if shards > 1 else math.inf
        while spans:
            if work + done >= self._limit:
                return best, work + done, False
            budget = math.ceil(min(_MAX_WORK, self._limit - work - done))
            requests = [
                SearchRequest(
                    planes,
                    round_.score,
                    round_.only_cells,
                    share,
                    min_gain,
                    best,
                    optimism,
                    budget,
                    self._limit < math.inf,
                    seconds,
                )
                for share in _deal(spans, shards)
            ]
            results = self._team.map(visit_spans, requests)
            best = functools.reduce(better, (result.best for result in results))
            spans = [span for result in results for span in result.spans]
            done += sum(result.work for result in results)
            if shards > 1:
                busy = sum(bool(result.spans) for result in results) > 0.75 * shards
                seconds = max(min(seconds * (2 if busy else 0.5), _MAX_SECONDS), shortest)
        return best, work + done, True


def _first_spans(shards: int) -> list[Span]:
    """Return equal subtrees near the root, one or two for each shard."""
    depth = (shards - 1).bit_length()
    paths = (bytes(k >> bit & 1 for bit in reversed(range(depth))) for k in range(2**depth))
    return [Span(path) for path in paths]


def _deal(spans: list[Span], shards: int) -> list[list[Span]]:
    """Halve the spans with the most forks, and deal all out like cards."""
    heap = [(-len(span.forks), span) for span in spans]
    heapq.heapify(heap)
    while shards > 1 and len(heap) < _SPANS_PER_SHARD * shards and heap[0][1].forks:
        for half in heapq.heappop(heap)[1].halves():
            heapq.heappush(heap, (-len(half.forks), half))
    spans = sorted(span for _, span in heap)
    return [spans[k::shards] for k in range(min(shards, len(spans)))]
