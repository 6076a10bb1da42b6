"""L-BFGS on the loss of soft planes.

It is compiled whole because a step on a small sample takes microseconds, and because the rounding
of SciPy's optimiser depends on the machine's BLAS. The loss itself is only ever compared, so the
last bit of its logarithm does not enter the result.
"""

import math
from typing import NamedTuple

import numpy as np

from geopac_dist._typing import Floats
from geopac_dist.geometry.jit import FLOAT, INT, array, inline, kernel, struct
from geopac_dist.geometry.planes import dot
from geopac_dist.geometry.soft.blocks import BLOCKS, Blocks
from geopac_dist.geometry.soft.loss import WORKSPACE, Workspace, loss_and_gradient

# The past steps from which the curvature is estimated.
_MEMORY = 6

# A step must bring this share of the fall that its slope promises, or it is halved.
_SUFFICIENT_FALL = 1e-4
_MAX_HALVINGS = 10

# Progress is judged after so many steps.
_PATIENCE = 5


class SoftPlanes(NamedTuple):
    """The parameters of the model in `loss.py`."""

    planes: Floats  #: Of shape (k, columns). The longer a row is, the sharper is its plane.
    table: Floats  #: Of shape (2^k,).


class _History(NamedTuple):
    """The last steps, in a ring: step t is in row t % _MEMORY."""

    steps: Floats
    changes: Floats  #: What each step did to the gradient.
    curvatures: Floats  #: The product of each step with its change.
    shares: Floats  #: Room for the first loop's coefficients.


def descend(
    start: SoftPlanes, blocks: Blocks, penalty: float, max_steps: int, min_fall: float
) -> SoftPlanes:
    """Lower the loss plus `penalty * |planes|^2 / 2`, until a few steps gain under `min_fall`."""
    k, columns = start.planes.shape
    parameters = np.append(start.planes, start.table)
    history = _History(*np.empty((2, _MEMORY, len(parameters))), *np.empty((2, _MEMORY)))
    vectors = np.empty((4, len(parameters)))
    work = Workspace.of_size(k, columns)
    _descend(parameters, blocks, penalty, max_steps, min_fall, work, history, vectors)
    return SoftPlanes(parameters[: k * columns].reshape(k, columns), parameters[k * columns :])


_HISTORY = struct(_History, *[array(float, 2)] * 2, *[array(float)] * 2)


@kernel(array(float), BLOCKS, FLOAT, INT, FLOAT, WORKSPACE, _HISTORY, array(float, 2))
def _descend(
    parameters: Floats,
    blocks: Blocks,
    penalty: float,
    max_steps: int,
    min_fall: float,
    work: Workspace,
    history: _History,
    vectors: Floats,
) -> None:
    gradient, direction, trial, trial_gradient = vectors[0], vectors[1], vectors[2], vectors[3]
    loss = earlier_loss = loss_and_gradient(parameters, blocks, penalty, work, gradient)
    remembered = 0
    for step in range(1, max_steps + 1):
        _set_direction(direction, gradient, history, remembered)
        slope = dot(direction, gradient)
        length = 1.0
        for _ in range(_MAX_HALVINGS):
            for i in range(len(trial)):
                trial[i] = parameters[i] + length * direction[i]
            trial_loss = loss_and_gradient(trial, blocks, penalty, work, trial_gradient)
            if trial_loss < loss + _SUFFICIENT_FALL * length * slope:
                break
            length /= 2
        else:
            return
        row = remembered % _MEMORY
        for i in range(len(trial)):
            history.steps[row, i] = trial[i] - parameters[i]
            history.changes[row, i] = trial_gradient[i] - gradient[i]
            parameters[i] = trial[i]
            gradient[i] = trial_gradient[i]
        history.curvatures[row] = dot(history.steps[row], history.changes[row])
        # Where the loss is concave the history would point uphill, so it starts again.
        remembered = remembered + 1 if history.curvatures[row] > 0 else 0
        loss = trial_loss
        if step % _PATIENCE == 0:
            if earlier_loss - loss < min_fall:
                return
            earlier_loss = loss


@inline
def _set_direction(direction: Floats, gradient: Floats, history: _History, remembered: int) -> None:
    """Write the quasi-Newton step, by Nocedal's two loops. With no history it has length 1."""
    for i in range(len(direction)):
        direction[i] = -gradient[i]
    oldest = max(remembered - _MEMORY, 0)
    for past in range(remembered - 1, oldest - 1, -1):
        row = past % _MEMORY
        history.shares[row] = dot(history.steps[row], direction) / history.curvatures[row]
        _add_multiple(direction, -history.shares[row], history.changes[row])
    if remembered:
        row = (remembered - 1) % _MEMORY
        scale = history.curvatures[row] / dot(history.changes[row], history.changes[row])
    else:
        scale = 1 / math.sqrt(dot(gradient, gradient))
    for i in range(len(direction)):
        direction[i] *= scale
    for past in range(oldest, remembered):
        row = past % _MEMORY
        share = dot(history.changes[row], direction) / history.curvatures[row]
        _add_multiple(direction, history.shares[row] - share, history.steps[row])


@inline
def _add_multiple(vector: Floats, factor: float, other: Floats) -> None:
    for i in range(len(vector)):
        vector[i] += factor * other[i]
