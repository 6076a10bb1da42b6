"""Scaling through stand-ins for SLURM's commands. `cluster/rehearse.py` runs the real ones."""

import re
import shlex
import subprocess

import dask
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

# The jobs are in a hidden partition.
SQUEUE = """
case "$*" in *--all*) [ -n "$SQUEUE_PARTITION" ] || ls {queue};; esac
"""


@pytest.fixture
def queue(tmp_path, fake_command):
    """A folder with the script of each job that is queued or running, named by its number."""
    (queue := tmp_path / "queue").mkdir()
    fake_command("sbatch", SBATCH.format(folder=tmp_path))
    fake_command("scancel", f'[ -n "$SCANCEL_PARTITION" ] || rm -f {queue}/$1')
    fake_command("squeue", SQUEUE.format(queue=queue))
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


def test_jobs_are_seen_and_cancelled_whatever_the_users_filters(launcher, queue, monkeypatch):
    monkeypatch.setattr("geopac_dist.engine.clusters.slurm._QUEUE_SECONDS", 0)
    monkeypatch.setenv("SQUEUE_PARTITION", "other")
    monkeypatch.setenv("SCANCEL_PARTITION", "other")
    with launcher.start() as pool:
        for _ in range(5):
            pool.rescale(2)
            assert jobs(queue) == [1]
    assert jobs(queue) == []


def test_a_job_joins_whatever_the_sites_settings_and_the_folders_name(launcher, queue, tmp_path):
    folder = tmp_path / 'it\'s "100%" (é); $PATH #1'
    launcher = launcher.model_copy(update={"tls": True, "folder": str(folder)})
    site = {"interface": "ib0", "job-cpu": 64, "worker-command": "other", "queue": "short"}
    settings = {f"jobqueue.slurm.{key}": value for key, value in site.items()}
    with dask.config.set(settings), launcher.start() as pool:
        pool.rescale(2)
        script = (queue / "1").read_text()
        directives = [shlex.split(line) for line in re.findall("#SBATCH (.*)", script)]
        assert ["--cpus-per-task=2"] in directives
        assert ["-p", "short"] in directives
        assert [f'--error={tmp_path}/it\'s "100%%" (é); $PATH #1/%j.log'] in directives
        with subprocess.Popen(["bash", queue / "1"]) as job:
            try:
                until(lambda: pool.client.nthreads() or job.poll() is not None)
                assert list(pool.client.nthreads().values()) == [2]
            finally:
                job.kill()
        assert [file.stat().st_mode & 0o777 for file in folder.iterdir()] == [0o600]
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("name", ["a\\b", "a\nb"])
def test_a_folder_that_no_quoting_can_keep_is_refused(launcher, tmp_path, name):
    launcher = launcher.model_copy(update={"folder": str(tmp_path / name)})
    with pytest.raises(ClusterError, match="Set `folder` to a plain path"), launcher.start():
        pass
    assert not (tmp_path / name).exists()


def test_what_slurm_refuses_is_reported_at_once(launcher, fake_command):
    fake_command("sbatch", "cat >/dev/null; printf 'invalid partition \\\\377' >&2; exit 1")
    with pytest.raises(ClusterError, match="job: invalid partition"), launcher.start():
        pass
