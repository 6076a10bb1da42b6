"""A fork that leaves users' code ends there."""

import subprocess
import sys

import pytest

from tests.support.paths import ROOT

SCRIPT = """
import os, sys
from geopac_dist._processes import forks_end_here
def fit():
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    file = open(sys.argv[1], "w")
    file.write("written")
    ENDING
try:
    with forks_end_here():
        status = fit()
finally:
    print("went on")
print(status)
"""


@pytest.mark.parametrize(
    "ending", ["pass", "sys.exit()", "sys.exit(3)", "sys.exit(-1)", "sys.exit('why')", "1 / 0"]
)
def test_a_fork_ends_as_a_script_would(tmp_path, ending):
    options = {"cwd": ROOT, "capture_output": True, "text": True, "timeout": 300}
    script = subprocess.run([sys.executable, "-c", f"import sys; {ending}"], **options)
    program = SCRIPT.replace("ENDING", ending)
    forked = subprocess.run([sys.executable, "-c", program, tmp_path / "file"], **options)
    assert forked.stdout == f"went on\n{script.returncode}\n"
    assert forked.stderr.splitlines()[-1:] == script.stderr.splitlines()[-1:]
    assert (tmp_path / "file").read_text() == "written"
