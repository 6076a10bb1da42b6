"""The best next plane for a partition, with the search shared among any number of shards."""

import math
from dataclasses import dataclass

from geopac_dist._typing import Floats
from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.scores import Score
from geopac_dist.geometry.search.climb import climb, gain_nearby
from geopac_dist.geometry.search.rounds import OnlyCells, Round
from geopac_dist.geometry.search.shard import SearchRequest, SearchShard, visit_span
from geopac_dist.geometry.search.sharing import search_together
from geopac_dist.geometry.search.tree import Leaf
from geopac_dist.geometry.shards import InProcess, Shards

# Compiled code cannot be interrupted, so one request never does more work than this.
_MAX_WORK = 10**9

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
        # On a few points a quick pass saves less than it costs, so it runs only if it can decide.
        few = _FEW_POINTS_IN_PLANE if round_.z.shape[1] <= 2 else _FEW_POINTS
        needless = exhaustive and self._limit == math.inf and len(round_.rows) <= few
        passes = (1.0,) if needless else round_.passes
        limited = self._limit < math.inf
        request = SearchRequest(partition.planes, score, only_cells, limited, min_gain)
        if self.n_shards > 1:
            best = search_together(self._team, request, passes, exhaustive)
        else:
            best = self._search_alone(round_, request, passes, exhaustive)
        if best is None:
            return Split(None, 0)
        return Split(round_.row_of(best.plane), best.gain)

    def _search_alone(
        self, round_: Round, request: SearchRequest, passes: tuple[float, ...], exhaustive: bool
    ) -> Leaf | None:
        """Make the passes in turn on the one shard, and return the best leaf."""
        best, work = None, 0
        for optimism in passes:
            # A pass must find the last pass's gain again: an earlier leaf may tie with that one.
            sure = hoped = request.min_gain if best is None else best.gain
            if best is not None and not request.limited:
                hoped = gain_nearby(round_, best, work // 2)
            found, work, ended = self._walk(
                request._replace(min_gain=hoped, optimism=optimism), work
            )
            if found is None and hoped > sure:  # No leaf makes the climb's split.
                again = request._replace(min_gain=sure, optimism=optimism)
                found, work, ended = self._walk(again, work)
            best = found or best
            if not ended:
                self.inexact = True
                best = climb(round_, best, request.min_gain, int(self._limit))
            if not ended or (best is None and not exhaustive):
                break
        return best

    def _walk(self, request: SearchRequest, work: int) -> tuple[Leaf | None, int, bool]:
        """Make one pass. Return its best leaf, the round's work and whether the pass ended."""
        while work < self._limit:
            budget = math.ceil(min(_MAX_WORK, self._limit - work))
            (visit,) = self._team.map(visit_span, [request._replace(budget=budget)])
            request, work = request._replace(best=visit.best or request.best), work + visit.work
            if visit.rest is None:
                return request.best, work, True
            request = request._replace(span=visit.rest)
        return request.best, work, False
