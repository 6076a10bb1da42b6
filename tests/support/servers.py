"""Real servers on loopback, for tests and benchmarks."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import time

import boto3
import psutil

from tests.support.paths import ROOT


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition, seconds=120):
    """Wait until `condition()` has a true value, and return that."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "It did not happen in time."
        time.sleep(0.05)
    return value


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextlib.contextmanager
def background(*words, **options):
    """Start a Python process, which is killed at the end if it is still there."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen([sys.executable, *map(str, words)], **(quiet | options)) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def s3_server():
    """Yield a bucket's URL, and the variables that lead a client there and nowhere else."""
    port = free_port()
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with background("-m", "moto.server", "-H", "127.0.0.1", "-p", port):
        until(lambda: listens(port))
        with contextlib.closing(
            boto3.client(
                "s3",
                endpoint_url=variables["AWS_ENDPOINT_URL"],
                region_name="us-east-1",
                aws_access_key_id="dummy",
                aws_secret_access_key="dummy",
            )
        ) as client:
            client.create_bucket(Bucket="results")
        yield "s3://results", variables


def scheduler(port, *words, **options):
    address = ["--host", "127.0.0.1", "--port", port]
    quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    return background("-m", "distributed.cli.dask_scheduler", *address, *quiet, *words, **options)


def worker(address, *words, **options):
    """Start a Dask worker with no nanny, so that none starts another when it is killed."""
    single = ["--host", "127.0.0.1", "--nthreads", 1, "--no-nanny"]
    quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    return background(
        "-m", "distributed.cli.dask_worker", address, *single, *quiet, *words, **options
    )


def program(variable, *names):
    """Return the program that a variable names, or else the first of these on PATH, or None."""
    return os.environ.get(variable) or next(filter(None, map(shutil.which, names)), None)


@contextlib.contextmanager
def tls_proxy(nginx, folder, service_port):
    """Run cluster/nginx.conf before a service. Yield its URL and its self-signed certificate."""
    key, certificate = folder / "tls.key", folder / "tls.crt"
    words = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=geopac -addext"
    files = "-keyout", key, "-out", certificate
    command = [*words.split(), "subjectAltName=IP:127.0.0.1", *files]
    subprocess.run(command, check=True, capture_output=True)
    port = free_port()
    site = (ROOT / "cluster/nginx.conf").read_text()
    site = site.replace("listen 443", f"listen 127.0.0.1:{port}")
    site = site.replace(":8000/", f":{service_port}/").replace("/etc/geopac", str(folder))
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    scratch = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr; events {{}}"
        f" http {{ access_log off; {scratch}\n{site}}}"
    )
    with subprocess.Popen([nginx, "-c", folder / "nginx.conf"]) as process:
        try:
            until(lambda: listens(port) or process.poll() is not None)
            yield f"https://127.0.0.1:{port}/geopac", certificate
        finally:
            process.kill()
