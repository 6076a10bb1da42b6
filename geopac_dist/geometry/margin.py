"""The plane with the widest margin for a given split, if any plane makes that split.

It minimises `|w|^2 + (c / _OFFSET_SCALE)^2` subject to `side * (w @ z + c) >= _required_margin(z)`
at every point, by the dual active-set method of Goldfarb and Idnani (1983). The method can go on
from its last answer when the split gains a point.
"""

from typing import NamedTuple

import numpy as np

from geopac_dist._typing import Floats, Ints
from geopac_dist.geometry.jit import array, constant, inline, kernel, struct
from geopac_dist.geometry.planes import TOLERANCE, clear_side, dot, slack_of

# The offset is nearly free. Freeing it wholly would need differences of points, and those lose
# everything to one outlier.
_OFFSET_SCALE = 64.0

# A normal counts as a combination of others when less than this share of it is left over.
_DEPENDENT = 1e-14


class Solver(NamedTuple):
    """Several states of the method, by number, and the scratch space that they share."""

    planes: Floats  #: (states, d + 1).
    sizes: Ints  #: The number of active constraints in each state.
    points: Ints  #: The point of each active constraint.
    weights: Floats  #: Their Lagrange multipliers.
    basis: Floats
    triangle: Floats
    shares: Floats

    @classmethod
    def empty(cls, n: int, d: int, states: int) -> "Solver":
        """Make room for `n` points in `d` dimensions. No state has a constraint yet."""
        room = min(n, d + 1) + 1
        return cls(
            planes=np.zeros((states, d + 1)),
            sizes=np.zeros(states, np.int64),
            points=np.zeros((states, room), np.int64),
            weights=np.zeros((states, room)),
            basis=np.empty((room, d + 1)),
            triangle=np.empty((room, room)),
            shares=np.empty(room),
        )


SOLVER = struct(
    Solver,
    array(float, 2),
    array(np.int64),
    array(np.int64, 2),
    *[array(float, 2)] * 3,
    array(float),
)


def widest_plane(z: Floats, sides: Ints, floor: Floats) -> Floats | None:
    """Return the plane `(w, c)` farthest from the points, with side 1 above it and -1 below."""
    solver = Solver.empty(z.shape[0], z.shape[1], states=1)
    return solver.planes[0] if _widen(solver, z, sides, floor) else None


@kernel(SOLVER, constant(float, 2), constant(np.int64), constant(float))
def _widen(solver: Solver, z: Floats, sides: Ints, floor: Floats) -> bool:
    return separate(solver, 0, z, sides, floor)


@inline
def copy_state(solver: Solver, source: int, target: int) -> None:
    """Make one state the same as another."""
    solver.sizes[target] = solver.sizes[source]
    for k in range(solver.planes.shape[1]):
        solver.planes[target, k] = solver.planes[source, k]
    for k in range(solver.sizes[source]):
        solver.weights[target, k] = solver.weights[source, k]
        solver.points[target, k] = solver.points[source, k]


@inline
def separate(solver: Solver, state: int, z: Floats, sides: Ints, floor: Floats) -> bool:
    """Move a state to the widest plane for `sides`, where 0 leaves a point free.

    Return whether that plane exists and clears the points.
    """
    d = z.shape[1]
    plane = solver.planes[state]
    for step in range(1000 + 100 * d):  # It ends long before, unless rounding makes it cycle.
        worst, worst_ratio = -1, 0.999
        for i in range(len(z)):
            if sides[i]:
                margin = sides[i] * (dot(plane, z[i]) + plane[d])
                required = _required_margin(z[i])
                if margin < worst_ratio * required:
                    worst, worst_ratio = i, margin / required
        if worst < 0:
            slack = slack_of(plane, floor)
            clear = True
            for i in range(len(z)):
                clear &= sides[i] == 0 or clear_side(plane, z[i], slack) == sides[i]
            return clear
        too_narrow = dot(plane, plane[:d]) * TOLERANCE**2 > 1
        known = solver.sizes[state] if step else 0
        if too_narrow or not _enforce(solver, state, z, sides, worst, known):
            break
    return False


@inline
def _required_margin(z: Floats) -> float:
    """Return the margin asked of a point. An outlier needs more, as it is rounded more coarsely."""
    size = 1024.0
    for k in range(len(z)):
        size = max(size, abs(z[k]))
    return size / 1024


@inline
def _enforce(solver: Solver, state: int, z: Floats, sides: Ints, point: int, known: int) -> bool:
    """Activate one point's constraint, dropping those in its way. Return whether it can hold.

    The first `known` constraints are already in the basis.
    """
    plane, points, weights = solver.planes[state], solver.points[state], solver.weights[state]
    d = z.shape[1]
    q = solver.sizes[state]
    points[q], weights[q] = point, 0.0
    while True:
        length = _factorise(solver.basis, solver.triangle, z, sides, points, known, q)
        shares = solver.shares
        # The coefficients of the new normal on the active ones, by back-substitution.
        for k in range(q):
            shares[k] = solver.triangle[q, k]
        for j in range(q - 1, -1, -1):
            shares[j] /= solver.triangle[j, j]
            for k in range(j):
                shares[k] -= shares[j] * solver.triangle[j, k]
        blocking, partial = -1, np.inf
        for k in range(q):
            if shares[k] > 0 and weights[k] / shares[k] < partial:
                blocking, partial = k, weights[k] / shares[k]
        free = length > 0 and q + 1 < len(weights)
        lacking = _required_margin(z[point]) - sides[point] * (dot(plane, z[point]) + plane[d])
        full = lacking / length**2 if free else np.inf
        step = min(full, partial)
        if not step < np.inf:
            return False
        if free:
            for k in range(d + 1):
                plane[k] += step * length * solver.basis[q, k] * (_OFFSET_SCALE if k == d else 1.0)
        for k in range(q):
            weights[k] -= step * shares[k]
        weights[q] += step
        if full <= partial:
            solver.sizes[state] = q + 1
            return True
        for k in range(blocking, q):
            points[k], weights[k] = points[k + 1], weights[k + 1]
        known, q = blocking, q - 1


@inline
def _factorise(
    basis: Floats, triangle: Floats, z: Floats, sides: Ints, points: Ints, known: int, q: int
) -> float:
    """Extend the QR factorisation of the normals from `known` to `q`.

    Return the length of the part of normal `q` that is orthogonal to the others, or 0 if that is
    only rounding.
    """
    d = z.shape[1]
    length = 0.0
    for j in range(known, q + 1):
        normal = basis[j]
        for k in range(d + 1):
            normal[k] = sides[points[j]] * (_OFFSET_SCALE if k == d else z[points[j], k])
        for i in range(j):
            triangle[j, i] = 0.0
        whole = left = dot(normal, normal)
        for _ in range(2):  # Gram-Schmidt stays orthogonal if done twice when much cancels.
            before = left
            for i in range(j):
                share = dot(basis[i], normal)
                triangle[j, i] += share
                for k in range(d + 1):
                    normal[k] -= share * basis[i, k]
            left = dot(normal, normal)
            if left > before / 100:
                break
        triangle[j, j] = np.sqrt(left)
        length = triangle[j, j] if left > whole * _DEPENDENT**2 else 0.0
        for k in range(d + 1):
            normal[k] /= triangle[j, j]
    return length
