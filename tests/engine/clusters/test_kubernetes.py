"""The scheduler of `cluster/kubernetes.yaml`, run outside any container."""

import os

import httpx
import pytest
import yaml

from tests.support.paths import ROOT
from tests.support.servers import background, free_port, listens, until

pytestmark = pytest.mark.slow


def test_the_operators_port_answers_and_gives_nothing_away():
    scheduler = yaml.safe_load((ROOT / "cluster/kubernetes.yaml").read_bytes())["spec"]["scheduler"]
    (container,) = scheduler["spec"]["containers"]
    targets = {port["name"]: port["targetPort"] for port in scheduler["service"]["ports"]}
    numbers = {port["name"]: port["containerPort"] for port in container["ports"]}
    port = free_port()
    changes = {f":{numbers[targets['http-dashboard']]}": f"127.0.0.1:{port}"}
    changes |= {"8786": "0", "tls": "tcp"}
    assert changes.keys() <= set(container["args"])
    words = [changes.get(word, word) for word in container["args"]]
    variables = os.environ | {each["name"]: each["value"] for each in container["env"]}
    with (
        background("-m", *words, "--host", "127.0.0.1", env=variables),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as http,
    ):
        until(lambda: listens(port))
        # After any refusal the operator removes the workers itself. With no answer it fails.
        assert http.post("/api/v1/retire_workers", json={"n": 1}).status_code == 404
        assert http.get("/sitemap.json").json()["paths"] == ["/health", "/sitemap.json"]
