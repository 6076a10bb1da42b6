"""The local cluster, which relies on two things that `multiprocessing` does not document."""

import os
import subprocess
import sys

import pytest

import geopac_dist as gp
from tests.engine.conftest import WIDE
from tests.support.specs import assert_same_results

pytestmark = pytest.mark.slow

SCRIPT = """
import signal
from geopac_dist.engine.clusters.local import Local

def ignores_ctrl_c():
    return signal.SIGINT in signal.pthread_sigmask(signal.SIG_BLOCK, [])

print("started", flush=True)
with Local(workers=1).start() as pool:
    print("worker", *pool.client.run(ignores_ctrl_c).values(), "driver", ignores_ctrl_c())
print(__spec__)
"""


def test_a_script_needs_no_main_guard_and_ctrl_c_reaches_only_the_driver(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    printed = subprocess.check_output([sys.executable, script], text=True, timeout=120)
    assert printed.splitlines() == ["started", "worker True driver False", "None"]


def test_one_local_worker_gives_the_same_grid_and_leaves_the_environment(
    wide, tmp_path, monkeypatch
):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)
    assert_same_results(gp.run(WIDE, tmp_path, workers=1), wide[1])
    assert (os.getenv("OMP_NUM_THREADS"), os.getenv("MKL_NUM_THREADS")) == ("7", None)
