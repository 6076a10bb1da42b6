"""The processes for long jobs. Each test starts an interpreter, to have its own fork server."""

import os
import subprocess
import sys

import pytest

from tests.support.paths import ROOT

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks, and limits memory."),
]

PRELOAD = """
import os, sys, psutil
from multiprocessing import get_context
sys.path[:] = ["../wanted", *filter(None, sys.path)]
from geopac_dist.service.job_pool import preload

before = dict(os.environ)
preload("preloaded")
assert os.environ == before
[server] = [p for p in psutil.Process().children() if "forkserver" in p.cmdline()[-1]]
with get_context("forkserver").Pool(1) as pool:
    found = pool.apply(eval, ["__import__('preloaded').FOUND"])
assert found == ("wanted", server.pid), found
"""

LIMITS = """
import asyncio, os, time
from geopac_dist.service.job_pool import JobPool, preload

async def main(pool):
    for job in (int, "x"), (bytearray, 10**10), (os._exit, 1), (time.sleep, 1000), (abs, -1):
        try:
            print(await pool.run(*job))
        except Exception as error:
            print(type(error).__name__, str(error).splitlines()[-1])

preload()
pool = JobPool("The job", 1, 1.5, 2 * 10**9)
asyncio.run(main(pool))
pool.close()
"""


def run_script(script, folder):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-c", script]
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_the_fork_server_starts_at_once_and_imports_from_the_path_of_its_parent(tmp_path):
    """This pins `multiprocessing.forkserver.ensure_running`."""
    for name in "wanted", "current":
        (tmp_path / name).mkdir()
        (tmp_path / name / "preloaded.py").write_text(f"import os\nFOUND = {name!r}, os.getpid()")
    assert run_script(PRELOAD, tmp_path / "current") == []


def test_a_job_past_a_limit_is_refused_and_the_pool_goes_on(tmp_path):
    advice = "Ask for a smaller part."
    assert run_script(LIMITS, tmp_path) == [
        "RuntimeError ValueError: invalid literal for int() with base 10: 'x'",
        f"InputError The job passed its limit of 2,000,000,000 bytes (--max-memory). {advice}",
        f"InputError The job ended its process, perhaps for lack of memory. {advice}",
        f"InputError The job passed its limit of 1.5 s. {advice}",
        "1",
    ]
