"""Where the scheduler of several hosts listens. No test here opens a socket."""

import socket

import pytest

from geopac_dist.engine.clusters import base
from geopac_dist.engine.clusters.base import MultiHostLauncher

ADDRESSES = {"debian": "127.0.1.1", "login": "192.0.2.1", "localhost": "127.0.0.1"}
DEFAULT_ROUTE = "192.0.2.7"


@pytest.fixture(autouse=True)
def debian(monkeypatch):
    monkeypatch.setattr(socket, "gethostbyname", lambda host: ADDRESSES.get(host, host))
    monkeypatch.setattr(base, "get_ip", lambda: DEFAULT_ROUTE)


def test_a_name_that_means_loopback_gives_way_to_the_default_route():
    assert MultiHostLauncher(host="debian").scheduler_host() == DEFAULT_ROUTE


@pytest.mark.parametrize("host", ["login", "192.0.2.9", "localhost", "127.0.0.1", "127.0.1.1"])
def test_any_other_host_is_kept(host):
    assert MultiHostLauncher(host=host).scheduler_host() == host


@pytest.mark.parametrize(("tls", "route"), [(False, DEFAULT_ROUTE), (True, "127.0.1.1")])
def test_without_tls_or_a_route_it_stays_on_loopback_and_says_so(monkeypatch, tls, route):
    monkeypatch.setattr(base, "get_ip", lambda: route)
    with pytest.warns(UserWarning, match="'debian' means loopback here.*set `host`"):
        assert MultiHostLauncher(host="debian", tls=tls).scheduler_host() == "debian"
