"""Which trials are sharded."""

import numpy as np
import pytest

from geopac_dist.engine.sharding.choice import longest_to_shard, sharded_cells, useful_shards
from tests.support.specs import plan


@pytest.mark.parametrize(
    ("seconds", "counts", "slots", "expected"),
    [
        ([100], [1], 8, [True]),
        ([100], [8], 8, [False]),
        ([100], [200], 256, [False]),
        ([0.5], [1], 8, [False]),
        ([6, 100, 0.01, 0], [3, 1, 500, 9], 2, [False, True, False, False]),
        ([3, 100], [1000, 1], 4, [False, False]),
        ([10], [100], 256, [False]),
        ([1, 1000], [10_000, 1], 256, [False, True]),
    ],
)
def test_auto_shards_only_what_would_leave_workers_idle(seconds, counts, slots, expected):
    assert longest_to_shard(np.array(seconds, float), np.array(counts), slots).tolist() == expected


@pytest.mark.parametrize(
    ("shard", "slots", "expected"),
    [("auto", 4, [0, 1, 0, 0]), ("auto", 1, [0] * 4), (True, 4, [1, 1, 0, 0]), (False, 4, [0] * 4)],
)
def test_the_specs_choice(shard, slots, expected):
    limited = {"limited": {"use": "greedy", "work_limit": 1e9}}
    keys = {"learners": ["greedy", "limited"], "learner": limited, "trials": 1, "shard": shard}
    made = plan({"d": 3, "m": [100, 200_000]}, **keys)
    assert sharded_cells(made, made.request.cells.astype(int), slots).ravel().tolist() == expected


def test_a_short_fit_uses_few_of_many_workers():
    assert [useful_shards(256, seconds) for seconds in (0.1, 40, 10**4)] == [16, 40, 256]
    assert useful_shards(3, 0.1) == 3
