"""Small specs, and ways to compare what they give."""

import xarray as xr

from geopac_dist.study.plan import make_plan
from geopac_dist.study.spec.schema import read_spec

TOML = """\
name = "tiny"
trials = 2
learners = ["greedy"]

[grid]
d = 2
s = 2
m = [8, 16]
"""


def spec(grid=(), **keys):
    base = {"name": "tiny", "trials": 2, "learners": ["greedy"], "test": {"max_points": 10_000}}
    return base | {"grid": {"d": 2, "s": 2, "m": [8, 16], **dict(grid)}} | keys


def plan(grid=(), **keys):
    return make_plan(read_spec(spec(grid, **keys)))


def assert_same_results(one, other):
    timings = ["seconds", "fit_seconds", "n_shards"]
    xr.testing.assert_equal(one.drop_vars(timings), other.drop_vars(timings))


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
