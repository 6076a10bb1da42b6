"""Slow and obvious twins of the fast code. They share nothing with it, and use exact arithmetic."""

import functools
import itertools
import math
from collections import Counter
from fractions import Fraction

import numpy as np
from scipy.special import xlogy


def all_splits(points):
    """Every set of the points that a halfspace cuts off, as a boolean array with a row for each."""
    exact = [list(map(Fraction, point)) for point in np.asarray(points).tolist()]
    unit = math.lcm(*(x.denominator for point in exact for x in point))
    points = [tuple(int(x * unit) for x in point) for point in exact]
    sets = _splits(frozenset(points))
    return np.array([[point in chosen for point in points] for chosen in sets])


@functools.lru_cache(maxsize=100_000)
def _splits(points):
    """A halfspace can be moved until its plane is spanned by points, and then tilted off them."""
    ordered = sorted(points)
    _, columns = _echelon([(1, *point) for point in ordered])
    rank = len(columns) - 1
    if len(points) == rank + 1:
        subsets = (itertools.combinations(ordered, k) for k in range(len(points) + 1))
        return set(map(frozenset, itertools.chain.from_iterable(subsets)))
    lifted = {point: [(1, *point)[k] for k in columns] for point in ordered}
    found, seen = set(), set()
    for spanning in itertools.combinations(ordered, rank):
        normal = _normal([lifted[point] for point in spanning])
        if normal is None:
            continue
        height = {p: sum(a * b for a, b in zip(normal, lifted[p], strict=True)) for p in ordered}
        on = frozenset(point for point in ordered if height[point] == 0)
        if on not in seen:
            seen.add(on)
            above = frozenset(point for point in ordered if height[point] > 0)
            for part in _splits(on):
                found |= {above | part, points - above - part}
    return found


def _echelon(rows):
    """A whole multiple of the reduced row echelon form (by Bareiss), and its pivot columns."""
    rows, pivots, previous = list(rows), [], 1
    for column in range(len(rows[0])):
        top = len(pivots)
        found = next((k for k in range(top, len(rows)) if rows[k][column]), None)
        if found is not None:
            rows[top], rows[found] = rows[found], rows[top]
            pivot = rows[top][column]
            for k, row in enumerate(rows):
                if k != top:
                    pairs = zip(row, rows[top], strict=True)
                    rows[k] = [(pivot * a - row[column] * b) // previous for a, b in pairs]
            pivots.append(column)
            previous = pivot
    return rows, pivots


def _normal(rows):
    """The vector orthogonal to r rows of length r + 1, or None if they are dependent."""
    reduced, pivots = _echelon(rows)
    if len(pivots) < len(rows):
        return None
    (free,) = set(range(len(rows) + 1)) - set(pivots)
    normal = {column: -row[free] for column, row in zip(pivots, reduced, strict=True)}
    normal[free] = reduced[0][pivots[0]]
    return [normal[k] for k in range(len(rows) + 1)]


def pair_gains(splits, y, together, like_penalty=0, unlike_reward=1):
    """For each split, its score over a list of the pairs that `together[i, j]` marks."""
    i, j = np.nonzero(np.triu(together, 1))
    worth = np.where(y[i] != y[j], unlike_reward, -like_penalty)
    return (splits[:, i] != splits[:, j]) @ worth


def entropy_gains(splits, y, cell):
    """For each split, the nats by which it lowers the entropy of the labels given their cells."""

    def entropy(members):
        n, pos = members.sum(axis=-1), (members & y).sum(axis=-1)
        return xlogy(n, n) - xlogy(pos, pos) - xlogy(n - pos, n - pos)

    cells = (cell == name for name in np.unique(cell))
    return sum(entropy(own) - entropy(own & splits) - entropy(own & ~splits) for own in cells)


def planar_splits(X):
    """Every split of some hundred points of the plane in general position, in floats."""
    splits = []
    for i, j in itertools.combinations(range(len(X)), 2):
        left = np.tile((X - X[i]) @ ((X[j] - X[i])[::-1] * [1, -1]) > 0, (4, 1))
        left[:, i], left[:, j] = [0, 0, 1, 1], [0, 1, 0, 1]
        splits.append(left)
    return np.concatenate(splits)


def best_pair_gain_2d(X, y, cell):
    """The best gain for some hundred points of the plane in general position, in floats."""
    best, member = 0, np.eye(cell.max() + 1)[cell]
    pos, neg = member * y[:, None], member * ~y[:, None]
    for i in range(len(X) - 1):
        others = np.arange(i + 1, len(X))
        offsets = X - X[i]
        left = np.outer(offsets[others, 0], offsets[:, 1]) > np.outer(
            offsets[others, 1], offsets[:, 0]
        )
        for first, second in itertools.product([False, True], repeat=2):
            left[:, i], left[np.arange(len(others)), others] = first, second
            a, b = left @ pos, left @ neg
            best = max(best, (a * (neg.sum(0) - b) + (pos.sum(0) - a) * b).sum(axis=1).max())
    return int(best)


def sides(X, planes):
    """The side of each point for each row (w, b), as the manual tells users to find it."""
    return np.asarray(X) @ planes[:, :-1].T > planes[:, -1]


def nearest_cell_labels(planes, X, y, points):
    """The label of each point by a vote of the examples whose cells are fewest planes away."""
    cells = [tuple(row) for row in sides(X, planes)]
    label_of = dict(zip(cells, y, strict=True))
    labels = []
    for row in sides(points, planes):
        distances = [sum(row != cell) for cell in cells]
        nearest = [c for c, far in zip(cells, distances, strict=True) if far == min(distances)]
        votes = Counter(bool(label_of[cell]) for cell in nearest)
        labels.append(votes[True] > votes[False])
    return np.array(labels)


def threshold_splits(X):
    """Every set of the points that one coordinate cuts off."""
    return np.array([column > value for column in np.transpose(X) for value in column])


def box_splits(X):
    """Every set of the points that an axis-parallel box holds."""
    sets = np.ones((1, len(X)), bool)
    for column in np.transpose(X):
        ends = itertools.combinations_with_replacement(np.unique(column), 2)
        slabs = np.array([(low <= column) & (column <= high) for low, high in ends])
        sets = np.unique((sets[:, None] & slabs).reshape(-1, len(X)), axis=0)
    return sets


def ball_splits(X):
    """Every set of the points that a ball holds, and its complement."""
    points = [list(map(Fraction, point)) for point in np.asarray(X).tolist()]
    return all_splits([[*point, sum(x * x for x in point)] for point in points])
