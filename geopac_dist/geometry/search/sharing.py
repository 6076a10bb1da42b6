"""One round's search, shared among shards that each get more of it as they come free.

Every request carries the best leaf so far, and the greatest gain that a climb from a leaf has
reached. The answer is the first best leaf of the whole tree, in whatever order the spans are
visited.
"""

from collections import deque

from geopac_dist.geometry.search.shard import SearchRequest, SearchShard, better, visit_and_climb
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
    best, climbed = _share(team, request, passes, exhaustive, trust_climbs=True)
    if best is not None and best.gain < climbed:  # No leaf makes that split, so it hid the best.
        again = request._replace(min_gain=best.gain)
        best, _ = _share(team, again, (1.0,), exhaustive, trust_climbs=False)
    return best


def _share(
    team: Team[SearchShard],
    request: SearchRequest,
    passes: tuple[float, ...],
    exhaustive: bool,
    *,
    trust_climbs: bool,
) -> tuple[Leaf | None, int]:
    """Return the best leaf that was found, and the least gain that was looked for in the end."""
    shards = len(team)
    waiting = {optimism: deque(_first_spans(shards)) for optimism in passes}
    idle = list(range(shards))
    busy: dict[int, float] = {}  # The pass that each shard works on.
    best: Leaf | None = None
    work = 0
    while True:
        requests = {}
        for optimism, spans in waiting.items():
            enough = len(idle) + max(shards // 4, 1)
            if optimism == 1 or best is None:  # A quick pass that has a leaf is in no hurry.
                _divide(spans, enough)
            long = _SHARE_OF_ROUND * work / shards if len(spans) >= enough else 0
            while idle and spans:
                busy[shard := idle.pop()] = optimism
                budget = int(min(max(_MIN_WORK, _MESSAGE_WORK * len(busy), long), _MAX_WORK))
                requests[shard] = request._replace(
                    optimism=optimism, span=spans.popleft(), best=best, budget=budget
                )
            if best is None and (optimism in busy.values() or not exhaustive):
                break
        if not busy:
            return best, request.min_gain
        for shard, (visit, climbed) in team.exchange(visit_and_climb, requests).items():
            idle.append(shard)
            waiting[busy.pop(shard)].extend([visit.rest] if visit.rest else [])
            best, work = better(best, visit.best), work + visit.work
            if trust_climbs and climbed > request.min_gain:
                request = request._replace(min_gain=climbed)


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
