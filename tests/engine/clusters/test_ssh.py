"""Workers through a stand-in for `ssh`. `cluster/rehearse.py` runs the real one."""

import os

import psutil
import pytest

import geopac_dist as gp
from geopac_dist.engine.clusters.choice import connect, read_cluster_file
from geopac_dist.errors import ClusterError
from tests.support.servers import has_ended, until
from tests.support.specs import spec

pytestmark = pytest.mark.slow


@pytest.fixture
def ssh_file(tmp_path, fake_command):
    """A cluster file, whose `ssh` runs the remote command in a shell here."""
    fake_command("ssh", 'for last; do :; done; exec sh -c "$last"')
    (file := tmp_path / "ssh.toml").write_text('kind = "ssh"\nhosts = ["a"]\nhost = "127.0.0.1"\n')
    return file


def test_an_ssh_worker_uses_tls_listens_where_it_must_and_ends_with_the_run(ssh_file):
    with connect(read_cluster_file(ssh_file)) as pool:
        pool.client.wait_for_workers(1, timeout=120)
        ((address, pid),) = pool.client.run(os.getpid).items()
        process = psutil.Process(pid)
        sockets = [s for s in process.net_connections() if s.status == psutil.CONN_LISTEN]
        assert address.startswith("tls://127.0.0.1:")
        assert {s.laddr.ip for s in sockets} == {"127.0.0.1"}
    until(lambda: has_ended(pid), seconds=20)


def test_an_ssh_worker_that_cannot_start_says_why(ssh_file, tmp_path):
    ssh_file.write_text(ssh_file.read_text() + 'python = "/no/python"')
    with pytest.raises(ClusterError, match=r"worker on a has ended.*/no/python"):
        gp.run(spec(), tmp_path / "results", cluster=ssh_file)
