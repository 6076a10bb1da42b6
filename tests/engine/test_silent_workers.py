"""Runs with a worker that is frozen or slow. The driver's waits are shortened; all else is real."""

import math
import os
import signal

import pytest
from distributed import Client

import geopac_dist as gp
from geopac_dist.archive.studies import find_study
from geopac_dist.engine.clusters.verified_workers import VerifiedWorkers
from geopac_dist.engine.dispatch import DaskExecutor
from geopac_dist.engine.run import prepare
from tests.conftest import start_cluster
from tests.support.paths import ROOT, USER_CODE
from tests.support.servers import until, worker
from tests.support.specs import plan, spec


@pytest.fixture(scope="module")
def two_nodes():
    """A client, and the process of the worker on which `EndlessOnOneNode` never ends."""
    usual = os.environ | {"PYTHONPATH": os.pathsep.join([str(USER_CODE), str(ROOT)])}
    with (
        start_cluster(0) as cluster,
        Client(cluster, set_as_default=False) as client,
        worker(cluster.scheduler_address, env=usual),
        worker(cluster.scheduler_address, env=usual | {"SLOW_NODE": "1"}) as odd,
    ):
        client.wait_for_workers(2, timeout=120)
        yield client, odd


def n_stored(archive):
    return len(find_study(archive, None).contents().journal)


@pytest.mark.slow
def test_a_frozen_workers_trials_run_elsewhere_and_count_once_when_it_wakes(
    two_nodes, tmp_path, monkeypatch
):
    client, odd = two_nodes
    monkeypatch.setattr("geopac_dist.engine.dispatch._LATE_SECONDS", math.inf)
    monkeypatch.setattr("geopac_dist.engine.clusters.verified_workers._LATE_HEARTBEAT_SECONDS", 2)
    slow = {"use": "plugins:Slow", "seconds": 0.02}
    made = plan(trials=250, learners=["slow"], learner={"slow": slow}, timeout=60)
    states = []

    def freeze_and_wake(done, total, slots):
        if not states and done >= 20 and slots == 2:
            odd.send_signal(signal.SIGSTOP)
            states.append("frozen")
        elif states == ["frozen"] and slots == 1:
            states.append("silent")
        elif states == ["frozen", "silent"] and done > 300:
            odd.send_signal(signal.SIGCONT)
            states.append("awake")

    try:
        prepare(made, tmp_path).run(DaskExecutor(made, client), progress=freeze_and_wake)
    finally:
        odd.send_signal(signal.SIGCONT)
    assert states == ["frozen", "silent", "awake"]
    assert n_stored(tmp_path) == gp.open_results(tmp_path).status.sum() == 500


@pytest.mark.slow
def test_a_slow_node_does_not_hold_up_the_end(two_nodes, tmp_path, monkeypatch):
    client, _ = two_nodes
    monkeypatch.setattr("geopac_dist.engine.dispatch._LATE_SECONDS", 1)
    study = spec(trials=10, learners=["costly:EndlessOnOneNode"])
    grid = gp.run(study, tmp_path, client=client, max_time=120)
    assert n_stored(tmp_path) == grid.status.sum() == 20
    until(lambda: not any(client.processing().values()))


def test_a_late_batch_goes_to_another_host_if_there_is_one():
    slow, beside, apart = "tcp://10.0.0.1:1", "tcp://10.0.0.1:2", "tcp://10.0.0.2:1"
    assert VerifiedWorkers.apart_from({slow}, [slow, beside, apart]) == {apart}
    assert VerifiedWorkers.apart_from({slow}, [slow, beside]) == {beside}
    assert VerifiedWorkers.apart_from({slow}, [slow]) == set()
