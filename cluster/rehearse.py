"""Run a study through each kind of cluster for real, on this machine's loopback alone.

Usage, as root on Debian or Ubuntu after `make setup`:

    apt-get install openssh-server slurmctld slurmd slurm-client munge
    .venv/bin/python -m cluster.rehearse [ssh] [slurm] [array] [tls]

It starts private daemons in a temporary folder, and ends them. Each grid must equal that of a
local run. All take about seven minutes.
"""

import contextlib
import json
import os
import shlex
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import yaml

import geopac_dist as gp
from geopac_dist.archive.studies import find_study
from tests.support.paths import USER_CODE
from tests.support.servers import background, free_port, listens, until
from tests.support.specs import assert_same_results

HERE = Path(__file__).resolve().parent

SPEC = """
trials = {trials}
learners = ["greedy", "slow"]
timeout = 20
learner.slow = {{ use = "plugins:Slow", seconds = 0.5 }}
grid = {{ d = 2, s = 2, m = [16, 64] }}
"""

SLURM = """
ClusterName=rehearsal
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
SlurmUser=root
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
JobCompType=jobcomp/filetxt
JobCompLoc={folder}/jobs.txt
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=main Nodes={host} Default=YES State=UP Hidden=YES
"""

# What a site's jobqueue.yaml and a user's profile may hold, and the workers' jobs must withstand.
SITE = {
    "DASK_JOBQUEUE__SLURM__INTERFACE": "ib0",
    "DASK_JOBQUEUE__SLURM__JOB_CPU": "64",
    "DASK_JOBQUEUE__SLURM__LOG_DIRECTORY": "site-logs",
    "SCANCEL_PARTITION": "other",
    "SQUEUE_PARTITION": "other",
}


def shell(*words):
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


@contextlib.contextmanager
def daemon(*words):
    with (
        Path(f"{Path(words[0]).name}.log").open("w") as log,
        subprocess.Popen(words, stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()


def study(trials):
    Path("study.toml").write_text(SPEC.format(trials=trials))
    return "study.toml"


def driver(trials, *words, env=None):
    return background("-m", "geopac_dist", "run", study(trials), *words, env=env, stderr=None)


def cluster_file(**keys):
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    Path("cluster.toml").write_text("".join(lines))
    return "cluster.toml"


def wait_for_rows(run):
    until(lambda: run.poll() is not None or list(Path().glob("results/*/journal/*.parquet")), 300)
    assert run.poll() is None


def workers():
    """Return the Dask workers that the daemons have started with this folder's PYTHONPATH."""
    found = []
    for process in psutil.process_iter(["cmdline", "environ", "name"]):
        ours = str(Path.cwd()) in (process.info["environ"] or {}).get("PYTHONPATH", "")
        words = process.info["cmdline"] or []
        is_worker = any(word.endswith((".ssh_worker", ".dask_worker")) for word in words)
        if ours and is_worker and process.info["name"].startswith("python"):
            found.append(process)
    return found


def check_loopback(run):
    family = [psutil.Process(run.pid), *workers()]
    family += [child for worker in workers() for child in worker.children()]
    sockets = [s for process in family for s in process.net_connections()]
    listening = {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN}
    assert listening == {"127.0.0.1"}, listening


def check_grid():
    grid = gp.open_results("results")
    assert (grid.status == 1).all()
    assert_same_results(grid, gp.run("study.toml", "calm", workers=4))
    until(lambda: not workers())
    journal = find_study("results", None).contents().journal
    return f"{grid.status.size} trials, in {len(journal)} rows"


def ssh():
    """Two workers through sshd, of which one is killed."""
    folder = Path.cwd()
    port = free_port()
    for key in "host_key", "user_key":
        shell("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    Path("known_hosts").write_text(f"[127.0.0.1]:{port} {Path('host_key.pub').read_text()}")
    Path("/run/sshd").mkdir(exist_ok=True)
    settings = [f"ListenAddress=127.0.0.1:{port}", f"AuthorizedKeysFile={folder}/user_key.pub"]
    settings += ["StrictModes=no", "PidFile=none", "PasswordAuthentication=no", "UsePAM=yes"]
    file = cluster_file(
        kind="ssh",
        hosts=["127.0.0.1"] * 2,
        host="127.0.0.1",
        cores=2,
        python=shlex.join(["env", f"PYTHONPATH={os.environ['PYTHONPATH']}", sys.executable]),
        ssh_options=["-F/dev/null", f"-p{port}", "-iuser_key", "-oUserKnownHostsFile=known_hosts"],
    )
    sshd = "/usr/sbin/sshd", "-De", "-f/dev/null", f"-h{folder}/host_key"
    with daemon(*sshd, *(f"-o{setting}" for setting in settings)):
        until(lambda: listens(port))
        with driver(40, "--cluster", file) as run:
            wait_for_rows(run)
            check_loopback(run)
            victim, _ = workers()
            victim.kill()
            assert run.wait() == 0
    return check_grid()


@contextlib.contextmanager
def private_slurm():
    """Yield a function that gives the final state of each job so far."""
    folder = Path.cwd()
    host = socket.gethostname().partition(".")[0]
    ports = free_port(), free_port()
    Path("slurm.conf").write_text(SLURM.format(folder=folder, host=host, ports=ports))
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    shell("/usr/sbin/mungekey", "--create", f"--keyfile={folder}/munge.key")
    files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
    munge = [f"--{option}={folder}/munge.{suffix}" for option, suffix in files.items()]

    def states():
        words = Path("jobs.txt").read_text().split()
        return [word.partition("=")[2] for word in words if word.startswith("JobState=")]

    with daemon("/usr/sbin/munged", "--foreground", "--force", *munge):
        until(Path("munge.socket").exists)
        with daemon("/usr/sbin/slurmctld", "-D"), daemon("/usr/sbin/slurmd", "-D"):
            until(lambda: listens(ports[0]) and shell("sinfo", "-aho%t").strip() == "idle")
            try:
                yield states
            finally:
                shell("scancel", "--me")
                until(lambda: not queue())


def queue(*options):
    return shell("squeue", "--all", "--noheader", "--format=%A", *options).split()


def slurm():
    """Two jobs with a walltime of a minute, of which one is cancelled, while a third waits."""
    keys = {"jobs": 3, "cores": 2, "memory": "2GB", "walltime": "1m", "host": "127.0.0.1"}
    file = cluster_file(kind="slurm", folder=(logs := 'it\'s "100%j" #1'), **keys)
    with private_slurm() as states:
        with driver(200, "--cluster", file, env=os.environ | SITE) as run:
            wait_for_rows(run)
            check_loopback(run)
            assert all("tls://" in " ".join(worker.cmdline()) for worker in workers())
            shell("scancel", queue("--states=RUNNING")[0])
            assert run.wait() == 0
        until(lambda: not queue())
        ended = states()
    assert "COMPLETED" in ended, ended  # It retired by itself.
    assert "TIMEOUT" not in ended, ended
    assert any("Start worker" in log.read_text() for log in Path(logs).glob("*.log"))
    return f"{check_grid()}; jobs: {' '.join(ended)}"


def array():
    """Two parts, each too long for one job."""
    with private_slurm() as states:
        options = "--array=1-2", "--time=1", "--cpus-per-task=1", "--mem=2G"
        words = *options, str(HERE / "array.sbatch"), study(70), "results", "2"
        shell("env", "SQUEUE_PARTITION=other", "sbatch", *words)
        until(lambda: not queue(), 600)
        ended = states()
    assert len(ended) >= 4, ended
    assert set(ended) == {"COMPLETED"}, ended
    return f"{check_grid()}; {len(ended)} jobs"


def tls():
    """The Compose file's commands with the image's settings, but outside any container."""
    shell(str(HERE / "make-certificate.sh"), "tls")
    Path("tls.yaml").write_text((HERE / "tls.yaml").read_text().replace("/tls/", "tls/"))
    environment = os.environ | {"DASK_CONFIG": "tls.yaml"}
    port = free_port()
    services = yaml.safe_load((HERE / "compose.yaml").read_text())["services"]

    def service(name):
        line = shlex.join(services[name]["command"]).replace("//scheduler", "//127.0.0.1")
        words = shlex.split(line.replace("8786", str(port)).replace(":8787", ":0"))
        return daemon("env", "DASK_CONFIG=tls.yaml", *words, "--host", "127.0.0.1")

    command = ["geopac", "run", study(2), "--scheduler", f"tls://127.0.0.1:{port}"]
    with service("scheduler"), service("worker"):
        until(lambda: listens(port))
        assert subprocess.run(command, capture_output=True).returncode == 2  # It has no key.
        subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
    return check_grid()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ssh, slurm, array, tls)}
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    sys.path.append(str(USER_CODE))
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            os.environ["PYTHONPATH"] = f"{HERE.parent}:{USER_CODE}:{scratch}"
            print(f"{name} passed: {parts[name]()}", flush=True)
