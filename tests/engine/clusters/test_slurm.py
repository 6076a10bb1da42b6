"""Scaling through stand-ins for SLURM's commands. `cluster/rehearse.py` runs the real ones."""

import re

import pytest

from geopac_dist.engine.clusters.slurm import Slurm
from geopac_dist.errors import ClusterError
from tests.support.servers import until, worker

pytestmark = pytest.mark.slow

SBATCH = """
[ "$1" = --test-only ] && exec cat >/dev/null
echo >>{folder}/submitted
job=$(($(wc -l <{folder}/submitted)))
cp "$1" {folder}/queue/$job
echo Submitted batch job $job
"""


@pytest.fixture
def queue(tmp_path, fake_command):
    """A folder with the script of each job that is queued or running, named by its number."""
    (queue := tmp_path / "queue").mkdir()
    fake_command("sbatch", SBATCH.format(folder=tmp_path))
    fake_command("scancel", f"rm -f {queue}/$1")
    fake_command("squeue", f"ls {queue}")
    return queue


@pytest.fixture
def launcher(queue, tmp_path):
    keys = {"jobs": 3, "cores": 2, "memory": "2GB", "walltime": "10m"}
    return Slurm(host="127.0.0.1", tls=False, folder=str(tmp_path / "logs"), **keys)


def jobs(queue):
    return sorted(int(script.name) for script in queue.iterdir())


def test_jobs_follow_the_useful_slots_and_end_with_the_run(launcher, queue):
    with launcher.start() as pool:
        assert (pool.max_slots, jobs(queue)) == (6, [])
        for slots, expected in (1, [1]), (3, [1, 2]), (100, [1, 2, 3]), (4, [1, 2]):
            pool.rescale(slots)
            assert jobs(queue) == expected
    assert jobs(queue) == []


def test_a_busy_worker_stays_and_one_that_is_lost_is_replaced(launcher, queue):
    with launcher.start() as pool:
        client = pool.client
        pool.rescale(2)
        pool.rescale(4)
        name = re.search(r"--name (\S+)", (queue / "2").read_text())[1]
        with worker(client.scheduler.address, "--name", name):
            client.wait_for_workers(1, timeout=120)
            data = client.scatter("data")
            pool.rescale(0)
            assert jobs(queue) == [2]
            data.release()
        until(lambda: not client.nthreads())
        pool.rescale(2)
        assert jobs(queue) == [3]


def test_jobs_that_end_before_they_join_are_replaced_until_three_have(launcher, queue, monkeypatch):
    monkeypatch.setattr("geopac_dist.engine.clusters.slurm._QUEUE_SECONDS", 0)
    with launcher.start() as pool:
        for job in 1, 2, 3:
            pool.rescale(2)
            assert jobs(queue) == [job]
            (queue / str(job)).unlink()
        with pytest.raises(ClusterError, match=r"3 jobs have ended.*logs/3\.log"):
            pool.rescale(2)


def test_what_slurm_refuses_is_reported_at_once(launcher, fake_command):
    fake_command("sbatch", "cat >/dev/null; echo invalid partition >&2; exit 1")
    with pytest.raises(ClusterError, match="job: invalid partition"), launcher.start():
        pass
