"""The best next plane for a partition."""

from dataclasses import dataclass

from geopac_dist.geometry.arrays import Floats
from geopac_dist.geometry.climb import climb
from geopac_dist.geometry.partition import Partition
from geopac_dist.geometry.rounds import Round
from geopac_dist.geometry.scores import Score
from geopac_dist.geometry.tree import Leaf, Span, Tree

# Compiled code cannot be interrupted, so it is asked for a fraction of a second at a time.
_SLICE = 2 * 10**8


@dataclass(frozen=True)
class Split:
    """A row `(w, b)` and its gain, or None and 0 if no plane gains enough."""

    plane: Floats | None
    gain: int
    exact: bool  #: False if the work limit ended the search before it had proved its answer.


def best_split(
    partition: Partition, score: Score, *, need: int = 1, work_limit: float | None = None
) -> Split:
    """The plane with the largest gain, summed over the cells, if that is at least `need` > 0.

    A search that has used `work_limit` spends at most as much again on improving its best plane.
    """
    round_ = Round(partition, score)
    if not round_:
        return Split(None, 0, exact=True)
    best, exact = _search(round_.tree, need, float("inf") if work_limit is None else work_limit)
    if not exact:
        assert work_limit is not None
        best = climb(round_, best, need, int(work_limit))
    if best is None:
        return Split(None, 0, exact)
    return Split(round_.realise(best.plane), best.gain, exact)


def _search(tree: Tree, need: int, work_left: float) -> tuple[Leaf | None, bool]:
    """Walk the whole tree in each pass. Returns the best leaf, and whether the walks ended."""
    best = None
    for optimism in tree.passes:
        # A pass must find its forerunner's gain again: an earlier leaf may tie with that one.
        need = need if best is None else best.gain
        span: Span | None = Span()
        while span is not None:
            if work_left <= 0:
                return best, False
            visit = tree.visit(span, need, optimism, int(min(_SLICE, work_left)))
            if visit.best is not None:
                best, need = visit.best, visit.best.gain + 1
            span, work_left = visit.rest, work_left - visit.work
    return best, True
