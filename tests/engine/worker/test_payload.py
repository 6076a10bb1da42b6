"""Sending a run's table and estimators to the workers."""

import pickle
import threading

import pytest
from distributed import get_worker

from geopac_dist.engine.worker.payload import fetch_payload, pickle_payload, publish_payload
from geopac_dist.study.payload import EMPTY_PAYLOAD

NOTEBOOK = """
import functools

@functools.lru_cache(maxsize=7)
def double(x):
    return 2 * x

class Model:
    @functools.cached_property
    def answer(self):
        return double(21)
"""


def test_a_notebooks_cached_functions_and_properties_travel():
    names = {"__name__": "__main__"}
    exec(NOTEBOOK, names)
    double, model = pickle.loads(pickle_payload([names["double"], names["Model"]()]).data)
    assert (double(4), double.cache_parameters()["maxsize"]) == (8, 7)
    assert model.answer == vars(model)["answer"] == 42


def test_an_empty_payload_is_not_sent_and_one_with_a_lock_is_refused():
    assert pickle_payload(EMPTY_PAYLOAD) is None
    with pytest.raises(ValueError, match="cannot be sent to the workers"):
        pickle_payload([threading.Lock()])


@pytest.mark.slow
def test_a_worker_keeps_a_payload_that_the_scheduler_has_forgotten(client):
    payload = pickle_payload(["a payload"])
    served, other = client.nthreads()

    def fetch_on(worker):
        def fetch():
            return fetch_payload(get_worker(), "a run", payload.digest)

        return client.submit(fetch, workers=[worker], pure=False).result()

    with publish_payload(client, "a run", payload):
        assert fetch_on(served) == payload.data
    assert fetch_on(served) == payload.data
    with pytest.raises(OSError, match="does not give"):
        fetch_on(other)
