"""A small real study, with a learner that has an awkward label and fails at m = 13."""

import functools

import geopac_dist as gp
from tests.support.specs import spec

ODD = "_<b>$x^$&"


@functools.cache
def archive_in(folder):
    """Return an archive that holds the study. Tests share it, so none may write to it."""
    learners = {
        "learners": ["greedy", ODD],
        "learner": {ODD: {"use": "plugins:Faulty", "how": "raise"}},
    }
    grid = {"s": [1, 2], "m": [4, 13, 200]}
    gp.run(spec(grid, trials=12, **learners), folder / "reports", workers=0)
    return folder / "reports"
