"""The compiled loss of soft planes, its descent and its frame, against plain NumPy."""

import itertools

import numba
import numpy as np
import pytest
from scipy.optimize import minimize

from geopac_dist.geometry.cloud import Cloud
from geopac_dist.geometry.jit import FLOAT, array
from geopac_dist.geometry.soft.blocks import BLOCKS, Blocks, aligned_rows
from geopac_dist.geometry.soft.descent import SoftPlanes, descend
from geopac_dist.geometry.soft.frame import Frame
from geopac_dist.geometry.soft.lanes import LANES
from geopac_dist.geometry.soft.loss import (
    CERTAINTY,
    TABLE_PENALTY,
    WORKSPACE,
    Workspace,
    loss_and_gradient,
)
from tests.support.samples import CLOUDS, DISGUISES, parity, seeded

PENALTY = 0.3


@pytest.fixture(scope="module")
def compiled_loss():
    """The loss alone. The package has it only inside the descent."""
    signature = array(float), BLOCKS, FLOAT, WORKSPACE, array(float)
    return numba.njit(signature, error_model="numpy")(loss_and_gradient)


def plain_loss(parameters, Z, positive, k):
    """The loss as a sum over all cells, in double precision."""

    def probability(h):
        return (1 + CERTAINTY * h / np.sqrt(1 + h**2)) / 2

    planes, table = parameters[: -(2**k)].reshape(k, -1), parameters[-(2**k) :]
    above = probability(Z @ planes.T)
    p = sum(
        probability(t) * np.where(sides, above, 1 - above).prod(axis=1)
        for t, sides in zip(table, itertools.product([False, True], repeat=k), strict=True)
    )
    penalties = PENALTY * (planes**2).sum() + TABLE_PENALTY * (table**2).sum()
    return penalties / 2 - np.log(2 * np.where(positive, p, 1 - p)).sum()


def blocks_of(Z, positive):
    padding = -len(Z) % LANES
    points = np.pad(Z, ((0, padding), (0, 0))).reshape(-1, LANES, Z.shape[1]).transpose(0, 2, 1)
    labels = np.pad(np.where(positive, 1, -1), (0, padding)).reshape(-1, LANES)
    return Blocks(np.ascontiguousarray(points, np.float32), labels.astype(np.float32))


@pytest.mark.parametrize(
    ("m", "columns", "k", "size"),
    [(1, 2, 1, 1), (31, 3, 2, 1), (256, 4, 3, 0.1), (257, 2, 5, 3), (700, 9, 4, 1), (90, 3, 7, 30)],
)
def test_the_loss_is_numpy_s_and_its_gradient_is_that_of_finite_differences(
    compiled_loss, m, columns, k, size
):
    rng = seeded(m, k)
    Z, positive = rng.normal(size=(m, columns)), rng.random(m) < 0.4
    parameters = size * rng.normal(size=k * columns + 2**k)
    gradient = np.full_like(parameters, np.nan)
    work = Workspace.of_size(k, columns)
    loss = compiled_loss(parameters, blocks_of(Z, positive), PENALTY, work, gradient)
    assert loss == pytest.approx(plain_loss(parameters, Z, positive, k), rel=1e-5, abs=1e-4)
    differences = [
        plain_loss(parameters + step, Z, positive, k)
        - plain_loss(parameters - step, Z, positive, k)
        for step in 1e-5 * np.eye(len(parameters))
    ]
    assert gradient == pytest.approx(np.array(differences) / 2e-5, rel=1e-3, abs=1e-4)


def test_the_loss_stays_finite_when_sharp_planes_get_every_label_wrong(compiled_loss):
    Z = np.ones((1000, 1))
    parameters = np.full(9 + 2**9, 1e6)
    gradient = np.empty_like(parameters)
    blocks = blocks_of(Z, np.zeros(1000, bool))
    loss = compiled_loss(parameters, blocks, PENALTY, Workspace.of_size(9, 1), gradient)
    assert loss == pytest.approx(plain_loss(parameters, Z, False, 9))
    assert np.isfinite(gradient).all()


def test_the_descent_ends_where_scipy_s_does():
    X, positive = parity(300, d=3, s=1, eta=0.1)
    Z = np.column_stack([np.ones(300), 3 * X - 1.5])
    start = SoftPlanes(np.full((1, 4), 0.1), np.array([-1.0, 1.0]))
    found = descend(start, blocks_of(Z, positive), PENALTY, max_steps=200, min_fall=1e-6)
    best = minimize(plain_loss, np.append(*start), (Z, positive, 1))
    assert plain_loss(np.append(*found), Z, positive, 1) == pytest.approx(best.fun, abs=1e-2)
    assert best.fun < plain_loss(np.append(*start), Z, positive, 1) - 50


def test_a_descent_from_a_stationary_point_stays_there():
    blocks = Blocks(np.zeros((1, 2, LANES), np.float32), aligned_rows(1))
    found = descend(SoftPlanes(np.zeros((2, 2)), np.zeros(4)), blocks, PENALTY, 10, 0.0)
    assert not np.append(*found).any()


@pytest.mark.parametrize("disguise", DISGUISES)
@pytest.mark.parametrize("cloud", ["cauchy", "log-normal", "far clusters", "thin"])
def test_a_plane_has_the_same_points_above_it_in_both_coordinates(cloud, disguise):
    rng = seeded(cloud, disguise)
    X = DISGUISES[disguise](rng, CLOUDS[cloud](rng, 100, 3))
    positive = rng.random(100) < 0.5
    frame = Frame.of(X, Cloud.of(X, positive).scale)
    plane = rng.normal(size=4)
    (heights,) = frame.blocks(X, positive).heights(plane[None])[:, :100]
    row = frame.to_row(plane)
    clear = np.abs(heights) > 0.02
    assert clear.sum() > 80
    assert np.array_equal((X @ row[:-1] > row[-1])[clear], heights[clear] > 0)
    assert frame.from_row(row) == pytest.approx(plane / np.linalg.norm(plane), abs=0.05)


def test_a_frame_makes_a_thin_slanted_cloud_round():
    X = CLOUDS["thin"](seeded("round"), 640, 4)
    positive = np.zeros(640, bool)
    points = Frame.of(X, Cloud.of(X, positive).scale).blocks(X, positive).points
    spreads = np.linalg.svd(points.transpose(0, 2, 1).reshape(640, 5), compute_uv=False)
    assert spreads.max() < 1.3 * spreads.min()
