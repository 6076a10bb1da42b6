"""Running a stored trial again."""

import pytest
import xarray as xr

import geopac_dist as gp


def test_a_replay_gives_the_stored_trial(wide):
    archive, grid = wide
    (snapshot,) = (archive / "tiny" / "snapshots").iterdir()
    where = {"learner": "greedy", "d": 2, "m": 30, "trial": 1}
    cell = grid.sel(problem="union/cauchy/flip", eta=0.3, **where)
    for played in (
        gp.replay(cell),
        gp.replay(
            xr.open_zarr(snapshot), target="union", distribution="cauchy", eta=0.1 + 0.2, **where
        ),
    ):
        assert (played.error, played.n_test) == (cell.error, cell.n_test)
        assert len(played.learner.hyperplanes_) == cell.n_concepts
        assert played.X.shape == (30, 2)
        assert (played.target(played.X) != played.y).any()
    with pytest.raises(ValueError, match="Say which problem"):
        gp.replay(grid, **where)
    with pytest.raises(ValueError, match="no such m"):
        gp.replay(cell, m=31)
