"""A study's sharded trials, on real workers."""

import os
import signal

import pandas as pd
import psutil
import pytest

import geopac_dist as gp
from tests.support.servers import until, worker
from tests.support.specs import assert_same_results, spec

pytestmark = pytest.mark.slow


def test_a_study_is_the_same_sharded_or_not_and_keeps_traces_on_request(client, tmp_path):
    keys = {
        "trials": 1,
        "learners": ["greedy", "told", "plugins:Constant"],
        "learner": {"told": {"use": "sq", "candidates": 24, "from_trial": ["eta"]}},
        "problem": {"noise": ["flip", "malicious"]},
        "grid": {"eta": [0, 0.1], "m": [1, 9000]},
        "exclude": [{"learner": "greedy", "eta": 0.1}],
    }
    whole = gp.run(spec(**keys), tmp_path / "whole", client=client)
    sharded = gp.run(spec(**keys, shard=True, trace=True), tmp_path / "sharded", client=client)
    assert_same_results(whole, sharded)
    assert whole.n_shards.max() == 1
    assert sharded.n_shards.sel(m=9000).min(["problem", "eta"]).values.ravel().tolist() == [2, 1, 2]
    assert pd.read_parquet(tmp_path / "whole/tiny/journal")["trace"].isna().all()
    rows = pd.read_parquet(tmp_path / "sharded/tiny/journal").query("learner != 'plugins:Constant'")
    assert (rows["trace"].map(len) == rows["n_rounds"]).all()
    first_round = rows["trace"].explode().dropna().iloc[0]
    assert set(first_round) == {"gain", "pair_error", "cells", "seconds"}


def test_a_study_of_refined_is_the_same_sharded_or_not(client, tmp_path):
    keys = {"trials": 1, "learners": ["refined"], "grid": {"eta": 0.1, "m": 2000}}
    whole, sharded = (
        gp.run(spec(**keys, shard=shard), tmp_path / str(shard), client=client)
        for shard in (False, True)
    )
    assert_same_results(whole, sharded)
    assert (whole.n_shards.item(), sharded.n_shards.item()) == (1, 2)


def test_a_sharded_trial_keeps_its_time_limit_and_leaves_nothing_running(client, tmp_path):
    def is_at_work():
        return any(child.status() == "running" for child in psutil.Process().children())

    grid = gp.run(spec({"d": 4, "m": 50_000}, trials=1, timeout=1), tmp_path, client=client)
    assert grid.status.item() == 3
    row = pd.read_parquet(tmp_path / "tiny/journal").iloc[0]
    assert row["message"] == "The trial passed its limit of 1 s."
    until(lambda: not any(client.run(is_at_work).values()), seconds=30)


def test_each_shard_keeps_the_trials_memory_limit(client, tmp_path):
    # The workers make the examples, so the trial's own process stays small.
    learner = {"sq": {"candidates": 8, "eta": 0, "run": {"memory": "500MB"}}}
    study = spec({"m": 5 * 10**7}, trials=1, learners=["sq"], learner=learner, shard=True)
    assert gp.run(study, tmp_path, client=client).status.item() == 2
    row = pd.read_parquet(tmp_path / "tiny/journal").iloc[0]
    assert row["message"] == "The trial passed its memory limit of 500,000,000 bytes."
    assert "run_trial" not in row["traceback"]


def test_max_time_does_not_time_out_a_sharded_trial(tmp_path, client):
    grid = gp.run(spec({"d": 4, "m": 50_000}, trials=1), tmp_path, client=client, max_time=2)
    assert grid.status.item() == 0


@pytest.mark.long
def test_a_worker_that_falls_silent_does_not_time_out_a_sharded_trial(
    tmp_path, empty_cluster, monkeypatch
):
    monkeypatch.setattr("geopac_dist.engine.clusters.verified_workers._SILENT_SECONDS", 3)
    monkeypatch.setattr("geopac_dist.engine.sharding.shards._PING_SECONDS", 2)
    client = empty_cluster
    address = client.scheduler.address

    def freeze_in_a_shard(dask_worker):
        submit = dask_worker.executor.submit

        def submit_and_freeze(function, *arguments, **keywords):
            if getattr(function, "__module__", "") == "geopac_dist.engine.sharding.states":
                os.kill(os.getpid(), signal.SIGSTOP)
            return submit(function, *arguments, **keywords)

        dask_worker.executor.submit = submit_and_freeze

    with worker(address), worker(address):
        client.wait_for_workers(2)
        client.run(freeze_in_a_shard, workers=[min(client.nthreads())])
        study = spec({"m": 500}, trials=1, timeout=4, shard=True)
        assert gp.run(study, tmp_path, client=client).status.item() == 1
