"""Sharded fits: in this process for any number of shards, and on real workers."""

import copy
import itertools
import os
import signal
import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client

import geopac_dist as gp
from geopac_dist.geometry.search import best_split as search
from geopac_dist.geometry.search import sharing
from geopac_dist.geometry.shards import InProcess, LocalTeam
from tests.conftest import start_cluster
from tests.support.samples import parity
from tests.support.servers import until
from tests.support.shards import Many

FITS = [
    ("greedy", {}, 500, 3, 0),
    ("greedy", {}, 30, 6, 0.2),
    ("halfspace", {}, 3000, 3, 0.1),
    ("sq", {"eta": 0.2}, 8000, 2, 0.2),
    ("sq", {}, 3000, 2, 0.1),
    ("sq", {"candidates": 32}, 20_003, 2, 0.2),
    ("refined", {}, 1000, 2, 0.15),
    ("refined", {"eta": 0, "random_state": 1}, 400, 3, 0),
    ("parallel-cover", {"shortcut": False, "random_state": 1}, 60, 2, 0.1),
    ("parallel-cover", {}, 60, 2, 0),
]


def assert_same_fit(one, other, X):
    assert len(one.hyperplanes_)
    assert np.array_equal(one.hyperplanes_, other.hyperplanes_)
    assert np.array_equal(one.predict(X), other.predict(X))
    assert [row["gain"] for row in one.trace_] == [row["gain"] for row in other.trace_]


@pytest.mark.parametrize("lattice", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("name", "params", "m", "d", "eta"), FITS)
def test_any_number_of_shards_gives_the_same_planes(name, params, m, d, eta, lattice, monkeypatch):
    X, y = parity(m, d, seed=1, eta=eta)
    X = np.round(X * 6) if lattice else X  # There, equal gains are common.
    whole = gp.make_learner(name, **params).fit(X, y)
    monkeypatch.setattr(search, "_MAX_WORK", 200_000)
    monkeypatch.setattr(sharing, "_MAX_WORK", 200_000)
    for slots in 1, 3, 16:
        assert_same_fit(gp.make_learner(name, **params).fit_on(Many(slots), X, y), whole, X)


def test_a_free_shard_waits_for_no_other_and_is_told_the_best_leaf(monkeypatch):
    monkeypatch.setattr(sharing, "_MAX_WORK", 20_000)
    held, gains, requests_meanwhile = {}, [0], []

    class OneIsStuck(LocalTeam):
        """Once a leaf is known, shard 0 answers only when no other has anything to do."""

        def exchange(self, function, requests):
            for request in requests.values():
                assert (request.best.gain if request.best else 0) == max(gains)
            if 0 in requests and max(gains):
                held[0] = requests.pop(0)
            requests_meanwhile.extend(requests if held else ())
            if not (requests or self._waiting):
                requests = {0: held.pop(0)}
            answers = super().exchange(function, requests)
            gains.extend(visit.best.gain for visit, _ in answers.values() if visit.best)
            return answers

    shards = InProcess()
    shards.replicate = lambda state: OneIsStuck([copy.copy(state) for _ in range(3)])
    X, y = parity(1000, 3, eta=0.1)
    sharded = gp.make_learner("halfspace").fit_on(shards, X, y)
    assert_same_fit(sharded, gp.make_learner("halfspace").fit(X, y), X)
    assert len(requests_meanwhile) > 20


@pytest.mark.parametrize(("name", "params", "m", "d", "eta"), FITS)
@pytest.mark.slow
def test_real_workers_give_the_same_planes(client, name, params, m, d, eta):
    X, y = parity(m, d, seed=1, eta=eta)
    sharded = gp.fit_sharded(gp.make_learner(name, **params), X, y, client)
    assert sharded.n_shards_ == 2
    assert_same_fit(sharded, gp.make_learner(name, **params).fit(X, y), X)


def lazy_sample(m, chunk):
    def block(block_info):
        start, stop = block_info[None]["array-location"][0]
        X, y = parity(m, eta=0.2)
        return np.column_stack([X, y])[start:stop]

    table = da.map_blocks(
        block, chunks=da.empty((m, 3), chunks=(chunk, 3)).chunks, meta=np.empty((0, 0))
    )
    return table[:, :2], da.where(table[:, 2] > 0, "yes", "no")


@pytest.mark.parametrize("params", [{"candidates": 32, "eta": 0.2}, {"eta": 0.2}])
@pytest.mark.slow
def test_dask_arrays(client, params):
    X, y = parity(20_001, eta=0.2)
    sharded = gp.fit_sharded(gp.make_learner("sq", **params), *lazy_sample(20_001, 3001), client)
    assert_same_fit(sharded, gp.make_learner("sq", **params).fit(X, np.where(y, "yes", "no")), X)


@pytest.mark.slow
def test_a_dask_array_with_labels_from_pandas(client):
    X, y = parity(3000, eta=0.1)
    labels, learner = pd.Series(np.where(y, "yes", "no")), gp.make_learner("sq", candidates=16)
    sharded = gp.fit_sharded(copy.copy(learner), da.from_array(X, 700), labels, client)
    assert_same_fit(sharded, learner.fit(X, labels), X)


@pytest.mark.slow
def test_examples_in_a_dask_array_never_come_to_the_driver(client):
    learner = gp.make_learner("sq", candidates=16, eta=0.2)
    gp.fit_sharded(learner, *lazy_sample(1000, 500), client)
    arrays = lazy_sample(2 * 10**6, 10**6)
    tracemalloc.start()
    gp.fit_sharded(learner, *arrays, client)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < arrays[0].nbytes / 4


@pytest.mark.parametrize(
    ("X", "y", "words"),
    [
        (np.full((10, 2), np.nan), np.arange(10) % 2, "NaN"),
        (np.ones((10, 2)), np.arange(10) % 3, "binary"),
        (np.ones((10, 2)), np.arange(9) % 2, "shapes"),
    ],
)
@pytest.mark.slow
def test_wrong_dask_arrays(client, X, y, words):
    with pytest.raises(ValueError, match=words):
        gp.fit_sharded(gp.make_learner("sq", candidates=4), da.from_array(X, 4), y, client)


@pytest.mark.slow
def test_a_work_limit_or_another_classifier_is_not_sharded(client):
    X, y = parity(300)
    assert gp.fit_sharded(gp.make_learner("greedy", work_limit=1e4), X, y, client).n_shards_ == 1
    with pytest.raises(ValueError, match="Only built-in"):
        gp.fit_sharded(gp.make_learner("plugins:Constant"), X, y, client)


@pytest.mark.slow
def test_the_sample_goes_to_a_worker_once_and_is_forgotten_afterwards(client):
    def received(dask_worker):
        return dask_worker.state.transfer_incoming_count_total

    def keys():
        return {key for held in client.has_what().values() for key in held}

    before, others = sum(client.run(received).values()), keys()
    learner = gp.fit_sharded(gp.make_learner("greedy"), *parity(20_000, d=3), client)
    assert learner.n_rounds_ > 4
    assert sum(client.run(received).values()) - before == 1
    until(lambda: keys() <= others, seconds=30)


def _die_in_a_shard(dask_worker):
    """Have this worker's process killed while it runs its third shard from now."""
    threads, calls = dask_worker.executor, itertools.count(1)
    submit = threads.submit

    def submit_and_die(function, *arguments, **keywords):
        future = submit(function, *arguments, **keywords)
        if (
            getattr(function, "__module__", "") == "geopac_dist.engine.sharding.states"
            and next(calls) == 3
        ):
            os.kill(os.getpid(), signal.SIGKILL)
        return future

    threads.submit = submit_and_die


@pytest.mark.slow
@pytest.mark.long
def test_workers_killed_in_the_middle_of_a_round_change_nothing():
    X, y = parity(20_000, eta=0.2)
    listed = {"name": "sq", "candidates": 64, "eta": 0.2}
    cases = [
        ({"name": "greedy"}, parity(6000, d=3), None),
        (listed, (X, y), None),
        (listed, (X, np.where(y, "yes", "no")), lazy_sample(20_000, 5000)),
    ]
    with start_cluster(2) as cluster, Client(cluster, set_as_default=False) as client:
        for params, arrays, lazy in cases:
            client.wait_for_workers(2)
            victim = min(client.nthreads())  # It is sent the data first, so that is lost too.
            client.run(_die_in_a_shard, workers=[victim])
            sharded = gp.fit_sharded(gp.make_learner(**params), *(lazy or arrays), client)
            assert victim not in client.nthreads()
            assert_same_fit(sharded, gp.make_learner(**params).fit(*arrays), arrays[0])
