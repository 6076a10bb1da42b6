"""Teams of shards on real workers."""

import operator
import os

import pytest

from geopac_dist.engine.clusters.verified_workers import VerifiedWorkers
from geopac_dist.engine.sharding.actor import BRANCHES
from geopac_dist.engine.sharding.shards import DaskShards
from geopac_dist.engine.sharding.states import TrialLimits
from geopac_dist.engine.worker.calls import Call

pytestmark = pytest.mark.slow


def shards_of(client, limits=None):
    return DaskShards(VerifiedWorkers(client), lambda: None, limits)


def test_a_total_is_added_in_a_tree(client):
    def leaves(tree):
        if isinstance(tree, int):
            return [tree]
        assert len(tree) <= BRANCHES + 1
        return [leaf for branch in tree for leaf in leaves(branch)]

    with shards_of(client) as shards:
        team = shards.distribute(range(20))
        assert leaves(team.total(operator.mul, 3, list)) == list(range(0, 60, 3))
        with pytest.raises(TypeError, match="unsupported operand"):
            shards.distribute([1] * 8 + [None]).total(operator.mul, 3, sum)


def test_a_trials_shards_are_in_children_that_are_used_again(client):
    used = []
    for _ in range(2):
        with shards_of(client, TrialLimits(None, None)) as shards:
            team = shards.make([Call(os.getpid)] * 2)
            used.append(set(team.map(operator.add, [0, 0])))
    assert len(used[0]) == 2
    assert used[0] == used[1]
    assert not used[0] & set(client.run(os.getpid).values())


def test_an_error_in_a_child_keeps_its_type(client):
    with shards_of(client, TrialLimits(None, None)) as shards, pytest.raises(ZeroDivisionError):
        shards.distribute([1]).map(operator.truediv, [0])
