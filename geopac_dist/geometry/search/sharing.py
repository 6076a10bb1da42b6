"""One round's search, shared among shards that each get more of it as they come free.

Every request carries the best leaf so far. The answer is the first best leaf of the whole tree,
in whatever order the spans are visited.
"""

from collections import deque

from geopac_dist.geometry.search.shard import SearchRequest, SearchShard, better, visit_spans
from geopac_dist.geometry.search.tree import Leaf, Span
from geopac_dist.geometry.shards import Team

# The work of one request. A short one costs a message and a descent from the root for little. A
# long one keeps its spans from idle shards, and its best leaf from all.
_MIN_WORK, _MAX_WORK = 3 * 10**7, 5 * 10**8

# About what a shard does while the driver handles one message. It must handle those of all.
_MESSAGE_WORK = 2 * 10**6

# While spans are plenty, a request may last this share of the round so far.
_SHARE_OF_ROUND = 0.2


def search_together(
    team: Team[SearchShard], request: SearchRequest, passes: tuple[float, ...], exhaustive: bool
) -> Leaf | None:
    """Return the round's best leaf. Unless `exhaustive`, only if the first pass finds one.

    The passes overlap: the next starts as soon as there is a leaf for it to beat.
    """
    shards = len(team)
    # Most spans hold little. Where messages are what limits the speed, several share a request.
    bundle = min(1 + shards // 8, 3)
    waiting = {optimism: deque(_first_spans(shards)) for optimism in passes}
    idle = list(range(shards))
    busy: dict[int, float] = {}  # The pass that each shard works on.
    best: Leaf | None = None
    work = 0
    while True:
        requests = {}
        for optimism, spans in waiting.items():
            enough = bundle * (len(idle) + max(shards // 4, 1))
            if optimism == 1 or best is None:  # A quick pass that has a leaf is in no hurry.
                _divide(spans, enough)
            long = _SHARE_OF_ROUND * work / shards if len(spans) >= enough else 0
            while idle and spans:
                own = [spans.popleft() for _ in range(min(len(spans) // len(idle), bundle) or 1)]
                busy[shard := idle.pop()] = optimism
                budget = int(min(max(_MIN_WORK, _MESSAGE_WORK * len(busy), long), _MAX_WORK))
                requests[shard] = request._replace(
                    optimism=optimism, spans=own, best=best, budget=budget
                )
            if best is None and (optimism in busy.values() or not exhaustive):
                break
        if not busy:
            return best
        for shard, result in team.exchange(visit_spans, requests).items():
            idle.append(shard)
            waiting[busy.pop(shard)].extend(result.spans)
            best, work = better(best, result.best), work + result.work


def _first_spans(shards: int) -> list[Span]:
    """Return equal subtrees near the root, one or two for each shard."""
    depth = (shards - 1).bit_length()
    paths = (bytes(k >> bit & 1 for bit in reversed(range(depth))) for k in range(2**depth))
    return [Span(path) for path in paths]


def _divide(spans: deque[Span], enough: int) -> None:
    """Part the spans with the most forks, until there are enough or none has a fork."""
    while 0 < len(spans) < enough and (widest := max(spans, key=lambda s: len(s.forks))).forks:
        spans.remove(widest)
        spans.extend(widest.parted())
