"""Reading cluster files, and what can be shown of their clusters with no daemon.

`cluster/rehearse.py` runs SSH and SLURM for real.
"""

import os

import psutil
import pytest

import geopac_dist as gp
from geopac_dist.engine.clusters.choice import connect, read_cluster_file
from geopac_dist.errors import ClusterError
from tests.support.paths import ROOT
from tests.support.specs import spec

SLURM = 'kind = "slurm"\njobs = 2\ncores = 4\nmemory = "8GB"\n'


@pytest.mark.parametrize("kind", ["local", "ssh", "slurm"])
def test_the_ready_files_are_valid(kind):
    path = ROOT / "cluster" / f"{kind}.toml"
    assert type(read_cluster_file(path)).__name__.lower() == kind


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("workers = 2", "needs a `kind`"),
        ('kind = "slrum"', "Did you mean 'slurm'"),
        ('kind = "local"\nworker = 2', "Did you mean 'workers'"),
        ('kind = "ssh"\nhosts = ["-oProxyCommand=x"]', "hosts"),
        (SLURM, "'walltime' is missing"),
        (SLURM + 'walltime = "soon"', "such as 90s"),
        (SLURM + 'walltime = "00:10:00"', "may take 590 s, and a worker's walltime.* is 560 s"),
    ],
)
def test_a_wrong_file_is_refused_before_anything_is_written(tmp_path, text, words):
    (file := tmp_path / "cluster.toml").write_text(text)
    with pytest.raises(ValueError, match=words):
        gp.run(spec(timeout=590), tmp_path / "results", cluster=file)
    assert list(tmp_path.iterdir()) == [file]


@pytest.fixture
def ssh_file(tmp_path, monkeypatch):
    """Its `ssh` runs the remote command in a shell here."""
    (tmp_path / "ssh").write_text('#!/bin/sh\nfor last; do :; done\nexec sh -c "$last"\n')
    (tmp_path / "ssh").chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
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
    _, alive = psutil.wait_procs([process], timeout=20)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


def test_an_ssh_worker_that_cannot_start_says_why(ssh_file, tmp_path):
    ssh_file.write_text(ssh_file.read_text() + 'python = "/no/python"')
    with pytest.raises(ClusterError, match=r"worker on a has ended.*/no/python"):
        gp.run(spec(), tmp_path / "results", cluster=ssh_file)
