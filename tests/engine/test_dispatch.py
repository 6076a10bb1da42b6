"""The driver's loop, on real workers."""

import math

import pytest

import geopac_dist as gp
from geopac_dist.engine.clusters.base import Pool
from geopac_dist.engine.dispatch import Dispatcher
from geopac_dist.engine.recorder import Recorder
from geopac_dist.engine.run import prepare
from tests.support.specs import plan


class WatchedPool(Pool):
    """Notes how many batches are in flight whenever the driver asks to send another."""

    max_in_flight = 0

    def admits(self, backlog, in_flight, slots):
        self.max_in_flight = max(self.max_in_flight, in_flight)
        return super().admits(backlog, in_flight, slots)


@pytest.mark.slow
def test_each_trial_is_stored_once_with_two_batches_in_flight_for_each_slot(client, tmp_path):
    made = plan(trials=20)
    prepared = prepare(made, tmp_path)
    reports = []
    recorder = Recorder(
        made, prepared.study, prepared.schedule, lambda *n: reports.append(n), math.inf
    )
    pool = WatchedPool(client)
    Dispatcher(made, None, prepared.schedule, recorder, pool).run()
    assert pool.max_in_flight == 4
    assert reports[-1] == (40, 40, 2)
    assert len(prepared.study.contents().journal) == gp.open_results(tmp_path).status.sum() == 40
