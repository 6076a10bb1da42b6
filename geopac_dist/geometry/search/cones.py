"""Branch and bound over cones of hyperplanes: the search for many points in few dimensions.

A node is the cone of all positive combinations of d + 1 planes, its *corners*. A point that is
below no corner is above every plane inside the cone, and the other way round. The remaining points
are *open*, and `frames.rate` bounds the gain over all ways to place them. A cone that cannot reach
the gain needed is dropped, one with no open point is a single split, and any other is halved.
Before that, `tiles` may show more cheaply that it cannot reach the gain after all.
"""

from geopac_dist._typing import Record
from geopac_dist.geometry.bits import LANES, popcount
from geopac_dist.geometry.jit import INT, inline, kernel, pasted
from geopac_dist.geometry.planes import slack_of
from geopac_dist.geometry.scores import SCORER, Score, Scorer
from geopac_dist.geometry.search.cuts import choose_cut
from geopac_dist.geometry.search.frames import (
    FRAMES,
    SHRINK,
    Frames,
    n_words,
    rate,
    shrink,
    sides,
    whole_word,
)
from geopac_dist.geometry.search.stack import (
    ABOVE,
    BELOW,
    OPEN,
    STACK,
    UP,
    Stack,
    at,
    duplicate,
    has_room,
    whole_set,
)
from geopac_dist.geometry.search.tiles.proof import MAX_OPEN, TILES, Tiles, rule_out
from geopac_dist.geometry.search.tree import NONE, WALK, Span, Visit, Walk

_IMPOSSIBLE = -(2**62)
_UNBOUNDED = 2**62
_NO_ROOM = -2

# What a node costs beside the tests of its points, in such tests.
_NODE_WORK = 800

# Tiles do not pay on an easy round, nor where many points share a plane. So a tree tries them only
# while it has credit. It starts in debt, earns this share of its work on cones and half that of
# each proof that holds, and loses the work of each proof that fails.
_CREDIT_SHARE = 10
_FIRST_DEBT, _FIRST_DEBT_PER_POINT = 50_000, 10


class ConeTree:
    """The tree of cones over the points of `store`."""

    def __init__(self, store: Frames, score: Score) -> None:
        self._store = store
        self._score = score.scorer()
        self._n, self._d = int(store.frames[0]["size"]), len(store.floor)
        self._stack = Stack.empty(self._n, self._d, height=32 * self._d)
        self._tiles = Tiles.empty(self._n, self._d)
        self._credit = -_FIRST_DEBT - _FIRST_DEBT_PER_POINT * self._n

    def visit(
        self, span: Span, min_gain: int, optimism: float, budget: int, *, limited: bool = False
    ) -> Visit:
        tiled = optimism == 1 and not limited
        while True:
            height = len(self._stack.nodes)
            walk = Walk.of(span, min_gain, optimism, budget, self._d, height)
            credit = self._credit if tiled else _IMPOSSIBLE
            gain, best_depth, paused_depth, work, credit = _walk(
                self._store, self._stack, self._score, walk, self._tiles, credit
            )
            if tiled:
                self._credit = credit
            if paused_depth != _NO_ROOM:
                return walk.result(gain, best_depth, paused_depth, work)
            self._stack = Stack.empty(self._n, self._d, 2 * height)


@kernel(FRAMES, STACK, SCORER, WALK, TILES, INT)
def _walk(
    store: Frames, stack: Stack, score: Scorer, walk: Walk, tiles: Tiles, credit: int
) -> tuple[int, int, int, int, int]:
    d = len(store.floor)
    min_gain = walk.min_gain
    best_depth, work, top = NONE, 0, 0
    _plant(stack, store.frames[0])
    while top >= 0:
        node = stack.nodes[top]
        if not _promising(node.bound, node.guess, min_gain, walk.optimism):
            top -= 1
            continue
        if node.depth:
            walk.path[node.depth - 1] = node.digit
        if work > walk.budget and not node.guided:
            _note_forks(stack, top, walk)
            return min_gain - 1, best_depth, node.depth, work, credit
        if not has_room(stack, node):
            return 0, NONE, _NO_ROOM, work, credit
        if node.depth < d:
            top = _choose_sign(stack, top, walk)
            continue
        if credit >= 0 and _suits_tiles(node, d, min_gain):
            ruled_out, spent = rule_out(tiles, store, stack, top, score, min_gain)
            work += spent
            if ruled_out:
                credit += spent // 2
                top -= 1
                continue
            credit -= spent
            node.max_open = node.n_open * 4 // 5

        _refresh(store, stack, top, score)
        if node.n_open:
            spent = _NODE_WORK + store.frames[node.level].size
            work += spent
            credit += spent // _CREDIT_SHARE
            top = _halve(store, stack, top, score, walk, min_gain)
            continue
        work += store.frames[0].size
        if node.bound >= min_gain and _centre_gain(store, stack, top, score) == node.bound:
            min_gain, best_depth = node.bound + 1, node.depth
            for k in range(node.depth):
                walk.best_path[k] = walk.path[k]
            for k in range(d + 1):
                walk.best_plane[k] = stack.plane[k]
        top -= 1
    return min_gain - 1, best_depth, NONE, work, credit


@inline
def _promising(bound: int, guess: float, min_gain: int, optimism: float) -> bool:
    return bound >= min_gain and (optimism == 1 or guess + optimism * (bound - guess) >= min_gain)


@inline
def _suits_tiles(node: Record, d: int, min_gain: int) -> bool:
    """Return whether the node is a cone, all in the span, that a few cuts would not settle."""
    if node.depth <= d or node.guided or not LANES <= node.n_open <= node.max_open:
        return False
    return bool(node.bound - min_gain >= 0.15 * (node.bound - node.guess))


@inline
def _plant(stack: Stack, frame: Record) -> None:
    """Make the root, whose corners are the unit vectors."""
    root = stack.nodes[0]
    corners = len(stack.plane)
    root.bound, root.guess, root.words, root.guided = _UNBOUNDED, _UNBOUNDED, n_words(frame), 1
    root.n_open = root.level = root.first_word = root.depth = root.digit = 0
    root.pivot, root.max_open = NONE, MAX_OPEN
    for k in range(corners):
        for axis in range(corners):
            stack.corners[0, k, axis] = k == axis


@inline
def _choose_sign(stack: Stack, top: int, walk: Walk) -> int:
    """Branch on the sign of one weight, as the first d levels do. Return the new top.

    The offset stays positive, because a plane and its negative make the same split.
    """
    axis = stack.nodes[top].depth
    keep_first, keep_second = _in_span(stack.nodes[top], walk)
    if keep_first and keep_second:
        duplicate(stack, top)
    for digit in range(int(keep_second), int(not keep_first) - 1, -1):
        stack.corners[top, axis, axis] = 1 - 2 * digit
        _descend(stack.nodes[top], digit, walk)
        top += 1
    return top - 1


@inline
def _in_span(node: Record, walk: Walk) -> tuple[bool, bool]:
    """Return whether the node's first child, and its second, hold some of the walk's span."""
    if not node.guided or node.depth >= len(walk.start):
        return True, True
    first = walk.start[node.depth] == 0
    return first, not first or walk.forks[node.depth] == 1


@inline
def _note_forks(stack: Stack, top: int, walk: Walk) -> None:
    """Each node under the top is the second child of one of the top node's ancestors."""
    for depth in range(len(walk.forks)):
        walk.forks[depth] = 0
    for k in range(top):
        walk.forks[stack.nodes[k].depth - 1] = 1


@inline
def _descend(node: Record, digit: int, walk: Walk) -> None:
    node.guided = node.guided and node.depth < len(walk.start) and walk.start[node.depth] == digit
    node.digit = digit
    node.depth += 1


@inline
def _refresh(store: Frames, stack: Stack, top: int, score: Scorer) -> None:
    """Make the node's sets if it is an orthant, or if it is time for a smaller frame."""
    node, sets, d = stack.nodes[top], stack.sets, len(store.floor)
    size = store.frames[node.level].size
    if node.depth > d:
        if not node.n_open or node.n_open * SHRINK > size or size <= LANES:
            return
        shrink(store, node.level, score, whole_set(sets, node, UP), whole_set(sets, node, OPEN))
        node.level, node.pivot = node.level + 1, NONE
    frame = store.frames[node.level]
    node.words, node.n_open = n_words(frame), 0
    for word in range(node.words):
        sets[at(node, UP, word)] = whole_word(frame, word)
    for k in range(d + 1):
        corner = stack.corners[top, k]
        slack = slack_of(corner, store.floor)
        for word in range(node.words):
            above, below = sides(store.blocks, frame, word, whole_word(frame, word), corner, slack)
            sets[at(node, ABOVE + 2 * k, word)], sets[at(node, BELOW + 2 * k, word)] = above, below
            sets[at(node, UP, word)] &= ~below
    # Every point is above some corner: it was open, or the corner is an orthant's last.
    for word in range(node.words):
        sets[at(node, OPEN, word)] = whole_word(frame, word) & ~sets[at(node, UP, word)]
        node.n_open += popcount(sets[at(node, OPEN, word)])
    if not node.n_open:
        node.bound = 0  # All on one side.


@pasted
def _halve(store: Frames, stack: Stack, top: int, score: Scorer, walk: Walk, min_gain: int) -> int:
    """Replace the top node by its promising children, the likelier on top. Return the new top."""
    frame = store.frames[stack.nodes[top].level]
    draft = stack.draft
    replaced = choose_cut(store, stack, top, score)
    n_open = _draft_children(store, stack, top, replaced[0], replaced[1])
    rates = (
        rate(store, frame, score, draft[0, UP], draft[0, OPEN]),
        rate(store, frame, score, draft[1, UP], draft[1, OPEN]),
    )
    worthy = (
        n_open[0] != NONE and _promising(rates[0][0], rates[0][1], min_gain, walk.optimism),
        n_open[1] != NONE and _promising(rates[1][0], rates[1][1], min_gain, walk.optimism),
    )
    first = int(rates[1][0] + rates[1][1] > rates[0][0] + rates[0][1])
    keep_first, keep_second = _in_span(stack.nodes[top], walk)
    keep_first, keep_second = keep_first & worthy[first], keep_second & worthy[1 - first]
    if keep_first and keep_second:
        duplicate(stack, top)
    for digit in range(int(keep_second), int(not keep_first) - 1, -1):
        node = stack.nodes[top]
        child = first ^ digit
        _adopt(stack, top, child, replaced[child])
        _descend(node, digit, walk)
        node.bound, node.guess = rates[child]
        node.n_open = n_open[child]
        top += 1
    return top - 1


@inline
def _draft_children(store: Frames, stack: Stack, top: int, i: int, j: int) -> tuple[int, int]:
    """Draft the children in which the new corner replaces corner `i`, and corner `j`.

    Return the number of open points in each, or NONE if some point lies on all of its corners,
    so that none of its planes has a margin.
    """
    node, sets, draft = stack.nodes[top], stack.sets, stack.draft
    frame = store.frames[node.level]
    slack = slack_of(stack.plane, store.floor)
    n_first = n_second = flat_first = flat_second = 0
    for word in range(node.words):
        open_ = sets[at(node, OPEN, word)]
        above, below = sides(store.blocks, frame, word, open_, stack.plane, slack)
        draft[0, ABOVE, word], draft[0, BELOW, word] = above, below
        for k in range(len(stack.plane)):
            shared = -int((k != i) & (k != j))
            above |= sets[at(node, ABOVE + 2 * k, word)] & shared
            below |= sets[at(node, BELOW + 2 * k, word)] & shared
        for child in range(2):
            kept = i if child else j
            some_above = above | sets[at(node, ABOVE + 2 * kept, word)]
            some_below = below | sets[at(node, BELOW + 2 * kept, word)]
            draft[child, UP, word] = sets[at(node, UP, word)] | open_ & ~some_below
            draft[child, OPEN, word] = still_open = open_ & some_above & some_below
            flat = open_ & ~(some_above | some_below)
            if child:
                n_second, flat_second = n_second + popcount(still_open), flat_second | flat
            else:
                n_first, flat_first = n_first + popcount(still_open), flat_first | flat
    return NONE if flat_first else n_first, NONE if flat_second else n_second


@inline
def _adopt(stack: Stack, top: int, child: int, corner: int) -> None:
    """Make the node into a drafted child, in which the new corner replaces `corner`."""
    node, sets, draft = stack.nodes[top], stack.sets, stack.draft
    for word in range(node.words):
        sets[at(node, UP, word)] = draft[child, UP, word]
        sets[at(node, OPEN, word)] = draft[child, OPEN, word]
        sets[at(node, ABOVE + 2 * corner, word)] = draft[0, ABOVE, word]
        sets[at(node, BELOW + 2 * corner, word)] = draft[0, BELOW, word]
    for axis in range(len(stack.plane)):
        stack.corners[top, corner, axis] = stack.plane[axis]


@inline
def _centre_gain(store: Frames, stack: Stack, top: int, score: Scorer) -> int:
    """Return the gain of a leaf's central plane, left in `stack.plane`, if it clears all points.

    A leaf can be a sliver that only rounding made. This keeps such a one from being the answer.
    """
    corners = len(stack.plane)
    frame = store.frames[0]
    draft = stack.draft[0]
    for axis in range(corners):
        stack.plane[axis] = 0.0
        for k in range(corners):
            stack.plane[axis] += stack.corners[top, k, axis]
    slack = slack_of(stack.plane, store.floor)
    for word in range(n_words(frame)):
        everyone = whole_word(frame, word)
        above, below = sides(store.blocks, frame, word, everyone, stack.plane, slack)
        if above | below != everyone:
            return _IMPOSSIBLE
        draft[UP, word], draft[OPEN, word] = above, 0
    return rate(store, frame, score, draft[UP], draft[OPEN])[0]
